package cluster

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/ring"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

// Status is the state of the cluster as one node sees it.
type Status struct {
	Name    string       `json:"name"`
	ID      uuid.UUID    `json:"id"`
	Nodes   []NodeStatus `json:"nodes"`
	Tablets int          `json:"tablets"`
	// Moving counts the tablets that have yet to split or move, and Unavailable those that have no majority up.
	Moving      int `json:"moving"`
	Unavailable int `json:"unavailable"`
	// MetadataAvailable is false while the schema and the topology cannot change.
	MetadataAvailable bool `json:"metadata_available"`
}

// NodeStatus is one line of Status. What only the node can tell is zero while it is down.
type NodeStatus struct {
	Address    netip.Addr         `json:"address"`
	Ports      topology.Ports     `json:"ports"`
	ID         topology.NodeID    `json:"id"`
	HostID     uuid.UUID          `json:"host_id"`
	Datacenter string             `json:"datacenter"`
	Rack       string             `json:"rack"`
	Up         bool               `json:"up"`
	State      topology.NodeState `json:"state"`
	LoadBytes  int64              `json:"load_bytes"`
	Tokens     int                `json:"tokens"`
	// Ownership is the fraction of the ring of which the node should hold a replica, averaged over the keyspaces.
	Ownership     float64 `json:"ownership"`
	Replicas      int     `json:"replicas"`
	Leaders       int     `json:"leaders"`
	Incoming      int     `json:"incoming"`
	PendingWrites int     `json:"pending_writes"`
	MetadataVoter bool    `json:"metadata_voter"`
}

// Status asks all nodes how they are. Ownership is that of one keyspace, if it is named.
func (c *Cluster) Status(ctx context.Context, keyspace string) (*Status, error) {
	reports, snapshot := c.surveyor.survey(ctx), c.Snapshot()
	ownership, err := ownershipOf(snapshot, keyspace)
	if err != nil {
		return nil, err
	}
	backlog, metaVoters := balancer.BacklogOf(snapshot), c.MetaVoters()
	status := &Status{
		Name: snapshot.ClusterName, ID: snapshot.ClusterID, Tablets: len(snapshot.Topology.Tablets), Moving: backlog.Tablets,
		MetadataAvailable: balancer.HasMajority(metaVoters, c.IsUp),
	}
	replicas := map[topology.NodeID]int{}
	for _, tablet := range snapshot.Topology.Tablets {
		if !balancer.HasMajority(tablet.Voters, c.IsUp) {
			status.Unavailable++
		}
		for _, voter := range tablet.Voters {
			replicas[voter]++
		}
	}
	for _, node := range snapshot.Topology.SortedNodes() {
		r, answered := reports[node.ID]
		line := NodeStatus{
			Address: node.Address, Ports: node.Ports, ID: node.ID, HostID: node.HostID, Datacenter: node.Datacenter, Rack: node.Rack,
			Up: answered, State: node.State, Tokens: len(node.Tokens), Ownership: ownership[node.ID], Replicas: replicas[node.ID],
			Leaders: len(r.Leads), Incoming: backlog.Incoming[node.ID], PendingWrites: r.PendingWrites,
			MetadataVoter: slices.Contains(metaVoters, node.ID),
		}
		for _, size := range r.Sizes {
			line.LoadBytes += size.Bytes
		}
		status.Nodes = append(status.Nodes, line)
	}
	return status, nil
}

func ownershipOf(snapshot *meta.Snapshot, name string) (map[topology.NodeID]float64, error) {
	keyspaces, err := namedKeyspaces(snapshot.Schema, name)
	if len(keyspaces) == 0 {
		keyspaces = []*schema.Keyspace{{Replication: schema.Replication{Factor: 1}}}
	}
	r, mean := ring.New(snapshot.Topology.SortedNodes()), map[topology.NodeID]float64{}
	for _, keyspace := range keyspaces {
		for node, fraction := range r.Ownership(keyspace.Replication) {
			mean[node] += fraction / float64(len(keyspaces))
		}
	}
	return mean, err
}

// namedKeyspaces returns the keyspace with a name, or all of them for none.
func namedKeyspaces(current *schema.Schema, name string) ([]*schema.Keyspace, error) {
	if name == "" {
		return schema.ByName(current.Keyspaces), nil
	}
	if keyspace := current.Keyspaces[name]; keyspace != nil {
		return []*schema.Keyspace{keyspace}, nil
	}
	return nil, cqlerr.Invalidf("Keyspace %s does not exist%s", name, cqlerr.Suggest(name, maps.Keys(current.Keyspaces)))
}

// VNode is one token of the ring. Tokens are strings in JSON, whose numbers many readers round.
type VNode struct {
	Token      token.Token `json:"token,string"`
	Address    netip.Addr  `json:"address"`
	Datacenter string      `json:"datacenter"`
	Rack       string      `json:"rack"`
	Up         bool        `json:"up"`
}

// Ring returns all tokens in order.
func (c *Cluster) Ring() []VNode {
	var vnodes []VNode
	for _, node := range c.Snapshot().Topology.Nodes {
		for _, t := range node.Tokens {
			vnodes = append(vnodes, VNode{t, node.Address, node.Datacenter, node.Rack, c.IsUp(node.ID)})
		}
	}
	slices.SortFunc(vnodes, func(a, b VNode) int { return cmp.Compare(a.Token, b.Token) })
	return vnodes
}

// TabletStatus is where one tablet is. It holds the tokens above Start, up to and including End.
type TabletStatus struct {
	ID       topology.TabletID `json:"id"`
	Start    token.Token       `json:"start,string"`
	End      token.Token       `json:"end,string"`
	Bytes    int64             `json:"bytes"`
	Replicas []netip.Addr      `json:"replicas"`
	// Leader is the zero address while there is none, or it is down.
	Leader netip.Addr `json:"leader,omitzero"`
	// MovingTo is set during a move.
	MovingTo []netip.Addr `json:"moving_to,omitempty"`
}

// Tablets asks all nodes about the tablets of a keyspace, and returns them in token order.
func (c *Cluster) Tablets(ctx context.Context, keyspace string) ([]TabletStatus, error) {
	reports, snapshot := c.surveyor.survey(ctx), c.Snapshot()
	keyspaces, err := namedKeyspaces(snapshot.Schema, cmp.Or(keyspace, `""`))
	if err != nil {
		return nil, err
	}
	var tablets []TabletStatus
	for _, tablet := range snapshot.Topology.Keyspaces[keyspaces[0].ID] {
		status := TabletStatus{
			ID: tablet.ID, Start: tablet.Range.Start, End: tablet.Range.End,
			Replicas: addresses(snapshot, tablet.Voters), MovingTo: addresses(snapshot, tablet.Target),
		}
		for _, member := range tablet.All() {
			status.Bytes = max(status.Bytes, reports[member].Sizes[tablet.ID].Bytes)
			if slices.Contains(reports[member].Leads, tablet.ID) {
				status.Leader = snapshot.Topology.Nodes[member].Address
			}
		}
		tablets = append(tablets, status)
	}
	return tablets, nil
}

// Endpoints says where one partition is.
type Endpoints struct {
	Token  token.Token       `json:"token,string"`
	Tablet topology.TabletID `json:"tablet"`
	// Replicas are the nodes that hold it now. During a move they differ from those that drivers compute.
	Replicas []netip.Addr `json:"replicas"`
}

// Endpoints finds a partition, given the components of its key as text.
func (c *Cluster) Endpoints(keyspace, tableName string, key []string) (*Endpoints, error) {
	snapshot := c.Snapshot()
	keyspaces, err := namedKeyspaces(snapshot.Schema, cmp.Or(keyspace, `""`))
	if err != nil {
		return nil, err
	}
	table := keyspaces[0].Tables[tableName]
	if table == nil {
		return nil, cqlerr.Invalidf("Table %s.%s does not exist%s", keyspace, tableName,
			cqlerr.Suggest(tableName, maps.Keys(keyspaces[0].Tables)))
	}
	columns := table.PartitionKey()
	if len(key) != len(columns) {
		return nil, cqlerr.Invalidf("The partition key of %s is %v: give one value for each, not %d",
			table, schema.ColumnNames(columns), len(key))
	}
	components := make([][]byte, len(key))
	for i, column := range columns {
		if components[i], err = column.Type.Parse(key[i]); err != nil {
			return nil, cqlerr.Invalidf("Invalid value for %s: %v", column.Name, err)
		}
	}
	t := token.Of(token.AppendKey(nil, components))
	tablet := snapshot.Topology.Keyspaces[table.KeyspaceID].Find(t)
	return &Endpoints{t, tablet.ID, addresses(snapshot, tablet.Voters)}, nil
}

func addresses(snapshot *meta.Snapshot, nodes []topology.NodeID) (list []netip.Addr) {
	for _, node := range nodes {
		list = append(list, snapshot.Topology.Nodes[node].Address)
	}
	return list
}
