package raftlog

import (
	"errors"
	"fmt"
	"slices"
)

// ErrCut means that an entry is no longer in the log.
var ErrCut = errors.New("the entry was cut from the log")

// EntryID names an entry.
type EntryID struct {
	Index, Term uint64
}

// Entry is one entry of a group's log.
type Entry struct {
	EntryID
	Type uint8
	Data []byte
}

// State is what a group stores beside its entries.
type State struct {
	Term, Vote, Commit uint64
	// Cut is the last entry that was dropped from the front of the log.
	Cut EntryID
	// Extra is the caller's.
	Extra []byte
}

// Group is the log of one group.
type Group struct {
	log   *Log
	id    GroupID
	state State
	// stateSegment holds the latest state record, or is 0 if there is none.
	stateSegment uint32
	// slots describes the entries from first on. Their segments never decrease.
	first uint64
	slots []slot
	// cached holds the data of the last len(cached) entries.
	cached [][]byte
}

// slot says where an entry's data is stored.
type slot struct {
	position
	term      uint64
	length    uint32
	checksum  uint32
	entryType uint8
}

// State returns the group's state.
func (g *Group) State() State {
	g.log.mu.Lock()
	defer g.log.mu.Unlock()
	return g.state
}

// Update changes the group's state. Moving Cut forward drops the entries up to it.
func (g *Group) Update(change func(*State)) {
	g.log.mu.Lock()
	defer g.log.mu.Unlock()
	change(&g.state)
	g.dropCutEntries()
	g.writeState()
}

// Reset drops all entries and changes the state, atomically. The next entry follows the new Cut.
func (g *Group) Reset(change func(*State)) {
	g.log.mu.Lock()
	defer g.log.mu.Unlock()
	g.slots, g.cached = nil, nil
	g.log.frame = appendClear(g.log.frame, g.id)
	change(&g.state)
	g.writeState()
}

func (g *Group) writeState() {
	g.log.frame = appendState(g.log.frame, g.id, g.state)
	g.stateSegment = g.log.position.segment
}

func (g *Group) dropCutEntries() {
	if cut := g.state.Cut.Index; len(g.slots) > 0 && cut >= g.first {
		count := min(cut+1-g.first, uint64(len(g.slots)))
		g.first, g.slots = g.first+count, slices.Clone(g.slots[count:])
		g.keepCached(len(g.slots))
	}
}

func (g *Group) keepCached(count int) {
	if excess := len(g.cached) - count; excess > 0 {
		g.cached = slices.Delete(g.cached, 0, excess)
	}
}

// Append adds an entry, in place of any with the same index or a higher one. It must leave no gap.
func (g *Group) Append(entry Entry) {
	g.log.mu.Lock()
	defer g.log.mu.Unlock()
	if entry.Index <= g.state.Cut.Index || entry.Index > g.last().Index+1 {
		panic(fmt.Sprintf("raftlog: group %d: entry %d is outside (%d, %d]", g.id, entry.Index, g.state.Cut.Index, g.last().Index+1))
	}
	g.append(entry)
}

func (g *Group) append(entry Entry) {
	l := g.log
	l.frame = appendEntry(l.frame, g.id, entry)
	g.place(entry, position{l.position.segment, l.position.offset + uint32(len(l.frame)-len(entry.Data))})
	g.cached = append(g.cached, entry.Data)
}

// place notes where an entry is. A gap is possible only in replay, where a later cut will cover what came before it.
func (g *Group) place(entry Entry, at position) {
	kept := 0
	if entry.Index >= g.first && entry.Index-g.first <= uint64(len(g.slots)) {
		kept = int(entry.Index - g.first)
	}
	g.cached = slices.Delete(g.cached, max(0, len(g.cached)-(len(g.slots)-kept)), len(g.cached))
	g.first = entry.Index - uint64(kept)
	g.slots = append(g.slots[:kept], slot{at, entry.Term, uint32(len(entry.Data)), checksum(entry.Data), entry.Type})
}

// Evict lets go of the data of the entries up to an index, which must have been synced. Reading them goes to disk.
func (g *Group) Evict(through uint64) {
	g.log.mu.Lock()
	defer g.log.mu.Unlock()
	g.keepCached(int(g.last().Index - min(through, g.last().Index)))
}

// Last returns the last entry, or the cut if there is none.
func (g *Group) Last() EntryID {
	g.log.mu.Lock()
	defer g.log.mu.Unlock()
	return g.last()
}

func (g *Group) last() EntryID {
	if len(g.slots) == 0 {
		return g.state.Cut
	}
	return EntryID{g.first + uint64(len(g.slots)) - 1, g.slots[len(g.slots)-1].term}
}

// Term returns the term of an entry or of the cut, if the log has it.
func (g *Group) Term(index uint64) (uint64, bool) {
	g.log.mu.Lock()
	defer g.log.mu.Unlock()
	switch cut := g.state.Cut; {
	case index < cut.Index || index > g.last().Index:
		return 0, false
	case index == cut.Index:
		return cut.Term, true
	}
	return g.slots[index-g.first].term, true
}

// Entries returns the entries in [from, to) that the log has: at least one, and then as many as fit in maxBytes.
func (g *Group) Entries(from, to, maxBytes uint64) ([]Entry, error) {
	// Holding the segments open keeps them from being recycled between finding an entry and reading it.
	g.log.files.mu.RLock()
	defer g.log.files.mu.RUnlock()
	entries, stored, err := g.find(from, to, maxBytes)
	for i, s := range stored {
		if entries[i].Data, err = g.log.files.read(s); err != nil {
			return nil, fmt.Errorf("group %d, entry %d: %w", g.id, entries[i].Index, err)
		}
	}
	return entries, err
}

// find returns entries, and the slots of the first ones, whose data is not in memory.
func (g *Group) find(from, to, maxBytes uint64) (entries []Entry, stored []slot, err error) {
	g.log.mu.Lock()
	defer g.log.mu.Unlock()
	if from <= g.state.Cut.Index {
		return nil, nil, ErrCut
	}
	firstCached := len(g.slots) - len(g.cached)
	for index, size := from, uint64(0); index < min(to, g.last().Index+1); index++ {
		i := int(index - g.first)
		s := g.slots[i]
		if size += uint64(s.length); size > maxBytes && index > from {
			break
		}
		entry := Entry{EntryID: EntryID{index, s.term}, Type: s.entryType}
		if i >= firstCached {
			entry.Data = g.cached[i-firstCached]
		} else {
			stored = append(stored, s)
		}
		entries = append(entries, entry)
	}
	return entries, stored, nil
}

// Relocate writes all of the group's entries again at the end of the log, so that they pin no old segment.
// It does nothing if they exceed maxBytes, or change meanwhile.
func (g *Group) Relocate(maxBytes uint64) error {
	cut, last := g.State().Cut, g.Last()
	entries, err := g.Entries(cut.Index+1, last.Index+1, maxBytes)
	if err != nil && !errors.Is(err, ErrCut) {
		return err
	}
	g.log.mu.Lock()
	defer g.log.mu.Unlock()
	if len(entries) == 0 || entries[len(entries)-1].EntryID != g.last() || cut != g.state.Cut {
		return nil
	}
	// The first of these drops the rest, but they share a frame, and a frame survives whole or not at all.
	for _, entry := range entries {
		g.append(entry)
	}
	return nil
}
