package plan

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/scan"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/tree"
)

// comparison is a condition between a column and constant expressions, which all wanted rows meet.
type comparison struct {
	column   int
	operator scan.Operator
	values   []tree.Node
}

// link says that what holds for one column holds for another, since a join makes them equal.
type link struct{ from, to output }

var (
	operators = map[string]scan.Operator{
		"COMPARE_EQUAL": scan.Equal, "COMPARE_LESSTHAN": scan.Less, "COMPARE_LESSTHANOREQUALTO": scan.LessEqual,
		"COMPARE_GREATERTHAN": scan.Greater, "COMPARE_GREATERTHANOREQUALTO": scan.GreaterEqual,
	}
	mirrored = map[scan.Operator]scan.Operator{
		scan.Equal: scan.Equal, scan.Less: scan.Greater, scan.LessEqual: scan.GreaterEqual,
		scan.Greater: scan.Less, scan.GreaterEqual: scan.LessEqual,
	}
	// volatileFunctions may give another value each time.
	volatileFunctions = []string{
		"random", "setseed", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "error", "sleep_ms", "pg_sleep", "ago", "get_current_time",
		"current_localtime", "current_connection_id", "current_query_id", "current_transaction_id", "txid_current",
	}
)

// isSelfContained reports whether an expression depends on nothing but the columns in it.
func isSelfContained(expression tree.Node) bool {
	return !hasClass(expression, "SUBQUERY", "WINDOW", "STAR", "PARAMETER", "POSITIONAL_REFERENCE", "LAMBDA", "COLLATE") &&
		!expression.Any(func(n tree.Node) bool { return n.Class() == "FUNCTION" && slices.Contains(volatileFunctions, n.Name()) })
}

func isConstant(expression tree.Node) bool {
	return isSelfContained(expression) && !hasClass(expression, "COLUMN_REF")
}

// distributeConditions hands each condition of a SELECT to the table that it restricts.
func (s *scope) distributeConditions() {
	if s.query["sample"] != nil {
		return
	}
	for _, expression := range s.query.Child("where_clause").Conjuncts() {
		s.conditions = append(s.conditions, condition{expression, s.items})
	}
	type restriction struct {
		output
		comparison
	}
	var found []restriction
	var links []link
	for _, c := range s.conditions {
		restricts := func(o output) bool { return o.reference != nil && slices.Contains(c.items, o.via[len(o.via)-1]) }
		for _, candidate := range comparisonsIn(c.expression) {
			if column := s.findOrToken(candidate.subject, candidate.values); restricts(column) {
				found = append(found, restriction{column, candidate.comparison})
			}
		}
		left, right := s.find(c.expression.Child("left")), s.find(c.expression.Child("right"))
		for _, l := range []link{{left, right}, {right, left}} {
			if c.expression.Type() == "COMPARE_EQUAL" && l.from.reference != nil && restricts(l.to) && l.to.is(l.from.columnType().Kind) {
				links = append(links, l)
			}
		}
	}
	for _, r := range found {
		for _, column := range reach(r.output, links) {
			if r.comparison.column = column.column; column.takesFilters() {
				column.reference.comparisons = append(column.reference.comparisons, r.comparison)
			}
		}
	}
}

// reach returns a column and all that links lead to from it.
func reach(start output, links []link) []output {
	same := func(a output) func(output) bool {
		return func(b output) bool { return a.column == b.column && slices.Equal(a.via, b.via) }
	}
	reached := []output{start}
	for i := 0; i < len(reached); i++ {
		for _, l := range links {
			if same(reached[i])(l.from) && !slices.ContainsFunc(reached, same(l.to)) {
				reached = append(reached, l.to)
			}
		}
	}
	return reached
}

type candidate struct {
	subject tree.Node
	comparison
}

func comparisonsIn(n tree.Node) (found []candidate) {
	add := func(subject tree.Node, operator scan.Operator, values ...tree.Node) {
		if !slices.ContainsFunc(values, func(value tree.Node) bool { return !isConstant(value) }) && !isConstant(subject) {
			found = append(found, candidate{subject, comparison{operator: operator, values: values}})
		}
	}
	switch operator := operators[n.Type()]; {
	case operator != "":
		add(n.Child("left"), operator, n.Child("right"))
		add(n.Child("right"), mirrored[operator], n.Child("left"))
	case n.Type() == "COMPARE_BETWEEN":
		add(n.Child("input"), scan.GreaterEqual, n.Child("lower"))
		add(n.Child("input"), scan.LessEqual, n.Child("upper"))
	case n.Type() == "COMPARE_IN":
		add(n.Children("children")[0], scan.Equal, n.Children("children")[1:]...)
	case n.Type() == "CONJUNCTION_OR":
		var merged candidate
		for _, child := range n.Children("children") {
			part := comparisonsIn(child)
			if len(part) != 1 || part[0].operator != scan.Equal || part[0].subject.Class() != "COLUMN_REF" ||
				merged.subject != nil && !slices.Equal(merged.subject.Path(), part[0].subject.Path()) {
				return nil
			}
			merged.subject, merged.values = part[0].subject, append(merged.values, part[0].values...)
		}
		add(merged.subject, scan.Equal, merged.values...)
	}
	return found
}

// findOrToken is find that also knows token(partition key). A token() that it is compared with takes the key's types, as in CQL.
func (s *scope) findOrToken(expression tree.Node, comparedWith []tree.Node) output {
	arguments := expression.Arguments()
	if expression.Name() != "token" || len(arguments) == 0 {
		return s.find(expression)
	}
	first := s.find(arguments[0])
	if first.reference == nil || first.reference.Table == nil || first.reference.Table.PartitionKeySize != len(arguments) {
		return output{}
	}
	for i, argument := range arguments {
		column := s.find(argument)
		if column.reference != first.reference || column.column != i {
			return output{}
		}
		for _, other := range comparedWith {
			if given := other.Arguments(); other.Name() == "token" && len(given) == len(arguments) {
				given[i].Replace(tree.CastTo(given[i].Shallow(), typeName(column.columnType())))
			}
		}
	}
	first.column = scan.TokenColumn
	return first
}

// Evaluator runs a statement that reads no table, and returns its one row.
type Evaluator func(ctx context.Context, statement tree.Node) ([]sqltype.Column, [][]byte, error)

// Filters returns the conditions that the wanted rows meet, on those columns for which the caller has a use. It leaves out any
// that it cannot state exactly in the column's own type: the query checks them all again.
func (r *Reference) Filters(ctx context.Context, useful func(column int) bool, evaluate Evaluator) (filters []scan.Filter) {
	for _, c := range r.comparisons {
		t := cqltype.Bigint
		if c.column != scan.TokenColumn {
			t = r.Columns[c.column].Type
		}
		if !useful(c.column) || len(t.Elems) > 0 || t.Kind == cqltype.KindDuration {
			continue
		}
		filter, ok := scan.Filter{Column: c.column, Operator: c.operator}, true
		var computed []tree.Node
		for _, expression := range c.values {
			if value := plainValue(expression, t); value != nil {
				filter.Values = append(filter.Values, value)
			} else {
				computed = append(computed, expression)
			}
		}
		if len(computed) > 0 {
			ok = compute(ctx, &filter, t, computed, evaluate)
		}
		if ok && !slices.ContainsFunc(filters, filter.Equal) {
			filters = append(filters, filter)
		}
	}
	return filters
}

// plainValue saves asking DuckDB about the commonest literals. It returns nil for others.
func plainValue(expression tree.Node, t *cqltype.Type) []byte {
	kind, text := expression.Literal()
	if expression.Class() == "CAST" && expression.Child("type_expr").Text("type_name") == typeNames[t.Kind] && !t.IsString() {
		_, text = expression.Child("child").Literal()
		kind = "INTEGER"
	}
	if kind == "STRING" && t.Kind == cqltype.KindText {
		return append([]byte{}, text...)
	} else if kind == "INTEGER" && text != "" && (t.IsInteger() || t.Kind == cqltype.KindUUID || t.Kind == cqltype.KindTimeUUID) {
		value, _ := t.Parse(text)
		return value
	}
	return nil
}

// compute has DuckDB evaluate each expression as it is, cast to the column's type, and compared with that cast.
func compute(ctx context.Context, filter *scan.Filter, t *cqltype.Type, expressions []tree.Node, evaluate Evaluator) bool {
	var list []tree.Node
	for _, expression := range expressions {
		cast := tree.CastTo(expression, typeName(t))
		if cast["try_cast"] = true; t.Kind == cqltype.KindDecimal {
			cast = expression
		}
		list = append(list, expression, cast, tree.Compare(cast, "COMPARE_EQUAL", expression))
	}
	columns, values, err := evaluate(ctx, tree.Select(list, nil, nil))
	if err != nil {
		return false // If the fault is the query's own, running it will report that.
	}
	for i := 0; i < len(values); i += 3 {
		if values[i] == nil && filter.Operator == scan.Equal {
			continue
		} else if !comparesAs(columns[i].Type, t) || values[i+2] == nil || !cqltype.DecodeBool(values[i+2]) {
			return false
		}
		value, err := sqltype.Convert(values[i+1], columns[i+1].Type, t, time.UTC)
		if err != nil || value == nil {
			return false
		}
		// SQL takes -0.0 for 0.0, and all NaNs for one, but keys do not.
		if t.IsFloat() && (cqltype.DecodeFloat(value) == 0 || math.IsNaN(cqltype.DecodeFloat(value))) {
			return false
		}
		// Microseconds were rounded down to milliseconds.
		if t.Kind == cqltype.KindTimestamp && filter.Operator == scan.Less && cqltype.DecodeInt(values[i+1])%1000 != 0 {
			filter.Operator = scan.LessEqual
		}
		filter.Values = append(filter.Values, value)
	}
	return true
}

// comparesAs reports whether comparing a column with a value keeps the column's values distinct and in their order. Compared with a
// number, for example, the texts '1' and '01' are both 1.
func comparesAs(value, column *cqltype.Type) bool {
	switch {
	case column.IsNumeric():
		return value.IsNumeric() && (column.IsFloat() || !value.IsFloat()) || value.IsString() && column.Kind != cqltype.KindDecimal
	case column.Kind == cqltype.KindTimestamp || column.Kind == cqltype.KindDate:
		return value.IsString() || value.Kind == cqltype.KindDate || sqltype.ToCQL(value).Kind == cqltype.KindTimestamp
	}
	return value.IsString() || value.Kind == column.Kind
}
