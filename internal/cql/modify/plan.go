// Package modify plans INSERT, UPDATE, DELETE, BATCH and TRUNCATE.
//
// A plan turns a request into a row.Write without reading: conditions, counters and list positions travel with the write
// and are settled in the log. Plans are immutable and run concurrently.
package modify

import (
	"context"
	"fmt"
	"slices"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/restrict"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// Writer applies writes and logged batches.
type Writer interface {
	row.Writer
	// WriteAtomically applies writes, one for each keyspace, so that even through a crash all of them happen or none.
	WriteAtomically(ctx context.Context, writes []*row.Write, level consistency.Level) error
}

// Plan plans an Insert, Update or Delete, a Batch or a Truncate.
func Plan(parsed ast.Statement, scope statement.Scope, writer Writer) (statement.Statement, error) {
	switch parsed := parsed.(type) {
	case *ast.Truncate:
		return planTruncate(parsed, scope, writer)
	case *ast.Batch:
		return planBatch(parsed, scope, writer)
	}
	terms := term.NewBinder(scope, nil)
	s, err := planStatement(parsed, terms, writer)
	if err != nil {
		return nil, err
	}
	s.signature = terms.Signature()
	s.signature.Needs = s.needs()
	return s, nil
}

func planStatement(parsed ast.Statement, terms *term.Binder, writer Writer) (s *Statement, err error) {
	s = &Statement{writer: writer, strict: terms.Scope.Strict}
	switch parsed := parsed.(type) {
	case *ast.Insert:
		s.verb, err = insert, s.planInsert(parsed, terms)
	case *ast.Update:
		s.verb, err = update, s.planUpdate(parsed, terms)
	case *ast.Delete:
		s.verb, err = remove, s.planDelete(parsed, terms)
	default:
		err = fmt.Errorf("%T does not modify rows", parsed)
	}
	if err != nil {
		return nil, err
	}
	return s, s.check()
}

// begin finds the table and binds what every kind of statement has.
func (s *Statement) begin(name ast.Name, using ast.Using, terms *term.Binder) (err error) {
	if s.table, err = terms.Scope.Table(name); err != nil {
		return err
	}
	terms.Table = s.table
	s.using, err = bindUsing(using, terms)
	return err
}

func (s *Statement) planInsert(parsed *ast.Insert, terms *term.Binder) (err error) {
	if err = s.begin(parsed.Table, parsed.Using, terms); err != nil {
		return err
	}
	if s.table.IsCounter() {
		return cqlerr.Invalidf("INSERT statements are not allowed on counter tables, use UPDATE instead")
	}
	if parsed.IfNotExists {
		s.conditions = []condition{{operator: row.NotExists}}
	}
	if parsed.JSON == nil {
		return s.planValues(parsed.Columns, parsed.Values, terms)
	}
	if s.document, err = bindDocument(parsed, terms); err != nil {
		return err
	}
	markers := make([]ast.Expr, len(s.table.Columns))
	for i := range markers {
		markers[i] = &ast.Marker{Index: i}
	}
	return s.planValues(schema.ColumnNames(s.table.Columns), markers, term.NewBinder(terms.Scope, s.table))
}

func (s *Statement) planValues(names []string, values []ast.Expr, terms *term.Binder) error {
	switch {
	case len(names) == 0:
		return cqlerr.Invalidf("Column names for INSERT must be provided when using VALUES")
	case len(names) != len(values):
		return cqlerr.Invalidf("Unmatched column names/values: %d names and %d values", len(names), len(values))
	case len(slices.Compact(slices.Sorted(slices.Values(names)))) != len(names):
		return cqlerr.Invalidf("The column names contains duplicates")
	}
	var key []ast.Relation
	hasClustering := false
	for i, name := range names {
		column, err := s.table.LookupColumn(name)
		if err != nil {
			return err
		}
		if column.IsKey() {
			key = append(key, ast.Relation{Op: ast.Equal, Columns: []string{name}, Value: values[i]})
			hasClustering = hasClustering || column.Kind == schema.Clustering
		} else if err := s.assign(column, ast.Assignment{Op: ast.Assign, Value: values[i]}, terms); err != nil {
			return err
		}
	}
	// The builder is fastest with columns in the order of their ids.
	slices.SortFunc(s.operations, func(a, b operation) int { return int(a.column.ID) - int(b.column.ID) })
	return s.restrict(key, terms, restrict.ForUpdate, !hasClustering && s.touchesOnlyStatics())
}

func (s *Statement) planUpdate(parsed *ast.Update, terms *term.Binder) error {
	if err := s.begin(parsed.Table, parsed.Using, terms); err != nil {
		return err
	}
	if err := s.bindConditions(parsed.If, parsed.IfExists, terms); err != nil {
		return err
	}
	for _, assignment := range parsed.Set {
		column, err := s.table.LookupColumn(assignment.Column)
		if err != nil {
			return err
		}
		if column.IsKey() {
			return cqlerr.Invalidf("PRIMARY KEY part %s found in SET part", column.Name)
		}
		if err := s.assign(column, assignment, terms); err != nil {
			return err
		}
	}
	return s.restrict(parsed.Where, terms, restrict.ForUpdate, s.touchesOnlyStatics())
}

func (s *Statement) planDelete(parsed *ast.Delete, terms *term.Binder) error {
	if err := s.begin(parsed.Table, parsed.Using, terms); err != nil {
		return err
	}
	if err := s.bindConditions(parsed.If, parsed.IfExists, terms); err != nil {
		return err
	}
	for _, target := range parsed.Targets {
		column, err := s.table.LookupColumn(target.Column)
		if err != nil {
			return err
		}
		if column.IsKey() {
			return cqlerr.Invalidf("Invalid identifier %s for deletion (should not be a PRIMARY KEY part)", column.Name)
		}
		deletion, err := bindDeletion(column, target, terms)
		if err != nil {
			return err
		}
		s.operations = append(s.operations, deletion)
	}
	s.deletesRows = len(parsed.Targets) == 0
	if err := s.restrict(parsed.Where, terms, restrict.ForDelete, s.touchesOnlyStatics()); err != nil {
		return err
	}
	return s.checkPartialKey()
}

// checkPartialKey refuses what a DELETE can only do to rows that it names in full.
func (s *Statement) checkPartialKey() error {
	const needsKey = "DELETE statements must restrict all PRIMARY KEY columns with equality relations in order to "
	switch {
	case s.where.HasWholePrimaryKey():
	case s.IsConditional() && (s.deletesRows || s.changes(schema.Regular)):
		return cqlerr.Invalidf(needsKey + "delete non static columns")
	case s.tests(schema.Regular):
		return cqlerr.Invalidf(needsKey + "use IF condition on non static columns")
	}
	return nil
}

func (s *Statement) restrict(where []ast.Relation, terms *term.Binder, use restrict.Use, onlyStatics bool) (err error) {
	if slices.ContainsFunc(where, func(r ast.Relation) bool { return r.Kind == ast.IndexExpression }) {
		return cqlerr.Invalidf("Custom index expressions cannot be used in WHERE clauses for UPDATE or DELETE statements")
	}
	s.where, err = restrict.Plan(s.table, where, terms, restrict.Options{Use: use, OnlyStatics: onlyStatics})
	return err
}

func (s *Statement) changes(kind schema.ColumnKind) bool {
	return slices.ContainsFunc(s.operations, func(o operation) bool { return o.column.Kind == kind })
}

func (s *Statement) tests(kind schema.ColumnKind) bool {
	return slices.ContainsFunc(s.conditions, func(c condition) bool { return c.column != nil && c.column.Kind == kind })
}

func (s *Statement) touchesOnlyStatics() bool {
	return !s.deletesRows && !s.changes(schema.Regular) && !s.tests(schema.Regular) &&
		(s.changes(schema.Static) || s.tests(schema.Static))
}

// check refuses combinations of parts that are each valid.
func (s *Statement) check() error {
	switch isCounter := s.table.IsCounter(); {
	case s.IsConditional() && isCounter:
		return cqlerr.Invalidf("Conditional updates are not supported on counter tables")
	case s.IsConditional() && s.using.timestamp != nil:
		return cqlerr.Invalidf("Cannot provide custom timestamp for conditional updates")
	case isCounter && s.using.timestamp != nil:
		return cqlerr.Invalidf("Cannot provide custom timestamp for counter updates")
	case isCounter && s.using.ttl != nil:
		return cqlerr.Invalidf("Cannot provide custom TTL for counter updates")
	case s.table.View != nil:
		return cqlerr.Invalidf("Cannot directly modify a materialized view")
	case s.table.Virtual && s.using.timestamp != nil:
		return cqlerr.Invalidf("Custom timestamp is not supported by virtual tables")
	case s.table.Virtual && s.using.ttl != nil:
		return cqlerr.Invalidf("Expiring columns are not supported by virtual tables")
	case s.table.Virtual && s.IsConditional():
		return cqlerr.Invalidf("Conditional updates are not supported by virtual tables")
	}
	return checkWritable(s.table)
}

func checkWritable(table *schema.Table) error {
	switch {
	case table.Virtual:
		return cqlerr.Invalidf("Modification is not supported by table %s", table)
	case table.System:
		return cqlerr.New(cqlerr.Unauthorized, "%s keyspace is not user-modifiable.", table.Keyspace)
	}
	return nil
}

func access(permission schema.Permission, table *schema.Table) schema.Access {
	return schema.Access{Permission: permission, Keyspace: table.Keyspace, Table: table.Name}
}

// needs counts a condition as a read, since one that fails shows the row, unmasked.
func (s *Statement) needs() []schema.Access {
	needs := []schema.Access{access(schema.Modify, s.table)}
	if s.IsConditional() {
		needs = append(needs, access(schema.Select, s.table))
		if slices.ContainsFunc(shownColumns([]*Statement{s}, false), func(c *schema.Column) bool { return c.Mask != nil }) {
			needs = append(needs, access(schema.Unmask, s.table))
		}
	}
	return needs
}

type truncate struct {
	signature statement.Signature
	table     *schema.Table
	writer    Writer
}

func planTruncate(parsed *ast.Truncate, scope statement.Scope, writer Writer) (statement.Statement, error) {
	table, err := scope.Table(parsed.Table)
	if err != nil {
		return nil, err
	}
	if table.View != nil {
		return nil, cqlerr.Invalidf("Cannot TRUNCATE materialized view directly; must truncate base table instead")
	} else if table.Virtual {
		return nil, cqlerr.Invalidf("Truncation is not supported by table %s", table)
	}
	signature := statement.Signature{Needs: []schema.Access{access(schema.Modify, table)}}
	return &truncate{signature, table, writer}, checkWritable(table)
}

func (t *truncate) Signature() *statement.Signature { return &t.signature }

func (t *truncate) Execute(ctx context.Context, req *statement.Request, _ *statement.Result) error {
	if req.NoWait {
		return row.ErrWouldWait
	}
	return t.writer.Truncate(ctx, t.table)
}
