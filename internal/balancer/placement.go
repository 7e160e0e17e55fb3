package balancer

import (
	"fmt"
	"slices"

	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/ring"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

// placement says where tablets belong on one ring.
type placement struct {
	nodes map[topology.NodeID]*topology.Node
	ring  *ring.Ring
	// whole is the ring if the dead nodes came back.
	whole *ring.Ring
	// cut remembers the segments of each replication, which many keyspaces share.
	cut map[string][]ring.Segment
}

func newPlacement(layout *topology.Topology) *placement {
	nodes := layout.SortedNodes()
	p := &placement{nodes: layout.Nodes, ring: ring.New(nodes), cut: map[string][]ring.Segment{}}
	for i, node := range nodes {
		if node.State == topology.Dead {
			nodes[i] = inState(node, topology.Normal)
		}
	}
	p.whole = ring.New(nodes)
	return p
}

// segments returns the segments that overlap a range. Rows must live somewhere, so a keyspace whose
// datacenters have no nodes gets one replica anyway.
func (p *placement) segments(replication schema.Replication, tokens token.Range) []ring.Segment {
	key := fmt.Sprintf("%#v", replication)
	if p.cut[key] == nil {
		if p.cut[key] = p.ring.Segments(replication); len(p.cut[key][0].Replicas) == 0 {
			p.cut[key] = p.ring.Segments(schema.Replication{Factor: 1})
		}
	}
	all := p.cut[key]
	first := slices.IndexFunc(all, func(s ring.Segment) bool { return s.Range.End > tokens.Start })
	last := slices.IndexFunc(all, func(s ring.Segment) bool { return s.Range.End >= tokens.End })
	return all[first : last+1]
}

// voters returns the voters that a tablet within one segment should have.
// A dead node keeps its replica if no other node can take it, so that it only has to catch up when it returns.
func (p *placement) voters(tablet *topology.Tablet, replication schema.Replication, segment ring.Segment) []topology.NodeID {
	voters := segment.Replicas
	for _, voter := range tablet.Voters {
		if p.nodes[voter].State == topology.Dead && len(voters) < len(p.whole.Replicas(token.Max, replication)) {
			voters = union(voters, []topology.NodeID{voter})
		}
	}
	return voters
}

// FirstTablets returns the empty tablets of a new keyspace: one for each stretch of the ring that has the same replicas.
func FirstTablets(layout *topology.Topology, keyspace *schema.Keyspace) []*topology.Tablet {
	var tablets []*topology.Tablet
	for _, segment := range newPlacement(layout).segments(keyspace.Replication, token.All) {
		tablets = append(tablets, emptyTablet(keyspace.ID, segment))
	}
	leaders := newLeaders(layout)
	load := map[topology.NodeID]float64{}
	for _, tablet := range tablets {
		tablet.Leader = leaders.choose(tablet, load)
	}
	return tablets
}

func emptyTablet(keyspace schema.KeyspaceID, segment ring.Segment) *topology.Tablet {
	return &topology.Tablet{
		Keyspace: keyspace, Range: segment.Range, Members: topology.Members{Voters: segment.Replicas}, Founders: segment.Replicas,
	}
}

// Backlog is the work that is left before the replicas are where the ring says.
type Backlog struct {
	// Tablets counts those that have yet to split or move.
	Tablets int
	// Incoming counts, for each node, the tablets that it has yet to receive in whole or in part.
	Incoming map[topology.NodeID]int
}

// BacklogOf compares the tablets with the ring.
func BacklogOf(snapshot *meta.Snapshot) Backlog {
	backlog := Backlog{Incoming: map[topology.NodeID]int{}}
	p := newPlacement(snapshot.Topology)
	for _, keyspace := range snapshot.Schema.Keyspaces {
		for _, tablet := range snapshot.Topology.Keyspaces[keyspace.ID] {
			segments := p.segments(keyspace.Replication, tablet.Range)
			var wanted []topology.NodeID
			for _, segment := range segments {
				wanted = union(wanted, p.voters(tablet, keyspace.Replication, segment))
			}
			if tablet.Busy() || len(segments) > 1 || !tablet.IsOn(wanted) {
				backlog.Tablets++
			}
			for _, node := range without(wanted, tablet.Voters) {
				backlog.Incoming[node]++
			}
		}
	}
	return backlog
}

// union returns the nodes that are in either list, in the order of their ids.
func union(a, b []topology.NodeID) []topology.NodeID {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// without returns the nodes of a that are not in b.
func without(a, b []topology.NodeID) []topology.NodeID {
	return slices.DeleteFunc(slices.Clone(a), func(node topology.NodeID) bool { return slices.Contains(b, node) })
}
