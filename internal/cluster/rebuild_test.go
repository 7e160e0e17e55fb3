package cluster_test

import (
	"errors"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/cluster/clustertest"
	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/raftlog"
	"github.com/mantodb/manto/internal/topology"
)

// flipLogByte damages the log's first frame, or repairs it again.
func flipLogByte(t *testing.T, node *clustertest.Node) {
	file, err := node.Files.OpenReadWrite("/data/log/0000000001.log", vfs.WriteCategoryUnspecified)
	must(t, err)
	const offset = 70
	b := make([]byte, 1)
	_, err = file.ReadAt(b, offset)
	must(t, err)
	_, err = file.WriteAt([]byte{^b[0]}, offset)
	must(t, errors.Join(err, file.Sync(), file.Close()))
}

func TestANodeWithADamagedLogIsRebuiltFromTheOthers(t *testing.T) {
	for victim := range 2 { // The founder has no --join.
		simulate(t, 3, func(t *testing.T, c *clustertest.Cluster) {
			node, other := c.Nodes[victim], c.Nodes[2]
			create(t, node, "k", factor(3))
			fill(t, node, "k", 0, 50, consistency.Quorum)
			was := node.Self().ID
			node.Stop()
			flipLogByte(t, node)
			if err := node.TryStart(); !errors.Is(err, cluster.ErrDamaged) {
				t.Fatal(err)
			}
			fill(t, other, "k", 50, 60, consistency.Quorum)
			node.Start()
			if c.Settle(); node.Self().ID == was || len(node.Snapshot().Topology.Nodes) != 3 {
				t.Fatalf("node %d is back as %d, among %d", was, node.Self().ID, len(node.Snapshot().Topology.Nodes))
			}
			node.Crash()
			node.Start()
			crash(other)
			requireRows(t, c, "k", 60)
		})
	}
}

func TestADamagedLogIsKeptIfItHoldsAnOnlyCopy(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		simulate(t, nodes, func(t *testing.T, c *clustertest.Cluster) {
			node := c.Nodes[0]
			create(t, node, "k", factor(1))
			fill(t, node, "k", 0, 50, consistency.Quorum)
			node.Stop()
			flipLogByte(t, node)
			if err := node.TryStart(); !errors.Is(err, raftlog.ErrCorrupt) || errors.Is(err, cluster.ErrDamaged) {
				t.Fatal(err)
			}
			flipLogByte(t, node)
			node.Start()
			c.Settle()
			requireRows(t, c, "k", 50)
		})
	}
}

func TestANodeThatWasRemovedByForceKeepsItsRows(t *testing.T) {
	simulate(t, 3, func(t *testing.T, c *clustertest.Cluster) {
		survivor, node := c.Nodes[0], c.Nodes[2]
		create(t, node, "k", factor(1))
		fill(t, node, "k", 0, 50, consistency.Quorum)
		self := node.Self()
		node.Stop()
		flipLogByte(t, node)
		c.Await("the node is seen to be down", func() bool { return !survivor.IsUp(self.ID) })
		if _, err := survivor.ForceRemove(t.Context(), []*topology.Node{self}); err != nil {
			t.Fatal(err)
		}
		c.Await("the node is gone", func() bool { return survivor.Snapshot().Topology.NodeByHostID(self.HostID) == nil })
		if err := node.TryStart(); !errors.Is(err, cluster.ErrRemoved) || errors.Is(err, cluster.ErrDamaged) {
			t.Fatal(err)
		}
	})
}
