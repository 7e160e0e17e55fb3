package tablet

import (
	"bytes"
	"slices"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
)

// maxSortedEntries is how many entries a lookup of a range of values sorts into token order.
// One that has more matches so much of the table that it scans the rows instead.
const maxSortedEntries = 20_000

// indexFilter is an index lookup: the terms from start up to, but not including, end.
type indexFilter struct {
	index      *index
	start, end []byte
	entries    indexEntries
}

func newIndexFilter(x *index, lookup *row.IndexLookup) *indexFilter {
	f := &indexFilter{index: x, end: allClustering}
	if lookup.MapKey != nil {
		f.start = x.appendFolded(nil, x.column.Type.Elems[0], lookup.MapKey)
		f.end = append(slices.Clip(f.start), 0xff)
	}
	// What follows a term is a token, which may well start with 0xff; so the bound after a term is its successor.
	if lookup.Low != nil {
		if f.start = x.appendTerm(nil, lookup.MapKey, lookup.Low); lookup.LowExclusive {
			f.start = storage.AppendSuccessor(nil, f.start)
		}
	}
	if lookup.High != nil {
		if f.end = x.appendTerm(nil, lookup.MapKey, lookup.High); !lookup.HighExclusive {
			f.end = storage.AppendSuccessor(nil, f.end)
		}
	}
	return f
}

func (f *indexFilter) matches(r *row.Row) bool {
	f.entries.collect(f.index, r)
	return slices.ContainsFunc(f.entries.list, func(entry indexEntry) bool {
		return bytes.Compare(f.start, entry.term) <= 0 && bytes.Compare(entry.term, f.end) < 0
	})
}

func (f *indexFilter) isEquality(lookup *row.IndexLookup) bool {
	return lookup.Low != nil && !lookup.LowExclusive && bytes.Equal(storage.AppendSuccessor(nil, f.start), f.end)
}

func (s *scanner) readIndexed() {
	lookup := s.read.Index
	x := s.table.index(uint32(lookup.ID))
	if x == nil || x.column == nil {
		s.fail(cqlerr.Invalidf("The index of %s that the query needs has been dropped, or is still being created", s.table))
		return
	}
	filter := newIndexFilter(x, lookup)
	if x.ready && !s.read.Reverse && s.readEntries(filter) {
		return
	}
	s.filter = filter
	s.readRows()
}

// readEntries reads the rows that the index names, unless it reports that a scan would do better.
func (s *scanner) readEntries(filter *indexFilter) bool {
	equality := filter.isEquality(s.read.Index)
	if !equality && s.read.PartitionKey != nil || len(filter.start) > MaxIndexedValueBytes {
		return false
	}
	entries, err := s.cursor.Clone()
	if err != nil {
		s.fail(err)
		return true
	}
	defer func() {
		if err := entries.Close(); err != nil {
			s.fail(err)
		}
	}()
	s.prefix = s.prefix[:0]
	space, rows := spaceKey(filter.index.space), s.rowSpan()
	if equality {
		// One term's entries are in the order of their rows.
		span := storage.Span{Start: slices.Concat(space, filter.start, rows.Start[row.TableSize:]), End: slices.Concat(space, filter.end)}
		if bytes.HasPrefix(rows.End, rows.Start[:row.TableSize]) {
			span.End = slices.Concat(space, filter.start, rows.End[row.TableSize:])
		}
		s.walkEntries(entries, span, rows, s.readEntry)
		return true
	}
	var keys [][]byte
	span := storage.Span{Start: slices.Concat(space, filter.start), End: slices.Concat(space, filter.end)}
	s.walkEntries(entries, span, rows, func(key []byte) bool {
		keys = append(keys, bytes.Clone(key))
		return len(keys) <= maxSortedEntries
	})
	if len(keys) > maxSortedEntries {
		return false
	}
	slices.SortFunc(keys, bytes.Compare)
	for _, key := range slices.CompactFunc(keys, bytes.Equal) {
		if s.done || !s.readEntry(key) {
			break
		}
	}
	return true
}

// rowSpan returns the keys that the read may visit. An entry for a head stands for all its rows, so the span
// starts with the whole of the partition that the read resumes in, if the index can have such entries.
func (s *scanner) rowSpan() storage.Span {
	span := tokenSpan(uint32(s.table.ID), s.read.Range)
	if s.read.PartitionKey != nil {
		prefix := partitionOf(s.read)
		span = storage.Span{Start: prefix, End: withTag(prefix, row.TagEnd)}
	}
	after := s.read.After
	if kind := s.indexedColumn().Kind; kind == schema.Static || kind == schema.PartitionKey {
		after = after[:row.PartitionSize(after)]
	}
	span.Start = slices.MaxFunc([][]byte{span.Start, after}, bytes.Compare)
	return span
}

// walkEntries calls visit with the row key of each unexpired entry in a span that points into rows.
func (s *scanner) walkEntries(entries *storage.Cursor, span, rows storage.Span, visit func(key []byte) bool) {
	key, now := spaceKey(uint32(s.table.ID)), s.read.Now.Unix()
	for ok := entries.Seek(span, false); ok && s.spend(); ok = entries.Next() {
		entry, valid := decodeEntry(entries.Key(), entries.Value())
		key = append(key[:row.TableSize], entry.rowKey...)
		if !valid || row.PartitionSize(key) == 0 {
			s.fail(codec.ErrMalformed)
			return
		}
		if now < entry.expiry && bytes.Compare(rows.Start, key) <= 0 && bytes.Compare(key, rows.End) < 0 && !visit(key) {
			return
		}
	}
}

// readEntry visits the row that an entry names, and reports whether the read goes on.
func (s *scanner) readEntry(key []byte) bool {
	size := row.PartitionSize(key)
	if !bytes.Equal(s.prefix, key[:size]) {
		s.prefix = append(s.prefix[:0], key[:size]...)
		if size == len(key) && s.table.ClusteringSize > 0 {
			s.readPartition()
			s.loader.Row.SkipPartition()
			return !s.done
		}
		s.fetchHead()
	}
	if !s.wantsMore() || !s.read.Wants(key) {
		return !s.done
	}
	if s.read.Index.KeysOnly && s.entriesSuffice() {
		s.loader.Load(key, nil, row.NoTimestamp)
		s.emit()
	} else if record, found := s.cursor.Get(key); found {
		s.row(key, record)
	}
	return !s.done
}

// entriesSuffice reports whether an entry proves its row live, which one for a key column does not once a column has
// been dropped, and gives its key exactly.
func (s *scanner) entriesSuffice() bool {
	return !s.indexedColumn().IsKey() && row.KeyKeepsValues(s.table.Table)
}

func (s *scanner) indexedColumn() *schema.Column {
	return s.table.index(uint32(s.read.Index.ID)).column
}
