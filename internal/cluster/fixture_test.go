package cluster_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mantodb/manto/internal/cluster/clustertest"
	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

// simulate runs a test on a cluster of the given size, in simulated time.
func simulate(t *testing.T, nodes int, test func(*testing.T, *clustertest.Cluster)) {
	synctest.Test(t, func(t *testing.T) { test(t, clustertest.New(t, nodes)) })
}

func factor(n int) schema.Replication { return schema.Replication{Factor: n} }

// withKeyspace creates a keyspace or changes its replication.
func withKeyspace(name string, replication schema.Replication) func(*schema.Schema) (*schema.Schema, error) {
	return func(old *schema.Schema) (*schema.Schema, error) {
		keyspace := schema.Keyspace{ID: schema.KeyspaceID(old.LastID + 1), Name: name}
		if existing := old.Keyspaces[name]; existing != nil {
			keyspace = *existing
		}
		keyspace.Replication = replication
		next := old.WithKeyspace(name, &keyspace)
		next.LastID++
		return next, nil
	}
}

// withTable creates a table (k int PRIMARY KEY, v blob).
func withTable(keyspaceName, name string) func(*schema.Schema) (*schema.Schema, error) {
	return func(old *schema.Schema) (*schema.Schema, error) {
		keyspace := old.Keyspaces[keyspaceName]
		next := old.WithKeyspace(keyspaceName, keyspace.WithTable(name, &schema.Table{
			ID: schema.TableID(old.LastID + 1), KeyspaceID: keyspace.ID, Keyspace: keyspaceName, Name: name,
			PartitionKeySize: 1, LastColumnID: 2, GCGraceSeconds: 864000,
			Columns: []*schema.Column{
				{ID: 1, Name: "k", Type: cqltype.Int, Kind: schema.PartitionKey},
				{ID: 2, Name: "v", Type: cqltype.Blob, Kind: schema.Regular, Ordinal: 1},
			},
		}))
		next.LastID++
		return next, nil
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// create makes a keyspace with the table t.
func create(t testing.TB, node *clustertest.Node, keyspace string, replication schema.Replication) {
	t.Helper()
	must(t, node.UpdateSchema(t.Context(), withKeyspace(keyspace, replication)))
	must(t, node.UpdateSchema(t.Context(), withTable(keyspace, "t")))
}

func put(ctx context.Context, node *clustertest.Node, keyspace string, key int, value []byte, level consistency.Level) error {
	table := node.Schema().Table(keyspace, "t")
	write := &row.Write{Keyspace: table.KeyspaceID}
	write.Builder.Begin(table, cqltype.EncodeInt(int32(key)))
	write.Builder.Stamp(time.Now().UnixMicro(), 0, time.Now())
	write.Builder.Set(table.Columns[1], value)
	write.Mutations = append(write.Mutations, write.Builder.Finish())
	_, err := node.Coordinator.Write(ctx, write, level)
	return err
}

// fill writes the keys from first up to, but not including, end.
func fill(t testing.TB, node *clustertest.Node, keyspace string, first, end int, level consistency.Level) {
	t.Helper()
	for key := first; key < end; key++ {
		must(t, put(t.Context(), node, keyspace, key, []byte("value"), level))
	}
}

func count(t testing.TB, node *clustertest.Node, keyspace string, level consistency.Level) (rows int) {
	t.Helper()
	read := &row.Read{Table: node.Schema().Table(keyspace, "t"), Range: token.All, Now: time.Now()}
	must(t, node.Coordinator.Read(t.Context(), read, level, func(*row.Row) bool { rows++; return true }))
	return rows
}

// requireRows counts through every running node.
func requireRows(t testing.TB, c *clustertest.Cluster, keyspace string, want int) {
	t.Helper()
	for _, node := range c.Running() {
		if got := count(t, node, keyspace, consistency.Quorum); got != want {
			t.Fatalf("%s sees %d rows in %s, want %d", node.Config.Listen, got, keyspace, want)
		}
	}
}

func requireError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v, want an error with %q", err, part)
	}
}
