// Package schema describes keyspaces and what they hold.
//
// Everything here is immutable once it is part of a Schema: a change copies what it touches and shares the rest,
// so comparing pointers tells whether a keyspace or table has changed. The JSON form is stored.
package schema

import (
	"maps"
	"slices"
	"strconv"
	"strings"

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

// UsualReplication ends a CREATE KEYSPACE that keeps three copies, as soon as there are three nodes.
const UsualReplication = " WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 3}"

// Keyspace is a group of tables that share a replication strategy.
type Keyspace struct {
	ID            KeyspaceID  `json:"id"`
	Name          string      `json:"name"`
	Replication   Replication `json:"replication"`
	DurableWrites bool        `json:"durable_writes"`
	// Tables holds materialized views too.
	Tables map[string]*Table        `json:"tables"`
	Types  map[string]*cqltype.Type `json:"types"`
	// System marks a keyspace whose rows the node makes up when asked. It is never stored, and clients cannot change it.
	System bool `json:"-"`
	// Virtual marks a system keyspace that drivers find in system_virtual_schema rather than system_schema.
	Virtual bool `json:"-"`
}

// Replication is SimpleStrategy if Datacenters is nil, and NetworkTopologyStrategy otherwise.
type Replication struct {
	Factor      int            `json:"factor,omitempty"`
	Datacenters map[string]int `json:"datacenters"`
}

// Strategy returns the name of the keyspace's replication strategy, without its Java package, and the strategy's options.
func (k *Keyspace) Strategy() (class string, options map[string]string) {
	options = map[string]string{}
	switch {
	case k.System:
		return "LocalStrategy", options
	case k.Replication.Datacenters == nil:
		options["replication_factor"] = strconv.Itoa(k.Replication.Factor)
		return "SimpleStrategy", options
	}
	for datacenter, factor := range k.Replication.Datacenters {
		options[datacenter] = strconv.Itoa(factor)
	}
	return "NetworkTopologyStrategy", options
}

// with returns a copy of a map in which name has the given value, or none if that is nil.
func with[V any](old map[string]*V, name string, value *V) map[string]*V {
	next := make(map[string]*V, len(old)+1)
	maps.Copy(next, old)
	if next[name] = value; value == nil {
		delete(next, name)
	}
	return next
}

// WithKeyspace returns a copy of the schema in which name is this keyspace, or is absent if keyspace is nil.
func (s *Schema) WithKeyspace(name string, keyspace *Keyspace) *Schema {
	next := *s
	next.Keyspaces = with(s.Keyspaces, name, keyspace)
	return &next
}

// WithTable returns a copy of the keyspace in which name is this table, or is absent if table is nil.
func (k *Keyspace) WithTable(name string, table *Table) *Keyspace {
	next := *k
	next.Tables = with(k.Tables, name, table)
	return &next
}

// WithType returns a copy of the keyspace in which name is this user type, or is absent if userType is nil.
func (k *Keyspace) WithType(name string, userType *cqltype.Type) *Keyspace {
	next := *k
	next.Types = with(k.Types, name, userType)
	return &next
}

// Table returns a table or view by its exact name, or nil.
func (s *Schema) Table(keyspace, name string) *Table {
	if found := s.Keyspaces[keyspace]; found != nil {
		return found.Tables[name]
	}
	return nil
}

// TableByID searches the keyspace for a table or view. It returns nil if there is none.
func (k *Keyspace) TableByID(id TableID) *Table {
	for _, table := range k.Tables {
		if table.ID == id {
			return table
		}
	}
	return nil
}

// ViewsOf searches the keyspace for the views of a table, and returns them by name.
func (k *Keyspace) ViewsOf(base TableID) []*Table {
	var views []*Table
	for _, table := range k.Tables {
		if table.View != nil && table.View.Base == base {
			views = append(views, table)
		}
	}
	slices.SortFunc(views, func(a, b *Table) int { return strings.Compare(a.Name, b.Name) })
	return views
}

// Index searches the keyspace for an index and its table. It returns nils if there is none.
func (k *Keyspace) Index(name string) (*Table, *Index) {
	for _, table := range k.Tables {
		for _, index := range table.Indexes {
			if index.Name == name {
				return table, index
			}
		}
	}
	return nil, nil
}

// ByName returns the keyspaces, tables or types of a map, ordered by name.
func ByName[V any](named map[string]V) []V {
	values := make([]V, 0, len(named))
	for _, name := range slices.Sorted(maps.Keys(named)) {
		values = append(values, named[name])
	}
	return values
}
