package tablet

import (
	"bytes"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/row/codec"
)

// applyWrite applies all the mutations or, if a condition fails or it returns a refusal, none.
func (m *machine) applyWrite(mutations []row.Mutation, conditions []row.Condition) (row.Outcome, error) {
	resolve := len(conditions) > 0
	for _, mutation := range mutations {
		t, err := m.admit(mutation)
		if err != nil {
			return row.Outcome{}, err
		}
		resolve = resolve || !t.counter && mutation.Traits()&(row.Positions|row.ReadsRow) != 0
	}
	timestamp := int64(row.NoTimestamp)
	if len(conditions) > 0 && len(mutations) > 0 {
		outcome, newest, err := m.evaluate(m.catalog.tables[mutations[0].Table()], mutations[0].Partition(), conditions)
		if err != nil || !outcome.Applied {
			return outcome, err
		}
		// One more than needed, because overwriting a collection deletes at the timestamp before.
		timestamp = max(m.tick(), newest+2)
	}
	if resolve {
		var err error
		if mutations, err = m.resolve(mutations, timestamp); err != nil {
			return row.Outcome{}, err
		}
	}
	for i, mutation := range mutations {
		t := m.catalog.tables[mutation.Table()]
		if t.counter && !resolve {
			// Counters cannot be refused, and each update must see the one before it.
			resolved, err := m.resolve(mutations[i:i+1], m.tick())
			if err != nil {
				return row.Outcome{}, err
			}
			mutation = resolved[0]
		}
		m.store(t, mutation)
	}
	return row.Outcome{Applied: true}, nil
}

func (m *machine) isElsewhere(mutation row.Mutation) bool {
	return !m.state.Range.Contains(mutation.Token())
}

// admit returns the table of a mutation that belongs here.
func (m *machine) admit(mutation row.Mutation) (*table, error) {
	if m.isElsewhere(mutation) {
		return nil, ErrWrongRange
	}
	t := m.catalog.tables[mutation.Table()]
	if t == nil {
		return nil, row.ErrUnknownTable
	}
	return t, t.checkIndexable(mutation)
}

// store writes a mutation that has nothing left to resolve.
func (m *machine) store(t *table, mutation row.Mutation) {
	prefix, garbage := mutation.Partition(), mutation.Traits()&row.Garbage != 0
	for suffix, value := range mutation.Parts() {
		switch {
		case len(suffix) == 0 && t.ClusteringSize > 0:
			m.storeHead(t, prefix, value)
		case len(suffix) > 0 && suffix[0] == row.TagRange:
			m.storeRange(t, prefix, suffix[1:], value)
			continue
		default:
			m.key = append(append(m.key[:0], prefix...), suffix...)
			m.storeRow(t, m.key, value)
		}
		if garbage {
			m.noteGarbage(t, value)
		}
	}
}

func (m *machine) storeRow(t *table, key, record []byte) {
	if t.isTracked() {
		deleted := m.deletionOver(t, key)
		m.track(t, key, m.get(key), deleted, record, keeping(deleted))
	} else if t.counter {
		// The row has just been read. Replacing it whole lets the next update stop at the write buffer.
		m.replaceCounters(key, record)
	} else {
		m.out.Merge(key, record)
	}
	m.dead.noteWrite(key, record)
}

func (m *machine) replaceCounters(key, record []byte) {
	r := &m.resolver
	if !bytes.Equal(r.key, key) {
		m.out.Merge(key, record)
		return
	}
	var err error
	r.encoded, err = row.Merge(r.encoded[:0], r.record, record)
	m.out.Fail(err)
	m.out.Update(key, r.encoded, record)
	r.key = r.key[:0]
}

func (m *machine) storeHead(t *table, prefix, record []byte) {
	m.noteHead(t)
	if deleted := row.DecodeHead(record).Deleted; deleted != row.NoTimestamp {
		m.deleteRows(t, prefix, row.RangeTombstone{End: allClustering, Stamp: row.Stamp{Timestamp: deleted}})
	}
	if t.isTracked() {
		m.track(t, prefix, m.get(prefix), row.NoTimestamp, record, keeping(row.NoTimestamp))
	} else {
		m.out.Merge(prefix, record)
	}
}

func (m *machine) noteHead(t *table) {
	if !m.state.Headed[t.ID] {
		m.state.Headed[t.ID] = true
		t.headed.Store(true)
	}
}

func (m *machine) storeRange(t *table, prefix, start, value []byte) {
	tombstone, err := row.DecodeRangeTombstone(start, value)
	if err != nil || bytes.Compare(tombstone.Start, tombstone.End) >= 0 {
		m.out.Fail(codec.ErrMalformed)
		return
	}
	m.deleteRows(t, prefix, tombstone)
	m.addRange(prefix, tombstone)
	m.noteHead(t)
	m.out.Merge(prefix, row.AppendRecord(nil, row.Stamp{Timestamp: tombstone.Timestamp},
		[]row.Cell{{Slot: row.SlotMarker, Stamp: row.Stamp{Timestamp: tombstone.Timestamp}}}))
}
