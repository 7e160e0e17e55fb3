package node

import (
	"context"
	"crypto/tls"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mantodb/manto/internal/activity"
	"github.com/mantodb/manto/internal/auth"
	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/clickhouse"
	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/cql/engine"
	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/httpapi"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/session"
	"github.com/mantodb/manto/internal/view"
)

// Node is a running node.
type Node struct {
	config    Config
	memory    shares
	clients   *budget.Pool
	logger    *slog.Logger
	metrics   *prometheus.Registry
	listeners listeners
	clientTLS *tls.Config

	cluster  *cluster.Cluster
	views    *view.Service
	system   *system.Tables
	auth     *auth.Service
	activity *activity.Tracker
	engine   *engine.Engine
	api      *httpapi.API

	analytics *analytics.Engine
	sessions  *session.Service
	pipelines *clickhouse.Dialect

	ready atomic.Bool
	// closers undo the steps of Start, last first.
	closers   []func() error
	closeOnce sync.Once
}

// steps build the parts, each on those before it. Clients are let in last.
func (n *Node) steps() []func(context.Context) error {
	return []func(context.Context) error{
		n.shareMemory,
		n.listen,
		n.loadClientTLS,
		n.openCluster,
		n.openSystem,
		n.trackActivity,
		n.startAuth,
		n.openAPI,
		n.openBackups,
		n.openEngine,
		n.openSQL,
		n.maintainViews,
		n.serveFiles,
		n.serveInspection,
		n.serveCQL,
		n.servePostgres,
		n.serveHTTP,
	}
}
