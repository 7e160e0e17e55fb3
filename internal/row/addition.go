package row

import "github.com/mantodb/manto/internal/schema"

// AddTo adds to a number or appends to text, in a conditional write. A column that is null stays so.
func (b *Builder) AddTo(column *schema.Column, value []byte) {
	b.addUnresolved(column, CounterAdd, value)
}

// Size returns the bytes encoded since Reset, without those of the current row.
func (b *Builder) Size() int { return len(b.out) }
