package tablet

import (
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/token"
)

// split gives the upper tokens to a new tablet, which inherits the tables, tablet time, retry windows and maintenance.
// Both states reach the disk in one ingestion, along with every row that the parent had buffered.
func (m *machine) split(body []byte) Result {
	d := codec.NewDecoder(body)
	at, id := token.Token(d.Varint()), ID(d.Uvarint())
	if d.Err() != nil {
		return m.failed(d.Err())
	}
	if !m.state.Range.Contains(at) || at == m.state.Range.End {
		return Result{Err: ErrWrongRange}
	}
	child, err := decodeState(mustMarshal(m.state))
	if err != nil {
		return m.failed(err)
	}
	child.ID, child.Range.Start, child.Applied, child.Done = id, at, 1, 0
	set := m.tablet.set
	if set.BeforeSplit != nil {
		if err := set.BeforeSplit(m.tablet, child.Descriptor); err != nil {
			return m.failed(err)
		}
	}
	tables := m.catalog.definitions()
	for _, definition := range tables {
		m.out.Set(tableKey(id, definition.ID), mustMarshal(definition))
	}
	m.splitting(child)
	m.out.Set(localKey(id, areaState), mustMarshal(child))
	m.state.Range.End = at
	m.state.Done++
	if !m.flush() {
		return Result{Err: m.tablet.shard.Err()}
	}
	// The child joins the set before the parent shrinks, so that its tokens never look free.
	right := newTablet(set, child, tables)
	set.add(right)
	m.catalog = newCatalog(m.state, tables, m.catalog)
	m.tablet.catalog.Store(m.catalog)
	return Result{Child: right}
}
