package analytics_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/scan"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// generated is a source of one column, whose n-th row is computed.
type generated struct {
	t       *cqltype.Type
	count   int64
	value   func(n int64) []byte
	emitted atomic.Int64
	filters []scan.Filter
}

func (g *generated) Columns() []sqltype.Column { return []sqltype.Column{{Name: "n", Type: g.t}} }

func (g *generated) Scan(_ context.Context, _ []int, filters []scan.Filter) ([]scan.Piece, error) {
	g.filters = filters
	return []scan.Piece{func(_ context.Context, emit func([][]byte) error) (err error) {
		for n := int64(0); n < g.count && err == nil; n++ {
			err = emit([][]byte{g.value(n)})
			g.emitted.Add(1)
		}
		return err
	}}, nil
}

// resolving returns a session in which every name stands for one source.
func resolving(source analytics.Source) *analytics.Session {
	return &analytics.Session{Schema: new(schema.Schema), Resolve: func(context.Context, string, string) (*analytics.Relation, error) {
		return &analytics.Relation{Name: fmt.Sprintf("%p", source), Source: source}, nil
	}}
}

func over(source analytics.Source, sql string) *analytics.Query {
	return &analytics.Query{SQL: sql, Session: resolving(source)}
}

func endless() *generated {
	return &generated{t: cqltype.Bigint, count: 1 << 62, value: cqltype.EncodeBigint}
}

func expect[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEngine(t *testing.T) {
	n := newWorld(t, 1).nodes[0]
	if n.engine.WorkerProcessID() != 0 {
		t.Error("the worker started before it was needed")
	}
	for name, test := range map[string]func(*testing.T, *node){
		"results stream": resultsStream, "a query can be cancelled": cancelling, "the worker can be killed": killing,
		"late values widen a column": widening, "every relation is authorized": authorizing, "results take wanted types": converting,
		"macros expand": expandingMacros, "open queries are bounded": admitting, "copies last": copiesLast,
	} {
		t.Run(name, func(t *testing.T) { test(t, n) })
	}
}

func resultsStream(t *testing.T, n *node) {
	source := endless()
	rows, err := n.engine.Run(t.Context(), over(source, "SELECT n FROM endless WHERE n >= 2 + 3"), nil)
	n.check(err)
	if !rows.Next() || cqltype.DecodeInt(rows.Values()[0]) != 5 {
		t.Errorf("the first row is %x, %v", rows.Values(), rows.Err())
	}
	expect(t, n.rows("SELECT 1"), "1")
	rows.Close()
	if emitted := source.emitted.Load(); emitted > 10_000_000 {
		t.Errorf("%d rows were read for a client that took one", emitted)
	}
	if len(source.filters) != 1 || source.filters[0].Describe("n", cqltype.Bigint) != "n >= 5" {
		t.Errorf("the source was given %v", source.filters)
	}
}

// whileRunning starts a query that never ends, and returns its error once interrupt has been called.
func whileRunning(ctx context.Context, n *node, interrupt func()) error {
	source, failed := endless(), make(chan error)
	go func() {
		_, err := n.engine.Run(ctx, over(source, "SELECT sum(n) FROM endless"), nil)
		failed <- err
	}()
	n.world.Await("the query reads", func() bool { return source.emitted.Load() > 0 })
	interrupt()
	return <-failed
}

func cancelling(t *testing.T, n *node) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("the user has lost interest")
	if err := whileRunning(ctx, n, func() { cancel(cause) }); !errors.Is(err, cause) {
		t.Errorf("the query ended with %v", err)
	}
}

func killing(t *testing.T, n *node) {
	err := whileRunning(t.Context(), n, func() { n.check(syscall.Kill(n.engine.WorkerProcessID(), syscall.SIGKILL)) })
	if err == nil || !strings.Contains(err.Error(), "The SQL worker stopped during this query (signal: killed)") {
		t.Errorf("the query ended with %v", err)
	}
	expect(t, n.rows("SELECT 1"), "1")
	n.check(syscall.Kill(n.engine.WorkerProcessID(), syscall.SIGKILL))
	expect(t, n.rows("SELECT 2"), "2")
}

func widening(t *testing.T, n *node) {
	source := &generated{t: cqltype.Decimal, count: 50_000, value: func(n int64) []byte {
		return append(cqltype.EncodeInt(int32(n/49_999*20)), 1)
	}}
	lines, err := n.run(over(source, "SELECT n FROM decimals"))
	n.check(err)
	expect(t, lines[len(lines)-2:], "1", "1E-20")
	lines, err = n.run(over(source, "SELECT sum(n) FROM decimals"))
	n.check(err)
	expect(t, lines[1:], "49999.00000000000000000001")
}

func authorizing(t *testing.T, n *node) {
	n.must("CREATE TABLE open (k int PRIMARY KEY); CREATE TABLE secret (k int PRIMARY KEY)")
	for _, sql := range []string{
		"SELECT * FROM shown", "SELECT * FROM open ORDER BY (SELECT max(k) FROM secret)",
		"SELECT * FROM open JOIN open o ON o.k IN (FROM secret)",
		"SELECT * FROM range((SELECT count(*) FROM secret))", "VALUES ((FROM secret))", "DESCRIBE secret", "FROM open UNION FROM secret",
		"WITH secret AS (FROM secret) FROM secret", "FROM (WITH secret AS (SELECT 1) FROM secret), secret", "SELECT peek()",
		"UNPIVOT secret ON k", "FROM open LIMIT (FROM secret)", "WITH secret AS (SELECT 1) FROM shown",
	} {
		q := n.query(sql)
		q.Session.Resolve = (&script{views: map[string]string{"shown": "FROM secret"}}).resolve
		q.Session.Macro = func(name string, _ int) string { return map[string]string{"peek": "(FROM secret)"}[name] }
		q.Session.Authorize = func(relation *analytics.Relation) error {
			if relation.Name == "secret" {
				return cqlerr.New(cqlerr.Unauthorized, "no")
			}
			return nil
		}
		if _, err := n.run(q); !cqlerr.Is(err, cqlerr.Unauthorized) {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func converting(t *testing.T, n *node) {
	q := over(&analytics.Values{
		Header: []sqltype.Column{{Name: "x", Type: cqltype.Double}}, Rows: [][][]byte{{cqltype.EncodeDouble(2.5)}, {cqltype.EncodeDouble(200)}},
	}, "SELECT x, [2, 1, 2], timestamp '2020-01-01 09:00', '10.0.0.1', $1 FROM batch")
	q.Session.TimeZone, q.ParamTypes = "Asia/Tokyo", []*cqltype.Type{cqltype.Text}
	q.ResultTypes = []*cqltype.Type{cqltype.Tinyint, cqltype.SetOf(cqltype.Bigint), cqltype.Timestamp, cqltype.Inet, cqltype.Blob}
	lines, err := n.run(q, nil)
	expect(t, append(lines[1:], fmt.Sprint(err)),
		"3 | [1, 2] | 2020-01-01T00:00:00.000Z | 10.0.0.1 | null", "200 is out of range for type tinyint, in column x")
}

func expandingMacros(t *testing.T, n *node) {
	q := n.query("SELECT twice(twice($1)), twice(3) + 1")
	q.ParamTypes = []*cqltype.Type{cqltype.Int}
	q.Session.Macro = func(name string, _ int) string {
		return map[string]string{"twice": "plus($1, $1)", "plus": "$1 + $2"}[name]
	}
	lines, err := n.run(q, cqltype.EncodeInt(5))
	n.check(err)
	expect(t, lines, "twice int | ?column? int", "20 | 7")
}

func admitting(t *testing.T, n *node) {
	q := n.query("SELECT 1")
	for range analytics.MaxOpenQueriesPerRole {
		rows, err := n.engine.Run(t.Context(), q, nil)
		n.check(err)
		defer rows.Close()
	}
	if _, err := n.run(q); !cqlerr.Is(err, cqlerr.Overloaded) {
		t.Errorf("one query too many: %v", err)
	}
	q.Session.Role = "another"
	_, err := n.run(q)
	n.check(err)
}

func copiesLast(t *testing.T, n *node) {
	n.must("CREATE TABLE kept (k int PRIMARY KEY); INSERT INTO kept (k) VALUES (1)")
	const sum, listed = "SELECT sum(k) FROM kept", "SELECT policy FROM system_views.column_copies WHERE table_name = 'kept'"
	expect(t, n.rows("SELECT k FROM kept WHERE k = 1"), "1")
	expect(t, n.rows(listed))
	expect(t, n.rows(sum), "1")
	n.world.Await("a full scan has made a copy", func() bool { return n.readsCopy("kept") })

	n.check(n.engine.Cache(t.Context(), n.table("kept")))
	n.must("INSERT INTO kept (k) VALUES (2)")
	n.restart(true)
	expect(t, []bool{n.readsCopy("kept")}, true)
	expect(t, n.rows(sum), "3")

	n.engine.Close()
	n.check(os.WriteFile(filepath.Join(n.dir, "columns.duckdb"), []byte("damaged"), 0o600))
	n.restart(false)
	expect(t, n.rows(sum), "3")

	n.check(n.engine.Uncache(t.Context(), n.table("kept")))
	expect(t, n.rows(sum), "3")
	expect(t, n.rows(listed))
}

// TestPagesComeFromAnyNode follows a driver that sends each request to the next node.
func TestPagesComeFromAnyNode(t *testing.T) {
	w := newWorld(t, 2)
	page := func(n *node, sql string, state []byte, role string) (*statement.Result, error) {
		planned, err := n.engine.PlanCQL(t.Context(), sql, n.scope(), analytics.Session{})
		n.check(err)
		return n.execute(planned, statement.Request{PageSize: 2, PagingState: state, Role: role})
	}
	const unordered, ordered = "SELECT * FROM range(5)", "SELECT * FROM range(5) ORDER BY 1 DESC"
	var got []string
	var states [][]byte
	for i, state := 0, []byte(nil); i == 0 || state != nil; i++ {
		result, err := page(w.nodes[i%2], unordered, state, "")
		w.nodes[0].check(err)
		if i == 1 {
			again, err := page(w.nodes[0], unordered, state, "")
			w.nodes[0].check(err)
			expect(t, resultLines(again), resultLines(result)...)
			_, err = page(w.nodes[0], unordered, result.PagingState, "another")
			expect(t, []string{cqlerr.From(err).State()}, "34000")
		}
		got, state = append(got, resultLines(result)[1:]...), result.PagingState
	}
	expect(t, got, "0", "1", "2", "3", "4")

	for _, sql := range []string{unordered, ordered} {
		first, err := page(w.nodes[0], sql, nil, "")
		w.nodes[0].check(err)
		states = append(states, first.PagingState)
	}
	w.nodes[0].restart(false)
	_, err := page(w.nodes[1], unordered, states[0], "")
	expect(t, []string{cqlerr.From(err).State()}, "34000")
	resumed, err := page(w.nodes[1], ordered, states[1], "")
	w.nodes[1].check(err)
	expect(t, resultLines(resumed)[1:], "2", "1")
	if _, err := page(w.nodes[1], ordered, []byte("junk"), ""); !cqlerr.Is(err, cqlerr.Protocol) {
		t.Errorf("a malformed paging state: %v", err)
	}
}
