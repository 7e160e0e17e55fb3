package node_test

import (
	"context"
	"strings"
	"testing"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/engine"
	"github.com/mantodb/manto/internal/cql/modify"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/row"
)

// faultyWrite panics when its outcome comes back, which on the CQL port is on the goroutine that applies the log.
type faultyWrite struct{ *modify.Statement }

func (faultyWrite) Answer(row.Outcome, *statement.Result) error { panic("planted") }

func (faultyWrite) Execute(context.Context, *statement.Request, *statement.Result) error {
	panic("planted")
}

func plantFaults(tree ast.Statement, scope statement.Scope, next engine.Planner) (statement.Statement, error) {
	planned, err := next(tree, scope)
	switch tree.(type) {
	case *ast.Truncate:
		panic("planted")
	case *ast.Insert:
		return faultyWrite{planned.(*modify.Statement)}, err
	}
	return planned, err
}

// The node runs in the test's process, so a panic that got away would end the test.
func TestAPanicEndsOnlyItsRequest(t *testing.T) {
	t.Parallel()
	running := startInProcess(t)
	running.Engine().Intercept(plantFaults)
	running.SystemTables().Register("CREATE TABLE system_views.faulty (k int PRIMARY KEY, v int)",
		func(context.Context, *row.Read, func(system.Row)) error { panic("planted") })
	running.run(t, "CREATE DATABASE ks; CREATE TABLE ks.t (k int PRIMARY KEY, v int)")
	node := running.as("admin")
	for port, run := range runOn {
		for where, text := range map[string]string{
			"planning":       "TRUNCATE ks.t",
			"answering":      "INSERT INTO ks.t (k, v) VALUES (1, 1)",
			"loading":        "INSERT INTO ks.t (k, v) VALUES (1, 1), (2, 2)",
			"reading":        "SELECT * FROM system_views.faulty WHERE k = 1",
			"feeding SQL":    "SELECT v, count(*) FROM system_views.faulty GROUP BY v",
			"in a SQL write": "INSERT INTO ks.t (k, v) SELECT k, v FROM system_views.faulty",
		} {
			if err := run(t.Context(), node, text); err == nil || !strings.Contains(err.Error(), "planted") {
				t.Errorf("%s port, %s: %v", port, where, err)
			}
			if err := run(t.Context(), node, "UPDATE ks.t SET v = 2 WHERE k = 1"); err != nil {
				t.Errorf("%s port, after a panic in %s: %v", port, where, err)
			}
		}
	}
}
