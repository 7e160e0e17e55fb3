// Package tally keeps aggregates up to date as rows come and go.
//
// A Change says what some rows add to a group and take from it. Changes commute and cancel exactly, because sums are kept
// without rounding (1e20 + 1 - 1e20 is 1), and min, max and count(DISTINCT) keep a count for each value. So no group is
// ever computed again from its rows. The package is deterministic, and does no I/O but through a Store.
package tally

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
)

// Change is a change to one group.
type Change struct {
	// Key is the primary key of the group's row.
	Key [][]byte
	// rows is the number of rows that join the group, less those that leave it.
	rows    int64
	columns []columnChange
}

type columnChange struct {
	id        schema.ColumnID
	aggregate schema.Aggregate
	// count is of values that are not null.
	count int64
	sum   sum
	// values is by order-preserving key.
	values map[string]counted
	// lasting is the least or greatest of the values that can never be taken away, and so need no count.
	lasting []byte
}

type counted struct {
	value []byte
	count int64
}

// Weight says what a row does to its group.
type Weight int8

// The weights. A row that JoinsForGood, such as a message, costs min and max no storage.
const (
	Leaves Weight = iota
	Joins
	JoinsForGood
)

// NewChange returns an empty change to a group that has the given aggregates.
func NewChange(key [][]byte, aggregates []schema.ViewOutput) *Change {
	c := &Change{Key: key, columns: make([]columnChange, len(aggregates))}
	for i, output := range aggregates {
		c.columns[i] = columnChange{id: output.Column, aggregate: output.Aggregate}
	}
	return c
}

// Add counts one row, given its argument for each of the aggregates. It keeps no reference to them.
func (c *Change) Add(weight Weight, aggregates []schema.ViewOutput, arguments [][]byte) {
	sign := int64(1)
	if weight == Leaves {
		sign = -1
	}
	c.rows += sign
	for i, value := range arguments {
		if value == nil {
			continue
		}
		column, t := &c.columns[i], aggregates[i].Type
		column.count += sign
		switch {
		case column.aggregate == schema.Count:
		case column.aggregate == schema.Sum || column.aggregate == schema.Average:
			column.sum.addValue(t, value, sign)
		case weight == JoinsForGood && column.aggregate != schema.CountDistinct:
			if beats(column.aggregate, t, value, column.lasting) {
				column.lasting = bytes.Clone(value)
			}
		default:
			column.countValue(string(t.AppendKey(nil, value, false)), value, sign)
		}
	}
}

// beats reports whether a value should replace the minimum or maximum so far. Either may be null.
func beats(aggregate schema.Aggregate, t *cqltype.Type, value, best []byte) bool {
	if value == nil || best == nil {
		return value != nil
	}
	order := t.Compare(value, best)
	return order != 0 && order < 0 == (aggregate == schema.Minimum)
}

func (c *columnChange) countValue(key string, value []byte, sign int64) {
	if c.values == nil {
		c.values = map[string]counted{}
	}
	entry, seen := c.values[key]
	if !seen && c.aggregate != schema.CountDistinct {
		entry.value = bytes.Clone(value)
	}
	entry.count += sign
	if c.values[key] = entry; entry.count == 0 {
		delete(c.values, key)
	}
}

// IsEmpty reports whether the rows have cancelled out.
func (c *Change) IsEmpty() bool {
	return c.rows == 0 && !slices.ContainsFunc(c.columns, func(column columnChange) bool {
		return column.count != 0 || !column.sum.isZero() || len(column.values) > 0
	})
}

// AppendTo appends the change's encoding.
func (c *Change) AppendTo(dst []byte) []byte {
	dst = binary.AppendVarint(codec.AppendValues(dst, c.Key), c.rows)
	for i := range c.columns {
		column := &c.columns[i]
		dst = append(binary.AppendUvarint(dst, uint64(column.id)), byte(column.aggregate))
		dst = codec.AppendValue(column.sum.appendTo(binary.AppendVarint(dst, column.count)), column.lasting)
		dst = binary.AppendUvarint(dst, uint64(len(column.values)))
		for _, key := range slices.Sorted(maps.Keys(column.values)) {
			dst = column.values[key].appendTo(codec.AppendBytes(dst, []byte(key)))
		}
	}
	return dst
}

// DecodeChange is the inverse of AppendTo. The change points into data.
func DecodeChange(data []byte) (*Change, error) {
	d := codec.NewDecoder(data)
	c := &Change{Key: d.Values(nil), rows: d.Varint()}
	for d.More() {
		column := columnChange{id: schema.ColumnID(d.Uvarint()), aggregate: schema.Aggregate(d.Byte()), count: d.Varint()}
		column.sum.decode(&d)
		column.lasting, column.values = d.Value(), map[string]counted{}
		for range d.Count() {
			key := string(d.Bytes())
			column.values[key] = decodeCounted(&d)
		}
		c.columns = append(c.columns, column)
	}
	return c, d.Err()
}

func (c counted) appendTo(dst []byte) []byte {
	return codec.AppendValue(binary.AppendVarint(dst, c.count), c.value)
}

func decodeCounted(d *codec.Decoder) counted { return counted{count: d.Varint(), value: d.Value()} }
