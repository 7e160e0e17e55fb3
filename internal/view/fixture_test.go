package view_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/cluster/clustertest"
	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/ddl"
	"github.com/mantodb/manto/internal/cql/modify"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/query"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/tree"
	"github.com/mantodb/manto/internal/sql/worker"
	"github.com/mantodb/manto/internal/view"
	"github.com/mantodb/manto/internal/view/sqlview"
)

func TestMain(m *testing.M) {
	worker.RunIfChild()
	os.Exit(m.Run())
}

// outsideEngine runs a real SQL engine outside a synctest bubble, whose clock stands still during each call.
type outsideEngine struct {
	engine *analytics.Engine
	calls  chan func(context.Context)
	// turn keeps calls apart, so that done answers the right one.
	turn, done chan struct{}
}

func newOutsideEngine(t *testing.T) *outsideEngine {
	e := &outsideEngine{
		engine: analytics.New(analytics.Config{Dir: t.TempDir(), MemoryBytes: 256 << 20}),
		calls:  make(chan func(context.Context)), turn: make(chan struct{}, 1), done: make(chan struct{}),
	}
	go func() {
		for call := range e.calls {
			call(context.Background())
			e.done <- struct{}{}
		}
	}()
	t.Cleanup(func() {
		close(e.calls)
		e.engine.Close()
	})
	return e
}

func outside[T any](e *outsideEngine, call func(context.Context) (T, error)) (result T, err error) {
	e.turn <- struct{}{}
	e.calls <- func(ctx context.Context) { result, err = call(ctx) }
	<-e.done
	<-e.turn
	return result, err
}

func (e *outsideEngine) Parse(_ context.Context, sql string) (tree.Node, error) {
	return outside(e, func(ctx context.Context) (tree.Node, error) { return e.engine.Parse(ctx, sql) })
}

func (e *outsideEngine) Format(_ context.Context, parsed tree.Node) (string, error) {
	return outside(e, func(ctx context.Context) (string, error) { return e.engine.Format(ctx, parsed) })
}

func (e *outsideEngine) Describe(_ context.Context, q *analytics.Query) (*analytics.Description, error) {
	return outside(e, func(ctx context.Context) (*analytics.Description, error) { return e.engine.Describe(ctx, q) })
}

func (e *outsideEngine) Run(_ context.Context, q *analytics.Query, values [][]byte) (*analytics.Rows, error) {
	return outside(e, func(ctx context.Context) (*analytics.Rows, error) { return e.engine.Run(ctx, q, values) })
}

// fixture is an in-memory cluster whose nodes maintain views.
type fixture struct {
	*clustertest.Cluster
	t      *testing.T
	engine sqlview.Engine
	clock  atomic.Int64

	mu      sync.Mutex // guards serving
	serving map[*clustertest.Node]*server
}

// server is one life of a node.
type server struct {
	ctx      context.Context
	cluster  *cluster.Cluster
	views    *view.Service
	compiler *sqlview.Compiler
	stop     func()
}

func newFixture(t *testing.T, engine sqlview.Engine) *fixture {
	f := &fixture{Cluster: clustertest.New(t, 0), t: t, engine: engine, serving: map[*clustertest.Node]*server{}}
	t.Cleanup(func() {
		for _, s := range f.serving {
			s.stop()
		}
	})
	return f
}

func (f *fixture) grow(nodes int) {
	for range nodes {
		f.serve(f.Add("", ""))
	}
}

func (f *fixture) serve(node *clustertest.Node) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	s := &server{ctx: ctx, cluster: node.Cluster, compiler: &sqlview.Compiler{Engine: f.engine, Catalog: node.Cluster}}
	logger := node.Config.Logger
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	s.views, s.stop = view.New(node.Cluster, logger), func() { cancel(); running.Wait() }
	running.Go(func() { s.views.Run(ctx, s.compiler, nil) })
	f.mu.Lock()
	defer f.mu.Unlock()
	f.serving[node] = s
}

// bounce cuts a node's power for a while.
func (f *fixture) bounce(node *clustertest.Node, down time.Duration) {
	s := f.server(node)
	s.stop()
	node.Crash()
	time.Sleep(down)
	node.Start()
	f.serve(node)
}

func (f *fixture) server(node *clustertest.Node) *server {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.serving[node]
}

func (s *server) plan(text string) (statement.Statement, error) {
	scope := statement.Scope{Schema: s.cluster.Schema(), Keyspace: "ks"}
	parsed, err := parser.Parse(text)
	switch parsed := parsed.(type) {
	case nil:
		if planned, sqlErr := s.compiler.Plan(s.ctx, text, scope); planned != nil || sqlErr != nil {
			return planned, sqlErr
		}
		return nil, err
	case *ast.Select:
		return query.Plan(parsed, scope, s.views)
	case ast.SchemaStatement:
		return ddl.Plan(parsed, scope, s.cluster)
	}
	return modify.Plan(parsed, scope, s.views)
}

func (f *fixture) try(node *clustertest.Node, text string) (*statement.Result, error) {
	s := f.server(node)
	planned, err := s.plan(text)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(s.ctx, 20*time.Second)
	defer cancel()
	now, out := time.Now(), new(statement.Result)
	req := &statement.Request{Consistency: consistency.Quorum, Now: now, TimestampMicros: now.UnixMicro() + f.clock.Add(1)}
	// What a node answers after it has lost power reaches no client.
	return out, cmp.Or(planned.Execute(ctx, req, out), s.ctx.Err())
}

func (f *fixture) must(format string, args ...any) *statement.Result {
	f.t.Helper()
	text := fmt.Sprintf(format, args...)
	out, err := f.try(f.Nodes[0], text)
	if err != nil {
		f.t.Fatalf("%s: %v", text, err)
	}
	return out
}

func (f *fixture) createKeyspace(name string, factor int) {
	f.must("CREATE KEYSPACE %s WITH replication = {'class': 'SimpleStrategy', 'replication_factor': %d}", name, factor)
}

// lines returns a result's rows as sorted text.
func lines(result *statement.Result) (rows []string) {
	for values := range result.Rows() {
		cells := make([]string, len(values))
		for i, value := range values {
			cells[i] = result.Columns[i].Type.Literal(value)
		}
		rows = append(rows, strings.Join(cells, " "))
	}
	slices.Sort(rows)
	return rows
}
