package ddl

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/restrict"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// Cassandra restricts the keys, filters and grace periods of views because of how it maintains them. Manto does not
// have to, and so refuses those things only in strict mode.
const (
	gcGraceReason = "since this value is used to TTL undelivered updates. Only --strict-cql refuses this"
	expiryReason  = "Data in a materialized view always expire at the same time than the corresponding data in the parent table."
)

func (e *edit) createView(s *ast.CreateView) error {
	if err := cmp.Or(e.checkViewDeclarations(s), e.requireKeyspace()); err != nil {
		return err
	}
	base, existing := e.table(s.Base.Name), e.table(s.Name.Name)
	switch {
	case base == nil:
		return cqlerr.Invalidf("Base table '%s' doesn't exist%s", s.Base.Name, e.scope.TableAdvice(e.name, s.Base.Name))
	case base.View != nil:
		return cqlerr.Invalidf("Base table '%s' doesn't exist. Materialized views cannot be created against other materialized views",
			s.Base.Name)
	case existing != nil && existing.View == nil:
		return cqlerr.Invalidf("Cannot create materialized view '%s' - a table with the same name already exists", s.Name.Name)
	case existing != nil:
		return unless(s.IfNotExists, e.alreadyExists(s.Name.Name))
	case base.IsCounter():
		return cqlerr.Invalidf("Materialized views are not supported on counter tables")
	case base.GCGraceSeconds == 0 && e.scope.Strict:
		return cqlerr.Invalidf("Cannot create materialized view '%s' for base table '%s' with gc_grace_seconds of 0, %s",
			s.Name.Name, base.Name, gcGraceReason)
	}
	view, err := e.defineView(s, base)
	if err == nil {
		e.add(view)
	}
	return err
}

func (e *edit) checkViewDeclarations(s *ast.CreateView) error {
	if name, found := repeated(s.ClusteringOrder, orderedName); found {
		return cqlerr.Invalidf("Duplicate column '%s' in CLUSTERING ORDER BY clause for view '%s'", name, s.Name)
	}
	switch {
	case s.CompactStorage:
		return cqlerr.Syntaxf("COMPACT STORAGE tables are not allowed starting with version 4.0")
	case s.Base.Keyspace != "" && s.Base.Keyspace != e.name:
		return cqlerr.Invalidf("Cannot create a materialized view on a table in a different keyspace")
	case s.HasMarkers:
		return cqlerr.Invalidf("Bind variables are not allowed in CREATE MATERIALIZED VIEW statements")
	}
	return nil
}

func (e *edit) defineView(s *ast.CreateView, base *schema.Table) (*schema.Table, error) {
	columns, err := e.selectedColumns(s, base)
	if err != nil {
		return nil, err
	}
	key, err := e.viewKey(s, base, columns)
	if err != nil {
		return nil, err
	}
	where, err := e.viewFilter(s, base, slices.Concat(key.Partition, key.Clustering))
	if err != nil {
		return nil, err
	}
	view, err := e.newTable(s.Name.Name, s.Properties)
	if err != nil {
		return nil, err
	}
	if view.DefaultTTL != 0 {
		return nil, cqlerr.Invalidf("Cannot set default_time_to_live for a materialized view. %s", expiryReason)
	}
	view.View = &schema.View{Base: base.ID, Where: ast.FormatWhere(where), AllColumns: len(s.Selectors) == 0}
	return view.WithColumns(layOut(columns, key, s.ClusteringOrder)), nil
}

// selectedColumns returns new regular columns, by name, that mirror those which the view takes from its base.
func (e *edit) selectedColumns(s *ast.CreateView, base *schema.Table) (map[string]*schema.Column, error) {
	var selected []*schema.Column
	if len(s.Selectors) == 0 {
		selected = slices.Clone(base.Columns)
	}
	for _, selector := range s.Selectors {
		name, isName := selector.Expr.(*ast.Column)
		if selector.Alias != "" {
			return nil, cqlerr.Invalidf("Cannot use aliases when defining a materialized view (got %s AS %s)", selector.Expr, selector.Alias)
		}
		if !isName {
			return nil, cqlerr.Invalidf("Can only select columns by name when defining a materialized view (got %s)", selector.Expr)
		}
		column, err := base.LookupColumn(name.Name)
		if err != nil {
			return nil, err
		}
		selected = append(selected, column)
	}
	written := slices.Concat(s.Keys[0].Partition, s.Keys[0].Clustering)
	for _, column := range base.Columns {
		if !e.scope.Strict && (column.IsKey() || slices.Contains(written, column.Name)) {
			selected = append(selected, column)
		}
	}
	columns := map[string]*schema.Column{}
	for _, column := range selected {
		if column.Kind == schema.Static {
			return nil, cqlerr.Invalidf("Cannot include static column '%s' in materialized view '%s'", column.Name, s.Name.Name)
		}
		columns[column.Name] = &schema.Column{
			Name: column.Name, Type: column.Type, Kind: schema.Regular, Descending: column.Descending, Mask: column.Mask,
		}
	}
	return columns, nil
}

// viewKey returns the view's key, which must hold the whole key of the base to keep its rows apart.
func (e *edit) viewKey(s *ast.CreateView, base *schema.Table, columns map[string]*schema.Column) (ast.PrimaryKey, error) {
	key, name := s.Keys[0], s.Name.Name
	if err := checkKeyColumns(key, columns, "materialized view '"+name+"'"); err != nil {
		return key, err
	}
	isOrderOf := func(ordering ast.Ordering, column string) bool { return ordering.Column == column }
	if len(s.ClusteringOrder) > 0 && !slices.EqualFunc(s.ClusteringOrder, key.Clustering, isOrderOf) {
		return key, cqlerr.Invalidf("Clustering key columns must exactly match columns in CLUSTERING ORDER BY directive")
	}
	written := slices.Concat(key.Partition, key.Clustering)
	missing := slices.DeleteFunc(schema.ColumnNames(base.PrimaryKey()), func(name string) bool { return slices.Contains(written, name) })
	extra := slices.DeleteFunc(written, func(name string) bool { return base.Column(name).IsKey() })
	switch {
	case e.scope.Strict && len(missing) > 0:
		return key, cqlerr.Invalidf("Cannot create materialized view '%s' without primary key columns %s from base table '%s'",
			name, strings.Join(missing, ", "), base.Name)
	case e.scope.Strict && len(extra) > 1:
		return key, cqlerr.Invalidf("Cannot include more than one non-primary key column in materialized view primary key (got %s)",
			strings.Join(extra, ", "))
	}
	key.Clustering = slices.Concat(key.Clustering, missing)
	return key, nil
}

// viewFilter returns the view's WHERE clause, which restricts every column of its key.
func (e *edit) viewFilter(s *ast.CreateView, base *schema.Table, key []string) ([]ast.Relation, error) {
	for _, relation := range s.Where {
		switch relation.Kind {
		case ast.TokenRelation:
			return nil, cqlerr.Invalidf("Cannot use token relation when defining a materialized view")
		case ast.IndexExpression:
			return nil, cqlerr.Invalidf("WHERE clause for materialized view '%s' cannot contain custom index expressions", s.Name.Name)
		}
	}
	where, err := e.planFilter(base, s.Where)
	if err != nil {
		return nil, err
	}
	unrestricted := slices.DeleteFunc(key, func(name string) bool { return where.Restricts(base.Column(name)) })
	if e.scope.Strict && len(unrestricted) > 0 {
		return nil, cqlerr.Invalidf("Primary key columns %s must be restricted with 'IS NOT NULL' or otherwise",
			strings.Join(unrestricted, ", "))
	}
	for _, relation := range s.Where {
		switch column := base.Column(relation.Columns[0]); {
		case e.scope.Strict && relation.Op != ast.IsNot && !column.IsKey():
			return nil, cqlerr.Invalidf("Non-primary key columns can only be restricted with 'IS NOT NULL' (got: %s restricted illegally)",
				column.Name)
		case relation.Op != ast.IsNot && column.Kind == schema.Static:
			return nil, cqlerr.Invalidf("Cannot filter materialized view '%s' by static column '%s'", s.Name.Name, column.Name)
		}
	}
	relations := slices.Clone(s.Where)
	for _, name := range unrestricted {
		relations = append(relations, ast.Relation{Op: ast.IsNot, Columns: []string{name}, Value: &ast.Null{}})
	}
	return relations, nil
}

func (e *edit) planFilter(base *schema.Table, relations []ast.Relation) (*restrict.Where, error) {
	return restrict.Plan(base, relations, term.NewBinder(e.scope, base), restrict.Options{Use: restrict.ForView})
}

func renameInWhere(where string, rename ast.Rename) (string, error) {
	relations, err := parser.Where(where)
	for _, relation := range relations {
		if at := slices.Index(relation.Columns, rename.From); at >= 0 {
			relation.Columns[at] = rename.To
		}
	}
	return ast.FormatWhere(relations), err
}

// checkViewsSurvive refuses a change to a user type that the definition of one of the table's views depends on.
func (e *edit) checkViewsSurvive(base *schema.Table, changed *cqltype.Type) error {
	for _, view := range e.rekeyedViews(base) {
		relations, err := parser.Where(view.View.Where)
		if err == nil {
			_, err = e.planFilter(base, relations)
		}
		if err != nil {
			return cqlerr.Invalidf("Cannot alter user type %s as it would break materialized view %s: %v", typeName(changed), view, err)
		}
	}
	for _, column := range base.Columns {
		if !uses(column.Type, changed.Name) {
			continue
		}
		if view := e.queriedBy(base, column); view != nil {
			return cqlerr.Invalidf("Cannot alter user type %s as it is still used by materialized view %s", typeName(changed), view)
		}
	}
	return nil
}

// rekeyedViews returns the views that copy a table's rows, global indexes included.
func (e *edit) rekeyedViews(base *schema.Table) []*schema.Table {
	return slices.DeleteFunc(e.keyspace.ViewsOf(base.ID), func(view *schema.Table) bool { return view.View.Query != nil })
}

// viewsWithTargets yields the views of all keyspaces that write to another table.
func (e *edit) viewsWithTargets() iter.Seq[*schema.Table] {
	return func(yield func(*schema.Table) bool) {
		for _, keyspace := range e.scope.Schema.Keyspaces {
			for _, table := range keyspace.Tables {
				if table.View != nil && table.View.HasTarget() && !yield(table) {
					return
				}
			}
		}
	}
}

func (e *edit) viewsInto(target *schema.Table) []*schema.Table {
	return slices.DeleteFunc(slices.Collect(e.viewsWithTargets()), func(view *schema.Table) bool {
		return view.View.Query.Target.ID != target.ID
	})
}

// queriedBy returns a view in SQL that reads or writes a column, or nil.
func (e *edit) queriedBy(table *schema.Table, column *schema.Column) *schema.Table {
	for _, view := range e.keyspace.ViewsOf(table.ID) {
		if view.View.Query != nil && slices.Contains(view.View.Query.Inputs, column.ID) {
			return view
		}
	}
	for _, view := range e.viewsInto(table) {
		if slices.ContainsFunc(view.View.Query.Outputs, func(output schema.ViewOutput) bool { return output.Column == column.ID }) {
			return view
		}
	}
	return nil
}

func (e *edit) alterView(s *ast.Alter) error {
	view := e.table(s.Name.Name)
	if view == nil || view.View == nil {
		return e.missingView(view, s.Name.Name, s.IfExists)
	}
	next, err := e.withOptions(view, s.Properties)
	switch {
	case err != nil:
		return err
	case next.GCGraceSeconds == 0 && e.scope.Strict:
		return cqlerr.Invalidf("Cannot alter gc_grace_seconds of a materialized view to 0, %s", gcGraceReason)
	case next.DefaultTTL > 0:
		return cqlerr.Invalidf("Forbidden default_time_to_live detected for a materialized view. %s", expiryReason)
	}
	e.put(next)
	e.report(updated, onTable, view.Name)
	return nil
}

func (e *edit) dropView(s *ast.Drop) error {
	view := e.table(s.Name.Name)
	if view == nil || view.View == nil {
		return e.missingView(view, s.Name.Name, s.IfExists)
	}
	if dependents := slices.Concat(e.keyspace.ViewsOf(view.ID), e.viewsInto(view)); len(dependents) > 0 {
		return cqlerr.Invalidf("Cannot drop materialized view %s while materialized view %s depends on it", view, dependents[0])
	}
	e.keyspace = e.keyspace.WithTable(view.Name, nil)
	e.report(dropped, onTable, view.Name)
	return nil
}

// missingView is given the table that has the name instead, or nil.
func (e *edit) missingView(table *schema.Table, name string, ifExists bool) error {
	if table == nil {
		return e.missingTable("Materialized view", name, ifExists)
	}
	return unless(ifExists, cqlerr.Invalidf("Materialized view '%s.%s' doesn't exist. That is the name of a table", e.name, name))
}
