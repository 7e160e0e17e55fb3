package auth

import (
	"github.com/mantodb/manto/internal/schema"
)

// ResourceKind is a kind of thing that permissions are granted on. The names are stored.
type ResourceKind string

// The kinds.
const (
	AllKeyspaces ResourceKind = "keyspaces"
	OneKeyspace  ResourceKind = "keyspace"
	AllTables    ResourceKind = "tables"
	OneTable     ResourceKind = "table"
	AllRoles     ResourceKind = "roles"
	OneRole      ResourceKind = "role"
)

// Resource names keyspaces and tables by id, so that a grant follows a renamed table and dies with a dropped one.
type Resource struct {
	Kind     ResourceKind      `json:"kind"`
	Keyspace schema.KeyspaceID `json:"keyspace,omitempty"`
	Table    schema.TableID    `json:"table,omitempty"`
	Role     string            `json:"role,omitempty"`
}

// OnRole returns the resource of a role.
func OnRole(name string) Resource { return Resource{Kind: OneRole, Role: name} }

// OnData returns the resource of a table, of a keyspace if table is empty, or of all keyspaces if both are.
// If the name does not exist it returns false, with the nearest resource that would contain it.
func OnData(current *schema.Schema, keyspace, table string) (_ Resource, exists bool) {
	found := current.Keyspaces[keyspace]
	switch {
	case found == nil:
		return Resource{Kind: AllKeyspaces}, keyspace == ""
	case table == "":
		return Resource{Kind: OneKeyspace, Keyspace: found.ID}, true
	case found.Tables[table] == nil:
		return Resource{Kind: AllTables, Keyspace: found.ID}, false
	}
	return Resource{Kind: OneTable, Keyspace: found.ID, Table: found.Tables[table].ID}, true
}

// Parent returns the resource that contains r, if there is one.
func (r Resource) Parent() (Resource, bool) {
	switch r.Kind {
	case OneTable:
		return Resource{Kind: AllTables, Keyspace: r.Keyspace}, true
	case AllTables:
		return Resource{Kind: OneKeyspace, Keyspace: r.Keyspace}, true
	case OneKeyspace:
		return Resource{Kind: AllKeyspaces}, true
	case OneRole:
		return Resource{Kind: AllRoles}, true
	}
	return r, false
}

// Permissions returns those that apply to r, in the order in which Cassandra lists them.
func (r Resource) Permissions() []schema.Permission {
	all := []schema.Permission{
		schema.Create, schema.Alter, schema.Drop, schema.Select, schema.Modify, schema.Authorize, schema.Unmask, schema.SelectMasked,
	}
	if r.Kind == AllRoles || r.Kind == OneRole {
		all = []schema.Permission{schema.Create, schema.Alter, schema.Drop, schema.Authorize, schema.Describe}
	}
	if r.Kind == OneTable || r.Kind == OneRole {
		return all[1:]
	}
	return all
}

// Name returns r as Cassandra prints it, or "" if its keyspace or table has been dropped.
func (r Resource) Name(current *schema.Schema) string {
	switch r.Kind {
	case AllKeyspaces:
		return dataName("", "")
	case AllRoles:
		return "<all roles>"
	case OneRole:
		return "<role " + r.Role + ">"
	}
	for _, keyspace := range current.Keyspaces {
		switch {
		case keyspace.ID != r.Keyspace:
		case r.Kind == OneKeyspace:
			return dataName(keyspace.Name, "")
		case r.Kind == AllTables:
			return "<all tables in " + keyspace.Name + ">"
		case keyspace.TableByID(r.Table) != nil:
			return dataName(keyspace.Name, keyspace.TableByID(r.Table).Name)
		}
	}
	return ""
}

func dataName(keyspace, table string) string {
	switch {
	case keyspace == "":
		return "<all keyspaces>"
	case table == "":
		return "<keyspace " + keyspace + ">"
	}
	return "<table " + keyspace + "." + table + ">"
}
