package query

import (
	"errors"
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/restrict"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// Aggregate is one result column of a statement that folds a whole table.
type Aggregate struct {
	// Function is count, sum, avg, min or max.
	Function string
	// Column is nil for count(*).
	Column *schema.Column
}

// TableAggregates describes a statement that does nothing but aggregate plain columns over all rows of a table, so that
// a column copy can answer in its place. For any other statement it returns nil.
func (s *Select) TableAggregates() (*schema.Table, []Aggregate) { return s.table, s.tableAggregates }

func (p *planner) findTableAggregates() (aggregates []Aggregate) {
	if parsed := p.parsed; len(parsed.Where)+len(parsed.GroupBy)+len(p.signature.Params) > 0 ||
		parsed.JSON || parsed.Distinct || parsed.Limit != nil || p.masks != nil || p.table.System {
		return nil
	}
	for _, s := range p.selectables {
		if !s.isAggregate() {
			return nil
		}
		aggregate := Aggregate{Function: "count"}
		for _, arg := range s.parts {
			if _, isColumn := arg.expr.(*ast.Column); !isColumn {
				return nil
			}
			aggregate = Aggregate{Function: s.function.Name, Column: arg.column}
		}
		aggregates = append(aggregates, aggregate)
	}
	return aggregates
}

// wouldScan reports whether planning gave a read of every partition, or a refusal of one.
func wouldScan(plan *Select, err error) bool {
	if err != nil {
		return errors.Is(err, restrict.ErrNeedsFiltering)
	}
	return plan.where.IsKeyRange()
}

// planOnGlobalIndex plans a statement on a global index of its table. It returns nil unless one has the columns and
// the statement names its partitions. An index holds the same rows in another order, so nothing may depend on theirs.
func planOnGlobalIndex(parsed *ast.Select, scope statement.Scope, base *schema.Table, reader row.Reader) *Select {
	if parsed.Distinct || parsed.PerPartitionLimit != nil || len(parsed.GroupBy)+len(parsed.OrderBy) > 0 ||
		slices.ContainsFunc(parsed.Where, func(relation ast.Relation) bool { return relation.Kind != ast.ColumnRelation }) {
		return nil
	}
	for _, index := range scope.Schema.Keyspaces[base.Keyspace].ViewsOf(base.ID) {
		if !index.View.GlobalIndex {
			continue
		}
		p := newPlanner(parsed, scope, index, reader)
		p.named = base
		if p.plan() == nil && !p.where.IsKeyRange() && !p.selectsToken() {
			return p.Select
		}
	}
	return nil
}

func (p *planner) selectsToken() bool {
	return slices.ContainsFunc(p.selectables, func(s *selectable) bool {
		return s.any(func(s *selectable) bool { return s.function != nil && s.function.Name == "token" })
	})
}
