package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/tablet"
)

// scratchMemoryBytes is the budget of the store in which one tablet is replayed.
const scratchMemoryBytes = 64 << 20

type seedRequest struct {
	URL   string `json:"url"`
	Chain chain  `json:"chain"`
	// Cut is the time after which entries are left out. With Beyond, the log is followed past the end of the chain.
	Cut    int64 `json:"cut"`
	Beyond bool  `json:"beyond"`
	// Renamed gives the new id of each tablet.
	Renamed map[tablet.ID]tablet.ID `json:"renamed"`
}

// seedHere replays a chain in a scratch store, and starts a new tablet from the result.
func (s *Service) seedHere(ctx context.Context, request seedRequest) (_ struct{}, err error) {
	a, err := s.join(ctx, request.URL)
	if err != nil {
		return struct{}{}, err
	}
	dir := filepath.Join(s.scratchDir, fmt.Sprint(request.Renamed[request.Chain.ID]))
	store, err := storage.Open(storage.Options{Dir: dir, MemoryBytes: scratchMemoryBytes, Logger: s.logger})
	if err != nil {
		return struct{}{}, err
	}
	defer func() { err = errors.Join(err, store.Close(), os.RemoveAll(dir)) }()
	t, err := a.load(ctx, store, &request.Chain)
	if err == nil {
		err = a.replay(ctx, t, &request)
	}
	if err != nil {
		return struct{}{}, fmt.Errorf("tablet %d: %w", request.Chain.ID, err)
	}
	snapshot, err := t.Transplant(request.Renamed)
	if err != nil {
		return struct{}{}, err
	}
	return struct{}{}, snapshot.StreamTo(s.cluster.Replicas.Seed)
}

// load installs a chain's base in an empty store.
func (a *archive) load(ctx context.Context, store *storage.Store, c *chain) (t *tablet.Tablet, err error) {
	set, err := tablet.OpenSet(store)
	if err != nil {
		return nil, err
	}
	chunks, err := a.chunksOf(ctx, c.ID, c.Base.Stamp)
	if err != nil {
		return nil, err
	}
	err = tablet.Pipe(func(w io.Writer) error {
		for _, chunk := range chunks {
			data, err := a.get(ctx, fmt.Sprintf(chunkFormat, c.ID, chunk.Stamp, chunk.Hash))
			if err == nil {
				_, err = w.Write(data)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}, func(r io.Reader) (err error) {
		t, err = set.Receive(r)
		return err
	})
	return t, err
}

// replay applies the entries after the base. Objects may overlap, since two recorders may have stored the same entries.
func (a *archive) replay(ctx context.Context, t *tablet.Tablet, request *seedRequest) error {
	c, stopped := &request.Chain, false
	for name, err := range a.list(ctx, fmt.Sprintf(lineFormat, c.ID, c.Line)) {
		var first, last uint64
		if err != nil {
			return err
		} else if !parse(name, logFormat, new(uint64), new(int64), &first, &last) || last <= t.Applied() {
			continue
		} else if first > t.Applied()+1 || t.Applied() >= c.Through.Index && !request.Beyond {
			break
		}
		data, err := a.get(ctx, name)
		if err == nil {
			stopped, err = applyEntries(t, request, first, data)
		}
		if err != nil {
			return err
		} else if stopped {
			break
		}
	}
	if !stopped && t.Applied() < c.Through.Index || t.Descriptor() != c.Descriptor {
		return fmt.Errorf("its log in %s lacks entry %d", a.url, t.Applied()+1)
	}
	return nil
}

// applyEntries applies those of one object, and reports whether it has met the cut.
func applyEntries(t *tablet.Tablet, request *seedRequest, index uint64, data []byte) (stopped bool, err error) {
	var commands [][]byte
	var results []tablet.Result
	for d := codec.NewDecoder(data); d.More(); index++ {
		timeMicros := d.Varint()
		if commands = d.Values(commands[:0]); d.Err() != nil {
			return false, d.Err()
		} else if index <= t.Applied() {
			continue
		}
		// Past the chain's end, the point's metadata no longer describes a tablet that has been reshaped.
		if index > request.Chain.Certain && timeMicros > request.Cut ||
			index > request.Chain.Through.Index && (!request.Beyond || slices.ContainsFunc(commands, tablet.Reshapes)) {
			return true, nil
		}
		if results, err = t.Apply(index, timeMicros, commands, results[:0]); err != nil {
			return false, err
		}
	}
	return false, nil
}
