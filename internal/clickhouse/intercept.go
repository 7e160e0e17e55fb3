package clickhouse

import (
	"cmp"
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/ddl"
	"github.com/mantodb/manto/internal/cql/engine"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
)

// Intercept is an engine.Interceptor. It fits CQL's statements to the tables that have an engine.
func (d *Dialect) Intercept(tree ast.Statement, scope statement.Scope, next engine.Planner) (statement.Statement, error) {
	if insert, ok := tree.(*ast.Insert); ok {
		if table := withEngine(insert.Table, scope); table != nil && table.HasEngine(schema.Kafka) {
			return d.Kafka.PlanInsert(insert, table, scope)
		}
	}
	if drop, ok := tree.(*ast.Drop); ok {
		return d.planDrop(*drop, scope)
	}
	fitted, err := fit(tree, scope)
	if err != nil {
		return nil, err
	}
	return next(fitted, scope)
}

// withEngine returns nil for any other table, and for a name that CQL's planners will refuse.
func withEngine(name ast.Name, scope statement.Scope) *schema.Table {
	if name.Keyspace == "" {
		name.Keyspace = scope.Keyspace
	}
	if table := scope.Schema.Table(name.Keyspace, name.Name); table != nil && table.Engine != nil {
		return table
	}
	return nil
}

func fit(tree ast.Statement, scope statement.Scope) (_ ast.Statement, err error) {
	switch tree := tree.(type) {
	case *ast.Select:
		if table := withEngine(tree.Table, scope); table != nil && table.IsStream() {
			return nil, &cqlerr.Error{Code: cqlerr.Invalid, Message: table.String() + " has no key, so only SQL reads it", TrySQL: true}
		}
	case *ast.Insert:
		if withEngine(tree.Table, scope) != nil {
			return fitInsert(*tree, scope)
		}
	case *ast.Batch:
		fitted := *tree
		fitted.Statements = slices.Clone(tree.Statements)
		for i := 0; i < len(fitted.Statements) && err == nil; i++ {
			fitted.Statements[i], err = fit(fitted.Statements[i], scope)
		}
		return &fitted, err
	case *ast.Update:
		err = requireRows(tree.Table, scope)
	case *ast.Delete:
		err = requireRows(tree.Table, scope)
	case *ast.Truncate:
		err = requireRows(tree.Table, scope)
	case *ast.CreateIndex:
		err = requireRows(tree.Table, scope)
	case *ast.CreateView:
		err = requireRows(tree.Base, scope)
	case *ast.Alter:
		err = requireRows(tree.Name, scope)
	}
	return tree, err
}

// planDrop lets DROP TABLE remove a view in SQL, as in ClickHouse. Cassandra's own views keep its refusal.
func (d *Dialect) planDrop(drop ast.Drop, scope statement.Scope) (statement.Statement, error) {
	view := scope.Schema.Table(cmp.Or(drop.Name.Keyspace, scope.Keyspace), drop.Name.Name)
	if drop.Kind == ast.TableObject && view != nil && view.View != nil && view.View.Query != nil {
		drop.Kind = ast.ViewObject
	}
	return ddl.Plan(&drop, scope, d.Catalog)
}

func requireRows(name ast.Name, scope statement.Scope) error {
	if table := withEngine(name, scope); table != nil && table.IsStream() {
		return cqlerr.Statef("42809", "%s is a %s table, which holds no rows and cannot be altered. To change it, drop it and create it again",
			table, table.Engine.Name)
	}
	return nil
}

func fitInsert(insert ast.Insert, scope statement.Scope) (ast.Statement, error) {
	table, err := tableBehind(insert.Table, scope)
	if err != nil {
		return nil, err
	}
	insert.Table = ast.Name{Keyspace: table.Keyspace, Name: table.Name}
	switch {
	case table.HasEngine(schema.Kafka):
		return nil, unsupported("An INSERT into the Kafka table %s cannot be part of a batch", table)
	case table.HasEngine(schema.SummingMergeTree), table.Engine != nil && table.Engine.Version != 0:
		return nil, unsupported("An INSERT would replace a row of %s instead of merging with it. "+
			"Insert into a plain table, and create a view on that TO this one", table)
	case table.HasEngine(schema.MergeTree) && insert.JSON == nil && !slices.Contains(insert.Columns, schema.RowID):
		insert.Columns = append(slices.Clip(insert.Columns), schema.RowID)
		insert.Values = append(slices.Clip(insert.Values), &ast.Call{Name: ast.Name{Name: "uuid"}})
	}
	return &insert, insertDefaults(&insert, table)
}

// Relation is what SQL reads for a table that holds no rows.
func (d *Dialect) Relation(table *schema.Table) *analytics.Relation {
	relation := &analytics.Relation{Keyspace: table.Keyspace, Name: table.Name}
	if table.HasEngine(schema.Kafka) {
		relation.Source = d.Kafka.Preview(table)
	} else if destination := d.Catalog.Snapshot().Schema.Resolve(*table.Engine.Destination); destination != nil {
		relation.View = &analytics.View{SQL: "SELECT * FROM " + quoted(destination)}
	} else {
		relation.View = &analytics.View{SQL: "SELECT error('the table behind this Buffer has been dropped')"}
	}
	return relation
}
