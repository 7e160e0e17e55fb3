package multiraft

import (
	"sync"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// promise holds answers that may leave only when what the log holds now is durable.
type promise struct {
	group *Group
	// raw is the Raft instance that gave the answers. A snapshot replaces it.
	raw     *raft.RawNode
	answers []*raftpb.Message
}

// writer is the goroutine that syncs the log. The time that one sync takes is the time in which the next batch forms.
type writer struct {
	host *Host
	// ready wakes the writer, and grown the compactions.
	ready, grown chan struct{}

	// mu guards what follows.
	mu        sync.Mutex
	proposers []*Group
	promises  []promise
}

func newWriter(h *Host) *writer {
	return &writer{host: h, ready: make(chan struct{}, 1), grown: make(chan struct{}, 1)}
}

func (w *writer) wake() { signal(w.ready) }

// propose has the group's queued commands turned into entries before the next sync.
func (w *writer) propose(g *Group) {
	w.mu.Lock()
	w.proposers = append(w.proposers, g)
	w.mu.Unlock()
	w.wake()
}

func (w *writer) afterSync(p promise) {
	w.mu.Lock()
	w.promises = append(w.promises, p)
	w.mu.Unlock()
	w.wake()
}

func (w *writer) run() {
	var proposers []*Group
	var promises []promise
	for segments := 0; ; {
		select {
		case <-w.ready:
		case <-w.host.ctx.Done():
			return
		}
		proposers = swap(&w.mu, &w.proposers, proposers)
		for _, g := range proposers {
			g.proposeQueued()
		}
		promises = swap(&w.mu, &w.promises, promises)
		if err := w.host.Sync(); err != nil {
			w.host.Fail(err)
			return
		}
		for _, p := range promises {
			p.keep()
		}
		if now := w.host.log.Segments(); now != segments {
			segments = now
			signal(w.grown)
		}
	}
}

// swap takes a shared list, and leaves a used one in its place.
func swap[T any](mu *sync.Mutex, shared *[]T, used []T) []T {
	clear(used)
	mu.Lock()
	defer mu.Unlock()
	taken := *shared
	*shared = used[:0]
	return taken
}

func (p promise) keep() {
	g := p.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.raw != p.raw {
		return
	}
	for _, answer := range p.answers {
		if answer.GetTo() == g.self() {
			_ = g.raw.Step(answer) // It fails only if this node is no longer a member.
		} else {
			g.send(raftMessage, answer)
		}
	}
	g.advance()
}
