package statement

import (
	"fmt"
	"maps"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// KeyspaceOf returns the keyspace that a name belongs to, which need not exist.
func (s Scope) KeyspaceOf(name ast.Name) (string, error) {
	switch {
	case name.Keyspace != "":
		return name.Keyspace, nil
	case s.Keyspace != "":
		return s.Keyspace, nil
	}
	return "", cqlerr.Invalidf("No keyspace has been specified. USE a keyspace, or explicitly specify keyspace.tablename%s",
		s.suggestQualified(name.Name))
}

// LookupKeyspace finds a keyspace, as USE does.
func (s Scope) LookupKeyspace(name string) (*schema.Keyspace, error) {
	if keyspace := s.Schema.Keyspaces[name]; keyspace != nil {
		return keyspace, nil
	}
	return nil, cqlerr.Invalidf("Keyspace '%s' does not exist%s", name, s.KeyspaceAdvice(name))
}

// Table finds the table or view that a statement reads or writes.
func (s Scope) Table(name ast.Name) (*schema.Table, error) {
	keyspace, err := s.KeyspaceOf(name)
	if err != nil {
		refusal := *cqlerr.From(err)
		refusal.SQLState = "42P01"
		return nil, &refusal
	}
	if table := s.Schema.Table(keyspace, name.Name); table != nil {
		return table, nil
	}
	missing := "table " + name.Name
	if s.Schema.Keyspaces[keyspace] == nil {
		missing = "keyspace " + keyspace
	}
	refusal := cqlerr.New(cqlerr.Invalid, "%s does not exist%s", missing, s.TableAdvice(keyspace, name.Name))
	refusal.SQLState = "42P01"
	return nil, refusal
}

// KeyspaceAdvice returns the end of a message about a missing keyspace: the near name, or how to create it.
func (s Scope) KeyspaceAdvice(name string) string {
	if near := cqlerr.Suggest(name, maps.Keys(s.Schema.Keyspaces)); near != "" {
		return near
	}
	return fmt.Sprintf(". Create it with: CREATE KEYSPACE %s WITH replication = "+
		"{'class': 'NetworkTopologyStrategy', 'replication_factor': 3}", cqltype.QuoteName(name))
}

// TableAdvice returns the end of a message about a missing table. It may be empty.
func (s Scope) TableAdvice(keyspace, name string) string {
	found := s.Schema.Keyspaces[keyspace]
	if found == nil {
		return s.KeyspaceAdvice(keyspace)
	}
	if near := cqlerr.Suggest(name, maps.Keys(found.Tables)); near != "" {
		return near
	}
	return s.suggestQualified(name)
}

// suggestQualified points to a table of this name in any keyspace.
func (s Scope) suggestQualified(name string) string {
	for _, keyspace := range schema.ByName(s.Schema.Keyspaces) {
		if table := keyspace.Tables[name]; table != nil {
			return fmt.Sprintf(". Did you mean %s?", table)
		}
	}
	return ""
}
