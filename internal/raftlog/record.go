package raftlog

import (
	"fmt"
	"slices"

	"github.com/mantodb/manto/internal/fields"
)

// The kinds of record in a frame.
const (
	stateRecord = 1
	entryRecord = 2
	clearRecord = 3
)

func appendState(frame []byte, id GroupID, s State) []byte {
	frame = fields.AppendNumbers(frame, stateRecord, uint64(id), s.Term, s.Vote, s.Commit, s.Cut.Index, s.Cut.Term)
	return fields.AppendBytes(frame, s.Extra)
}

func appendEntry(frame []byte, id GroupID, e Entry) []byte {
	return fields.AppendBytes(fields.AppendNumbers(frame, entryRecord, uint64(id), e.Index, e.Term, uint64(e.Type)), e.Data)
}

func appendClear(frame []byte, id GroupID) []byte {
	return fields.AppendNumbers(frame, clearRecord, uint64(id))
}

// replayFrame applies the records of a frame whose payload ends at the given position.
func (l *Log) replayFrame(payload []byte, end position) error {
	for r := fields.NewReader(payload); len(r.Rest()) > 0; {
		kind, g := r.Number(), l.group(GroupID(r.Number()))
		switch kind {
		case stateRecord:
			g.state = State{r.Number(), r.Number(), r.Number(), EntryID{r.Number(), r.Number()}, slices.Clone(r.Bytes())}
			g.stateSegment = end.segment
			g.dropCutEntries()
		case entryRecord:
			entry := Entry{EntryID{r.Number(), r.Number()}, uint8(r.Number()), r.Bytes()}
			g.place(entry, position{end.segment, end.offset - uint32(len(r.Rest())+len(entry.Data))})
		case clearRecord:
			g.slots = nil
		default:
			return fmt.Errorf("%w: unknown kind of record %d", ErrCorrupt, kind)
		}
		if r.Err() != nil {
			return fmt.Errorf("%w: %w", ErrCorrupt, r.Err())
		}
	}
	return nil
}
