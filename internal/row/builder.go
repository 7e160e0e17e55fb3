package row

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
)

// Builder encodes mutations. Once its buffers have grown it does not allocate. The zero Builder is ready.
//
//	b.Begin(table, key)
//	b.Stamp(timestamp, ttl, now)
//	b.Row(clustering)
//	b.Marker()
//	b.Set(column, value)
//	mutation := b.Finish()
//
// Row may be called again for more rows, and left out if the table has no clustering columns or only static columns
// change. Columns may come in any order, but that of their ids is the fastest. Values must be valid for their types,
// and are copied at once.
type Builder struct {
	table *schema.Table
	// out holds every mutation since Reset; the current one starts at start and has its Traits at traitsAt.
	out             []byte
	start, traitsAt int

	stamp Stamp
	now   int64
	// sequence keeps the order of cells that are resolved in the log.
	sequence uint32

	head, cells []Cell
	// suffix is the current row's; exactKey holds its clustering values if the key would lose some detail.
	suffix, exactKey []byte
	// held keeps the paths and values of head and cells.
	held    []byte
	scratch []byte
}

// Reset lets the builder reuse the memory of the mutations that it has returned.
func (b *Builder) Reset() { b.out = b.out[:0] }

// Size returns the bytes of the mutations since Reset, less the row being built.
func (b *Builder) Size() int { return len(b.out) }

// Begin starts a mutation of the partition with this serialized key (see token.AppendKey).
func (b *Builder) Begin(table *schema.Table, partitionKey []byte) {
	b.table, b.start, b.sequence = table, len(b.out), 0
	b.out = append(AppendPartition(b.out, table.ID, partitionKey), 0)
	b.traitsAt = len(b.out) - 1
	b.head, b.cells, b.held, b.suffix = b.head[:0], b.cells[:0], b.held[:0], b.suffix[:0]
}

// Stamp sets the timestamp, in microseconds, and the TTL, in seconds or 0, of what follows.
// A conditional write and a write to counters get their timestamp in the log instead.
func (b *Builder) Stamp(timestampMicros int64, ttl int32, now time.Time) {
	b.now, b.stamp = now.Unix(), Stamp{Timestamp: timestampMicros, TTL: ttl}
	if ttl != 0 {
		b.stamp.Expiry = b.now + int64(ttl)
	}
}

// CopyStamp is Stamp for a cell that must expire just when the cell that it copies does.
func (b *Builder) CopyStamp(stamp Stamp, now time.Time) { b.now, b.stamp = now.Unix(), stamp }

// Row moves to the row with this whole clustering key.
func (b *Builder) Row(clustering [][]byte) {
	b.endRow()
	b.suffix, b.exactKey = AppendRowSuffix(b.suffix[:0], b.table, clustering), b.exactKey[:0]
	if !KeyKeepsValues(b.table) {
		b.exactKey = codec.AppendValues(b.exactKey, clustering)
	}
}

// Marker makes the row exist even if all its columns are null, as INSERT does.
func (b *Builder) Marker() { b.add(schema.Regular, SlotMarker, Live, nil, nil) }

// DeleteRow deletes the row.
func (b *Builder) DeleteRow() { b.add(schema.Regular, SlotDeletion, Tombstone, nil, nil) }

// DeletePartition deletes every row and the static cells.
func (b *Builder) DeletePartition() { b.add(schema.Static, SlotDeletion, Tombstone, nil, nil) }

// DeleteRange deletes the rows in a slice.
func (b *Builder) DeleteRange(slice Slice) {
	start := slice.AppendStart(append(b.scratch[:0], TagRange), b.table)
	b.scratch = slice.AppendEnd(start, b.table)
	tombstone := RangeTombstone{End: b.scratch[len(start):], Stamp: Stamp{Timestamp: b.stamp.Timestamp, Expiry: b.now}}
	if bytes.Compare(start[1:], tombstone.End) >= 0 {
		return
	}
	valueAt := len(b.scratch)
	b.scratch = tombstone.AppendValue(b.scratch)
	b.out = AppendPart(b.out, start, b.scratch[valueAt:])
	b.out[b.traitsAt] |= byte(Garbage)
}

// Set replaces a column's value; nil stands for null. A multi-cell column loses what was written before this timestamp.
func (b *Builder) Set(column *schema.Column, value []byte) {
	switch {
	case column.Type.IsMultiCell():
		b.add(column.Kind, SlotOf(column.ID), Tombstone, nil, nil).Timestamp--
		b.Add(column, value)
	case value == nil:
		b.Delete(column)
	default:
		b.add(column.Kind, SlotOf(column.ID), Live, nil, value)
	}
}

// Delete deletes a column's value.
func (b *Builder) Delete(column *schema.Column) {
	b.add(column.Kind, SlotOf(column.ID), Tombstone, nil, nil)
}

// Add appends the elements of a list, adds those of a set or map, or sets the fields of a user type that are not null.
func (b *Builder) Add(column *schema.Column, value []byte) {
	if len(value) == 0 {
		return
	}
	if column.Type.Kind == cqltype.KindMap {
		for key, element := range column.Type.Entries(value) {
			b.SetElement(column, key, element)
		}
		return
	}
	field := 0
	for element := range column.Type.Elements(value) {
		switch {
		case column.Type.Kind == cqltype.KindList:
			b.addUnresolved(column, ListAppend, element)
		case column.Type.Kind == cqltype.KindSet:
			b.SetElement(column, element, element)
		case element != nil:
			b.SetField(column, field, element)
		}
		field++
	}
}

// Prepend puts the elements of a list, in their order, before those of the column.
func (b *Builder) Prepend(column *schema.Column, list []byte) {
	// Each list takes its numbers from the top down, so that a later one comes first.
	next := b.sequence + uint32(column.Type.Len(list))
	b.sequence = ^next
	for element := range column.Type.Elements(list) {
		b.addUnresolved(column, ListPrepend, element)
	}
	b.sequence = next
}

// Remove takes one element out of a set, one key out of a map, or every occurrence of a value out of a list.
func (b *Builder) Remove(column *schema.Column, element []byte) {
	if column.Type.Kind == cqltype.KindList {
		b.addUnresolved(column, ListRemoveValue, element)
		return
	}
	b.SetElement(column, element, nil)
}

// SetElement sets the value of a map's key. For a set, value is the element again. A nil value removes the element.
func (b *Builder) SetElement(column *schema.Column, key, value []byte) {
	path := column.Type.Elems[0].AppendKey(b.scratch[:0], key, false)
	b.scratch = path
	if value != nil && column.Type.Kind == cqltype.KindMap {
		b.scratch = append(codec.AppendBytes(path, key), value...)
		value = b.scratch[len(path):]
	}
	b.SetPath(column, path, value)
}

// SetField sets one field of a user type, or deletes it if value is nil.
func (b *Builder) SetField(column *schema.Column, field int, value []byte) {
	b.scratch = binary.BigEndian.AppendUint16(b.scratch[:0], uint16(field))
	b.SetPath(column, b.scratch, value)
}

// SetPath writes an element in its stored form, as Row.Cells gives it, or deletes it if value is nil.
func (b *Builder) SetPath(column *schema.Column, path, value []byte) {
	kind := Live
	if value == nil {
		kind = Tombstone
	}
	b.add(column.Kind, SlotOf(column.ID), kind, path, value)
}

// SetAt replaces the list element at an index, or removes it if value is nil. If there is none, the whole write fails.
func (b *Builder) SetAt(column *schema.Column, index int32, value []byte) {
	kind := ListSetAt
	if value == nil {
		kind = ListRemoveAt
	}
	b.scratch = append(binary.BigEndian.AppendUint32(b.scratch[:0], uint32(index)), value...)
	b.addUnresolved(column, kind, b.scratch)
}

// Increment adds to a counter.
func (b *Builder) Increment(column *schema.Column, delta int64) {
	b.scratch = binary.BigEndian.AppendUint64(b.scratch[:0], uint64(delta))
	b.addUnresolved(column, CounterAdd, b.scratch)
}

// AddTo adds to a number or appends to a text, unless the column is null. It is for conditional writes.
func (b *Builder) AddTo(column *schema.Column, value []byte) {
	b.addUnresolved(column, CounterAdd, value)
}

// Finish returns the mutation, which is valid until Reset.
func (b *Builder) Finish() Mutation {
	b.endRow()
	b.appendPart(nil, b.head)
	return Mutation(slices.Clip(b.out[b.start:]))
}

func (b *Builder) addUnresolved(column *schema.Column, kind CellKind, value []byte) {
	var path [4]byte
	binary.BigEndian.PutUint32(path[:], b.sequence)
	b.sequence++
	b.add(column.Kind, SlotOf(column.ID), kind, path[:], value)
	if kind == ListAppend || kind == ListPrepend {
		b.out[b.traitsAt] |= byte(Positions)
	} else {
		b.out[b.traitsAt] |= byte(ReadsRow)
	}
}

func (b *Builder) add(owner schema.ColumnKind, slot Slot, kind CellKind, path, value []byte) *Cell {
	list := &b.cells
	if owner == schema.Static || b.table.ClusteringSize == 0 {
		list = &b.head
	}
	*list = slices.Grow(*list, 1)[:len(*list)+1]
	cell := &(*list)[len(*list)-1]
	cell.Slot, cell.Kind, cell.Stamp, cell.Path, cell.Value = slot, kind, b.stamp, b.hold(path), b.hold(value)
	if kind == Tombstone || kind == ListRemoveAt || kind == ListRemoveValue {
		cell.TTL, cell.Expiry = 0, b.now
	}
	if cell.Expiry != 0 {
		b.out[b.traitsAt] |= byte(Garbage)
	}
	return cell
}

func (b *Builder) hold(data []byte) []byte {
	if len(data) == 0 {
		return nil
	}
	b.held = append(b.held, data...)
	return b.held[len(b.held)-len(data):]
}

func (b *Builder) endRow() {
	if len(b.cells) > 0 && len(b.exactKey) > 0 {
		// The clustering values must outlive every cell that comes with them.
		newest := int64(NoTimestamp)
		for i := range b.cells {
			newest = max(newest, b.cells[i].Timestamp)
		}
		b.cells = append(b.cells, Cell{Slot: SlotClustering, Stamp: Stamp{Timestamp: newest}, Value: b.exactKey})
	}
	b.appendPart(b.suffix, b.cells)
	b.cells = b.cells[:0]
}

func (b *Builder) appendPart(suffix []byte, cells []Cell) {
	if len(cells) > 0 {
		b.scratch = AppendRecord(b.scratch[:0], b.stamp, cells)
		b.out = AppendPart(b.out, suffix, b.scratch)
	}
}
