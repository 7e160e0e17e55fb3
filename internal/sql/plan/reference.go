package plan

import (
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/tree"
	"github.com/mantodb/manto/internal/token"
)

// Reference is one use of a table or source in a statement.
type Reference struct {
	*Relation
	Columns []sqltype.Column

	node  tree.Node
	scope *scope
	// names are those by which DuckDB knows the columns.
	names       []string
	named       []bool
	comparisons []comparison
	shapes      []sqltype.Shape
	// verbatim marks the columns that DuckDB only hands on, as blobs.
	verbatim map[int]bool
}

func (r *Reference) outputs() []output {
	outputs := make([]output, len(r.names))
	for i, name := range r.names {
		outputs[i] = output{name: name, reference: r, column: i}
	}
	return inStarOrder(r, outputs)
}

// inStarOrder takes something for each column of a reference, by ordinal, and puts that in the order of SELECT *.
func inStarOrder[T any](r *Reference, byOrdinal []T) []T {
	if r.Table == nil {
		return byOrdinal
	}
	ordered := make([]T, len(byOrdinal))
	for i, column := range r.Table.DeclaredOrder() {
		ordered[i] = byOrdinal[column.Ordinal]
	}
	return ordered
}

// ReadInput makes the reference read the request's index-th input, and returns the columns that the input must have.
func (p *Plan) ReadInput(r *Reference, index int, shapes []sqltype.Shape) []ipc.InputColumn {
	r.shapes, r.verbatim = shapes, p.onlyHandedOn(r)
	columns := make([]ipc.InputColumn, len(r.Columns))
	for i, column := range r.Columns {
		if columns[i].Name, columns[i].Type, columns[i].Shape = r.names[i], column.Type, shapes[i]; r.verbatim[i] {
			columns[i].Type = cqltype.Blob
		}
	}
	p.read(r, scanOf(index), r.names, nil)
	return columns
}

func scanOf(input int) tree.Node {
	return tree.TableFunction(tree.Call(ipc.ScanFunction, tree.Integer(int64(input))))
}

// Copy names a column copy in the worker.
type Copy struct {
	Table string
	// Columns and Shapes go by the ordinals of the table's columns.
	Columns []string
	Shapes  []sqltype.Shape
	Token   string
	// Losses tells one state of the table from another that lacks some of its rows.
	Losses int
}

// ReadCopy makes the reference read the rows of a column copy that lie in some token ranges, which are in order and apart.
func (p *Plan) ReadCopy(r *Reference, source Copy, ranges []token.Range) {
	r.shapes = source.Shapes
	var where tree.Node
	if len(ranges) != 1 || ranges[0] != token.All {
		where = within(tree.Column(source.Token), ranges)
	}
	p.read(r, tree.Table(source.Table), source.Columns, where)
}

// within searches the ranges by halves, so that a node with hundreds of them pays for only a few comparisons a row.
func within(column tree.Node, ranges []token.Range) tree.Node {
	atMost := func(limit token.Token) tree.Node {
		return tree.Compare(column, "COMPARE_LESSTHANOREQUALTO", tree.Integer(int64(limit)))
	}
	if half := len(ranges) / 2; half > 0 {
		return tree.Case(atMost(ranges[half].Start), within(column, ranges[:half]), within(column, ranges[half:]))
	}
	return tree.And(tree.Compare(column, "COMPARE_GREATERTHAN", tree.Integer(int64(ranges[0].Start))), atMost(ranges[0].End))
}

func (p *Plan) read(r *Reference, from tree.Node, stored []string, where tree.Node) {
	list := make([]tree.Node, len(stored))
	for i, name := range stored {
		list[i] = tree.Column(name)
		// A product of narrow decimals stays narrow in DuckDB, and may overflow.
		if p.multiplies && r.Columns[i].Type.Kind == cqltype.KindDecimal && r.shapes[i].Width() == sqltype.NarrowWidth && !r.verbatim[i] {
			list[i] = tree.CastTo(list[i], decimalType(sqltype.MaxWidth, r.shapes[i].Scale))
		}
		list[i].As(r.names[i])
	}
	replaceTable(r.node, tree.Subquery(tree.Select(inStarOrder(r, list), from, where)))
}

// onlyHandedOn finds the shaped columns that a streaming query selects and does nothing else with. Passing those through as bytes
// keeps each value's own scale, and means that no late value can be found not to fit once the client has had the first rows.
func (p *Plan) onlyHandedOn(r *Reference) map[int]bool {
	s := r.scope
	if s != p.top || len(s.items) != 1 || !s.complete || s.query["group_expressions"] != nil ||
		s.query.Text("aggregate_handling") != "STANDARD_HANDLING" ||
		slices.ContainsFunc(s.query.Children("modifiers"), func(m tree.Node) bool { return m.Type() != "LIMIT_MODIFIER" }) {
		return nil
	}
	rest := s.query.Shallow()
	rest["select_list"] = tree.List(slices.DeleteFunc(s.query.Children("select_list"), func(n tree.Node) bool {
		return isPlainStar(n) || s.find(n).reference != nil
	})...)
	used, known := s.columnsUsed(rest, r)
	verbatim := map[int]bool{}
	for _, o := range s.outputs {
		if known && o.reference == r && sqltype.HasShape(o.columnType()) && !slices.Contains(used, o.column) {
			verbatim[o.column] = true
		}
	}
	return verbatim
}

// columnsUsed lists the columns of a reference that are named under a node. It is not known if anything there might use others.
func (s *scope) columnsUsed(parent tree.Node, r *Reference) (used []int, known bool) {
	known = !hasClass(parent, "SUBQUERY", "STAR", "POSITIONAL_REFERENCE", "LAMBDA")
	parent.Walk(func(n tree.Node) bool {
		if column := s.find(n); column.reference == r {
			used = append(used, column.column)
		} else if n.Class() == "COLUMN_REF" && column.reference == nil {
			known = false
		}
		return true
	})
	return used, known
}

// Named lists the columns that the statement mentions, or that its outermost star selects.
func (r *Reference) Named() (columns []int) {
	for i, named := range r.named {
		if named {
			columns = append(columns, i)
		}
	}
	return columns
}

func (s *scope) noteNamedColumns(isTop bool) {
	note := func(o output) {
		if o.reference != nil {
			o.reference.named[o.column] = true
		}
	}
	visit := func(n tree.Node) bool {
		note(s.find(n))
		return true
	}
	s.walk(visit)
	for _, c := range s.conditions {
		c.expression.Walk(visit)
	}
	for _, o := range s.outputs {
		if isTop {
			note(o)
		}
	}
}

var (
	// calendarFunctions give the same answer for a TIMESTAMPTZ in UTC as for its TIMESTAMP, which is several times quicker.
	calendarFunctions = []string{
		"year", "quarter", "month", "week", "day", "dayofmonth", "dayofweek", "isodow", "dayofyear", "hour", "minute", "monthname", "dayname",
	}
	calendarParts = []string{"year", "quarter", "month", "week", "day", "dow", "isodow", "doy", "hour", "minute", "second", "microsecond"}
)

// Finish returns the tree for the worker, once every reference has been given its rows.
func (p *Plan) Finish() tree.Node {
	if zone := p.options.Session.TimeZone; zone == "" || zone == "UTC" || zone == "Etc/UTC" {
		for _, s := range p.scopes {
			s.walk(s.skipCalendar)
		}
	}
	return p.Statement
}

func (s *scope) skipCalendar(n tree.Node) bool {
	arguments, part := n.Arguments(), ""
	if len(arguments) == 2 {
		_, part = arguments[0].Literal()
	}
	var subject tree.Node
	switch name := n.Name(); {
	case n.Class() == "CAST" && (n.Child("type_expr").Name() == "date" || n.Child("type_expr").Name() == "timestamp"):
		subject = n.Child("child")
	case n.Class() != "FUNCTION":
	case len(arguments) == 1 && slices.Contains(calendarFunctions, name):
		subject = arguments[0]
	case (name == "date_part" || name == "date_trunc") && slices.Contains(calendarParts, strings.ToLower(part)):
		subject = arguments[1]
	}
	column := s.find(subject)
	if !column.is(cqltype.KindTimestamp) || column.reference.shapes == nil || column.reference.shapes[column.column].Far {
		return true
	}
	if subject.Replace(tree.Call(ipc.ToUTCFunction, subject.Shallow())); n.Name() == "date_trunc" {
		n.Replace(tree.Call(ipc.FromUTCFunction, n.Shallow()))
	}
	return false
}
