package files_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/files/dataset"
	"github.com/mantodb/manto/internal/files/load"
	"github.com/mantodb/manto/internal/proctest"
	_ "github.com/mantodb/manto/mantotest" // lets the test binary be a node's child processes
)

// fixture is a real node with a keyspace ks.
type fixture struct {
	*testing.T
	node *proctest.Node
	conn *client.Conn
}

func TestCommands(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	node := proctest.Start(t)
	conn := node.Connect()
	must(conn.Exec(t.Context(), "CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}"))
	for name, test := range map[string]func(fixture){
		"all types": testAllTypes, "last row wins": testLastRowWins, "rejects": testRejects, "create": testCreate,
		"statics and counters": testStaticsAndCounters, "resume": testResume, "query": testQuery, "upload": testUpload,
	} {
		t.Run(name, func(t *testing.T) { test(fixture{t, node, conn}) })
	}
}

func (f fixture) exec(statement string, values ...[]byte) {
	f.Helper()
	if _, err := f.conn.Exec(f.Context(), statement, values...); err != nil {
		f.Fatal(statement, err)
	}
}

func (f fixture) try(args ...string) (string, error) {
	return proctest.Run(f, append(args, "--host", f.node.Host)...)
}

// expect compares the result of SQL, as CSV.
func (f fixture) expect(sql, want string) {
	f.Helper()
	if _, got := f.post("/query?format=csv", sql); got != want {
		f.Errorf("%s gives\n%swant\n%s", sql, got, want)
	}
}

func (f fixture) contains(got any, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			f.Errorf("%q is missing from\n%v", part, got)
		}
	}
}

func testAllTypes(f fixture) {
	table := newRandomTable(1)
	for _, t := range table.userTypes {
		f.exec(fmt.Sprintf("CREATE TYPE ks.%s (x %s, %s %s)", t.Name, t.Elems[0], cqltype.QuoteName(t.Fields[1]), t.Elems[1]))
	}
	var names, definitions []string
	for _, column := range table.columns {
		names = append(names, cqltype.QuoteName(column.Name))
		definitions = append(definitions, cqltype.QuoteName(column.Name)+" "+column.Type.String())
	}
	f.exec(fmt.Sprintf("CREATE TABLE ks.types (%s, PRIMARY KEY (id))", strings.Join(definitions, ", ")))
	for _, row := range table.rows {
		f.exec(fmt.Sprintf("INSERT INTO ks.types (%s) VALUES (?%s)", strings.Join(names, ", "), strings.Repeat(", ?", len(names)-1)), row...)
	}
	for _, name := range fileNames {
		f.roundTrip("ks.types", name)
	}
}

// roundTrip exports a table, empties it and imports the file.
func (f fixture) roundTrip(table, name string) {
	f.Helper()
	before, path := must(f.conn.Exec(f.Context(), "SELECT * FROM "+table)), filepath.Join(f.TempDir(), name)
	f.node.Manto("export", table, "--to", path)
	f.exec("TRUNCATE " + table)
	f.node.Manto("import", path, "--table", table)
	if after := must(f.conn.Exec(f.Context(), "SELECT * FROM "+table)); before.RowCount == 0 || !bytes.Equal(after.Cells, before.Cells) {
		f.Errorf("%s came back changed from %s", table, name)
	}
}

func testStaticsAndCounters(f fixture) {
	f.exec("CREATE TABLE ks.statics (p int, c int, s text STATIC, v int, PRIMARY KEY (p, c))")
	f.exec("INSERT INTO ks.statics (p, s) VALUES (1, 'no row')")
	f.exec("INSERT INTO ks.statics (p, c, s) VALUES (2, 1, 'a row')")
	f.roundTrip("ks.statics", "s.csv")
	f.exec("CREATE TABLE ks.counts (id int PRIMARY KEY, a counter, b counter)")
	f.exec("UPDATE ks.counts SET a = a - 7 WHERE id = 1")
	f.roundTrip("ks.counts", "c.csv")
}

func testLastRowWins(f fixture) {
	f.exec("CREATE TABLE ks.last (id int PRIMARY KEY, a text, b list<int>, untouched int)")
	f.exec("INSERT INTO ks.last (id, a, untouched) VALUES (1, 'old', 1)")
	f.exec("INSERT INTO ks.last (id, a, untouched) VALUES (2, 'old', 2)")
	// Key 1 repeats within a batch and across batches. Key 2 does not, so its empty cell deletes nothing.
	path := writeFile(f.T, "last.csv", "id,a,b\n2,,[2]\n"+strings.Repeat("1,z,[9]\n", 5000)+"1,,[1]\n")
	f.contains(f.node.Manto("import", path, "--table", "ks.last"), "Imported 5,002 rows", "5,000 rows repeated")
	f.expect("SELECT * FROM ks.last ORDER BY id", "id,a,b,untouched\n1,,[1],1\n2,old,[2],2\n")
}

func testRejects(f fixture) {
	f.exec("CREATE TABLE ks.rejects (id int PRIMARY KEY, birth_year int, name text)")
	path := writeFile(f.T, "in.csv", "Birth Year;Nom;ID;Extra\n1987.0;a;1;x\nsoon;\"b\nc\";2;x\n1990;d;;x\n")
	rejects := filepath.Join(f.TempDir(), "bad.csv")
	_, err := f.try("import", path, "--table", "ks.rejects", "--map", "nom=name", "--rejects", rejects)
	f.contains(err, "exit status 1", `in.csv:3: column birth_year: "soon"`, "in.csv:5: column id", `field "Extra" matches no column`)
	f.contains(string(must(os.ReadFile(rejects+".log"))), "in.csv:3:", "in.csv:5:")

	corrected := strings.NewReplacer("soon", "1999", ";;", ";3;").Replace(string(must(os.ReadFile(rejects))))
	f.node.Manto("import", writeFile(f.T, "bad.csv", corrected), "--table", "ks.rejects", "--map", "nom=name")
	f.expect("SELECT * FROM ks.rejects ORDER BY id", "id,birth_year,name\n1,1987,a\n2,1999,\"b\nc\"\n3,1990,d\n")
}

func testCreate(f fixture) {
	path := writeFile(f.T, "in.csv", "A,B,Start Time,zip\n1,x,7/1/2016 0:02,00501\n")
	args := []string{"import", filepath.Join(filepath.Dir(path), "*.csv"), "--table", "made.t", "--create", "--key", "(a, b), Start Time"}
	_, err := f.try(args...)
	f.contains(err, "in.csv:2: column start_time", "--dates mdy", "nothing was loaded")
	f.contains(f.node.Manto(append(args, "--dates", "mdy")...), "CREATE KEYSPACE made", "zip text,", "PRIMARY KEY ((a, b), start_time)")
	const sql = "SELECT zip, start_time, a / 4.0 AS n, [a, NULL] AS l FROM made.t"
	got := f.node.Manto("export", "--query", sql, "--to", "-", "--format", "jsonl")
	f.contains(got, `{"zip":"00501","start_time":"2016-07-01T00:02:00Z","n":0.25`, `"l":[1,null]}`)
}

func testResume(f fixture) {
	const rows = 60_000
	f.exec("CREATE TABLE ks.resumed (id int PRIMARY KEY, v list<int>)")
	var text strings.Builder
	for id := range rows {
		fmt.Fprintf(&text, "{\"id\": %d, \"v\": [1]}\n", id)
	}
	data := must(dataset.Open([]string{writeFile(f.T, "in.jsonl", text.String()+"bad\n")}, nil, dataset.Options{}, func(string) {}))
	defer data.Close()
	var notes []string
	config := load.Config{
		Conn: f.conn, Data: data, Table: "ks.resumed", StateDir: f.TempDir(), Step: func(string) {},
		Note: func(note string) { notes = append(notes, note) }, Reject: func(*dataset.Row) error { return io.ErrShortWrite },
	}
	_, err := load.Run(f.Context(), config)
	f.contains(err, "the same command resumes")

	// Were the first row written again, it would come back.
	f.exec("DELETE FROM ks.resumed USING TIMESTAMP ? WHERE id = 0", cqltype.EncodeBigint(time.Now().UnixMicro()))
	config.Reject = func(*dataset.Row) error { return nil }
	if summary, err := load.Run(f.Context(), config); err != nil || summary != (load.Summary{Rows: rows, Rejected: 1}) {
		f.Errorf("the second run gives %+v, %v", summary, err)
	}
	f.contains(notes, "Resuming after")
	f.expect("SELECT count(*) AS n, sum(len(v)) AS elements FROM ks.resumed", fmt.Sprintf("n,elements\n%d,%[1]d\n", rows-1))
	if left := must(os.ReadDir(config.StateDir)); len(left) > 0 {
		f.Errorf("a finished import left %v", left)
	}
}
