// Package query plans and runs SELECT.
//
// Plan accepts and refuses what Cassandra does, and marks with TrySQL the refusals that SQL may not share. A Select is
// immutable and runs concurrently. It streams rows from a row.Reader through a filter, an optional grouping and the
// selectors into the result, and holds rows back only to sort them.
package query

import (
	"cmp"
	"errors"
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/restrict"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// Select is a planned SELECT.
type Select struct {
	// table is the one that is read: the one named, or a global index of it.
	table     *schema.Table
	reader    row.Reader
	signature statement.Signature
	where     *restrict.Where
	output    *output
	// grouping is nil unless the statement has GROUP BY or an aggregate.
	grouping *grouping
	ordering ordering
	distinct bool
	// The limits are nil if they are not given.
	limit, partitionLimit *term.Term

	constants []evaluator
	// ordinals lists the columns that are read.
	ordinals []int
	// showsOnlyKeys is set if nothing but the filter looks beyond the primary key.
	showsOnlyKeys bool
	readsStatics  bool
	// masks is nil unless the table has masked columns.
	masks           *masks
	tableAggregates []Aggregate
}

// Signature is part of statement.Statement.
func (s *Select) Signature() *statement.Signature { return &s.signature }

// Plan checks a SELECT against the schema.
func Plan(parsed *ast.Select, scope statement.Scope, reader row.Reader) (*Select, error) {
	table, err := scope.Table(parsed.Table)
	if err != nil {
		return nil, err
	}
	p := newPlanner(parsed, scope, table, reader)
	err = p.plan()
	if len(parsed.Where) > 0 && wouldScan(p.Select, err) {
		if indexed := planOnGlobalIndex(parsed, scope, table, reader); indexed != nil {
			return indexed, nil
		}
	}
	if err != nil && !parsed.AllowFiltering {
		// Cassandra finds the need for ALLOW FILTERING first, which may hide that the statement is no CQL at all.
		lenient := *parsed
		lenient.AllowFiltering = true
		if other := newPlanner(&lenient, scope, table, reader).plan(); other != nil && cqlerr.From(other).TrySQL {
			err = orSQL(err)
		}
	}
	if err != nil {
		return nil, err
	}
	return p.Select, nil
}

// planner holds what the steps of planning hand to each other. They run in Cassandra's order, so its errors come first.
type planner struct {
	*Select
	parsed   *ast.Select
	compiler compiler
	// items is the SELECT list, with * written out.
	items       []ast.Selector
	selectables []*selectable
	// named is the table after FROM.
	named *schema.Table
}

func newPlanner(parsed *ast.Select, scope statement.Scope, table *schema.Table, reader row.Reader) *planner {
	return &planner{
		Select: &Select{table: table, reader: reader}, parsed: parsed, named: table,
		compiler: compiler{binder: term.NewBinder(scope, table)},
	}
}

func (p *planner) plan() error {
	if p.items = p.parsed.Selectors; len(p.items) == 0 {
		for _, column := range p.named.Columns {
			p.items = append(p.items, ast.Selector{Expr: &ast.Column{Name: column.Name}})
		}
	}
	for _, step := range []func() error{
		p.planWhere, p.planOutput, p.checkDistinct, p.planGrouping, p.planOrdering, p.planLimits,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	p.finish()
	return nil
}

// beyondCQL refuses what CQL cannot express and SQL may.
func beyondCQL(format string, args ...any) error { return orSQL(cqlerr.Invalidf(format, args...)) }

// orSQL marks a refusal as one that SQL may not share.
func orSQL(err error) error {
	refusal, ok := errors.AsType[*cqlerr.Error](err)
	if !ok {
		return err
	}
	marked := *refusal
	marked.TrySQL = true
	return &marked
}

// resolved returns the i-th item of the SELECT list. Items are looked up in order, and no sooner than Cassandra does.
func (p *planner) resolved(i int) (*selectable, error) {
	if i == len(p.selectables) {
		s, err := resolve(p.items[i].Expr, p.compiler.binder)
		if err != nil {
			return nil, err
		}
		p.selectables = append(p.selectables, s)
	}
	return p.selectables[i], nil
}

// selects reports whether the SELECT list reads a column of one of these kinds.
func (p *planner) selects(kinds ...schema.ColumnKind) (bool, error) {
	for i := range p.items {
		s, err := p.resolved(i)
		if err != nil || s.any(func(s *selectable) bool { return s.column != nil && slices.Contains(kinds, s.column.Kind) }) {
			return true, err
		}
	}
	return false, nil
}

func (p *planner) selectsOnlyStatics() (bool, error) {
	if !p.table.HasStatics() {
		return false, nil
	}
	if statics, err := p.selects(schema.Static); !statics || err != nil {
		return false, err
	}
	others, err := p.selects(schema.Clustering, schema.Regular)
	return !others, err
}

func (p *planner) planWhere() (err error) {
	options := restrict.Options{AllowFiltering: p.parsed.AllowFiltering}
	if options.OnlyStatics, err = p.selectsOnlyStatics(); err != nil {
		return err
	} else if options.Nearest, err = p.resolveOrdering(); err != nil {
		return err
	}
	p.where, err = restrict.Plan(p.table, p.parsed.Where, p.compiler.binder, options)
	return err
}

func (p *planner) checkDistinct() error {
	if p.distinct = p.parsed.Distinct; !p.distinct {
		return nil
	}
	switch {
	case p.parsed.PerPartitionLimit != nil:
		return cqlerr.Invalidf("PER PARTITION LIMIT is not allowed with SELECT DISTINCT queries")
	case p.where.HasClustering() || p.where.HasRegular():
		return beyondCQL("SELECT DISTINCT with WHERE clause only supports restriction by partition key and/or static columns.")
	}
	requested := slices.Clone(p.compiler.columns)
	for _, item := range p.parsed.OrderBy {
		if p.where.KeyHasIN() {
			requested = append(requested, p.table.Column(item.Column))
		}
	}
	for _, column := range requested {
		if column.Kind != schema.PartitionKey && column.Kind != schema.Static {
			return beyondCQL("SELECT DISTINCT queries must only request partition key columns and/or static columns (not %s)", column.Name)
		}
	}
	for _, column := range p.table.PartitionKey() {
		if p.where.IsKeyRange() && !slices.Contains(p.compiler.columns, column) {
			return beyondCQL("SELECT DISTINCT queries must request all the partition key columns (missing %s)", column.Name)
		}
	}
	return nil
}

func (p *planner) planLimits() error {
	bind := func(bound **term.Term, expr ast.Expr, name string) (err error) {
		if expr != nil {
			*bound, err = p.compiler.binder.Bind(expr, term.Receiver{Name: name, Type: cqltype.Int})
		}
		return err
	}
	return cmp.Or(p.where.CheckFiltering(),
		bind(&p.limit, p.parsed.Limit, "[limit]"), bind(&p.partitionLimit, p.parsed.PerPartitionLimit, "[per_partition_limit]"))
}

func (p *planner) finish() {
	p.showsOnlyKeys = !slices.ContainsFunc(p.compiler.columns, func(column *schema.Column) bool { return !column.IsKey() })
	for _, column := range p.where.FilteredColumns() {
		p.compiler.use(column)
	}
	p.ordinals = []int{}
	for _, column := range p.compiler.columns {
		p.ordinals = append(p.ordinals, column.Ordinal)
		p.readsStatics = p.readsStatics || column.Kind == schema.Static
	}
	slices.Sort(p.ordinals)
	p.constants = p.compiler.constants

	guarded := p.table
	if p.table.View != nil {
		guarded = cmp.Or(p.compiler.binder.Scope.Schema.Keyspaces[p.table.Keyspace].TableByID(p.table.View.Base), guarded)
	}
	p.masks = newMasks(p.table, guarded, p.where)
	p.signature = p.compiler.binder.Signature()
	p.signature.Columns = p.output.resultColumns(p.named)
	for i := range p.signature.Params {
		p.signature.Params[i].Table = p.named.Name
	}
	p.signature.Needs = []schema.Access{{Permission: schema.Select, Keyspace: guarded.Keyspace, Table: guarded.Name}}
	p.tableAggregates = p.findTableAggregates()
}
