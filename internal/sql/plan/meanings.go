package plan

import (
	"context"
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
func (p *Plan) givePostgresMeanings(statement tree.Node) {
	_ = statement.Rewrite(func(n tree.Node) error {
		switch element, list := membership(n); {
		case list != nil:
			rewriteMembership(n, element, list)
		case n.Class() == "FUNCTION" || isValueFunction(n):
			p.rewriteCall(n)
		case n.Class() == "CAST":
			rewriteNumeric(n)
		}
		return nil
	})
}

func (p *Plan) rewriteCall(n tree.Node) {
	arguments := n.Arguments()
	switch name := n.Name(); {
	case len(arguments) == 0 && clockTypes[name] != "":
		// A filter is evaluated apart from its query, and a fragment on another node, so the time is fixed beforehand.
		now, _ := literal(cqltype.EncodeBigint(p.options.Now.UnixMicro()), sqltype.TimestampTZ)
		n.Replace(tree.Cast(now, clockTypes[name]))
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

func rewriteNumeric(cast tree.Node) {
	target := cast.Child("type_expr")
	if target.Name() != "decimal" && target.Name() != "numeric" || len(target.Children("children")) > 0 {
		return
	}
	_, text := cast.Child("child").Literal()
	if number, err := cqltype.ParseDecimal(strings.TrimSpace(text)); err == nil {
		if exact, err := literal(number.Encode(), cqltype.Decimal); err == nil {
			cast.Replace(exact)
			return
		}
	}
	cast["type_expr"] = decimalType(sqltype.MaxWidth, numericScale)
}

func decimalType(width, scale int) tree.Node {
	return tree.TypeName("DECIMAL", tree.Integer(int64(width)), tree.Integer(int64(scale)))
}
