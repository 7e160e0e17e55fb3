package ddl

import (
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
)

// maxKeyspaceName and maxTableName are Cassandra's limits, which keep a schema portable.
const (
	maxKeyspaceName = 48
	maxTableName    = 222
)

// subject is the keyspace that a statement changes, and the permission that it takes.
type subject struct {
	keyspace string
	access   schema.Access
}

func subjectOf(parsed ast.SchemaStatement, scope statement.Scope) (subject, error) {
	name, permission, kind := target(parsed)
	keyspace, err := scope.KeyspaceOf(name)
	if err != nil {
		return subject{}, err
	}
	s := subject{keyspace, schema.Access{Permission: permission, Keyspace: keyspace}}
	switch kind {
	case ast.SchemaObject:
		s.access.Keyspace = ""
	case ast.TableObject:
		s.access.Table = name.Name
	case ast.ViewObject, ast.IndexObject:
		s.access.Permission, s.access.Table = schema.Alter, ownerOf(scope.Schema.Keyspaces[keyspace], name.Name, kind)
	}
	return s, s.check(kind)
}

// target returns the name that a statement needs a permission on, and what kind of thing that is.
func target(parsed ast.SchemaStatement) (ast.Name, schema.Permission, ast.ObjectKind) {
	switch s := parsed.(type) {
	case *ast.CreateKeyspace:
		return ast.Name{Keyspace: s.Name}, schema.Create, ast.SchemaObject
	case *ast.AlterKeyspace:
		return ast.Name{Keyspace: s.Name}, schema.Alter, ast.KeyspaceObject
	case *ast.CreateTable:
		return s.Name, schema.Create, ast.AnyObject
	case *ast.CreateType:
		return s.Name, schema.Create, ast.TypeObject
	case *ast.CreateView:
		return ast.Name{Keyspace: s.Name.Keyspace, Name: s.Base.Name}, schema.Alter, ast.TableObject
	case *ast.CreateIndex:
		return s.Table, schema.Alter, ast.TableObject
	case *ast.Alter:
		return s.Name, schema.Alter, s.Kind
	case *ast.Drop:
		return s.Name, schema.Drop, s.Kind
	}
	return ast.Name{}, "", ast.AnyObject
}

// ownerOf returns the table that a view or index belongs to, or "" if it does not exist.
func ownerOf(keyspace *schema.Keyspace, name string, kind ast.ObjectKind) string {
	if keyspace == nil {
		return ""
	}
	if table, _ := keyspace.Index(name); table != nil && kind == ast.IndexObject {
		return table.Name
	}
	if view := keyspace.Tables[name]; view != nil && view.View != nil {
		return keyspace.TableByID(view.View.Base).Name
	}
	return ""
}

func isLocalSystem(keyspace string) bool {
	return slices.Contains([]string{"system", "system_schema", "system_views", "system_virtual_schema"}, strings.ToLower(keyspace))
}

// isReplicatedSystem reports whether an operator of Cassandra would choose the keyspace's replication.
func isReplicatedSystem(keyspace string) bool {
	return slices.Contains([]string{"system_traces", "system_auth", "system_distributed"}, strings.ToLower(keyspace))
}

func errSystemKeyspace(keyspace string) error {
	return cqlerr.Invalidf("System keyspace '%s' is not user-modifiable", keyspace)
}

// check protects the names of Cassandra's system keyspaces, whether or not Manto has them all.
func (s subject) check(kind ast.ObjectKind) error {
	configures := kind == ast.SchemaObject || kind == ast.KeyspaceObject && s.access.Permission == schema.Alter
	switch {
	case isLocalSystem(s.keyspace) && (kind == ast.SchemaObject || kind == ast.IndexObject || kind == ast.ViewObject):
		return errSystemKeyspace(s.keyspace)
	case isLocalSystem(s.keyspace):
		return cqlerr.New(cqlerr.Unauthorized, "%s keyspace is not user-modifiable.", s.keyspace)
	case isReplicatedSystem(s.keyspace) && !configures:
		return cqlerr.New(cqlerr.Unauthorized, "Cannot %s <%s>", s.access.Permission, s.resource(kind))
	}
	if !plainName.MatchString(s.keyspace) {
		return cqlerr.Invalidf(`Keyspace name must not be empty and must contain alphanumeric or underscore characters only (got "%s")`,
			s.keyspace)
	}
	if len(s.keyspace) > maxKeyspaceName {
		return cqlerr.Invalidf(`Keyspace name must not be more than %d characters long (got %d characters for "%s")`,
			maxKeyspaceName, len(s.keyspace), s.keyspace)
	}
	return nil
}

func (s subject) resource(kind ast.ObjectKind) string {
	switch {
	case kind == ast.KeyspaceObject:
		return "keyspace " + s.keyspace
	case s.access.Table == "":
		return "all tables in " + s.keyspace
	}
	return "table " + s.keyspace + "." + s.access.Table
}
