package raftlog

import (
	"fmt"
	"slices"

	"github.com/mantodb/manto/internal/row/codec"
)

// The kinds of record in a frame.
const (
	stateRecord = 1
	entryRecord = 2
	clearRecord = 3
)

func appendState(frame []byte, id GroupID, s State) []byte {
	frame = codec.AppendUvarints(frame, stateRecord, uint64(id), s.Term, s.Vote, s.Commit, s.Cut.Index, s.Cut.Term)
	return codec.AppendBytes(frame, s.Extra)
}

func appendEntry(frame []byte, id GroupID, e Entry) []byte {
	return codec.AppendBytes(codec.AppendUvarints(frame, entryRecord, uint64(id), e.Index, e.Term, uint64(e.Type)), e.Data)
}

func appendClear(frame []byte, id GroupID) []byte {
	return codec.AppendUvarints(frame, clearRecord, uint64(id))
}

// replayFrame applies the records of a frame whose payload ends at the given position.
func (l *Log) replayFrame(payload []byte, end position) error {
	for r := codec.NewDecoder(payload); r.More(); {
		kind, g := r.Uvarint(), l.group(GroupID(r.Uvarint()))
		switch kind {
		case stateRecord:
			g.state = State{r.Uvarint(), r.Uvarint(), r.Uvarint(), EntryID{r.Uvarint(), r.Uvarint()}, slices.Clone(r.Bytes())}
			g.stateSegment = end.segment
			g.dropCutEntries()
		case entryRecord:
			entry := Entry{EntryID{r.Uvarint(), r.Uvarint()}, uint8(r.Uvarint()), r.Bytes()}
			g.place(entry, position{end.segment, end.offset - uint32(r.Len()+len(entry.Data))})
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
