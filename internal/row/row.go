package row

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

// Row is a view of one live row. Columns go by Column.Ordinal in the table of the Read.
// A reader reuses it for the next row, along with every slice that it has returned.
type Row struct {
	table *schema.Table
	// slots maps a Slot to its column, if the table still has one.
	slots []slotColumn
	now   int64

	partition, key []byte
	head, record   []byte
	// deleted is the timestamp of the latest partition or range tombstone over record.
	deleted int64
	// headValues are those that all rows of the partition share. A value is unassembled until it is asked for.
	values, headValues [][]byte
	exactKey           []byte

	hasStatics, first, fresh, skipped bool
	scratch                           []byte
	parts                             [][]byte
	err                               error
}

type slotColumn struct {
	ordinal         int32
	used, multiCell bool
}

// unassembled stands for a clustering or multi-cell value that is there but has not been put together.
var unassembled = make([]byte, 1)

// Table returns the table that ordinals refer to.
func (r *Row) Table() *schema.Table { return r.table }

// Token returns the partition's token.
func (r *Row) Token() token.Token { return DecodeToken(r.partition[TableSize:]) }

// PartitionKey returns the serialized partition key.
func (r *Row) PartitionKey() []byte { return PartitionKeyOf(r.partition) }

// Position identifies the row, for Read.After. It is the row's stored key, so positions sort as a forward read goes.
func (r *Row) Position() []byte { return r.key }

// IsFirstInPartition reports whether this read has visited no other row of the partition.
func (r *Row) IsFirstInPartition() bool { return r.first }

// IsStaticOnly reports whether this is the stand-in for a partition with static cells alone.
func (r *Row) IsStaticOnly() bool {
	return r.table.ClusteringSize > 0 && len(r.key) == len(r.partition)
}

// SkipPartition, called by a visitor, makes the read go on with the next partition.
func (r *Row) SkipPartition() { r.skipped = true }

// Value returns a column's value, or nil for null.
func (r *Row) Value(ordinal int) []byte {
	if value := r.values[ordinal]; len(value) != 1 || &value[0] != &unassembled[0] {
		return value
	}
	return r.assemble(ordinal)
}

// Values returns the value of every column.
func (r *Row) Values() [][]byte {
	for ordinal := range r.values {
		r.Value(ordinal)
	}
	return r.values
}

// Stamp returns the stamp of a column's cell, or of the newest if it has several. It reports false for null and for keys.
// The TTL that is left is Expiry less Read.Now.
func (r *Row) Stamp(ordinal int) (stamp Stamp, ok bool) {
	for cell := range r.Cells(ordinal) {
		if !ok || cell.Timestamp > stamp.Timestamp {
			stamp, ok = cell.Stamp, true
		}
	}
	return stamp, ok
}

// Marker returns the stamp of the INSERT that keeps the row alive, if there is one.
func (r *Row) Marker() (Stamp, bool) {
	for cell := range r.liveCells(r.record, r.deleted, SlotMarker) {
		return cell.Stamp, true
	}
	return Stamp{}, false
}

// Cells yields a column's live cells in order. Element decodes those of a multi-cell column.
func (r *Row) Cells(ordinal int) iter.Seq[Cell] {
	column := r.table.Columns[ordinal]
	record, deleted := r.record, r.deleted
	if column.Kind == schema.Static {
		record, deleted = r.head, NoTimestamp
	}
	return r.liveCells(record, deleted, SlotOf(column.ID))
}

func (r *Row) liveCells(record []byte, deleted int64, slot Slot) iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		var cells Cells
		for cells.Reset(record, deleted); cells.NextVisible() && cells.Slot <= slot; {
			if cells.Slot == slot && cells.IsLive(r.now) && !yield(cells.Cell) {
				return
			}
		}
	}
}

// Element returns what a cell of a multi-cell column of type t holds. The key is a map's key or a set's element,
// and nil otherwise.
func (c *Cell) Element(t *cqltype.Type) (key, value []byte) {
	switch t.Kind {
	case cqltype.KindMap:
		d := codec.NewDecoder(c.Value)
		return d.Bytes(), d.Rest()
	case cqltype.KindSet:
		return c.Value, c.Value
	default:
		return nil, c.Value
	}
}

// Field returns the index of the field that a cell of a user type holds.
func (c *Cell) Field() int {
	if len(c.Path) != 2 {
		return 0
	}
	return int(binary.BigEndian.Uint16(c.Path))
}

// NextExpiry returns the second at which the first of the row's live cells expires, or Never.
func (r *Row) NextExpiry() int64 {
	next := int64(Never)
	var cells Cells
	for i, record := range [...][]byte{r.record, r.head} {
		for cells.Reset(record, [...]int64{r.deleted, NoTimestamp}[i]); cells.NextVisible(); {
			if cells.TTL != 0 && cells.IsLive(r.now) {
				next = min(next, cells.Expiry)
			}
		}
	}
	return next
}

// Record returns the row's stored cells, dead ones among them, and the timestamp of the latest partition or range
// tombstone over them, or NoTimestamp.
func (r *Row) Record() (record []byte, deleted int64) { return r.record, r.deleted }

func (r *Row) assemble(ordinal int) []byte {
	column := r.table.Columns[ordinal]
	if column.Kind == schema.Clustering {
		r.decodeClustering()
		return r.values[ordinal]
	}
	t := column.Type
	r.parts = r.parts[:0]
	if t.Kind == cqltype.KindUser {
		r.parts = append(r.parts, make([][]byte, len(t.Elems))...)
	}
	for cell := range r.Cells(ordinal) {
		switch key, value := cell.Element(t); {
		case t.Kind == cqltype.KindMap:
			r.parts = append(r.parts, key, value)
		case t.Kind != cqltype.KindUser:
			r.parts = append(r.parts, value)
		case cell.Field() < len(r.parts):
			r.parts[cell.Field()] = value
		}
	}
	start := len(r.scratch)
	r.scratch = t.Pack(r.scratch, r.parts)
	r.values[ordinal] = slices.Clip(r.scratch[start:])
	return r.values[ordinal]
}

func (r *Row) decodeClustering() {
	values := r.values[r.table.PartitionKeySize:][:r.table.ClusteringSize]
	if len(r.exactKey) > 0 {
		d := codec.NewDecoder(r.exactKey)
		d.Count()
		for i := range values {
			values[i] = d.Value()
		}
		r.err = cmp.Or(r.err, d.Err())
		return
	}
	key := r.key[len(r.partition)+1:]
	for i, column := range r.table.Clustering() {
		decoded, rest, err := column.Type.DecodeKey(r.scratch, key, column.Descending)
		if err != nil {
			clear(values[i:])
			r.err = err
			return
		}
		if values[i], key = nil, rest; decoded != nil {
			values[i], r.scratch = slices.Clip(decoded[len(r.scratch):]), decoded
		}
	}
}

// Lifetime returns the stamp of the live cell that lasts longest, among the row's own or else the static ones.
func (r *Row) Lifetime() Stamp {
	var cells Cells
	if cells.Reset(r.record, r.deleted); r.IsStaticOnly() {
		cells.Reset(r.head, NoTimestamp)
	}
	longest := Stamp{TTL: 1}
	for cells.NextVisible() && longest.TTL != 0 {
		counts := cells.Slot >= firstColumnSlot || cells.Slot == SlotMarker && !r.IsStaticOnly()
		if counts && cells.IsLive(r.now) && (cells.TTL == 0 || cells.Expiry > longest.Expiry) {
			longest = cells.Stamp
		}
	}
	return longest
}
