package analytics

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/plan"
	"github.com/mantodb/manto/internal/sql/scan"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

// Explain returns lines that say where each table's rows come from. With analyze it runs the query, and adds what was read.
func (e *Engine) Explain(ctx context.Context, query *Query, values [][]byte, analyze bool) ([]string, error) {
	return e.newExecution(query, plan.Postgres, values).explain(ctx, analyze)
}

func (x *execution) explain(ctx context.Context, analyze bool) ([]string, error) {
	if x.planOnly = !analyze; x.planOnly {
		p, routes, err := x.plan(ctx)
		if err == nil {
			_, err = x.check(ctx, p, routes)
		}
		if err != nil {
			return nil, err
		}
		return x.explainRoutes(ctx, routes)
	}
	start, returned := time.Now(), 0
	rows, err := x.run(ctx)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		returned++
	}
	elapsed := fmt.Sprintf("Execution time: %.1f ms", time.Since(start).Seconds()*1000)
	lines, err := x.explainRoutes(ctx, rows.routes)
	return append(lines, fmt.Sprint("Rows returned: ", returned), elapsed), cmp.Or(rows.Err(), err)
}

func (x *execution) explainRoutes(ctx context.Context, routes []*route) (lines []string, err error) {
	if len(routes) == 0 {
		return []string{"No table is read"}, nil
	}
	add := func(label string, value any) {
		if value != "" {
			lines = append(lines, fmt.Sprint("  ", label, ": ", value))
		}
	}
	for _, r := range routes {
		report, fragment := r.report(), ""
		if r.gather != nil {
			if report, fragment, err = r.gather.explain(ctx, r.reference.Named()); err != nil {
				return nil, err
			}
		}
		var named []string
		for _, column := range r.reference.Named() {
			named = append(named, cqltype.QuoteName(r.reference.Columns[column].Name))
		}
		lines = append(lines, "Scan "+strings.TrimPrefix(r.reference.Keyspace+"."+r.reference.Name, "."))
		add("source", report.Source)
		add("pushed", strings.Join(r.describeFilters(), " AND "))
		add("columns", strings.Join(named, ", "))
		add("tablets", x.describeTablets(r))
		add("on replicas", fragment)
		if !x.planOnly {
			add("rows read", report.RowsRead)
		}
		if !x.planOnly && r.gather != nil {
			add("rows received", r.input.RowsRead())
		}
	}
	return lines, nil
}

// explain adds up the nodes' reports, and spells the fragment.
func (g *gather) explain(ctx context.Context, wanted []int) (total fragmentReport, fragment string, err error) {
	if len(g.reports) == 0 {
		err = g.survey(ctx)
	}
	var sources []string
	for _, report := range g.reports {
		sources, total.RowsRead = append(sources, report.Source), total.RowsRead+report.RowsRead
	}
	slices.Sort(sources)
	if total.Source = strings.Join(slices.Compact(sources), ", "); err != nil {
		return total, "", err
	}
	if g.fragment.IsAggregated() || len(wanted) == 0 {
		wanted = allOf(max(len(g.fragment.Outputs()), 1))
	}
	fragment, err = g.Format(ctx, g.fragment.Statement(wanted))
	return total, fragment, err
}

func (x *execution) describeTablets(r *route) string {
	if !r.isStored() {
		return ""
	}
	all := x.config.Cluster.Snapshot().Topology.Keyspaces[r.reference.Table.KeyspaceID]
	count := len(all.Overlapping(r.access.Tokens))
	if r.access.Keys != nil && len(all) > 0 {
		touched := map[*topology.Tablet]bool{}
		for _, key := range r.access.Keys {
			touched[all.Find(token.Of(key))] = true
		}
		count = len(touched)
	}
	if r.gather != nil && len(r.gather.shares) > 1 {
		return fmt.Sprintf("%d of %d, on %d nodes", count, len(all), len(r.gather.shares))
	}
	return fmt.Sprintf("%d of %d", count, len(all))
}

func (r *route) describeFilters() (filters []string) {
	for _, filter := range r.pushed {
		if filter.Column != scan.TokenColumn {
			column := r.reference.Columns[filter.Column]
			filters = append(filters, filter.Describe(cqltype.QuoteName(column.Name), column.Type))
			continue
		}
		var key []string
		for _, column := range r.reference.Table.PartitionKey() {
			key = append(key, cqltype.QuoteName(column.Name))
		}
		filters = append(filters, filter.Describe("token("+strings.Join(key, ", ")+")", cqltype.Bigint))
	}
	return filters
}
