package sqlview

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/tree"
)

// rowColumn is a column that the projection passes through, to tell which input row each result came from.
const rowColumn = "manto$row"

var (
	aggregates = map[string]schema.Aggregate{
		"count": schema.Count, "count_star": schema.Count, "sum": schema.Sum, "avg": schema.Average, "mean": schema.Average,
		"min": schema.Minimum, "max": schema.Maximum,
	}

	// unstable lists the functions whose result can change between a row's coming and its going.
	unstable = strings.Fields(`now today current_date current_time current_timestamp localtime localtimestamp current_localtime
		current_localtimestamp get_current_time get_current_timestamp transaction_timestamp age ago current_setting getvariable
		random uuid uuidv4 uuidv7 gen_random_uuid nextval currval txid_current current_query current_query_id
		current_transaction_id current_connection_id`)
)

// baseOf checks the frame of a SELECT and returns the one table that it reads.
func baseOf(query tree.Node) (base ast.Name, err error) {
	switch {
	case query.Type() != "SELECT_NODE" || len(query.Child("cte_map")) > 0:
		return base, refuse("it must be a single SELECT, without WITH or UNION")
	case query["modifiers"] != nil:
		return base, refuse("DISTINCT, ORDER BY and LIMIT belong in the query that reads the view")
	case query["having"] != nil || query["qualify"] != nil:
		return base, refuse("a view keeps every group; put HAVING's condition in the query that reads it")
	case len(listAt(query, "group_sets")) > 1:
		return base, refuse("ROLLUP, CUBE and GROUPING SETS need a view for each set")
	}
	tables := 0
	query.Walk(func(n tree.Node) bool {
		switch {
		case n.Class() == "SUBQUERY" || n.Type() == "SUBQUERY":
			err = refuse("a subquery's result would change without a change to the row")
		case n.Class() == "WINDOW":
			err = refuse("a window function depends on other rows")
		case n.Class() == "PARAMETER":
			err = refuse("it has a bind marker")
		case n["sample"] != nil || n.Type() == "PIVOT":
			err = refuse("SAMPLE and PIVOT depend on other rows")
		case n.Type() == "TABLE_FUNCTION" && n.Child("function").Name() != "unnest",
			n.Type() == "JOIN" && (n.Text("join_type") != "INNER" && n.Text("join_type") != "LEFT" || n.Text("ref_type") == "POSITIONAL"):
			err = refuse("it may join its table only to unnest()")
		case n.Type() == "BASE_TABLE":
			tables++
			base = ast.Name{Keyspace: n.Text("schema_name"), Name: n.Text("table_name")}
		}
		return err == nil
	})
	if err == nil && tables != 1 {
		err = refuse("it must read exactly one table; join in the query that reads the view")
	}
	return base, err
}

func listAt(n tree.Node, key string) []any {
	list, _ := n[key].([]any)
	return list
}

// checkStable refuses a query that could give a row another result when the row leaves than it got when it came.
func checkStable(query tree.Node, base *schema.Table) (err error) {
	query.Walk(func(n tree.Node) bool {
		isCall := n.Class() == "FUNCTION" && (n.Name() != "age" || len(n.Arguments()) == 1)
		isKeyword := n.Class() == "COLUMN_REF" && base.Column(n.Name()) == nil &&
			(strings.HasPrefix(n.Name(), "current_") || strings.HasPrefix(n.Name(), "local"))
		if (isCall || isKeyword) && slices.Contains(unstable, n.Name()) {
			err = refuse("%s gives a different result each time, so an update or a delete could not be undone in the view", n.Name())
		}
		return err == nil
	})
	return err
}

// inputsOf returns the columns of the base table that a query may mention.
// As in ClickHouse, * leaves out the columns of a stream that describe its messages, whose names begin with an underscore.
func inputsOf(query tree.Node, base *schema.Table) []*schema.Column {
	mentioned, star := map[string]bool{}, false
	query.Walk(func(n tree.Node) bool {
		star = star || n.Class() == "STAR"
		if n.Class() == "COLUMN_REF" {
			for _, part := range n.Path() {
				mentioned[strings.ToLower(part)] = true
			}
		}
		return true
	})
	return slices.DeleteFunc(slices.Clone(base.Columns), func(column *schema.Column) bool {
		return !mentioned[strings.ToLower(column.Name)] && (!star || isMessageDetail(base, column))
	})
}

func isMessageDetail(table *schema.Table, column *schema.Column) bool {
	return table.IsStream() && strings.HasPrefix(column.Name, "_")
}

// hideFromStar keeps * from listing the inputs that are not the table's own.
func hideFromStar(query tree.Node, base *schema.Table, inputs []*schema.Column) {
	hidden := []any{rowColumn}
	for _, column := range inputs {
		if isMessageDetail(base, column) {
			hidden = append(hidden, column.Name)
		}
	}
	query.Walk(func(n tree.Node) bool {
		if n.Class() == "STAR" && n["expr"] == nil {
			n["exclude_list"] = slices.Concat(listAt(n, "exclude_list"), hidden)
		}
		return true
	})
}

// grouping tells the parts that the items of a select list play.
type grouping struct {
	// keys holds the places of the items that are grouped by, in the order of GROUP BY.
	keys       []int
	aggregates []schema.Aggregate
}

// groupingOf returns nil for a query that does not aggregate.
func groupingOf(query tree.Node) (*grouping, error) {
	items, groups := query.Children("select_list"), query.Children("group_expressions")
	g := &grouping{aggregates: make([]schema.Aggregate, len(items))}
	all := query.Text("aggregate_handling") == "FORCE_AGGREGATES"
	if len(groups) == 0 && !all && !slices.ContainsFunc(items, containsAggregate) {
		return nil, nil
	}
	for _, group := range groups {
		place := placeOf(group, items)
		if place < 0 {
			return nil, refuse("each expression of GROUP BY must be selected too, because they form the view's key")
		} else if !slices.Contains(g.keys, place) {
			g.keys = append(g.keys, place)
		}
	}
	for i, item := range items {
		aggregate := aggregateOf(item)
		switch {
		case aggregate == schema.Count && item.Flag("distinct"):
			aggregate = schema.CountDistinct
		case item.Flag("distinct") && (aggregate == schema.Sum || aggregate == schema.Average):
			return nil, refuse("DISTINCT is kept up to date only in count")
		case aggregate != schema.NoAggregate:
		case item.Class() == "STAR" || containsAggregate(item) || !all && !slices.Contains(g.keys, i):
			return nil, refuse("column %d is neither grouped by nor a plain call of count, sum, avg, min or max. "+
				"Keep the aggregates in the view, and compute with them in the query that reads it", i+1)
		case all:
			g.keys = append(g.keys, i)
		}
		g.aggregates[i] = aggregate
	}
	return g, nil
}

func aggregateOf(n tree.Node) schema.Aggregate {
	if n.Class() != "FUNCTION" || len(n.Arguments()) > 1 || n.Flag("export_state") {
		return schema.NoAggregate
	}
	return aggregates[n.Name()]
}

func containsAggregate(item tree.Node) (found bool) {
	item.Walk(func(n tree.Node) bool {
		found = found || aggregateOf(n) != schema.NoAggregate
		return !found
	})
	return found
}

// placeOf finds the item that an expression of GROUP BY stands for, by number, alias or likeness.
func placeOf(group tree.Node, items []tree.Node) int {
	if literal := group.Child("literal"); literal.Text("kind") == "INTEGER" {
		if number, err := strconv.Atoi(literal.Text("text")); err == nil && number <= len(items) {
			return number - 1
		}
	}
	if group.Class() == "COLUMN_REF" && len(group.Path()) == 1 {
		isNamed := func(item tree.Node) bool { return strings.EqualFold(item.Text("alias"), group.Name()) }
		if place := slices.IndexFunc(items, isNamed); place >= 0 {
			return place
		}
	}
	return slices.IndexFunc(items, func(item tree.Node) bool { return reflect.DeepEqual(essence(item), essence(group)) })
}

// essence returns a copy of an expression without what does not bear on its value.
func essence(expression tree.Node) tree.Node {
	bare := expression.Clone()
	bare.Walk(func(n tree.Node) bool {
		delete(n, "query_location")
		delete(n, "query_location_length")
		if n.Class() == "COLUMN_REF" {
			n["column_names"] = tree.List(n.Name())
		}
		return true
	})
	delete(bare, "alias")
	return bare
}

// project turns a query into its projection: each aggregate becomes its argument, and rowColumn is added at the end.
func project(query tree.Node, g *grouping) {
	items := query.Children("select_list")
	if g != nil {
		delete(query, "group_expressions")
		delete(query, "group_sets")
		query["aggregate_handling"] = "STANDARD_HANDLING"
		for i, aggregate := range g.aggregates {
			if aggregate != schema.NoAggregate {
				items[i] = argumentOf(items[i], aggregate)
			}
		}
	}
	query["select_list"] = tree.List(append(items, tree.Column(rowColumn))...)
}

// argumentOf returns what an aggregate sees of each row, which is null for a row that it passes over.
func argumentOf(call tree.Node, aggregate schema.Aggregate) tree.Node {
	argument := tree.Integer(1)
	if arguments := call.Arguments(); len(arguments) == 1 && aggregate == schema.Count {
		argument = when(tree.Node{"class": "OPERATOR", "type": "OPERATOR_IS_NOT_NULL", "children": tree.List(arguments...)}, argument)
	} else if len(arguments) == 1 {
		argument = arguments[0]
	}
	if filter := call.Child("filter"); filter != nil {
		return when(filter, argument)
	}
	return argument
}

func when(condition, value tree.Node) tree.Node {
	return tree.Node{
		"class": "CASE", "type": "CASE_EXPR", "case_checks": tree.List(tree.Node{"when_expr": condition, "then_expr": value}),
		"else_expr": tree.Node{"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": tree.Node{"kind": "NULL_LITERAL"}},
	}
}
