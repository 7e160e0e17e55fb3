package delivery

import (
	"context"
	"encoding/binary"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/coordinator"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/token"
)

// flushTask takes a view's id, and answers with the view's generation once the tablet's outbox has been delivered.
const flushTask = "delivery.flush"

// Flush returns once a view has every change that its base table had committed, or that had expired, when it was called.
func (s *Service) Flush(ctx context.Context, view *schema.Table) error {
	for {
		var mu sync.Mutex
		all := generations{oldest: math.MaxUint32}
		var flushing errgroup.Group
		flushing.SetLimit(maxParallel)
		for _, span := range s.Spans(view.KeyspaceID, token.All) {
			flushing.Go(func() error {
				some, err := s.flush(ctx, view.KeyspaceID, span.Range, view.ID)
				mu.Lock()
				defer mu.Unlock()
				all = all.union(some)
				return err
			})
		}
		// If one tablet has had the view rebuilt, those that answered before must answer again.
		if err := flushing.Wait(); err != nil || all.oldest >= all.newest {
			return err
		}
	}
}

// generations spans those that some tablets have answered with.
type generations struct{ oldest, newest uint32 }

func (g generations) union(other generations) generations {
	return generations{min(g.oldest, other.oldest), max(g.newest, other.newest)}
}

func around(t token.Token) token.Range { return token.Range{Start: t - 1, End: t} }

func (s *Service) flush(
	ctx context.Context, keyspace schema.KeyspaceID, tokens token.Range, view schema.TableID,
) (generations, error) {
	found := generations{oldest: math.MaxUint32}
	job := coordinator.Job{
		Task: flushTask, Keyspace: keyspace, Range: tokens, Level: consistency.Quorum, OnLeader: true,
		Request: binary.AppendUvarint(nil, uint64(view)),
	}
	err := s.Coordinator.Run(ctx, job, func(_ token.Range, reply []byte) error {
		d := codec.NewDecoder(reply)
		generation := uint32(d.Uvarint())
		found = found.union(generations{generation, generation})
		return d.Err()
	})
	return found, err
}

func (s *Service) serveFlush(
	ctx context.Context, local *replica.Replica, span token.Range, request []byte, emit func([]byte) error,
) error {
	d := codec.NewDecoder(request)
	view := schema.TableID(d.Uvarint())
	if d.Err() != nil {
		return d.Err()
	}
	g := goal{expiry: time.Now().Unix()}
	if err := s.senderOf(local, view).reach(ctx, &g, false); err != nil {
		return err
	}
	// A split meanwhile may have taken rows away that were still to be backfilled or expired.
	if !local.Range().Contains(span.End) {
		return tablet.ErrWrongRange
	}
	return emit(binary.AppendUvarint(nil, uint64(g.generation)))
}
