package node

import (
	"context"
	"path/filepath"

	"github.com/mantodb/manto/internal/auth"
	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/clickhouse"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/pgserver"
	"github.com/mantodb/manto/internal/sql/session"
)

func (n *Node) openSQL(context.Context) error {
	n.analytics = analytics.New(analytics.Config{
		Dir: filepath.Join(n.config.Data, "sql"), MemoryBytes: n.memory.worker, Cluster: n.cluster, Reader: n.system, Logger: n.logger,
		Statements: n.activity.Count,
		OnFull:     n.clients.NoteShortage,
		Macro:      clickhouse.Macro,
		Keyless:    func(table *schema.Table) *analytics.Relation { return n.pipelines.Relation(table) },
	})
	n.onClose(n.analytics.Close)
	n.analytics.RegisterTables(n.system)
	n.metrics.MustRegister(n.analytics.Metrics())
	n.engine.SetAccelerator(n.analytics.Accelerate)
	n.sessions = session.NewService(session.Config{
		Metadata: n.cluster, CQL: n.engine, SQL: n.analytics, Auth: n.auth, Activity: n.activity, Kept: budget.New(n.memory.prepared),
	})
	n.onClose(n.sessions.Close)
	n.engine.AddDialect(n.sessions.Dialect)
	return nil
}

func (n *Node) servePostgres(context.Context) error {
	config := pgserver.Config{
		Sessions: n.sessions, TLS: n.clientTLS, MaxConnections: n.config.MaxConnections, Memory: n.clients, Logger: n.logger,
	}
	if n.auth != nil {
		config.Authenticator = postgresLogin{n.auth}
	}
	server := pgserver.New(config)
	n.background(func(ctx context.Context) { server.Serve(ctx, n.listeners.postgres) })
	return nil
}

// postgresLogin uses SCRAM wherever the node need not see the password.
type postgresLogin struct{ roles *auth.Service }

func (p postgresLogin) Authenticate(ctx context.Context, login *pgserver.Login) (string, error) {
	from := auth.Client{Port: "postgres", Address: login.Address.String()}
	if !p.roles.NeedsPlainPassword(login.User) {
		return login.User, p.roles.LoginSCRAM(ctx, login.User, login, from)
	}
	password, err := login.AskPassword()
	if err != nil {
		return "", err
	}
	return login.User, p.roles.Login(ctx, login.User, password, from)
}
