package shell

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/mantodb/manto/internal/remote"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

type sqlSession struct{ conn *pgconn.PgConn }

func openSQL(ctx context.Context, node *remote.Node, notes io.Writer) (language, error) {
	conn, err := node.Postgres(ctx, func(notice string) { fmt.Fprintln(notes, "Warning:", notice) })
	return sqlSession{conn}, err
}

func (s sqlSession) Close() error                         { return s.conn.Close(context.Background()) }
func (s sqlSession) split(text string) ([]string, string) { return sqltext.Split(text) }
func (s sqlSession) prompt() string                       { return "sql" }

func (s sqlSession) run(ctx context.Context, text string, out printer) error {
	results := s.conn.Exec(ctx, text)
	var printing error
	for printing == nil && results.NextResult() {
		rows := results.ResultReader()
		if fields := rows.FieldDescriptions(); len(fields) > 0 {
			out.begin(sqlColumns(fields))
		}
		for printing == nil && rows.NextRow() {
			printing = out.row(rows.Values())
		}
		_, _ = rows.Close() // results.Close repeats the error
	}
	err := results.Close()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return errors.New(refusal.Message)
	}
	return errors.Join(printing, err)
}

func sqlColumns(fields []pgconn.FieldDescription) []column {
	columns := make([]column, len(fields))
	for i, field := range fields {
		c := &columns[i]
		*c = column{name: field.Name, text: func(value []byte) string { return string(value) }, appendJSON: appendJSONText}
		switch field.DataTypeOID {
		case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID:
			c.numeric, c.appendJSON = true, appendIfJSON
		case pgtype.JSONOID, pgtype.JSONBOID:
			c.appendJSON = appendIfJSON
		case pgtype.BoolOID:
			c.appendJSON = func(dst, value []byte) []byte { return strconv.AppendBool(dst, string(value) == "t") }
		}
	}
	return columns
}

// appendIfJSON quotes what JSON cannot hold as it is, such as NaN.
func appendIfJSON(dst, value []byte) []byte {
	if json.Valid(value) {
		return append(dst, value...)
	}
	return appendJSONText(dst, value)
}

func (s sqlSession) names(ctx context.Context) (names []string, _ error) {
	result := s.conn.ExecParams(ctx, "SELECT table_schema, table_name, column_name FROM information_schema.columns", nil, nil, nil, nil).Read()
	for _, row := range result.Rows {
		names = append(names, namesOf(row[0], row[1], row[2])...)
	}
	return names, result.Err
}
