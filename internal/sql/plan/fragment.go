package plan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/tree"
)

// Fragment is the part of a query that each replica runs on its own tablets of one table. The query then reads the rows of all
// replicas in place of the table. A fragment's statements are in the Internal dialect.
type Fragment struct {
	// Conditions, Groups, Aggregates, Order and Limit make up the statement. They name columns by Reference.names.
	Conditions []tree.Node
	Groups     []tree.Node
	Aggregates []tree.Node
	Order      []tree.Node
	// Limit is negative if there is none.
	Limit int64

	reference *Reference
	// finish is the SELECT that makes the query's result out of partial aggregates.
	finish tree.Node
}

// IsAggregated reports whether the fragment returns groups and partial aggregates, and not the table's columns.
func (f *Fragment) IsAggregated() bool { return f.finish != nil }

// Split returns the fragments that could serve a reference, the one that leaves the least to be sent first. The last one always
// can; an aggregated one can if its statement binds. isScalar tells the functions that are known to be neither aggregate nor volatile.
func (p *Plan) Split(r *Reference, isScalar func(function string) bool) []*Fragment {
	s := &splitter{scope: r.scope, reference: r, isScalar: isScalar}
	plain := &Fragment{reference: r, Limit: -1}
	all := s.query["sample"] == nil
	for _, c := range s.conditions {
		moved, ok := s.localize(c.expression)
		own := slices.IndexFunc(c.items, func(i *item) bool { return i.reference == r && !i.optional && !i.rigid && !i.hidden })
		if ok = ok && own >= 0; ok && hasClass(moved, "COLUMN_REF") {
			plain.Conditions = append(plain.Conditions, moved)
		} else {
			all = false
		}
	}
	if !all || len(s.items) > 1 || s.items[0].rigid || s.query["qualify"] != nil || hasClass(s.query, "WINDOW") {
		return []*Fragment{plain}
	}
	aggregated := *plain
	if s.splitAggregates(&aggregated) {
		return []*Fragment{&aggregated, plain}
	}
	s.splitTop(plain)
	return []*Fragment{plain}
}

// Statement returns what a replica runs. columns picks from the table's, or from an aggregated fragment's groups and aggregates.
func (f *Fragment) Statement(columns []int) tree.Node {
	var list []tree.Node
	for _, column := range columns {
		if f.IsAggregated() {
			list = append(list, f.Outputs()[column])
		} else {
			list = append(list, tree.Column(exactName(f.reference.names[column])))
		}
	}
	statement := tree.Select(list, tree.Table(f.reference.Table.Keyspace, f.reference.Table.Name), tree.And(f.Conditions...))
	query := statement.Child("node")
	setGroups(query, f.Groups)
	var modifiers []tree.Node
	if len(f.Order) > 0 {
		modifiers = append(modifiers, tree.Node{"type": "ORDER_MODIFIER", "orders": tree.List(f.Order...)})
	}
	if f.Limit >= 0 {
		modifiers = append(modifiers, tree.Node{"type": "LIMIT_MODIFIER", "limit": tree.Integer(f.Limit)})
	}
	query["modifiers"] = tree.List(modifiers...)
	return statement.Clone()
}

// Outputs returns the groups and then the aggregates.
func (f *Fragment) Outputs() []tree.Node { return slices.Concat(f.Groups, f.Aggregates) }

func partName(i int) string { return fmt.Sprint("part#", i) }

func setGroups(query tree.Node, groups []tree.Node) {
	delete(query, "group_expressions")
	delete(query, "group_sets")
	if len(groups) > 0 {
		set := make([]any, len(groups))
		for i := range set {
			set[i] = json.Number(strconv.Itoa(i))
		}
		query["group_expressions"], query["group_sets"] = tree.List(groups...), []any{set}
	}
}

// ReadAggregates makes the query finish an aggregated fragment, whose rows are the request's index-th input. It returns the
// columns of the input, given the types and shapes of the fragment's outputs.
func (p *Plan) ReadAggregates(f *Fragment, index int, outputs []sqltype.Column, shapes []sqltype.Shape) []ipc.InputColumn {
	columns := make([]ipc.InputColumn, len(outputs))
	for i := range columns {
		columns[i].Name, columns[i].Type, columns[i].Shape = partName(i), outputs[i].Type, shapes[i]
	}
	// The scope keeps the old SELECT, from which the names and types of the result follow.
	s := f.reference.scope
	query := s.query
	s.query = query.Shallow()
	f.finish["from_table"] = scanOf(index)
	query.Replace(f.finish)
	return columns
}

// splitter works on the SELECT whose FROM clause holds a reference.
type splitter struct {
	*scope
	reference *Reference
	isScalar  func(string) bool
}

// localize returns a copy of an expression for a replica, unless it has more in it than scalar functions of the table's columns.
// Equal expressions have equal copies.
func (s *splitter) localize(expression tree.Node) (moved tree.Node, ok bool) {
	moved, ok = expression.Shallow().Clone(), isSelfContained(expression)
	moved.Walk(func(n tree.Node) bool {
		delete(n, "query_location")
		delete(n, "query_location_length")
		if column := s.find(n); column.reference == s.reference && len(column.via) == 1 {
			n["column_names"] = tree.List(exactName(s.reference.names[column.column]))
		} else if n.Class() == "COLUMN_REF" || n.Class() == "FUNCTION" && !s.isScalar(n.Name()) || n.Type() == "GROUPING_FUNCTION" {
			ok = false
		}
		return ok
	})
	return moved, ok
}

// selected returns the entry of the select list that a position or an alias in GROUP BY or ORDER BY stands for, or else nil.
func (s *splitter) selected(expression tree.Node) tree.Node {
	kind, text := expression.Literal()
	if position, _ := strconv.Atoi(text); kind == "INTEGER" && position >= 1 && position <= len(s.outputs) {
		return s.outputs[position-1].source()
	} else if o, ok := named(s.outputs, expression.Name()); ok && expression.Class() == "COLUMN_REF" && len(expression.Path()) == 1 {
		return o.source()
	}
	return nil
}

// source returns the expression of a SELECT's output.
func (o output) source() tree.Node {
	if o.expression != nil {
		return o.expression
	}
	return tree.Column(o.name)
}

// splitTop lets each replica stop at the rows that could be among the first.
func (s *splitter) splitTop(f *Fragment) {
	limit := modifier(s.query, "LIMIT_MODIFIER")
	count, hasCount := integer(limit.Child("limit"))
	offset, hasOffset := integer(limit.Child("offset"))
	if !hasCount || !hasOffset && limit["offset"] != nil || limit.Text("limit_type") == "PERCENTAGE" || !s.complete ||
		modifier(s.query, "DISTINCT_MODIFIER") != nil || s.query["group_sets"] != nil || s.query["having"] != nil ||
		s.query.Text("aggregate_handling") != "STANDARD_HANDLING" {
		return
	}
	for _, o := range s.outputs {
		if _, ok := s.localize(o.source()); !ok {
			return
		}
	}
	var order []tree.Node
	for _, term := range modifier(s.query, "ORDER_MODIFIER").Children("orders") {
		expression := term.Child("expression")
		if entry := s.selected(expression); entry != nil {
			expression = entry
		}
		moved, ok := s.localize(expression)
		if !ok || !hasClass(moved, "COLUMN_REF") {
			return
		}
		order = append(order, tree.Node{"type": term["type"], "null_order": term["null_order"], "expression": moved})
	}
	f.Order, f.Limit = order, count+offset
}

// integer reads a count of rows, which is in a cast if it was a marker.
func integer(expression tree.Node) (int64, bool) {
	if expression.Class() == "CAST" {
		expression = expression.Child("child")
	}
	_, text := expression.Literal()
	n, err := strconv.ParseUint(text, 10, 62)
	return int64(n), err == nil
}
