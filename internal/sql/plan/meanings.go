package plan

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/tree"
)

// numericScale is the scale of a cast to numeric that names none. DuckDB's own, 3, would round where Postgres does not.
const numericScale = 12

// expand applies the session's rewrite and macros.
func (p *Plan) expand(ctx context.Context, statement tree.Node, depth int) error {
	session := p.options.Session
	if session.Rewrite != nil {
		if err := session.Rewrite(ctx, statement); err != nil {
			return err
		}
	}
	return statement.Rewrite(func(call tree.Node) error {
		if call.Class() != "FUNCTION" {
			return nil
		}
		text := p.macro(call)
		if text == "" {
			return nil
		} else if depth == MaxExpansionDepth {
			return cqlerr.Statef("54001", "calls of %s are nested over %d deep", call.Name(), MaxExpansionDepth)
		}
		body, err := p.options.Parse(ctx, "SELECT "+text)
		if err == nil {
			err = p.expand(ctx, body, depth+1)
		}
		if err != nil {
			return err
		}
		return p.substitute(call, body.Child("node").Children("select_list")[0])
	})
}

func (p *Plan) macro(call tree.Node) (text string) {
	for _, find := range []func(string, int) string{p.options.Session.Macro, p.options.Macro} {
		if text == "" && find != nil {
			text = find(call.Name(), len(call.Arguments()))
		}
	}
	return text
}

func (p *Plan) substitute(call, body tree.Node) error {
	arguments := call.Arguments()
	err := body.Rewrite(func(n tree.Node) error {
		number, _ := strconv.Atoi(n.Text("identifier"))
		if n.Class() != "PARAMETER" || number < 1 || number > len(arguments) {
			return nil
		}
		n.Replace(arguments[number-1].Clone())
		return n.Rewrite(func(tree.Node) error { return p.spend(1) })
	})
	call.Replace(body)
	return err
}

// givePostgresMeanings rewrites what DuckDB's settings do not cover, and what is in the way of pushing filters down.
func (p *Plan) givePostgresMeanings(statement tree.Node) error {
	return statement.Rewrite(func(n tree.Node) error {
		switch element, list := membership(n); {
		case n.Flag(similarKey):
			return rewriteSimilarTo(n)
		case list != nil:
			rewriteMembership(n, element, list)
		case n.Class() == "FUNCTION" || isValueFunction(n):
			p.rewriteCall(n)
		}
		return nil
	})
}

func (p *Plan) rewriteCall(n tree.Node) {
	// A filter is evaluated apart from its query, and a fragment on another node, so the time is fixed beforehand.
	now := func() tree.Node { return tree.Call("make_timestamptz", tree.Integer(p.options.Now.UnixMicro())) }
	arguments := n.Arguments()
	switch name := n.Name(); {
	case len(arguments) == 0 && clockTypes[name] != "":
		n.Replace(tree.Cast(now(), clockTypes[name]))
	case n.Class() == "COLUMN_REF" && (name == "localtime" || name == "current_time"):
		n.Replace(tree.Cast(tree.Cast(now(), "TIMESTAMP"), "TIME"))
	case likeWithEscape[name] != "" && len(arguments) == 2:
		// Postgres escapes with a backslash unless told otherwise, and DuckDB with nothing. Its plain LIKE is the quicker.
		if kind, pattern := arguments[1].Literal(); kind != "STRING" || strings.Contains(pattern, `\`) {
			n.Replace(tree.Call(likeWithEscape[name], arguments[0], arguments[1], tree.String(`\`)))
		}
	case name == "totimestamp" && len(arguments) == 1:
		n.Replace(tree.Cast(arguments[0], "TIMESTAMPTZ"))
	case name == "date_part" && len(arguments) == 2:
		if _, part := arguments[0].Literal(); strings.TrimSuffix(strings.ToLower(part), "s") == "second" {
			micros := tree.Call("date_part", tree.String("microsecond"), arguments[1])
			n.Replace(tree.Infix(tree.Cast(micros, "DOUBLE"), "/", tree.Integer(1e6)))
		}
	}
}

var likeWithEscape = map[string]string{"~~": "like_escape", "!~~": "not_like_escape", "~~*": "ilike_escape", "!~~*": "not_ilike_escape"}

var clockTypes = map[string]string{
	"now": "TIMESTAMPTZ", "current_timestamp": "TIMESTAMPTZ", "get_current_timestamp": "TIMESTAMPTZ", "transaction_timestamp": "TIMESTAMPTZ",
	"current_date": "DATE", "today": "DATE", "localtimestamp": "TIMESTAMP", "current_localtimestamp": "TIMESTAMP",
}

// membership takes apart x IN list and x = ANY (list), as DuckDB parses them. Otherwise it returns nil.
func membership(n tree.Node) (element, list tree.Node) {
	if n.Class() == "FUNCTION" && n.Name() == "contains" && len(n.Arguments()) == 2 {
		return n.Arguments()[1], n.Arguments()[0]
	} else if n.Text("subquery_type") != "ANY" || n.Text("comparison_type") != "COMPARE_EQUAL" {
		return nil, nil
	}
	query := n.Child("subquery").Child("node")
	if selected := query.Children("select_list"); query.Child("from_table").Type() == "EMPTY" && len(query.Children("modifiers")) == 0 &&
		query["where_clause"] == nil && len(selected) == 1 && selected[0].Name() == "unnest" && len(selected[0].Arguments()) == 1 {
		return n.Child("child"), selected[0].Arguments()[0]
	}
	return nil, nil
}

// rewriteMembership turns a search of a written-out list into IN.
func rewriteMembership(n, element, list tree.Node) {
	members := list.Arguments()
	if list.Type() == "ARRAY_CONSTRUCTOR" {
		members = list.Children("children")
	} else if list.Name() != "list_value" {
		return
	}
	if len(members) > 0 {
		n.Replace(tree.Operator("COMPARE_IN", append([]tree.Node{element}, members...)...))
	}
}

// rewriteCasts gives float and numeric their meanings in Postgres, once names are resolved.
func (p *Plan) rewriteCasts() {
	for _, s := range p.scopes {
		s.walk(func(n tree.Node) bool {
			if column := s.find(n.Child("child")); isPlainNumeric(n) && column.is(cqltype.KindDecimal) {
				// It stays an expression: a bare column would be taken for one that is only handed on.
				n.Replace(tree.Operator("OPERATOR_COALESCE", n.Child("child"), tree.Null()))
			} else if isPlainNumeric(n) && column.reference != nil && column.columnType().IsInteger() {
				n["type_expr"] = decimalType(sqltype.MaxWidth, 0)
			}
			return true
		})
	}
	p.Statement.Walk(func(n tree.Node) bool {
		// The parser gives real and float one name, but keeps the length of what was written.
		target := n.Child("type_expr")
		if p.options.Dialect == Postgres && target.Name() == "float" && target["query_location_length"] == json.Number("5") {
			n["type_expr"] = tree.TypeName("DOUBLE")
		} else if isPlainNumeric(n) {
			n["type_expr"] = decimalType(sqltype.MaxWidth, numericScale)
			if exact := numberIn(n.Child("child")); exact != nil {
				n.Replace(exact)
			}
		}
		return true
	})
}

func isPlainNumeric(cast tree.Node) bool {
	target := cast.Child("type_expr")
	return (target.Name() == "decimal" || target.Name() == "numeric") && len(target.Children("children")) == 0
}

// numberIn returns a constant, quoted or not, as a decimal with its own scale. It returns nil for what is no such number.
func numberIn(constant tree.Node) tree.Node {
	_, text := constant.Literal()
	number, err := cqltype.ParseDecimal(strings.TrimSpace(text))
	if err != nil {
		return nil
	}
	exact, _ := literal(number.Encode(), cqltype.Decimal)
	return exact
}

func decimalType(width, scale int) tree.Node {
	return tree.TypeName("DECIMAL", tree.Integer(int64(width)), tree.Integer(int64(scale)))
}
