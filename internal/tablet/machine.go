package tablet

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
)

var errUnknownCommand = errors.New("the log has a command that this version of Manto does not know")

// output takes a machine's writes: a shard, or a draft for pending writes.
type output interface {
	Set(key, value []byte)
	Update(key, record, change []byte)
	Merge(key, record []byte)
	Delete(key []byte)
	// Fail notes a local failure, unless err is nil. The batch then never commits, so the machine need not unwind.
	Fail(err error)
}

// machine applies commands.
type machine struct {
	tablet  *Tablet
	out     output
	state   *state
	catalog *catalog
	dead    *deadSpans
	// index is that of the entry being applied.
	index uint64

	// lookups serves get. It is opened on first use, and closed with the batch.
	lookups *storage.Cursor
	draft   bool

	write    row.Write
	resolver resolver
	tracker  tracker
	key      []byte
}

func (m *machine) load(saved *state, tables []*schema.Table) {
	m.state, m.catalog = saved, newCatalog(saved, tables, nil)
	m.dead.clear()
}

func (m *machine) checkpoint() uint64 {
	m.out.Set(localKey(m.state.ID, areaState), mustMarshal(m.state))
	return m.state.Applied
}

// tick advances tablet time and returns it.
func (m *machine) tick() int64 {
	m.state.TimeMicros++
	return m.state.TimeMicros
}

// now returns tablet time in seconds.
func (m *machine) now() int64 { return m.state.TimeMicros / 1e6 }

// clock returns tablet time.
func (m *machine) clock() time.Time { return time.UnixMicro(m.state.TimeMicros) }

func (m *machine) applyEntry(index uint64, clockMicros int64, commands [][]byte, results []Result) []Result {
	m.index, m.state.TimeMicros = index, max(m.state.TimeMicros, clockMicros)
	for i, command := range commands {
		var result Result
		if i >= m.state.Done && m.tablet.shard.Err() == nil {
			m.state.Done = i
			result = m.applyOnce(command)
		}
		results = append(results, result)
	}
	m.closeLookups()
	m.state.Applied, m.state.Done = index, 0
	return results
}

func (m *machine) applyOnce(command []byte) Result {
	kind, id, body, err := decodeCommand(command)
	if err != nil {
		return m.failed(err)
	}
	if kind == commandWrite {
		if err := row.DecodeWrite(&m.write, body); err != nil {
			return m.failed(err)
		}
		// The parts of a divided write share its retry id, so one that is misrouted must not get its sibling's result.
		if slices.ContainsFunc(m.write.Mutations, m.isElsewhere) {
			return Result{Err: ErrWrongRange}
		}
	}
	if id.Origin == 0 {
		return m.apply(kind, body)
	}
	window := m.state.Retries.window(id, m.state.TimeMicros)
	result, known := window.recall(id.Sequence)
	if !known {
		result = m.apply(kind, body)
		window.remember(id.Sequence, result)
	}
	return result
}

func (m *machine) apply(kind commandKind, body []byte) Result {
	switch kind {
	case commandWrite:
		if refusal := m.checkOutboxes(m.write.Mutations); refusal != nil {
			return Result{Err: refusal}
		}
		outcome, refusal := m.applyWrite(m.write.Mutations, m.write.Conditions)
		return Result{Outcome: outcome, Err: refusal}
	case commandTruncate:
		d := codec.NewDecoder(body)
		return Result{Err: m.truncate(schema.TableID(d.Uvarint()))}
	case commandSchema:
		return m.changeSchema(body)
	case commandSplit:
		return m.split(body)
	case commandMaintain:
		m.maintain()
		return Result{}
	case commandDelivery:
		return m.applyDelivery(body)
	case commandChore:
		return m.applyChore(body)
	case commandBatch:
		return m.applyBatch(body)
	case commandTrial:
		return m.applyTrial(body)
	default:
		return m.failed(errUnknownCommand)
	}
}

// failed stops the replica.
func (m *machine) failed(err error) Result {
	err = fmt.Errorf("tablet %d, entry %d: %w", m.state.ID, m.index, err)
	m.out.Fail(err)
	return Result{Err: err}
}

// open returns a cursor that sees the batch so far, or nil after noting a failure.
func (m *machine) open() *storage.Cursor {
	open := m.tablet.shard.OpenLive
	if m.draft {
		open = m.lookups.Clone
	}
	cursor, err := open()
	m.out.Fail(err)
	return cursor
}

// get returns a key's value, which is valid until the next get, or nil.
func (m *machine) get(key []byte) []byte {
	if m.lookups == nil {
		if m.lookups = m.open(); m.lookups == nil {
			return nil
		}
	}
	value, _ := m.lookups.Get(key)
	return value
}

// with lends out a cursor of its own, so that the borrower may read and write as it walks.
func (m *machine) with(use func(*storage.Cursor)) {
	if cursor := m.open(); cursor != nil {
		use(cursor)
		m.out.Fail(cursor.Close())
	}
}

// walk calls visit with the keys that a span had when the walk began, until it returns false.
func (m *machine) walk(span storage.Span, visit func(key, value []byte) bool) {
	m.with(func(cursor *storage.Cursor) {
		for ok := cursor.Seek(span, false); ok && visit(cursor.Key(), cursor.Value()); {
			ok = cursor.Next()
		}
	})
}

func (m *machine) closeLookups() {
	if m.lookups != nil {
		m.out.Fail(m.lookups.Close())
		m.lookups = nil
	}
}

// flush makes the batch so far durable, and reports whether all is well.
func (m *machine) flush() bool {
	m.closeLookups()
	err := m.tablet.shard.Flush()
	m.out.Fail(err)
	return err == nil
}

// maxErasedKeys is how many keys erase removes one by one, which spares it two flushes.
const maxErasedKeys = 2000

// erase removes the keys of some regions, and with that moves to the next catalog.
// The removal may be durable before the command that asked for it is, so that command must be safe to run again.
func (m *machine) erase(regions []storage.Region, next *catalog) {
	var keys [][]byte
	var seen int
	sortRegions(regions)
	m.with(func(cursor *storage.Cursor) {
		walkRegions(cursor, regions, func(key, _ []byte, owned bool) bool {
			if seen++; owned {
				keys = append(keys, bytes.Clone(key))
			}
			return seen <= maxErasedKeys
		})
	})
	if seen <= maxErasedKeys {
		for _, key := range keys {
			m.out.Delete(key)
		}
	} else if m.flush() {
		m.out.Fail(m.tablet.replace(regions, nil, func() error {
			m.tablet.catalog.Store(next)
			return nil
		}))
	}
	m.catalog = next
}
