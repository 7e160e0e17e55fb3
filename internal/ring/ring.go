// Package ring decides which nodes hold which tokens.
//
// Placement is Cassandra's walk around the ring, because drivers repeat that walk to route a request. What Manto chooses
// is the tokens: they lie on a power-of-two grid, and Arrange deals them out so that the walk loads all nodes alike.
// Everything here is pure and deterministic.
package ring

import (
	"cmp"
	"slices"

	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

// Ring is the tokens of the nodes that take replicas. It is immutable.
type Ring struct {
	nodes  []*topology.Node
	tokens []token.Token // ascending
	owners []int         // for each token, an index into nodes
}

// New returns the ring of the given nodes, without those that are dead or leaving.
func New(nodes []*topology.Node) *Ring {
	type vnode struct {
		token token.Token
		owner int
	}
	r := &Ring{nodes: takers(nodes)}
	var vnodes []vnode
	for owner, node := range r.nodes {
		for _, t := range node.Tokens {
			vnodes = append(vnodes, vnode{t, owner})
		}
	}
	slices.SortFunc(vnodes, func(a, b vnode) int { return cmp.Compare(a.token, b.token) })
	for _, v := range vnodes {
		r.tokens, r.owners = append(r.tokens, v.token), append(r.owners, v.owner)
	}
	return r
}

func takers(nodes []*topology.Node) []*topology.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *topology.Node) bool { return !n.TakesReplicas() })
}

// Replicas returns the nodes that should hold a token, in the order of their ids.
func (r *Ring) Replicas(t token.Token, replication schema.Replication) []topology.NodeID {
	start, _ := slices.BinarySearch(r.tokens, t)
	return r.replicasFrom(start, rulesOf(replication, r.nodes))
}

func (r *Ring) replicasFrom(start int, rules []*rule) []topology.NodeID {
	var replicas []topology.NodeID
	for _, rule := range rules {
		owners, _ := rule.walk(nil, r.owners, start)
		for _, owner := range owners {
			replicas = append(replicas, r.nodes[owner].ID)
		}
	}
	slices.Sort(replicas)
	return replicas
}

// Segment is a range of tokens that all have the same replicas.
type Segment struct {
	Range    token.Range
	Replicas []topology.NodeID
}

// Segments cuts the ring wherever the replicas change, and at its ends.
func (r *Ring) Segments(replication schema.Replication) []Segment {
	rules := rulesOf(replication, r.nodes)
	var segments []Segment
	for i, start := 0, token.Min; start < token.Max; i++ {
		end := token.Max
		if i < len(r.tokens) {
			end = r.tokens[i]
		}
		replicas := r.replicasFrom(i, rules)
		if last := len(segments) - 1; last >= 0 && slices.Equal(segments[last].Replicas, replicas) {
			segments[last].Range.End = end
		} else {
			segments = append(segments, Segment{token.Range{Start: start, End: end}, replicas})
		}
		start = end
	}
	return segments
}

// Ownership returns the fraction of all tokens of which each node should hold a replica.
func (r *Ring) Ownership(replication schema.Replication) map[topology.NodeID]float64 {
	ownership := make(map[topology.NodeID]float64, len(r.nodes))
	for _, segment := range r.Segments(replication) {
		for _, node := range segment.Replicas {
			ownership[node] += Fraction(segment.Range)
		}
	}
	return ownership
}
