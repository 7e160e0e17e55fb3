package balancer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/ring"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

// Admit returns the change that adds a node with the next id and its share of the tokens.
func Admit(snapshot *meta.Snapshot, node topology.Node) *meta.Change {
	node.ID, node.State, node.Tokens = snapshot.LastNode+1, topology.Joining, nil
	if len(snapshot.Topology.Tablets) == 0 {
		node.State = topology.Normal
	}
	return arranged(snapshot, &node)
}

// Departure is the way in which a node leaves.
type Departure int

// The ways.
const (
	// Careful refuses to leave a keyspace with fewer replicas than it has now, and Insistent does not.
	Careful Departure = iota
	Insistent
	// Posthumous is for a node that is down for good.
	Posthumous
)

// Retire returns the change that makes a node hand over its replicas and leave, or nil if it is doing so already.
func Retire(snapshot *meta.Snapshot, node *topology.Node, how Departure) (*meta.Change, error) {
	leaving := inState(node, topology.Leaving)
	leaving.GivenUp = how == Posthumous
	if node.State == topology.Fenced || node.State == topology.Leaving && node.GivenUp == leaving.GivenUp {
		return nil, nil
	}
	rest := snapshot.Topology.WithNodes([]*topology.Node{leaving}, nil)
	if len(takers(rest)) == 0 {
		return nil, errors.New("no other node is left to take its data")
	}
	before, after := ring.New(snapshot.Topology.SortedNodes()), ring.New(rest.SortedNodes())
	for _, keyspace := range schema.ByName(snapshot.Schema.Keyspaces) {
		has, keeps := len(before.Replicas(token.Max, keyspace.Replication)), len(after.Replicas(token.Max, keyspace.Replication))
		if keeps < has && how == Careful {
			return nil, fmt.Errorf("keyspace %s would go from %d replicas to %d: add a node, lower its replication, or use --force",
				keyspace.Name, has, keeps)
		}
	}
	return arranged(snapshot, leaving), nil
}

// Fence returns the change after which no node listens to the given ones, and their tokens belong to others.
func Fence(snapshot *meta.Snapshot, lost []topology.NodeID) *meta.Change {
	var nodes []*topology.Node
	for _, node := range snapshot.Topology.SortedNodes() {
		if slices.Contains(lost, node.ID) {
			nodes = append(nodes, inState(node, topology.Fenced))
		} else if node.State == topology.Leaving && len(without(takerIDs(snapshot.Topology), lost)) == 0 {
			nodes = append(nodes, inState(node, topology.Normal)) // Nobody is left to take over from it.
		}
	}
	return arranged(snapshot, nodes...)
}

func takerIDs(layout *topology.Topology) (ids []topology.NodeID) {
	for _, node := range takers(layout) {
		ids = append(ids, node.ID)
	}
	return ids
}

// Forget returns the change that removes fenced nodes from the metadata. survivors has, for each tablet that lists one of
// them, the other members that hold its data. A tablet that has none is replaced by an empty one.
func Forget(snapshot *meta.Snapshot, lost []topology.NodeID, survivors map[topology.TabletID][]topology.NodeID) *meta.Change {
	change := &meta.Change{RemovedNodes: lost}
	p := newPlacement(snapshot.Topology)
	for _, keyspace := range schema.ByName(snapshot.Schema.Keyspaces) {
		for _, tablet := range snapshot.Topology.Keyspaces[keyspace.ID] {
			holders, affected := survivors[tablet.ID]
			if !affected {
				continue
			}
			if len(holders) > 0 {
				change.Tablets = append(change.Tablets, withoutNodes(tablet, lost, holders))
				continue
			}
			change.RemovedTablets = append(change.RemovedTablets, tablet.ID)
			for _, segment := range p.segments(keyspace.Replication, tablet.Range) {
				segment.Range = segment.Range.Intersect(tablet.Range)
				change.Tablets = append(change.Tablets, emptyTablet(keyspace.ID, segment))
			}
		}
	}
	return change
}

// withoutNodes returns a tablet whose voters are the holders of its data. Its steward then drops all other members.
func withoutNodes(tablet *topology.Tablet, lost, holders []topology.NodeID) *topology.Tablet {
	next := *tablet
	next.Members = topology.Members{Voters: holders, Learners: union(nil, without(tablet.All(), union(lost, holders)))}
	next.Founders, next.Leader = nil, 0
	if next.Split == nil {
		next.Target = holders
	}
	return &next
}
