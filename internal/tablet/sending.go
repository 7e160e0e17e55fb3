package tablet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
)

// maxTrimmedEntries bounds the work of one Trim.
const maxTrimmedEntries = 20_000

// ErrOutboxMoved says that entries are no longer there to read: they have been delivered, or their view has started again.
var ErrOutboxMoved = errors.New("the outbox has moved on")

// Outboxes returns the state of each outbox, by view.
func (t *Tablet) Outboxes() (states map[schema.TableID]Outbox) {
	t.shard.Between(func() {
		if m := &t.machine; len(m.state.Outboxes) > 0 && !m.catalog.destroyed {
			states = make(map[schema.TableID]Outbox, len(m.state.Outboxes))
			for view, o := range m.state.Outboxes {
				states[view] = *o
			}
		}
	})
	return states
}

// Backlog is a run of an outbox's entries.
type Backlog struct {
	// Base and View are at least as new as the entries. Both are nil for the BatchLog.
	Base, View *schema.Table
	Entries    []Entry
}

// Entry is a change to a row or, in the BatchLog, the rest of a batch.
type Entry struct {
	Position uint64
	Data     []byte
}

// Change returns a row's two states. An empty page stands for no row.
func (e Entry) Change() (before, after row.Page) {
	d := codec.NewDecoder(e.Data)
	return d.Bytes(), d.Bytes()
}

// ReadOutbox returns the entries after one position and up to another, or as many as fill size. There is at least one.
func (t *Tablet) ReadOutbox(view schema.TableID, after, last, size uint64) (backlog Backlog, err error) {
	cursor, tables, err := t.open()
	if err != nil {
		return backlog, err
	}
	if known := tables.tables[view]; known != nil && tables.tables[known.View.Base] != nil {
		backlog.View, backlog.Base = known.Table, tables.tables[known.View.Base].Table
	}
	at := after
	for ok := cursor.Seek(entrySpan(tables.ID, view, after, last), false); ok && at-after < size; ok = cursor.Next() {
		if at += uint64(len(cursor.Value())); at != positionOf(cursor.Key()) {
			break
		}
		backlog.Entries = append(backlog.Entries, Entry{at, bytes.Clone(cursor.Value())})
	}
	if len(backlog.Entries) == 0 || view != BatchLog && backlog.View == nil {
		err = ErrOutboxMoved
	}
	return backlog, cmp.Or(cursor.Close(), err)
}

// Chore is a bounded piece of an outbox's upkeep. The numbers are stored.
type Chore byte

// The chores.
const (
	// Trim removes the entries up to a position, which have been delivered.
	Trim Chore = iota + 1
	// Adopt notes that the parent has delivered all that it had at the split.
	Adopt
	// Backfill queues the next rows that the base table had before the view.
	Backfill
	// Expire queues the changes that expiry has made.
	Expire
)

// ChoreCommand returns the command for a chore, which does nothing if the view has another generation. Only Trim has a position.
func ChoreCommand(chore Chore, view schema.TableID, generation uint32, position uint64) []byte {
	command := binary.AppendUvarint(append(appendCommand(nil, commandChore, RetryID{}), byte(chore)), uint64(view))
	return binary.AppendUvarint(binary.AppendUvarint(command, uint64(generation)), position)
}

func (m *machine) applyChore(body []byte) Result {
	d := codec.NewDecoder(body)
	chore, view, generation, position := Chore(d.Byte()), schema.TableID(d.Uvarint()), uint32(d.Uvarint()), d.Uvarint()
	switch o := m.state.Outboxes[view]; {
	case d.Err() != nil || chore < Trim || chore > Expire:
		return m.failed(errUnknownCommand)
	case o == nil || o.Generation != generation:
	case chore == Trim:
		m.trim(view, o, position)
	case chore == Adopt:
		o.Parent = nil
	case o.Dropped || view == BatchLog:
	case chore == Backfill:
		m.backfill(m.catalog.tables[view], o)
	default:
		m.expire(m.catalog.tables[m.catalog.tables[view].View.Base], o)
	}
	return Result{}
}

func (m *machine) trim(view schema.TableID, o *Outbox, delivered uint64) {
	o.Head = max(o.Head, min(delivered, o.Tail))
	left := maxTrimmedEntries
	m.walk(entrySpan(m.state.ID, view, o.Trimmed, o.Head), func(key, _ []byte) bool {
		m.out.Delete(key)
		o.Trimmed, left = positionOf(key), left-1
		return left > 0
	})
	if o.Dropped && o.Trimmed == o.Tail {
		delete(m.state.Outboxes, view)
	}
}

// dropStaleRows removes what an earlier generation of a view has left in the tablet. It is safe to run again.
func (m *machine) dropStaleRows(view schema.TableID) {
	if o := m.state.Outboxes[view]; o != nil && o.Stale {
		m.out.Fail(m.truncate(view))
		o.Stale = false
	}
}

func (m *machine) backfill(view *table, o *Outbox) {
	if m.dropStaleRows(view.ID); !o.Backfilling || o.Lost {
		return
	}
	base := m.catalog.tables[view.View.Base]
	for _, each := range base.followers {
		if each.ID != view.ID {
			continue
		}
		o.Next = m.step(base, o.Next, func(key, record []byte, deleted int64) int {
			if isRangeTombstone(key) {
				return 0
			}
			if stored := loadStored(&m.tracker.after, base, key, record, deleted); stored != nil && !stored.IsStaticOnly() {
				return m.enqueueChange(each, o, nil, stored)
			}
			return 0
		})
	}
	o.Backfilling = o.Next != nil
}

func (m *machine) expire(base *table, o *Outbox) {
	if space := expirySpace + uint32(base.ID); m.state.Builds[space] != nil {
		m.buildStep(space)
	} else if m.expireDue(base) {
		o.NextExpiry = m.firstExpiry(base)
	}
}

// firstExpiry returns when the first cell of an observed table expires, or row.Never.
func (m *machine) firstExpiry(t *table) int64 {
	first := int64(row.Never)
	m.with(func(cursor *storage.Cursor) {
		walkExpiries(cursor, t, m.state.Range, func(_ []byte, expiry int64) bool {
			first = expiry
			return false
		})
	})
	return first
}
