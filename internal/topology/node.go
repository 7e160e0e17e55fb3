package topology

import (
	"net/netip"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/token"
)

// NodeID identifies a node, and is its member id in every Raft group. Ids start at 1 and are never reused.
type NodeID uint64

// NodeState is a node's stage of membership. Whether it answers right now is a separate matter.
type NodeState string

// The states.
const (
	// Joining nodes have tokens and serve clients, but still wait for some of their replicas.
	Joining NodeState = "joining"
	// Normal nodes hold what their tokens say.
	Normal NodeState = "normal"
	// Dead nodes stayed down so long that their replicas are rebuilt elsewhere. One that returns joins again.
	Dead NodeState = "dead"
	// Leaving nodes hand their replicas over and are then removed.
	Leaving NodeState = "leaving"
	// Fenced nodes are being removed by force. No other node listens to them.
	Fenced NodeState = "fenced"
)

// Ports are where a node listens.
type Ports struct {
	Cluster  uint16 `json:"cluster"`
	CQL      uint16 `json:"cql"`
	Postgres uint16 `json:"postgres"`
	HTTP     uint16 `json:"http"`
}

// Node is a member of the cluster.
type Node struct {
	ID     NodeID    `json:"id"`
	HostID uuid.UUID `json:"host_id"`
	// Address is what drivers and other nodes connect to.
	Address    netip.Addr `json:"address"`
	Ports      Ports      `json:"ports"`
	Datacenter string     `json:"datacenter"`
	Rack       string     `json:"rack"`
	State      NodeState  `json:"state"`
	// GivenUp marks a leaving node that the operator does not expect back, so that nobody waits for its pending writes.
	GivenUp bool `json:"given_up,omitempty"`
	// Tokens is in ascending order, and never empty, because drivers ignore a node without one.
	Tokens []token.Token `json:"tokens"`
}

// ClusterAddress is where other nodes reach this one.
func (n *Node) ClusterAddress() netip.AddrPort { return netip.AddrPortFrom(n.Address, n.Ports.Cluster) }

// CQLAddress is where drivers reach this node.
func (n *Node) CQLAddress() netip.AddrPort { return netip.AddrPortFrom(n.Address, n.Ports.CQL) }

// TakesReplicas reports whether the ring walk stops at this node's tokens.
func (n *Node) TakesReplicas() bool { return n.State == Joining || n.State == Normal }
