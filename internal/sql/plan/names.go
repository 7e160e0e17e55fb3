package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/tree"
)

// caseMark follows a name that differs from an earlier one only in letter case, which DuckDB would not tell apart.
const caseMark = "\x1f"

func distinctNames(columns []sqltype.Column) []string {
	names, seen := make([]string, len(columns)), map[string]bool{}
	for i, column := range columns {
		folded := strings.ToLower(column.Name)
		if names[i] = column.Name; seen[folded] {
			names[i] = fmt.Sprint(column.Name, caseMark, i)
		}
		seen[folded] = true
	}
	return names
}

func exactName(name string) string {
	exact, _, _ := strings.Cut(name, caseMark)
	return exact
}

// adjustColumns spells references to columns as DuckDB needs them, now that their tables have lost their keyspaces.
func (s *scope) adjustColumns() {
	s.query.Walk(func(n tree.Node) bool {
		if path := n.Path(); n.Class() == "COLUMN_REF" && len(path) > 2 {
			for _, i := range s.items {
				if path[0] == i.keyspace && path[1] == i.alias {
					n["column_names"] = tree.List(path[1:]...)
				}
			}
		}
		return true
	})
	s.walk(func(n tree.Node) bool {
		found := s.find(n)
		if path := n.Path(); strings.Contains(found.name, caseMark) {
			n["column_names"] = tree.List(append(path[:len(path)-1], found.name)...)
		}
		// DuckDB would round '1.55' to the column's scale before comparing.
		operands := comparedIn(n)
		if slices.ContainsFunc(operands, func(operand tree.Node) bool { return s.find(operand).is(cqltype.KindDecimal) }) {
			unquoteNumbers(operands)
		}
		return true
	})
}

// comparedIn returns the operands of a comparison, BETWEEN or IN.
func comparedIn(n tree.Node) (operands []tree.Node) {
	if n.Class() == "COMPARISON" || n.Class() == "BETWEEN" || n.Type() == "COMPARE_IN" || n.Type() == "COMPARE_NOT_IN" {
		n.Each(func(operand tree.Node) { operands = append(operands, operand) })
	}
	return operands
}

func unquoteNumbers(expressions []tree.Node) {
	for _, expression := range expressions {
		if kind, _ := expression.Literal(); kind == "STRING" && numberIn(expression) != nil {
			expression.Replace(numberIn(expression))
		}
	}
}

// nameOutputs gives each computed column the name that the dialect's users expect, before rewrites obscure what they wrote.
func nameOutputs(statement tree.Node, dialect Dialect) {
	top := statement.Child("node")
	for top.Type() == "SET_OPERATION_NODE" {
		top = top.Children("children")[0]
	}
	if dialect == CQL {
		nameList(top, cassandraName)
	}
	statement.Walk(func(n tree.Node) bool {
		if n.Type() == "SELECT_NODE" {
			nameList(n, func(expression tree.Node) string { return cmp.Or(postgresName(expression), "?column?") })
		}
		return true
	})
}

func nameList(query tree.Node, name func(tree.Node) string) {
	for _, expression := range query.Children("select_list") {
		isColumn := expression.Class() == "COLUMN_REF" && !isValueFunction(expression)
		if expression.Text("alias") == "" && !isColumn && !expandsToColumns(expression) {
			expression.As(name(expression))
		}
	}
}

func expandsToColumns(expression tree.Node) (expands bool) {
	expression.Walk(func(n tree.Node) bool {
		expands = expands || n.Class() == "STAR"
		return !expands && n.Class() != "SUBQUERY"
	})
	return expands
}

// isValueFunction reports whether a bare name is a function that SQL calls without parentheses.
func isValueFunction(n tree.Node) bool {
	switch n.Name() {
	case "current_date", "current_time", "current_timestamp", "localtime", "localtimestamp",
		"current_catalog", "current_role", "current_schema", "current_user", "session_user":
		return n.Class() == "COLUMN_REF" && len(n.Path()) == 1
	}
	return false
}

var postgresNames = map[string]string{
	"count_star": "count", "list_value": "array", "CASE_EXPR": "case", "OPERATOR_COALESCE": "coalesce", "ARRAY_CONSTRUCTOR": "array",
	"GROUPING_FUNCTION": "grouping", "EXISTS": "exists", "integer": "int4", "bigint": "int8", "smallint": "int2", "decimal": "numeric",
	"double": "float8", "boolean": "bool", "timestamp with time zone": "timestamptz",
}

func postgresName(n tree.Node) string {
	switch n.Class() {
	case "COLUMN_REF":
		return n.Path()[len(n.Path())-1]
	case "FUNCTION", "WINDOW", "TYPE":
		if n.Flag("is_operator") {
			return ""
		}
		return cmp.Or(postgresNames[n.Name()], n.Name())
	case "CAST":
		if inner := postgresName(n.Child("child")); inner != "" && n.Child("child").Class() != "CAST" {
			return inner
		}
		return postgresName(n.Child("type_expr"))
	case "COLLATE":
		return postgresName(n.Child("child"))
	case "SUBQUERY":
		if list := n.Child("subquery").Child("node").Children("select_list"); n.Text("subquery_type") == "SCALAR" && len(list) == 1 {
			return cmp.Or(list[0].Text("alias"), postgresName(list[0]))
		}
		return postgresNames[n.Text("subquery_type")]
	case "OPERATOR":
		if n.Type() == "ARRAY_EXTRACT" || n.Type() == "ARRAY_SLICE" {
			return postgresName(n.Children("children")[0])
		}
	}
	return postgresNames[n.Type()]
}

// cassandraName returns "" for what CQL has no spelling of.
func cassandraName(n tree.Node) string {
	switch n.Class() {
	case "COLUMN_REF":
		return postgresName(n)
	case "CONSTANT":
		kind, text := n.Literal()
		if kind == "STRING" {
			return cqltype.QuoteString(text)
		}
		return text
	case "CAST":
		return fmt.Sprintf("cast(%s as %s)", cassandraName(n.Child("child")), strings.Replace(n.Child("type_expr").Name(), "integer", "int", 1))
	case "FUNCTION":
		var arguments []string
		for _, argument := range n.Arguments() {
			arguments = append(arguments, cmp.Or(cassandraName(argument), "?"))
		}
		switch {
		case n.Name() == "count_star":
			return "count"
		case n.Flag("is_operator") && len(arguments) == 1:
			return n.Name() + arguments[0]
		case n.Flag("is_operator"):
			return strings.Join(arguments, " "+n.Name()+" ")
		}
		return fmt.Sprintf("system.%s(%s)", n.Name(), strings.Join(arguments, ", "))
	}
	return ""
}

// aggregateType returns the type that a dialect's users expect of an aggregate over a column, given the one that DuckDB computes.
// Unlike in Cassandra, the mean of integers keeps its fraction and their sum does not wrap at 32 bits.
func (s *scope) aggregateType(expression tree.Node, computed *cqltype.Type, dialect Dialect) *cqltype.Type {
	arguments := expression.Arguments()
	if len(arguments) != 1 || s.find(arguments[0]).reference == nil {
		return computed
	}
	switch name, argument := expression.Name(), s.find(arguments[0]).columnType(); {
	case name == "min" || name == "max":
		return argument
	case name == "sum" && argument.IsInteger() && argument.Kind != cqltype.KindVarint && (dialect == CQL || argument.FixedSize() < 8):
		return cqltype.Bigint
	case (name == "sum" || name == "avg") && dialect == CQL && (argument.Kind == cqltype.KindDecimal || argument.Kind == cqltype.KindFloat):
		return argument
	}
	return computed
}
