package node

import (
	"context"

	"github.com/mantodb/manto/internal/cql/engine"
	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/view"
)

func (n *Node) openSystem(context.Context) error {
	n.views = view.New(n.cluster, n.logger)
	n.system = system.New(n.cluster, n.views)
	n.system.ShareTraces(n.cluster.Transport)
	n.system.ShowSetAside(n.cluster.Replicas.Pending)
	return nil
}

func (n *Node) openEngine(context.Context) error {
	n.engine = engine.New(engine.Config{
		Tables: n.system, Writer: n.views, Catalog: n.cluster, Cluster: n.cluster,
		Strict: n.config.StrictCQL, Auth: n.auth, Activity: n.activity, PreparedBytes: int(n.memory.prepared), Logger: n.logger,
	})
	return nil
}
