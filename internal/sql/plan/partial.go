package plan

import (
	"reflect"
	"slices"

	"github.com/mantodb/manto/internal/sql/tree"
)

// mergers gives, for each aggregate that can be computed in parts, the one that combines them. avg goes by sum and count.
var mergers = map[string]string{
	"count_star": "sum", "count": "sum", "sum": "sum", "min": "min", "max": "max", "bool_and": "bool_and", "bool_or": "bool_or",
	"bit_and": "bit_and", "bit_or": "bit_or", "bit_xor": "bit_xor", "any_value": "any_value", "kahan_sum": "kahan_sum",
}

// splitAggregates fills in a fragment's groups and aggregates, and the SELECT that finishes them. It reports whether that was possible.
func (s *splitter) splitAggregates(f *Fragment) bool {
	if !s.complete || len(listOf(s.query, "group_sets")) > 1 || !s.findGroups(f) {
		return false
	}
	finish := s.query.Shallow()
	delete(finish, "where_clause")
	var groups []tree.Node
	for i := range f.Groups {
		groups = append(groups, tree.Column(partName(i)))
	}
	setGroups(finish, groups)
	finish["aggregate_handling"] = "STANDARD_HANDLING"
	ok := true
	translate := func(expression tree.Node) tree.Node {
		translated := expression.Clone()
		ok = ok && s.overParts(f, translated)
		return translated
	}
	var list []tree.Node
	for _, o := range s.outputs {
		list = append(list, translate(o.source()).As(o.name))
	}
	if finish["select_list"] = tree.List(list...); s.query["having"] != nil {
		finish["having"] = translate(s.query.Child("having"))
	}
	finish["modifiers"] = tree.Node{"modifiers": s.query["modifiers"]}.Clone()["modifiers"]
	for _, m := range finish.Children("modifiers") {
		ok = ok && m["distinct_on_targets"] == nil
		for _, term := range m.Children("orders") {
			if expression := term.Child("expression"); s.selected(expression) == nil && expression.Class() != "STAR" {
				term["expression"] = translate(expression)
			}
		}
	}
	if finish["modifiers"] == nil {
		delete(finish, "modifiers")
	}
	f.finish = finish
	return ok && len(f.Outputs()) > 0
}

func (s *splitter) findGroups(f *Fragment) bool {
	groups := s.query.Children("group_expressions")
	isDistinct := modifier(s.query, "DISTINCT_MODIFIER") != nil && s.query["group_sets"] == nil && s.query["having"] == nil
	if s.query.Text("aggregate_handling") == "FORCE_AGGREGATES" || isDistinct { // GROUP BY ALL, or what comes to the same.
		for _, o := range s.outputs {
			if _, ok := s.localize(o.source()); ok && hasClass(o.source(), "COLUMN_REF") {
				groups = append(groups, o.source())
			} else if isDistinct && !ok {
				return false
			}
		}
	}
	for _, group := range groups {
		if entry := s.selected(group); entry != nil && s.find(group).reference == nil {
			group = entry
		}
		moved, ok := s.localize(group)
		if !ok || !hasClass(moved, "COLUMN_REF") {
			return false
		}
		include(&f.Groups, moved)
	}
	return true
}

// include returns the place of an expression in a list, to which it is added if it is new.
func include(list *[]tree.Node, expression tree.Node) int {
	if indexOf(*list, expression) < 0 {
		*list = append(*list, expression)
	}
	return indexOf(*list, expression)
}

func indexOf(list []tree.Node, expression tree.Node) int {
	return slices.IndexFunc(list, func(other tree.Node) bool { return reflect.DeepEqual(other, expression) })
}

// overParts rewrites an expression to use the fragment's outputs, and reports whether it needs nothing else.
func (s *splitter) overParts(f *Fragment, expression tree.Node) bool {
	ok := isSelfContained(expression)
	expression.Walk(func(n tree.Node) bool {
		if n.Class() == "" || n.Class() == "TYPE" || !ok {
			return ok
		}
		if moved, isLocal := s.localize(n); isLocal && indexOf(f.Groups, moved) >= 0 {
			n.Replace(tree.Column(partName(indexOf(f.Groups, moved))))
			return false
		}
		if n.Class() == "FUNCTION" && !s.isScalar(n.Name()) {
			ok = s.merge(f, n)
			return false
		}
		ok = n.Class() != "COLUMN_REF" && n.Type() != "GROUPING_FUNCTION"
		return ok
	})
	return ok
}

// merge replaces an aggregate with what combines its parts.
func (s *splitter) merge(f *Fragment, call tree.Node) bool {
	arguments, ok := call.Arguments(), true
	if call.Flag("distinct") || call.Flag("export_state") || len(call.Child("order_bys").Children("orders")) > 0 || len(arguments) > 1 ||
		len(call.Path()) > 1 {
		return false
	}
	if len(arguments) == 1 {
		arguments[0], ok = s.localize(arguments[0])
	}
	filter := call.Child("filter")
	if ok && filter != nil {
		filter, ok = s.localize(filter)
	}
	combined := func(name string) tree.Node {
		part := tree.Call(name, arguments...)
		if filter != nil {
			part["filter"] = filter
		}
		return tree.Call(mergers[name], tree.Column(partName(len(f.Groups)+include(&f.Aggregates, part))))
	}
	switch name := call.Name(); {
	case name == "avg" || name == "mean":
		count := tree.Call("nullif", combined("count"), tree.Integer(0))
		call.Replace(tree.Infix(tree.Cast(combined("sum"), "DOUBLE"), "/", tree.Cast(count, "DOUBLE")))
	case name == "count" || name == "count_star":
		call.Replace(tree.Cast(tree.Operator("OPERATOR_COALESCE", combined(name), tree.Integer(0)), "BIGINT"))
	case mergers[name] != "":
		call.Replace(combined(name))
	default:
		return false
	}
	return ok
}
