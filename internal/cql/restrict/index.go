package restrict

import (
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// serves reports whether an index can find the rows in which a column satisfies an operator.
// On a map that is not frozen, Equal stands for column[key] = value.
func serves(index *schema.Index, column *schema.Column, op ast.Operator) bool {
	switch {
	case index.Column != column.ID:
		return false
	case index.Target == schema.IndexKeys:
		return op == ast.ContainsKey
	case index.Target == schema.IndexValues:
		return op == ast.Contains
	}
	return op == ast.Equal || isInequality(op) && index.SAI && hasIndexedOrder(column.Type)
}

// hasIndexedOrder reports whether Cassandra's storage-attached indexes serve ranges of a type.
func hasIndexedOrder(t *cqltype.Type) bool {
	return t.IsScalar() && !t.IsString() && t.Kind != cqltype.KindBoolean && t.Kind != cqltype.KindUUID
}

// servedBy reports whether an index helps with what the restriction says of one of its columns.
func (r *restriction) servedBy(index *schema.Index, column *schema.Column) bool {
	switch r.form {
	case equality:
		return serves(index, column, ast.Equal)
	case interval:
		return serves(index, column, ast.Less)
	case membership:
		return slices.ContainsFunc(r.members, func(m member) bool { return serves(index, column, m.op) })
	case nearness:
		return index.SAI && index.Column == column.ID
	}
	return false
}

func (w *Where) isIndexed(r *restriction) bool {
	return slices.ContainsFunc(r.columns, func(column *schema.Column) bool {
		return slices.ContainsFunc(w.indexes, func(index *schema.Index) bool { return r.servedBy(index, column) })
	})
}

func (w *Where) hasIndex(column *schema.Column) bool { return w.IndexOn(column) != nil }

// IndexOn returns an index on the column, storage-attached if there is one, or nil.
func (w *Where) IndexOn(column *schema.Column) (found *schema.Index) {
	for _, index := range w.indexes {
		if index.Column == column.ID && (found == nil || index.SAI) {
			found = index
		}
	}
	return found
}

// oneGroupSettles reports whether the restrictions are all served by one plain index, or by the storage-attached ones together.
func (w *Where) oneGroupSettles(set restrictions) bool {
	var attached []*schema.Index
	for _, index := range w.indexes {
		if index.SAI {
			attached = append(attached, index)
		} else if len(set[0].members) <= 1 && settles([]*schema.Index{index}, set) {
			return true
		}
	}
	return settles(attached, set)
}

func settles(group []*schema.Index, set restrictions) bool {
	for _, r := range set {
		for _, column := range r.columns {
			if !slices.ContainsFunc(group, func(index *schema.Index) bool { return r.servedBy(index, column) }) {
				return false
			}
		}
	}
	return true
}

// refuseIndexExpressions explains why expr(index, value) cannot be used: it needs an index class written in Java.
func (w *Where) refuseIndexExpressions(expressions []*ast.Relation) error {
	if len(expressions) == 0 {
		return nil
	}
	name := expressions[0].Index
	found := slices.IndexFunc(w.indexes, func(index *schema.Index) bool { return index.Name == name.Name })
	switch {
	case w.options.Use.modifies():
		return cqlerr.Invalidf("Custom index expressions cannot be used in WHERE clauses for UPDATE or DELETE statements")
	case w.options.Use == ForView:
		return cqlerr.Invalidf("WHERE clause for materialized view cannot contain custom index expressions")
	case len(expressions) > 1:
		return cqlerr.Invalidf("Multiple custom index expressions in a single query are not supported")
	case name.Keyspace != "" && name.Keyspace != w.table.Keyspace:
		return cqlerr.Invalidf("Target index %s cannot be used to query %s", name.Name, w.table)
	case found < 0:
		return cqlerr.Invalidf("Invalid index expression, index %s not found for %s", name.Name, w.table)
	case !w.indexes[found].SAI:
		return cqlerr.Invalidf("Only CUSTOM indexes may be used in custom index expressions, %s is not valid", name.Name)
	}
	return cqlerr.Invalidf("Index %s does not support custom expressions", name.Name)
}

func (t *test) servedBy(index *schema.Index) bool {
	return len(t.columns) == 1 && serves(index, t.columns[0], t.op)
}

// chooseIndex moves the most selective of the tests that an index serves into the filter's Lookup.
func (w *Where) chooseIndex(f *Filter) error {
	// Cassandra prefers any plain index, and then compares all text as it is, whatever the options of other indexes.
	exact := slices.ContainsFunc(w.indexes, func(index *schema.Index) bool {
		return !index.SAI && slices.ContainsFunc(f.tests, func(t test) bool { return t.servedBy(index) })
	})
	var best *test
	for i := range f.tests {
		t := &f.tests[i]
		for _, index := range w.indexes {
			if t.servedBy(index) && (t.index == nil || !index.SAI) && (!exact || len(index.Options) == 0) {
				t.index = index
			}
		}
		if t.index != nil && (best == nil || !isInequality(t.op) && (isInequality(best.op) || best.columns[0].IsKey())) {
			best = t
		}
	}
	switch {
	case best == nil:
		return nil
	case len(best.values[0]) > MaxKeySize && !best.index.SAI:
		return cqlerr.Invalidf("Index expression values may not be larger than 64K")
	case w.HasWholePrimaryKey():
		return nil
	}
	chosen := *best
	f.Lookup, f.lookup = &f.lookup, row.IndexLookup{ID: chosen.index.ID, MapKey: chosen.mapKey}
	f.tests = slices.DeleteFunc(f.tests, func(t test) bool {
		taken := t.index == chosen.index && (&t.values[0] == &chosen.values[0] || isInequality(t.op))
		if taken && t.op != ast.Less && t.op != ast.LessOrEqual {
			f.lookup.Low, f.lookup.LowExclusive = t.values[0], t.op == ast.Greater
		}
		if taken && t.op != ast.Greater && t.op != ast.GreaterOrEqual {
			f.lookup.High, f.lookup.HighExclusive = t.values[0], t.op == ast.Less
		}
		return taken
	})
	return nil
}
