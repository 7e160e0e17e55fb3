package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// catchUpTimeout is how long a node that restarts waits for the latest metadata before it serves with what it has.
const catchUpTimeout = 300 * time.Millisecond

func (c *Cluster) handleMembership() {
	c.Transport.Admit(func(caller transport.Identity) error {
		if snapshot := c.Snapshot(); snapshot.IsRemoved(caller.Node) && !snapshot.Departing[caller.Node].IsValid() {
			return ErrRemoved
		}
		return nil
	})
	joinService.handle(c.Transport, c.admit)
	probeService.handle(c.Transport, func(context.Context, struct{}) (uuid.UUID, error) { return c.identity.ClusterID, nil })
	standDownService.handle(c.Transport, c.removeDamaged)
	positionsService.handle(c.Transport, c.positions)
	salvageService.handle(c.Transport, c.salvage)
}

// awaitMembership returns once the local metadata lists this node, and is recent if that is to be had.
func (c *Cluster) awaitMembership(ctx context.Context) error {
	self := c.identity.Node
	listed := func(snapshot *meta.Snapshot) bool { return snapshot.LastNode >= self }
	if voters := c.MetaVoters(); len(voters) == 1 && voters[0] == self {
		if _, err := c.Meta.Update(ctx, c.founding); err != nil {
			return err
		}
	} else if listed(c.Snapshot()) {
		ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
		defer cancel()
		_, _ = c.Meta.Latest(ctx) // Without a majority a node still serves its replicas at consistency ONE.
	}
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	snapshot, err := c.Meta.Await(ctx, listed)
	if err != nil {
		return fmt.Errorf("the cluster has sent no metadata; can its nodes reach this one at %s? (%w)", c.config.address(), err)
	}
	if snapshot.ClusterID != c.identity.ClusterID {
		return fmt.Errorf("the %s in %s is not that of the data beside it", identityFile, c.config.Dir)
	}
	c.Transport.SetPeers(snapshot.Peers())
	return c.Err()
}

// founding returns a cluster's first change, or else any change of this node's address.
func (c *Cluster) founding(snapshot *meta.Snapshot) (*meta.Change, error) {
	if snapshot.ClusterID != uuid.Nil {
		return admission(snapshot, c.config.node(c.identity))
	}
	change := balancer.Admit(snapshot, c.config.node(c.identity))
	change.Founding = &meta.Founding{ID: c.identity.ClusterID, Name: c.identity.ClusterName}
	return change, nil
}

// announceAddress records this node's address, if it has changed, as soon as there is a majority to record it.
func (c *Cluster) announceAddress(ctx context.Context) {
	self := c.config.node(c.identity)
	for {
		if _, err := c.Meta.Await(ctx, func(snapshot *meta.Snapshot) bool {
			recorded := snapshot.Topology.Nodes[self.ID]
			return recorded != nil && (recorded.Address != self.Address || recorded.Ports != self.Ports)
		}); err != nil || ctx.Err() != nil {
			return
		}
		if _, err := c.Meta.Update(ctx, func(snapshot *meta.Snapshot) (*meta.Change, error) {
			return admission(snapshot, self)
		}); err != nil {
			c.config.Logger.Warn("cannot record this node's new address yet", "error", err)
		}
	}
}

// followNodes tells the transport where the nodes are, and the log how they fare.
func (c *Cluster) followNodes(ctx context.Context) {
	for known := meta.Empty(); ; {
		snapshot, err := c.Meta.Await(ctx, func(snapshot *meta.Snapshot) bool { return snapshot.NodesRevision() > known.NodesRevision() })
		if err != nil {
			return
		}
		if snapshot.IsRemoved(c.identity.Node) {
			c.fail(ErrRemoved)
			return
		}
		c.Transport.SetPeers(snapshot.Peers())
		c.rememberPeers(snapshot.Peers())
		c.logStates(known.Topology.Nodes, snapshot.Topology)
		known = snapshot
	}
}

func (c *Cluster) logStates(known map[topology.NodeID]*topology.Node, layout *topology.Topology) {
	for _, node := range layout.SortedNodes() {
		if was := known[node.ID]; len(known) > 0 && (was == nil || was.State != node.State) {
			c.config.Logger.Info("node is "+string(node.State), "node", node.ID, "address", node.Address)
		}
	}
	for id, was := range known {
		if layout.Nodes[id] == nil {
			c.config.Logger.Info("node is removed", "node", id, "address", was.Address)
		}
	}
}

// refused is how a node that missed its removal learns of it. One that we have removed ourselves has no say.
func (c *Cluster) refused(by topology.NodeID, err error) {
	if errors.Is(err, ErrRemoved) && !c.Snapshot().IsRemoved(by) {
		c.fail(ErrRemoved)
	}
}
