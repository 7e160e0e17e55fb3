package analytics_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/cluster/clustertest"
	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/ddl"
	"github.com/mantodb/manto/internal/cql/modify"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/query"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/worker"
)

func TestMain(m *testing.M) {
	worker.RunIfChild()
	os.Exit(m.Run())
}

// world is a cluster whose files and network are in memory, and whose nodes have real workers.
type world struct {
	*clustertest.Cluster
	t     testing.TB
	nodes []*node
	// skipped is how far the clocks are ahead.
	skipped   atomic.Int64
	timestamp atomic.Int64
}

type node struct {
	*clustertest.Node
	world  *world
	dir    string
	memory int64
	tables *system.Tables
	engine *analytics.Engine
}

// newWorld starts some nodes, and creates the keyspace ks with up to two replicas.
func newWorld(t testing.TB, size int) *world {
	w := &world{Cluster: clustertest.New(t, 0), t: t}
	for range size {
		w.add()
	}
	w.nodes[0].must(fmt.Sprintf("CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': %d}", min(size, 2)))
	w.Settle()
	return w
}

func (w *world) now() time.Time { return time.Now().Add(time.Duration(w.skipped.Load())) }

func (w *world) add() *node {
	n := &node{Node: w.Prepare("", ""), world: w, dir: w.t.TempDir()}
	n.Config.Clock, w.nodes = w.now, append(w.nodes, n)
	n.start()
	w.t.Cleanup(func() { n.engine.Close() })
	return n
}

func (n *node) start() {
	n.Start()
	n.tables = system.New(n.Cluster, n.Coordinator)
	n.engine = analytics.New(analytics.Config{
		Dir: n.dir, MemoryBytes: n.memory, Cluster: n.Cluster, Reader: n.tables, Clock: n.world.now,
		Logger: slog.New(slog.NewTextHandler(n.world.t.Output(), nil)),
	})
	n.engine.RegisterTables(n.tables)
}

func (n *node) restart(crash bool) {
	if n.engine.Close(); crash {
		n.Crash()
	} else {
		n.Stop()
	}
	n.start()
}

func (n *node) scope() statement.Scope {
	return statement.Scope{Schema: n.tables.Schema(), Keyspace: "ks"}
}

func (n *node) table(name string) *schema.Table { return n.Schema().Table("ks", name) }

type writer struct{ row.Writer }

func (w writer) WriteAtomically(ctx context.Context, writes []*row.Write, level consistency.Level) error {
	_, err := w.Write(ctx, writes[0], level)
	return err
}

// planCQL plans what Cassandra could run. A SELECT reads the rows.
func (n *node) planCQL(text string) (statement.Statement, error) {
	parsed, err := parser.Parse(text)
	switch parsed := parsed.(type) {
	case nil:
		return nil, err
	case *ast.Select:
		return query.Plan(parsed, n.scope(), n.tables)
	case ast.SchemaStatement:
		return ddl.Plan(parsed, n.scope(), n.Cluster)
	}
	return modify.Plan(parsed, n.scope(), writer{n.Coordinator})
}

func (n *node) execute(planned statement.Statement, req statement.Request) (*statement.Result, error) {
	req.Consistency, req.SerialConsistency, req.Now = consistency.Quorum, consistency.Serial, n.world.now()
	req.TimestampMicros = req.Now.UnixMicro() + n.world.timestamp.Add(1)
	result := new(statement.Result)
	return result, planned.Execute(n.world.t.Context(), &req, result)
}

// must runs a script of CQL, and returns the last result.
func (n *node) must(script string) (result *statement.Result) {
	n.world.t.Helper()
	pieces, _ := parser.Split(script + ";")
	for _, piece := range pieces {
		planned, err := n.planCQL(piece.Text)
		if err == nil {
			result, err = n.execute(planned, statement.Request{})
		}
		if err != nil {
			n.world.t.Fatalf("%s: %v", piece.Text, err)
		}
	}
	return result
}

func (n *node) check(err error) {
	n.world.t.Helper()
	if err != nil {
		n.world.t.Fatal(err)
	}
}

func (n *node) query(sql string) *analytics.Query {
	return &analytics.Query{SQL: sql, Session: &analytics.Session{Schema: n.tables.Schema(), SearchPath: []string{"ks"}}}
}

// run returns a line of column names and types, and a line for each row.
func (n *node) run(q *analytics.Query, values ...[]byte) (lines []string, err error) {
	rows, err := n.engine.Run(n.world.t.Context(), q, values)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for lines = []string{header(rows.Columns())}; rows.Next(); {
		lines = append(lines, line(rows.Columns(), rows.Values()))
	}
	return lines, rows.Err()
}

// rows returns the rows of a query that must succeed.
func (n *node) rows(sql string) []string {
	n.world.t.Helper()
	lines, err := n.run(n.query(sql))
	n.check(err)
	return lines[1:]
}

func (n *node) explain(sql string) string {
	n.world.t.Helper()
	lines, err := n.engine.Explain(n.world.t.Context(), n.query(sql), nil, false)
	n.check(err)
	return strings.Join(lines, "\n")
}

func (n *node) readsCopy(table string) bool {
	return strings.Contains(n.explain("SELECT count(*) FROM "+table), "source: column copy\n")
}

func header(columns []sqltype.Column) string {
	var parts []string
	for _, column := range columns {
		parts = append(parts, column.Name+" "+sqltype.Name(column.Type))
	}
	return strings.Join(parts, " | ")
}

func line(columns []sqltype.Column, values [][]byte) string {
	var parts []string
	for i, value := range values {
		switch t := columns[i].Type; {
		case value == nil:
			parts = append(parts, "null")
		case t.Kind == cqltype.KindDecimal: // The scale is that of the column, or of the value, by where the rows come from.
			text := t.Format(value)
			if strings.Contains(text, ".") && !strings.Contains(text, "E") {
				text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
			}
			parts = append(parts, text)
		default:
			parts = append(parts, sqltype.Format(value, t, time.UTC))
		}
	}
	return strings.Join(parts, " | ")
}

func resultLines(result *statement.Result) []string {
	var columns []sqltype.Column
	for _, column := range result.Columns {
		columns = append(columns, sqltype.Column{Name: column.Name, Type: column.Type})
	}
	lines := []string{header(columns)}
	for values := range result.Rows() {
		lines = append(lines, line(columns, values))
	}
	return lines
}

// overRows returns a query that reads a table through the coordinator alone: no copy, and no fragments.
func (n *node) overRows(table, sql string) *analytics.Query {
	q := n.query(sql)
	q.Session.Resolve = func(context.Context, string, string) (*analytics.Relation, error) {
		return &analytics.Relation{Name: table, Table: n.table(table), Reader: n.Coordinator}, nil
	}
	return q
}
