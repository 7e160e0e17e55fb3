package sqlview

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/ddl"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/tree"
)

// totalKey names the key of a view that aggregates without GROUP BY. Its one row has the key 0.
const totalKey = "total_id"

// definition is a view on its way from a SELECT into the schema.
type definition struct {
	compiler     *Compiler
	base, target *schema.Table
	inputs       []*schema.Column
	// parsed starts as the SELECT and ends as its projection.
	parsed tree.Node
	// grouping is nil unless the view aggregates.
	grouping *grouping
	// results are the columns of the SELECT, and arguments those of the projection.
	results, arguments []sqltype.Column
}

func (s *create) define(ctx context.Context, current *schema.Schema) (view *schema.Table, err error) {
	scope := statement.Scope{Schema: current}
	d := &definition{compiler: s.compiler, parsed: s.parsed.Clone()}
	if d.base, err = scope.Table(s.base); err != nil {
		return nil, err
	}
	query := &schema.ViewQuery{Text: strings.TrimSpace(s.text)}
	if s.target != nil {
		if d.target, err = scope.Table(*s.target); err != nil {
			return nil, err
		}
		query.Target = &schema.TableRef{Keyspace: d.target.Keyspace, ID: d.target.ID}
	}
	if err := cmp.Or(checkName(scope, s.name), d.checkTables(current)); err != nil {
		return nil, err
	}
	if err := d.analyze(ctx); err != nil {
		return nil, err
	}
	if query.Projection, err = s.compiler.Engine.Format(ctx, d.parsed); err != nil {
		return nil, err
	}
	view = &schema.Table{
		ID: schema.TableID(current.LastID + 1), UUID: uuid.New(), KeyspaceID: d.base.KeyspaceID, Keyspace: d.base.Keyspace,
		Name: s.name.Name, View: &schema.View{Base: d.base.ID, Query: query},
	}
	columns, err := d.columns()
	if err != nil {
		return nil, err
	}
	view = view.WithColumns(columns)
	for _, result := range d.results {
		view.Declared = append(view.Declared, view.Column(result.Name).ID)
	}
	for _, input := range d.inputs {
		query.Inputs = append(query.Inputs, input.ID)
	}
	query.Grouped = d.grouping != nil
	query.Outputs, err = d.outputs(cmp.Or(d.target, view))
	query.Picks = d.picks(query.Outputs)
	return view, err
}

// checkName holds a view's name to the rules for tables.
func checkName(scope statement.Scope, name ast.Name) error {
	key := ast.ColumnDefinition{Name: "key", Type: &ast.Type{Name: ast.Name{Name: "int"}}}
	_, err := ddl.DefineTable(&ast.CreateTable{
		Name: name, Columns: []ast.ColumnDefinition{key}, Layout: ast.Layout{Keys: []ast.PrimaryKey{{Partition: []string{key.Name}}}},
	}, scope)
	return err
}

func (d *definition) checkTables(current *schema.Schema) error {
	switch {
	case d.base.View != nil && d.base.View.HasTarget():
		return refuse("%s holds no rows; read the table that it writes to", d.base)
	case d.target == nil:
	case d.target.View != nil:
		return refuse("TO must name a table, and %s is a view", d.target)
	case d.target.IsCounter():
		return refuse("%s is a table of counters; give it bigint columns, and GROUP BY its key", d.target)
	case d.target.ID == d.base.ID || slices.ContainsFunc(current.Feeders()[d.base.ID], func(view *schema.Table) bool {
		return view.View.Base == d.target.ID
	}):
		return refuse("its rows would flow back into %s", d.base)
	}
	return nil
}

func (d *definition) analyze(ctx context.Context) (err error) {
	query := d.parsed.Child("node")
	if !d.base.IsStream() {
		if err := checkStable(query, d.base); err != nil {
			return err
		}
	}
	if d.grouping, err = groupingOf(query); err != nil {
		return err
	}
	switch {
	case d.grouping == nil && d.target == nil:
		return refuse("it has no key. Add GROUP BY, or TO a table, or for a copy under another key a PRIMARY KEY clause")
	case d.grouping != nil && d.target != nil && d.target.IsStream():
		return refuse("a topic cannot hold totals. Keep them in a view, and create a second view on that one TO the topic")
	case d.grouping != nil && len(d.grouping.keys) == 0 && d.target == nil:
		query["select_list"] = append(listAt(query, "select_list"), tree.Cast(tree.Integer(0), "INTEGER").As(totalKey))
		d.grouping.keys, d.grouping.aggregates = []int{len(d.grouping.aggregates)}, append(d.grouping.aggregates, schema.NoAggregate)
	}
	d.inputs = inputsOf(query, d.base)
	if masked := slices.IndexFunc(d.inputs, func(column *schema.Column) bool { return column.Mask != nil }); masked >= 0 {
		return refuse("it would show the masked column %s", d.inputs[masked].Name)
	}
	if static := slices.IndexFunc(d.inputs, func(column *schema.Column) bool { return column.Kind == schema.Static }); static >= 0 {
		return refuse("a change to the static column %s would change every row of its partition", d.inputs[static].Name)
	}
	// The first look is at the query as it was written, with all columns there for an error to suggest.
	if _, err := d.describe(ctx, headerOf(d.base.Columns)[:len(d.base.Columns)]); err != nil {
		return err
	}
	hideFromStar(query, d.base, d.inputs)
	if d.results, err = d.describe(ctx, headerOf(d.inputs)); err != nil {
		return err
	}
	project(query, d.grouping)
	if d.arguments, err = d.describe(ctx, headerOf(d.inputs)); err != nil {
		if !isDataError(err) {
			return err
		}
		return refuse("the aggregates that can be kept up to date are count, count(DISTINCT), sum, avg, min and max")
	}
	return nil
}

func (d *definition) describe(ctx context.Context, header []sqltype.Column) ([]sqltype.Column, error) {
	description, err := d.compiler.Engine.Describe(ctx, &analytics.Query{
		Tree: d.parsed, Session: d.compiler.session(&analytics.Values{Header: header}),
	})
	if err != nil {
		return nil, err
	}
	return description.Columns, nil
}

// columns returns the view's own columns. The first expression of GROUP BY is its partition key.
// A view with a target only describes its results, but a table must have a key.
func (d *definition) columns() (columns []*schema.Column, err error) {
	for _, result := range d.results {
		if slices.ContainsFunc(columns, func(earlier *schema.Column) bool { return strings.EqualFold(earlier.Name, result.Name) }) {
			return nil, cqlerr.Statef("42701", "The view has two columns named %s. Tell them apart with AS", result.Name)
		}
		columns = append(columns, &schema.Column{Name: result.Name, Type: sqltype.ToCQL(result.Type).Freeze(), Kind: schema.Regular})
	}
	keys := []int{0}
	if d.target == nil {
		keys = d.grouping.keys
	}
	var ordered []*schema.Column
	for _, place := range keys {
		column := columns[place]
		if d.target == nil && column.Type.Contains(cqltype.KindDuration) {
			return nil, refuse("durations have no order, so %s cannot be part of its key", column.Name)
		}
		column.Kind = min(schema.ColumnKind(len(ordered)), schema.Clustering)
		ordered = append(ordered, column)
	}
	return append(ordered, slices.DeleteFunc(columns, (*schema.Column).IsKey)...), nil
}

// outputs matches the results with the columns of the table that holds them, by name.
func (d *definition) outputs(holder *schema.Table) (outputs []schema.ViewOutput, err error) {
	for i, result := range d.results {
		column := columnNamed(holder, result.Name)
		if column == nil {
			return nil, cqlerr.Statef("42703", "Undefined column name %s in table %s: a view's columns go to those of the same name, "+
				"which AS can give them%s", result.Name, holder, holder.SuggestColumn(result.Name))
		}
		output := schema.ViewOutput{Column: column.ID, Type: column.Type}
		if d.grouping != nil {
			if err := d.aggregateInto(&output, column, i); err != nil {
				return nil, err
			}
		}
		outputs = append(outputs, output)
	}
	for _, key := range holder.PrimaryKey() {
		if !holder.IsStream() && !slices.ContainsFunc(outputs, func(output schema.ViewOutput) bool { return output.Column == key.ID }) {
			return nil, refuse("it gives no value for %s, which is part of the primary key of %s", key.Name, holder)
		}
	}
	return outputs, nil
}

func columnNamed(table *schema.Table, name string) *schema.Column {
	if at := slices.IndexFunc(table.Columns, func(column *schema.Column) bool { return strings.EqualFold(column.Name, name) }); at >= 0 {
		return cmp.Or(table.Column(name), table.Columns[at])
	}
	return nil
}

func (d *definition) aggregateInto(output *schema.ViewOutput, column *schema.Column, place int) error {
	output.Aggregate = d.grouping.aggregates[place]
	switch isKey := output.Aggregate == schema.NoAggregate; {
	case isKey != column.IsKey() || column.Kind == schema.Static:
		return refuse("GROUP BY must list exactly the primary key of %s, and aggregates must go to its regular columns (see %s)",
			d.target, column.Name)
	case isKey || output.Aggregate == schema.Minimum || output.Aggregate == schema.Maximum:
		return nil
	}
	output.Type = sqltype.ToCQL(d.arguments[place].Type).Freeze()
	if !column.Type.IsNumeric() || output.Aggregate != schema.CountDistinct && !output.Type.IsNumeric() {
		return refuse("%s must be a count, or the sum or mean of numbers, and go to a numeric column", column.Name)
	}
	return nil
}
