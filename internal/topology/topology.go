// Package topology says which nodes make up a cluster and which tablets each of them holds.
//
// It is plain data, kept by the metadata group and read by everything that routes. All of it is immutable once it is
// part of a Topology: a change copies what it touches, so comparing pointers tells what has changed. The JSON form of
// nodes and tablets is stored.
package topology

import (
	"cmp"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/schema"
)

// Topology is one version of the cluster's layout.
type Topology struct {
	Nodes   map[NodeID]*Node
	Tablets map[TabletID]*Tablet
	// Keyspaces lists the same tablets by keyspace.
	Keyspaces map[schema.KeyspaceID]Tablets
}

// New returns a topology of the given nodes and tablets.
func New(nodes []*Node, tablets []*Tablet) *Topology {
	return new(Topology).WithNodes(nodes, nil).WithTablets(tablets, nil)
}

// SortedNodes returns the nodes in the order in which they joined.
func (t *Topology) SortedNodes() []*Node {
	return slices.SortedFunc(maps.Values(t.Nodes), func(a, b *Node) int { return cmp.Compare(a.ID, b.ID) })
}

// SortedTablets returns all tablets in the order in which they were created.
func (t *Topology) SortedTablets() []*Tablet {
	return slices.SortedFunc(maps.Values(t.Tablets), func(a, b *Tablet) int { return cmp.Compare(a.ID, b.ID) })
}

// WithNodes returns a topology in which some nodes are added or replaced, and others removed.
func (t *Topology) WithNodes(put []*Node, remove []NodeID) *Topology {
	if len(put)+len(remove) == 0 {
		return t
	}
	next := *t
	next.Nodes = cloneMap(t.Nodes)
	for _, node := range put {
		next.Nodes[node.ID] = node
	}
	for _, id := range remove {
		delete(next.Nodes, id)
	}
	return &next
}

// WithTablets returns a topology in which some tablets are added or replaced, and others removed.
func (t *Topology) WithTablets(put []*Tablet, remove []TabletID) *Topology {
	if len(put)+len(remove) == 0 {
		return t
	}
	next := *t
	next.Tablets, next.Keyspaces = cloneMap(t.Tablets), cloneMap(t.Keyspaces)
	touched := map[schema.KeyspaceID][]*Tablet{}
	for _, tablet := range put {
		next.Tablets[tablet.ID] = tablet
		touched[tablet.Keyspace] = append(touched[tablet.Keyspace], tablet)
	}
	for _, id := range remove {
		if tablet := next.Tablets[id]; tablet != nil {
			delete(next.Tablets, id)
			touched[tablet.Keyspace] = append(touched[tablet.Keyspace], tablet)
		}
	}
	for keyspace, changed := range touched {
		current := slices.DeleteFunc(slices.Concat(changed, t.Keyspaces[keyspace]), func(tablet *Tablet) bool {
			return next.Tablets[tablet.ID] != tablet
		})
		slices.SortFunc(current, func(a, b *Tablet) int { return cmp.Compare(a.Range.End, b.Range.End) })
		if next.Keyspaces[keyspace] = slices.Compact(current); len(current) == 0 {
			delete(next.Keyspaces, keyspace)
		}
	}
	return &next
}

// cloneMap differs from maps.Clone in that it never returns nil.
func cloneMap[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return maps.Clone(m)
}

// ParentOf returns the tablet whose unfinished split makes the given one, or nil.
func (t *Topology) ParentOf(id TabletID) *Tablet {
	for _, tablet := range t.Tablets {
		if tablet.Split != nil && tablet.Split.Right == id {
			return tablet
		}
	}
	return nil
}

// NodeByHostID returns the node that drivers know by this id, or nil.
func (t *Topology) NodeByHostID(id uuid.UUID) *Node {
	for _, node := range t.Nodes {
		if node.HostID == id {
			return node
		}
	}
	return nil
}
