package backup

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/topology"
)

const (
	barrierTimeout = 5 * time.Second
	// retainTime is how long a replica keeps its log for the next extension.
	retainTime        = 2 * time.Minute
	maxLogObjectBytes = 8 << 20
)

// current returns an archive, and this node's replica once it has all that was committed before the call.
func (s *Service) current(ctx context.Context, url string, id tablet.ID) (*archive, *replica.Replica, error) {
	a, err := s.join(ctx, url)
	if err != nil {
		return nil, nil, err
	}
	r := s.cluster.Replicas.Get(topology.TabletID(id))
	if r == nil {
		return nil, nil, errors.New("the node has no replica of it")
	}
	ctx, cancel := context.WithTimeout(ctx, barrierTimeout)
	defer cancel()
	return a, r, r.Barrier(ctx)
}

type extendRequest struct {
	URL   string `json:"url"`
	Chain chain  `json:"chain"`
}

type extension struct {
	Chain       chain `json:"chain"`
	Broken      bool  `json:"broken"`
	StoredBytes int64 `json:"stored_bytes"`
}

// extendHere adds to a chain the entries that it lacks.
func (s *Service) extendHere(ctx context.Context, request extendRequest) (extension, error) {
	e := extension{Chain: request.Chain}
	c := &e.Chain
	a, r, err := s.current(ctx, request.URL, c.ID)
	if err != nil {
		return e, err
	}
	end := r.Applied()
	c.Descriptor, c.Certain = r.Tablet().Descriptor(), c.Through.Index
	for {
		r.Retain(c.Through.Index, retainTime)
		entries, last, err := r.History(c.Through, end, maxLogObjectBytes)
		if e.Broken = errors.Is(err, multiraft.ErrForgotten); e.Broken {
			return e, nil
		} else if err != nil || len(entries) == 0 {
			return e, err
		}
		var data []byte
		for _, entry := range entries {
			data = codec.AppendValues(binary.AppendVarint(data, entry.TimeMicros), entry.Commands)
			c.LastTime = max(c.LastTime, entry.TimeMicros)
		}
		stored, err := a.put(ctx, fmt.Sprintf(logFormat, c.ID, c.Line, entries[0].Index, last.Index), data)
		if err != nil {
			return e, err
		}
		c.Through, c.LogBytes, c.LogObjects, e.StoredBytes = last, c.LogBytes+int64(len(data)), c.LogObjects+1, e.StoredBytes+stored
	}
}

type captureRequest struct {
	URL    string    `json:"url"`
	Tablet tablet.ID `json:"tablet"`
	Stamp  int64     `json:"stamp"`
	// Previous is the stamp of the base whose chunks may be used again, or 0.
	Previous int64 `json:"previous"`
}

// chunkRef names a piece of a snapshot.
type chunkRef struct {
	Stamp int64  `json:"stamp"`
	Hash  string `json:"hash"`
}

func (a *archive) chunksOf(ctx context.Context, id tablet.ID, stamp int64) (chunks []chunkRef, err error) {
	err = a.getJSON(ctx, fmt.Sprintf(snapshotFormat, id, stamp), &chunks)
	return chunks, err
}

// captureHere stores a snapshot of a tablet, but for the chunks that the previous one has.
func (s *Service) captureHere(ctx context.Context, request captureRequest) (base, error) {
	result := base{Stamp: request.Stamp}
	a, r, err := s.current(ctx, request.URL, request.Tablet)
	var previous, chunks []chunkRef
	if err == nil && request.Previous != 0 {
		previous, err = a.chunksOf(ctx, request.Tablet, request.Previous)
	}
	if err != nil {
		return result, err
	}
	stamps := map[string]int64{}
	for _, chunk := range previous {
		stamps[chunk.Hash] = chunk.Stamp
	}
	snapshot, err := r.Tablet().Snapshot()
	if err != nil {
		return result, err
	}
	defer snapshot.Close()
	if result.Entry, err = r.EntryID(snapshot.Applied); err != nil {
		return result, err
	}
	pieces := chunker{emit: func(data []byte) (err error) {
		r.Retain(snapshot.Applied, retainTime)
		sum := sha256.Sum256(data)
		hash, stored := hex.EncodeToString(sum[:]), int64(0)
		if stamps[hash] == 0 {
			stamps[hash] = request.Stamp
			stored, err = a.put(ctx, fmt.Sprintf(chunkFormat, request.Tablet, request.Stamp, hash), data)
		}
		chunks, result.StoredBytes = append(chunks, chunkRef{stamps[hash], hash}), result.StoredBytes+stored
		return errors.Join(err, ctx.Err())
	}}
	if result.Bytes, err = snapshot.WriteTo(&pieces); err != nil {
		return result, err
	}
	if err := pieces.cut(); err != nil {
		return result, err
	}
	return result, a.putJSON(ctx, fmt.Sprintf(snapshotFormat, request.Tablet, request.Stamp), chunks)
}
