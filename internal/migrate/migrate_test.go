package migrate

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mantodb/manto/internal/sql/source"
	"github.com/mantodb/manto/mantotest"
)

var (
	fromFlag     = flag.String("from", "", "copy from this Cassandra, not from a second Manto")
	keyspaceFlag = flag.String("keyspace", "migrated", "the keyspace to drop and create there")
)

const seed = `
DROP KEYSPACE IF EXISTS ks;
CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
CREATE TYPE ks.z_point (x int, y int);
CREATE TYPE ks.a_place (name text, at frozen<z_point>);
CREATE TABLE ks.rich (k int, "C" text, s text STATIC, v text, pair tuple<int, text>, l list<int>, m map<text, int>, place a_place,
	PRIMARY KEY (k, "C")) WITH CLUSTERING ORDER BY ("C" DESC) AND comment = 'it''s rich';
CREATE INDEX by_v ON ks.rich (v);
CREATE TABLE ks.counts (k int PRIMARY KEY, n counter);
INSERT INTO ks.rich (k, "C", v, pair, l, m) VALUES (1, 'a', '', (null, null), [3, 1], {'one': 1}) USING TIMESTAMP 100;
UPDATE ks.rich USING TIMESTAMP 200 AND TTL 90000 SET l = l + [2], m = m + {'two': 2}, place.at = {x: 1}, s = 'shared'
	WHERE k = 1 AND "C" = 'a';
INSERT INTO ks.rich (k, "C") VALUES (1, 'only a key');
UPDATE ks.rich SET s = 'no rows' WHERE k = 2;
UPDATE ks.counts SET n = n + 7 WHERE k = 1`

func TestMigration(t *testing.T) {
	keyspace, fromAddress := *keyspaceFlag, *fromFlag
	if fromAddress == "" {
		fromAddress = mantotest.Start(t).CQLAddress()
	}
	var out bytes.Buffer
	config := Config{
		From:      source.Options{Hosts: []string{fromAddress}, Keyspace: keyspace},
		To:        source.Options{Hosts: []string{mantotest.Start(t).CQLAddress()}},
		StateFile: filepath.Join(t.TempDir(), "state"), Out: &out,
	}
	from, to := open(t, config.From), open(t, config.To)
	for statement := range strings.SplitSeq(seed, ";") {
		from.run(statement)
	}
	migrate := func(want string) {
		t.Helper()
		out.Reset()
		err := Run(t.Context(), config)
		if got := strings.ReplaceAll(out.String()+fmt.Sprint(err), keyspace+".", ""); !strings.Contains(got, want) {
			t.Fatalf("got:\n%s\nwant:\n%s", got, want)
		}
	}
	migrate("counts: 1 rows copied and verified\nrich: 3 rows copied and verified\n<nil>")
	to.expect(`SELECT toJson(l), toJson(m), toJson(place), toJson(pair), toJson(WRITETIME(l)) FROM ks.rich WHERE v = ''`,
		`[3, 1, 2] {"one": 1, "two": 2} {"name": null, "at": {"x": 1, "y": null}} [null, null] [100, 100, 200]`)
	to.expect(`SELECT comment FROM system_schema.tables WHERE keyspace_name = '`+keyspace+`' AND table_name = 'rich'`, "it's rich")

	// A range that differs stays to be done. Lists and counters are not added to twice.
	to.run("UPDATE ks.rich USING TIMESTAMP 150 SET v = 'changed' WHERE k = 1 AND \"C\" = 'a'")
	from.run("UPDATE ks.counts SET n = n - 2 WHERE k = 1")
	migrate("in 1 of 256 ranges the target differs from the source: in the column v of the row (1, 'a')")
	to.expect("SELECT toJson(n) FROM ks.counts", "5")
	from.run("UPDATE ks.rich USING TIMESTAMP 300 SET v = 'newest' WHERE k = 1 AND \"C\" = 'a'")
	migrate("rich: 2 rows copied and verified; 255 of 256 ranges were done before\n<nil>")
	if _, err := os.Stat(config.StateFile); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the state file is still there: %v", err)
	}

	to.run("ALTER TABLE ks.rich DROP m")
	migrate("rich exists in the target without the column m of type map<text, int>")
	from.run("DROP KEYSPACE ks")
	migrate("the source has no keyspace")
}

type side struct {
	t       *testing.T
	cluster *source.Cluster
}

func open(t *testing.T, options source.Options) side {
	cluster, err := source.Connect(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return side{t, cluster}
}

func (s side) run(statement string) [][][]byte {
	s.t.Helper()
	rows, err := s.cluster.All(s.t.Context(), strings.ReplaceAll(statement, " ks", " "+*keyspaceFlag))
	if err != nil {
		s.t.Fatalf("%s: %v", statement, err)
	}
	return rows
}

// expect reads one row of text.
func (s side) expect(query, want string) {
	s.t.Helper()
	if rows := s.run(query); len(rows) != 1 || string(bytes.Join(rows[0], []byte(" "))) != want {
		s.t.Errorf("%s: got %s, want %s", query, rows, want)
	}
}
