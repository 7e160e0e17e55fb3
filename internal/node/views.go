package node

import (
	"context"

	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/view/sqlview"
)

func (n *Node) maintainViews(context.Context) error {
	compiler := &sqlview.Compiler{Engine: n.analytics, Catalog: n.cluster}
	n.engine.AddDialect(compiler.Plan)
	n.system.Register(`CREATE TABLE system_views.view_backlog (keyspace_name text, view_name text, tablet bigint, backlog_bytes bigint,
		building boolean, last_error text, PRIMARY KEY (keyspace_name, view_name, tablet))
		WITH comment = 'what the tablets that this node leads have yet to deliver to each view'`, n.viewBacklog)
	n.background(func(ctx context.Context) { n.views.Run(ctx, compiler, nil) })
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
