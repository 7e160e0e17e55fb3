package multiraft

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"

	"go.etcd.io/raft/v3"
)

const (
	// A request for the commit index is repeated every resendTicks. Its round fails after roundTicks.
	resendTicks = 3
	roundTicks  = 10
)

// round is a set of readers that wait for the same thing.
type round struct {
	done chan struct{}
	err  error
	// index is what must be applied, once it is known.
	index uint64
	// ticksLeft is negative if the round never expires.
	ticksLeft int
	// requests are the ReadIndex contexts that were sent for it. They are random, so that an answer to an earlier
	// round, or to an earlier run of this process, cannot pass for an answer to this one.
	requests [][]byte
}

// barriers batches a group's readers. One that arrives while a request is out waits for the next, since that answer
// could be older than the reader.
type barriers struct {
	gathering, asking *round
	applying          []*round
}

func (b *barriers) isIdle() bool {
	return b.gathering == nil && b.asking == nil && !slices.ContainsFunc(b.applying, (*round).expires)
}

func (r *round) expires() bool { return r.ticksLeft > 0 }

// IsCurrent reports that the state machine holds every acknowledged command, which only a sole voter knows unasked.
func (g *Group) IsCurrent() bool { return g.sole.Load() && g.settled.Load() }

// HasAppliedReceived reports that CatchUp has nothing to wait for.
func (g *Group) HasAppliedReceived() bool {
	return g.settled.Load() || !g.sole.Load() && !g.shouldAsk() && g.Applied() >= g.commit.Load()
}

func (g *Group) shouldAsk() bool { return g.absent.Load() && g.HasLiveMajority() }

// IsBehind reports that this node is so far behind its group that readers are better served elsewhere.
func (g *Group) IsBehind() bool { return g.Applied() < g.missed.Load() && !g.IsLeader() }

// CatchUp waits until this node has applied what it knows to be committed, which needs no other node. After an absence
// it first asks what it has missed, if there is a majority to ask, and fails with ErrBehind if that is much.
func (g *Group) CatchUp(ctx context.Context) error {
	if g.shouldAsk() {
		if g.IsBehind() || g.TryBarrier(ctx) != nil && g.IsBehind() {
			return ErrBehind
		}
	}
	return g.replay(ctx)
}

func (g *Group) replay(ctx context.Context) error {
	if g.sole.Load() {
		return g.Barrier(ctx)
	}
	return g.WaitApplied(ctx, g.commit.Load())
}

// Barrier waits until this node has applied every command that was committed before the call.
func (g *Group) Barrier(ctx context.Context) error {
	for {
		if err := g.TryBarrier(ctx); !errors.Is(err, ErrBehind) {
			return err
		}
	}
}

// TryBarrier is Barrier that gives up after about a second, with ErrBehind.
func (g *Group) TryBarrier(ctx context.Context) error {
	if g.IsCurrent() {
		return nil
	}
	g.mu.Lock()
	r := g.barriers.gathering
	if r == nil {
		r = &round{done: make(chan struct{}), ticksLeft: roundTicks}
		g.barriers.gathering = r
		g.wake()
		if g.barriers.asking == nil {
			g.requestBarrier()
			g.advance()
		}
	}
	g.mu.Unlock()
	return g.waitFor(ctx, r)
}

// WaitApplied waits until this node has applied an entry.
func (g *Group) WaitApplied(ctx context.Context, index uint64) error {
	g.mu.Lock()
	if g.Applied() >= index {
		g.mu.Unlock()
		return nil
	}
	applying := g.barriers.applying
	i := slices.IndexFunc(applying, func(r *round) bool { return r.index == index && !r.expires() })
	if i < 0 {
		i, applying = len(applying), append(applying, &round{done: make(chan struct{}), index: index, ticksLeft: -1})
		g.barriers.applying = applying
	}
	r := applying[i]
	g.mu.Unlock()
	return g.waitFor(ctx, r)
}

func (g *Group) waitFor(ctx context.Context, r *round) error {
	if err := g.wait(ctx, r.done); err != nil {
		return err
	}
	return r.err
}

// requestBarrier asks the leader for its commit index, again if it was asked before. The caller advances Raft.
func (g *Group) requestBarrier() {
	b := &g.barriers
	if b.asking == nil {
		b.asking, b.gathering = b.gathering, nil
	}
	// Raft lets a sole voter answer at once, even with the stale commit index that it restarted with.
	if b.asking == nil || g.Leader() == 0 || g.IsLeader() && !g.settled.Load() {
		return
	}
	request := binary.LittleEndian.AppendUint64(nil, rand.Uint64())
	b.asking.requests = append(b.asking.requests, request)
	g.raw.ReadIndex(request)
}

func (g *Group) confirmBarriers(answers []raft.ReadState) {
	b := &g.barriers
	for _, answer := range answers {
		if b.asking != nil && slices.ContainsFunc(b.asking.requests, func(r []byte) bool { return bytes.Equal(r, answer.RequestCtx) }) {
			b.asking.index = answer.Index
			b.applying, b.asking = append(b.applying, b.asking), nil
			g.releaseBarriers()
			g.requestBarrier()
		}
	}
}

func (g *Group) releaseBarriers() {
	g.barriers.applying = slices.DeleteFunc(g.barriers.applying, func(r *round) bool {
		if r.index > g.Applied() {
			return false
		}
		if len(r.requests) > 0 {
			g.absent.Store(false)
		}
		close(r.done)
		return true
	})
}

func (g *Group) tickBarriers() {
	b := &g.barriers
	b.applying = slices.DeleteFunc(b.applying, func(r *round) bool {
		expired := r.expire()
		if expired {
			g.missed.Store(r.index)
		}
		return expired
	})
	if b.asking == nil {
		return
	}
	if b.asking.expire() {
		b.asking = nil
		g.requestBarrier()
	} else if age := roundTicks - b.asking.ticksLeft; age%resendTicks == 0 {
		g.requestBarrier()
	}
}

// expire counts a tick, and reports whether the round has failed.
func (r *round) expire() bool {
	if r.ticksLeft--; r.ticksLeft != 0 {
		return false
	}
	r.err = ErrBehind
	close(r.done)
	return true
}
