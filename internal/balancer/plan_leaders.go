package balancer

import (
	"maps"
	"slices"

	"github.com/mantodb/manto/internal/ring"
	"github.com/mantodb/manto/internal/topology"
)

// leaders spreads the preferred leaders: first each keyspace's share of the ring, because one keyspace may get all the
// traffic, and then the number of tablets. A node that is merely down keeps its tablets, and leads them again on its return.
type leaders struct {
	nodes map[topology.NodeID]*topology.Node
	count map[topology.NodeID]int
}

func newLeaders(layout *topology.Topology) *leaders {
	l := &leaders{nodes: layout.Nodes, count: map[topology.NodeID]int{}}
	for _, tablet := range layout.Tablets {
		l.count[tablet.Leader]++
	}
	return l
}

func planLeaders(layout *topology.Topology) []*topology.Tablet {
	l := newLeaders(layout)
	var changed []*topology.Tablet
	for _, keyspace := range slices.Sorted(maps.Keys(layout.Keyspaces)) {
		load := map[topology.NodeID]float64{}
		for _, tablet := range layout.Keyspaces[keyspace] {
			load[tablet.Leader] += ring.Fraction(tablet.Range)
		}
		for _, tablet := range layout.Keyspaces[keyspace] {
			if tablet.Busy() || len(changed) == maxTabletsPerChange {
				continue
			}
			if leader := l.choose(tablet, load); leader != tablet.Leader {
				next := *tablet
				next.Leader = leader
				changed = append(changed, &next)
			}
		}
	}
	return changed
}

// choose returns the best leader for a tablet, which is the present one unless another is better, and counts the tablet as its.
// load is the share of the tablet's keyspace that each node leads.
func (l *leaders) choose(tablet *topology.Tablet, load map[topology.NodeID]float64) topology.NodeID {
	const rounding = 1e-9
	share := ring.Fraction(tablet.Range)
	load[tablet.Leader] -= share
	l.count[tablet.Leader]--
	var best topology.NodeID
	for _, voter := range slices.Concat([]topology.NodeID{tablet.Leader}, tablet.Voters) {
		if !slices.Contains(tablet.Voters, voter) || !l.nodes[voter].TakesReplicas() {
			continue
		}
		if excess := load[best] - load[voter]; best == 0 || excess > rounding || excess > -rounding && l.count[voter] < l.count[best] {
			best = voter
		}
	}
	load[best] += share
	l.count[best]++
	return best
}
