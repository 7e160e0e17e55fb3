package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/view/sqlview"
)

// createView rewrites a view's SELECT to suit its target's engine, and leaves the rest to the planner of SQL views.
// A rewritten SELECT, as DESCRIBE shows it, comes through a second rewrite unchanged.
func (d *Dialect) createView(ctx context.Context, c *sqltext.Cursor, scope statement.Scope) (statement.Statement, error) {
	head := "CREATE MATERIALIZED VIEW "
	if c.Accept("if", "not", "exists") {
		head += "IF NOT EXISTS "
	}
	name, names := c.Name(), scope
	if head += name.Quoted(); name.Schema != "" {
		names.Keyspace = name.Schema
	}
	skipOnCluster(c)
	var target *schema.Table
	if c.Accept("to") {
		var err error
		if target, err = tableBehind(sqlview.NameAt(c), names); err != nil {
			return nil, err
		}
		head += " TO " + quoted(target)
		c.Accept("(") // the target's columns, repeated
	}
	if c.Accept("engine") {
		c.Until("as") // a view without TO is keyed by its GROUP BY
	}
	c.Accept("populate")
	c.Expect("as")
	q := readSelect(withoutCombinators(joinHeaders(c.Until())), names)
	if err := c.Finish(); err != nil {
		return nil, err
	}
	if q.base != nil {
		if err := q.suit(name.Name, target); err != nil {
			return nil, err
		}
	}
	if target != nil && target.HasEngine(schema.Kafka) {
		if err := d.Kafka.CheckTarget(target, q.names()); err != nil {
			return nil, err
		}
	}
	return d.Views.Plan(ctx, head+" AS "+q.String(), scope)
}

// tableBehind finds a table, or for a Buffer the one that it stands for.
func tableBehind(name ast.Name, scope statement.Scope) (*schema.Table, error) {
	table, err := scope.Table(name)
	if err != nil || !table.HasEngine(schema.Buffer) {
		return table, err
	}
	if destination := scope.Schema.Resolve(*table.Engine.Destination); destination != nil {
		return destination, nil
	}
	return nil, unsupported("The table behind the Buffer %s has been dropped", table)
}

func quoted(table *schema.Table) string {
	return sqltext.Name{Schema: table.Keyspace, Name: table.Name}.Quoted()
}

// joinHeaders makes one name of _headers.name and of _headers.value.
func joinHeaders(tokens sqltext.Tokens) (joined sqltext.Tokens) {
	for i := 0; i < len(tokens); i++ {
		token := tokens[i]
		if token.Inner = joinHeaders(token.Inner); tokens[i:].HasPrefix("_headers", ".") {
			token.Kind, token.Text, i = sqltext.QuotedName, sqltext.QuoteName("_headers."+tokens.At(i+2).Value()), i+2
		}
		joined = append(joined, token)
	}
	return joined
}

// withoutCombinators spells countIf and sumIf as the plain aggregates that views keep. Both are 0 where no row qualifies.
func withoutCombinators(tokens sqltext.Tokens) sqltext.Tokens {
	for i := 0; i+1 < len(tokens); i++ {
		call, list := &tokens[i], &tokens[i+1]
		switch arguments := list.Inner.Split(","); {
		case call.Is("countif") && len(arguments) == 1:
			call.Text, list.Inner = "count", sqltext.Tokens{sqltext.Raw(fmt.Sprintf("CASE WHEN %s THEN 1 END", arguments[0]))}
		case call.Is("sumif") && len(arguments) == 2:
			call.Text, list.Inner = "sum", sqltext.Tokens{sqltext.Raw(fmt.Sprintf("CASE WHEN %s THEN %s ELSE 0 END", arguments[1], arguments[0]))}
		}
	}
	return tokens
}

// selection is SELECT items FROM base filters [GROUP BY ...].
type selection struct {
	tokens sqltext.Tokens
	// base is nil if the SELECT has another form, which is then left as it is.
	base    *schema.Table
	items   []item
	filters sqltext.Tokens
	grouped bool
}

// item is one result of a SELECT.
type item struct {
	expression, name     string
	aggregates, volatile bool
}

func readSelect(tokens sqltext.Tokens, scope statement.Scope) *selection {
	q, c := &selection{tokens: tokens}, tokens.Cursor()
	c.Expect("select")
	list := c.Until("from")
	c.Expect("from")
	before, name := len(tokens)-len(c.Rest), sqlview.NameAt(c)
	after := c.Rest
	q.filters = c.Until("group")
	base, err := tableBehind(name, scope)
	if err != nil || c.Rest.Index("having", "order", "limit") >= 0 || list.At(0).Is("distinct") {
		return q
	}
	if q.base, q.grouped = base, len(c.Rest) > 0; base.Name != name.Name {
		q.tokens = slices.Concat(tokens[:before], sqltext.Tokens{sqltext.Raw(quoted(base))}, after)
	}
	for _, written := range list.Split(",") {
		q.addItem(written)
	}
	if base.HasEngine(schema.MergeTree) && len(list) == 1 && list[0].Is("*") && !q.grouped {
		q.rebuild("") // without the key that the engine has added
	}
	return q
}

func (q *selection) addItem(written sqltext.Tokens) {
	last := len(written) - 1
	if written.At(last).Is("*") {
		for _, column := range declaredColumns(q.base) {
			q.items = append(q.items, item{expression: sqltext.QuoteName(column.Name), name: column.Name})
		}
		return
	}
	added := item{name: written.At(last).Value(), aggregates: calls(written, "count", "sum", "avg", "min", "max")}
	added.volatile = calls(written, "now", "today", "random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid") ||
		written.Any(func(t sqltext.Token) bool { return t.Is("current_timestamp", "current_date", "localtimestamp") })
	if !written.At(last).IsName() {
		added.name = written.At(0).Value()
	} else if written.At(last - 1).Is("as") {
		written = written[:last-1]
	} else if last > 0 && written[last-1].Kind != sqltext.Symbol && !written[last].Is("end") {
		written = written[:last]
	}
	added.expression = strings.TrimSpace(written.String())
	q.items, q.grouped = append(q.items, added), q.grouped || added.aggregates
}

func calls(tokens sqltext.Tokens, functions ...string) bool {
	for i, token := range tokens {
		if token.Is(functions...) && tokens.At(i+1).Is("(") || calls(token.Inner, functions...) {
			return true
		}
	}
	return false
}

func (q *selection) String() string { return strings.TrimSpace(q.tokens.String()) }

func (q *selection) names() (names []string) {
	for _, result := range q.items {
		names = append(names, result.name)
	}
	return names
}

// suit fits a view's SELECT to its target, which is nil for a view that holds its own rows.
func (q *selection) suit(view string, target *schema.Table) error {
	if target != nil {
		if err := q.selectDefaults(target); err != nil {
			return err
		}
	}
	for _, result := range q.items {
		inKey := q.grouped && !result.aggregates || target != nil && slices.Contains(schema.ColumnNames(target.PartitionKey()), result.name)
		if inKey && result.volatile {
			// A message that is read again after a crash must go to the tablet that may have it already.
			return unsupported("The key column %s would differ each time that a row is computed. "+
				"Derive it from the message: _timestamp, _partition and _offset do not change", result.name)
		}
	}
	switch {
	case target == nil:
	case target.HasEngine(schema.SummingMergeTree):
		q.sumInto(target)
	case target.HasEngine(schema.MergeTree) && !slices.Contains(q.names(), schema.RowID):
		return q.identifyRows(view)
	}
	return nil
}

// sumInto groups by the target's key. Like ClickHouse it adds up the numbers, and keeps some value of each other column.
func (q *selection) sumInto(target *schema.Table) {
	for i, result := range q.items {
		column := target.Column(result.name)
		if result.aggregates || column == nil || column.IsKey() {
			continue
		}
		if summed := target.Engine.Summed; column.Type.IsNumeric() && (summed == nil || slices.Contains(summed, column.ID)) {
			q.items[i].expression = "sum(" + result.expression + ")"
		} else {
			q.items[i].expression = "max(" + result.expression + ")"
		}
	}
	q.rebuild(" GROUP BY ALL")
}

// identifyRows selects a MergeTree's key: a digest of the group, or of the base row's key. Rows of messages get theirs
// from the pipeline, which alone knows where each came from. The view's name keeps its rows apart from another view's.
func (q *selection) identifyRows(view string) error {
	var parts []string
	grouping := ""
	switch {
	case q.grouped:
		grouping = " GROUP BY ALL"
		for i, result := range q.items {
			if !result.aggregates {
				parts, q.items[i].expression = append(parts, result.expression), "max("+result.expression+")"
			}
		}
	case q.base.IsStream():
	case q.tokens.Any(func(t sqltext.Token) bool { return t.Is("unnest", "arrayjoin") }):
		return unsupported("A view that unnests the rows of a table needs a target with a key of its own, such as a ReplacingMergeTree")
	default:
		for _, column := range q.base.PrimaryKey() {
			parts = append(parts, sqltext.QuoteName(column.Name))
		}
	}
	identity := strings.Join(append([]string{sqltext.QuoteString(q.base.String() + " " + view)}, parts...), ", ")
	q.items = append(q.items, item{expression: "CAST(md5(CAST(to_json(row(" + identity + ")) AS text)) AS uuid)", name: schema.RowID})
	q.rebuild(grouping)
	return nil
}

func (q *selection) rebuild(grouping string) {
	list := make([]string, len(q.items))
	for i, result := range q.items {
		list[i] = result.expression + " AS " + sqltext.QuoteName(result.name)
	}
	text := "SELECT " + strings.Join(list, ", ") + " FROM " + quoted(q.base) + " " + strings.TrimSpace(q.filters.String()) + grouping
	q.tokens = sqltext.Tokens{sqltext.Raw(text)}
}
