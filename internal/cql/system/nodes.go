package system

import (
	"context"
	"net/netip"
	"strconv"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/topology"
)

const (
	// ReleaseVersion is the Cassandra release whose behaviour clients may expect. cqlsh 6 warns of any other.
	ReleaseVersion = "5.0.0"
	// CQLVersion is the version of the language in that release.
	CQLVersion = "3.4.7"
)

func (t *Tables) registerNodes() {
	t.Register(`CREATE TABLE system.local (key text PRIMARY KEY, bootstrapped text, broadcast_address inet, broadcast_port int,
		cluster_name text, cql_version text, data_center text, gossip_generation int, host_id uuid, listen_address inet,
		listen_port int, native_protocol_version text, partitioner text, rack text, release_version text, rpc_address inet,
		rpc_port int, schema_version uuid, tokens set<text>, truncated_at map<uuid, blob>)
		WITH comment = 'the node that answers'`, t.local)
	t.Register(`CREATE TABLE system.peers (peer inet PRIMARY KEY, data_center text, host_id uuid, preferred_ip inet, rack text,
		release_version text, rpc_address inet, schema_version uuid, tokens set<text>)
		WITH comment = 'the other nodes of the ring, without their ports'`, t.peers)
	t.Register(`CREATE TABLE system.peers_v2 (peer inet, peer_port int, data_center text, host_id uuid, native_address inet,
		native_port int, preferred_ip inet, preferred_port int, rack text, release_version text, schema_version uuid,
		tokens set<text>, PRIMARY KEY (peer, peer_port))
		WITH comment = 'the other nodes of the ring'`, t.peers)
}

func nodeRow(node *topology.Node) Row {
	tokens := make([]string, len(node.Tokens))
	for i, token := range node.Tokens {
		tokens[i] = strconv.FormatInt(int64(token), 10)
	}
	return Row{
		"data_center": node.Datacenter, "rack": node.Rack, "host_id": node.HostID, "release_version": ReleaseVersion,
		"rpc_address": node.Address, "tokens": tokens,
	}
}

func (t *Tables) local(_ context.Context, _ *row.Read, emit func(Row)) error {
	node, snapshot := t.cluster.Self(), t.cluster.Snapshot()
	emit(nodeRow(node).with(Row{
		"key": "local", "bootstrapped": "COMPLETED", "cluster_name": snapshot.ClusterName, "cql_version": CQLVersion,
		"broadcast_address": node.Address, "broadcast_port": node.Ports.Cluster,
		"listen_address": node.Address, "listen_port": node.Ports.Cluster, "rpc_port": node.Ports.CQL,
		"gossip_generation": t.started.Unix(), "native_protocol_version": "5", "schema_version": snapshot.Schema.Version,
		"partitioner": "org.apache.cassandra.dht.Murmur3Partitioner",
	}))
	return nil
}

// peers lists only the nodes that the ring walk stops at, because drivers repeat that walk over the tokens they see.
func (t *Tables) peers(_ context.Context, read *row.Read, emit func(Row)) error {
	self, listed := t.cluster.Self().ID, map[netip.Addr]bool{}
	for _, node := range t.cluster.Snapshot().Topology.SortedNodes() {
		// The older table is keyed by address alone, so it has room for one node on each.
		if node.ID == self || !node.TakesReplicas() || listed[node.Address] && read.Table.ClusteringSize == 0 {
			continue
		}
		listed[node.Address] = true
		emit(nodeRow(node).with(Row{
			"peer": node.Address, "peer_port": node.Ports.Cluster, "native_address": node.Address, "native_port": node.Ports.CQL,
			"schema_version": t.cluster.SchemaVersion(node.ID),
		}))
	}
	return nil
}
