package tablet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/token"
)

// MaxIndexedValueBytes is the size from which a column with a plain index refuses a value, as in Cassandra.
// A longer term has no entry, and a lookup of one scans the rows. Numbers are looked up by range, so they need their entries.
const MaxIndexedValueBytes = 65535

// index is a secondary index, or the index of an observed table's rows by expiry.
//
// An entry's key is the space, a term and the row's key without its table; its value is the term's size and when the
// entry expires. Entries are exact: they change in the batch that changes their row.
type index struct {
	space uint32
	// definition and column are nil for the index by expiry.
	definition *schema.Index
	column     *schema.Column
	ready      bool
}

func indexesOf(t *table, builds map[uint32]*build) []*index {
	var indexes []*index
	for _, definition := range t.Indexes {
		// A search for near vectors is an exact scan, and needs no entries.
		if column := t.ColumnByID(definition.Column); column.Type.Kind != cqltype.KindVector || !definition.SAI {
			indexes = append(indexes, &index{space: uint32(definition.ID), definition: definition, column: column})
		}
	}
	if t.observed {
		indexes = append(indexes, &index{space: expirySpace + uint32(t.ID)})
	}
	for _, each := range indexes {
		each.ready = builds[each.space] == nil
	}
	return indexes
}

func (t *table) index(space uint32) *index {
	for _, each := range t.indexes {
		if each.space == space {
			return each
		}
	}
	return nil
}

// region returns the entries of some tokens. They are spread all over the space, since terms come first.
func (x *index) region(tokens token.Range) storage.Region {
	region := storage.Region{Span: wholeSpace(x.space)}
	if tokens != token.All {
		region.Owns = func(key, value []byte) bool {
			entry, ok := decodeEntry(key, value)
			return ok && tokens.Contains(entry.token())
		}
	}
	return region
}

// indexEntry is a stored entry.
type indexEntry struct {
	// rowKey lacks its table.
	term, rowKey []byte
	expiry       int64
}

func decodeEntry(key, value []byte) (indexEntry, bool) {
	v, k := codec.NewDecoder(value), codec.NewDecoder(key[row.TableSize:])
	entry := indexEntry{term: k.Take(v.Uvarint()), rowKey: k.Rest(), expiry: row.Never}
	if v.More() {
		entry.expiry = int64(v.Uvarint())
	}
	return entry, v.Err() == nil && len(entry.rowKey) > row.TokenEnd-row.TableSize
}

func (e indexEntry) token() token.Token { return row.DecodeToken(e.rowKey) }

// appendTerm appends the form in which the index keeps a value. mapKey is for an index on a map's entries.
func (x *index) appendTerm(dst, mapKey, value []byte) []byte {
	t := x.column.Type
	switch x.definition.Target {
	case schema.IndexKeys:
		t = t.Elems[0]
	case schema.IndexEntries:
		dst, t = x.appendFolded(dst, t.Elems[0], mapKey), t.Elems[1]
	case schema.IndexValues:
		if t.IsCollection() {
			t = t.Elems[len(t.Elems)-1]
		}
	}
	return x.appendFolded(dst, t, value)
}

func (x *index) appendFolded(dst []byte, t *cqltype.Type, value []byte) []byte {
	if t.IsString() && len(x.definition.Options) > 0 {
		value = x.definition.Fold(value)
	}
	return t.AppendKey(dst, value, false)
}

// indexEntries is the terms of one row, in order.
type indexEntries struct {
	list  []indexEntry
	terms []byte
}

func (e *indexEntries) add(x *index, mapKey, value []byte, stamp row.Stamp) {
	if x.definition.Target == schema.IndexKeys {
		value = mapKey
	}
	start := len(e.terms)
	e.terms = x.appendTerm(e.terms, mapKey, value)
	e.list = append(e.list, indexEntry{term: e.terms[start:], expiry: expiryOf(stamp)})
}

func expiryOf(stamp row.Stamp) int64 {
	if stamp.TTL == 0 {
		return row.Never
	}
	return stamp.Expiry
}

// collect finds the terms of a row, which may be nil.
func (e *indexEntries) collect(x *index, r *row.Row) {
	e.list, e.terms = e.list[:0], e.terms[:0]
	if r == nil {
		return
	}
	if x.column == nil {
		if expiry := r.NextExpiry(); expiry != row.Never {
			e.terms = binary.BigEndian.AppendUint64(e.terms, uint64(expiry))
			e.list = append(e.list, indexEntry{term: e.terms, expiry: row.Never})
		}
		return
	}
	column := r.Table().ColumnByID(x.column.ID)
	if column == nil || r.Value(column.Ordinal) == nil {
		return
	}
	if column.IsKey() {
		e.addValue(x, r.Value(column.Ordinal), r.Lifetime())
	}
	for cell := range r.Cells(column.Ordinal) {
		if column.Type.IsMultiCell() {
			key, value := cell.Element(column.Type)
			e.add(x, key, value, cell.Stamp)
		} else {
			e.addValue(x, cell.Value, cell.Stamp)
		}
	}
	// Of equal terms, the one that lasts longest comes first and is kept.
	slices.SortFunc(e.list, func(a, b indexEntry) int {
		return cmp.Or(bytes.Compare(a.term, b.term), cmp.Compare(b.expiry, a.expiry))
	})
	e.list = slices.CompactFunc(e.list, func(a, b indexEntry) bool { return bytes.Equal(a.term, b.term) })
}

// addValue adds a value that is stored whole, or the elements of such a collection.
func (e *indexEntries) addValue(x *index, value []byte, stamp row.Stamp) {
	switch t := x.column.Type; {
	case x.definition.Target == schema.IndexWhole || !t.IsCollection():
		e.add(x, nil, value, stamp)
	case t.Kind == cqltype.KindMap:
		for key, element := range t.Entries(value) {
			e.add(x, key, element, stamp)
		}
	default:
		for element := range t.Elements(value) {
			e.add(x, element, element, stamp)
		}
	}
}

// updateIndex moves an index from one state of a row to another. Either may be nil.
func (m *machine) updateIndex(x *index, before, after *row.Row) {
	old, next := &m.tracker.entries[0], &m.tracker.entries[1]
	old.collect(x, before)
	next.collect(x, after)
	if x.column != nil && !x.column.Type.IsNumeric() {
		oversized := func(entry indexEntry) bool { return len(entry.term) > MaxIndexedValueBytes }
		old.list, next.list = slices.DeleteFunc(old.list, oversized), slices.DeleteFunc(next.list, oversized)
	}
	byTerm := func(a, b indexEntry) int { return bytes.Compare(a.term, b.term) }
	for _, entry := range old.list {
		if _, kept := slices.BinarySearchFunc(next.list, entry, byTerm); !kept {
			m.out.Delete(m.tracker.entryKey(x, entry, before))
		}
	}
	for _, entry := range next.list {
		if at, had := slices.BinarySearchFunc(old.list, entry, byTerm); had && old.list[at].expiry == entry.expiry {
			continue
		}
		k := &m.tracker
		if k.value = binary.AppendUvarint(k.value[:0], uint64(len(entry.term))); entry.expiry != row.Never {
			k.value = binary.AppendUvarint(k.value, uint64(entry.expiry))
		}
		m.out.Set(k.entryKey(x, entry, after), k.value)
	}
}

func (k *tracker) entryKey(x *index, entry indexEntry, r *row.Row) []byte {
	k.key = append(append(binary.BigEndian.AppendUint32(k.key[:0], x.space), entry.term...), r.Position()[row.TableSize:]...)
	return k.key
}

func (x *index) isBounded() bool {
	return x.column != nil && (!x.definition.SAI || x.column.Type.IsNumeric())
}

// checkIndexable refuses a mutation with a value that is too large for an index.
func (t *table) checkIndexable(mutation row.Mutation) error {
	if len(t.indexes) == 0 || len(mutation) <= MaxIndexedValueBytes {
		return nil
	}
	var cells row.Cells
	for suffix, record := range mutation.Parts() {
		for cells.Reset(record, row.NoTimestamp); (len(suffix) == 0 || suffix[0] == row.TagRow) && cells.Next(); {
			for _, x := range t.indexes {
				if x.isBounded() && row.SlotOf(x.column.ID) == cells.Slot && len(cells.Value) >= MaxIndexedValueBytes {
					return cqlerr.Invalidf("Cannot index value of size %d for index %s on %s(%s) (maximum allowed size=%d)",
						len(cells.Value), x.definition.Name, t, x.column.Name, MaxIndexedValueBytes)
				}
			}
		}
	}
	return nil
}
