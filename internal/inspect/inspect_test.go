package inspect_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/httpapi"
	"github.com/mantodb/manto/internal/inspect"
	"github.com/mantodb/manto/internal/proctest"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

const logRows = 24_000

var padding = strings.Repeat("x", 1000)

// writeLogs gives every second row to one server, and the rest to nineteen others.
func writeLogs(t *testing.T) string {
	var csv strings.Builder
	csv.WriteString("server,at,millis,message\n")
	for i := range logRows {
		at := time.Date(2026, 1, 1, 0, i, 0, 0, time.UTC).Format(time.DateTime)
		fmt.Fprintf(&csv, "web-%d,%s,%d,%s\n", i%2*(1+i%19), at, i%100, padding)
	}
	path := filepath.Join(t.TempDir(), "logs.csv")
	if err := os.WriteFile(path, []byte(csv.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func faults(advice *inspect.Advice) (kinds []string) {
	for _, fault := range advice.Faults {
		kinds = append(kinds, fault.Kind)
	}
	return kinds
}

func TestAdviceOnServerLogs(t *testing.T) {
	node, file := proctest.Start(t), writeLogs(t)
	node.Manto("import", file, "--table", "ops.logs", "--create", "--key", "server, at")
	advise := func(args ...string) []*inspect.Advice {
		return decode[httpapi.AdviceAnswer](t, node.Manto(append([]string{"advise", "--format=json"}, args...)...)).Keys
	}
	keys := advise("ops.logs", "--key", "server, millis", "--key", "at", "--query", "SELECT * FROM logs WHERE server = 'a'")
	own, lossy, byTime := keys[0], keys[1], keys[2]
	if !slices.Equal(faults(own), []string{"large", "unbounded", "hot"}) || own.Hottest[0].Key != "web-0" || own.PassesLimit[:7] != "2026-05" {
		t.Errorf("the table's key: %+v", own)
	}
	if own.Partitions != 20 || own.Rows.Max != logRows/2 || own.Cells.Max != logRows || own.Queries[0].Partitions != "one" {
		t.Errorf("its counts: %+v", own)
	}
	if lossy.LostRows != logRows-50-19*50 || faults(byTime) != nil || byTime.Queries[0].Partitions != "all" {
		t.Errorf("the other keys: %+v and %+v", lossy, byTime)
	}
	if fromFile := advise(file, "--key", "server, at")[0]; fromFile.Bytes != own.Bytes || fromFile.Recommendation.Key != own.Recommendation.Key {
		t.Errorf("the file: %+v", fromFile)
	}

	node.Manto("shell", "-e", strings.Join(own.Recommendation.Statements, "\n"))
	if cured := advise("ops.logs_v2")[0]; faults(cured) != nil || cured.TotalRows != logRows || cured.Bytes.Max > inspect.AimBytes {
		t.Errorf("after following the advice: %+v", cured)
	}

	profile := decode[[]inspect.Profile](t, node.Manto("profile", "ops.l?gs", "--columns=mil*", "--format=json"))[0].Columns
	if c := profile[0]; len(profile) != 1 || c.Distinct != 100 || *c.Max != "99" || *c.Mean != 49.5 || math.Abs(*c.Deviation-28.867) > 0.001 ||
		fmt.Sprint(c.Quantiles, c.Histogram[0], c.Frequent[0]) != "[4 24 49 74 94] 2400 {0 240}" {
		t.Errorf("the profile: %+v", profile)
	}
	if sampled := decode[[]inspect.Profile](t, node.Manto("profile", "ops.logs", "--sample=2000", "--format=json"))[0]; sampled.Sampled/500 != 3 && sampled.Sampled/500 != 4 {
		t.Errorf("a sample of 2000 has %d rows", sampled.Sampled)
	}
}

func TestSizesAreCloseToTheStoredOnes(t *testing.T) {
	node := proctest.Start(t)
	node.Manto("shell", "-e", `CREATE DATABASE ks; CREATE TABLE ks.t (p text, c timestamp, n int, note text, PRIMARY KEY (p, c));
		INSERT INTO ks.t (p, c, n, note) VALUES ('web-1', 1, 2, 'a short note')`)
	table := new(schema.Table).WithColumns([]*schema.Column{
		{Name: "p", Type: cqltype.Text, Kind: schema.PartitionKey}, {Name: "c", Type: cqltype.Timestamp, Kind: schema.Clustering},
		{Name: "n", Type: cqltype.Int, Kind: schema.Regular}, {Name: "note", Type: cqltype.Text, Kind: schema.Regular},
	})
	var builder row.Builder
	builder.Begin(table, []byte("web-1"))
	builder.Stamp(1, 0, time.Now())
	builder.Row([][]byte{cqltype.EncodeBigint(1)})
	builder.Marker()
	builder.Set(table.Column("n"), cqltype.EncodeInt(2))
	builder.Set(table.Column("note"), []byte("a short note"))
	mutation := builder.Finish()
	for suffix, record := range mutation.Parts() {
		stored := float64(len(mutation.Partition()) + len(suffix) + len(record))
		estimate := float64(decode[httpapi.AdviceAnswer](t, node.Manto("advise", "ks.t", "--format=json")).Keys[0].TotalBytes)
		if math.Abs(estimate/stored-1) > 0.05 {
			t.Errorf("a row of %v bytes is estimated at %v", stored, estimate)
		}
	}
}

func TestWritesToAnOversizedPartitionDrawAWarning(t *testing.T) {
	node := proctest.Start(t)
	node.Manto("shell", "-e", "CREATE DATABASE ks; CREATE TABLE ks.t (p int, c int, v blob, PRIMARY KEY (p, c))")
	conn, megabyte := node.Connect(), make([]byte, 1_000_000)
	for c := range int32(400) {
		reply, err := conn.Do(t.Context(), client.Text("INSERT INTO ks.t (p, c, v) VALUES (7, ?, ?)", cqltype.EncodeInt(c), megabyte))
		if err != nil {
			t.Fatal(err)
		}
		if len(reply.Warnings) > 0 {
			if c < 99 || !strings.Contains(reply.Warnings[0], "manto advise") {
				t.Errorf("after %d MB: %q", c, reply.Warnings)
			}
			return
		}
	}
	t.Error("no warning")
}

func TestAdviceIsNotMisled(t *testing.T) {
	node := proctest.Start(t)
	const rows = ` SELECT CAST('d8a31d1e-06be-11f2-8421-f322e9f1394' || i % 10 AS uuid), to_timestamp(1767225600 + 60 * i), repeat('x', 100)
		FROM range(1000) AS r(i);`
	node.Manto("shell", "--sql", "-e", `CREATE DATABASE ks; CREATE TABLE ks.kept_v2 (k int PRIMARY KEY);
		CREATE TABLE ks.kept (device timeuuid, ts timestamp, note text, PRIMARY KEY (device, ts));
		CREATE TABLE ks.expiring (device timeuuid, ts timestamp, note text, PRIMARY KEY (device, ts)) WITH default_time_to_live = 86400;
		INSERT INTO ks.kept`+rows+`INSERT INTO ks.expiring`+rows+`
		INSERT INTO ks.kept VALUES ('d8a31d1e-06be-11f2-8421-f322e9f13940', '1970-01-01'), ('d8a31d1e-06be-11f2-8421-f322e9f13940', '9999-12-31')`)
	advise := func(args ...string) []*inspect.Advice {
		return decode[httpapi.AdviceAnswer](t, node.Manto(append([]string{"advise", "--format=json"}, args...)...)).Keys
	}
	keys := advise("ks.kept", "--key", "note, device",
		"--query", "SELECT count(*) FROM ks.kept AS k WHERE (k.device = $1 AND ts BETWEEN $2 AND $3) GROUP BY note",
		"--query", "SELECT * FROM kept WHERE device IN ? PER PARTITION LIMIT 1", "--query", "SELECT * FROM kept WHERE device = ? OR note = 'a'")
	// Neither a key that is a timeuuid nor the times that stand for none hide the growth.
	if own := keys[0]; !slices.Equal(faults(own), []string{"unbounded"}) || !strings.Contains(own.Recommendation.Statements[0], "ks.kept_v3 ") {
		t.Errorf("the table's key: %+v", own)
	}
	if q := keys[0].Queries; q[0].Partitions != "one" || q[1].Partitions != "several" || q[2].Partitions != "all" {
		t.Errorf("the queries: %+v", q)
	}
	if lossy := keys[1]; faults(lossy)[0] != "lossy" || lossy.Recommendation != nil {
		t.Errorf("a key that loses rows: %+v", lossy)
	}
	if expiring := advise("ks.expiring")[0]; faults(expiring) != nil {
		t.Errorf("rows that expire in a day: %+v", expiring)
	}
}
