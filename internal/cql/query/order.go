package query

import (
	"bytes"
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/function"
	"github.com/mantodb/manto/internal/cql/restrict"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

// MaxNearest is the greatest LIMIT of ORDER BY ... ANN OF.
const MaxNearest = 1000

var errPagedSort = cqlerr.Invalidf("Cannot page queries with both ORDER BY and a IN restriction on the partition key; " +
	"you must either remove the ORDER BY or the IN and sort client side, or disable paging for this query")

// ordering is what ORDER BY asks for.
type ordering struct {
	// reversed reads each partition from its end.
	reversed bool
	// keys is set if the order in which rows are read is not the one asked for.
	keys    []sortKey
	nearest *restrict.Nearest
}

type sortKey struct {
	*selector
	descending bool
}

// resolveOrdering looks up the columns of ORDER BY, and returns its ANN ordering if it has one.
func (p *planner) resolveOrdering() (*restrict.Nearest, error) {
	items, nearest := p.parsed.OrderBy, 0
	for _, item := range items {
		column, err := p.table.LookupColumn(item.Column)
		if err != nil && slices.ContainsFunc(p.items, func(s ast.Selector) bool { return mayBeNamed(s, item.Column) }) {
			return nil, orSQL(err)
		} else if err != nil {
			return nil, err
		}
		if item.Nearest != nil {
			nearest++
			p.ordering.nearest = &restrict.Nearest{Column: column}
			if p.ordering.nearest.Vector, err = p.compiler.binder.Bind(item.Nearest, term.For(column)); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case nearest > 1:
		return nil, cqlerr.Invalidf("Cannot specify more than one ANN ordering")
	case nearest == 1 && len(items) > 1:
		return nil, cqlerr.Invalidf("ANN ordering does not support any other ordering")
	case nearest == 1 && items[0].Descending:
		return nil, cqlerr.Invalidf("Descending ANN ordering is not supported")
	}
	return p.ordering.nearest, nil
}

// mayBeNamed reports whether a name could stand for a result column that is not simply a column of the table.
func mayBeNamed(selector ast.Selector, name string) bool {
	_, isColumn := selector.Expr.(*ast.Column)
	return selector.Alias == name || selector.Alias == "" && !isColumn
}

func (p *planner) planOrdering() (err error) {
	p.compiler.unmasked = true
	switch {
	case len(p.parsed.OrderBy) == 0:
	case p.ordering.nearest != nil:
		p.planNearest(p.ordering.nearest)
	case p.where.UsesIndex():
		return beyondCQL("ORDER BY with 2ndary indexes is not supported, except for ANN queries.")
	case p.where.IsKeyRange():
		return beyondCQL("ORDER BY is only supported when the partition key is restricted by an EQ or an IN.")
	default:
		err = p.planClusteringOrder()
	}
	if p.grouping != nil {
		p.grouping.folds = p.compiler.folds
	}
	return err
}

func (p *planner) planClusteringOrder() error {
	// A column that is named twice keeps its first place and takes its last direction.
	var items []ast.Ordering
	for _, item := range p.parsed.OrderBy {
		if earlier := slices.IndexFunc(items, func(o ast.Ordering) bool { return o.Column == item.Column }); earlier >= 0 {
			items[earlier] = item
		} else {
			items = append(items, item)
		}
	}
	key, next, mixed := p.table.PrimaryKey(), p.table.PartitionKeySize, false
	for i, item := range items {
		column := p.table.Column(item.Column)
		if !slices.Contains(p.table.Clustering(), column) {
			return beyondCQL("Order by is currently only supported on the clustered columns of the PRIMARY KEY, got %s", column.Name)
		}
		for next < column.Ordinal && p.where.IsEQ(key[next]) {
			next++
		}
		if next != column.Ordinal {
			return beyondCQL("Order by currently only supports the ordering of columns following their declared order in the PRIMARY KEY")
		}
		reversed := item.Descending != column.Descending
		next, mixed, p.ordering.reversed = next+1, mixed || i > 0 && reversed != p.ordering.reversed, reversed
		if p.where.KeyHasIN() {
			value, _ := p.compiler.fromFirstRow(func() (*selector, error) { return p.compiler.compileColumn(column) })
			p.ordering.keys = append(p.ordering.keys, sortKey{value, item.Descending})
		}
	}
	if mixed {
		return beyondCQL("Unsupported order by relation")
	}
	return nil
}

// planNearest sorts by each row's exact similarity, where Cassandra would search a graph.
func (p *planner) planNearest(nearest *restrict.Nearest) {
	c := &p.compiler
	similarity := function.SimilarityNamed(p.where.IndexOn(nearest.Column).Options["similarity_function"])
	target := c.hoist(func(e *execution) ([]byte, error) {
		switch vector, unset, err := nearest.Vector.Eval(e.req); {
		case err != nil:
			return nil, err
		case unset:
			return nil, cqlerr.Invalidf("Unsupported unset value for column %s", nearest.Column.Name)
		case len(vector) == 0:
			return nil, cqlerr.Invalidf("Unsupported null value for column %s", nearest.Column.Name)
		default:
			if _, err := similarity(vector, vector); err != nil {
				return nil, cqlerr.Invalidf("Zero vectors cannot be indexed or queried with cosine similarity")
			}
			return vector, nil
		}
	})
	c.use(nearest.Column)
	score := &selector{typ: cqltype.Float, eval: func(e *execution) ([]byte, error) {
		vector, _ := target(e)
		// Only a stored zero vector has no cosine; it scores 0 and comes last.
		score, _ := similarity(e.row.Value(nearest.Column.Ordinal), vector)
		return cqltype.EncodeFloat(score), nil
	}}
	p.ordering.keys = []sortKey{{score, true}}
}

// sorter holds result rows until all are known. It keeps no more than twice the limit.
type sorter struct {
	rows []sortedRow
	size int
}

type sortedRow struct{ key, cells []byte }

func (s *sorter) add(e *execution) error {
	var key []byte
	for _, by := range e.plan.ordering.keys {
		value, err := by.eval(e)
		if err != nil {
			return err
		}
		descending := by.descending
		if value == nil {
			// A row of static cells alone is stored first, whichever way the column runs.
			descending = e.plan.ordering.reversed
		}
		key = by.typ.AppendKey(key, value, descending)
	}
	cells, err := e.plan.output.appendRow(nil, e)
	s.rows, s.size = append(s.rows, sortedRow{key, cells}), s.size+len(cells)
	if len(s.rows)/2 >= e.page.remaining {
		s.trim(e.page.remaining)
	}
	if err == nil && s.size > MaxResultSize {
		return errTooLarge
	} else if err == nil {
		_, err = e.req.Room.Cover(s.size)
	}
	return err
}

// trim sorts the rows and keeps the first so many.
func (s *sorter) trim(limit int) {
	slices.SortStableFunc(s.rows, func(a, b sortedRow) int { return bytes.Compare(a.key, b.key) })
	for _, dropped := range s.rows[min(limit, len(s.rows)):] {
		s.size -= len(dropped.cells)
	}
	s.rows = s.rows[:min(limit, len(s.rows))]
}
