package node

import (
	"context"

	"github.com/mantodb/manto/internal/clickhouse"
	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/kafka"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/view/sqlview"
)

func (n *Node) maintainViews(context.Context) error {
	compiler := &sqlview.Compiler{Engine: n.analytics, Catalog: n.cluster}
	streams := kafka.New(kafka.Config{Cluster: n.cluster, Views: n.views, Compiler: compiler, Logger: n.logger})
	streams.ShowIn(n.system, n.metrics)
	n.pipelines = &clickhouse.Dialect{Catalog: n.cluster, Views: compiler, Kafka: streams}
	n.engine.AddDialect(n.pipelines.Plan)
	n.engine.Intercept(n.pipelines.Intercept)
	n.background(streams.Run)
	n.system.Register(`CREATE TABLE system_views.view_backlog (keyspace_name text, view_name text, tablet bigint, backlog_bytes bigint,
		building boolean, last_error text, PRIMARY KEY (keyspace_name, view_name, tablet))
		WITH comment = 'what the tablets that this node leads have yet to deliver to each view'`, n.viewBacklog)
	n.background(func(ctx context.Context) { n.views.Run(ctx, compiler, streams) })
	return nil
}

func (n *Node) viewBacklog(_ context.Context, _ *row.Read, emit func(system.Row)) error {
	for _, status := range n.views.Statuses() {
		values := system.Row{
			"keyspace_name": status.View.Keyspace, "view_name": status.View.Name, "tablet": int64(status.Tablet),
			"backlog_bytes": int64(status.BacklogBytes), "building": status.Building,
		}
		if status.LastError != nil {
			values["last_error"] = status.LastError.Error()
		}
		emit(values)
	}
	return nil
}
