package pgserver_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/mantodb/manto/mantotest"
)

func connect(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func exec(t testing.TB, conn *pgx.Conn, sql string, arguments ...any) pgconn.CommandTag {
	t.Helper()
	tag, err := conn.Exec(t.Context(), sql, arguments...)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return tag
}

func one[T any](t testing.TB, conn *pgx.Conn, sql string, arguments ...any) (value T) {
	t.Helper()
	if err := conn.QueryRow(t.Context(), sql, arguments...).Scan(&value); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return value
}

func wantState(t *testing.T, err error, state string) {
	t.Helper()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != state {
		t.Fatalf("got %v, want SQLSTATE %s", err, state)
	}
}

const createKeyspace = "CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}"

func TestDriver(t *testing.T) {
	node := mantotest.Start(t)
	exec(t, connect(t, node.PostgresURL()), createKeyspace)
	for name, test := range map[string]func(*testing.T, string){
		"every type":         testEveryType,
		"parameters":         testParameters,
		"schema change":      testSchemaChange,
		"concurrent upserts": testConcurrentUpserts,
		"cancel":             testCancel,
		"hang-up":            testHangUp,
		"portals":            testPortals,
		"bad messages":       testBadMessages,
	} {
		t.Run(name, func(t *testing.T) { test(t, node.PostgresURL()) })
	}
}

var samples = []struct {
	cql   string
	value any
}{
	{"ascii", "plain"}, {"text", "tab\t, \"ünï\" \\ '"}, {"blob", []byte{0, 0xff, '\\'}}, {"boolean", true},
	{"tinyint", int16(-128)}, {"smallint", int16(300)}, {"int", int32(-70000)}, {"bigint", int64(1) << 62},
	{"varint", int64(-1) << 62}, {"decimal", 1234.5678}, {"float", float32(1.1)}, {"double", 1e-300},
	{"uuid", "550e8400-e29b-41d4-a716-446655440000"}, {"timeuuid", "50554d6e-29bb-11e5-b345-feff819cdc9f"},
	{"inet", netip.MustParseAddr("2001:db8::1")}, {"date", time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC)},
	{"time", pgtype.Time{Microseconds: 3_723_000_004, Valid: true}}, {"timestamp", time.UnixMilli(-1234567890123)},
	{"duration", pgtype.Interval{Months: 14, Days: 3, Microseconds: 3_600_000_005, Valid: true}},
	{"list<text>", []string{"", "NULL", "a,b", `"`}}, {"set<int>", []int32{-1, 2}}, {"vector<float, 2>", []float32{0.5, -2}},
	{"list<timestamp>", []time.Time{time.UnixMilli(1)}}, {"map<int, text>", map[string]any{"1": "one"}},
	{"tuple<int, text>", `[1, null]`}, {"frozen<point>", map[string]any{"x": 1.0, "label": "origin"}},
}

// testEveryType sends and receives each type in both formats, through the row store, the SQL engine and COPY.
func testEveryType(t *testing.T, url string) {
	conn := connect(t, url)
	var names, definitions, markers []string
	values := []any{0}
	for i, sample := range samples {
		names, markers = append(names, fmt.Sprint("c", i)), append(markers, fmt.Sprint("$", i+2))
		definitions, values = append(definitions, names[i]+" "+sample.cql), append(values, sample.value)
	}
	list := strings.Join(names, ", ")
	exec(t, conn, "CREATE TYPE ks.point (x int, label text)")
	exec(t, conn, "CREATE TABLE ks.types (k int PRIMARY KEY, "+strings.Join(definitions, ", ")+")")
	exec(t, conn, "INSERT INTO types (k, "+list+") VALUES ($1, "+strings.Join(markers, ", ")+")", values...)
	values[0] = 1
	_, err := conn.CopyFrom(t.Context(), pgx.Identifier{"ks", "types"}, append([]string{"k"}, names...),
		pgx.CopyFromRows([][]any{values}))
	must(t, err)
	for i, format := range []string{"text", "csv", "binary"} {
		var data bytes.Buffer
		_, err := conn.PgConn().CopyTo(t.Context(), &data,
			fmt.Sprintf("COPY (SELECT %d, %s FROM types WHERE k = 0) TO STDOUT (FORMAT %s)", i+2, list, format))
		must(t, err)
		_, err = conn.PgConn().CopyFrom(t.Context(), &data, fmt.Sprintf("COPY types (k, %s) FROM STDIN (FORMAT %s)", list, format))
		must(t, err)
	}
	for key := range 5 {
		for _, condition := range []string{"k = $1", "k + 0 = $1"} {
			for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeSimpleProtocol} {
				got := make([]any, len(samples))
				for i, sample := range samples {
					got[i] = reflect.New(reflect.TypeOf(sample.value)).Interface()
				}
				must(t, conn.QueryRow(t.Context(), "SELECT "+list+" FROM types WHERE "+condition, mode, key).Scan(got...))
				for i, sample := range samples {
					if value := reflect.ValueOf(got[i]).Elem().Interface(); fmt.Sprint(value) != fmt.Sprint(sample.value) {
						t.Errorf("row %d by %s, %s: %s is %v, want %v", key, condition, mode, sample.cql, value, sample.value)
					}
				}
			}
		}
	}
}

func testParameters(t *testing.T, url string) {
	conn := connect(t, url)
	exec(t, conn, "CREATE TABLE ks.notes (k bigint PRIMARY KEY, v text)")
	batch := &pgx.Batch{}
	batch.Queue("INSERT INTO notes (k, v) VALUES ($1, $2), ($1 + 1, upper($2)), ($3, NULL)", 1, "it's", 3)
	batch.Queue("UPDATE notes SET v = $2 WHERE k = $1", 3, "'); DROP TABLE notes; --")
	batch.Queue("INSERT INTO notes SELECT k + $1, v FROM notes WHERE v = $2", 10, "it's")
	must(t, conn.SendBatch(t.Context(), batch).Close())
	got := one[[]string](t, conn, "SELECT array_agg(v ORDER BY k) FROM notes WHERE k = ANY($1) AND k < $2", []int64{2, 3, 11, 12}, 100)
	if want := []string{"IT'S", "'); DROP TABLE notes; --", "it's"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if tag := exec(t, conn, "DELETE FROM notes WHERE k = ANY($1)", []int64{1, 2, 99}); tag.RowsAffected() != 2 {
		t.Errorf("got %s, want DELETE 2", tag)
	}
}

func testSchemaChange(t *testing.T, url string) {
	conn := connect(t, url)
	exec(t, conn, "CREATE TABLE ks.changing (k int PRIMARY KEY)")
	const insert, selectAll = "INSERT INTO changing (k) VALUES ($1)", "SELECT * FROM changing WHERE k = $1"
	exec(t, conn, insert, 1)
	one[int](t, conn, selectAll, 1)
	exec(t, conn, "DROP TABLE ks.changing")
	exec(t, conn, "CREATE TABLE ks.changing (k bigint PRIMARY KEY)")
	exec(t, conn, insert, 2)
	wantState(t, conn.QueryRow(t.Context(), selectAll, 2).Scan(new(int)), "0A000")
	if got := one[int](t, conn, selectAll, 2); got != 2 {
		t.Errorf("got %d after preparing again", got)
	}
}

func testConcurrentUpserts(t *testing.T, url string) {
	const writers, rounds = 4, 10
	exec(t, connect(t, url), "CREATE TABLE ks.totals (k int PRIMARY KEY, n int)")
	var group sync.WaitGroup
	for range writers {
		conn := connect(t, url)
		group.Go(func() {
			for range rounds {
				const add = "INSERT INTO totals VALUES (1, $1) ON CONFLICT (k) DO UPDATE SET n = totals.n + excluded.n"
				if _, err := conn.Exec(t.Context(), add, 1); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	if got := one[int](t, connect(t, url), "SELECT n FROM totals WHERE k = 1"); got != writers*rounds {
		t.Errorf("got %d, want %d: an update was lost", got, writers*rounds)
	}
}

// A result without an end shows that rows are streamed.
func testCancel(t *testing.T, url string) {
	conn := connect(t, url)
	rows, err := conn.Query(t.Context(), "SELECT * FROM range(1000000000000)")
	must(t, err)
	if !rows.Next() {
		t.Fatal(rows.Err())
	}
	must(t, conn.PgConn().CancelRequest(t.Context()))
	rows.Close()
	wantState(t, rows.Err(), "57014")
	if got := one[int](t, conn, "SELECT 1"); got != 1 {
		t.Errorf("got %d after a cancel", got)
	}
}

func testHangUp(t *testing.T, url string) {
	leaving, watching := connect(t, url), connect(t, url)
	leaving.PgConn().Exec(t.Context(), "SELECT count(*) AS abandoned FROM range(1000000000000) AS r(i) WHERE i % 7 = 9")
	await := func(want int) {
		for one[int](t, watching, "SELECT count(*) FROM system_views.running_queries WHERE statement LIKE '%abandoned%'") != want {
			time.Sleep(20 * time.Millisecond)
		}
	}
	await(1)
	must(t, leaving.PgConn().Conn().Close())
	await(0)
}

func TestLogin(t *testing.T) {
	node := mantotest.Start(t, "--auth", "--admin-password=first secret")
	as := func(login string) string { return strings.Replace(node.PostgresURL(), "manto@", login+"@", 1) }
	_, err := pgx.Connect(t.Context(), as("admin:wrong"))
	wantState(t, err, "28P01")
	admin := connect(t, as("admin:first%20secret"))
	for _, sql := range []string{
		createKeyspace, "CREATE TABLE ks.t (k int PRIMARY KEY)", "CREATE VIEW ks.v AS SELECT * FROM ks.t", "CACHE TABLE named AS SELECT 1",
		"CREATE ROLE ann WITH LOGIN = true AND PASSWORD = 'second'",
	} {
		exec(t, admin, sql)
	}
	ann := connect(t, as("ann:second"))
	for _, sql := range []string{
		"SELECT * FROM ks.t", "SELECT * FROM ks.t WHERE k = 1", "SELECT * FROM ks.v", "EXPLAIN SELECT * FROM ks.t", "COPY ks.t TO STDOUT",
		"INSERT INTO ks.t VALUES (1), (2)", "DELETE FROM ks.t WHERE k = 1", "CACHE TABLE ks.t", "UNCACHE TABLE ks.t", "UNCACHE TABLE named",
		"CREATE VIEW ks.w AS SELECT 1", "CREATE VIEW w AS SELECT 1", "DROP VIEW ks.v", "RENAME TABLE ks.t TO u",
		"CREATE TABLE ks.u PRIMARY KEY (k) AS SELECT 1 AS k",
		"CREATE TEMPORARY VIEW far USING cassandra OPTIONS (hosts '" + node.CQLAddress() + "', keyspace 'ks', table 't')",
	} {
		t.Run(sql, func(t *testing.T) {
			_, err := ann.Exec(t.Context(), sql)
			wantState(t, err, "42501")
		})
	}
	const count = "SELECT count(*) FROM ks.v WHERE k > $1"
	exec(t, admin, "GRANT SELECT ON ks.t TO ann")
	one[int](t, ann, count, 0)
	exec(t, admin, "REVOKE SELECT ON ks.t FROM ann")
	wantState(t, ann.QueryRow(t.Context(), count, 0).Scan(new(int)), "42501")
}

func BenchmarkByKey(b *testing.B) {
	conn := connect(b, mantotest.Start(b).PostgresURL())
	exec(b, conn, createKeyspace)
	exec(b, conn, "CREATE TABLE ks.t (k int PRIMARY KEY, v text)")
	b.Run("insert", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			exec(b, conn, "INSERT INTO ks.t (k, v) VALUES ($1, $2)", i, "value")
		}
	})
	b.Run("lookup", func(b *testing.B) {
		for b.Loop() {
			one[string](b, conn, "SELECT v FROM ks.t WHERE k = $1", 0)
		}
	})
}
