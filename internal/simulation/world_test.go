package simulation

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/cluster/clustertest"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

const (
	clients  = 4
	maxNodes = 6
	// Segments are tiny, so that a short run cuts the log and sends snapshots.
	segmentBytes = 512
)

// life is one run of a node, from a start to the loss of its power.
type life struct {
	*cluster.Cluster
	// fuse counts the file operations that are left, once it is lit.
	fuse atomic.Int64
	// over is set before the disk is captured. What the node tells a client afterwards, it never said.
	over atomic.Bool
	// end cuts the power, once, and returns what is then on the disk.
	end  func() *vfs.MemFS
	skew atomic.Int64
}

// world is a cluster and what may happen to it. Its methods belong to the test's goroutine, except pick.
type world struct {
	*clustertest.Cluster
	t      *testing.T
	random *rand.Rand
	// leaving holds the nodes that were told to leave.
	leaving map[*clustertest.Node]bool

	// mu guards lives against the clients.
	mu    sync.Mutex
	lives map[*clustertest.Node]*life
}

func newWorld(t *testing.T, random *rand.Rand, nodes int) *world {
	w := &world{
		Cluster: clustertest.New(t, 0), t: t, random: random,
		lives: map[*clustertest.Node]*life{}, leaving: map[*clustertest.Node]bool{},
	}
	w.Network.SetFaults(transport.Faults{MaxDelay: 2 * time.Millisecond})
	for range nodes {
		w.start(w.Prepare("", ""))
	}
	w.check(w.Nodes[0].UpdateSchema(t.Context(), createSchema))
	return w
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// run lets random events befall the cluster while clients use it, then mends everything and checks what is left.
func (w *world) run(duration, maxPause time.Duration, events []func()) {
	history := newHistory(w.t, w.Nodes[0].Schema())
	ctx, stop := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	defer w.describeFailure()
	for range clients {
		c := &client{history, w, rand.New(rand.NewPCG(w.random.Uint64(), 0))}
		running.Go(func() { c.run(ctx) })
	}
	for end := time.Now().Add(duration); time.Now().Before(end); w.bury() {
		events[w.random.IntN(len(events))]()
		time.Sleep(time.Duration(w.random.Int64N(int64(maxPause))))
	}
	w.mend()
	time.Sleep(time.Second) // The nodes notice each other again.
	stop()
	running.Wait()
	w.Await("no write is pending", func() bool {
		w.bury()
		return !slices.ContainsFunc(w.Running(), func(n *clustertest.Node) bool { return n.Replicas.PendingWrites() > 0 })
	})
	w.Settle()
	w.bury()
	for _, node := range w.Running() {
		history.checkFinal(node.Coordinator)
	}
	history.checkRegisters()
	w.Await("the replicas are identical", w.replicasAgree)
	w.t.Logf("%d nodes, %d tablets, %v", len(w.Running()), len(w.Running()[0].Snapshot().Topology.Tablets), history)
}

func (w *world) describeFailure() {
	if !w.t.Failed() {
		return
	}
	for _, node := range w.Running() {
		snapshot := node.Snapshot()
		w.t.Logf("node %d, %s: metadata at %d with voters %v, %d pending",
			node.Self().ID, node.Self().State, snapshot.Index, node.MetaVoters(), node.Replicas.PendingWrites())
		for _, t := range snapshot.Topology.SortedTablets() {
			if r := node.Replicas.Get(t.ID); r != nil {
				w.t.Logf("  tablet %d %v, to %v, split %v: %+v", t.ID, t.Members, t.Target, t.Split, r.Status())
			} else if t.Has(node.Self().ID) {
				w.t.Logf("  tablet %d %v, to %v: missing", t.ID, t.Members, t.Target)
			}
		}
	}
}

// replicasAgree fails the test if two replicas differ at the same place in the log.
func (w *world) replicasAgree() bool {
	type state struct{ index, checksum uint64 }
	states := map[topology.TabletID]state{}
	for _, node := range w.Running() {
		for _, r := range node.Replicas.All() {
			index, checksum, err := r.Tablet().Checksum()
			other, seen := states[r.ID()]
			if err != nil || seen && other.index != index {
				return false
			}
			if states[r.ID()] = (state{index, checksum}); seen && other != states[r.ID()] {
				w.t.Fatalf("the replicas of tablet %d differ at entry %d", r.ID(), index)
			}
		}
	}
	return true
}

func (w *world) start(node *clustertest.Node) {
	l, files, address := &life{}, node.Files, node.Config.Listen
	node.Config.SegmentBytes = segmentBytes
	node.Config.Clock = func() time.Time { return time.Now().Add(time.Duration(l.skew.Load())) }
	loss := vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * w.random.IntN(3), RNG: rand.New(rand.NewPCG(w.random.Uint64(), 0))}
	l.end = sync.OnceValue(func() *vfs.MemFS {
		l.over.Store(true)
		w.Network.Unplug(address)
		return files.CrashClone(loss)
	})
	node.Inject = errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && l.fuse.Load() > 0 && l.fuse.Add(-1) == 0 {
			l.end()
		}
		return nil
	})
	if err := node.TryStart(); errors.Is(err, cluster.ErrRemoved) && w.leaving[node] {
		return
	} else if err != nil {
		w.t.Fatalf("starting %s: %v", address, err)
	}
	l.Cluster = node.Cluster
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lives[node] = l
}

// pick returns a running node for a client, or nil.
func (w *world) pick(random *rand.Rand) *life {
	w.mu.Lock()
	defer w.mu.Unlock()
	var running []*life
	for _, l := range w.lives {
		if !l.over.Load() {
			running = append(running, l)
		}
	}
	if len(running) == 0 {
		return nil
	}
	slices.SortFunc(running, func(a, b *life) int { return int(a.Transport.Self()) - int(b.Transport.Self()) })
	return running[random.IntN(len(running))]
}

// bury clears away the nodes that have lost their power or have left.
func (w *world) bury() {
	for _, node := range w.Running() {
		l := w.lives[node]
		if err := l.Err(); err != nil && (!errors.Is(err, cluster.ErrRemoved) || !w.leaving[node]) {
			w.t.Fatalf("%s failed: %v", node.Config.Listen, err)
		} else if err == nil && !l.over.Load() {
			continue
		}
		l.end()
		_ = node.Abort() // This writes to the files that are left behind.
		w.forget(node)
	}
}

func (w *world) forget(node *clustertest.Node) {
	node.Cluster, node.Files = nil, w.lives[node].end()
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.lives, node)
}

func (w *world) anyNode() *clustertest.Node { return w.Nodes[w.random.IntN(len(w.Nodes))] }

func (w *world) cutPower() {
	if l := w.lives[w.anyNode()]; l != nil {
		l.end()
		w.bury()
	}
}

func (w *world) lightFuse() {
	if l := w.lives[w.anyNode()]; l != nil && l.fuse.Load() == 0 {
		l.fuse.Store(1 + w.random.Int64N(300))
	}
}

func (w *world) restartGracefully() {
	if node := w.anyNode(); w.lives[node] != nil {
		node.HandOver(w.t.Context())
		w.lives[node].over.Store(true)
		w.check(node.Abort())
		w.forget(node)
		w.start(node)
	}
}

func (w *world) restartAll() {
	for _, node := range w.Nodes {
		if w.lives[node] == nil {
			w.start(node)
		}
	}
}

func (w *world) isolate() { w.cutOff(w.anyNode()) }

func (w *world) isolateLeader() {
	for _, node := range w.Running() {
		for _, r := range node.Replicas.All() {
			if r.IsLeader() && w.random.IntN(3) == 0 {
				w.cutOff(node)
				return
			}
		}
	}
}

func (w *world) cutOff(node *clustertest.Node) {
	w.Network.Heal()
	for _, other := range w.Nodes {
		w.Network.Block(node.Config.Listen, other.Config.Listen)
		w.Network.Block(other.Config.Listen, node.Config.Listen)
	}
}

func (w *world) blockOneWay() { w.Network.Block(w.anyNode().Config.Listen, w.anyNode().Config.Listen) }

func (w *world) heal() { w.Network.Heal() }

func (w *world) degradeNetwork() {
	w.Network.SetFaults(transport.Faults{
		MaxDelay: time.Millisecond << w.random.IntN(8), Loss: w.random.Float64() / 10, Replay: w.random.Float64() / 5,
	})
}

func (w *world) skewClock() {
	if l := w.lives[w.anyNode()]; l != nil {
		l.skew.Store(w.random.Int64N(int64(2*time.Minute)) - int64(time.Minute))
	}
}

func (w *world) mend() {
	for _, l := range w.lives {
		l.fuse.Store(0)
	}
	w.heal()
	w.Network.SetFaults(transport.Faults{MaxDelay: 2 * time.Millisecond})
	w.bury()
	w.restartAll()
}

// join needs a cluster that works. The replicas then move under whatever comes next.
func (w *world) join() {
	if len(w.Nodes) < maxNodes {
		w.mend()
		w.start(w.Prepare("", ""))
	}
}

// administer sends an operator's command to any node. It may well fail, or take effect although it seems to.
func (w *world) administer(command func(context.Context, *cluster.Cluster) error) {
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Second)
	defer cancel()
	if l := w.pick(w.random); l != nil {
		_ = command(ctx, l.Cluster)
	}
}

func (w *world) decommission() {
	if node := w.anyNode(); w.lives[node] != nil && len(w.Nodes)-len(w.leaving) > 2 {
		w.leaving[node] = true
		w.administer(func(ctx context.Context, c *cluster.Cluster) error { return c.Decommission(ctx, node.Self(), true) })
	}
}

func (w *world) changeFactor() {
	change := setFactor(1 + w.random.IntN(4))
	w.administer(func(ctx context.Context, c *cluster.Cluster) error { return c.UpdateSchema(ctx, change) })
}

// split does what the balancer does when a tablet has grown.
func (w *world) split() {
	choice := w.random.Int()
	w.administer(func(ctx context.Context, c *cluster.Cluster) error {
		_, err := c.Meta.Update(ctx, func(snapshot *meta.Snapshot) (*meta.Change, error) {
			tablets := snapshot.Topology.SortedTablets()
			next := *tablets[choice%len(tablets)]
			if next.Busy() {
				return nil, nil
			}
			next.Split = &topology.Split{At: next.Range.Start>>1 + next.Range.End>>1 + next.Range.End&1}
			return &meta.Change{Tablets: []*topology.Tablet{&next}}, nil
		})
		return err
	})
}
