package node

import (
	"context"

	"github.com/mantodb/manto/internal/console"
	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/httpapi"
	"github.com/mantodb/manto/internal/inspect"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

func (n *Node) serveInspection(context.Context) error {
	n.api.ServeInspection(httpapi.Inspection{Engine: n.analytics, Snapshot: n.cluster.Snapshot, Hot: n.engine.Hot()})
	n.api.Handle("GET /{$}", httpapi.Users, console.Handler())
	n.api.Handle("GET /console/", httpapi.Users, console.Handler())
	n.system.Register(`CREATE TABLE system_views.lineage (source text, source_kind text, target text, target_kind text, columns list<text>,
		PRIMARY KEY (source, source_kind, target)) WITH comment = 'how rows flow from topics through views to tables'`, n.lineage)
	return nil
}

func (n *Node) lineage(_ context.Context, _ *row.Read, emit func(system.Row)) error {
	for _, edge := range inspect.Lineage(n.cluster.Schema(), func(*schema.Table) bool { return true }) {
		emit(system.Row{
			"source": edge.Source, "source_kind": edge.SourceKind, "target": edge.Target, "target_kind": edge.TargetKind, "columns": edge.Columns,
		})
	}
	return nil
}
