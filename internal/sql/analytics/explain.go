package analytics

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/plan"
	"github.com/mantodb/manto/internal/sql/scan"
)

// Explain returns lines that say where each table's rows come from. With analyze it runs the query, and adds what was read.
func (e *Engine) Explain(ctx context.Context, query *Query, values [][]byte, analyze bool) ([]string, error) {
	return e.newExecution(query, plan.Postgres, values).explain(ctx, analyze)
}

func (x *execution) explain(ctx context.Context, analyze bool) ([]string, error) {
	if !analyze {
		p, routes, err := x.plan(ctx)
		if err == nil {
			_, err = x.ask(ctx, ipc.Describe, p.Finish(), x.query.Session, inputsOf(routes)...)
		}
		return x.explainRoutes(ctx, routes, false), err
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
	return append(x.explainRoutes(ctx, rows.routes, true), fmt.Sprint("Rows returned: ", returned), elapsed), rows.Err()
}

func (x *execution) explainRoutes(_ context.Context, routes []*route, analyze bool) (lines []string) {
	if len(routes) == 0 {
		return []string{"No table is read"}
	}
	for _, r := range routes {
		add := func(label string, parts ...string) {
			if len(parts) > 0 {
				lines = append(lines, "  "+label+": "+strings.Join(parts, map[bool]string{true: " AND ", false: ", "}[label == "pushed"]))
			}
		}
		lines = append(lines, "Scan "+strings.TrimPrefix(r.reference.Keyspace+"."+r.reference.Name, "."))
		add("source", r.source)
		add("pushed", r.describeFilters()...)
		add("columns", r.reference.NamedColumns()...)
		if analyze && r.input != nil {
			add("rows read", fmt.Sprint(r.input.RowsRead()))
		}
	}
	return lines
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
