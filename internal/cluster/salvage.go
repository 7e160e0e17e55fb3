package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/ring"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

const (
	// salvageTimeout bounds a forced removal, which copies no data.
	salvageTimeout = 2 * time.Minute
	// maxSalvages is how many groups are repaired at once.
	maxSalvages = 32
)

var (
	// positionsService says how far each of a node's groups has come.
	positionsService = service[struct{}, map[topology.TabletID]position]("cluster.positions")
	// salvageService repairs one group, on the survivor with the longest log.
	salvageService = service[repair, struct{}]("cluster.salvage")
)

// position is one replica's state.
type position struct {
	LastTerm  uint64            `json:"last_term"`
	LastIndex uint64            `json:"last_index"`
	Voters    []topology.NodeID `json:"voters"`
	// Quorate is false unless a majority is up: in the middle of a change of members, of the former voters too.
	Quorate bool        `json:"quorate"`
	Range   token.Range `json:"range"`
}

// repair either makes the survivors a group's only members, or repeats a split that no survivor has received.
type repair struct {
	Group     topology.TabletID `json:"group"`
	Survivors []topology.NodeID `json:"survivors,omitempty"`
	Split     *topology.Split   `json:"split,omitempty"`
}

// Loss is what a forced removal may have cost. Besides, writes that were pending on the removed nodes are lost.
type Loss struct {
	// Metadata is set if the removed nodes could commit changes of the schema and of roles alone: the latest may be lost.
	Metadata  bool           `json:"metadata"`
	Keyspaces []KeyspaceLoss `json:"keyspaces"`
}

// KeyspaceLoss divides the part of a keyspace that the removed nodes held, in fractions of the ring.
type KeyspaceLoss struct {
	Keyspace string `json:"keyspace"`
	// Intact has all its committed writes, Stale may lack the latest, and Lost had no other replica and is now empty.
	Intact float64 `json:"intact"`
	Stale  float64 `json:"stale"`
	Lost   float64 `json:"lost"`
}

// ForceRemove removes nodes that are gone for good, even if groups have no majority without them. Such a group goes on
// from the survivor with the longest log. If it is interrupted it can be called again.
func (c *Cluster) ForceRemove(ctx context.Context, nodes []*topology.Node) (*Loss, error) {
	if err := c.requireDown(nodes); err != nil {
		return nil, err
	}
	ctx, stop := c.whileAlive(ctx)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, salvageTimeout)
	defer cancel()
	s := &salvor{Cluster: c, stale: map[topology.TabletID]bool{}}
	for _, node := range nodes {
		s.lost = append(s.lost, node.ID)
	}
	if err := s.restoreMetadata(ctx); err != nil {
		return nil, err
	}
	if _, err := c.Meta.UpdateInTurn(ctx, func(snapshot *meta.Snapshot) (*meta.Change, error) {
		return balancer.Fence(snapshot, s.lost), nil
	}); err != nil {
		return nil, err
	}
	var loss *Loss
	_, err := c.Meta.Update(ctx, func(snapshot *meta.Snapshot) (*meta.Change, error) {
		holders, err := s.restoreTablets(ctx, snapshot)
		loss = s.loss(snapshot, holders)
		return balancer.Forget(snapshot, s.lost, holders), err
	})
	return loss, err
}

// salvor is one forced removal.
type salvor struct {
	*Cluster
	lost []topology.NodeID
	// positions holds the latest answers of the survivors.
	positions map[topology.NodeID]map[topology.TabletID]position
	// stale marks the groups in which the lost nodes were a majority by themselves.
	stale map[topology.TabletID]bool
}

func (s *salvor) isLost(node topology.NodeID) bool { return slices.Contains(s.lost, node) }

// gather asks all other nodes. One that does not answer might hold the only copy of a write, so none may be left out.
func (s *salvor) gather(ctx context.Context) error {
	layout := s.Snapshot().Topology
	s.positions = positionsService.callAll(ctx, s.Transport, s.liveness.up(layout), struct{}{})
	silent := slices.DeleteFunc(layout.SortedNodes(), func(node *topology.Node) bool {
		return s.isLost(node.ID) || s.positions[node.ID] != nil
	})
	if len(silent) > 0 && ctx.Err() == nil {
		return cqlerr.Invalidf("A forced removal needs all the nodes that remain, and these do not answer: %s. "+
			"Start them or, if they are gone too, name them in the same command.", listNodes(silent))
	}
	return ctx.Err()
}

func (s *salvor) restoreMetadata(ctx context.Context) error {
	if err := s.gather(ctx); err != nil {
		return err
	}
	// A node that is leaving may go at any moment, so it votes again only if its log is the longest.
	var staying, leaving []topology.NodeID
	for _, holder := range s.holders(topology.MetaGroup, slices.Collect(maps.Keys(s.positions))) {
		if node := s.Snapshot().Topology.Nodes[holder]; node != nil && node.State != topology.Leaving {
			staying = append(staying, holder)
		} else {
			leaving = append(leaving, holder)
		}
	}
	best, r := s.diagnose(topology.MetaGroup, slices.Concat(staying, leaving))
	if r == nil {
		return nil
	}
	if r.Survivors = staying; slices.Contains(leaving, best) {
		r.Survivors = append(staying, best)
	}
	if _, err := salvageService.call(ctx, s.Transport, best, *r); err != nil {
		return fmt.Errorf("restoring the metadata: %w", err)
	}
	return nil
}

// restoreTablets gives a majority back to each tablet that lists a lost node, and returns the holders of their data.
// It repeats, because a group that goes on may split, and its new half needs the same.
func (s *salvor) restoreTablets(ctx context.Context, snapshot *meta.Snapshot) (map[topology.TabletID][]topology.NodeID, error) {
	for {
		if err := s.gather(ctx); err != nil {
			return nil, err
		}
		var repairs errgroup.Group
		repairs.SetLimit(maxSalvages)
		holders, sound := map[topology.TabletID][]topology.NodeID{}, true
		for _, tablet := range snapshot.Topology.Tablets {
			if !slices.ContainsFunc(tablet.All(), s.isLost) {
				continue
			}
			holders[tablet.ID] = s.holders(tablet.ID, tablet.All())
			if node, r := s.diagnoseTablet(tablet, holders[tablet.ID], snapshot.Topology); r != nil {
				sound = false
				repairs.Go(func() error { _, err := salvageService.call(ctx, s.Transport, node, *r); return err })
			}
		}
		if err := repairs.Wait(); sound {
			return holders, nil
		} else if err != nil {
			s.config.Logger.Warn("cannot restore a tablet yet", "error", err)
			time.Sleep(joinPause)
		}
	}
}

// holders returns those of a group's members that have answered and hold a replica.
func (s *salvor) holders(group topology.TabletID, members []topology.NodeID) []topology.NodeID {
	return slices.DeleteFunc(slices.Sorted(slices.Values(members)), func(node topology.NodeID) bool {
		return len(s.positions[node][group].Voters) == 0
	})
}

// diagnose returns the first of a group's best holders, with the repair that it must make if the group has no majority.
func (s *salvor) diagnose(group topology.TabletID, holders []topology.NodeID) (topology.NodeID, *repair) {
	if len(holders) == 0 {
		return 0, nil
	}
	best := slices.MaxFunc(holders, func(a, b topology.NodeID) int {
		x, y := s.positions[a][group], s.positions[b][group]
		return cmp.Or(cmp.Compare(x.LastTerm, y.LastTerm), cmp.Compare(x.LastIndex, y.LastIndex))
	})
	at, holds := s.positions[best][group], func(node topology.NodeID) bool { return slices.Contains(holders, node) }
	if balancer.HasMajority(at.Voters, holds) && at.Quorate {
		return best, nil
	}
	s.stale[group] = s.stale[group] || balancer.HasMajority(at.Voters, s.isLost)
	return best, &repair{Group: group, Survivors: holders}
}

func (s *salvor) diagnoseTablet(
	tablet *topology.Tablet, holders []topology.NodeID, layout *topology.Topology,
) (topology.NodeID, *repair) {
	best, r := s.diagnose(tablet.ID, holders)
	if r != nil || best == 0 {
		return best, r
	}
	// The survivor has missed splits. Each part that it has too much goes to its tablet, unless that has holders of its own.
	if end := s.positions[best][tablet.ID].Range.End; end > tablet.Range.End {
		right := layout.Keyspaces[tablet.Keyspace].Find(end)
		split := &topology.Split{At: right.Range.Start, Right: topology.Scrap + right.ID}
		if right.Has(best) && len(s.holders(right.ID, right.All())) == 0 {
			split.Right, s.stale[right.ID] = right.ID, true
		}
		return best, &repair{Group: tablet.ID, Split: split}
	}
	if tablet.Split != nil {
		return s.diagnose(tablet.Split.Right, s.holders(tablet.Split.Right, tablet.All()))
	}
	return best, nil
}

func (s *salvor) loss(snapshot *meta.Snapshot, holders map[topology.TabletID][]topology.NodeID) *Loss {
	loss := &Loss{Metadata: s.stale[topology.MetaGroup], Keyspaces: []KeyspaceLoss{}}
	for _, keyspace := range schema.ByName(snapshot.Schema.Keyspaces) {
		line := KeyspaceLoss{Keyspace: keyspace.Name}
		for _, tablet := range snapshot.Topology.Keyspaces[keyspace.ID] {
			switch left, affected := holders[tablet.ID]; {
			case !affected:
			case len(left) == 0:
				line.Lost += ring.Fraction(tablet.Range)
			case s.stale[tablet.ID]:
				line.Stale += ring.Fraction(tablet.Range)
			default:
				line.Intact += ring.Fraction(tablet.Range)
			}
		}
		if line.Intact+line.Stale+line.Lost > 0 {
			loss.Keyspaces = append(loss.Keyspaces, line)
		}
	}
	return loss
}

func (c *Cluster) positions(context.Context, struct{}) (map[topology.TabletID]position, error) {
	positions := map[topology.TabletID]position{topology.MetaGroup: positionOf(c.metaGroup, token.All)}
	for _, r := range c.Replicas.All() {
		positions[r.ID()] = positionOf(r.Group, r.Range())
	}
	return positions, nil
}

func positionOf(group *multiraft.Group, tokens token.Range) position {
	status := group.Status()
	return position{status.LastTerm, status.LastIndex, status.Members.Voters, group.HasLiveMajority(), tokens}
}

func (c *Cluster) salvage(ctx context.Context, r repair) (struct{}, error) {
	if r.Group == topology.MetaGroup {
		return struct{}{}, c.metaGroup.Force(ctx, r.Survivors)
	}
	switch local := c.Replicas.Get(r.Group); {
	case local == nil:
		return struct{}{}, fmt.Errorf("tablet %d is not on %s", r.Group, c.config.Advertise)
	case r.Split != nil:
		return struct{}{}, local.Split(ctx, r.Split.At, r.Split.Right)
	default:
		return struct{}{}, local.Force(ctx, r.Survivors)
	}
}
