// Package sqlview defines and computes the views that are written in SQL.
//
// CREATE splits a SELECT into a projection, which the SQL worker runs over each batch of changed rows, and aggregates,
// which package tally keeps up to date in the receiving tablets. A definition that cannot be split so is refused.
package sqlview

import (
	"context"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/tree"
)

// Catalog keeps the schema.
type Catalog interface {
	// UpdateSchema may call change several times. Returning the same schema changes nothing.
	UpdateSchema(ctx context.Context, change func(*schema.Schema) (*schema.Schema, error)) error
}

// Engine is what views need of an analytics.Engine.
type Engine interface {
	Parse(ctx context.Context, sql string) (tree.Node, error)
	Format(ctx context.Context, statement tree.Node) (string, error)
	Describe(ctx context.Context, query *analytics.Query) (*analytics.Description, error)
	Run(ctx context.Context, query *analytics.Query, values [][]byte) (*analytics.Rows, error)
}

// Compiler turns statements into views, and views into programs.
type Compiler struct {
	Engine  Engine
	Catalog Catalog
	// Dialect holds the Macro and Rewrite that definitions may rely on.
	Dialect analytics.Session
}

// Plan plans CREATE MATERIALIZED VIEW [IF NOT EXISTS] name [TO table] [POPULATE] AS SELECT.
// It returns nil for any other text, and for a view with a PRIMARY KEY, which is CQL's.
func (c *Compiler) Plan(ctx context.Context, text string, scope statement.Scope) (statement.Statement, error) {
	tokens, err := sqltext.Read(text)
	if err != nil || !tokens.HasPrefix("create", "materialized", "view") || tokens.Index("primary") >= 0 {
		return nil, nil //nolint:nilerr // Text that is not SQL is another dialect's to refuse.
	}
	s := &create{compiler: c}
	var target *ast.Name
	cursor := tokens[3:].Cursor()
	s.ifNotExists = cursor.Accept("if", "not", "exists")
	s.name = NameAt(cursor)
	if cursor.Accept("to") {
		target = new(NameAt(cursor))
	}
	cursor.Accept("populate") // Every view starts with the rows that are already there.
	cursor.Expect("as")
	s.text = cursor.Until(";").String()
	cursor.Accept(";")
	if err := cursor.Finish(); err != nil {
		return nil, err
	}
	if s.name.Keyspace, err = scope.KeyspaceOf(s.name); err != nil {
		return nil, err
	}
	if s.parsed, err = c.Engine.Parse(ctx, s.text); err != nil {
		return nil, err
	}
	if s.base, err = baseOf(s.parsed.Child("node")); err != nil {
		return nil, err
	}
	scope.Keyspace = s.name.Keyspace
	return s, s.resolve(scope, target)
}

// NameAt reads a table's name.
func NameAt(cursor *sqltext.Cursor) ast.Name {
	name := cursor.Name()
	return ast.Name{Keyspace: name.Schema, Name: name.Name}
}

// create is a planned CREATE MATERIALIZED VIEW. Its names have keyspaces.
type create struct {
	compiler    *Compiler
	signature   statement.Signature
	name, base  ast.Name
	target      *ast.Name
	ifNotExists bool
	text        string
	parsed      tree.Node
}

func (s *create) resolve(scope statement.Scope, target *ast.Name) error {
	base, err := s.need(scope, &s.base, schema.Alter, schema.Select)
	if err != nil {
		return err
	}
	if base.Keyspace != s.name.Keyspace {
		return cqlerr.Invalidf("Cannot create a materialized view on a table in a different keyspace")
	}
	if s.target = target; target != nil {
		_, err = s.need(scope, target, schema.Modify)
	}
	return err
}

// need qualifies a table's name and asks for permissions on it.
func (s *create) need(scope statement.Scope, name *ast.Name, permissions ...schema.Permission) (*schema.Table, error) {
	table, err := scope.Table(*name)
	if err != nil {
		return nil, err
	}
	if table.System {
		return nil, refuse("%s is a system table", table)
	}
	name.Keyspace = table.Keyspace
	for _, permission := range permissions {
		s.signature.Needs = append(s.signature.Needs, schema.Access{Permission: permission, Keyspace: table.Keyspace, Table: table.Name})
	}
	return table, nil
}

func (s *create) Signature() *statement.Signature { return &s.signature }

func (s *create) Execute(ctx context.Context, req *statement.Request, out *statement.Result) error {
	if req.NoWait {
		return row.ErrWouldWait
	}
	return s.compiler.Catalog.UpdateSchema(ctx, func(current *schema.Schema) (*schema.Schema, error) {
		out.Change = nil
		if existing := current.Table(s.name.Keyspace, s.name.Name); existing != nil {
			if s.ifNotExists && existing.View != nil {
				return current, nil
			}
			refusal := cqlerr.New(cqlerr.AlreadyExists, "Cannot add already existing table %q to keyspace %q", s.name.Name, s.name.Keyspace)
			refusal.Keyspace, refusal.Name = s.name.Keyspace, s.name.Name
			return nil, refusal
		}
		view, err := s.define(ctx, current)
		if err != nil {
			return nil, err
		}
		next, err := noteTally(current.WithTable(view), view)
		if err != nil {
			return nil, err
		}
		next.LastID = uint32(view.ID)
		out.Change = &statement.SchemaChange{Kind: "CREATED", Target: "TABLE", Keyspace: view.Keyspace, Name: view.Name}
		return next, nil
	})
}

func refuse(reason string, args ...any) error {
	return cqlerr.Statef("0A000", "Cannot maintain this materialized view: "+reason, args...)
}
