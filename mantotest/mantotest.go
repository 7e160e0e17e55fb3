// Package mantotest starts a Manto node inside a Go test.
//
//	node := mantotest.Start(t)
//	session, err := gocql.NewCluster(node.CQLAddress()).CreateSession()
//
// The node runs in the test's process, on free ports and a temporary directory, and stops when the test ends.
// Its SQL worker is a second process of the test binary, which importing this package arranges.
package mantotest

import (
	"log/slog"
	"os"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/mantodb/manto/internal/node"
	"github.com/mantodb/manto/internal/reexec"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/worker"
)

func init() {
	if _, isWorker := os.LookupEnv(ipc.WorkerVariable); isWorker {
		reexec.Instead(worker.RunIfChild)
	}
}

// Node is a running node.
type Node struct {
	t       testing.TB
	config  node.Config
	running *node.Node
}

// Start starts a node. The flags are those of `manto serve`, such as "--strict-cql".
func Start(t testing.TB, flags ...string) *Node {
	t.Helper()
	n := &Node{t: t}
	defaults := []string{"--data", t.TempDir(), "--cql-port=0", "--postgres-port=0", "--http-port=0", "--cluster-port=0"}
	if _, err := kong.Must(&n.config).Parse(append(defaults, flags...)); err != nil {
		t.Fatal("mantotest:", err)
	}
	n.config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	n.start()
	t.Cleanup(n.stop)
	return n
}

// CQLAddress returns the host:port for Cassandra drivers.
func (n *Node) CQLAddress() string { return n.running.CQLAddress().String() }

// PostgresURL returns a connection string for Postgres drivers.
func (n *Node) PostgresURL() string {
	return "postgres://manto@" + n.running.PostgresAddress().String() + "/manto?sslmode=disable"
}

// HTTPURL returns the base URL of the HTTP API.
func (n *Node) HTTPURL() string { return "http://" + n.running.HTTPAddress().String() }

// Restart stops the node and starts it again on the same data and ports. Connections are lost.
func (n *Node) Restart() {
	n.t.Helper()
	n.stop()
	n.start()
}

func (n *Node) start() {
	n.t.Helper()
	var err error
	if n.running, err = node.Start(n.t.Context(), n.config); err != nil {
		n.t.Fatal("mantotest: starting a node:", err)
	}
	n.config = n.running.Config()
}

func (n *Node) stop() {
	if n.running == nil {
		return
	}
	if err := n.running.Close(); err != nil {
		n.t.Error("mantotest: stopping the node:", err)
	}
}
