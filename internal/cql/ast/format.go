package ast

import (
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
)

// writer renders trees, either as CQL that parses back or as error messages show them.
type writer struct {
	strings.Builder
	parsable bool
}

type node interface{ write(w *writer) }

func render(n node, parsable bool) string {
	w := writer{parsable: parsable}
	n.write(&w)
	return w.String()
}

// CQL returns text that parses back to the same expression.
func CQL(e Expr) string { return render(e, true) }

// put writes strings as they are, and nodes.
func (w *writer) put(parts ...any) {
	for _, part := range parts {
		switch part := part.(type) {
		case string:
			w.WriteString(part)
		case node:
			part.write(w)
		}
	}
}

func (w *writer) name(name string) string {
	if w.parsable {
		return cqltype.QuoteName(name)
	}
	return name
}

func (w *writer) qualified(n Name) string {
	if n.Keyspace == "" {
		return w.name(n.Name)
	}
	return w.name(n.Keyspace) + "." + w.name(n.Name)
}

// each writes count items, with commas between them, inside brackets.
func (w *writer) each(opening string, count int, closing string, item func(i int)) {
	w.WriteString(opening)
	for i := range count {
		if i > 0 {
			w.WriteString(", ")
		}
		item(i)
	}
	w.WriteString(closing)
}

func (w *writer) list(opening string, elems []Expr, closing string) {
	w.each(opening, len(elems), closing, func(i int) { elems[i].write(w) })
}

func (e *Literal) write(w *writer) {
	switch {
	case e.Kind != String:
		w.put(e.Text)
	case w.parsable:
		w.put(cqltype.QuoteString(e.Text))
	default:
		w.put("'", e.Text, "'")
	}
}

func (e *Marker) write(w *writer) {
	if e.Name == "" || !w.parsable {
		w.put("?")
		return
	}
	w.put(":", w.name(e.Name))
}

func (e *Map) write(w *writer) {
	w.each("{", len(e.Keys), "}", func(i int) { w.put(e.Keys[i], ": ", e.Values[i]) })
}

func (e *UserValue) write(w *writer) {
	w.each("{", len(e.Fields), "}", func(i int) { w.put(w.name(e.Fields[i]), ": ", e.Values[i]) })
}

func (e *Call) write(w *writer) {
	name := w.qualified(e.Name)
	if e.Name == (Name{Name: "token"}) {
		name = e.Name.Name
	}
	w.list(name+"(", e.Args, ")")
}

func (e *Negation) write(w *writer) {
	w.put("-")
	if w.parsable {
		w.put(" ") // Two minus signs in a row would open a comment.
	}
	w.put(e.Operand)
}

func (e *Slice) write(w *writer) {
	if w.parsable {
		w.put(e.Of, "[", e.From, " .. ", e.To, "]")
		return
	}
	w.put(e.Of, "[", e.From, "..", e.To, "]")
}

func (e *Null) write(w *writer)         { w.put("NULL") }
func (e *List) write(w *writer)         { w.list("[", e.Elems, "]") }
func (e *Set) write(w *writer)          { w.list("{", e.Elems, "}") }
func (e *Tuple) write(w *writer)        { w.list("(", e.Elems, ")") }
func (e *Arithmetic) write(w *writer)   { w.put(e.Left, " ", string(rune(e.Op)), " ", e.Right) }
func (e *TypeHint) write(w *writer)     { w.put("(", e.Type, ")", e.Operand) }
func (e *Cast) write(w *writer)         { w.put("cast(", e.Operand, " as ", e.Type, ")") }
func (e *Column) write(w *writer)       { w.put(w.name(e.Name)) }
func (e *Element) write(w *writer)      { w.put(e.Of, "[", e.Key, "]") }
func (e *Field) write(w *writer)        { w.put(e.Of, ".", w.name(e.Name)) }
func (e *CellProperty) write(w *writer) { w.put(e.Function, "(", e.Of, ")") }
func (e *CountRows) write(w *writer)    { w.put("count(*)") }

func (e *Literal) String() string      { return render(e, false) }
func (e *Null) String() string         { return render(e, false) }
func (e *Marker) String() string       { return render(e, false) }
func (e *List) String() string         { return render(e, false) }
func (e *Set) String() string          { return render(e, false) }
func (e *Map) String() string          { return render(e, false) }
func (e *UserValue) String() string    { return render(e, false) }
func (e *Tuple) String() string        { return render(e, false) }
func (e *Call) String() string         { return render(e, false) }
func (e *Arithmetic) String() string   { return render(e, false) }
func (e *Negation) String() string     { return render(e, false) }
func (e *TypeHint) String() string     { return render(e, false) }
func (e *Cast) String() string         { return render(e, false) }
func (e *Column) String() string       { return render(e, false) }
func (e *Element) String() string      { return render(e, false) }
func (e *Slice) String() string        { return render(e, false) }
func (e *Field) String() string        { return render(e, false) }
func (e *CellProperty) String() string { return render(e, false) }
func (e *CountRows) String() string    { return render(e, false) }
func (t *Type) String() string         { return render(t, false) }

func (t *Type) write(w *writer) {
	if t.Frozen {
		w.put("frozen<")
		defer w.put(">")
	}
	switch t.Kind {
	case NativeType:
		w.put(t.Name.Name)
	case UserType:
		w.put(w.qualified(t.Name))
	case CustomType:
		w.put(cqltype.QuoteString(t.Name.Name))
	case VectorType:
		w.put("vector<", t.Elems[0], ", ", strconv.Itoa(t.Dimension), ">")
	default:
		opening := [...]string{ListType: "list<", SetType: "set<", MapType: "map<", TupleType: "tuple<"}[t.Kind]
		w.each(opening, len(t.Elems), ">", func(i int) { t.Elems[i].write(w) })
	}
}

// String returns the relation as CQL that parses back.
func (r *Relation) String() string { return render(r, true) }

func (r *Relation) write(w *writer) {
	column := func(i int) { w.put(w.name(r.Columns[i])) }
	switch r.Kind {
	case IndexExpression:
		w.put("expr(", w.qualified(r.Index), ", ", r.Value, ")")
		return
	case TokenRelation:
		w.each("token(", len(r.Columns), ")", column)
	case TupleRelation:
		w.each("(", len(r.Columns), ")", column)
	default:
		column(0)
	}
	if r.Key != nil {
		w.put("[", r.Key, "]")
	}
	w.put(" ", r.Op.String(), " ")
	if r.Value == nil {
		w.list("(", r.Values, ")")
		return
	}
	w.put(r.Value)
}

// FormatWhere returns the relations joined by AND, as CQL that parses back.
func FormatWhere(relations []Relation) string {
	parts := make([]string, len(relations))
	for i := range relations {
		parts[i] = relations[i].String()
	}
	return strings.Join(parts, " AND ")
}
