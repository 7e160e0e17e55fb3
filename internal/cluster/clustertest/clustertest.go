// Package clustertest runs whole clusters inside a test, on files and a network that are in memory.
// It works within a synctest bubble too, where waiting costs no time.
package clustertest

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

const (
	clusterPort = 7042
	memoryBytes = 16 << 20
	patience    = 2 * time.Minute
)

var showLogs = flag.Bool("node-logs", false, "print what the nodes of in-memory clusters log")

// Cluster is a set of nodes. Only the test's own goroutine may start and stop them.
type Cluster struct {
	Network *transport.Memory
	Nodes   []*Node
	// Policy is given to the nodes that are added from now on.
	Policy balancer.Policy

	t testing.TB
}

// Node is one node. Its Cluster is nil while it is down, and its Config may then be changed.
type Node struct {
	*cluster.Cluster
	Config cluster.Config
	Files  *vfs.MemFS
	// Inject, if set, sees every file operation.
	Inject errorfs.Injector

	owner *Cluster
}

// New starts a cluster of the given size, which may be 0, and waits until it is at rest. It stops when the test ends.
func New(t testing.TB, nodes int) *Cluster {
	c := &Cluster{Network: transport.NewMemory(1), t: t}
	t.Cleanup(func() {
		for _, node := range c.Running() {
			if err := node.Abort(); err != nil {
				t.Error(err)
			}
		}
	})
	for range nodes {
		c.Add("", "")
	}
	c.Settle()
	return c
}

// Prepare returns a node that is not yet started, and that will join those that run now.
func (c *Cluster) Prepare(datacenter, rack string) *Node {
	address := netip.AddrFrom4([4]byte{127, 0, 0, byte(1 + len(c.Nodes))})
	node := &Node{owner: c, Files: vfs.NewCrashableMem(), Config: cluster.Config{
		Dir: "/data", Listen: address, Datacenter: datacenter, Rack: rack, Policy: c.Policy, MemoryBytes: memoryBytes,
	}}
	if *showLogs {
		handler := slog.NewTextHandler(c.t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug})
		node.Config.Logger = slog.New(handler).With("at", address)
	}
	for _, other := range c.Running() {
		node.Config.Join = append(node.Config.Join, other.Config.Listen.String())
	}
	c.Nodes = append(c.Nodes, node)
	return node
}

// Add starts a new node, and does not wait for its replicas. Empty names stand for the defaults.
func (c *Cluster) Add(datacenter, rack string) *Node {
	c.t.Helper()
	node := c.Prepare(datacenter, rack)
	node.Start()
	return node
}

// Running returns the nodes that are started and have not been removed.
func (c *Cluster) Running() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(node *Node) bool { return node.Cluster == nil })
}

// Await fails the test unless a condition comes to hold.
func (c *Cluster) Await(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("after %v, still waiting until %s\n%s", patience, what, c.describe())
		}
	}
}

// describe lists what each running node believes.
func (c *Cluster) describe() string {
	var text strings.Builder
	for _, node := range c.Running() {
		snapshot := node.Snapshot()
		fmt.Fprintf(&text, "node %d, %s, error %v: metadata at %d, voters %v, leading %t, %d nodes\n",
			node.Self().ID, node.Self().State, node.Err(),
			snapshot.Index, node.MetaVoters(), node.IsMetaLeader(), len(snapshot.Topology.Nodes))
		for _, r := range node.Replicas.All() {
			fmt.Fprintf(&text, "\treplica %d: %v %+v\n", r.ID(), r.Range(), r.Status())
		}
		for _, tablet := range snapshot.Topology.SortedTablets() {
			if node.IsMetaLeader() {
				fmt.Fprintf(&text, "\ttablet %+v\n", *tablet)
			}
		}
	}
	return text.String()
}

// Settle waits until each running node holds just the replicas that the ring gives it, and the metadata group has its voters.
func (c *Cluster) Settle() {
	c.t.Helper()
	c.Await("the cluster is at rest", func() bool {
		return !slices.ContainsFunc(c.Running(), func(node *Node) bool { return node.Err() == nil && !c.isAtRest(node) })
	})
}

func (c *Cluster) isAtRest(node *Node) bool {
	snapshot, self := node.Snapshot(), node.Self()
	for _, other := range c.Running() {
		if other.Err() == nil && other.Snapshot().Index != snapshot.Index {
			return false
		}
	}
	listed := balancer.TabletsOn(snapshot.Topology, self.ID)
	health := &balancer.Health{MetaVoters: node.MetaVoters()}
	return self.State == topology.Normal && balancer.BacklogOf(snapshot).Tablets == 0 &&
		len(node.Replicas.All()) == len(listed) &&
		!slices.ContainsFunc(listed, func(tablet *topology.Tablet) bool { return node.Replicas.Get(tablet.ID) == nil }) &&
		slices.Equal(balancer.MetaVoters(snapshot.Topology, health), health.MetaVoters)
}

// TryStart starts a node that is down.
func (n *Node) TryStart() (err error) {
	config := n.Config
	config.FS, config.Network = n.Files, n.owner.Network.Listen(netip.AddrPortFrom(config.Listen, clusterPort))
	if n.Inject != nil {
		config.FS = errorfs.Wrap(n.Files, n.Inject)
	}
	n.Cluster, err = cluster.Open(n.owner.t.Context(), config)
	return err
}

// Start is TryStart for a node that must start.
func (n *Node) Start() {
	n.owner.t.Helper()
	if err := n.TryStart(); err != nil {
		n.owner.t.Fatal(err)
	}
}

// Stop stops a node gracefully.
func (n *Node) Stop() {
	n.owner.t.Helper()
	if err := n.Close(context.Background()); err != nil {
		n.owner.t.Fatal(err)
	}
	n.Cluster = nil
}

// Crash cuts a node's power: it loses all that it has not synced.
func (n *Node) Crash() {
	n.Transport.Close()
	n.Files = n.Files.CrashClone(vfs.CrashCloneCfg{})
	_ = n.Abort() // This writes to the files that are left behind.
	n.Cluster = nil
}
