package multiraft

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// An entry is its format version (1 byte), the leader's time (8 bytes), and commands, each behind its length.
const (
	entryVersion     = 1
	entryHeaderBytes = 9
)

const (
	// MaxCommandBytes bounds one command.
	MaxCommandBytes = 48 << 20
	// fullBatchBytes is the size at which an entry takes no more commands.
	fullBatchBytes = 256 << 10
	// maxQueuedBytes bounds the commands that wait to be proposed.
	maxQueuedBytes = 64 << 20
	// maxUnappliedBytes is how far the log may run ahead of the state machine before commands wait.
	maxUnappliedBytes = 8 << 20

	proposeService = "raft.propose"
	proposeRetry   = 20 * time.Millisecond
)

// batch is an entry in the making, and then those who wait for it.
type batch struct {
	data        []byte
	completions []Completion
	index, term uint64
}

var batches = sync.Pool{New: func() any { return &batch{data: []byte{entryVersion, entryHeaderBytes - 1: 0}} }}

func (b *batch) release() {
	if cap(b.data) <= 2*fullBatchBytes {
		clear(b.completions)
		b.data, b.completions = b.data[:entryHeaderBytes], b.completions[:0]
		batches.Put(b)
	}
}

func (b *batch) fail(err error) {
	for _, completion := range b.completions {
		completion.Applied(0, Result{Err: err})
	}
	b.release()
}

// proposalQueue has a lock of its own, so that submitting never waits for Raft.
type proposalQueue struct {
	mu      sync.Mutex
	batches []*batch
	bytes   int
}

func (q *proposalQueue) isEmpty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.batches) == 0
}

// pop takes the oldest batch, if there is one.
func (q *proposalQueue) pop() *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.batches) == 0 {
		return nil
	}
	b := q.batches[0]
	q.batches, q.bytes = slices.Delete(q.batches, 0, 1), q.bytes-len(b.data)
	return b
}

// Submit queues a copy of a command on the leader, and never blocks. Unless it fails, the completion is called once.
func (g *Group) Submit(command []byte, completion Completion) error {
	if len(command) > MaxCommandBytes {
		return fmt.Errorf("a command of %d bytes exceeds the limit of %d", len(command), MaxCommandBytes)
	}
	q := &g.queue
	q.mu.Lock()
	// The check is under the lock, so that a leader that steps down either sees this command or has it refused.
	// An only voter is sure to lead in a moment.
	if !g.IsLeader() && (!g.sole.Load() || g.ctx.Err() != nil) {
		q.mu.Unlock()
		g.Wake()
		return ErrNotLeader
	}
	if q.bytes > maxQueuedBytes {
		q.mu.Unlock()
		return ErrOverloaded
	}
	count := len(q.batches)
	if count == 0 || len(q.batches[count-1].data) >= fullBatchBytes {
		q.batches, q.bytes = append(q.batches, batches.Get().(*batch)), q.bytes+entryHeaderBytes
	}
	b := q.batches[len(q.batches)-1]
	size := len(b.data)
	b.data, b.completions = codec.AppendBytes(b.data, command), append(b.completions, completion)
	q.bytes += len(b.data) - size
	q.mu.Unlock()
	if count == 0 {
		g.host.writer.propose(g)
	}
	return nil
}

// proposeQueued turns batches into entries, as far as the state machine keeps up.
func (g *Group) proposeQueued() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.wake()
	for g.IsLeader() && g.unappliedBytes < maxUnappliedBytes && g.raw.BasicStatus().LeadTransferee == 0 {
		b := g.queue.pop()
		if b == nil {
			return
		}
		binary.LittleEndian.PutUint64(b.data[1:], uint64(g.host.config.Clock().UnixMicro()))
		// Raft copies the data, so the batch can be reused.
		if g.raw.Propose(b.data) != nil {
			go b.fail(ErrNotLeader)
			continue
		}
		b.index, b.term = g.storage.Last().Index+1, g.term
		g.proposed = append(g.proposed, b)
		g.advance()
	}
}

// abandonProposals fails all that is queued, and what was proposed beyond an index. It needs mu, so the completions
// run on another goroutine.
func (g *Group) abandonProposals(committed uint64) {
	for b := g.queue.pop(); b != nil; b = g.queue.pop() {
		go b.fail(ErrNotLeader)
	}
	g.proposed = slices.DeleteFunc(g.proposed, func(b *batch) bool {
		if b.index <= committed {
			return false
		}
		go b.fail(ErrOutcomeUnknown)
		return true
	})
}

// waiter is a Completion to block on.
type waiter struct {
	done   chan struct{}
	index  uint64
	result Result
}

func (w *waiter) Applied(index uint64, result Result) {
	w.index, w.result = index, result
	close(w.done)
}

// SubmitAndWait is Submit for a caller that can block.
func (g *Group) SubmitAndWait(ctx context.Context, command []byte) (index uint64, value []byte, err error) {
	w := &waiter{done: make(chan struct{})}
	if err := g.Submit(command, w); err != nil {
		return 0, nil, err
	}
	select {
	case <-w.done:
		return w.index, w.result.Value, w.result.Err
	case <-ctx.Done():
		return 0, nil, context.Cause(ctx)
	}
}

// Propose is SubmitAndWait for any member. It waits for a leader, and returns when this node too has applied the command.
func (g *Group) Propose(ctx context.Context, command []byte) ([]byte, error) {
	request := append(codec.AppendUvarints(nil, uint64(g.id)), command...)
	for {
		leader := g.Leader()
		if leader == 0 && g.sole.Load() {
			leader = g.host.Self()
		}
		if leader != 0 && g.host.isUp(uint64(leader)) {
			reply, err := g.host.config.Transport.Call(ctx, leader, proposeService, request)
			if err == nil {
				r := codec.NewDecoder(reply)
				if err := g.WaitApplied(ctx, r.Uvarint()); err != nil {
					return nil, err
				}
				return r.Rest(), r.Err()
			}
			if errors.Is(err, transport.ErrUnreachable) {
				return nil, fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
			}
			if !errors.Is(err, ErrNotLeader) {
				return nil, err
			}
		}
		g.Wake()
		if err := g.pause(ctx, proposeRetry); err != nil {
			return nil, err
		}
	}
}

func (g *Group) pause(ctx context.Context, duration time.Duration) error {
	elapsed := make(chan struct{})
	defer time.AfterFunc(duration, func() { close(elapsed) }).Stop()
	return g.wait(ctx, elapsed)
}

func (h *Host) serveProposal(ctx context.Context, _ topology.NodeID, request []byte) ([]byte, error) {
	r := codec.NewDecoder(request)
	g := h.group(topology.TabletID(r.Uvarint()))
	if g == nil {
		return nil, ErrNotLeader
	}
	index, value, err := g.SubmitAndWait(ctx, r.Rest())
	return append(codec.AppendUvarints(nil, index), value...), err
}
