package ring

import (
	"math"
	"slices"

	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

// Arrange deals out tokens after nodes have come or gone, and returns the nodes whose tokens change.
//
// It balances the ownership of the replications in use, and with less weight that of the usual ones, so that a keyspace
// created later is balanced too. As far as that allows, it moves few tokens and
// leaves a node's tokens side by side, since every change of owner along the ring costs a tablet.
func Arrange(nodes []*topology.Node, inUse []schema.Replication) []*topology.Node {
	s := newSearch(nodes)
	if s == nil {
		return nil
	}
	usual := schema.Replication{Datacenters: map[string]int{}}
	for _, node := range s.nodes {
		usual.Datacenters[node.Datacenter] = 3
	}
	s.balanceOwnership(inUse, 1)
	essential := s.terms
	s.balanceOwnership([]schema.Replication{{Factor: 1}, {Factor: 2}, {Factor: 3}, usual}, 0.3)
	s.run()
	for attempt := 0; attempt < 2 && slices.ContainsFunc(essential, (*term).isUneven); attempt++ {
		// All else counts for less, until what is in use is balanced.
		for _, term := range essential {
			term.goal.importance *= 4
		}
		s.run()
	}
	return s.changedNodes(nodes)
}

// isUneven reports whether the ownership of some node is further from an equal share than the grid makes necessary.
func (t *term) isUneven() bool {
	for node, load := range t.goal.loads {
		if t.rule.racks[node] != outside && math.Abs(load-1) > tolerance {
			return true
		}
	}
	return false
}

// Data is the measured size of one range of a keyspace.
type Data struct {
	Replication schema.Replication
	Range       token.Range
	Bytes       int64
}

// Rebalance moves tokens so that nodes hold equal shares of the given data, and returns the nodes whose tokens change.
// It changes nothing unless that brings the fullest node's load down by at least minGain, as a fraction.
func Rebalance(nodes []*topology.Node, data []Data, minGain float64) []*topology.Node {
	s := newSearch(nodes)
	if s == nil {
		return nil
	}
	goal := s.balanceData(data)
	before := goal.peaks(s.nodes)
	s.run()
	for datacenter, peak := range goal.peaks(s.nodes) {
		if peak < before[datacenter]*(1-minGain) {
			return s.changedNodes(nodes)
		}
	}
	return nil
}

// newSearch lays the present tokens on a grid that is fine enough for the nodes, without changing any placement.
// It returns nil if no node takes replicas.
func newSearch(nodes []*topology.Node) *search {
	present := New(nodes)
	if len(present.nodes) == 0 {
		return nil
	}
	s := &search{nodes: present.nodes, grid: gridFor(len(present.nodes)), held: make([]int, len(present.nodes))}
	for s.grid < grid(len(present.tokens)-len(present.nodes)) {
		s.grid *= 2
	}
	for slot := range int(s.grid) {
		owner := 0
		if len(present.tokens) > 0 {
			next, _ := slices.BinarySearch(present.tokens, s.grid.span(slot).End)
			owner = present.owners[next%len(present.owners)]
		}
		s.owners = append(s.owners, owner)
		s.held[owner]++
	}
	s.original = slices.Clone(s.owners)
	return s
}

// balanceOwnership adds a goal for each rule of the replications, unless it has one already or puts a replica on every node.
func (s *search) balanceOwnership(replications []schema.Replication, importance float64) {
	for _, replication := range replications {
		for _, rule := range rulesOf(replication, s.nodes) {
			if rule.factor == 0 || rule.factor == rule.candidates || s.termFor(rule) != nil {
				continue
			}
			// Weights are such that a fair share is 1.
			weight := float64(rule.candidates) / float64(rule.factor) / float64(s.grid)
			s.addTerm(rule, s.addGoal(importance*float64(rule.factor))).weights = slices.Repeat([]float64{weight}, int(s.grid))
		}
	}
	s.measure()
}

// balanceData adds a single goal for all the data: it is the sum that fills a disk.
func (s *search) balanceData(data []Data) *goal {
	goal, total := s.addGoal(3), 0.0
	for _, piece := range data {
		for _, rule := range rulesOf(piece.Replication, s.nodes) {
			term := s.termFor(rule)
			if term == nil {
				term = s.addTerm(rule, goal)
			}
			for slot := range term.weights {
				term.weights[slot] += float64(piece.Bytes) * Fraction(piece.Range.Intersect(s.grid.span(slot))) / Fraction(piece.Range)
			}
			total += float64(piece.Bytes) * float64(rule.factor)
		}
	}
	for _, term := range s.terms {
		for slot := range term.weights {
			term.weights[slot] *= float64(len(s.nodes)) / max(total, 1)
		}
	}
	s.measure()
	return goal
}

// peaks returns the highest load in each datacenter.
func (g *goal) peaks(nodes []*topology.Node) map[string]float64 {
	peaks := map[string]float64{}
	for i, node := range nodes {
		peaks[node.Datacenter] = max(peaks[node.Datacenter], g.loads[i])
	}
	return peaks
}

// IsParked reports whether a node has lost its place on the grid.
func IsParked(node *topology.Node) bool { return slices.Equal(node.Tokens, parking(node)) }

func parking(node *topology.Node) []token.Token {
	return []token.Token{token.Min + token.Token(node.ID)}
}

// changedNodes returns copies of the nodes whose tokens differ from the search's result.
// A node that takes no replicas is parked on one token off the grid, because drivers ignore a node that has none.
func (s *search) changedNodes(nodes []*topology.Node) []*topology.Node {
	tokens := map[topology.NodeID][]token.Token{}
	for slot, owner := range s.owners {
		id := s.nodes[owner].ID
		tokens[id] = append(tokens[id], s.grid.span(slot).End)
	}
	var changed []*topology.Node
	for _, node := range nodes {
		next := *node
		if next.Tokens = tokens[node.ID]; !node.TakesReplicas() {
			next.Tokens = parking(node)
		}
		if !slices.Equal(next.Tokens, node.Tokens) {
			changed = append(changed, &next)
		}
	}
	return changed
}
