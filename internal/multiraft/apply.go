package multiraft

import (
	"encoding/binary"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/topology"
)

// runApplier feeds committed entries to the state machine. Raft hands over only those that this node has synced.
func (g *Group) runApplier() {
	var scratch Entry
	for {
		select {
		case <-g.applyReady:
		case <-g.ctx.Done():
			return
		}
		for more := true; more; {
			var err error
			if more, err = g.applyNext(&scratch); err != nil {
				g.host.Fail(fmt.Errorf("group %d: applying entry %d: %w", g.id, scratch.Index, err))
				return
			}
		}
	}
}

// applyNext applies one run of entries, and reports whether another waits.
func (g *Group) applyNext(scratch *Entry) (more bool, err error) {
	g.applyMu.Lock()
	defer g.applyMu.Unlock()
	g.mu.Lock()
	if len(g.toApply) == 0 {
		g.mu.Unlock()
		return false, nil
	}
	run := g.toApply[0]
	g.toApply = slices.Delete(g.toApply, 0, 1)
	g.mu.Unlock()

	if g.isResident() {
		if err := g.SyncCommit(); err != nil {
			return false, err
		}
	}
	for _, entry := range run.Entries {
		if err := g.applyEntry(entry, scratch); err != nil {
			return false, err
		}
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	for _, response := range run.Responses {
		_ = g.raw.Step(response) // Raft accepts all its own messages.
	}
	if summons := g.summons; summons != nil {
		g.summons = nil
		g.step(summons)
	}
	g.advance()
	return len(g.toApply) > 0, nil
}

func (g *Group) applyEntry(stored *raftpb.Entry, entry *Entry) error {
	*entry = Entry{Index: stored.GetIndex(), Commands: entry.Commands[:0], Results: entry.Results[:0]}
	var err error
	if stored.GetType() != raftpb.EntryNormal {
		err = g.applyMembersChange(stored)
	} else if len(stored.Data) > 0 {
		err = entry.decode(stored.Data)
	}
	if err != nil {
		return err
	}
	if err := g.machine.Apply(entry); err != nil {
		return err
	}
	if b := g.markApplied(stored); b != nil && b.term != stored.GetTerm() {
		b.fail(ErrNotLeader) // Another leader's entry took its place.
	} else if b != nil {
		for i, completion := range b.completions {
			completion.Applied(entry.Index, entry.Results[i])
		}
		b.release()
	}
	clear(entry.Commands)
	clear(entry.Results)
	return nil
}

func (e *Entry) decode(data []byte) error {
	if len(data) < entryHeaderBytes || data[0] != entryVersion {
		return fmt.Errorf("the entry has format version %d, and this program reads only %d", data[0], entryVersion)
	}
	e.TimeMicros = int64(binary.LittleEndian.Uint64(data[1:]))
	r := codec.NewDecoder(data[entryHeaderBytes:])
	for r.More() {
		e.Commands, e.Results = append(e.Commands, r.Bytes()), append(e.Results, Result{})
	}
	return r.Err()
}

// markApplied returns the batch that this node proposed at the entry's index, if any.
func (g *Group) markApplied(entry *raftpb.Entry) (proposed *batch) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.applied.Store(entry.GetIndex())
	g.appliedTerm, g.timers.stalled = entry.GetTerm(), 0
	if g.IsLeader() && g.appliedTerm == g.term && !g.settled.Swap(true) {
		g.requestBarrier()
	}
	g.releaseBarriers()

	throttled := g.unappliedBytes >= maxUnappliedBytes
	// The count is off after entries were overwritten or replayed, and is put right whenever all are applied.
	if g.unappliedBytes -= len(entry.Data); g.unappliedBytes < 0 || entry.GetIndex() == g.storage.Last().Index {
		g.unappliedBytes = 0
	}
	if throttled && g.IsLeader() {
		g.host.writer.propose(g)
	}
	if len(g.proposed) > 0 && g.proposed[0].index == entry.GetIndex() {
		proposed = g.proposed[0]
		g.proposed = slices.Delete(g.proposed, 0, 1)
	}
	return proposed
}

// Fork durably writes the first state of a new group with the same members, whose state machine starts at FirstIndex.
// Apply calls it before it stores that state machine. It fails with ErrRemoved if this node has deleted that group.
func (g *Group) Fork(child topology.TabletID) error {
	if err := g.host.storage(child).found(g.members.Load()); err != nil {
		return err
	}
	return g.host.Sync()
}
