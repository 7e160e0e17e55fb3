package cluster_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/cluster/clustertest"
	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/schema"
)

func TestANodeAloneSurvivesStopsAndCrashes(t *testing.T) {
	simulate(t, 1, func(t *testing.T, c *clustertest.Cluster) {
		node := c.Nodes[0]
		self := node.Self()
		for round, interrupt := range []func(){node.Crash, node.Stop, node.Crash} {
			keyspace := fmt.Sprint("k", round)
			create(t, node, keyspace, factor(3))
			fill(t, node, keyspace, 0, 20, consistency.One)
			must(t, node.UpdateRecord(t.Context(), "note", keyspace, func([]byte) ([]byte, error) { return []byte("kept"), nil }))
			interrupt()
			node.Start()
			if snapshot := node.Snapshot(); len(snapshot.Topology.Tablets) != round+1 || len(snapshot.Records("note")) != round+1 {
				t.Fatalf("round %d: there are %d tablets and %d records",
					round, len(snapshot.Topology.Tablets), len(snapshot.Records("note")))
			}
			if rows := count(t, node, keyspace, consistency.One); rows != 20 || node.Self().HostID != self.HostID {
				t.Fatalf("round %d: node %s has %d rows", round, node.Self().HostID, rows)
			}
		}
	})
}

func TestADroppedKeyspaceLeavesNoReplica(t *testing.T) {
	simulate(t, 1, func(t *testing.T, c *clustertest.Cluster) {
		node := c.Nodes[0]
		create(t, node, "k", factor(1))
		fill(t, node, "k", 0, 5, consistency.One)
		must(t, node.UpdateSchema(t.Context(), func(old *schema.Schema) (*schema.Schema, error) {
			return old.WithKeyspace("k", nil), nil
		}))
		create(t, node, "k", factor(1))
		c.Settle()
		requireRows(t, c, "k", 0)
	})
}

func TestADataDirectoryKeepsItsIdentity(t *testing.T) {
	config := cluster.Config{Dir: t.TempDir(), ClusterName: "one", Rack: "left"}
	first, err := cluster.Open(t.Context(), config)
	must(t, err)
	_, err = cluster.Open(t.Context(), config)
	requireError(t, err, "is in use by another node")
	must(t, first.Close(t.Context()))

	_, err = cluster.Open(t.Context(), cluster.Config{Dir: config.Dir, ClusterName: "two"})
	requireError(t, err, `has the cluster name "one"`)
	_, err = cluster.Open(t.Context(), cluster.Config{Dir: config.Dir, Rack: "right"})
	requireError(t, err, `has the rack "left"`)

	config = cluster.Config{Dir: config.Dir}
	config.Ports.CQL = 1234
	again, err := cluster.Open(t.Context(), config)
	must(t, err)
	if node := again.Snapshot().Topology.Nodes[1]; node.Ports != again.Self().Ports || node.Ports.CQL != 1234 || node.Rack != "left" {
		t.Errorf("after a change of ports the metadata has %+v", node)
	}
	must(t, again.Close(t.Context()))
}

func TestBadSettingsAreRefused(t *testing.T) {
	for complaint, config := range map[string]cluster.Config{
		"printable text": {Rack: "a\nb"},
		"--advertise":    {Listen: netip.IPv4Unspecified()},
		"--dead-after":   {Policy: balancer.Policy{DeadAfter: -1}},
		"--tablet-size":  {Policy: balancer.Policy{SplitBytes: 1}},
	} {
		config.Dir = t.TempDir()
		_, err := cluster.Open(t.Context(), config)
		requireError(t, err, complaint)
	}
}

func BenchmarkOpen(b *testing.B) {
	for b.Loop() {
		c, err := cluster.Open(b.Context(), cluster.Config{Dir: b.TempDir()})
		must(b, err)
		b.StopTimer()
		must(b, c.Close(b.Context()))
		b.StartTimer()
	}
}

func BenchmarkCreateTable(b *testing.B) {
	for _, existing := range []int{0, 1000} {
		b.Run(fmt.Sprint(existing, "-tables"), func(b *testing.B) {
			c, err := cluster.Open(b.Context(), cluster.Config{Dir: b.TempDir()})
			must(b, err)
			b.Cleanup(func() { must(b, c.Abort()) })
			must(b, c.UpdateSchema(b.Context(), withKeyspace("k", factor(1))))
			for i := range existing {
				must(b, c.UpdateSchema(b.Context(), withTable("k", fmt.Sprint("old", i))))
			}
			for i := 0; b.Loop(); i++ {
				must(b, c.UpdateSchema(b.Context(), withTable("k", fmt.Sprint("new", i))))
			}
		})
	}
}
