package cluster_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/cluster/clustertest"
	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

var seeds = flag.Int("seeds", 4, "runs of the careless operator")

// operator does things to a cluster at random, without waiting for the last one to finish.
type operator struct {
	*clustertest.Cluster
	t      *testing.T
	random *rand.Rand
	// down holds the members that are not running, as they last were.
	down map[*clustertest.Node]*topology.Node
	// acknowledged holds the keys that must be there in the end.
	acknowledged []int
	nextKey      int
}

func (o *operator) anyNode() *clustertest.Node {
	running := o.Running()
	return running[o.random.IntN(len(running))]
}

func (o *operator) anyReplication() schema.Replication {
	if o.random.IntN(3) == 0 {
		return schema.Replication{Datacenters: map[string]int{"a": 1 + o.random.IntN(2), "b": o.random.IntN(3)}}
	}
	return factor(1 + o.random.IntN(3))
}

// act tries one thing. It may be refused, since nodes are down.
func (o *operator) act() {
	ctx, cancel := context.WithTimeout(o.t.Context(), time.Second)
	defer cancel()
	node := o.anyNode()
	switch o.random.IntN(10) {
	case 0, 1:
		if len(o.down) == 0 && len(o.Nodes) < 7 {
			o.Add([]string{"a", "a", "b"}[o.random.IntN(3)], fmt.Sprint(o.random.IntN(2)))
		}
	case 2:
		_ = node.Decommission(ctx, o.anyNode().Self(), true)
	case 3, 4:
		_ = node.UpdateSchema(ctx, withKeyspace("k", o.anyReplication()))
	case 5, 6:
		if len(o.staying()) > 1 {
			o.down[node] = node.Self()
			node.Crash()
		}
	case 7, 8:
		o.restart(1)
	case 9:
		if o.random.IntN(3) == 0 {
			o.force()
		}
	}
}

// staying returns the running nodes that no running node knows to be leaving.
func (o *operator) staying() []*clustertest.Node {
	return slices.DeleteFunc(o.Running(), func(node *clustertest.Node) bool {
		return slices.ContainsFunc(o.Running(), func(other *clustertest.Node) bool {
			seen := other.Snapshot().Topology.Nodes[node.Self().ID]
			return seen != nil && seen.State == topology.Leaving || other.Snapshot().IsRemoved(node.Self().ID)
		})
	})
}

func (o *operator) restart(most int) {
	for _, node := range o.Nodes {
		if o.down[node] != nil && most > 0 {
			delete(o.down, node)
			if most--; node.Cluster == nil {
				if err := node.TryStart(); err != nil && !errors.Is(err, cluster.ErrRemoved) {
					o.t.Fatal(err)
				}
			}
		}
	}
}

// force removes all nodes that are down, and no longer expects the rows that this is said to put at risk.
func (o *operator) force() {
	time.Sleep(3 * time.Second)
	o.reap()
	var lost []*topology.Node
	for _, node := range o.down {
		lost = append(lost, node)
	}
	if len(lost) == 0 || len(o.staying()) == 0 {
		return
	}
	loss, err := o.staying()[0].ForceRemove(o.t.Context(), lost)
	must(o.t, err)
	clear(o.down)
	if loss.Metadata || len(loss.Keyspaces) > 0 && loss.Keyspaces[0].Lost+loss.Keyspaces[0].Stale > 0 {
		o.acknowledged = nil
	}
}

// reap stops the nodes that have left.
func (o *operator) reap() {
	for _, node := range o.Running() {
		if err := node.Err(); errors.Is(err, cluster.ErrRemoved) {
			node.Stop()
		} else if err != nil {
			o.t.Fatal(err)
		}
	}
}

func (o *operator) write() {
	ctx, cancel := context.WithTimeout(o.t.Context(), 200*time.Millisecond)
	defer cancel()
	for node, last := o.anyNode(), o.nextKey+5; o.nextKey < last && node.Schema().Table("k", "t") != nil; o.nextKey++ {
		if put(ctx, node, "k", o.nextKey, []byte("value"), consistency.Quorum) == nil {
			o.acknowledged = append(o.acknowledged, o.nextKey)
		}
	}
}

func (o *operator) verify() {
	o.restart(len(o.down))
	o.Await("the leaving nodes are gone", func() bool {
		o.reap()
		return len(o.Running()[0].Snapshot().Topology.Nodes) == len(o.staying()) && len(o.staying()) == len(o.Running())
	})
	o.Settle()
	node, found := o.anyNode(), map[int]bool{}
	read := &row.Read{Table: node.Schema().Table("k", "t"), Range: token.All, Now: time.Now()}
	must(o.t, node.Coordinator.Read(o.t.Context(), read, consistency.Serial, func(r *row.Row) bool {
		found[int(cqltype.DecodeInt(r.Value(0)))] = true
		return true
	}))
	for _, key := range o.acknowledged {
		if !found[key] {
			o.t.Fatalf("the acknowledged write of %d is lost", key)
		}
	}
}

func TestACarelessOperatorLosesOnlyWhatTheyAreToldOf(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			simulate(t, 0, func(t *testing.T, c *clustertest.Cluster) {
				c.Policy.DeadAfter = 4 * time.Second
				o := &operator{Cluster: c, t: t, random: rand.New(rand.NewPCG(uint64(seed), 0))}
				o.down = map[*clustertest.Node]*topology.Node{}
				c.Network.SetFaults(transport.Faults{MaxDelay: 5 * time.Millisecond})
				create(t, c.Add("a", "0"), "k", factor(3))
				c.Add("a", "1")
				c.Add("b", "0")
				for range 40 {
					o.act()
					mean := []time.Duration{20 * time.Millisecond, time.Second}[o.random.IntN(2)]
					time.Sleep(time.Duration(o.random.ExpFloat64() * float64(mean)))
					o.reap()
					o.write()
				}
				o.verify()
			})
		})
	}
}
