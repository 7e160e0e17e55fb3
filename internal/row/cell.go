package row

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
)

// NoTimestamp is below the timestamp of any write.
const NoTimestamp = math.MinInt64

// Stamp says when a cell was written and how long it lasts.
type Stamp struct {
	// Timestamp is in microseconds.
	Timestamp int64
	// Expiry, in seconds since 1970, is when a cell with a TTL expires or when a tombstone was made. Otherwise it is 0.
	Expiry int64
	// TTL is the lifetime that the cell was written with, in seconds, or 0.
	TTL int32
}

// Slot says what a cell is about. Cells are stored in the order of their slots.
type Slot uint32

// The slots that come before those of columns.
const (
	// SlotDeletion holds the tombstone of the row, or in a head that of the partition.
	SlotDeletion Slot = iota
	// SlotMarker keeps an inserted row alive when all its columns are null.
	// In the head of a partition with clustering columns, it says that there are range tombstones.
	SlotMarker
	// SlotClustering holds clustering values that their key does not give back exactly.
	SlotClustering

	firstColumnSlot
)

// SlotOf returns the slot of a column.
func SlotOf(id schema.ColumnID) Slot { return Slot(id) + firstColumnSlot }

// CellKind says what a cell does.
type CellKind uint8

// Only the first two kinds are stored. The others are in mutations, and become those two in log order.
const (
	Live CellKind = iota
	Tombstone
	ListAppend
	ListPrepend
	ListSetAt
	ListRemoveAt
	ListRemoveValue
	CounterAdd
)

// Cell is the unit that merges: a column's value, or one element or field of a multi-cell column.
type Cell struct {
	// Path tells the elements of a column apart. A tombstone with no path deletes all that are not newer than it.
	Path  []byte
	Value []byte
	Stamp
	Slot Slot
	Kind CellKind
}

// IsLive reports whether the cell has a value at a time given in seconds.
func (c *Cell) IsLive(now int64) bool { return c.Kind == Live && (c.TTL == 0 || now < c.Expiry) }

func comparePlace(a, b *Cell) int {
	if a.Slot != b.Slot {
		return cmp.Compare(a.Slot, b.Slot)
	}
	return bytes.Compare(a.Path, b.Path)
}

// supersedes reports whether c wins over another cell in the same place. The later timestamp wins. In a tie a tombstone
// beats an expiring cell, which beats a lasting one; then the later expiry, the shorter TTL and the greater value win.
func (c *Cell) supersedes(other *Cell) bool {
	if c.Timestamp != other.Timestamp {
		return c.Timestamp > other.Timestamp
	}
	return cmp.Or(cmp.Compare(c.Kind, other.Kind), cmp.Compare(c.Expiry, other.Expiry), cmp.Compare(other.TTL, c.TTL),
		bytes.Compare(c.Value, other.Value)) > 0
}

// The bits of the byte that describes a cell unless it is live, has no path and bears its record's stamp.
const (
	kindMask         = 0x07
	flagPath         = 0x08
	flagOwnTimestamp = 0x10
	flagOwnExpiry    = 0x20
)

// appendHeader opens a record with the stamp that its cells bear unless they say otherwise.
func appendHeader(dst []byte, base Stamp) []byte {
	dst = binary.AppendUvarint(binary.BigEndian.AppendUint64(dst, uint64(base.Timestamp)), uint64(base.TTL))
	if base.TTL != 0 {
		dst = binary.AppendUvarint(dst, uint64(base.Expiry))
	}
	return dst
}

func appendCell(dst []byte, base Stamp, c *Cell) []byte {
	flags := byte(c.Kind)
	if len(c.Path) > 0 {
		flags |= flagPath
	}
	if c.Timestamp != base.Timestamp {
		flags |= flagOwnTimestamp
	}
	if c.TTL != base.TTL || c.Expiry != base.Expiry {
		flags |= flagOwnExpiry
	}
	if flags == 0 {
		return codec.AppendBytes(binary.AppendUvarint(dst, uint64(c.Slot)<<1), c.Value)
	}
	dst = append(binary.AppendUvarint(dst, uint64(c.Slot)<<1|1), flags)
	if flags&flagPath != 0 {
		dst = codec.AppendBytes(dst, c.Path)
	}
	if flags&flagOwnTimestamp != 0 {
		dst = binary.AppendVarint(dst, c.Timestamp-base.Timestamp)
	}
	if flags&flagOwnExpiry != 0 {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(c.TTL)), uint64(c.Expiry))
	}
	return codec.AppendBytes(dst, c.Value)
}

// AppendRecord appends a record of the cells, which it sorts. Of those in one place only the winner is kept.
// Cells that bear the base stamp take the least room.
func AppendRecord(dst []byte, base Stamp, cells []Cell) []byte {
	distinct := true
	for i := 1; i < len(cells) && distinct; i++ {
		distinct = comparePlace(&cells[i-1], &cells[i]) < 0
	}
	if !distinct {
		cells = sortCells(cells)
	}
	dst = appendHeader(dst, base)
	for i := range cells {
		dst = appendCell(dst, base, &cells[i])
	}
	return dst
}

func sortCells(cells []Cell) []Cell {
	slices.SortFunc(cells, func(a, b Cell) int { return comparePlace(&a, &b) })
	kept := cells[:1]
	for i := 1; i < len(cells); i++ {
		switch last := &kept[len(kept)-1]; {
		case comparePlace(last, &cells[i]) != 0:
			kept = append(kept, cells[i])
		case cells[i].supersedes(last):
			*last = cells[i]
		}
	}
	return kept
}

// Cells walks the cells of a record, in order. Their bytes point into the record.
type Cells struct {
	Cell
	// Base is the record's own stamp.
	Base   Stamp
	rest   []byte
	failed bool
	// deleted and columnDeleted are the timestamps at or below which NextVisible passes over cells.
	deleted, columnDeleted int64
	deletedColumn          Slot
}

// Reset moves to before the first cell of a record. An empty record has no cells.
// deleted is the timestamp of the latest partition or range tombstone over the record, or NoTimestamp.
func (c *Cells) Reset(record []byte, deleted int64) {
	c.Base, c.rest, c.failed = Stamp{Timestamp: NoTimestamp}, nil, false
	c.deleted, c.deletedColumn = deleted, SlotDeletion
	const plainHeaderSize = 9
	if len(record) >= plainHeaderSize && record[plainHeaderSize-1] == 0 {
		c.Base.Timestamp, c.rest = int64(binary.BigEndian.Uint64(record)), record[plainHeaderSize:]
	} else if len(record) > 0 {
		d := codec.NewDecoder(record)
		c.Base = Stamp{Timestamp: int64(d.Uint64()), TTL: int32(d.Uvarint()), Expiry: int64(d.Uvarint())}
		c.rest, c.failed = d.Rest(), d.Err() != nil
	}
}

// Next moves to the next cell, and reports whether there is one.
func (c *Cells) Next() bool {
	rest := c.rest
	if end := plainSize(rest); end > 0 {
		c.Slot, c.Kind, c.Stamp, c.Path = Slot(rest[0]>>1), Live, c.Base, nil
		c.Value, c.rest = rest[2:end:end], rest[end:]
		return true
	}
	return len(rest) > 0 && c.decode()
}

// plainSize returns the size of the first cell if, like most, it has a one-byte slot, no flags and a one-byte length. Otherwise 0.
func plainSize(cells []byte) int {
	if len(cells) >= 2 && cells[0]&0x81 == 0 && cells[1] < 0x80 && 2+int(cells[1]) <= len(cells) {
		return 2 + int(cells[1])
	}
	return 0
}

func (c *Cells) decode() bool {
	d := codec.NewDecoder(c.rest)
	header := d.Uvarint()
	var flags byte
	if header&1 != 0 {
		flags = d.Byte()
	}
	c.Slot, c.Kind, c.Stamp, c.Path = Slot(header>>1), CellKind(flags&kindMask), c.Base, nil
	if flags&flagPath != 0 {
		c.Path = d.Bytes()
	}
	if flags&flagOwnTimestamp != 0 {
		c.Timestamp += d.Varint()
	}
	if flags&flagOwnExpiry != 0 {
		c.TTL, c.Expiry = int32(d.Uvarint()), int64(d.Uvarint())
	}
	c.Value = d.Bytes()
	c.rest, c.failed = d.Rest(), d.Err() != nil
	return !c.failed
}

// NextVisible is Next, but passes over cells that a wider tombstone has deleted.
func (c *Cells) NextVisible() bool {
	for c.Next() {
		if c.admit(&c.Cell) {
			return true
		}
	}
	return false
}

// admit reports whether a cell survives the tombstones before it, and notes it if it is one that covers later cells.
func (c *Cells) admit(cell *Cell) bool {
	if cell.Timestamp <= c.deleted {
		return false
	}
	if len(cell.Path) > 0 {
		return cell.Slot != c.deletedColumn || cell.Timestamp > c.columnDeleted
	}
	if cell.Kind == Tombstone {
		c.deletedColumn, c.columnDeleted = cell.Slot, cell.Timestamp
		if cell.Slot == SlotDeletion {
			c.deleted = cell.Timestamp
		}
	}
	return true
}

// Err returns an error if the walk ended at bytes that are not a cell.
func (c *Cells) Err() error {
	if c.failed {
		return codec.ErrMalformed
	}
	return nil
}
