package ring

import (
	"cmp"
	"math"
	"slices"

	"github.com/mantodb/manto/internal/topology"
)

// The prices of a change of owner along the ring, and of a slot that has changed hands. Their unit is the squared
// share of a node's load that one slot makes, so evening out a difference of two slots is worth 2.
const (
	boundaryPrice = 0.5
	movePrice     = 0.06
)

// A search lowers a cost by handing slots from node to node, the best moves first.
// The cost is the sum of all squared loads, which is least when they are equal, plus the two prices above.
type search struct {
	grid  grid
	nodes []*topology.Node
	// owners and original give each slot's node, now and at the start. held counts each node's slots.
	owners, original, held []int
	goals                  []*goal
	terms                  []*term
	buffer                 []int
}

// A goal is a load on each node that should be even.
type goal struct {
	importance float64
	loads      []float64
}

// A term adds each slot's weight to the load of the replicas that one rule picks for it.
type term struct {
	rule    *rule
	goal    *goal
	weights []float64
}

// A move gives a slot to a node, and changes the cost by delta.
type move struct {
	slot, to int
	delta    float64
}

func (s *search) addGoal(importance float64) *goal {
	s.goals = append(s.goals, &goal{importance: importance, loads: make([]float64, len(s.nodes))})
	return s.goals[len(s.goals)-1]
}

func (s *search) addTerm(rule *rule, goal *goal) *term {
	s.terms = append(s.terms, &term{rule: rule, goal: goal, weights: make([]float64, s.grid)})
	return s.terms[len(s.terms)-1]
}

func (s *search) termFor(rule *rule) *term {
	if i := slices.IndexFunc(s.terms, func(t *term) bool { return t.rule.equal(rule) }); i >= 0 {
		return s.terms[i]
	}
	return nil
}

// measure computes all loads afresh.
func (s *search) measure() {
	for _, goal := range s.goals {
		clear(goal.loads)
	}
	for _, term := range s.terms {
		for slot, weight := range term.weights {
			s.buffer, _ = term.rule.walk(s.buffer, s.owners, slot)
			term.goal.add(s.buffer, weight)
		}
	}
}

// add changes the load of some nodes, and returns the change in cost.
func (g *goal) add(nodes []int, weight float64) (delta float64) {
	for _, node := range nodes {
		delta += weight * (2*g.loads[node] + weight)
		g.loads[node] += weight
	}
	return delta * g.importance
}

func (s *search) run() {
	for node, held := range s.held {
		if held == 0 {
			s.seed(node)
		}
	}
	for s.improve() {
	}
}

// seed gives a node its first slot.
func (s *search) seed(node int) {
	best := move{delta: math.Inf(1)}
	for slot, owner := range s.owners {
		if s.held[owner] > 1 {
			if candidate := s.try(slot, node); candidate.delta < best.delta {
				best = candidate
			}
		}
	}
	s.give(best.slot, node)
}

// improve prices all promising moves, makes those that are nearly as good as the best, and reports whether there was one.
func (s *search) improve() bool {
	const negligible = 1e-9
	var moves []move
	lightest := s.lightest()
	for slot, owner := range s.owners {
		candidates := append(lightest, s.owners[s.wrap(slot-1)], s.owners[s.wrap(slot+1)])
		for i, node := range candidates {
			if node == owner || s.held[owner] == 1 || slices.Contains(candidates[:i], node) {
				continue
			}
			if candidate := s.try(slot, node); candidate.delta < -negligible {
				moves = append(moves, candidate)
			}
		}
	}
	slices.SortStableFunc(moves, func(a, b move) int { return cmp.Compare(a.delta, b.delta) })
	// On a small grid each move changes the worth of all others, and pricing them again is cheap.
	for _, m := range moves[:min(len(moves), 1+len(s.nodes)*len(s.nodes)/32)] {
		if s.held[s.owners[m.slot]] > 1 && s.try(m.slot, m.to).delta < moves[0].delta/2 {
			s.give(m.slot, m.to)
		}
	}
	return len(moves) > 0
}

// lightest returns, for each term, the least loaded node that its rule can choose.
func (s *search) lightest() []int {
	var nodes []int
	for _, term := range s.terms {
		lightest := outside
		for node, load := range term.goal.loads {
			if term.rule.racks[node] != outside && (lightest == outside || load < term.goal.loads[lightest]) {
				lightest = node
			}
		}
		if lightest != outside {
			nodes = append(nodes, lightest)
		}
	}
	return slices.Grow(nodes, 2)
}

// try prices a move without making it.
func (s *search) try(slot, node int) move {
	owner := s.owners[slot]
	delta := s.give(slot, node)
	s.give(slot, owner)
	return move{slot, node, delta}
}

// give hands a slot to a node, and returns the change in cost.
func (s *search) give(slot, node int) float64 {
	delta := s.count(slot, -1)
	s.held[s.owners[slot]]--
	s.owners[slot] = node
	s.held[node]++
	return delta + s.count(slot, +1)
}

// count adds or takes away all that depends on a slot's owner, and returns the change in cost.
// The walks that reach the slot start from it or just before it, and they are the same ones whoever owns it.
func (s *search) count(slot int, sign float64) (delta float64) {
	for _, term := range s.terms {
		steps := 0
		for back := range s.owners {
			start := s.wrap(slot - back)
			if steps > 1 && s.owners[start] == s.owners[s.wrap(start+1)] {
				steps++ // the same walk as from the next slot
			} else {
				s.buffer, steps = term.rule.walk(s.buffer, s.owners, start)
			}
			if steps <= back {
				break
			}
			delta += term.goal.add(s.buffer, sign*term.weights[start])
		}
	}
	share := float64(len(s.nodes)) / float64(s.grid)
	return delta + sign*s.price(slot)*share*share
}

func (s *search) price(slot int) (price float64) {
	owner := s.owners[slot]
	if owner != s.original[slot] {
		price += movePrice
	}
	for _, neighbor := range [...]int{slot - 1, slot + 1} {
		if owner != s.owners[s.wrap(neighbor)] {
			price += boundaryPrice
		}
	}
	return price
}

func (s *search) wrap(slot int) int { return slot & (int(s.grid) - 1) }
