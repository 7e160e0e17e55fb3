package query

import (
	"bytes"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/function"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// grouping says which rows make one result row. They are always adjacent, so one group is open at a time.
type grouping struct {
	folds []fold
	// everything is set if there is no GROUP BY.
	everything bool
	// columns are the clustering columns that the rows of a group share, besides their partition.
	columns []*schema.Column
	// bucket is nil, or a function of the next clustering column, whose value they share too.
	bucket *selector
	// refusal is reported when the statement runs, not when it is prepared, as in Cassandra.
	refusal error
}

func (p *planner) planGrouping() error {
	if !p.compiler.grouping {
		return nil
	}
	p.grouping = &grouping{everything: len(p.parsed.GroupBy) == 0}
	if p.grouping.everything {
		if p.parsed.PerPartitionLimit != nil {
			return cqlerr.Invalidf("PER PARTITION LIMIT is not allowed with aggregate queries.")
		}
		return nil
	}
	key, next := p.table.PrimaryKey(), 0
	for _, expr := range p.parsed.GroupBy {
		column, err := p.groupColumn(expr)
		if err != nil {
			return orSQL(err)
		}
		for next < column.Ordinal && p.where.IsEQ(key[next]) {
			next++
		}
		if next != column.Ordinal {
			return beyondCQL("Group by currently only support groups of columns following their declared order in the PRIMARY KEY")
		}
		next++
	}
	switch {
	case next < p.table.PartitionKeySize:
		return beyondCQL("Group by is not supported on only a part of the partition key")
	case next > p.table.PartitionKeySize && p.distinct:
		return beyondCQL("Grouping on clustering columns is not allowed for SELECT DISTINCT queries")
	case p.grouping.bucket != nil:
		next--
	}
	p.grouping.columns = key[p.table.PartitionKeySize:next]
	return nil
}

// groupColumn returns the key column that an item of GROUP BY is, or is a function of.
func (p *planner) groupColumn(expr ast.Expr) (*schema.Column, error) {
	s, err := resolve(expr, p.compiler.binder)
	_, isColumn := expr.(*ast.Column)
	switch {
	case err != nil:
		return nil, err
	case s.function == nil && (!isColumn || !s.column.IsKey()):
		return nil, cqlerr.Invalidf("Group by is currently only supported on the columns of the PRIMARY KEY, got %s", s)
	case p.grouping.bucket != nil:
		return nil, cqlerr.Invalidf("Functions are only supported on the last element of the GROUP BY clause")
	case isColumn:
		return s.column, nil
	case s.any((*selectable).isAggregate):
		return nil, cqlerr.Invalidf("Aggregate functions are not supported within the GROUP BY clause, got: %s", s.function.FullName())
	}
	selected := p.compiler.columns
	p.compiler.columns, p.compiler.grouping, p.compiler.unmasked = nil, false, true
	p.grouping.bucket, err = p.compiler.compile(s, nil)
	columns := p.compiler.columns
	p.compiler.columns, p.compiler.grouping, p.compiler.unmasked = selected, true, false
	switch {
	case err != nil:
		return nil, err
	case len(columns) == 0:
		return nil, cqlerr.Invalidf("GROUP BY functions must have one clustering column name as parameter")
	case len(columns) > 1:
		return nil, cqlerr.Invalidf("GROUP BY functions accept only one clustering column as parameter, got: %s",
			strings.Join(schema.ColumnNames(columns), ","))
	case columns[0].Kind != schema.Clustering:
		return nil, cqlerr.Invalidf("Group by functions are only supported on clustering columns, got %s", columns[0].Name)
	}
	if p.grouping.refusal = checkMonotonic(s); !p.compiler.binder.Scope.Strict {
		return columns[0], p.grouping.refusal
	}
	return columns[0], nil
}

// checkMonotonic refuses a function whose equal values might not be adjacent.
func checkMonotonic(s *selectable) error {
	readsColumn := func(s *selectable) bool { return s.any(func(s *selectable) bool { return s.column != nil }) }
	if _, isColumn := s.expr.(*ast.Column); isColumn {
		return nil
	} else if s.function == nil {
		return cqlerr.Invalidf("Only column names and monotonic scalar functions are supported in the GROUP BY clause.")
	} else if !s.function.IsMonotonic() || slices.ContainsFunc(s.parts[1:], readsColumn) {
		return cqlerr.Invalidf("Only monotonic functions are supported in the GROUP BY clause. Got: %s ",
			s.function.Describe(func(param int) bool { return !readsColumn(s.parts[param]) }))
	}
	return checkMonotonic(s.parts[0])
}

// group is the group that an execution has open.
type group struct {
	// folds is empty if none is open.
	folds []function.Aggregator
	open  bool
	// key is what the group's rows share within their partition, and nextKey is the same of the row at hand.
	key, nextKey []byte
	// last is the position of the group's last row so far.
	last []byte
}

func (g *group) start(folds []fold) {
	g.folds, g.open = g.folds[:0], true
	for _, f := range folds {
		g.folds = append(g.folds, f.start())
	}
}

// visitGrouped is the visitor of a statement that groups.
func (e *execution) visitGrouped(r *row.Row) bool {
	plan, g := e.plan.grouping, &e.group
	if !plan.everything {
		if joins, ok := e.joinsGroup(r); !ok || !joins && g.open && !e.closeGroup() {
			return false
		}
		if !e.admit(r) {
			return true
		}
		g.key, g.nextKey, g.last = g.nextKey, g.key, append(g.last[:0], r.Position()...)
	}
	if !g.open {
		g.start(plan.folds)
	}
	for i := range plan.folds {
		value, err := plan.folds[i].input(e)
		if err == nil {
			err = g.folds[i].Add(value)
		}
		if err != nil {
			return e.fail(err)
		}
	}
	return true
}

// joinsGroup reports whether a row belongs to the open group. ok is false if the execution has failed.
func (e *execution) joinsGroup(r *row.Row) (joins, ok bool) {
	plan, g := e.plan.grouping, &e.group
	g.nextKey = g.nextKey[:0]
	for _, column := range plan.columns {
		g.nextKey = column.Type.AppendKey(g.nextKey, r.Value(column.Ordinal), false)
	}
	if plan.bucket != nil {
		value, err := plan.bucket.eval(e)
		if err != nil {
			return false, e.fail(err)
		}
		g.nextKey = append(g.nextKey, value...)
	}
	return g.open && !e.newPartition && bytes.Equal(g.key, g.nextKey), true
}

// closeGroup emits the open group, and reports whether the page takes more.
func (e *execution) closeGroup() bool {
	e.group.open = false
	return e.emit(e.group.last)
}
