package node

import (
	"context"
	"time"

	"github.com/mantodb/manto/internal/activity"
	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/row"
)

func (n *Node) trackActivity(context.Context) error {
	n.activity = activity.New(n.config.SlowQuery, n.logger, n.metrics)
	n.system.Register(`CREATE TABLE system_views.query_log (statement text, role text, language text, kind text, tables list<text>,
		count bigint, failures bigint, rows bigint, total_micros bigint, max_micros bigint, PRIMARY KEY ((statement, role), language))
		WITH comment = 'what this node has run since it started, by statement without its values'`, n.queryLog)
	n.system.Register(`CREATE TABLE system_views.running_queries (id bigint PRIMARY KEY, statement text, role text, language text,
		started timestamp, elapsed_micros bigint) WITH comment = 'what this node is running now'`, n.runningQueries)
	return nil
}

func (n *Node) queryLog(_ context.Context, _ *row.Read, emit func(system.Row)) error {
	for _, t := range n.activity.Totals() {
		emit(system.Row{
			"statement": t.Text, "role": t.Role, "language": t.Language, "kind": t.Kind, "tables": t.Tables,
			"count": t.Count, "failures": t.Failures, "rows": t.Rows,
			"total_micros": t.Elapsed.Microseconds(), "max_micros": t.Slowest.Microseconds(),
		})
	}
	return nil
}

func (n *Node) runningQueries(_ context.Context, _ *row.Read, emit func(system.Row)) error {
	for _, run := range n.activity.Running() {
		emit(system.Row{
			"id": run.ID, "statement": run.Text, "role": run.Role, "language": run.Language,
			"started": run.Started, "elapsed_micros": time.Since(run.Started).Microseconds(),
		})
	}
	return nil
}
