// Package inspect looks at the rows of a table or a file with SQL: to judge partition keys, and to profile columns.
package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/files/fit"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

// Subject is the rows to look at. The caller has checked that its user may read them.
type Subject struct {
	Engine *analytics.Engine
	// Table gives the columns and the name. For a file it is made up, and has no key.
	Table *schema.Table
	// Relation is what the rows are read from.
	Relation *analytics.Relation
	Schema   *schema.Schema
	Role     string
}

// ask runs a query over the relation "subject", and decodes each of its rows, given as one JSON value, into a T.
func ask[T any](ctx context.Context, s *Subject, sql string) (answers []T, _ error) {
	session := &analytics.Session{Schema: s.Schema, Role: s.Role, Resolve: func(context.Context, string, string) (*analytics.Relation, error) {
		return s.Relation, nil
	}}
	rows, err := s.Engine.Run(ctx, &analytics.Query{SQL: "SELECT CAST(to_json(answer) AS text) FROM (" + sql + ") AS answer", Session: session}, nil)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var answer T
		if err := json.Unmarshal(rows.Values()[0], &answer); err != nil {
			return nil, fmt.Errorf("reading the answer of a query: %w", err)
		}
		answers = append(answers, answer)
	}
	return answers, rows.Err()
}

// askOne is ask for a query that gives exactly one row.
func askOne[T any](ctx context.Context, s *Subject, sql string) (answer T, _ error) {
	answers, err := ask[T](ctx, s, sql)
	if err != nil || len(answers) != 1 {
		return answer, errors.Join(err)
	}
	return answers[0], nil
}

// column matches a name as an import does, so that one key serves both.
func (s *Subject) column(name string) (*schema.Column, error) {
	if at := fit.Match(schema.ColumnNames(s.Table.Columns), name); at >= 0 {
		return s.Table.Columns[at], nil
	}
	return nil, cqlerr.Invalidf("Undefined column name %s%s", name, s.Table.SuggestColumn(name))
}

func quoted(column *schema.Column) string { return sqltext.QuoteName(column.Name) }

func each(columns []*schema.Column, text func(*schema.Column) string) []string {
	texts := make([]string, len(columns))
	for i, column := range columns {
		texts[i] = text(column)
	}
	return texts
}

func isTime(t *cqltype.Type) bool {
	return t.Kind == cqltype.KindTimestamp || t.Kind == cqltype.KindDate || t.Kind == cqltype.KindTimeUUID
}

func asTime(column *schema.Column) string { return "CAST(" + quoted(column) + " AS timestamptz)" }
