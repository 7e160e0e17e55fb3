package meta

import (
	"net/netip"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

// Snapshot is the metadata at one position of its log. It is immutable, and shares with its predecessor whatever did not change.
type Snapshot struct {
	// Index is the log position of the last change. It means the same on every node.
	Index       uint64
	ClusterID   uuid.UUID
	ClusterName string
	Schema      *schema.Schema
	Topology    *topology.Topology
	// Departing holds the nodes that have left and still answer their last clients, for which they need the others.
	Departing map[topology.NodeID]netip.AddrPort
	// LastNode and LastTablet are the highest ids given out. One up to these that is not in the topology is gone for good,
	// unless it is the Right of a split.
	LastNode   topology.NodeID
	LastTablet topology.TabletID

	// schemaRevision and nodesRevision are the Index at which the schema, or any node, last changed.
	schemaRevision, nodesRevision uint64
	// revisions does the same for each keyspace.
	revisions map[schema.KeyspaceID]uint64
	records   map[Kind]map[string]*Record
	// recent holds the ids of the latest changes, so that one that is proposed twice is known to have succeeded.
	recent []uint64
}

// Empty returns the metadata before the first entry of its log.
func Empty() *Snapshot {
	return &Snapshot{Schema: &schema.Schema{}, Topology: &topology.Topology{}, LastTablet: topology.MetaGroup}
}

// SchemaRevision returns the Index at which the schema last changed.
func (s *Snapshot) SchemaRevision() uint64 { return s.schemaRevision }

// KeyspaceRevision returns the Index at which a keyspace or anything in it last changed.
func (s *Snapshot) KeyspaceRevision(id schema.KeyspaceID) uint64 { return s.revisions[id] }

// IsRemoved reports whether a node was a member once and no longer is.
func (s *Snapshot) IsRemoved(id topology.NodeID) bool {
	if node := s.Topology.Nodes[id]; node != nil {
		return node.State == topology.Fenced
	}
	return id != 0 && id <= s.LastNode
}

// Peers returns the addresses of the nodes that may talk to the cluster.
func (s *Snapshot) Peers() map[topology.NodeID]netip.AddrPort {
	peers := copied(s.Departing)
	for id, node := range s.Topology.Nodes {
		if node.State != topology.Fenced {
			peers[id] = node.ClusterAddress()
		}
	}
	return peers
}

// NodesRevision returns the Index at which any node last changed.
func (s *Snapshot) NodesRevision() uint64 { return s.nodesRevision }

// Kind is a family of records, such as "role" or "sql_view". The package that owns a kind defines its values.
type Kind string

// Record is a small named value.
type Record struct {
	Value []byte `json:"value"`
	// Revision is the Index at which the value was last set.
	Revision uint64 `json:"revision"`
}

// Record returns a record's value, or nil if there is none.
func (s *Snapshot) Record(kind Kind, name string) []byte {
	if record := s.records[kind][name]; record != nil {
		return record.Value
	}
	return nil
}

// Records returns the records of one kind by name. The caller must not change the map.
func (s *Snapshot) Records(kind Kind) map[string]*Record { return s.records[kind] }

// SetRecord returns the part of a change that sets a record, or deletes it if value is nil, unless it has changed since this snapshot.
func (s *Snapshot) SetRecord(kind Kind, name string, value []byte) RecordChange {
	return RecordChange{Kind: kind, Name: name, Value: value, Revision: s.recordRevision(kind, name)}
}

func (s *Snapshot) recordRevision(kind Kind, name string) uint64 {
	if record := s.records[kind][name]; record != nil {
		return record.Revision
	}
	return 0
}
