package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/topology"
)

const (
	maxExtensions   = 32
	capturesPerNode = 2
	extendTimeout   = 5 * time.Minute
	captureTimeout  = time.Hour

	// A chain gets a new base once its log is larger than both the old base and minRebaseBytes, or has maxLogObjects.
	// That bounds the work of a restore, and what pruning must keep.
	minRebaseBytes = 64 << 20
	maxLogObjects  = 3600
)

func (c *chain) isLong() bool {
	return c.LogBytes > max(c.Base.Bytes, minRebaseBytes) || c.LogObjects >= maxLogObjects
}

// recorder writes points to one archive. One goroutine uses it.
type recorder struct {
	*Service
	archive *archive
	// last is the latest point, which is empty in a new archive, and confirmed the time of the latest complete round.
	last      *point
	confirmed int64
	chains    map[tablet.ID]*chain
	rounds    int
	// setbacks counts failed rounds since the last capture.
	setbacks int
	// rebaseBefore is the stamp from which a base is too new to replace.
	rebaseBefore int64

	capturing   map[tablet.ID]bool
	captures    sync.WaitGroup
	storedBytes atomic.Int64

	mu       sync.Mutex // guards captured
	captured []captured
	// wake hears of the end of a capture.
	wake chan struct{}
}

type captured struct {
	id   tablet.ID
	base base
	err  error
}

func (s *Service) newRecorder(ctx context.Context, url string) (*recorder, error) {
	a, err := openForCluster(ctx, url, s.cluster.Snapshot().ClusterID)
	if err != nil {
		return nil, err
	}
	last, _, err := a.pointAt(ctx, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	r := &recorder{Service: s, archive: a, last: cmp.Or(last, new(point)), rebaseBefore: math.MaxInt64,
		chains: map[tablet.ID]*chain{}, capturing: map[tablet.ID]bool{}, wake: make(chan struct{}, 1)}
	r.confirmed = r.last.Time
	for _, c := range r.last.Chains {
		r.chains[c.ID] = new(*c)
	}
	return r, nil
}

// now is later than every point, even if the last was written by a node whose clock is ahead.
func (r *recorder) now() int64 { return max(time.Now().UnixMicro(), r.confirmed+1) }

// round extends every chain, and starts captures for the tablets that need one. It returns a point if none was missing.
//
// The point's time is taken before any replica is asked, so each chain has every entry that was committed by then.
// An entry that it lacks was committed later, and so was any entry elsewhere that depends on that one.
func (r *recorder) round(ctx context.Context) (*point, *meta.Snapshot, error) {
	r.rounds++
	failures := r.adoptCaptures()
	before, err := r.cluster.Meta.Latest(ctx)
	if err != nil {
		return nil, nil, err
	}
	next := &point{Time: r.now(), Since: r.confirmed, Metadata: before.Index}
	after, err := r.cluster.Meta.Latest(ctx)
	if err != nil {
		return nil, nil, err
	}
	tablets := before.Topology.SortedTablets()
	failures = errors.Join(failures, r.extendAll(ctx, tablets))
	for _, t := range tablets {
		c := r.chains[tablet.ID(t.ID)]
		if c == nil || c.broken || c.isLong() && c.Base.Stamp < r.rebaseBefore {
			r.startCapture(ctx, t, len(before.Topology.Nodes))
		}
		if c != nil && !c.broken && c.Range == t.Range {
			next.Chains = append(next.Chains, new(*c))
		}
	}
	for id := range r.chains {
		if before.Topology.Tablets[topology.TabletID(id)] == nil {
			delete(r.chains, id)
		}
	}
	if failures != nil || len(next.Chains) < len(tablets) || after.SchemaRevision() != before.SchemaRevision() {
		return nil, nil, failures
	}
	return next, before, nil
}

// voter returns the node to ask about a tablet. Each attempt gets another.
func (r *recorder) voter(t *topology.Tablet, attempt int) topology.NodeID {
	up := slices.DeleteFunc(slices.Clone(t.Voters), func(node topology.NodeID) bool { return !r.cluster.IsUp(node) })
	if len(up) == 0 {
		return t.Voters[0]
	}
	return up[(int(t.ID)+attempt)%len(up)]
}

func (r *recorder) extendAll(ctx context.Context, tablets []*topology.Tablet) error {
	ctx, cancel := context.WithTimeout(ctx, extendTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(maxExtensions)
	for _, t := range tablets {
		if c := r.chains[tablet.ID(t.ID)]; c != nil && !c.broken {
			group.Go(func() error { return r.extendChain(ctx, t, c) })
		}
	}
	return group.Wait()
}

// extendChain tries each replica, since one that has just arrived has no log from before its snapshot.
func (r *recorder) extendChain(ctx context.Context, t *topology.Tablet, c *chain) (err error) {
	for attempt := range t.Voters {
		var e extension
		if e, err = r.extend(ctx, r.voter(t, attempt), extendRequest{r.archive.url, *c}); err == nil {
			r.storedBytes.Add(e.StoredBytes)
			if *c = e.Chain; !e.Broken {
				return nil
			}
		}
	}
	if c.broken = err == nil; err != nil {
		return fmt.Errorf("tablet %d: %w", t.ID, err)
	}
	return nil
}

// startCapture leaves the tablet for a later round if too many captures are under way.
func (r *recorder) startCapture(ctx context.Context, t *topology.Tablet, nodes int) {
	id := tablet.ID(t.ID)
	if r.capturing[id] || len(r.capturing) >= capturesPerNode*nodes {
		return
	}
	request, node := captureRequest{URL: r.archive.url, Tablet: id, Stamp: r.now()}, r.voter(t, r.rounds)
	if c := r.chains[id]; c != nil {
		request.Previous, request.Stamp = c.Base.Stamp, max(request.Stamp, c.Base.Stamp+1)
	}
	r.capturing[id] = true
	r.captures.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, captureTimeout)
		defer cancel()
		b, err := r.capture(ctx, node, request)
		r.mu.Lock()
		r.captured = append(r.captured, captured{id, b, err})
		r.mu.Unlock()
		select {
		case r.wake <- struct{}{}:
		default:
		}
	})
}

func (r *recorder) adoptCaptures() (failures error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, done := range r.captured {
		delete(r.capturing, done.id)
		if done.err != nil {
			failures = cmp.Or(failures, fmt.Errorf("tablet %d: %w", done.id, done.err))
			continue
		}
		r.storedBytes.Add(done.base.StoredBytes)
		c := r.chains[done.id]
		if c == nil || c.broken {
			c = &chain{Descriptor: tablet.Descriptor{ID: done.id}, Line: done.base.Stamp, Through: done.base.Entry}
			r.chains[done.id] = c
		}
		c.Base, c.LogBytes, c.LogObjects, r.setbacks = done.base, 0, 0, 0
	}
	r.captured = nil
	return failures
}

// isNews reports whether a restore to a point would differ from one to the last.
func (r *recorder) isNews(p *point) bool {
	return p.Metadata != r.last.Metadata || !slices.EqualFunc(p.Chains, r.last.Chains, func(now, then *chain) bool {
		return now.Through == then.Through && now.Base == then.Base && then.LastTime <= r.last.Time
	})
}

func (r *recorder) publish(ctx context.Context, p *point, metadata *meta.Snapshot) error {
	if p.Metadata != r.last.Metadata {
		encoded, err := metadata.Encode()
		if err != nil {
			return err
		}
		if _, err := r.archive.put(ctx, fmt.Sprintf(metadataFormat, p.Metadata), encoded); err != nil {
			return err
		}
	}
	if err := r.archive.putJSON(ctx, pointName(p.Time), p); err != nil {
		return err
	}
	r.last, r.confirmed = p, p.Time
	return nil
}
