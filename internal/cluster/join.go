package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

const (
	// founder is the id of a cluster's first node.
	founder topology.NodeID = 1
	// joinTimeout is how long a new node keeps asking. Nodes that are started together come up in any order.
	joinTimeout = time.Minute
	joinPause   = 100 * time.Millisecond
	// probeTimeout bounds a question to a --join address that need not be answered.
	probeTimeout = 300 * time.Millisecond
)

// ErrRemoved ends a node that was decommissioned or removed by force.
var ErrRemoved = transport.NewError("node-removed", "this node has been removed from its cluster")

var errJoinRefused = transport.NewError("join-refused", "the cluster refuses this node")

var (
	// joinService makes a node a member, or updates its address.
	joinService = service[joinRequest, joinReply]("cluster.join")
	// probeService says which cluster a node belongs to.
	probeService = service[struct{}, uuid.UUID]("cluster.probe")
)

type joinRequest struct {
	ClusterName string        `json:"cluster_name"`
	Node        topology.Node `json:"node"`
}

type joinReply struct {
	ClusterID   uuid.UUID       `json:"cluster_id"`
	ClusterName string          `json:"cluster_name"`
	Node        topology.NodeID `json:"node"`
	// Peers lets the node introduce itself at once, before it has the metadata.
	Peers map[topology.NodeID]netip.AddrPort `json:"peers"`
}

// applicant finds out who this node is, before it serves anything.
type applicant struct {
	config    *Config
	directory *directory
	transport *transport.Transport
}

// identify reads the node's identity. At its first start it founds or joins a cluster to get one.
func (a applicant) identify(ctx context.Context) (identity, error) {
	id, err := a.directory.readIdentity()
	if err != nil {
		return id, err
	}
	if id.Node != 0 {
		return id, a.check(ctx, id)
	}
	if !id.Rebuilt {
		id.Datacenter, id.Rack = cmp.Or(a.config.Datacenter, DefaultDatacenter), cmp.Or(a.config.Rack, DefaultRack)
	} else if err := a.clearForRebuild(); err != nil {
		return id, err
	}
	reply := joinReply{uuid.New(), cmp.Or(a.config.ClusterName, DefaultClusterName), founder, nil}
	if id.Rebuilt || !a.shouldFound(ctx) {
		if err := a.directory.writeIdentity(id); err != nil {
			return id, err
		}
		if reply, err = a.join(ctx, joinRequest{a.config.ClusterName, a.config.node(id)}); err != nil {
			return id, err
		}
	}
	a.transport.SetPeers(reply.Peers)
	id.ClusterID, id.ClusterName, id.Node = reply.ClusterID, reply.ClusterName, reply.Node
	return id, a.directory.writeIdentity(id)
}

// node describes this node, without what the cluster decides.
func (c *Config) node(id identity) topology.Node {
	return topology.Node{ID: id.Node, HostID: id.HostID, Address: c.Advertise, Ports: c.Ports, Datacenter: id.Datacenter, Rack: id.Rack}
}

// check refuses settings that contradict the node's past.
func (a applicant) check(ctx context.Context, id identity) error {
	if id.Removed {
		return fmt.Errorf("%w; to join again, start it with an empty data directory", ErrRemoved)
	}
	for _, setting := range [...]struct{ name, given, stored string }{
		{"cluster name", a.config.ClusterName, id.ClusterName},
		{"datacenter", a.config.Datacenter, id.Datacenter},
		{"rack", a.config.Rack, id.Rack},
	} {
		if setting.given != "" && setting.given != setting.stored {
			return fmt.Errorf("the node in %s has the %s %q, which cannot change to %q",
				a.config.Dir, setting.name, setting.stored, setting.given)
		}
	}
	if other := a.probe(ctx); other != uuid.Nil && other != id.ClusterID {
		return fmt.Errorf("the node in %s belongs to another cluster than %v; only a node with an empty data directory can join",
			a.config.Dir, a.config.Join)
	}
	return nil
}

// shouldFound lets all nodes be given the same list: the first one on it founds the cluster, unless the others have one.
func (a applicant) shouldFound(ctx context.Context) bool {
	if len(a.config.Join) == 0 {
		return true
	}
	first, _ := a.resolve(ctx, a.config.Join[:1]) // join reports a name that does not resolve
	return slices.Contains(first, a.config.address()) && a.probe(ctx) == uuid.Nil
}

// probe returns the cluster of the first other node in Config.Join that answers, or the zero id.
func (a applicant) probe(ctx context.Context) uuid.UUID {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	seeds, _ := a.resolve(ctx, a.config.Join) // a name that does not resolve is a node that does not answer
	for _, seed := range seeds {
		if seed != a.config.address() {
			if id, err := probeService.callAddress(ctx, a.transport, seed, struct{}{}); err == nil {
				return id
			}
		}
	}
	return uuid.Nil
}

func (a applicant) join(ctx context.Context, request joinRequest) (joinReply, error) {
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	var cause error
	for attempt := 0; ; attempt++ {
		reply, err := a.askSeeds(ctx, request)
		if err == nil || errors.Is(err, errJoinRefused) {
			return reply, err
		}
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		if attempt == int(time.Second/joinPause) {
			a.config.Logger.Warn("cannot join yet, and will keep trying", "join", a.config.Join, "error", err)
		}
		select {
		case <-time.After(joinPause):
		case <-ctx.Done():
			return reply, fmt.Errorf("cannot join the cluster at %v: %w", a.config.Join, cause)
		}
	}
}

func (a applicant) askSeeds(ctx context.Context, request joinRequest) (reply joinReply, err error) {
	seeds, err := a.resolve(ctx, a.config.Join)
	for _, seed := range seeds {
		if seed == a.config.address() {
			continue
		}
		// A node that is itself waiting to join accepts connections but does not answer.
		probe, cancel := context.WithTimeout(ctx, time.Second)
		_, err = probeService.callAddress(probe, a.transport, seed, struct{}{})
		cancel()
		if err == nil {
			if reply, err = joinService.callAddress(ctx, a.transport, seed, request); err == nil || errors.Is(err, errJoinRefused) {
				return reply, err
			}
		}
	}
	return reply, cmp.Or(err, errors.New("the list names no other node"))
}

// resolve returns the addresses of the names that have any. A name without a port is given this node's.
func (a applicant) resolve(ctx context.Context, names []string) (addresses []netip.AddrPort, failures error) {
	for _, name := range names {
		host, port := name, uint64(a.config.Ports.Cluster)
		if before, after, err := net.SplitHostPort(name); err == nil {
			if port, err = strconv.ParseUint(after, 10, 16); err != nil {
				return nil, fmt.Errorf("%w: %q has no valid port", errJoinRefused, name)
			}
			host = before
		}
		found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		failures = errors.Join(failures, err)
		for _, address := range found {
			addresses = append(addresses, netip.AddrPortFrom(address.Unmap(), uint16(port)))
		}
	}
	return addresses, failures
}

// admit answers a node that asks to join. Asking twice is harmless.
func (c *Cluster) admit(ctx context.Context, request joinRequest) (joinReply, error) {
	snapshot, err := c.Meta.UpdateInTurn(ctx, func(snapshot *meta.Snapshot) (*meta.Change, error) {
		if snapshot.ClusterID == uuid.Nil {
			return nil, errors.New("the cluster is still being founded")
		}
		if request.ClusterName != "" && request.ClusterName != snapshot.ClusterName {
			return nil, fmt.Errorf("%w: its name is %q, not %q", errJoinRefused, snapshot.ClusterName, request.ClusterName)
		}
		return admission(snapshot, request.Node)
	})
	if err != nil {
		return joinReply{}, err
	}
	node := snapshot.Topology.NodeByHostID(request.Node.HostID)
	if node == nil {
		return joinReply{}, fmt.Errorf("%w: it was removed while joining", errJoinRefused)
	}
	return joinReply{snapshot.ClusterID, snapshot.ClusterName, node.ID, snapshot.Peers()}, nil
}

// admission returns the change that adds a node, or that records the new address of a member.
func admission(snapshot *meta.Snapshot, applicant topology.Node) (*meta.Change, error) {
	if member := snapshot.Topology.NodeByHostID(applicant.HostID); member != nil {
		if member.Address == applicant.Address && member.Ports == applicant.Ports {
			return nil, nil
		}
		moved := *member
		moved.Address, moved.Ports = applicant.Address, applicant.Ports
		return &meta.Change{Nodes: []*topology.Node{&moved}}, nil
	}
	if snapshot.IsRemoved(applicant.ID) {
		return nil, ErrRemoved
	}
	for _, member := range snapshot.Topology.SortedNodes() {
		if member.ClusterAddress() == applicant.ClusterAddress() {
			return nil, fmt.Errorf("%w: %s is a member whose data this node does not have; run `manto remove-node %[2]s` first",
				errJoinRefused, member.Address)
		}
		if member.Address.IsLoopback() != applicant.Address.IsLoopback() {
			return nil, fmt.Errorf("%w: %s and the member %s could not reach each other, since only one is a loopback address",
				errJoinRefused, applicant.Address, member.Address)
		}
	}
	return balancer.Admit(snapshot, applicant), nil
}
