package tally

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
)

// Store holds one group's state under keys of its own: the totals under the empty key, and the count of each value under
// a column's id and the value's key. What it returns is the caller's to keep. It deals with its own failures.
type Store interface {
	// Get returns nil for a key that is not there.
	Get(key []byte) []byte
	// Set deletes the key if value is nil.
	Set(key, value []byte)
	// Edge returns the value of the first key, or the last, from start up to but not including end, or nil.
	Edge(start, end []byte, last bool) []byte
}

// total is the state of one aggregate. Views that feed the same column share it.
type total struct {
	// count is of values that are not null; distinct is of those that have a count in the store.
	count, distinct int64
	sum             sum
	// best is the least or greatest of the counted values, and lasting of the others.
	best, lasting []byte
}

type group struct {
	rows   int64
	totals map[schema.ColumnID]*total
}

// Apply changes the group in the store, and reports whether any rows are left in it.
// It calls set with the new value of each aggregate for which the table still has a column.
func (c *Change) Apply(store Store, table *schema.Table, set func(*schema.Column, []byte)) (exists bool, err error) {
	g, err := loadGroup(store)
	if err != nil {
		return false, err
	}
	g.rows += c.rows
	for i := range c.columns {
		change := &c.columns[i]
		column := table.ColumnByID(change.id)
		if column == nil {
			continue
		}
		if g.totals[change.id] == nil {
			g.totals[change.id] = new(total)
		}
		g.totals[change.id].apply(change, store, column.Type)
		if g.rows > 0 {
			set(column, g.totals[change.id].result(change.aggregate, column.Type))
		}
	}
	if g.rows == 0 {
		store.Set(nil, nil)
	} else {
		store.Set(nil, g.encode())
	}
	return g.rows > 0, nil
}

func (t *total) apply(change *columnChange, store Store, of *cqltype.Type) {
	t.count += change.count
	t.sum.add(&change.sum)
	if beats(change.aggregate, of, change.lasting, t.lasting) {
		t.lasting = change.lasting
	}
	prefix := slices.Clip(binary.BigEndian.AppendUint16(nil, uint16(change.id)))
	for _, key := range slices.Sorted(maps.Keys(change.values)) {
		t.recount(store, append(prefix, key...), change.values[key])
		if value := change.values[key].value; beats(change.aggregate, of, value, t.best) {
			t.best = value
		}
	}
	if t.best == nil || len(change.values) == 0 {
		return
	}
	// No counted value beats best, but it may be gone. Seeking from it passes over the store's record of older deletions.
	start, end := of.AppendKey(prefix, t.best, false), append(prefix, 0xff)
	if change.aggregate == schema.Maximum {
		start, end = prefix, append(start, 0)
	}
	d := codec.NewDecoder(store.Edge(start, end, change.aggregate == schema.Maximum))
	t.best = decodeCounted(&d).value
}

func (t *total) recount(store Store, key []byte, change counted) {
	if stored := store.Get(key); stored != nil {
		d := codec.NewDecoder(stored)
		change.count += decodeCounted(&d).count
		t.distinct--
	}
	if change.count == 0 {
		store.Set(key, nil)
		return
	}
	t.distinct++
	store.Set(key, change.appendTo(nil))
}

func (t *total) result(aggregate schema.Aggregate, of *cqltype.Type) []byte {
	var counter sum
	switch {
	case aggregate == schema.Count:
		counter.unscaled.SetInt64(t.count)
	case aggregate == schema.CountDistinct:
		counter.unscaled.SetInt64(t.distinct)
	case t.count <= 0:
		return nil
	case aggregate == schema.Sum:
		return t.sum.quotient(1, of, 0)
	case aggregate == schema.Average:
		return t.sum.quotient(t.count, of, averageScale)
	case beats(aggregate, of, t.lasting, t.best):
		return t.lasting
	default:
		return t.best
	}
	return counter.quotient(1, of, 0)
}

func (g *group) encode() []byte {
	data := binary.AppendVarint(nil, g.rows)
	for _, id := range slices.Sorted(maps.Keys(g.totals)) {
		t := g.totals[id]
		data = binary.AppendVarint(binary.AppendVarint(binary.AppendUvarint(data, uint64(id)), t.count), t.distinct)
		data = codec.AppendValue(codec.AppendValue(t.sum.appendTo(data), t.best), t.lasting)
	}
	return data
}

func loadGroup(store Store) (*group, error) {
	g := &group{totals: map[schema.ColumnID]*total{}}
	data := store.Get(nil)
	if data == nil {
		return g, nil
	}
	d := codec.NewDecoder(data)
	for g.rows = d.Varint(); d.More(); {
		id := schema.ColumnID(d.Uvarint())
		t := &total{count: d.Varint(), distinct: d.Varint()}
		t.sum.decode(&d)
		t.best, t.lasting = d.Value(), d.Value()
		g.totals[id] = t
	}
	return g, d.Err()
}
