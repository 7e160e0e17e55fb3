package statement

import (
	"encoding/binary"
	"iter"
)

// Result is what a statement returns: rows if Columns is set, else a keyspace, a schema change or nothing.
type Result struct {
	Columns  []Column
	RowCount int
	// Cells holds RowCount rows in the native protocol's layout, so that a reply is one copy.
	Cells []byte
	// PagingState resumes after the last row, on any connection to any node. It is nil on the last page.
	PagingState []byte

	// Keyspace answers USE.
	Keyspace string
	Change   *SchemaChange
	Warnings []string
}

// SchemaChange tells drivers which part of the schema to read again.
type SchemaChange struct {
	// Kind is CREATED, UPDATED or DROPPED; Target is KEYSPACE, TABLE or TYPE.
	Kind, Target   string
	Keyspace, Name string
}

// Reset empties the result and keeps its buffer.
func (r *Result) Reset() { *r = Result{Cells: r.Cells[:0]} }

// AddCell appends a value to the row being built. The caller counts the row.
func (r *Result) AddCell(value []byte) {
	if value == nil {
		r.Cells = append(r.Cells, 0xff, 0xff, 0xff, 0xff)
		return
	}
	r.Cells = append(binary.BigEndian.AppendUint32(r.Cells, uint32(len(value))), value...)
}

// AddRow appends a whole row.
func (r *Result) AddRow(values ...[]byte) {
	for _, value := range values {
		r.AddCell(value)
	}
	r.RowCount++
}

// Rows yields each row. The slice is reused; its values point into Cells.
func (r *Result) Rows() iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		values, rest := make([][]byte, len(r.Columns)), r.Cells
		for range r.RowCount {
			for i := range values {
				size := int32(binary.BigEndian.Uint32(rest))
				values[i], rest = nil, rest[4:]
				if size >= 0 {
					values[i], rest = rest[:size:size], rest[size:]
				}
			}
			if !yield(values) {
				return
			}
		}
	}
}
