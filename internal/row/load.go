package row

import (
	"bytes"
	"slices"

	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

// NullKey is the partition key under which an aggregating view keeps a group whose key is null.
var NullKey = []byte("\xff\x00null")

// Loader is the reader's side of a Row: it points the Row at stored records, which must stay unchanged meanwhile.
type Loader struct {
	Row Row
}

// Reset prepares for rows of a table as they are at a time given in seconds.
func (l *Loader) Reset(table *schema.Table, now int64) {
	r := &l.Row
	r.now, r.err = now, nil
	if r.table == table {
		return
	}
	r.table, r.slots = table, r.slots[:0]
	for _, column := range table.Columns[len(table.PrimaryKey()):] {
		slot := int(SlotOf(column.ID))
		r.slots = append(r.slots, make([]slotColumn, max(0, slot+1-len(r.slots)))...)
		r.slots[slot] = slotColumn{ordinal: int32(column.Ordinal), used: true, multiCell: column.Type.IsMultiCell()}
	}
	r.values = append(r.values[:0], make([][]byte, len(table.Columns))...)
	r.headValues = append(r.headValues[:0], r.values...)
	// An empty value cut from scratch must not be nil.
	r.scratch = slices.Grow(r.scratch, 1)
}

// Partition moves to the partition with this prefix. head is nil if it has none or the table has no clustering columns.
func (l *Loader) Partition(prefix, head []byte) {
	r := &l.Row
	r.partition, r.fresh, r.skipped = prefix, true, false
	if r.hasStatics {
		clear(r.headValues)
	}
	if !token.SplitKey(r.headValues[:r.table.PartitionKeySize], r.PartitionKey()) {
		r.err = codec.ErrMalformed
	}
	if r.table.View != nil && r.table.View.Query != nil && bytes.Equal(r.headValues[0], NullKey) {
		r.headValues[0] = nil
	}
	r.head, r.hasStatics = head, false
	if len(head) > 0 {
		_, r.hasStatics = r.loadCells(r.headValues, head, NoTimestamp)
	}
}

// HasStatics reports whether the partition has live static cells.
func (l *Loader) HasStatics() bool { return l.Row.hasStatics }

// Load moves to a row of the partition and reports whether it is live.
// deleted is the timestamp of the latest partition or range tombstone over it, or NoTimestamp.
func (l *Loader) Load(key, record []byte, deleted int64) bool {
	r := &l.Row
	r.key, r.record, r.deleted, r.exactKey, r.scratch = key, record, deleted, nil, r.scratch[:0]
	copy(r.values, r.headValues)
	if len(key) > len(r.partition) {
		for i := range r.table.ClusteringSize {
			r.values[r.table.PartitionKeySize+i] = unassembled
		}
	}
	hasMarker, hasValues := r.loadCells(r.values, record, deleted)
	return hasMarker || hasValues
}

// LoadStatics moves to the stand-in for a partition with static cells alone, and reports whether there are any.
func (l *Loader) LoadStatics() bool {
	l.Load(l.Row.partition, nil, NoTimestamp)
	return l.Row.hasStatics
}

// Visit shows the row to a visitor and returns its answer.
func (l *Loader) Visit(visit func(*Row) bool) bool {
	l.Row.first, l.Row.fresh = l.Row.fresh, false
	return visit(&l.Row)
}

// Visited reports whether a row of the partition has been visited.
func (l *Loader) Visited() bool { return !l.Row.fresh }

// Skipped reports whether the visitor wants no more of the partition.
func (l *Loader) Skipped() bool { return l.Row.skipped }

// Err returns an error if anything since Reset could not be decoded.
func (l *Loader) Err() error { return l.Row.err }

func (r *Row) loadCells(values [][]byte, record []byte, deleted int64) (hasMarker, hasValues bool) {
	var cells Cells
	cells.Reset(record, deleted)
	lasts := cells.Base.TTL == 0 || r.now < cells.Base.Expiry
	for rest := cells.rest; len(rest) > 0; {
		var slot Slot
		var value []byte
		// A plain cell is taken as it lies: filling in a Cell for each would slow every scan.
		if end := plainSize(rest); end > 0 && lasts && cells.Base.Timestamp > cells.deleted {
			slot, value, rest = Slot(rest[0]>>1), rest[2:end:end], rest[end:]
		} else if cells.rest = rest; !cells.Next() {
			break
		} else if slot, value, rest = cells.Slot, cells.Value, cells.rest; !cells.admit(&cells.Cell) || !cells.IsLive(r.now) {
			continue
		}
		switch {
		case int(slot) < len(r.slots) && r.slots[slot].used:
			column := r.slots[slot]
			values[column.ordinal], hasValues = value, true
			if column.multiCell {
				values[column.ordinal] = unassembled
			}
		case slot == SlotMarker:
			hasMarker = true
		case slot == SlotClustering:
			r.exactKey = value
		}
	}
	if cells.failed {
		r.err = cells.Err()
	}
	return hasMarker, hasValues
}
