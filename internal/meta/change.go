package meta

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

// ErrConflict means that something from which a change was computed has changed since.
var ErrConflict = errors.New("the metadata has changed meanwhile")

// recentChanges is how many ids of changes are remembered.
const recentChanges = 128

// Change is one entry of the metadata log. It applies whole or not at all.
type Change struct {
	// ID is random.
	ID uint64 `json:"id"`
	// Base is the Index of the snapshot from which the change was computed.
	Base uint64 `json:"base"`

	Founding *Founding     `json:"founding,omitempty"`
	Schema   *SchemaChange `json:"schema,omitempty"`
	// Nodes are added or replaced. A change of nodes or tablets conflicts with any change of nodes since Base.
	Nodes        []*topology.Node  `json:"nodes,omitempty"`
	RemovedNodes []topology.NodeID `json:"removed_nodes,omitempty"`
	// Departed nodes are no longer in Snapshot.Departing, where one is put when it is removed after handing everything over.
	Departed []topology.NodeID `json:"departed,omitempty"`
	// Tablets are added, or replace those that still have the same Revision. An ID or a Split.Right of 0 gets the next id.
	Tablets        []*topology.Tablet  `json:"tablets,omitempty"`
	RemovedTablets []topology.TabletID `json:"removed_tablets,omitempty"`
	Records        []RecordChange      `json:"records,omitempty"`
}

// Founding names a new cluster.
type Founding struct {
	ID   uuid.UUID `json:"id"`
	Name string    `json:"name"`
}

// RecordChange sets a record that still has the given revision, or deletes it if Value is nil. An absent record has revision 0.
type RecordChange struct {
	Kind     Kind   `json:"kind"`
	Name     string `json:"name"`
	Value    []byte `json:"value"`
	Revision uint64 `json:"revision"`
}

// Apply returns the snapshot that follows from a change at the given log position, or ErrConflict.
// It takes over the change. One that was applied lately is a success and changes nothing.
func (s *Snapshot) Apply(index uint64, change *Change) (*Snapshot, error) {
	if s.has(change.ID) {
		return s, nil
	}
	if s.conflicts(change) {
		return nil, ErrConflict
	}
	next := *s
	next.Index = index
	next.recent = append(slices.Clone(s.recent[max(0, len(s.recent)-recentChanges+1):]), change.ID)
	if change.Founding != nil {
		next.ClusterID, next.ClusterName = change.Founding.ID, change.Founding.Name
		next.Schema = &schema.Schema{Version: next.ClusterID}
	}
	next.applyNodes(change)
	next.applyTablets(change)
	if change.Schema != nil {
		next.applySchema(change.Schema)
	}
	next.applyRecords(change.Records)
	return &next, nil
}

func (s *Snapshot) has(change uint64) bool { return change != 0 && slices.Contains(s.recent, change) }

func (s *Snapshot) conflicts(change *Change) bool {
	touchesTopology := len(change.Nodes)+len(change.RemovedNodes)+len(change.Tablets)+len(change.RemovedTablets) > 0
	return change.Founding != nil && s.ClusterID != uuid.Nil ||
		change.Schema != nil && s.schemaRevision > change.Base ||
		touchesTopology && s.nodesRevision > change.Base ||
		slices.ContainsFunc(change.Tablets, s.isOutdated) ||
		slices.ContainsFunc(change.RemovedNodes, func(id topology.NodeID) bool { return s.staysListed(id, change) }) ||
		slices.ContainsFunc(change.Records, func(r RecordChange) bool { return s.recordRevision(r.Kind, r.Name) != r.Revision })
}

func (s *Snapshot) isOutdated(tablet *topology.Tablet) bool {
	if current := s.Topology.Tablets[tablet.ID]; current != nil {
		return current.Revision != tablet.Revision
	}
	return tablet.Revision != 0
}

// staysListed reports whether a tablet that the change leaves alone lists the node.
func (s *Snapshot) staysListed(node topology.NodeID, change *Change) bool {
	for id, tablet := range s.Topology.Tablets {
		if tablet.Has(node) && !slices.Contains(change.RemovedTablets, id) &&
			!slices.ContainsFunc(change.Tablets, func(t *topology.Tablet) bool { return t.ID == id }) {
			return true
		}
	}
	return false
}

func (s *Snapshot) applyNodes(change *Change) {
	if len(change.Nodes)+len(change.RemovedNodes)+len(change.Departed) == 0 {
		return
	}
	s.Departing = copied(s.Departing)
	for _, id := range change.Departed {
		delete(s.Departing, id)
	}
	for _, id := range change.RemovedNodes {
		if node := s.Topology.Nodes[id]; node != nil && node.State == topology.Leaving && !node.GivenUp {
			s.Departing[id] = node.ClusterAddress()
		}
	}
	for _, node := range change.Nodes {
		s.LastNode = max(s.LastNode, node.ID)
	}
	s.Topology, s.nodesRevision = s.Topology.WithNodes(change.Nodes, change.RemovedNodes), s.Index
}

func (s *Snapshot) applyTablets(change *Change) {
	for _, tablet := range change.Tablets {
		tablet.Revision = s.Index
		tablet.ID = s.tabletID(tablet.ID)
		if tablet.Split != nil {
			tablet.Split.Right = s.tabletID(tablet.Split.Right)
		}
	}
	s.Topology = s.Topology.WithTablets(change.Tablets, change.RemovedTablets)
}

// tabletID returns id, or a new one in place of 0.
func (s *Snapshot) tabletID(id topology.TabletID) topology.TabletID {
	if id == 0 {
		s.LastTablet++
	}
	return cmp.Or(id, s.LastTablet)
}

func (s *Snapshot) applyRecords(changes []RecordChange) {
	for _, change := range changes {
		var record *Record
		if change.Value != nil {
			record = &Record{Value: change.Value, Revision: s.Index}
		}
		named := patched(s.records[change.Kind], map[string]*Record{change.Name: record})
		s.records = copied(s.records)
		s.records[change.Kind] = named
	}
}

// copied differs from maps.Clone in that it never returns nil.
func copied[K comparable, V any](m map[K]V) map[K]V {
	next := make(map[K]V, len(m)+1)
	maps.Copy(next, m)
	return next
}

// patched returns old with the values of patch, in which nil deletes a name.
func patched[V any](old, patch map[string]*V) map[string]*V {
	if len(patch) == 0 && old != nil {
		return old
	}
	next := copied(old)
	for name, value := range patch {
		if next[name] = value; value == nil {
			delete(next, name)
		}
	}
	return next
}

// patchFor is the inverse of patched. It compares pointers.
func patchFor[V any](old, next map[string]*V) map[string]*V {
	patch := map[string]*V{}
	for name, value := range next {
		if old[name] != value {
			patch[name] = value
		}
	}
	for name := range old {
		if next[name] == nil {
			patch[name] = nil
		}
	}
	return patch
}
