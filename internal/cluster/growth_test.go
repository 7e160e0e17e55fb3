package cluster_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/cluster/clustertest"
	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

// writeUntil writes new keys through a node in the background. stop returns how many, and fails the test if a write did.
func writeUntil(t *testing.T, node *clustertest.Node, keyspace string) (stop func() int) {
	ctx, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	written := 0
	writer.Go(func() {
		for ; ctx.Err() == nil; written++ {
			if err := put(t.Context(), node, keyspace, written, []byte("value"), consistency.Quorum); err != nil && ctx.Err() == nil {
				t.Errorf("write %d: %v", written, err)
				return
			}
			time.Sleep(5 * time.Millisecond)
		}
	})
	t.Cleanup(writer.Wait)
	return func() int { cancel(); writer.Wait(); return written }
}

func awaitRemoval(t *testing.T, through *clustertest.Node, nodes ...*topology.Node) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, through.AwaitRemoval(ctx, nodes, func(cluster.Progress) {}))
}

func TestGrowingAndShrinkingFailsNoWrite(t *testing.T) {
	simulate(t, 1, func(t *testing.T, c *clustertest.Cluster) {
		create(t, c.Nodes[0], "one", factor(1))
		fill(t, c.Nodes[0], "one", 0, 100, consistency.One)
		c.Add("", "")
		create(t, c.Nodes[1], "three", factor(3))
		stop := writeUntil(t, c.Nodes[1], "three")
		c.Add("", "")
		c.Settle()

		var joins sync.WaitGroup
		for _, node := range []*clustertest.Node{c.Prepare("", ""), c.Prepare("", "")} {
			joins.Go(node.Start)
		}
		joins.Wait()
		c.Settle()

		first, self := c.Nodes[0], c.Nodes[0].Self()
		must(t, first.Decommission(t.Context(), self, false))
		awaitRemoval(t, first, self)
		<-first.Done()
		time.Sleep(3 * time.Second)
		if rows := count(t, first, "one", consistency.Quorum); rows != 100 {
			t.Fatalf("a node that has left gives its last clients %d rows", rows)
		}
		first.Stop()
		if err := first.TryStart(); !errors.Is(err, cluster.ErrRemoved) {
			t.Fatalf("a node that has left starts with %v", err)
		}
		c.Settle()
		requireRows(t, c, "three", stop())
		requireRows(t, c, "one", 100)
		c.Await("it is forgotten", func() bool { return len(c.Nodes[1].Snapshot().Departing) == 0 })
	})
}

func TestReplicationChangesOnline(t *testing.T) {
	simulate(t, 3, func(t *testing.T, c *clustertest.Cluster) {
		c.Add("far", "")
		create(t, c.Nodes[0], "k", factor(1))
		stop := writeUntil(t, c.Nodes[2], "k")
		for _, replication := range []schema.Replication{factor(3), {Datacenters: map[string]int{"far": 1}}, factor(2)} {
			time.Sleep(50 * time.Millisecond)
			must(t, c.Nodes[1].UpdateSchema(t.Context(), withKeyspace("k", replication)))
			c.Settle()
		}
		requireRows(t, c, "k", stop())
	})
}

// noise returns a value that does not compress.
func noise(size int) []byte {
	value := make([]byte, size)
	rand.Read(value)
	return value
}

func TestLargeTabletsSplitAndTheirLeadersSpread(t *testing.T) {
	simulate(t, 0, func(t *testing.T, c *clustertest.Cluster) {
		c.Policy.SplitBytes = 200 << 10
		node := c.Add("", "")
		create(t, node, "k", factor(2))
		for key := range 100 {
			must(t, put(t.Context(), node, "k", key, noise(6<<10), consistency.One))
		}
		must(t, node.Store.Flush())
		c.Add("", "")
		c.Await("each node leads two tablets", func() bool {
			status, err := node.Status(t.Context(), "")
			return err == nil && status.Moving == 0 && status.Nodes[0].Leaders >= 2 && status.Nodes[1].Leaders >= 2
		})
		requireRows(t, c, "k", 100)
	})
}

func TestTokensMoveAwayFromANodeThatHoldsTooMuch(t *testing.T) {
	simulate(t, 0, func(t *testing.T, c *clustertest.Cluster) {
		c.Policy.SplitBytes = 1 << 20
		node := c.Add("", "")
		c.Add("", "")
		create(t, node, "k", factor(1))
		written := 0
		for key := range 400 {
			// The first node gets all of its keys, and the second a fourth of them.
			at, err := node.Endpoints("k", "t", []string{fmt.Sprint(key)})
			if must(t, err); at.Replicas[0] == node.Config.Listen || key%4 == 0 {
				must(t, put(t.Context(), node, "k", key, noise(8<<10), consistency.One))
				written++
			}
		}
		c.Await("the loads are within 15% of their mean", func() bool {
			time.Sleep(time.Second)
			must(t, errors.Join(node.Store.Flush(), c.Nodes[1].Store.Flush()))
			status, err := node.Status(t.Context(), "")
			must(t, err)
			first, second := float64(status.Nodes[0].LoadBytes), float64(status.Nodes[1].LoadBytes)
			return status.Moving == 0 && math.Abs(first-second) < 0.15*(first+second)
		})
		requireRows(t, c, "k", written)
	})
}

func TestARollingRestartFailsNoWrite(t *testing.T) {
	simulate(t, 3, func(t *testing.T, c *clustertest.Cluster) {
		create(t, c.Nodes[0], "k", factor(3))
		for i, node := range c.Nodes {
			stop := writeUntil(t, c.Nodes[(i+1)%3], "k")
			time.Sleep(100 * time.Millisecond)
			node.Stop()
			must(t, c.Nodes[(i+1)%3].UpdateSchema(t.Context(), withTable("k", fmt.Sprint("t", i))))
			node.Config.Listen = netip.AddrFrom4([4]byte{127, 0, 1, byte(i + 1)})
			node.Start()
			c.Await("the others know the new address", func() bool {
				return c.Nodes[(i+2)%3].Snapshot().Topology.Nodes[node.Self().ID].Address == node.Config.Listen
			})
			c.Settle()
			stop()
		}
		c.Await("the schemas agree", func() bool {
			return c.Nodes[0].SchemaVersion(2) == c.Nodes[2].Schema().Version && len(c.Nodes[2].Schema().Keyspaces["k"].Tables) == 4
		})
	})
}

func TestJoiningIsRefusedWithTheReason(t *testing.T) {
	simulate(t, 2, func(t *testing.T, c *clustertest.Cluster) {
		misnamed := c.Prepare("", "")
		misnamed.Config.ClusterName = "other"
		requireError(t, misnamed.TryStart(), `its name is "Manto", not "other"`)

		stranger := c.Prepare("", "")
		join := stranger.Config.Join
		stranger.Config.Join = nil
		stranger.Start()
		stranger.Stop()
		stranger.Config.Join = join
		requireError(t, stranger.TryStart(), "belongs to another cluster")

		lonely := c.Prepare("", "")
		lonely.Config.Join = []string{"127.0.0.99"}
		requireError(t, lonely.TryStart(), "cannot join the cluster at [127.0.0.99]")

		c.Add("", "")
		c.Settle()
		c.Nodes[1].Crash()
		wiped := c.Prepare("", "")
		wiped.Config.Listen = c.Nodes[1].Config.Listen
		requireError(t, wiped.TryStart(), "run `manto remove-node 127.0.0.2` first")
	})
}

func TestDriversHearOfNodes(t *testing.T) {
	simulate(t, 2, func(t *testing.T, c *clustertest.Cluster) {
		ctx, cancel := context.WithCancel(t.Context())
		events, heard := c.Nodes[0].NodeEvents(ctx), make(chan []cluster.NodeEventKind)
		go func() {
			var kinds []cluster.NodeEventKind
			for event := range events {
				if event.Node.ID == 3 && event.Kind != cluster.NodeMoved {
					kinds = append(kinds, event.Kind)
				}
			}
			heard <- kinds
		}()
		third := c.Add("", "")
		self := third.Self()
		c.Settle()
		third.Crash()
		time.Sleep(3 * time.Second)
		must(t, c.Nodes[0].RemoveNodes(t.Context(), []*topology.Node{self}))
		awaitRemoval(t, c.Nodes[0], self)
		time.Sleep(time.Second)
		cancel()
		kinds := <-heard
		if !slices.Equal(kinds, []cluster.NodeEventKind{cluster.NodeAdded, cluster.NodeUp, cluster.NodeDown, cluster.NodeRemoved}) {
			t.Errorf("heard %v", kinds)
		}
	})
}
