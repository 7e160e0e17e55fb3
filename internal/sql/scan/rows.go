package scan

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/token"
)

// piecesPerCore evens out the work when some token ranges hold more than others.
const piecesPerCore = 4

// Columns returns a table's columns as SQL sees them.
func Columns(table *schema.Table) []sqltype.Column {
	columns := make([]sqltype.Column, len(table.Columns))
	for i, column := range table.Columns {
		columns[i] = sqltype.Column{Name: column.Name, Type: column.Type}
	}
	return columns
}

// Rows reads from a row.Reader what an Access picks.
type Rows struct {
	*Access
	Reader row.Reader
	Level  consistency.Level
	Now    time.Time
	// Ranges are the token ranges to read, each as a piece, unless the access has Keys.
	Ranges []token.Range
}

// Divide cuts token ranges into enough parts to keep all cores busy.
func Divide(ranges ...token.Range) (parts []token.Range) {
	for _, whole := range ranges {
		width := uint64(whole.End - whole.Start)
		count := min(uint64(max(piecesPerCore*runtime.GOMAXPROCS(0)/len(ranges), 1)), width)
		for start := whole.Start; start < whole.End; count-- {
			end := start + token.Token(uint64(whole.End-start)/count)
			parts, start = append(parts, token.Range{Start: start, End: end}), end
		}
	}
	return parts
}

// Scan returns pieces that emit the columns with the given ordinals.
func (r *Rows) Scan(_ context.Context, columns []int) (pieces []Piece, err error) {
	ordinals := append([]int{}, columns...)
	for i, column := range columns {
		if r.ordinals != nil {
			ordinals[i] = r.ordinals[column]
		}
	}
	add := func(read row.Read) {
		read.Table, read.Columns, read.Now = r.Table, ordinals, r.Now
		// A partition with nothing but static cells is a row whose clustering columns are null, so it is in no slice.
		read.Slices, read.StaticRows = r.Slices, r.Slices == nil
		pieces = append(pieces, func(ctx context.Context, emit func([][]byte) error) error { return r.read(ctx, &read, emit) })
	}
	if r.Keys != nil {
		for _, key := range r.Keys {
			add(row.Read{PartitionKey: key})
		}
		return pieces, nil
	}
	for _, tokens := range r.Ranges {
		if r.Index == nil {
			add(row.Read{Range: tokens})
		}
		for i := range r.Lookups {
			add(row.Read{Range: tokens, Index: &r.Lookups[i]})
		}
	}
	return pieces, nil
}

func (r *Rows) read(ctx context.Context, read *row.Read, emit func([][]byte) error) (failure error) {
	values := make([][]byte, len(read.Columns))
	err := r.Reader.Read(ctx, read, r.Level, func(found *row.Row) bool {
		for i, ordinal := range read.Columns {
			values[i] = found.Value(ordinal)
		}
		failure = emit(values)
		return failure == nil
	})
	return cmp.Or(failure, err)
}
