package ring

import (
	"maps"
	"slices"

	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

// A rule picks replicas from one set of nodes. SimpleStrategy is one rule over all nodes, as if they shared a rack.
// NetworkTopologyStrategy is one rule for each datacenter.
type rule struct {
	// racks numbers each node's rack, or is outside for a node that the rule does not choose from.
	racks []int
	// candidates counts the nodes that the rule chooses from, and factor those that it chooses.
	candidates, factor int
	// repeats is how many replicas may share a rack with an earlier one, since there are too few racks.
	repeats int
}

const outside = -1

func rulesOf(replication schema.Replication, nodes []*topology.Node) []*rule {
	if replication.Datacenters == nil {
		return []*rule{newRule(nodes, replication.Factor, func(*topology.Node) (string, bool) { return "", true })}
	}
	var rules []*rule
	for _, datacenter := range slices.Sorted(maps.Keys(replication.Datacenters)) {
		rules = append(rules, newRule(nodes, replication.Datacenters[datacenter], func(n *topology.Node) (string, bool) {
			return n.Rack, n.Datacenter == datacenter
		}))
	}
	return rules
}

func newRule(nodes []*topology.Node, factor int, rackOf func(*topology.Node) (rack string, candidate bool)) *rule {
	r := &rule{racks: make([]int, len(nodes))}
	var names []string
	for i, node := range nodes {
		name, candidate := rackOf(node)
		if !candidate {
			r.racks[i] = outside
			continue
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		r.racks[i] = slices.Index(names, name)
		r.candidates++
	}
	r.factor = min(factor, r.candidates)
	r.repeats = r.factor - len(names)
	return r
}

// walk goes round the ring from the token at start and returns the replicas that it meets, in the space of buffer,
// with the number of tokens that it looked at.
func (r *rule) walk(buffer, owners []int, start int) (replicas []int, steps int) {
	replicas, repeats := buffer[:0], r.repeats
	for at := start; len(replicas) < r.factor && steps < len(owners); at, steps = at+1, steps+1 {
		if at == len(owners) {
			at = 0
		}
		owner := owners[at]
		if r.racks[owner] == outside || slices.Contains(replicas, owner) {
			continue
		}
		if r.hasRack(replicas, r.racks[owner]) {
			if repeats <= 0 {
				continue
			}
			repeats--
		}
		replicas = append(replicas, owner)
	}
	return replicas, steps
}

func (r *rule) hasRack(replicas []int, rack int) bool {
	for _, replica := range replicas {
		if r.racks[replica] == rack {
			return true
		}
	}
	return false
}

func (r *rule) equal(other *rule) bool {
	return r.factor == other.factor && slices.Equal(r.racks, other.racks)
}
