package ring_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/mantodb/manto/internal/ring"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

var joinBatch = flag.Int("join-batch", 20, "nodes that join at once in the placement simulation")

// simulation is a cluster that consists of its tokens alone.
type simulation struct {
	nodes []*topology.Node
	inUse []schema.Replication
}

func (s *simulation) add(datacenter, rack string) {
	id := topology.NodeID(len(s.nodes) + 1)
	s.nodes = append(s.nodes, &topology.Node{ID: id, Datacenter: datacenter, Rack: rack, State: topology.Normal})
}

func (s *simulation) arrange() { s.adopt(ring.Arrange(s.nodes, s.inUse)) }

func (s *simulation) adopt(changed []*topology.Node) {
	for _, node := range changed {
		s.nodes[node.ID-1] = node
	}
}

// imbalance returns how far the ownership of any node is from the mean, as a fraction of the mean.
func (s *simulation) imbalance(replication schema.Replication) (worst float64) {
	ownership := ring.New(s.nodes).Ownership(replication)
	var sum, count float64
	for _, node := range s.nodes {
		if holds(node, replication) {
			sum, count = sum+ownership[node.ID], count+1
		}
	}
	for _, node := range s.nodes {
		if holds(node, replication) {
			worst = max(worst, math.Abs(ownership[node.ID]*count/sum-1))
		}
	}
	return worst
}

func holds(node *topology.Node, replication schema.Replication) bool {
	return node.TakesReplicas() && (replication.Datacenters == nil || replication.Datacenters[node.Datacenter] > 0)
}

func (s *simulation) requireBalance(t *testing.T, limit float64) {
	t.Helper()
	for _, replication := range s.inUse {
		imbalance, segments := s.imbalance(replication), len(ring.New(s.nodes).Segments(replication))
		t.Logf("%d nodes, %v: within %.1f%%, %d segments", len(s.nodes), replication, 100*imbalance, segments)
		if imbalance > limit {
			t.Errorf("%d nodes, %v: a node is %.1f%% from the mean", len(s.nodes), replication, 100*imbalance)
		}
	}
}

func inDatacenter(name string, factor int) schema.Replication {
	return schema.Replication{Datacenters: map[string]int{name: factor}}
}

// moved returns the fraction of the ring that the second ring copies to new replicas.
func moved(before, after *ring.Ring, replication schema.Replication) (fraction float64) {
	for _, was := range before.Segments(replication) {
		for _, is := range after.Segments(replication) {
			for _, node := range is.Replicas {
				if !slices.Contains(was.Replicas, node) {
					fraction += ring.Fraction(was.Range.Intersect(is.Range))
				}
			}
		}
	}
	return fraction
}

func TestHundredNodesOverThreeRacksAreBalanced(t *testing.T) {
	s := simulation{inUse: []schema.Replication{inDatacenter("dc", 3)}}
	for i := range 100 {
		s.add("dc", fmt.Sprint("rack", i%3))
		if (i+1)%*joinBatch == 0 || i == 99 {
			s.arrange()
		}
	}
	s.requireBalance(t, 0.10)
}

func TestGrowingAndShrinkingStaysBalancedAndMovesLittle(t *testing.T) {
	for factor := 1; factor <= 3; factor++ {
		replication := schema.Replication{Factor: factor}
		s := simulation{inUse: []schema.Replication{replication}}
		for size := 1; size <= 12; size++ {
			before := ring.New(s.nodes)
			s.add("dc", "rack")
			s.arrange()
			s.requireBalance(t, 0.10)
			needed := min(1, float64(factor)/float64(size))
			copied := moved(before, ring.New(s.nodes), replication)
			t.Logf("  copied %.2f times what the new node needs", copied/needed)
			if copied > 2*needed {
				t.Errorf("node %d at factor %d needs %.2f of the ring, but %.2f is copied", size, factor, needed, copied)
			}
		}
		for _, node := range s.nodes[:9] {
			s.nodes[node.ID-1].State = topology.Leaving
			s.arrange()
			s.requireBalance(t, 0.10)
		}
	}
}

func TestEachDatacenterIsBalanced(t *testing.T) {
	s := simulation{inUse: []schema.Replication{inDatacenter("east", 3), inDatacenter("west", 2)}}
	for i := range 11 {
		s.add([]string{"east", "west"}[i/6], fmt.Sprint("rack", i%(3-2*(i/6))))
		s.arrange()
	}
	s.requireBalance(t, 0.10)
}

func TestArrangeLeavesABalancedRingAlone(t *testing.T) {
	var s simulation
	for range 5 {
		s.add("dc", "rack")
		s.arrange()
	}
	s.arrange()
	if changed := ring.Arrange(s.nodes, nil); len(changed) > 0 {
		t.Errorf("%d nodes change their tokens for no reason", len(changed))
	}
}

func TestRebalanceRelievesAFullNode(t *testing.T) {
	var s simulation
	for range 4 {
		s.add("dc", "rack")
		s.arrange()
	}
	replication := schema.Replication{Factor: 1}
	even := ring.Data{Replication: replication, Range: token.All, Bytes: 1000}
	if changed := ring.Rebalance(s.nodes, []ring.Data{even}, 0.05); changed != nil {
		t.Fatalf("even data moves the tokens of %d nodes", len(changed))
	}
	hot := ring.Data{Replication: replication, Range: token.Range{Start: 100, End: 200}, Bytes: 200}
	s.adopt(ring.Rebalance(s.nodes, []ring.Data{even, hot}, 0.05))
	r := ring.New(s.nodes)
	load := r.Ownership(replication)[r.Replicas(150, replication)[0]]*1000 + 200
	if load > 1.15*1200/4 {
		t.Errorf("the node with the hot range still holds %.0f of 1200 bytes", load)
	}
}
