package meta

import (
	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

// SchemaChange is the difference between two schemas. Its size does not depend on what they share.
type SchemaChange struct {
	Version uuid.UUID `json:"version"`
	LastID  uint32    `json:"last_id"`
	// Keyspaces holds nil for a keyspace that is dropped. In the others, Tables and Types hold only what has changed,
	// again with nil for what is dropped.
	Keyspaces map[string]*schema.Keyspace `json:"keyspaces"`
}

// DiffSchema returns the change from one schema to another, under a new version.
func DiffSchema(old, next *schema.Schema) *SchemaChange {
	change := &SchemaChange{Version: uuid.New(), LastID: next.LastID, Keyspaces: patchFor(old.Keyspaces, next.Keyspaces)}
	for name, keyspace := range change.Keyspaces {
		if was := old.Keyspaces[name]; keyspace != nil && was != nil && was.ID == keyspace.ID {
			patch := *keyspace
			patch.Tables, patch.Types = patchFor(was.Tables, keyspace.Tables), patchFor(was.Types, keyspace.Types)
			change.Keyspaces[name] = &patch
		}
	}
	return change
}

func (s *Snapshot) applySchema(change *SchemaChange) {
	s.revisions, s.schemaRevision = copied(s.revisions), s.Index
	for name, patch := range change.Keyspaces {
		was := s.Schema.Keyspaces[name]
		if was != nil && (patch == nil || patch.ID != was.ID) {
			s.forgetKeyspace(was)
			was = nil
		}
		if was == nil {
			was = &schema.Keyspace{}
		}
		if patch != nil {
			patch.Tables, patch.Types = patched(was.Tables, patch.Tables), patched(was.Types, patch.Types)
			s.revisions[patch.ID] = s.Index
		}
	}
	s.Schema = &schema.Schema{Version: change.Version, LastID: change.LastID, Keyspaces: patched(s.Schema.Keyspaces, change.Keyspaces)}
}

func (s *Snapshot) forgetKeyspace(keyspace *schema.Keyspace) {
	delete(s.revisions, keyspace.ID)
	var tablets []topology.TabletID
	for _, tablet := range s.Topology.Keyspaces[keyspace.ID] {
		tablets = append(tablets, tablet.ID)
	}
	s.Topology = s.Topology.WithTablets(nil, tablets)
}
