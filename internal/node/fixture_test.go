package node_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/mantodb/manto/internal/node"
	"github.com/mantodb/manto/internal/remote"
)

// inProcess is a node with authentication inside the test's process, where a test can reach its parts.
type inProcess struct{ *node.Node }

func startInProcess(t testing.TB) *inProcess {
	config := node.Config{Logger: slog.New(slog.DiscardHandler)}
	_, err := kong.Must(&config).Parse([]string{
		"--data", t.TempDir(), "--cql-port=0", "--postgres-port=0", "--http-port=0", "--cluster-port=0",
		"--memory=512MB", "--auth", "--admin-password", adminPassword,
	})
	if err != nil {
		t.Fatal(err)
	}
	running, err := node.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = running.Close() })
	return &inProcess{running}
}

func (n *inProcess) as(role string) *remote.Node {
	config := n.Config()
	return &remote.Node{
		Host: config.Listen.String(), CQLPort: config.CQLPort, PostgresPort: config.PostgresPort, HTTPPort: config.HTTPPort,
		User: role, Password: adminPassword,
	}
}

func (n *inProcess) run(t testing.TB, script string) {
	t.Helper()
	if err := runOn["http"](t.Context(), n.as("admin"), script); err != nil {
		t.Fatal(err)
	}
}

// runOn runs a statement on a new connection.
var runOn = map[string]func(context.Context, *remote.Node, string) error{
	"cql": func(ctx context.Context, node *remote.Node, text string) error {
		conn, err := node.CQL(ctx)
		if err == nil {
			defer conn.Close()
			_, err = conn.Exec(ctx, text)
		}
		return err
	},
	"postgres": func(ctx context.Context, node *remote.Node, text string) error {
		conn, err := node.Postgres(ctx, func(string) {})
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		return conn.Exec(ctx, text).Close()
	},
	"http": func(ctx context.Context, node *remote.Node, text string) error {
		answer, err := node.Open(ctx, http.MethodPost, "/query", strings.NewReader(text))
		if err == nil {
			defer answer.Close()
			_, err = io.Copy(io.Discard, answer)
		}
		return err
	},
}
