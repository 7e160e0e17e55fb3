package ipc

import (
	"encoding/binary"

	"github.com/mantodb/manto/internal/cqltype"
)

const (
	// BatchRows is the most rows in a batch: one of DuckDB's chunks.
	BatchRows = 2048
	// batchBytes is the size at which a batch takes no more rows.
	batchBytes = 256 << 10
	countSize  = 4
)

// Batch is a count of rows in four bytes, and then their values in the native protocol's layout: each after its length, which
// is -1 for null. The zero value has no rows.
type Batch []byte

// Rows returns the number of rows.
func (b Batch) Rows() int {
	if len(b) == 0 {
		return 0
	}
	return int(binary.BigEndian.Uint32(b))
}

// IsFull reports whether the batch should be sent before another row is added.
func (b Batch) IsFull() bool { return len(b) >= batchBytes || b.Rows() == BatchRows }

// StartRow counts a row, whose values the caller appends.
func (b Batch) StartRow() Batch {
	rows := b.Rows()
	if rows == 0 {
		b = append(b[:0], make([]byte, countSize)...)
	}
	binary.BigEndian.PutUint32(b, uint32(rows+1))
	return b
}

// AppendRow adds a row.
func (b Batch) AppendRow(values [][]byte) Batch {
	b = b.StartRow()
	for _, value := range values {
		b = cqltype.AppendElement(b, value)
	}
	return b
}

// Cells returns the values of all rows.
func (b Batch) Cells() Cells { return Cells(b[min(len(b), countSize):]) }

// Cells is what is left to read of a batch.
type Cells []byte

// Next takes one value.
func (c *Cells) Next() (value []byte) {
	size := int32(binary.BigEndian.Uint32(*c))
	if *c = (*c)[4:]; size >= 0 {
		value, *c = (*c)[:size:size], (*c)[size:]
	}
	return value
}

// Row takes as many values as fit in row.
func (c *Cells) Row(row [][]byte) {
	for i := range row {
		row[i] = c.Next()
	}
}
