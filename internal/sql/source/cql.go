package source

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

// SplitRing cuts the whole ring into equal ranges.
func SplitRing(count int) []token.Range {
	ranges, step := make([]token.Range, count), math.MaxUint64/uint64(count)
	for i := range ranges {
		ranges[i].Start = token.Token(uint64(i)*step + 1<<63)
		ranges[i].End = ranges[i].Start + token.Token(step)
	}
	ranges[count-1].End = math.MaxInt64
	return ranges
}

// InRange returns the condition that selects a range of a table, and its values.
func InRange(table *schema.Table, within token.Range) (condition string, values [][]byte) {
	key := "token(" + ColumnList(table.PartitionKey(), ", ") + ")"
	return key + " > ? AND " + key + " <= ?", [][]byte{cqltype.EncodeBigint(int64(within.Start)), cqltype.EncodeBigint(int64(within.End))}
}

// ColumnList joins the columns' names as CQL.
func ColumnList(columns []*schema.Column, separator string) string {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = cqltype.QuoteName(column.Name)
	}
	return strings.Join(quoted, separator)
}

// Markers returns the bind markers that stand for a value, and what to bind to them. The driver cannot bind a whole tuple.
func Markers(t *cqltype.Type, value []byte) (text string, values [][]byte) {
	if t.Kind != cqltype.KindTuple {
		return "?", [][]byte{value}
	} else if value == nil {
		return "null", nil
	}
	text, values = markerList(t.Elems, slices.Collect(t.Elements(value)))
	return "(" + text + ")", values
}

func markerList(types []*cqltype.Type, given [][]byte) (list string, values [][]byte) {
	texts := make([]string, len(types))
	for i, t := range types {
		text, parts := Markers(t, given[i])
		texts[i], values = text, append(values, parts...)
	}
	return strings.Join(texts, ", "), values
}

// Insert returns the INSERT of one row, and what to bind to it.
func Insert(table *schema.Table, columns []*schema.Column, row [][]byte) (text string, values [][]byte) {
	types := make([]*cqltype.Type, len(columns))
	for i, column := range columns {
		types[i] = column.Type
	}
	markers, values := markerList(types, row)
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table, ColumnList(columns, ", "), markers), values
}

// Equal returns the condition that each column has its value, and what to bind to it.
func Equal(columns []*schema.Column, row [][]byte) (condition string, values [][]byte) {
	texts := make([]string, len(columns))
	for i, column := range columns {
		markers, parts := Markers(column.Type, row[i])
		texts[i], values = cqltype.QuoteName(column.Name)+" = "+markers, append(values, parts...)
	}
	return strings.Join(texts, " AND "), values
}
