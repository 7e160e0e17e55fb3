package node

import (
	"context"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/engine"
	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/row"
)

func (n *Node) openSystem(context.Context) error {
	n.system = system.New(n.cluster, n.cluster.Coordinator)
	n.system.ShareTraces(n.cluster.Transport)
	n.system.ShowSetAside(n.cluster.Replicas.Pending)
	return nil
}

func (n *Node) openEngine(context.Context) error {
	n.engine = engine.New(engine.Config{
		Tables: n.system, Writer: unloggedWriter{n.cluster.Coordinator}, Catalog: n.cluster, Cluster: n.cluster,
		Strict: n.config.StrictCQL, Auth: n.auth, Activity: n.activity, Logger: n.logger,
	})
	return nil
}

type unloggedWriter struct{ row.Writer }

func (w unloggedWriter) WriteAtomically(ctx context.Context, writes []*row.Write, level consistency.Level) error {
	for _, write := range writes {
		if _, err := w.Write(ctx, write, level); err != nil {
			return err
		}
	}
	return nil
}
