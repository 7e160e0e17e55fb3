package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Table reads a whole table, named KS.T, with CQL, whose types lose nothing.
func Table(ctx context.Context, conn *client.Conn, table string) Source {
	return func(begin func([]sqltype.Column) error, row func([][]byte) error) error {
		name, err := parser.TableName(table)
		if err != nil || name.Keyspace == "" {
			return fmt.Errorf("name the table as KEYSPACE.TABLE, not %q", table)
		}
		var columns []sqltype.Column
		for page, err := range conn.Pages(ctx, client.Text("SELECT * FROM "+cqltype.QuoteName(name.Keyspace)+"."+cqltype.QuoteName(name.Name))) {
			if err == nil && columns == nil {
				for _, column := range page.Columns {
					columns = append(columns, sqltype.Column{Name: column.Name, Type: column.Type})
				}
				err = begin(columns)
			}
			if err != nil {
				return err
			} else if !sameColumns(columns, page.Columns) {
				return errors.New("the table's columns changed during the export")
			}
			for values := range page.Rows() {
				if err := row(values); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func sameColumns(columns []sqltype.Column, page []statement.Column) bool {
	return slices.EqualFunc(columns, page, func(a sqltype.Column, b statement.Column) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

// Query runs SQL on the Postgres port.
func Query(ctx context.Context, conn *pgconn.PgConn, sql string) Source {
	return func(begin func([]sqltype.Column) error, row func([][]byte) error) error {
		prepared, err := conn.Prepare(ctx, "", sql, nil)
		if err != nil {
			return err
		} else if len(prepared.Fields) == 0 {
			return errors.New("--query needs a statement that returns rows")
		}
		columns := make([]sqltype.Column, len(prepared.Fields))
		for i, field := range prepared.Fields {
			columns[i] = sqltype.Column{Name: field.Name, Type: cmp.Or(pgvalue.Natural(field.DataTypeOID), cqltype.Text)}
		}
		if err := begin(columns); err != nil {
			return err
		}
		result := conn.ExecPrepared(ctx, "", nil, nil, []int16{pgtype.BinaryFormatCode})
		codec, values := pgvalue.Codec{Zone: time.UTC}, make([][]byte, len(columns))
		for result.NextRow() {
			for i, data := range result.Values() {
				if values[i] = nil; data == nil {
					continue
				} else if values[i], err = codec.ParseBinary(columns[i].Type, prepared.Fields[i].DataTypeOID, data); err != nil {
					return fmt.Errorf("column %s: %w", columns[i].Name, err)
				}
			}
			if err := row(values); err != nil {
				return err
			}
		}
		_, err = result.Close()
		return err
	}
}
