package view_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mantodb/manto/internal/cluster/clustertest"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/ring"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

var (
	seeds     = flag.Uint64("seeds", 1, "how many seeds each seeded test runs")
	firstSeed = flag.Uint64("first-seed", 1, "the first of those seeds")
)

// eachSeed runs a scenario on one node and on three, in fake time.
func eachSeed(t *testing.T, scenario func(f *fixture, random *rand.Rand)) {
	engine := newOutsideEngine(t)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		for _, nodes := range []int{1, 3} {
			t.Run(fmt.Sprintf("seed=%d,nodes=%d", seed, nodes), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					f := newFixture(t, engine)
					f.grow(nodes)
					f.Settle()
					f.createKeyspace("ks", nodes)
					scenario(f, rand.New(rand.NewPCG(seed, uint64(nodes))))
					t.Logf("ended with %d tablets", len(f.Nodes[0].Snapshot().Topology.Tablets))
				})
			})
		}
	}
}

// churn runs statements through every node while tablets split and one node crashes, and tells how each went.
func (f *fixture) churn(random *rand.Rand, next func(*rand.Rand) string, outcome func(text string, err error)) {
	var writers sync.WaitGroup
	for _, node := range f.Nodes {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		writers.Go(func() {
			for range 90 / len(f.Nodes) {
				text := next(own)
				_, err := f.try(node, text)
				outcome(text, err)
				time.Sleep(time.Duration(own.IntN(20*len(f.Nodes))) * time.Millisecond)
			}
		})
	}
	for range 3 {
		f.split(random)
		time.Sleep(time.Duration(random.IntN(250)) * time.Millisecond)
	}
	f.split(random)
	f.bounce(f.Nodes[random.IntN(len(f.Nodes))], time.Duration(random.IntN(1500))*time.Millisecond)
	writers.Wait()
}

// split has some tablet halved, and does not wait for it.
func (f *fixture) split(random *rand.Rand) {
	keyspace, at := pick(random, schema.ByName(f.Nodes[0].Schema().Keyspaces)...), token.Token(random.Uint64()|1)
	_, err := f.Nodes[0].Meta.Update(f.t.Context(), func(snapshot *meta.Snapshot) (*meta.Change, error) {
		halved := *snapshot.Topology.Keyspaces[keyspace.ID].Find(at)
		if halved.Busy() {
			return nil, nil
		}
		halved.Split = &topology.Split{At: ring.SplitPoint(halved.Range)}
		return &meta.Change{Tablets: []*topology.Tablet{&halved}}, nil
	})
	if err != nil {
		f.t.Log("no split:", err)
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomWrite(random *rand.Rand) string {
	p, c := random.IntN(40), random.IntN(4)
	using := pick(random, "", "", "", "USING TTL 1", "USING TTL 3", "USING TTL 6", fmt.Sprint("USING TIMESTAMP ", random.IntN(9)))
	group, n := pick(random, "'a'", "'b'", "'B'", "''", "null"), pick(random, "1", "2", "3", "-7", "null")
	switch random.IntN(14) {
	case 0:
		return fmt.Sprintf("DELETE FROM base WHERE p = %d", p)
	case 1:
		return fmt.Sprintf("DELETE FROM base WHERE p = %d AND c %s %d", p, pick(random, "=", "<", ">="), c)
	case 2:
		return fmt.Sprintf("DELETE %s FROM base WHERE p = %d AND c = %d", pick(random, "g", "n", "tags"), p, c)
	case 3, 4:
		return fmt.Sprintf("UPDATE base %s SET g = %s WHERE p = %d AND c = %d", using, group, p, c)
	case 5, 6:
		return fmt.Sprintf("UPDATE base %s SET n = %s, tags = tags + {%d} WHERE p IN (%d, %d) AND c = %d", using, n, c, p, p+1, c)
	case 7:
		return fmt.Sprintf("UPDATE base SET n = %s WHERE p = %d AND c = %d IF EXISTS", n, p, c)
	}
	return fmt.Sprintf("INSERT INTO base (p, c, g, n, x, price, tags) VALUES (%d, %d, %s, %s, %s, %s, {%d}) %s",
		p, c, group, n, pick(random, "0.5", "-2.25", "1024", "null"), pick(random, "1.25", "30.50"), random.IntN(3), using)
}

// checkedView is created by some statements, and must then answer read as the SQL query want does over the base table.
type checkedView struct {
	create     []string
	read, want string
}

func aggregating(name, columns, query string) checkedView {
	return checkedView{[]string{"CREATE MATERIALIZED VIEW " + name + " AS " + query}, "SELECT " + columns + " FROM " + name, query}
}

var checkedViews = []checkedView{
	{
		[]string{"CREATE MATERIALIZED VIEW by_g AS SELECT * FROM base PRIMARY KEY (g)"},
		"SELECT g, p, c, n, tags, writetime(n), ttl(n) FROM by_g", "SELECT g, p, c, n, tags, written, lasts FROM base WHERE g IS NOT NULL",
	},
	aggregating("stats", "g, odd, rows, some, total, mean, least, most, kinds, weight, cost", `SELECT lower(g) AS g, n % 2 AS odd,
		count(*) AS "rows", count(x) FILTER (WHERE c > 1) AS "some", sum(n) AS total, avg(n) AS mean, min(p) AS "least", max(g) AS most,
		count(DISTINCT c) AS kinds, sum(x) AS weight, sum(price) AS cost FROM base WHERE p <> 3 GROUP BY 1, odd`),
	{
		[]string{"CREATE GLOBAL INDEX by_n ON base (n)"},
		"SELECT n, p, c, g FROM by_n", "SELECT n, p, c, g FROM base WHERE n IS NOT NULL",
	},
	{
		[]string{"CREATE MATERIALIZED VIEW filtered AS SELECT x FROM base WHERE n > 1 PRIMARY KEY ((g, c), x)"},
		"SELECT g, c, x, p FROM filtered", "SELECT g, c, x, p FROM base WHERE n > 1 AND g IS NOT NULL AND x IS NOT NULL",
	},
	aggregating("tagged", "tag, n", "SELECT tag, count(*) AS n FROM base, unnest(tags) AS u(tag) GROUP BY tag"),
	{
		[]string{"CREATE MATERIALIZED VIEW overall AS SELECT sum(\"rows\") AS n FROM stats"},
		"SELECT n FROM overall", "SELECT count(*) FROM base WHERE p <> 3 HAVING count(*) > 0",
	},
}

// targetViews write to tables of another keyspace, which a TRUNCATE of the base does not reach.
var targetViews = []checkedView{
	{
		[]string{
			"CREATE TABLE other.sums (c int PRIMARY KEY, total bigint)",
			"CREATE MATERIALIZED VIEW into_sums TO other.sums AS SELECT c, sum(p) AS total FROM base GROUP BY c",
		},
		"SELECT c, total FROM other.sums", "SELECT c, sum(p) FROM base GROUP BY c",
	},
	{
		[]string{
			"CREATE TABLE other.copies (id int PRIMARY KEY, loud text)",
			"CREATE MATERIALIZED VIEW into_copies TO other.copies AS SELECT p * 10 + c AS id, upper(g) AS loud FROM base WHERE n > 0",
		},
		"SELECT id, loud FROM other.copies", "SELECT p * 10 + c, upper(g) FROM base WHERE n > 0",
	},
}

func TestViewsEqualTheirQueries(t *testing.T) {
	eachSeed(t, func(f *fixture, random *rand.Rand) {
		f.createKeyspace("other", len(f.Nodes))
		f.must("CREATE TABLE base (p int, c int, g text, n int, x double, price decimal, tags set<int>, PRIMARY KEY (p, c))")
		var created []checkedView
		for round, views := range slices.Collect(slices.Chunk(slices.Concat(checkedViews, targetViews), 2)) {
			switch {
			case round == 1:
				f.must("TRUNCATE base")
			case round == 2 && len(f.Nodes) > 1:
				f.grow(1)
			}
			for _, each := range views {
				for _, text := range each.create {
					f.must("%s", text)
				}
				created = append(created, each)
			}
			f.churn(random, randomWrite, func(string, error) {})
			f.Settle()
			for _, each := range created {
				f.compare(pick(random, f.Nodes...), each)
				f.must("%s", randomWrite(random))
			}
		}
	})
}

// compare tries again if cells may have expired, or a write in doubt have landed, between its reads.
func (f *fixture) compare(node *clustertest.Node, checked checkedView) {
	const readBase = "SELECT p, c, g, n, x, price, tags, writetime(n) AS written, ttl(n) AS lasts FROM base"
	for range 10 {
		began, base := time.Now().Unix(), f.must(readBase)
		got, err := f.try(node, checked.read)
		if err != nil || !slices.Equal(lines(base), lines(f.must(readBase))) || time.Now().Unix() != began {
			f.t.Logf("%s is read again: %v", checked.read, err)
			continue
		}
		if got, want := lines(got), lines(f.overRows(base, checked.want, got.Columns)); !slices.Equal(got, want) {
			f.t.Fatalf("%s\ngot:\n%s\nwant:\n%s", checked.read, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		return
	}
	f.t.Fatalf("%s could not be read", checked.read)
}

// overRows runs a SQL query on the rows of a result.
func (f *fixture) overRows(base *statement.Result, sql string, columns []statement.Column) *statement.Result {
	source := new(analytics.Values)
	for _, column := range base.Columns {
		source.Header = append(source.Header, sqltype.Column{Name: column.Name, Type: column.Type})
	}
	for values := range base.Rows() {
		source.Rows = append(source.Rows, slices.Clone(values))
	}
	q := &analytics.Query{SQL: sql, Session: &analytics.Session{
		Schema: new(schema.Schema),
		Resolve: func(context.Context, string, string) (*analytics.Relation, error) {
			return &analytics.Relation{Source: source}, nil
		},
	}}
	for _, column := range columns {
		q.ResultTypes = append(q.ResultTypes, column.Type)
	}
	rows, err := f.engine.Run(f.t.Context(), q, nil)
	if err != nil {
		f.t.Fatal(sql, ": ", err)
	}
	defer rows.Close()
	out := &statement.Result{Columns: columns}
	for rows.Next() {
		out.AddRow(rows.Values()...)
	}
	if rows.Err() != nil {
		f.t.Fatal(sql, ": ", rows.Err())
	}
	return out
}

// Each batch appends its number to lists in six partitions of two keyspaces, so that a lost or repeated part shows.
func TestLoggedBatchesApplyWhollyAndOnce(t *testing.T) {
	eachSeed(t, func(f *fixture, random *rand.Rand) {
		f.createKeyspace("other", len(f.Nodes))
		f.must("CREATE TABLE ks.lists (p int, id bigint, seen list<int>, PRIMARY KEY (p, id))")
		f.must("CREATE TABLE other.lists (p int, id bigint, seen list<int>, PRIMARY KEY (p, id))")
		var acknowledged sync.Map
		for range 3 {
			f.churn(random, func(random *rand.Rand) string {
				return fmt.Sprintf(`BEGIN BATCH UPDATE ks.lists SET seen = seen + [1] WHERE id = %d AND p IN (%d, %d, %d);
					UPDATE other.lists SET seen = seen + [1] WHERE id = %[1]d AND p IN (%d, %d, %d); APPLY BATCH`,
					random.Int64(), random.IntN(50), 50+random.IntN(50), 100+random.IntN(50))
			}, func(text string, err error) {
				if err == nil {
					acknowledged.Store(strings.Fields(text)[13], true)
				}
			})
		}
		f.Settle()
		time.Sleep(3 * time.Second)
		parts := map[string]int{}
		here, there := lines(f.must("SELECT id, seen FROM ks.lists")), lines(f.must("SELECT id, seen FROM other.lists"))
		for _, line := range slices.Concat(here, there) {
			batch, seen, _ := strings.Cut(line, " ")
			parts[batch] += strings.Count(seen, "1")
		}
		for batch := range acknowledged.Range {
			parts[batch.(string)] += 0
		}
		for batch, count := range parts {
			if count != 6 {
				f.t.Errorf("batch %s has been applied in %d places", batch, count)
			}
		}
		if len(parts) < 50 {
			f.t.Errorf("only %d batches were applied", len(parts))
		}
	})
}
