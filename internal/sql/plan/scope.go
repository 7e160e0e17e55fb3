package plan

import (
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/tree"
)

// scope is one SELECT and what its FROM clause brings into view.
//
// It follows columns back to their tables as far as that is plain. DuckDB has the last word on what a name means, so whatever is
// not certain here is simply left alone.
type scope struct {
	query tree.Node
	items []*item
	// conditions are those of joins.
	conditions []condition
	// mergesColumns says that USING or NATURAL leaves some columns out of a star.
	mergesColumns bool

	outputs []output
	// complete says that outputs has one entry for each column of the result, in order.
	complete bool
}

// item is a table, subquery or function in a FROM clause.
type item struct {
	keyspace, alias string
	// columns are those that are known.
	columns   []output
	reference *Reference
	cte       *cte
	// optional is set if an outer join may put nulls in place of the item's rows.
	optional bool
	// rigid is set if dropping some of the item's rows could change which of the others appear, as in a sample or an ASOF join.
	rigid bool
	// hidden is set on the right of a SEMI or ANTI join.
	hidden bool
}

// output is a column of an item or of a SELECT.
type output struct {
	name string
	// reference and column are set if the values come unchanged from a table.
	reference *Reference
	column    int
	// via lists the items that they pass through. blocked is set if they also pass a LIMIT, a window or the like.
	via     []*item
	blocked bool
	// expression is the entry in the select list, unless a star gave the column.
	expression tree.Node
}

func (o output) columnType() *cqltype.Type { return o.reference.Columns[o.column].Type }

// is reports whether the output is a table's column of the given kind.
func (o output) is(kind cqltype.Kind) bool { return o.reference != nil && o.columnType().Kind == kind }

// takesFilters reports whether a condition that rejects null can move from the output down to its table.
func (o output) takesFilters() bool {
	return o.reference != nil && !o.blocked &&
		!slices.ContainsFunc(o.via, func(i *item) bool { return i.rigid || i.cte != nil && i.cte.uses > 1 })
}

// condition is a conjunct that the rows of some items must meet.
type condition struct {
	expression tree.Node
	items      []*item
}

func (s *scope) add(from tree.Node, added *item) {
	added.alias, added.rigid = from.Text("alias"), from.Child("sample") != nil
	added.columns = slices.Clone(added.columns)
	for i := range added.columns {
		added.columns[i].via = append(slices.Clip(added.columns[i].via), added)
	}
	s.items = append(s.items, added)
}

func (s *scope) addJoin(join tree.Node, left, right []*item) {
	kind, manner := join.Text("join_type"), join.Text("ref_type")
	s.mergesColumns = s.mergesColumns || manner == "NATURAL" || len(join.Texts("using_columns")) > 0
	plain := slices.Contains([]string{"REGULAR", "NATURAL", "CROSS"}, manner) && join.Child("sample") == nil && join.Text("alias") == "" &&
		slices.Contains([]string{"INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"}, kind)
	for _, i := range left {
		i.optional, i.rigid = i.optional || kind == "RIGHT" || kind == "FULL", i.rigid || !plain
	}
	for _, i := range right {
		i.optional, i.rigid = i.optional || kind == "LEFT" || kind == "FULL", i.rigid || !plain
		i.hidden = i.hidden || kind == "SEMI" || kind == "ANTI"
	}
	restricted := map[string][]*item{"INNER": slices.Concat(left, right), "LEFT": slices.Clone(right), "RIGHT": slices.Clone(left)}[kind]
	for _, expression := range join.Child("condition").Conjuncts() {
		s.conditions = append(s.conditions, condition{expression, restricted})
	}
	for _, name := range join.Texts("using_columns") {
		if len(left) == 1 && len(right) == 1 {
			equal := tree.Compare(tree.Column(left[0].alias, name), "COMPARE_EQUAL", tree.Column(right[0].alias, name))
			s.conditions = append(s.conditions, condition{equal, restricted})
		}
	}
}

// find returns the column that an expression names, or the zero output.
func (s *scope) find(expression tree.Node) (found output) {
	if s == nil || expression.Class() != "COLUMN_REF" {
		return found
	}
	path, matches := expression.Path(), 0
	for _, i := range s.items {
		if i.hidden || len(path) > 2 || len(path) == 2 && !strings.EqualFold(path[0], i.alias) {
			continue
		}
		if column, ok := named(i.columns, path[len(path)-1]); ok {
			if matches++; matches == 1 {
				found = column
			} else if i.optional && found.via[len(found.via)-1].optional || found.reference == nil || !column.is(found.columnType().Kind) {
				return output{} // A join has merged two columns into something that is neither.
			}
		}
	}
	return found
}

// named prefers a match in letter case.
func named(columns []output, name string) (output, bool) {
	i := slices.IndexFunc(columns, func(o output) bool { return exactName(o.name) == name || o.name == name })
	if i < 0 {
		i = slices.IndexFunc(columns, func(o output) bool { return strings.EqualFold(o.name, name) })
	}
	if i < 0 {
		return output{}, false
	}
	return columns[i], true
}

// walk visits the expressions of the SELECT and of its joins, but does not enter subqueries or lambdas.
func (s *scope) walk(visit func(tree.Node) bool) {
	guarded := func(n tree.Node) bool {
		return !slices.Contains(queryNodes, n.Type()) && n.Class() != "LAMBDA" && (n.Class() == "" || visit(n))
	}
	s.query.Each(func(n tree.Node) { n.Walk(guarded) })
}

func isPlainStar(n tree.Node) bool {
	for _, key := range []string{"exclude_list", "qualified_exclude_list", "replace_list", "rename_list", "expr"} {
		if n[key] != nil {
			return false
		}
	}
	return n.Class() == "STAR" && !n.Flag("columns")
}

func hasClass(n tree.Node, classes ...string) bool {
	return n.Any(func(part tree.Node) bool { return slices.Contains(classes, part.Class()) })
}

func (s *scope) findOutputs() {
	s.complete = true
	for _, expression := range s.query.Children("select_list") {
		if isPlainStar(expression) {
			s.expandStar(expression.Text("relation_name"))
			continue
		}
		if expression.Any(func(n tree.Node) bool { return n.Class() == "STAR" || n.Name() == "unnest" }) {
			s.complete = false
			continue
		}
		o := s.find(expression)
		if alias := expression.Text("alias"); alias != "" {
			o.name = alias
		} else if o.reference == nil && expression.Class() == "COLUMN_REF" {
			o.name = expression.Name()
		}
		o.expression = expression
		s.outputs = append(s.outputs, o)
	}
}

func (s *scope) expandStar(alias string) {
	for _, i := range s.items {
		if !i.hidden && (alias == "" || strings.EqualFold(alias, i.alias)) {
			s.outputs = append(s.outputs, i.columns...)
			s.complete = s.complete && i.reference != nil && !s.mergesColumns
		}
	}
}

// exports returns the columns that a SELECT gives to the query around it.
func (s *scope) exports(names []string) []output {
	if s == nil || !s.complete && (len(names) > 0 || !s.hasOnlyPlainOutputs()) {
		return nil
	}
	_, hasSample := s.query["sample"]
	blocked := hasSample || len(listOf(s.query, "group_sets")) > 1 || hasClass(s.query, "WINDOW") ||
		slices.ContainsFunc(s.query.Children("modifiers"), func(m tree.Node) bool {
			return m.Type() != "ORDER_MODIFIER" && (m.Type() != "DISTINCT_MODIFIER" || m["distinct_on_targets"] != nil)
		})
	exported := renamed(s.outputs, names)
	for i := range exported {
		exported[i].blocked, exported[i].expression = exported[i].blocked || blocked, nil
	}
	return exported
}

// hasOnlyPlainOutputs reports whether no unknown output can take the name of a known one.
func (s *scope) hasOnlyPlainOutputs() bool {
	list := s.query.Children("select_list")
	return len(list) == 1 && isPlainStar(list[0]) && len(s.items) == 1
}

func listOf(n tree.Node, key string) []any {
	list, _ := n[key].([]any)
	return list
}

func renamed(columns []output, names []string) []output {
	columns = slices.Clone(columns)
	for i := range min(len(columns), len(names)) {
		columns[i].name = names[i]
	}
	return columns
}

// output returns what is known of the i-th of a result's columns.
func (s *scope) output(i int, name string, count int) (o output) {
	if s != nil && s.complete && len(s.outputs) == count {
		return s.outputs[i]
	} else if s != nil && s.hasOnlyPlainOutputs() {
		o, _ = named(s.outputs, name)
	}
	return o
}
