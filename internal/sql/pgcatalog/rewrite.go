package pgcatalog

import (
	"context"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/tree"
)

// Rewrite gives Postgres's casts, array literals and date patterns a form that DuckDB runs.
func Rewrite(_ context.Context, statement tree.Node) error {
	statement.Walk(printNames)
	statement.Walk(expandSeries)
	for _, item := range statement.Child("node").Children("select_list") {
		if isVector(item) {
			name := item.Name()
			if item.Replace(printVector(item.Shallow())); item.Text("alias") == "" {
				item.As(name)
			}
		}
	}
	return statement.Rewrite(func(n tree.Node) error {
		switch {
		case n.Class() == "CAST":
			return rewriteCast(n)
		case n.Class() == "FUNCTION":
			return rewriteCall(n)
		case n.Class() == "SUBQUERY" && n.Text("subquery_type") == "ANY":
			return rewriteAny(n)
		case n.Type() == "ARRAY_EXTRACT" && isVector(n.Children("children")[0]):
			position := n.Children("children")[1]
			position.Replace(tree.Call("add", position.Shallow(), tree.Integer(1)))
		case n.Class() == "COMPARISON" && n.Child("left").Name() == "polroles":
			return replaceArrayLiteral(n.Child("right"))
		}
		return nil
	})
}

// isVector reports whether n is one of the catalogs' vectors, which count from 0 and print with blanks between their numbers.
func isVector(n tree.Node) bool {
	return n.Class() == "COLUMN_REF" && slices.Contains(vectorColumns, n.Name())
}

func printVector(n tree.Node) tree.Node { return tree.Call("array_to_string", n, tree.String(" ")) }

var vectorColumns = []string{"indkey", "indoption", "indclass", "indcollation"}

// ResultColumns returns a query's columns with the types that a client is told.
func ResultColumns(described *analytics.Description) []sqltype.Column {
	columns := slices.Clone(described.Columns)
	readsIndexes := slices.ContainsFunc(described.Relations, func(read *analytics.Relation) bool { return read.Name == "manto_indexes" })
	for i, column := range columns {
		if readsIndexes && column.Type.IsString() && slices.Contains(vectorColumns[:2], column.Name) {
			columns[i].Type = pgvalue.Int2Vector
		}
	}
	return columns
}

func castTarget(n tree.Node) string { return n.Child("type_expr").Name() }

func castsToText(n tree.Node) bool {
	return n.Class() == "CAST" && slices.Contains([]string{"text", "varchar", "name"}, castTarget(n))
}

// registry returns "class" for a cast to regclass, and so on, or "".
func registry(n tree.Node) string {
	if target := castTarget(n); n.Class() == "CAST" && slices.Contains([]string{"regclass", "regtype", "regnamespace"}, target) {
		return strings.TrimPrefix(target, "reg")
	}
	return ""
}

// printNames finds the casts to regclass and its kin whose value is shown: as a result, or as text. All others are OIDs.
func printNames(n tree.Node) bool {
	shown := n.Children("select_list")
	if castsToText(n) {
		shown = []tree.Node{n.Child("child")}
	}
	for _, cast := range shown {
		if kind := registry(cast); kind != "" {
			cast.Replace(tree.Call("manto_name", tree.String(kind), tree.Call("manto_oid", tree.String(kind), cast.Child("child"))))
		}
	}
	return true
}

// expandSeries makes generate_series in a select list give rows. DuckDB's gives a list.
func expandSeries(n tree.Node) bool {
	for _, item := range n.Children("select_list") {
		if item.Class() == "FUNCTION" && item.Name() == "generate_series" {
			item.Replace(tree.Call("unnest", item.Shallow()))
		}
	}
	return true
}

// typeNames maps the types that DuckDB lacks.
var typeNames = map[string]string{"name": "VARCHAR", "jsonb": "JSON", "xid": "BIGINT", "oid": "BIGINT", "unknown": "VARCHAR"}

func rewriteCast(n tree.Node) error {
	value, target := n.Child("child"), castTarget(n)
	switch {
	case registry(n) != "":
		n.Replace(tree.Call("manto_oid", tree.String(registry(n)), value))
	case isVector(value) && castsToText(n):
		n.Replace(printVector(value))
	case target == "regproc":
		n.Replace(tree.Call("manto_function", value))
	default:
		n.Child("type_expr").Walk(func(written tree.Node) bool {
			if own := typeNames[written.Name()]; own != "" {
				written.Replace(tree.TypeName(own))
			}
			return true
		})
	}
	if target == "list" {
		return replaceArrayLiteral(value)
	}
	return nil
}

func stringOf(n tree.Node) (text string, ok bool) {
	kind, text := n.Literal()
	return text, kind == "STRING"
}

// arrayElements returns the elements of a literal such as '{1,2}', as literals.
func arrayElements(n tree.Node) (elements []tree.Node, isArray bool, err error) {
	text, _ := stringOf(n)
	if !strings.HasPrefix(text, "{") {
		return nil, false, nil
	}
	texts, err := pgvalue.SplitArray(text)
	for _, element := range texts {
		if element == nil {
			elements = append(elements, tree.Null())
		} else {
			elements = append(elements, tree.String(*element))
		}
	}
	return elements, err == nil, err
}

func replaceArrayLiteral(n tree.Node) error {
	elements, isArray, err := arrayElements(n)
	if isArray {
		n.Replace(tree.Call("list_value", elements...))
	}
	return err
}

// rewriteAny handles x = ANY(array) where the array is a literal, whose type must come from x.
func rewriteAny(n tree.Node) error {
	query := n.Child("subquery").Child("node")
	items := query.Children("select_list")
	if len(items) != 1 || items[0].Name() != "unnest" || len(items[0].Arguments()) != 1 || query.Child("from_table").Type() != "EMPTY" {
		return nil
	}
	array, value := items[0].Arguments()[0], n.Child("child")
	elements, isArray, err := arrayElements(array)
	switch {
	case n.Text("comparison_type") != "COMPARE_EQUAL":
		return replaceArrayLiteral(array)
	case isArray && len(elements) > 0:
		n.Replace(tree.Operator("COMPARE_IN", append([]tree.Node{value}, elements...)...))
	case isArray:
		n.Replace(tree.Cast(tree.Integer(0), "BOOLEAN"))
	}
	return err
}

func rewriteCall(n tree.Node) error {
	name, arguments := n.Name(), n.Arguments()
	switch {
	case name == "json_build_object" || name == "jsonb_build_object":
		n.Replace(tree.Call("json_object", arguments...))
	case name == "json_build_array" || name == "jsonb_build_array":
		n.Replace(tree.Call("json_array", arguments...))
	case name == "format" && len(arguments) > 0:
		rewriteFormat(n, arguments)
	case len(arguments) == 2 && (name == "to_char" || name == "to_date" || name == "to_timestamp"):
		pattern, isLiteral := stringOf(arguments[1])
		converted, ok := strftimePattern(pattern)
		if !isLiteral || !ok {
			return cqlerr.Statef("0A000",
				"%s takes a literal pattern of date fields, such as 'YYYY-MM-DD HH24:MI:SS'; see also strftime and format", name)
		}
		function := "manto_" + name
		if name == "to_char" {
			function = "strftime"
		}
		n.Replace(tree.Call(function, arguments[0], tree.String(converted)))
	}
	return nil
}

// rewriteFormat reads a pattern with %s, %I or %L as Postgres does. DuckDB's own patterns use braces.
func rewriteFormat(n tree.Node, arguments []tree.Node) {
	pattern, _ := stringOf(arguments[0])
	var parts []tree.Node
	used := 1
	for {
		before, after, found := strings.Cut(pattern, "%")
		if parts = append(parts, tree.String(before)); !found {
			break
		}
		function, known := map[string]string{"s": "concat", "I": "quote_ident", "L": "quote_literal"}[after[:min(1, len(after))]]
		if strings.HasPrefix(after, "%") {
			parts = append(parts, tree.String("%"))
		} else if !known || used == len(arguments) {
			return
		} else {
			parts, used = append(parts, tree.Call(function, arguments[used])), used+1
		}
		pattern = after[1:]
	}
	if used > 1 {
		n.Replace(tree.Call("concat", parts...))
	}
}

// dateFields pairs Postgres's fields with strftime's, each before those that are its prefix.
var dateFields = [][2]string{
	{"FMMonth", "%B"}, {"FMDay", "%A"}, {"FMDD", "%-d"}, {"FMMM", "%-m"}, {"FMHH12", "%-I"}, {"FMHH24", "%-H"}, {"TZH:TZM", "%z"},
	{"YYYY", "%Y"}, {"IYYY", "%G"}, {"HH24", "%H"}, {"HH12", "%I"}, {"Month", "%B"}, {"Mon", "%b"}, {"Day", "%A"}, {"DDD", "%j"},
	{"Dy", "%a"}, {"YY", "%y"}, {"MM", "%m"}, {"DD", "%d"}, {"HH", "%I"}, {"MI", "%M"}, {"SS", "%S"}, {"MS", "%g"}, {"US", "%f"},
	{"AM", "%p"}, {"PM", "%p"}, {"IW", "%V"}, {"ID", "%u"}, {"TZ", "%Z"}, {"OF", "%z"}, {"T", "T"}, {"%", "%%"},
}

// strftimePattern fails on a letter or digit that is no field that it knows.
func strftimePattern(pattern string) (string, bool) {
	var out strings.Builder
	for pattern != "" {
		field := slices.IndexFunc(dateFields, func(field [2]string) bool {
			return strings.EqualFold(pattern[:min(len(field[0]), len(pattern))], field[0])
		})
		switch c := pattern[0]; {
		case field >= 0:
			out.WriteString(dateFields[field][1])
			pattern = pattern[len(dateFields[field][0]):]
		case c == '"':
			var quoted string
			quoted, pattern, _ = strings.Cut(pattern[1:], `"`)
			out.WriteString(strings.ReplaceAll(quoted, "%", "%%"))
		case c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z':
			return "", false
		default:
			out.WriteByte(c)
			pattern = pattern[1:]
		}
	}
	return out.String(), true
}
