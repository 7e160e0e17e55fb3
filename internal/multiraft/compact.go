package multiraft

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/mantodb/manto/internal/raftlog"
	"github.com/mantodb/manto/internal/topology"
)

// How long the log grows, in segments.
const (
	// keptSegments is its usual length. By then the state machines have mostly persisted the oldest of their own accord.
	keptSegments = 8
	// laggardSegments is its length while a member is down or behind. Beyond that, the member gets a snapshot.
	laggardSegments = 64
	// transferSegments is its length while a snapshot is under way, which is useless without the entries that follow it.
	transferSegments = 256
)

const (
	// maxRelocatedBytes bounds the unapplied entries that a group copies forward so as not to pin old segments.
	maxRelocatedBytes  = 80 << 20
	compactionInterval = 5 * time.Second
)

func (h *Host) runCompactions() {
	ticker := time.NewTicker(compactionInterval)
	defer ticker.Stop()
	for {
		select {
		case <-h.writer.grown:
		case <-ticker.C:
		case <-h.ctx.Done():
			return
		}
		if err := h.compact(); err != nil && !errors.Is(err, syscall.ENOSPC) {
			h.Fail(err)
			return
		}
	}
}

// compact works on the excess over each limit in turn, with less regard for other members each time.
func (h *Host) compact() error {
	for _, limit := range []int{keptSegments, laggardSegments, transferSegments} {
		excess := h.log.Segments() - limit
		if excess <= 0 {
			return nil
		}
		for _, pin := range h.log.Pins(excess) {
			if err := h.release(pin, limit); err != nil {
				return err
			}
		}
		if err := h.log.Reclaim(); err != nil {
			return err
		}
	}
	return nil
}

func (h *Host) release(pin raftlog.Pin, limit int) error {
	if g := h.group(topology.TabletID(pin.Group)); g != nil {
		applied := min(pin.Through, g.Applied())
		if err := g.cut(applied, limit); err != nil || applied == pin.Through || g.storage.State().Cut.Index < applied {
			return err
		}
	}
	// These entries cannot be applied for now, as in a group without a majority.
	return h.log.Group(pin.Group).Relocate(maxRelocatedBytes)
}

// cut drops applied entries up to an index, except those that other members need and may have at this limit.
func (g *Group) cut(index uint64, limit int) error {
	g.mu.Lock()
	index = min(index, g.dispensable(limit))
	g.mu.Unlock()
	if index <= g.storage.State().Cut.Index {
		return nil
	}
	if err := g.machine.Persist(index); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if term, ok := g.storage.Term(index); ok && index <= g.dispensable(limit) {
		g.storage.Update(func(state *raftlog.State) { state.Cut = raftlog.EntryID{Index: index, Term: term} })
	}
	return nil
}

// dispensable returns the last entry that no other member needs.
func (g *Group) dispensable(limit int) uint64 {
	if g.raw == nil {
		return 0
	}
	last, cut := g.Applied(), g.storage.State().Cut.Index
	if limit < transferSegments && time.Now().Before(g.retention.until) {
		last = min(last, g.retention.after)
	}
	for _, t := range g.transfers {
		if t.index != 0 && limit < transferSegments {
			last = min(last, t.index)
		}
	}
	switch {
	case limit >= laggardSegments:
	case g.IsLeader():
		for _, match := range g.matches() {
			// A match of 0 is a member that this leader has not heard from.
			if match >= cut || match == 0 {
				last = min(last, match)
			}
		}
	case slices.ContainsFunc(g.Members().All(), func(node topology.NodeID) bool { return !g.host.isUp(uint64(node)) }):
		return 0 // This node may lead by the time that the member is back.
	}
	return last
}
