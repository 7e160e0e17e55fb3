package multiraft

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

const testGroup topology.TabletID = 7

// journal is a state machine that keeps the first word of every command.
type journal struct {
	mu    sync.Mutex
	words []byte
}

func (j *journal) Apply(_ uint64, command []byte) ([]byte, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	word, _, _ := bytes.Cut(command, []byte(" "))
	j.words = append(j.words, word...)
	return word, nil
}

func (j *journal) Marshal() ([]byte, error) { return []byte(j.String()), nil }

func (j *journal) Restore(_ uint64, state []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.words = slices.Clone(state)
	return nil
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return string(j.words)
}

type testNode struct {
	*Group
	fs        *vfs.MemFS
	transport *transport.Transport
	journal   *journal
}

// testCluster runs one group, in virtual time. Nodes are numbered from 1.
type testCluster struct {
	t        *testing.T
	network  *transport.Memory
	nodes    map[topology.NodeID]*testNode
	size     topology.NodeID
	founders []topology.NodeID
}

func addressOf(id topology.NodeID) netip.AddrPort {
	return netip.MustParseAddrPort(fmt.Sprintf("127.0.0.%d:7042", id))
}

func newTestCluster(t *testing.T, size topology.NodeID, founders ...topology.NodeID) *testCluster {
	c := &testCluster{t, transport.NewMemory(1), map[topology.NodeID]*testNode{}, size, founders}
	c.network.SetFaults(transport.Faults{MaxDelay: 2 * time.Millisecond})
	for id := range size {
		c.nodes[id+1] = &testNode{fs: vfs.NewCrashableMem()}
		c.start(id + 1)
	}
	t.Cleanup(func() {
		for id := range c.nodes {
			c.crash(id)
		}
	})
	return c
}

func (c *testCluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *testCluster) start(id topology.NodeID) {
	n := c.nodes[id]
	n.transport, n.journal = transport.New(transport.Config{Network: c.network.Listen(addressOf(id))}), &journal{}
	host, err := Open(Config{
		FS: n.fs, Dir: "/log", Self: id, Transport: n.transport, SegmentBytes: 1 << 10,
		OnFailure: func(err error) { c.t.Errorf("node %d failed: %v", id, err) },
	})
	c.check(err)
	var founders []topology.NodeID
	if slices.Contains(c.founders, id) {
		founders = c.founders
	}
	n.Group, err = host.OpenResident(testGroup, n.journal, founders)
	c.check(err)
	peers := map[topology.NodeID]netip.AddrPort{}
	for peer := range c.size {
		peers[peer+1] = addressOf(peer + 1)
	}
	n.transport.SetPeers(peers)
	n.transport.Start(transport.Identity{Node: id, Address: addressOf(id)})
}

// crash loses all that the node has not synced.
func (c *testCluster) crash(id topology.NodeID) {
	n := c.nodes[id]
	n.transport.Close()
	n.fs = n.fs.CrashClone(vfs.CrashCloneCfg{})
	c.check(n.host.Close())
}

func (c *testCluster) isolate(id topology.NodeID) {
	for other := range c.nodes {
		c.network.Block(addressOf(id).Addr(), addressOf(other).Addr())
		c.network.Block(addressOf(other).Addr(), addressOf(id).Addr())
	}
}

func (c *testCluster) within(limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	c.t.Cleanup(cancel)
	return ctx
}

func (c *testCluster) propose(through topology.NodeID, command string) {
	c.t.Helper()
	_, err := c.nodes[through].Propose(c.within(3*time.Second), []byte(command))
	c.check(err)
}

func (c *testCluster) expect(want string, nodes ...topology.NodeID) {
	c.t.Helper()
	for _, id := range nodes {
		c.check(c.nodes[id].Barrier(c.within(3 * time.Second)))
		if got := c.nodes[id].journal.String(); got != want {
			c.t.Fatalf("node %d has %q, want %q", id, got, want)
		}
	}
}

// roles returns the leader as node 1 knows it, and the other two of three nodes.
func (c *testCluster) roles() (leader, second, third topology.NodeID) {
	c.check(c.nodes[1].Barrier(c.within(3 * time.Second)))
	leader = c.nodes[1].Leader()
	return leader, leader%3 + 1, (leader+1)%3 + 1
}
