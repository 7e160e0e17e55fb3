package describe

import (
	"context"
	"strconv"

	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/ring"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

var ownershipType = cqltype.MapOf(cqltype.Text, cqltype.ListOf(cqltype.Text)).Freeze()

type clusterStatement struct {
	signature statement.Signature
	cluster   Cluster
	// keyspace is the user's keyspace that is in use, or nil.
	keyspace *schema.Keyspace
}

func planCluster(scope statement.Scope, cluster Cluster) *clusterStatement {
	s := &clusterStatement{cluster: cluster}
	s.signature.Columns = textColumns("cluster", "partitioner", "snitch")
	if keyspace := scope.Schema.Keyspaces[scope.Keyspace]; keyspace != nil && !keyspace.System {
		ownership := textColumns("range_ownership")[0]
		ownership.Type = ownershipType
		s.keyspace, s.signature.Columns = keyspace, append(s.signature.Columns, ownership)
	}
	return s
}

func (s *clusterStatement) Signature() *statement.Signature { return &s.signature }

func (s *clusterStatement) Execute(_ context.Context, _ *statement.Request, out *statement.Result) error {
	snapshot := s.cluster.Snapshot()
	// Each node states its own datacenter and rack, which is what this snitch does in Cassandra.
	values := [][]byte{[]byte(snapshot.ClusterName), []byte("Murmur3Partitioner"), []byte("GossipingPropertyFileSnitch")}
	if s.keyspace != nil {
		values = append(values, ownership(snapshot.Topology, s.keyspace.Replication))
	}
	out.Columns = s.signature.Columns
	out.AddRow(values...)
	return nil
}

// ownership maps each token to the replicas of the range that ends at it.
func ownership(layout *topology.Topology, replication schema.Replication) []byte {
	nodes := layout.SortedNodes()
	walk := ring.New(nodes)
	var entries [][]byte
	for _, node := range nodes {
		for _, end := range node.Tokens {
			var replicas [][]byte
			for _, id := range walk.Replicas(end, replication) {
				replicas = append(replicas, []byte("/"+layout.Nodes[id].ClusterAddress().String()))
			}
			entries = append(entries, strconv.AppendInt(nil, int64(end), 10), ownershipType.Elems[1].Pack(nil, replicas))
		}
	}
	return ownershipType.Pack(nil, ownershipType.Sort(entries))
}
