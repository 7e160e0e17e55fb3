package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// database is a keyspace of tables in memory, whose columns are all of type int.
type database struct {
	keyspace *schema.Keyspace
	rows     [][][]byte
	// lastRead is the table that was read last.
	lastRead *schema.Table
}

// newTable takes names whose first letter is their kind: p for the partition key, c or (descending) d for clustering.
func newTable(id schema.TableID, name string, columnNames ...string) *schema.Table {
	var columns []*schema.Column
	for _, name := range columnNames {
		kind, isKey := map[byte]schema.ColumnKind{'p': schema.PartitionKey, 'c': schema.Clustering, 'd': schema.Clustering}[name[0]]
		if !isKey {
			kind = schema.Regular
		}
		columns = append(columns, &schema.Column{Name: name, Type: cqltype.Int, Kind: kind, Descending: name[0] == 'd'})
	}
	return (&schema.Table{ID: id, Keyspace: "ks", Name: name}).WithColumns(columns)
}

func newDatabase(columnNames ...string) *database {
	return &database{keyspace: new(schema.Keyspace).WithTable("t", newTable(1, "t", columnNames...))}
}

func (d *database) add(numbers ...int) {
	values := make([][]byte, len(numbers))
	for i, n := range numbers {
		values[i] = cqltype.EncodeInt(int32(n))
	}
	d.rows = append(d.rows, values)
}

func (d *database) Read(_ context.Context, read *row.Read, _ consistency.Level, visit func(*row.Row) bool) error {
	d.lastRead = read.Table
	rows := make([][][]byte, len(d.rows))
	for i, values := range d.rows {
		for _, column := range read.Table.Columns {
			rows[i] = append(rows[i], values[d.keyspace.Tables["t"].Column(column.Name).Ordinal])
		}
	}
	return row.Serve(read, rows, visit)
}

func (d *database) plan(text string, reader row.Reader) (*Select, error) {
	parsed, err := parser.Parse(text)
	if err != nil {
		return nil, err
	}
	return Plan(parsed.(*ast.Select), statement.Scope{Schema: new(schema.Schema).WithKeyspace("ks", d.keyspace), Keyspace: "ks"}, reader)
}

// run returns the rows of all pages.
func (d *database) run(text string, req statement.Request) (rows []string, err error) {
	plan, err := d.plan(text, d)
	for req.Consistency = consistency.One; err == nil; {
		var page statement.Result
		err = plan.Execute(context.Background(), &req, &page)
		for values := range page.Rows() {
			cells := make([]string, len(values))
			for i, value := range values {
				cells[i] = page.Columns[i].Type.Literal(value)
			}
			rows = append(rows, strings.Join(cells, " "))
		}
		if req.PagingState = page.PagingState; page.PagingState == nil {
			break
		}
	}
	return rows, err
}

func cube() *database {
	d := newDatabase("p", "c1", "d2", "c3", "v")
	for n := range 81 {
		d.add(n/27, n/9%3, n/3%3, n%3, n%4)
	}
	return d
}

func TestPagesAddUpToTheWholeResult(t *testing.T) {
	d := cube()
	for _, text := range []string{
		"SELECT * FROM t LIMIT 50",
		"SELECT * FROM t WHERE v = 1 PER PARTITION LIMIT 4 ALLOW FILTERING",
		"SELECT * FROM t WHERE p IN (2, 0) AND c1 IN (0, 2) AND d2 > 0 PER PARTITION LIMIT 5 LIMIT 9",
		"SELECT * FROM t WHERE p = 1 AND (c1, d2) >= (1, 1) ORDER BY c1 DESC",
		"SELECT DISTINCT p FROM t",
		"SELECT p, c1, d2, sum(v) FROM t GROUP BY p, c1, d2 PER PARTITION LIMIT 4 LIMIT 11",
		"SELECT count(*) FROM t",
	} {
		whole, err := d.run(text, statement.Request{})
		if err != nil || len(whole) == 0 {
			t.Fatalf("%s gave %v, %v", text, whole, err)
		}
		for size := 1; size <= 12; size++ {
			if paged, err := d.run(text, statement.Request{PageSize: size}); err != nil || !slices.Equal(paged, whole) {
				t.Errorf("%s in pages of %d gave %v, %v instead of %v", text, size, paged, err, whole)
			}
		}
	}
}

func TestTupleIntervalsCompareValuesWhateverTheClusteringOrder(t *testing.T) {
	d := cube()
	rapid.Check(t, func(t *rapid.T) {
		text, kept := "SELECT c1, d2, c3 FROM t WHERE p = 0", d.rows[:27]
		for _, operator := range []string{">", "<"} {
			limit, inclusive := rapid.SliceOfN(rapid.IntRange(0, 2), 1, 3).Draw(t, operator), rapid.Bool().Draw(t, "inclusive")
			text += fmt.Sprintf(" AND (%s) %s%s (%s)", strings.Join([]string{"c1", "d2", "c3"}[:len(limit)], ","),
				operator, map[bool]string{true: "="}[inclusive], strings.ReplaceAll(strings.Trim(fmt.Sprint(limit), "[]"), " ", ","))
			kept = slices.DeleteFunc(slices.Clone(kept), func(values [][]byte) bool {
				order := slices.CompareFunc(values[1:1+len(limit)], limit, func(value []byte, n int) int {
					return int(cqltype.DecodeInt(value)) - n
				})
				return order == 0 && !inclusive || order != 0 && (order > 0) != (operator == ">")
			})
		}
		want, _ := (&database{keyspace: d.keyspace, rows: kept}).run("SELECT c1, d2, c3 FROM t", statement.Request{})
		if got, err := d.run(text, statement.Request{}); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s gave %v, %v instead of %v", text, got, err, want)
		}
	})
}

func TestOnlyWhatSQLCouldAnswerIsOfferedToIt(t *testing.T) {
	d := cube()
	for text, want := range map[string]bool{
		"SELECT v, count(*) FROM t GROUP BY v":      true,
		"SELECT v AS x FROM t ORDER BY x":           true,
		"SELECT * FROM t WHERE p = 1 ORDER BY v":    true,
		"SELECT count(*) FROM t ORDER BY count":     true,
		"SELECT median(v) FROM t":                   true,
		"SELECT DISTINCT v FROM t":                  true,
		"SELECT t.v FROM t":                         true,
		"SELECT * FROM t WHERE v != 1":              true,
		"SELECT v FROM t WHERE v = 1 GROUP BY v":    true,
		"SELECT * FROM t WHERE d2 = 1 ORDER BY v":   true,
		"SELECT * FROM t WHERE v = 1":               false,
		"SELECT count(*) FROM t WHERE c1 = 1":       false,
		"SELECT * FROM t WHERE p = 1 AND d2 = 1":    false,
		"SELECT nope FROM t":                        false,
		"SELECT max(nope) FROM t":                   false,
		"SELECT * FROM t WHERE p = 1 ORDER BY nope": false,
	} {
		if _, err := d.plan(text, d); err == nil || cqlerr.From(err).TrySQL != want {
			t.Errorf("%s gave %v; TrySQL should be %v", text, err, want)
		}
	}
}

func TestMasksFollowPermissions(t *testing.T) {
	d := newDatabase("p", "v")
	d.keyspace.Tables["t"].Column("v").Mask = &schema.Mask{Function: "mask_default"}
	d.add(1, 7)
	for _, test := range []struct {
		granted     schema.Permission
		text, shows string
	}{
		{schema.Unmask, "SELECT v FROM t WHERE v = 7 ALLOW FILTERING", "7"},
		{schema.Select, "SELECT * FROM t", "1 0"},
		{schema.Select, "SELECT v + 1, max(v) FROM t", "1 0"},
		{schema.SelectMasked, "SELECT JSON v FROM t WHERE v = 7 ALLOW FILTERING", `'{"v": 0}'`},
		{schema.Select, "SELECT p FROM t WHERE v = 7 ALLOW FILTERING", ""},
	} {
		allowed := func(access schema.Access) bool { return access.Permission == test.granted }
		rows, err := d.run(test.text, statement.Request{Allowed: allowed})
		if strings.Join(rows, "") != test.shows || cqlerr.Is(err, cqlerr.Unauthorized) != (test.shows == "") {
			t.Errorf("with %s, %s gave %v, %v", test.granted, test.text, rows, err)
		}
	}
}

func TestAGlobalIndexServesItsColumn(t *testing.T) {
	d := newDatabase("p", "a", "v")
	base := d.keyspace.Tables["t"]
	index := (&schema.Table{ID: 2, Keyspace: "ks", Name: "by_v", View: &schema.View{Base: base.ID, GlobalIndex: true}}).WithColumns(
		[]*schema.Column{
			{Name: "v", Type: cqltype.Int},
			{Name: "p", Type: cqltype.Int, Kind: schema.Clustering},
			{Name: "a", Type: cqltype.Int, Kind: schema.Regular},
		})
	d.keyspace = d.keyspace.WithTable("by_v", index)
	d.add(1, 2, 3)
	d.add(4, 5, 6)
	rows, err := d.run("SELECT * FROM t WHERE v = 6", statement.Request{})
	if err != nil || !slices.Equal(rows, []string{"4 5 6"}) || d.lastRead != index {
		t.Errorf("got %v, %v from %s", rows, err, d.lastRead)
	}
	if _, err := d.run("SELECT * FROM t WHERE v > 1", statement.Request{}); err == nil {
		t.Error("a range was read without ALLOW FILTERING")
	}
}

func TestTableAggregatesDescribesOnlyPlainFolds(t *testing.T) {
	d := cube()
	for text, want := range map[string]int{
		"SELECT count(*), max(v) FROM t": 2, "SELECT count(*) FROM t WHERE p = 1": 0,
		"SELECT max(v + 1) FROM t": 0, "SELECT p, count(*) FROM t": 0,
	} {
		plan, err := d.plan(text, d)
		if err != nil {
			t.Fatal(err)
		}
		if _, aggregates := plan.TableAggregates(); len(aggregates) != want {
			t.Errorf("%s gave %v", text, aggregates)
		}
	}
}

func FuzzPagingState(f *testing.F) {
	d := cube()
	f.Add(uint32(5), uint32(1), row.AppendKey(nil, d.keyspace.Tables["t"], d.rows[30]))
	f.Add(uint32(0), uint32(0), []byte{0, 0, 0, 1})
	f.Fuzz(func(t *testing.T, remaining, inPartition uint32, after []byte) {
		state := (&page{int(remaining), int(inPartition), after}).encode()
		rows, err := d.run("SELECT * FROM t WHERE p IN (0, 1) LIMIT 9", statement.Request{PageSize: 4, PagingState: state})
		if err != nil && !errors.Is(err, row.ErrBadPosition) || len(rows) > 9 {
			t.Fatalf("got %d rows, %v", len(rows), err)
		}
		state[0] ^= 1
		if _, err := d.run("SELECT * FROM t", statement.Request{PagingState: state}); !errors.Is(err, row.ErrBadPosition) {
			t.Fatalf("a damaged state gave %v", err)
		}
	})
}

// FuzzSelect checks that whatever parses is answered or refused, and never crashes.
func FuzzSelect(f *testing.F) {
	f.Add("p, [v, 1], {c1: v}, (v, ttl(v)), cast(-v AS text) FROM t WHERE token(p) > 0 AND (c1, d2) IN ((1, 2)) ALLOW FILTERING")
	f.Add("JSON max(v) + 1, (map<int, int>) {1: v}[1..] FROM t WHERE p IN (1, 2) GROUP BY p, c1 ORDER BY c1 DESC LIMIT 3")
	d := cube()
	f.Fuzz(func(t *testing.T, text string) {
		req := statement.Request{Values: make([][]byte, len(text))}
		if _, err := d.run("SELECT "+text, req); err != nil && cqlerr.From(err).Code == cqlerr.Server {
			t.Fatal(err)
		}
	})
}

// repeater shows one row many times, so that only this package's work is measured.
type repeater struct {
	row   *row.Row
	times int
}

func (r *repeater) Read(_ context.Context, _ *row.Read, _ consistency.Level, visit func(*row.Row) bool) error {
	for i := 0; i < r.times && visit(r.row); i++ {
	}
	return nil
}

// repeatedRead returns a function that runs a statement, with each marker 1, over so many rows.
func repeatedRead(t testing.TB, text string, times int, columnNames ...string) func() {
	d, reader := newDatabase(columnNames...), &repeater{times: times}
	d.add(make([]int, len(columnNames))...)
	_ = row.Serve(&row.Read{Table: d.keyspace.Tables["t"], PartitionKey: d.rows[0][0]}, d.rows, func(r *row.Row) bool {
		reader.row = r
		return false
	})
	plan, err := d.plan(text, reader)
	if err != nil {
		t.Fatal(err)
	}
	req := &statement.Request{Consistency: consistency.Quorum, PageSize: 5000, Values: slices.Repeat([][]byte{cqltype.EncodeInt(1)}, 3)}
	var out statement.Result
	return func() {
		if out.Reset(); plan.Execute(context.Background(), req, &out) != nil || out.RowCount != times {
			t.Fatalf("got %d rows", out.RowCount)
		}
	}
}

func benchmark(b *testing.B, read func()) {
	b.ReportAllocs()
	for b.Loop() {
		read()
	}
}

func BenchmarkReadByKey(b *testing.B) {
	benchmark(b, repeatedRead(b, "SELECT * FROM t WHERE p = ?", 1, strings.Fields("p v1 v2 v3 v4 v5 v6 v7 v8 v9 v10 v11")...))
}

func BenchmarkSliceOf100(b *testing.B) {
	benchmark(b, repeatedRead(b, "SELECT * FROM t WHERE p = ? AND c >= ? LIMIT 100", 100, "p", "c", "v"))
}
