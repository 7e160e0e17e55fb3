package session

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/source"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// maxTotals is the most rows that the node sorts by itself.
const maxTotals = 5000

// totals reads SELECT columns FROM view [ORDER BY results] [LIMIT n] on an aggregating view, as dashboards do. Such a view
// is mostly small, and then reading and sorting it takes a fraction of the time that the SQL worker needs to plan.
type totals struct {
	lookup
	sortKeys []sortKey
	limit    int
}

type sortKey struct {
	place, direction int
}

// totals returns nil unless the query has that form.
func (p *planner) totals(tokens sqltext.Tokens) *plan {
	c := tokens.Cursor()
	c.Expect("select")
	items := c.Until("from")
	c.Expect("from")
	name := c.Name()
	t := &totals{lookup: lookup{qualifier: name.Name}, limit: maxTotals}
	var order []sqltext.Tokens
	if c.Accept("order", "by") {
		if order = c.Until("limit").Split(","); len(order) == 0 {
			return nil
		}
	}
	if c.Accept("limit") {
		limit, err := strconv.ParseUint(c.Next().Text, 10, 31)
		if t.limit = int(limit); err != nil {
			return nil
		}
	}
	var err error
	if c.Finish() != nil {
		return nil
	} else if t.table, err = p.names.table(name); err != nil || t.table.View == nil || t.table.View.Query == nil || t.table.View.HasTarget() {
		return nil
	} else if !t.readItems(items) || slices.ContainsFunc(order, func(item sqltext.Tokens) bool { return !t.readSortKey(item) }) {
		return nil
	}
	return t.plan(p, tokens)
}

// readSortKey takes the name of one result whose type sorts in CQL as it does in SQL.
func (t *totals) readSortKey(item sqltext.Tokens) bool {
	c := item.Cursor()
	name, direction := c.Identifier(), 1
	if c.Accept("desc") {
		direction = -1
	} else {
		c.Accept("asc")
	}
	isNamed := func(result sqltype.Column) bool { return strings.EqualFold(result.Name, name) }
	place := slices.IndexFunc(t.columns, isNamed)
	if c.Finish() != nil || place < 0 || slices.ContainsFunc(t.columns[place+1:], isNamed) {
		return false
	}
	t.sortKeys = append(t.sortKeys, sortKey{place, direction})
	of := t.columns[place].Type
	return of.IsInteger() || of.IsString() || of.Kind == cqltype.KindDecimal || of.Kind == cqltype.KindTimestamp || of.Kind == cqltype.KindDate
}

func (t *totals) plan(p *planner, tokens sqltext.Tokens) *plan {
	cql := p.session.service.config.CQL
	read, err := cql.PlanCQL(fmt.Sprintf("SELECT %s FROM %s", source.ColumnList(t.selected, ", "), t.table), "")
	if err != nil {
		return nil
	}
	return &plan{command: "SELECT", columns: t.columns, open: func(c *call) (rows, error) {
		if t.isGrantedOnlyInSQL(c, read) {
			return t.openInSQL(c, *p, tokens)
		}
		request, result := c.request(nil), new(statement.Result)
		request.PageSize = maxTotals
		if err := cql.Execute(c.ctx, read, &request, result); err != nil {
			return nil, err
		}
		all := make([][][]byte, 0, result.RowCount)
		for values := range result.Rows() {
			all = append(all, slices.Clone(values))
		}
		if result.PagingState != nil || slices.ContainsFunc(all, t.lacksSortKey) {
			return t.openInSQL(c, *p, tokens)
		}
		slices.SortFunc(all, t.compare)
		return &listedRows{rest: all[:min(len(all), t.limit)]}, nil
	}}
}

// lacksSortKey finds nulls, whose place is for the SQL engine to say.
func (t *totals) lacksSortKey(values [][]byte) bool {
	return slices.ContainsFunc(t.sortKeys, func(key sortKey) bool { return len(values[key.place]) == 0 })
}

func (t *totals) compare(a, b [][]byte) int {
	for _, key := range t.sortKeys {
		if order := t.columns[key.place].Type.Compare(a[key.place], b[key.place]); order != 0 {
			return order * key.direction
		}
	}
	return 0
}
