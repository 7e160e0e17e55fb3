package meta

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

// formatVersion is the first byte of a stored change or snapshot. JSON follows.
const formatVersion = 1

// storedSnapshot is the stored form of a Snapshot.
type storedSnapshot struct {
	Index          uint64                             `json:"index"`
	ClusterID      uuid.UUID                          `json:"cluster_id"`
	ClusterName    string                             `json:"cluster_name"`
	Schema         *schema.Schema                     `json:"schema"`
	Nodes          []*topology.Node                   `json:"nodes"`
	Tablets        []*topology.Tablet                 `json:"tablets"`
	Departing      map[topology.NodeID]netip.AddrPort `json:"departing"`
	LastNode       topology.NodeID                    `json:"last_node"`
	LastTablet     topology.TabletID                  `json:"last_tablet"`
	SchemaRevision uint64                             `json:"schema_revision"`
	NodesRevision  uint64                             `json:"nodes_revision"`
	Revisions      map[schema.KeyspaceID]uint64       `json:"revisions"`
	Records        map[Kind]map[string]*Record        `json:"records"`
	Recent         []uint64                           `json:"recent"`
}

// Encode returns the stored form of the snapshot.
func (s *Snapshot) Encode() ([]byte, error) {
	return encode(storedSnapshot{
		Index: s.Index, ClusterID: s.ClusterID, ClusterName: s.ClusterName, Schema: s.Schema,
		Nodes: s.Topology.SortedNodes(), Tablets: s.Topology.SortedTablets(), LastNode: s.LastNode, LastTablet: s.LastTablet,
		SchemaRevision: s.schemaRevision, NodesRevision: s.nodesRevision, Revisions: s.revisions, Records: s.records, Recent: s.recent,
		Departing: s.Departing,
	})
}

// Decode is the inverse of Snapshot.Encode.
func Decode(data []byte) (*Snapshot, error) {
	var stored storedSnapshot
	if err := decode(data, &stored); err != nil {
		return nil, err
	}
	if stored.Schema == nil || slices.Contains(stored.Nodes, nil) || slices.Contains(stored.Tablets, nil) {
		return nil, errors.New("the metadata is incomplete")
	}
	return &Snapshot{
		Index: stored.Index, ClusterID: stored.ClusterID, ClusterName: stored.ClusterName, Schema: stored.Schema,
		Topology: topology.New(stored.Nodes, stored.Tablets), LastNode: stored.LastNode, LastTablet: stored.LastTablet,
		schemaRevision: stored.SchemaRevision, nodesRevision: stored.NodesRevision, revisions: stored.Revisions,
		records: stored.Records, recent: stored.Recent, Departing: stored.Departing,
	}, nil
}

func encode(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encoding metadata: %w", err)
	}
	return append([]byte{formatVersion}, data...), nil
}

func decode(data []byte, value any) error {
	if len(data) == 0 {
		return errors.New("the metadata is empty")
	}
	if data[0] != formatVersion {
		return fmt.Errorf("the metadata has format version %d, and this program reads version %d", data[0], formatVersion)
	}
	if err := json.Unmarshal(data[1:], value); err != nil {
		return fmt.Errorf("decoding metadata: %w", err)
	}
	return nil
}
