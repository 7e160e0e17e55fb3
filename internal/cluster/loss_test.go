package cluster_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/cluster/clustertest"
	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

// crash returns the nodes as they were, once the others have noticed.
func crash(nodes ...*clustertest.Node) (lost []*topology.Node) {
	for _, node := range nodes {
		lost = append(lost, node.Self())
		node.Crash()
	}
	time.Sleep(3 * time.Second)
	return lost
}

func TestADeadNodesReplicasAreRebuiltAndReturnWithIt(t *testing.T) {
	simulate(t, 0, func(t *testing.T, c *clustertest.Cluster) {
		c.Policy.DeadAfter = 5 * time.Second
		for range 4 {
			c.Add("", "")
		}
		c.Settle()
		create(t, c.Nodes[1], "k", factor(3))
		fill(t, c.Nodes[1], "k", 0, 50, consistency.Quorum)
		crash(c.Nodes[0])
		c.Await("no tablet lists the dead node", func() bool { return len(balancer.TabletsOn(c.Nodes[1].Snapshot().Topology, 1)) == 0 })
		fill(t, c.Nodes[1], "k", 50, 100, consistency.All)
		c.Nodes[0].Start()
		c.Await("it has replicas again", func() bool { return len(balancer.TabletsOn(c.Nodes[1].Snapshot().Topology, 1)) > 0 })
		c.Settle()
		requireRows(t, c, "k", 100)
	})
}

func TestForcedRemovalOfOneOfTwoNodes(t *testing.T) {
	for victim := range 2 {
		simulate(t, 2, func(t *testing.T, c *clustertest.Cluster) {
			survivor := c.Nodes[1-victim]
			create(t, survivor, "both", factor(2))
			create(t, survivor, "half", factor(1))
			fill(t, survivor, "both", 0, 50, consistency.Quorum)
			fill(t, survivor, "half", 0, 50, consistency.Quorum)
			_, err := survivor.ForceRemove(t.Context(), []*topology.Node{c.Nodes[victim].Self()})
			requireError(t, err, "is up")

			lost := crash(c.Nodes[victim])
			fill(t, survivor, "both", 50, 70, consistency.One)
			if err := survivor.UpdateSchema(t.Context(), withTable("both", "u")); !cqlerr.Is(err, cqlerr.Unavailable) {
				t.Fatalf("without a majority the schema changes with %v", err)
			}
			requireError(t, survivor.RemoveNodes(t.Context(), lost), "--force")

			loss, err := survivor.ForceRemove(t.Context(), lost)
			must(t, err)
			want := []cluster.KeyspaceLoss{{Keyspace: "both", Intact: 1}, {Keyspace: "half", Lost: 0.5}}
			if loss.Metadata || !slices.Equal(loss.Keyspaces, want) {
				t.Errorf("the loss is %+v", loss)
			}
			awaitRemoval(t, survivor, lost...)
			c.Await("the pending writes are in", func() bool { return survivor.Replicas.PendingWrites() == 0 })
			survivor.Crash()
			survivor.Start()
			requireRows(t, c, "both", 70)
			fill(t, survivor, "half", 0, 50, consistency.Quorum)
			must(t, survivor.UpdateSchema(t.Context(), withTable("both", "u")))

			err = c.Nodes[victim].TryStart()
			if err == nil {
				<-c.Nodes[victim].Done()
				err = c.Nodes[victim].Err()
			}
			if !errors.Is(err, cluster.ErrRemoved) {
				t.Errorf("the removed node ends with %v", err)
			}
		})
	}
}

func TestForcedRemovalOfADatacenter(t *testing.T) {
	simulate(t, 0, func(t *testing.T, c *clustertest.Cluster) {
		for _, datacenter := range []string{"east", "east", "east", "west", "west"} {
			c.Add(datacenter, "")
		}
		c.Settle()
		west := c.Nodes[3]
		create(t, west, "k", schema.Replication{Datacenters: map[string]int{"east": 3, "west": 2}})
		fill(t, west, "k", 0, 50, consistency.All)
		lost := crash(c.Nodes[:3]...)
		fill(t, west, "k", 50, 70, consistency.LocalOne)

		_, err := west.ForceRemove(t.Context(), lost[:2])
		requireError(t, err, "these do not answer: 127.0.0.3")
		loss, err := west.ForceRemove(t.Context(), lost)
		must(t, err)
		if !loss.Metadata || loss.Keyspaces[0].Stale != 1 {
			t.Errorf("the loss is %+v", loss)
		}
		c.Settle()
		c.Await("the pending writes are in", func() bool { return west.Replicas.PendingWrites() == 0 })
		requireRows(t, c, "k", 70)

		c.Add("east", "")
		c.Settle()
		requireRows(t, c, "k", 70)
	})
}
