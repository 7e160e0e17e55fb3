package restrict

import (
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// bindRelation checks one relation by itself and binds its terms.
func bindRelation(relation *ast.Relation, binder *term.Binder) (*restriction, error) {
	if err := checkOperator(relation); err != nil {
		return nil, err
	}
	r := &restriction{parenthesized: relation.Kind == ast.TupleRelation}
	for _, name := range relation.Columns {
		column, err := binder.Table.LookupColumn(name)
		if err != nil {
			return nil, err
		}
		r.columns = append(r.columns, column)
	}
	receivers, err := receiversOf(relation, r.columns, binder.Table)
	switch {
	case err != nil:
		return nil, err
	case relation.Op == ast.In:
		return r, r.bindIn(relation, receivers, binder)
	case relation.Op == ast.Contains || relation.Op == ast.ContainsKey || relation.Key != nil:
		return r, r.bindMember(relation, receivers[0], binder)
	}
	value, err := r.bindTuple(relation.Value, receivers, binder)
	switch relation.Op {
	case ast.Less, ast.LessOrEqual:
		r.form, r.upper = interval, &limit{value, relation.Op}
	case ast.Greater, ast.GreaterOrEqual:
		r.form, r.lower = interval, &limit{value, relation.Op}
	default:
		r.choices = []tuple{value}
	}
	return r, err
}

func isInequality(op ast.Operator) bool { return op >= ast.Less && op <= ast.GreaterOrEqual }

func checkOperator(relation *ast.Relation) error {
	switch op := relation.Op; {
	case op == ast.NotEqual:
		return beyondCQL(`Unsupported "!=" relation: %s`, relation)
	case op == ast.Equal || isInequality(op):
	case relation.Kind == ast.TokenRelation:
		return cqlerr.Invalidf("%s cannot be used with the token function", op)
	case relation.Kind == ast.TupleRelation && op != ast.In:
		return cqlerr.Invalidf("%s cannot be used for multi-column relations", op)
	case op == ast.Like && relation.Key != nil:
		return cqlerr.Invalidf("%s can't be used with collections.", op)
	}
	return nil
}

// beyondCQL refuses what CQL cannot express and SQL may.
func beyondCQL(format string, args ...any) error {
	err := cqlerr.New(cqlerr.Invalid, format, args...)
	err.TrySQL = true
	return err
}

// receiversOf checks the left side of a relation, and says what the values on its right must be.
func receiversOf(relation *ast.Relation, columns []*schema.Column, table *schema.Table) ([]term.Receiver, error) {
	if relation.Kind == ast.TokenRelation {
		return []term.Receiver{{Name: "partition key token", Type: cqltype.Bigint}}, checkTokenColumns(columns, table.PartitionKey())
	}
	receivers := make([]term.Receiver, len(columns))
	for i, column := range columns {
		receivers[i] = term.For(column)
	}
	if relation.Kind == ast.TupleRelation {
		return receivers, checkTupleColumns(relation, columns)
	}
	return receivers, checkColumn(relation, columns[0])
}

func checkTokenColumns(columns, key []*schema.Column) error {
	switch {
	case slices.Equal(columns, key):
		return nil
	case slices.ContainsFunc(key, func(column *schema.Column) bool { return !slices.Contains(columns, column) }):
		return cqlerr.Invalidf("The token() function must be applied to all partition key components or none of them")
	case len(slices.Compact(slices.Sorted(slices.Values(schema.ColumnNames(columns))))) < len(columns):
		return cqlerr.Invalidf("The token() function contains duplicate partition key components")
	case len(columns) > len(key):
		return cqlerr.Invalidf("The token() function must contains only partition key components")
	}
	return cqlerr.Invalidf("The token function arguments must be in the partition key order: %s", joinNames(key))
}

func checkTupleColumns(relation *ast.Relation, columns []*schema.Column) error {
	for i, column := range columns {
		switch {
		case column.Kind != schema.Clustering:
			return cqlerr.Invalidf("Multi-column relations can only be applied to clustering columns but was applied to: %s", column.Name)
		case slices.Contains(columns[:i], column):
			return cqlerr.Invalidf(`Column "%s" appeared twice in a relation: %s`, column.Name, relation)
		case column.Ordinal != columns[0].Ordinal+i:
			return cqlerr.Invalidf("Clustering columns must appear in the PRIMARY KEY order in multi-column relations: %s", relation)
		}
	}
	return nil
}

func checkColumn(relation *ast.Relation, column *schema.Column) error {
	t, op, hasKey := column.Type, relation.Op, relation.Key != nil
	switch {
	case isInequality(op) && t.Contains(cqltype.KindDuration):
		return errDurationSlice(t)
	case op == ast.ContainsKey && t.Kind != cqltype.KindMap:
		return cqlerr.Invalidf("Cannot use CONTAINS KEY on non-map column %s", column.Name)
	case op == ast.Contains && !t.IsCollection():
		return cqlerr.Invalidf("Cannot use CONTAINS on non-collection column %s", column.Name)
	case hasKey && t.Kind == cqltype.KindList:
		return cqlerr.Invalidf("Indexes on list entries (%s[index] = value) are not currently supported.", column.Name)
	case hasKey && t.Kind != cqltype.KindMap:
		return cqlerr.Invalidf("Column %s cannot be used as a map", column.Name)
	case hasKey && !t.IsMultiCell():
		return cqlerr.Invalidf("Map-entry equality predicates on frozen map column %s are not supported", column.Name)
	case hasKey && op != ast.Equal:
		return cqlerr.Invalidf("Only EQ relations are supported on map entries")
	case t.Kind == cqltype.KindUser && t.IsMultiCell():
		return cqlerr.Invalidf("Non-frozen UDT column '%s' (%s) cannot be restricted by any relation", column.Name, t)
	case t.IsMultiCell() && !hasKey && op != ast.Contains && op != ast.ContainsKey:
		return cqlerr.Invalidf("Collection column '%s' (%s) cannot be restricted by a '%s' relation", column.Name, t, op)
	}
	return nil
}

func errDurationSlice(t *cqltype.Type) error {
	subject := "duration columns"
	switch {
	case t.IsCollection():
		subject = "collections containing durations"
	case t.Kind == cqltype.KindTuple:
		subject = "tuples containing durations"
	case t.Kind == cqltype.KindUser:
		subject = "UDTs containing durations"
	}
	return cqlerr.Invalidf("Slice restrictions are not supported on %s", subject)
}

func (r *restriction) bindTuple(expr ast.Expr, receivers []term.Receiver, binder *term.Binder) (value tuple, err error) {
	parts := []ast.Expr{expr}
	if value.parenthesized = r.parenthesized; r.parenthesized {
		written, ok := expr.(*ast.Tuple)
		if !ok {
			value.marker, err = binder.Bind(expr, r.tupleReceiver(""))
			return value, err
		}
		if parts = written.Elems; len(parts) != len(receivers) {
			return value, cqlerr.Invalidf("Expected %d elements in value tuple, but got %d: %s", len(receivers), len(parts), expr)
		}
	}
	value.terms = make([]*term.Term, len(parts))
	for i, part := range parts {
		if value.terms[i], err = binder.Bind(part, receivers[i]); err != nil {
			return value, err
		}
	}
	return value, nil
}

// tupleReceiver receives all the columns as one tuple.
func (r *restriction) tupleReceiver(prefix string) term.Receiver {
	types := make([]*cqltype.Type, len(r.columns))
	for i, column := range r.columns {
		types[i] = column.Type
	}
	return term.Receiver{Name: prefix + "(" + strings.Join(schema.ColumnNames(r.columns), ",") + ")", Type: cqltype.TupleOf(types...)}
}

func (r *restriction) bindIn(relation *ast.Relation, receivers []term.Receiver, binder *term.Binder) (err error) {
	if len(relation.Values) != 1 {
		r.form = inList
	}
	if relation.Value != nil {
		list := receivers[0].In()
		if r.parenthesized {
			list = r.tupleReceiver("in")
			list.Type = cqltype.ListOf(list.Type)
		}
		r.choicesMarker, err = binder.Bind(relation.Value, list)
		return err
	}
	r.choices = make([]tuple, len(relation.Values))
	for i, value := range relation.Values {
		if r.choices[i], err = r.bindTuple(value, receivers, binder); err != nil {
			return err
		}
	}
	return nil
}

func (r *restriction) bindMember(relation *ast.Relation, collection term.Receiver, binder *term.Binder) (err error) {
	m, receiver := member{op: relation.Op}, collection.Value()
	if relation.Op == ast.ContainsKey {
		receiver = collection.Key()
	}
	if relation.Key != nil {
		if m.key, err = binder.Bind(relation.Key, collection.Key()); err != nil {
			return err
		}
	}
	m.value, err = binder.Bind(relation.Value, receiver)
	r.form, r.members = membership, []member{m}
	return err
}
