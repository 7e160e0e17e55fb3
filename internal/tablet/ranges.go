package tablet

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/storage"
)

// A partition's range tombstones are stored without overlap, each under its start. Where two would overlap the newer
// is kept, so deleting "everything before now" again and again leaves one tombstone.

// allClustering is above every clustering key.
var allClustering = []byte{0xff}

func rangeKey(prefix, start []byte) []byte { return append(withTag(prefix, row.TagRange), start...) }

// rangeFinder tells which range tombstone covers each of a series of rows in one partition.
type rangeFinder struct {
	cursor  *storage.Cursor
	prefix  []byte
	reverse bool
	// current is the nearest tombstone that the walk has not passed, if found.
	current       row.RangeTombstone
	placed, found bool
	err           error
}

// maxRangeSteps is how many tombstones a finder steps over before it seeks instead.
const maxRangeSteps = 8

func (f *rangeFinder) reset(prefix []byte, reverse bool) {
	f.prefix, f.reverse, f.placed = prefix, reverse, false
}

// over returns the timestamp of the tombstone over a clustering key, or row.NoTimestamp.
// Keys must come in the finder's direction.
func (f *rangeFinder) over(clustering []byte) int64 {
	for steps := 0; f.placed && f.found && f.hasPassed(clustering); steps++ {
		if f.placed = steps < maxRangeSteps; f.placed {
			f.load(f.cursor.Next())
		}
	}
	if !f.placed {
		f.place(clustering, allClustering)
	}
	if f.found && f.current.Covers(clustering) {
		return f.current.Timestamp
	}
	return row.NoTimestamp
}

func (f *rangeFinder) hasPassed(clustering []byte) bool {
	if f.reverse {
		return bytes.Compare(clustering, f.current.Start) < 0
	}
	return bytes.Compare(clustering, f.current.End) >= 0
}

// place finds the tombstone over a clustering key, or else the nearest in the finder's direction that starts below end.
func (f *rangeFinder) place(clustering, end []byte) {
	from := rangeKey(f.prefix, clustering)
	f.placed = true
	if f.load(f.cursor.Seek(storage.Span{Start: rangeKey(f.prefix, nil), End: append(from, 0)}, true)); f.reverse {
		return
	}
	if f.found && f.current.Covers(clustering) {
		from = f.cursor.Key()
	}
	f.seekFrom(from, end)
}

func (f *rangeFinder) seekFrom(key, end []byte) {
	f.load(f.cursor.Seek(storage.Span{Start: key, End: rangeKey(f.prefix, end)}, false))
}

func (f *rangeFinder) load(found bool) {
	if f.found = found; found {
		var err error
		f.current, err = row.DecodeRangeTombstone(f.cursor.Key()[len(f.prefix)+1:], f.cursor.Value())
		f.err = cmp.Or(f.err, err)
	}
}

// addRange stores a range tombstone wherever there is no newer one.
func (m *machine) addRange(prefix []byte, added row.RangeTombstone) {
	var old []row.RangeTombstone
	m.with(func(cursor *storage.Cursor) {
		f := rangeFinder{cursor: cursor, prefix: prefix}
		// Seeking to each tombstone's end passes over the keys of all those that it has swallowed.
		for f.place(added.Start, added.End); f.found && f.err == nil; f.seekFrom(rangeKey(prefix, f.current.End), added.End) {
			old = append(old, row.RangeTombstone{Start: bytes.Clone(f.current.Start), End: bytes.Clone(f.current.End), Stamp: f.current.Stamp})
		}
		m.out.Fail(f.err)
	})
	pieces := overlayRange(old, added)
	for _, gone := range old {
		if _, kept := slices.BinarySearchFunc(pieces, gone.Start, func(piece row.RangeTombstone, start []byte) int {
			return bytes.Compare(piece.Start, start)
		}); !kept {
			m.out.Delete(rangeKey(prefix, gone.Start))
		}
	}
	for _, piece := range pieces {
		m.out.Set(rangeKey(prefix, piece.Start), piece.AppendValue(nil))
	}
}

// overlayRange returns, in order, what is left of a tombstone and of the ordered ones that it overlaps.
func overlayRange(old []row.RangeTombstone, added row.RangeTombstone) []row.RangeTombstone {
	var pieces []row.RangeTombstone
	add := func(start, end []byte, stamp row.Stamp) {
		if bytes.Compare(start, end) < 0 {
			pieces = append(pieces, row.RangeTombstone{Start: start, End: end, Stamp: stamp})
		}
	}
	rest := added.Start
	for _, each := range old {
		if cmp.Or(cmp.Compare(each.Timestamp, added.Timestamp), cmp.Compare(each.Expiry, added.Expiry)) > 0 {
			add(rest, each.Start, added.Stamp)
			add(each.Start, each.End, each.Stamp)
			rest = each.End
		} else {
			add(each.Start, added.Start, each.Stamp)
		}
	}
	add(rest, added.End, added.Stamp)
	if last := len(old) - 1; last >= 0 && bytes.Compare(rest, old[last].End) < 0 {
		add(added.End, old[last].End, old[last].Stamp)
	}
	return pieces
}

// headOf returns a partition's head, which is valid until the next get, if its table can have one.
func (m *machine) headOf(t *table, prefix []byte) []byte {
	if t.ClusteringSize == 0 || !t.headed.Load() {
		return nil
	}
	return m.get(prefix)
}

// deletionOver returns the timestamp of the latest partition or range tombstone over a row, or row.NoTimestamp.
func (m *machine) deletionOver(t *table, key []byte) int64 {
	size := row.PartitionSize(key)
	if size == len(key) {
		return row.NoTimestamp
	}
	head := row.DecodeHead(m.headOf(t, key[:size]))
	if head.HasRanges {
		f := rangeFinder{cursor: m.lookups, prefix: key[:size], reverse: true}
		head.Deleted = max(head.Deleted, f.over(key[size+1:]))
		m.out.Fail(f.err)
	}
	return head.Deleted
}

// walkRows is walk over the keys of a table, with the timestamp of the latest partition or range tombstone over each.
// For a range tombstone that is the partition's.
func (m *machine) walkRows(t *table, span storage.Span, visit func(key, value []byte, deleted int64) bool) {
	m.with(func(cursor *storage.Cursor) {
		var head row.Head
		f := rangeFinder{cursor: cursor}
		m.walk(span, func(key, value []byte) bool {
			size := row.PartitionSize(key)
			if size == len(key) {
				head = row.DecodeHead(value)
				f.reset(append(f.prefix[:0], key...), false)
				return visit(key, value, row.NoTimestamp)
			}
			if !bytes.Equal(f.prefix, key[:size]) {
				head = row.DecodeHead(m.headOf(t, key[:size]))
				f.reset(append(f.prefix[:0], key[:size]...), false)
			}
			if head.HasRanges && key[size] == row.TagRow {
				return visit(key, value, max(head.Deleted, f.over(key[size+1:])))
			}
			return visit(key, value, head.Deleted)
		})
		m.out.Fail(f.err)
	})
}

// deleteRows runs before a partition or range tombstone is stored.
func (m *machine) deleteRows(t *table, prefix []byte, tombstone row.RangeTombstone) {
	m.sweepAt(t, m.now()).disturb(prefix)
	if !t.isTracked() {
		return
	}
	span := storage.Span{Start: append(withTag(prefix, row.TagRow), tombstone.Start...), End: append(withTag(prefix, row.TagRow), tombstone.End...)}
	m.walkRows(t, span, func(key, record []byte, deleted int64) bool {
		if tombstone.Timestamp > deleted {
			m.track(t, key, record, deleted, nil, keeping(tombstone.Timestamp))
		}
		return true
	})
}
