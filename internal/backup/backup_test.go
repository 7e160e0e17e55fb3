package backup_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/backup"
	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/proctest"
)

const tables = `
	CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3};
	CREATE TABLE ks.rows (k int PRIMARY KEY, v int, filler blob);
	CREATE INDEX ON ks.rows (v);
	CREATE MATERIALIZED VIEW ks.by_v AS SELECT k, v FROM ks.rows WHERE k IS NOT NULL AND v IS NOT NULL PRIMARY KEY (v, k);
	CREATE TABLE ks.hits (k int PRIMARY KEY, n counter);`

func startCluster(t *testing.T, size int, args ...string) []*proctest.Node {
	nodes := []*proctest.Node{proctest.Start(t, args...)}
	for range size - 1 {
		nodes = append(nodes, proctest.Start(t, append(args, "--join", nodes[0].Host)...))
	}
	return nodes
}

func run(n *proctest.Node, statements string) string {
	return strings.Join(strings.Fields(n.Manto("shell", "--format", "csv", "-e", statements)), " ")
}

func exec(t *testing.T, conn *client.Conn, cql string, values ...[]byte) {
	t.Helper()
	if _, err := conn.Exec(t.Context(), cql, values...); err != nil {
		t.Fatal(err)
	}
}

// write adds the rows from one key up to another, and counts each.
func write(t *testing.T, n *proctest.Node, from, to int32, fillerBytes int) {
	t.Helper()
	conn, filler := n.Connect(), make([]byte, fillerBytes)
	for k := from; k < to; k++ {
		_, _ = rand.Read(filler) // it never fails
		exec(t, conn, "INSERT INTO ks.rows (k, v, filler) VALUES (?, ?, ?)", cqltype.EncodeInt(k), cqltype.EncodeInt(k%2), filler)
		exec(t, conn, "UPDATE ks.hits SET n = n + 1 WHERE k = ?", cqltype.EncodeInt(k%7))
	}
}

// expectRows checks the table, its index, its view and the counters after an even number of rows.
func expectRows(t *testing.T, n *proctest.Node, rows int) {
	t.Helper()
	got := run(n, `CONSISTENCY QUORUM; SELECT count(*) AS n FROM ks.rows; SELECT count(*) AS n FROM ks.rows WHERE v = 1;
		SELECT count(*) AS n FROM ks.by_v WHERE v = 0; SELECT sum(n) AS n FROM ks.hits`)
	if want := fmt.Sprintf("n %d n %d n %[2]d n %[1]d", rows, rows/2); !strings.HasSuffix(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func backUp(t *testing.T, n *proctest.Node, args ...string) (summary backup.Summary) {
	t.Helper()
	if err := json.Unmarshal([]byte(n.Manto(append([]string{"backup", "--format", "json"}, args...)...)), &summary); err != nil {
		t.Fatal(err)
	}
	return summary
}

func expectRefusal(t *testing.T, n *proctest.Node, want string, args ...string) {
	t.Helper()
	if out, err := proctest.Run(t, append(args, "--host", n.Host)...); err == nil || !strings.Contains(out+err.Error(), want) {
		t.Fatalf("%v: got %q and %v, want %q", args, out, err, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func TestBackupsAreIncrementalAndRestoreOntoMoreNodes(t *testing.T) {
	t.Parallel()
	dir, source := t.TempDir(), proctest.Start(t)
	run(source, tables)
	source.Manto("shell", "--sql", "-e", "CREATE VIEW ks.odd AS SELECT k FROM ks.rows WHERE v = 1")
	write(t, source, 0, 40, 20_000)
	full := backUp(t, source, "--to", dir)
	write(t, source, 40, 50, 10)
	if next := backUp(t, source, "--to", dir); next.StoredBytes > full.StoredBytes/20 {
		t.Errorf("a few small rows took %d bytes, after %d for all", next.StoredBytes, full.StoredBytes)
	}
	expectRefusal(t, source, "needs a cluster without keyspaces", "restore", "--from", dir)
	expectRefusal(t, source, "There is no backup in", "restore", "--from", t.TempDir())
	expectRefusal(t, source, "The earliest moment", "restore", "--from", dir, "--at", "2001-01-01T00:00:00Z")
	expectRefusal(t, source, "give an absolute directory", "backup", "--to", "ftp://nowhere")

	run(source, "DROP KEYSPACE ks")
	source.Manto("restore", "--from", dir, "--at", full.Time.Format(time.RFC3339Nano))
	expectRows(t, source, 40)
	write(t, source, 40, 60, 10)
	if pruned := backUp(t, source, "--to", dir, "--keep", "1ns").Pruned; pruned == 0 {
		t.Error("nothing was pruned")
	}
	source.Kill()

	target := startCluster(t, 3)[1]
	expectRefusal(t, target, "another cluster", "backup", "--to", dir)
	expectRefusal(t, target, "The earliest moment", "restore", "--from", dir, "--at", full.Time.Format(time.RFC3339Nano))
	target.Manto("restore", "--from", dir)
	write(t, target, 60, 70, 10)
	expectRows(t, target, 70)
	target.Manto("check")
	if got := target.Manto("shell", "--sql", "-e", "SELECT count(*) FROM ks.odd"); !strings.Contains(got, "35") {
		t.Errorf("got %q", got)
	}
}

func TestArchiveOutlivesEveryNodeAndADroppedTable(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	nodes := startCluster(t, 3, "--archive", dir, "--tablet-size", "256KiB")
	awaitPoint := func() {
		since := time.Now()
		run(nodes[0], "CREATE KEYSPACE IF NOT EXISTS other WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
		eventually(t, "the archive has a new point", func() bool {
			run(nodes[0], "CREATE TABLE IF NOT EXISTS other.t (k int PRIMARY KEY); INSERT INTO other.t (k) VALUES (1)")
			points, _ := filepath.Glob(dir + "/points/*[0-9]")
			return len(slices.DeleteFunc(points, func(path string) bool {
				info, err := os.Stat(path)
				return err != nil || info.ModTime().Before(since)
			})) >= 2
		})
	}
	run(nodes[0], tables)
	write(t, nodes[1], 0, 40, 10_000)
	awaitPoint()
	moment := time.Now()
	run(nodes[0], "DROP TABLE ks.hits; DELETE FROM ks.rows WHERE k IN (0, 1)")
	awaitPoint()
	for _, n := range nodes {
		n.Kill()
	}

	target := proctest.Start(t)
	target.Manto("restore", "--from", dir)
	if got := run(target, "SELECT count(*) AS n FROM ks.by_v; DROP KEYSPACE ks; DROP KEYSPACE other"); got != "n 38" {
		t.Errorf("got %q", got)
	}
	target.Manto("restore", "--from", dir, "--at", moment.Format(time.RFC3339Nano))
	expectRows(t, target, 40)
}

// damageLargest flips bytes in the middle of the largest file that matches a pattern.
func damageLargest(t *testing.T, pattern string) {
	paths, _ := filepath.Glob(pattern)
	var path string
	var data []byte
	for _, each := range paths {
		if contents, err := os.ReadFile(each); err == nil && len(contents) > len(data) {
			path, data = each, contents
		}
	}
	copy(data[len(data)/2:], "damage")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestDamageIsNeverServed(t *testing.T) {
	t.Parallel()
	dir, n := t.TempDir(), proctest.Start(t)
	run(n, tables)
	write(t, n, 0, 40, 10_000)
	backUp(t, n, "--to", dir)
	n.Stop()
	damageLargest(t, n.Dir+"/rows/*.sst")
	n.Restart()
	expectRefusal(t, n, "checksum mismatch", "shell", "-e", "SELECT k, v FROM ks.rows")
	expectRefusal(t, n, ".sst", "check")

	damageLargest(t, dir+"/tablets/*/chunk/*")
	expectRefusal(t, proctest.Start(t), "is damaged", "restore", "--from", dir)
}

func TestDamagedReplicaIsRebuiltFromTheOthers(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	run(nodes[0], tables)
	write(t, nodes[0], 0, 40, 10_000)
	isSound := func() bool {
		var report struct{ Tablets, Replicas int }
		out, err := proctest.Run(t, "check", "--format", "json", "--host", nodes[0].Host)
		return err == nil && json.Unmarshal([]byte(out), &report) == nil && report.Replicas == 3*report.Tablets
	}
	eventually(t, "every node has its replicas", isSound)
	nodes[2].Stop()
	damageLargest(t, nodes[2].Dir+"/rows/*.sst")
	nodes[2].Restart()
	eventually(t, "the check passes", isSound)
	if log := nodes[2].Log(); !strings.Contains(log, "repaired the row store") {
		t.Errorf("no repair in the log: %s", log)
	}
	nodes[0].Kill()
	expectRows(t, nodes[2], 40)
}
