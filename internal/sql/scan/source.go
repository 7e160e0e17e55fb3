// Package scan supplies the rows that SQL reads: those of any Source, and those of a table through the narrowest reads that a
// query's filters allow.
package scan

import (
	"context"

	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Source is any supply of rows that a query can read as a table.
type Source interface {
	Columns() []sqltype.Column
	// Scan divides a scan into pieces, which run in parallel. Rows must hold the given columns (indexes into Columns, perhaps
	// none) in the given order. A source may ignore any filter, since the query checks them all again. A query may scan a
	// source more than once.
	Scan(ctx context.Context, columns []int, filters []Filter) ([]Piece, error)
}

// Piece emits rows until it has no more or emit fails. emit copies the values, and blocks while the query is not ready for more.
type Piece = func(ctx context.Context, emit func(values [][]byte) error) error

// Operator compares a column with values.
type Operator string

// The operators. Equal has any number of values, as IN does; the others have one.
const (
	Equal        Operator = "="
	Less         Operator = "<"
	LessEqual    Operator = "<="
	Greater      Operator = ">"
	GreaterEqual Operator = ">="
)

// TokenColumn stands for token(partition key), a bigint.
const TokenColumn = -1

// Filter is a condition that all wanted rows meet. Its values have the column's type and are never null.
type Filter struct {
	// Column is an index into the source's columns or, for a table, TokenColumn.
	Column   int
	Operator Operator
	Values   [][]byte
}

// Values is a Source of rows that are already in memory. It is scanned in order.
type Values struct {
	Header []sqltype.Column
	Rows   [][][]byte
}

// Columns implements Source.
func (v *Values) Columns() []sqltype.Column { return v.Header }

// Scan implements Source.
func (v *Values) Scan(_ context.Context, columns []int, _ []Filter) ([]Piece, error) {
	return []Piece{func(_ context.Context, emit func([][]byte) error) error {
		projected := make([][]byte, len(columns))
		for _, values := range v.Rows {
			for i, column := range columns {
				projected[i] = values[column]
			}
			if err := emit(projected); err != nil {
				return err
			}
		}
		return nil
	}}, nil
}
