package coordinator_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/cluster/clustertest"
	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

const graceSeconds = 120

// events is a table (k int, c int, v blob, PRIMARY KEY (k, c)), alone in its keyspace.
type events struct{ *schema.Table }

func createEvents(t testing.TB, node *cluster.Cluster, replication schema.Replication) events {
	table := &schema.Table{ID: 2, KeyspaceID: 1, Keyspace: "ks", Name: "events", GCGraceSeconds: graceSeconds}
	table = table.WithColumns([]*schema.Column{
		{Name: "k", Type: cqltype.Int, Kind: schema.PartitionKey},
		{Name: "c", Type: cqltype.Int, Kind: schema.Clustering},
		{Name: "v", Type: cqltype.Blob, Kind: schema.Regular},
	})
	check(t, node.UpdateSchema(t.Context(), func(old *schema.Schema) (*schema.Schema, error) {
		next := old.WithKeyspace("ks", (&schema.Keyspace{ID: 1, Name: "ks", Replication: replication}).WithTable("events", table))
		next.LastID = 2
		return next, nil
	}))
	return events{table}
}

// simulate runs a test in virtual time, on one node in each of the given datacenters.
func simulate(t *testing.T, datacenters []string, placement schema.Replication, test func(*testing.T, *clustertest.Cluster, events)) {
	synctest.Test(t, func(t *testing.T) {
		c := clustertest.New(t, 0)
		for _, datacenter := range datacenters {
			c.Add(datacenter, "")
		}
		c.Settle()
		test(t, c, createEvents(t, c.Nodes[0].Cluster, placement))
	})
}

func nodes(count int) []string { return make([]string, count) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectCode(t testing.TB, err error, code cqlerr.Code) cqlerr.Error {
	t.Helper()
	if !cqlerr.Is(err, code) {
		t.Fatalf("got %v, want an error with code %#x", err, code)
	}
	return *cqlerr.From(err)
}

func (e events) add(w *row.Write, key, clustering int, value []byte) *row.Write {
	w.Keyspace = e.KeyspaceID
	w.Builder.Begin(e.Table, cqltype.EncodeInt(int32(key)))
	w.Builder.Stamp(time.Now().UnixMicro(), 0, time.Now())
	w.Builder.Row([][]byte{cqltype.EncodeInt(int32(clustering))})
	w.Builder.Set(e.Columns[2], value)
	w.Add(w.Builder.Finish())
	return w
}

func (e events) put(node *clustertest.Node, key int, level consistency.Level) error {
	_, err := node.Coordinator.Write(context.Background(), e.add(&row.Write{}, key, 0, []byte("value")), level)
	return err
}

// fill writes a batch of partitions with some rows each.
func (e events) fill(t testing.TB, node *clustertest.Node, partitions, rows int) {
	t.Helper()
	w := &row.Write{}
	for i := range partitions * rows {
		e.add(w, i/rows, i%rows, []byte("value"))
	}
	_, err := node.Coordinator.Write(t.Context(), w, consistency.All)
	check(t, err)
}

func (e events) count(node *clustertest.Node, read row.Read, level consistency.Level) (rows int, err error) {
	read.Table, read.Now = e.Table, time.Now()
	err = node.Coordinator.Read(context.Background(), &read, level, func(*row.Row) bool { rows++; return true })
	return rows, err
}

func (e events) expectRows(t testing.TB, node *clustertest.Node, read row.Read, level consistency.Level, want int) {
	t.Helper()
	if got, err := e.count(node, read, level); got != want || err != nil {
		t.Fatalf("%s sees %d rows at %v, want %d; error %v", node.Config.Listen, got, level, want, err)
	}
}
