// Package schema describes keyspaces and what they hold.
//
// Everything here is immutable once it is part of a Schema: a change copies what it touches and shares the rest,
// so comparing pointers tells whether a keyspace or table has changed. The JSON form is stored.
package schema

import (
	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/cqltype"
)

// KeyspaceID identifies a keyspace. Ids are never reused.
type KeyspaceID uint32

// Schema is one version of all user keyspaces.
type Schema struct {
	// Version is what drivers compare to see that nodes agree.
	Version   uuid.UUID            `json:"version"`
	Keyspaces map[string]*Keyspace `json:"keyspaces"`
	// LastID is the highest id that a keyspace, table or index has ever had.
	LastID uint32 `json:"last_id"`
}

// Keyspace is a group of tables that share a replication strategy.
type Keyspace struct {
	ID            KeyspaceID  `json:"id"`
	Name          string      `json:"name"`
	Replication   Replication `json:"replication"`
	DurableWrites bool        `json:"durable_writes"`
	// Tables holds materialized views too.
	Tables map[string]*Table        `json:"tables"`
	Types  map[string]*cqltype.Type `json:"types"`
}

// Replication is SimpleStrategy if Datacenters is nil, and NetworkTopologyStrategy otherwise.
type Replication struct {
	Factor      int            `json:"factor,omitempty"`
	Datacenters map[string]int `json:"datacenters"`
}
