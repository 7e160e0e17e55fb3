package balancer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/ring"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

// planNodes moves one node on to its next state.
func planNodes(snapshot *meta.Snapshot, health *Health, policy Policy) *meta.Change {
	for _, node := range snapshot.Topology.SortedNodes() {
		silence, down := health.Down[node.ID]
		switch {
		case node.TakesReplicas() && down && silence >= policy.DeadAfter && len(takers(snapshot.Topology)) > 1:
			// It keeps its tokens, so if it returns, the same tablets return to it.
			return &meta.Change{Nodes: []*topology.Node{inState(node, topology.Dead)}}
		case node.State == topology.Dead && !down && ring.IsParked(node):
			return arranged(snapshot, inState(node, topology.Joining))
		case node.State == topology.Dead && !down:
			return &meta.Change{Nodes: []*topology.Node{inState(node, topology.Joining)}}
		case node.State == topology.Joining && !down && BacklogOf(snapshot).Incoming[node.ID] == 0:
			return &meta.Change{Nodes: []*topology.Node{inState(node, topology.Normal)}}
		case node.State == topology.Leaving && (down && node.GivenUp || health.Drained[node.ID]) &&
			len(TabletsOn(snapshot.Topology, node.ID)) == 0 && !slices.Contains(health.MetaVoters, node.ID):
			return &meta.Change{RemovedNodes: []topology.NodeID{node.ID}}
		}
	}
	if departed := slices.DeleteFunc(slices.Sorted(maps.Keys(snapshot.Departing)), health.IsUp); len(departed) > 0 {
		return &meta.Change{Departed: departed}
	}
	return nil
}

// TabletsOn returns the tablets that list a node.
func TabletsOn(layout *topology.Topology, node topology.NodeID) []*topology.Tablet {
	return slices.DeleteFunc(layout.SortedTablets(), func(tablet *topology.Tablet) bool { return !tablet.Has(node) })
}

func takers(layout *topology.Topology) []*topology.Node {
	return slices.DeleteFunc(layout.SortedNodes(), func(node *topology.Node) bool { return !node.TakesReplicas() })
}

func inState(node *topology.Node, state topology.NodeState) *topology.Node {
	next := *node
	next.State, next.GivenUp = state, false
	return &next
}

// arranged returns a change that adds or replaces some nodes, and deals out the tokens again.
func arranged(snapshot *meta.Snapshot, nodes ...*topology.Node) *meta.Change {
	var inUse []schema.Replication
	for _, keyspace := range schema.ByName(snapshot.Schema.Keyspaces) {
		inUse = append(inUse, keyspace.Replication)
	}
	// A later version of a node replaces an earlier one in the same change.
	return &meta.Change{Nodes: slices.Concat(nodes, ring.Arrange(snapshot.Topology.WithNodes(nodes, nil).SortedNodes(), inUse))}
}

const (
	// overload is how far above the mean of its datacenter a node's load may be before tokens move.
	overload = 0.12
	// minRelief is the least fall in the highest load that is worth moving tokens for.
	minRelief = 0.07
)

// PlanLoad returns a change that moves tokens away from a node that holds too much, or nil.
// It waits for a healthy cluster at rest, and ignores differences of less than a quarter of a full tablet.
func PlanLoad(snapshot *meta.Snapshot, health *Health, policy Policy) *meta.Change {
	if len(health.Down) > 0 || BacklogOf(snapshot).Tablets > 0 {
		return nil
	}
	var data []ring.Data
	loads := map[topology.NodeID]int64{}
	for _, keyspace := range schema.ByName(snapshot.Schema.Keyspaces) {
		for _, tablet := range snapshot.Topology.Keyspaces[keyspace.ID] {
			if health.Sizes[tablet.ID].Range != tablet.Range {
				return nil
			}
			data = append(data, ring.Data{Replication: keyspace.Replication, Range: tablet.Range, Bytes: health.bytes(tablet)})
			for _, voter := range tablet.Voters {
				loads[voter] += health.bytes(tablet)
			}
		}
	}
	nodes := takers(snapshot.Topology)
	if !slices.ContainsFunc(nodes, func(node *topology.Node) bool {
		mean := meanLoad(nodes, loads, node.Datacenter)
		return float64(loads[node.ID])-mean > max(overload*mean, float64(policy.SplitBytes/4))
	}) {
		return nil
	}
	if changed := ring.Rebalance(snapshot.Topology.SortedNodes(), data, minRelief); changed != nil {
		return &meta.Change{Nodes: changed}
	}
	return nil
}

func meanLoad(nodes []*topology.Node, loads map[topology.NodeID]int64, datacenter string) float64 {
	var sum, count float64
	for _, node := range nodes {
		if node.Datacenter == datacenter {
			sum, count = sum+float64(loads[node.ID]), count+1
		}
	}
	return sum / count
}

// maxMetaVoters is enough to lose any two nodes. The other nodes follow the metadata as learners.
const maxMetaVoters = 5

// MetaVoters returns the voters that the metadata group should have: spread over datacenters and then racks, and otherwise
// those that it has. Four would survive no more than three do, but two are kept so that either has all the metadata.
func MetaVoters(layout *topology.Topology, health *Health) []topology.NodeID {
	candidates := slices.DeleteFunc(takers(layout), func(node *topology.Node) bool {
		return !health.IsUp(node.ID) && !slices.Contains(health.MetaVoters, node.ID)
	})
	count := min(len(candidates), maxMetaVoters)
	if count == 4 {
		count = 3
	}
	var voters []topology.NodeID
	inDatacenter, inRack := map[string]int{}, map[[2]string]int{}
	rack := func(node *topology.Node) [2]string { return [2]string{node.Datacenter, node.Rack} }
	demerit := func(node *topology.Node) int {
		if !slices.Contains(health.MetaVoters, node.ID) {
			return 2
		}
		if !health.IsUp(node.ID) {
			return 1
		}
		return 0
	}
	for range count {
		best := slices.MinFunc(candidates, func(a, b *topology.Node) int {
			return cmp.Or(inDatacenter[a.Datacenter]-inDatacenter[b.Datacenter], inRack[rack(a)]-inRack[rack(b)], demerit(a)-demerit(b))
		})
		candidates = slices.DeleteFunc(candidates, func(node *topology.Node) bool { return node == best })
		voters = append(voters, best.ID)
		inDatacenter[best.Datacenter]++
		inRack[rack(best)]++
	}
	slices.Sort(voters)
	return voters
}
