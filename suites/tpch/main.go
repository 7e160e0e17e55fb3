// Command tpch loads TPC-H into the keyspace tpch of a Manto cluster, and fails unless all 22 queries give the reference
// answers, first over rows and then over column copies. The data, queries and answers are those that DuckDB carries.
package main

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/jackc/pgx/v5/pgconn"
)

var (
	scale    = flag.Float64("scale", 0.01, "scale factor: 0.01, 0.1 or 1")
	host     = flag.String("host", "127.0.0.1", "address of a node")
	factor   = flag.Int("factor", 1, "replication factor")
	overRows = flag.Bool("rows", true, "whether to query the rows too, which is slow at scale 1")
)

var primaryKeys = map[string]string{
	"region": "r_regionkey", "nation": "n_nationkey", "part": "p_partkey", "supplier": "s_suppkey", "customer": "c_custkey",
	"partsupp": "ps_partkey, ps_suppkey", "orders": "o_orderkey", "lineitem": "l_orderkey, l_linenumber",
}

// tolerance allows for the order in which doubles are summed.
const tolerance = 1e-12

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

type suite struct {
	ctx       context.Context
	reference *sql.DB
	manto     *pgconn.PgConn
}

func main() {
	flag.Parse()
	ctx := context.Background()
	s := &suite{ctx, must(sql.Open("duckdb", "")), must(pgconn.Connect(ctx, "postgres://manto@"+*host+":5433/manto?sslmode=disable"))}
	must(s.reference.Exec(fmt.Sprintf("CALL dbgen(sf = %v)", *scale)))
	s.run(fmt.Sprintf("CREATE KEYSPACE tpch WITH replication = {'class': 'SimpleStrategy', 'replication_factor': %d}", *factor))
	s.run("SET search_path = tpch")
	s.forEachTable("loaded", s.load)
	s.forEachTable("uncached", func(table string) { s.run("UNCACHE TABLE " + table) })
	wrong := 0
	if *overRows {
		wrong = s.check("rows")
	}
	s.forEachTable("cached", func(table string) { s.run("CACHE TABLE " + table) })
	if wrong += s.check("column copies"); wrong > 0 {
		log.Fatalf("%d answers are wrong", wrong)
	}
}

func (s *suite) run(statement string) [][][]byte {
	results, err := s.manto.Exec(s.ctx, statement).ReadAll()
	if err != nil {
		log.Fatalf("%s: %v", statement, err)
	}
	return results[0].Rows
}

func (s *suite) forEachTable(done string, step func(table string)) {
	start := time.Now()
	for table := range primaryKeys {
		step(table)
	}
	fmt.Printf("%s in %.1f s\n", done, time.Since(start).Seconds())
}

func (s *suite) load(table string) {
	var columns, names string
	const describe = `SELECT string_agg(column_name || ' ' || replace(split_part(data_type, '(', 1), 'INTEGER', 'int'), ', '),
		string_agg(column_name, ', ' ORDER BY column_index) FROM duckdb_columns() WHERE table_name = ?`
	must(0, s.reference.QueryRow(describe, table).Scan(&columns, &names))
	s.run(fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", table, columns, primaryKeys[table]))

	path := filepath.Join(must(os.MkdirTemp("", "tpch")), table+".csv")
	defer os.RemoveAll(filepath.Dir(path))
	must(s.reference.Exec(fmt.Sprintf("COPY %s TO '%s' (HEADER false); DROP TABLE %[1]s", table, path)))
	file := must(os.Open(path))
	defer file.Close()
	must(s.manto.CopyFrom(s.ctx, file, fmt.Sprintf("COPY %s (%s) FROM STDIN (FORMAT csv)", table, names)))
}

// check returns how many answers are wrong.
func (s *suite) check(source string) (wrong int) {
	var times []string
	began := time.Now()
	for number := 1; number <= 22; number++ {
		var query, answer string
		const find = "SELECT query, answer FROM tpch_queries() JOIN tpch_answers() USING (query_nr) WHERE query_nr = ? AND scale_factor = ?"
		must(0, s.reference.QueryRow(find, number, *scale).Scan(&query, &answer))
		start := time.Now()
		got, want := s.run(query), strings.Split(strings.TrimSuffix(answer, "\n"), "\n")[1:]
		times = append(times, fmt.Sprint(time.Since(start).Milliseconds()))
		if !slices.EqualFunc(got, want, func(got [][]byte, want string) bool { return slices.EqualFunc(got, strings.Split(want, "|"), same) }) {
			fmt.Printf("query %d over %s: %d rows that start with %q, and not %d that start with %q\n",
				number, source, len(got), got[:min(len(got), 1)], len(want), want[:min(len(want), 1)])
			wrong++
		}
	}
	fmt.Printf("over %s: %d of 22 right in %.1f s (ms: %s)\n", source, 22-wrong, time.Since(began).Seconds(), strings.Join(times, " "))
	return wrong
}

func same(got []byte, want string) bool {
	if got == nil {
		return want == "" || want == "NULL"
	}
	a, errA := strconv.ParseFloat(string(got), 64)
	b, errB := strconv.ParseFloat(want, 64)
	return string(got) == want || errA == nil && errB == nil && math.Abs(a-b) <= tolerance*math.Abs(b)
}
