package inspect

import (
	"context"
	"sync"

	"github.com/mantodb/manto/internal/files/dataset"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/scan"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// FileSubject returns the rows of files, with inferred types, as if they were the table ks.name. Each query reads them again.
// The expected names help to find a header. onFault hears of each row that is left out, once for each reading.
func FileSubject(
	ctx context.Context, engine *analytics.Engine, data *dataset.Dataset, name string, expected []string, onFault func(*dataset.Fault),
) (*Subject, error) {
	columns, err := data.Infer(ctx, expected)
	if err != nil {
		return nil, err
	}
	rows, err := data.Fit(ctx, columns, 0)
	if err != nil {
		return nil, err
	}
	table := &schema.Table{Keyspace: "ks", Name: name}
	for i, column := range columns {
		table.Columns = append(table.Columns, &schema.Column{Name: column.Name, Type: column.Type, Kind: schema.Regular, Ordinal: i})
	}
	source := &fileSource{columns: columns, rows: rows, onFault: onFault}
	return &Subject{Engine: engine, Table: table, Schema: new(schema.Schema), Relation: &analytics.Relation{Name: name, Source: source}}, nil
}

type fileSource struct {
	columns []sqltype.Column
	onFault func(*dataset.Fault)

	mu   sync.Mutex // held while rows is read
	rows *dataset.Rows
}

func (f *fileSource) Columns() []sqltype.Column { return f.columns }

func (f *fileSource) Scan(_ context.Context, wanted []int, _ []scan.Filter) ([]scan.Piece, error) {
	return []scan.Piece{func(ctx context.Context, emit func([][]byte) error) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		values := make([][]byte, len(wanted))
		return f.rows.Each(ctx, func(row *dataset.Row) error {
			if row.Fault != nil {
				f.onFault(row.Fault)
				return nil //nolint:nilerr // A bad row is reported, and the others still count.
			}
			for i, column := range wanted {
				values[i] = row.Values[column]
			}
			return emit(values)
		})
	}}, nil
}
