package meta

import (
	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

// Snapshot is the metadata at one position of its log. It is immutable, and shares with its predecessor whatever did not change.
type Snapshot struct {
	// Index is the log position. It grows with every change, and means the same on every node.
	Index       uint64
	ClusterID   uuid.UUID
	ClusterName string
	Schema      *schema.Schema
	Topology    *topology.Topology

	records map[Kind]map[string]*Record
}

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
