package balancer

import (
	"slices"

	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/ring"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

const (
	// maxIncoming is how many tablets may be on their way to one node. Their bytes are held to Policy.SplitBytes as well.
	maxIncoming = 16
	// maxTabletsPerChange keeps entries of the metadata log small.
	maxTabletsPerChange = 256
	// minSplitFraction ends the splitting of a tablet that is large because of a single partition.
	minSplitFraction = 1.0 / (1 << 20)
	// spreadDivisor makes a tablet split earlier while its keyspace has too few for each replica to lead one.
	spreadDivisor = 8
)

// tabletPlanner decides the next step of each tablet: splits come first, so that a move copies only what must move.
type tabletPlanner struct {
	*placement
	health   *Health
	policy   Policy
	incoming map[topology.NodeID]*inflow
}

// inflow is what is on its way to one node.
type inflow struct {
	tablets int
	bytes   int64
}

func planTablets(snapshot *meta.Snapshot, health *Health, policy Policy) []*topology.Tablet {
	p := &tabletPlanner{newPlacement(snapshot.Topology), health, policy, map[topology.NodeID]*inflow{}}
	for id := range snapshot.Topology.Nodes {
		p.incoming[id] = &inflow{}
	}
	for _, tablet := range snapshot.Topology.Tablets {
		if HasMajority(tablet.Voters, health.IsUp) {
			p.send(tablet, without(tablet.Target, tablet.Voters))
		}
	}
	var changed []*topology.Tablet
	for _, keyspace := range schema.ByName(snapshot.Schema.Keyspaces) {
		tablets := snapshot.Topology.Keyspaces[keyspace.ID]
		for _, tablet := range tablets {
			if next := p.step(tablet, keyspace.Replication, len(tablets)); next != nil {
				if changed = append(changed, next); len(changed) == maxTabletsPerChange {
					return changed
				}
			}
		}
	}
	return changed
}

// step returns the tablet with a new intent, or nil.
func (p *tabletPlanner) step(tablet *topology.Tablet, replication schema.Replication, siblings int) *topology.Tablet {
	if tablet.Split != nil || slices.ContainsFunc(tablet.All(), p.isFenced) {
		return nil
	}
	if tablet.Target != nil {
		return p.reconsider(tablet)
	}
	if !HasMajority(tablet.Voters, p.health.IsUp) {
		return nil
	}
	segments := p.segments(replication, tablet.Range)
	if len(segments) > 1 {
		return splitAt(tablet, segments[len(segments)/2].Range.Start)
	}
	if p.isTooLarge(tablet, siblings) {
		return splitAt(tablet, ring.SplitPoint(tablet.Range))
	}
	wanted := p.voters(tablet, replication, segments[0])
	newcomers := without(wanted, tablet.Voters)
	if !tablet.IsOn(wanted) && HasMajority(wanted, p.health.IsUp) && p.canSend(newcomers) {
		p.send(tablet, newcomers)
		return moveTo(tablet, wanted)
	}
	return nil
}

// reconsider calls off a move that would wait for a node that has died or is leaving. Any other is finished first,
// even if the ring has changed.
func (p *tabletPlanner) reconsider(tablet *topology.Tablet) *topology.Tablet {
	isObstacle := func(id topology.NodeID) bool {
		node := p.nodes[id]
		return !node.TakesReplicas() && (!slices.Contains(tablet.Voters, id) ||
			p.isDown(id) && (node.State == topology.Leaving || !HasMajority(tablet.Target, p.health.IsUp)))
	}
	if !slices.ContainsFunc(tablet.Target, isObstacle) {
		return nil
	}
	// The group may have removed some old voters already, and cannot take back one that is down.
	kept := slices.DeleteFunc(slices.Clone(tablet.Target), isObstacle)
	target := union(kept, slices.DeleteFunc(slices.Clone(tablet.Voters), p.isDown))
	if len(target) == 0 {
		return nil
	}
	return moveTo(tablet, target)
}

func (p *tabletPlanner) isDown(node topology.NodeID) bool { return !p.health.IsUp(node) }

func (p *tabletPlanner) isFenced(node topology.NodeID) bool {
	return p.nodes[node].State == topology.Fenced
}

func (p *tabletPlanner) isTooLarge(tablet *topology.Tablet, siblings int) bool {
	limit := p.policy.SplitBytes
	if siblings < len(tablet.Voters) {
		limit /= spreadDivisor
	}
	return p.health.bytes(tablet) > limit && ring.Fraction(tablet.Range) > minSplitFraction
}

func (p *tabletPlanner) canSend(nodes []topology.NodeID) bool {
	return !slices.ContainsFunc(nodes, func(node topology.NodeID) bool {
		return p.isDown(node) || p.incoming[node].tablets >= maxIncoming || p.incoming[node].bytes >= p.policy.SplitBytes
	})
}

func (p *tabletPlanner) send(tablet *topology.Tablet, nodes []topology.NodeID) {
	for _, node := range nodes {
		p.incoming[node].tablets++
		p.incoming[node].bytes += p.health.bytes(tablet)
	}
}

func splitAt(tablet *topology.Tablet, at token.Token) *topology.Tablet {
	next := *tablet
	next.Split = &topology.Split{At: at}
	return &next
}

func moveTo(tablet *topology.Tablet, target []topology.NodeID) *topology.Tablet {
	next := *tablet
	next.Target, next.Learners = target, union(tablet.Learners, without(target, tablet.Voters))
	return &next
}
