package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/topology"
)

// FindNode returns the node that an operator names by its address, its address and cluster port, or its host id.
func (c *Cluster) FindNode(name string) (*topology.Node, error) {
	all := c.Snapshot().Topology.SortedNodes()
	found := slices.DeleteFunc(slices.Clone(all), func(node *topology.Node) bool {
		return name != node.Address.String() && name != node.ClusterAddress().String() && !strings.EqualFold(name, node.HostID.String())
	})
	switch len(found) {
	case 0:
		return nil, cqlerr.Invalidf("No node has the address or host id %s; the nodes are %s", strconv.Quote(name), listNodes(all))
	case 1:
		return found[0], nil
	}
	return nil, cqlerr.Invalidf("%d nodes have the address %s; name one by the host id that `manto status` shows", len(found), name)
}

func listNodes(nodes []*topology.Node) string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Address.String()
	}
	return strings.Join(names, " ")
}

// Decommission starts to move all data off a node that is up. The node stops once it holds nothing.
// Unless forced, it refuses to leave a keyspace with fewer replicas, or to lose writes that were set aside.
func (c *Cluster) Decommission(ctx context.Context, node *topology.Node, force bool) error {
	if !c.IsUp(node.ID) {
		return cqlerr.Invalidf("%s is down and cannot hand over its data; start it, or run `manto remove-node %[1]s`", node.Address)
	}
	report, err := reportService.call(ctx, c.Transport, node.ID, struct{}{})
	if err != nil {
		return fmt.Errorf("asking %s what it holds: %w", node.Address, err)
	}
	if report.SetAside > 0 && !force {
		return cqlerr.Invalidf("%s holds %d writes that were set aside and would be lost: "+
			"see its system.pending_writes, or use --force", node.Address, report.SetAside)
	}
	if force {
		return c.retire(ctx, node.ID, balancer.Insistent)
	}
	return c.retire(ctx, node.ID, balancer.Careful)
}

// RemoveNodes starts to rebuild the replicas of nodes that are down from the other replicas. It loses no committed write.
func (c *Cluster) RemoveNodes(ctx context.Context, nodes []*topology.Node) error {
	if err := c.requireDown(nodes); err != nil {
		return err
	}
	for _, node := range nodes {
		if node.State == topology.Fenced {
			return cqlerr.Invalidf("The forced removal of %s was interrupted; run it again with --force", node.Address)
		}
		if err := c.retire(ctx, node.ID, balancer.Posthumous); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) requireDown(nodes []*topology.Node) error {
	for _, node := range nodes {
		if c.IsUp(node.ID) {
			return cqlerr.Invalidf("%s is up; to remove it without loss, run `manto decommission --host %[1]s`", node.Address)
		}
	}
	return nil
}

func (c *Cluster) retire(ctx context.Context, id topology.NodeID, how balancer.Departure) error {
	if err := c.requireMetaMajority(); err != nil {
		return err
	}
	_, err := c.Meta.UpdateInTurn(ctx, func(snapshot *meta.Snapshot) (*meta.Change, error) {
		node := snapshot.Topology.Nodes[id]
		if node == nil {
			return nil, nil
		}
		stuck := slices.DeleteFunc(balancer.TabletsOn(snapshot.Topology, id), func(tablet *topology.Tablet) bool {
			return balancer.HasMajority(tablet.Voters, c.IsUp)
		})
		if len(stuck) > 0 {
			return nil, cqlerr.Invalidf("Cannot remove %s: %d of its tablets have no majority of replicas up. "+
				"Start the nodes that are down or, if they are gone for good, run `manto remove-node --force` on them, "+
				"which may lose data.", node.Address, len(stuck))
		}
		change, err := balancer.Retire(snapshot, node, how)
		if err != nil {
			return nil, cqlerr.Invalidf("Cannot remove %s: %v", node.Address, err)
		}
		return change, nil
	})
	return err
}

// Progress is how far the removal of some nodes has come.
type Progress struct {
	// Tablets counts those that have yet to move.
	Tablets int  `json:"tablets"`
	Done    bool `json:"done"`
}

// AwaitRemoval reports each step until the nodes are gone and their replicas are rebuilt. One of them may be this node.
func (c *Cluster) AwaitRemoval(ctx context.Context, nodes []*topology.Node, report func(Progress)) error {
	ctx, cancel := c.whileAlive(ctx)
	defer cancel()
	last := Progress{Tablets: -1}
	_, err := c.Meta.Await(ctx, func(snapshot *meta.Snapshot) bool {
		listed := slices.ContainsFunc(nodes, func(node *topology.Node) bool { return snapshot.Topology.Nodes[node.ID] != nil })
		now := Progress{Tablets: balancer.BacklogOf(snapshot).Tablets}
		// With another node down, some tablets may have to wait for that one.
		now.Done = !listed && (now.Tablets == 0 || len(c.liveness.up(snapshot.Topology)) < len(snapshot.Topology.Nodes))
		if now != last {
			last = now
			report(now)
		}
		return now.Done
	})
	if errors.Is(err, ErrRemoved) && slices.ContainsFunc(nodes, func(node *topology.Node) bool { return node.ID == c.identity.Node }) {
		report(Progress{Done: true})
		return nil
	}
	return err
}
