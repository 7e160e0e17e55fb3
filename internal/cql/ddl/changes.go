package ddl

import (
	"reflect"
	"slices"

	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/schema"
)

// The kinds and targets of a change, as the native protocol spells them.
const (
	created = "CREATED"
	updated = "UPDATED"
	dropped = "DROPPED"

	onKeyspace = "KEYSPACE"
	onTable    = "TABLE"
	onType     = "TYPE"
)

// Changes returns the events that tell a driver how to get from one schema to another, however far apart they are.
func Changes(before, after *schema.Schema) []statement.SchemaChange {
	var changes []statement.SchemaChange
	for _, name := range changedNames(before.Keyspaces, after.Keyspaces) {
		was, is := before.Keyspaces[name], after.Keyspaces[name]
		event := func(kind string) {
			changes = append(changes, statement.SchemaChange{Kind: kind, Target: onKeyspace, Keyspace: name})
		}
		if was != nil && (is == nil || is.ID != was.ID) {
			changes = appendContents(changes, name, was, &schema.Keyspace{})
			event(dropped)
			was = nil
		}
		switch {
		case is == nil:
			continue
		case was == nil:
			event(created)
			was = &schema.Keyspace{}
		case was.DurableWrites != is.DurableWrites || !reflect.DeepEqual(was.Replication, is.Replication):
			event(updated)
		}
		changes = appendContents(changes, name, was, is)
	}
	return changes
}

// appendContents reports types before tables, since a table may need them.
func appendContents(changes []statement.SchemaChange, keyspace string, was, is *schema.Keyspace) []statement.SchemaChange {
	add := func(target, name string, existed, exists bool) {
		kind := updated
		if !existed {
			kind = created
		} else if !exists {
			kind = dropped
		}
		changes = append(changes, statement.SchemaChange{Kind: kind, Target: target, Keyspace: keyspace, Name: name})
	}
	for _, name := range changedNames(was.Types, is.Types) {
		add(onType, name, was.Types[name] != nil, is.Types[name] != nil)
	}
	for _, name := range changedNames(was.Tables, is.Tables) {
		add(onTable, name, was.Tables[name] != nil, is.Tables[name] != nil)
	}
	return changes
}

// changedNames returns, in order, the names whose pointers differ.
func changedNames[V any](before, after map[string]*V) []string {
	var names []string
	for name, value := range before {
		if after[name] != value {
			names = append(names, name)
		}
	}
	for name := range after {
		if before[name] == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
