// Package ddl runs the statements that change the schema.
//
// Each is a pure function from one schema to the next, which the catalog applies by compare-and-swap. So a statement is
// checked against the schema that it changes, and not against the one that it was planned with. What Cassandra refuses
// is refused with its code and phrase.
package ddl

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

// Catalog keeps the schema of the user's keyspaces.
type Catalog interface {
	Snapshot() *meta.Snapshot
	// UpdateSchema may call change several times. Returning the same schema changes nothing.
	UpdateSchema(ctx context.Context, change func(*schema.Schema) (*schema.Schema, error)) error
}

// Plan plans an ast.SchemaStatement or an ast.Unsupported.
func Plan(parsed ast.Statement, scope statement.Scope, catalog Catalog) (statement.Statement, error) {
	if unsupported, ok := parsed.(*ast.Unsupported); ok {
		if err := refuseUnsupported(unsupported, scope); err != nil {
			return nil, err
		}
		return &planned{}, nil
	}
	change, ok := parsed.(ast.SchemaStatement)
	if !ok {
		return nil, fmt.Errorf("%T is not a schema statement", parsed)
	}
	subject, err := subjectOf(change, scope)
	if err != nil {
		return nil, err
	}
	signature := statement.Signature{Needs: []schema.Access{subject.access}}
	return &planned{parsed: change, scope: scope, catalog: catalog, signature: signature}, nil
}

type planned struct {
	// parsed is nil if there is nothing to do.
	parsed    ast.SchemaStatement
	scope     statement.Scope
	catalog   Catalog
	signature statement.Signature
}

func (p *planned) Signature() *statement.Signature { return &p.signature }

func (p *planned) Execute(ctx context.Context, req *statement.Request, out *statement.Result) error {
	if p.parsed == nil {
		return nil
	}
	if req.NoWait {
		return row.ErrWouldWait
	}
	var outcome Outcome
	err := p.catalog.UpdateSchema(ctx, func(current *schema.Schema) (_ *schema.Schema, err error) {
		scope := p.scope
		scope.Schema = current
		outcome, err = Apply(p.parsed, scope, p.catalog.Snapshot().Topology.SortedNodes(), req.Now)
		return outcome.Schema, err
	})
	if err != nil {
		return err
	}
	out.Change, out.Warnings = outcome.Change, append(out.Warnings, outcome.Warnings...)
	return nil
}

// Outcome is the effect of a statement. If there is none, Schema is the one given and Change is nil.
type Outcome struct {
	Schema   *schema.Schema
	Change   *statement.SchemaChange
	Warnings []string
}

// Apply returns what a statement makes of scope.Schema. The nodes tell which datacenters there are.
func Apply(parsed ast.SchemaStatement, scope statement.Scope, nodes []*topology.Node, now time.Time) (Outcome, error) {
	subject, err := subjectOf(parsed, scope)
	if err != nil {
		return Outcome{}, err
	}
	before := scope.Schema.Keyspaces[subject.keyspace]
	e := &edit{scope: scope, nodes: nodes, now: now, name: subject.keyspace, keyspace: before, lastID: scope.Schema.LastID}
	if err := e.apply(parsed); err != nil {
		return Outcome{}, err
	}
	if reflect.DeepEqual(before, e.keyspace) {
		return Outcome{Schema: scope.Schema, Warnings: e.warnings}, nil
	}
	next := scope.Schema.WithKeyspace(e.name, e.keyspace)
	next.LastID = e.lastID
	return Outcome{Schema: next, Change: e.change, Warnings: e.warnings}, nil
}

// edit is one statement at work. Every statement changes one keyspace.
type edit struct {
	scope statement.Scope
	nodes []*topology.Node
	now   time.Time

	name string
	// keyspace is the keyspace called name as edited so far, or nil while there is none.
	keyspace *schema.Keyspace
	lastID   uint32
	change   *statement.SchemaChange
	warnings []string
}

func (e *edit) apply(parsed ast.SchemaStatement) error {
	switch parsed := parsed.(type) {
	case *ast.CreateKeyspace:
		return e.createKeyspace(parsed)
	case *ast.AlterKeyspace:
		return e.alterKeyspace(parsed)
	case *ast.CreateTable:
		return e.createTable(parsed)
	case *ast.CreateView:
		return e.createView(parsed)
	case *ast.CreateIndex:
		return e.createIndex(parsed)
	case *ast.CreateType:
		return e.createType(parsed)
	case *ast.Alter:
		return e.alter(parsed)
	case *ast.Drop:
		return e.drop(parsed)
	}
	return fmt.Errorf("unknown schema statement %T", parsed)
}

func (e *edit) alter(s *ast.Alter) error {
	switch s.Kind {
	case ast.TypeObject:
		return e.alterType(s)
	case ast.ViewObject:
		return e.alterView(s)
	}
	return e.alterTable(s)
}

func (e *edit) drop(s *ast.Drop) error {
	switch s.Kind {
	case ast.KeyspaceObject:
		return e.dropKeyspace(s)
	case ast.TypeObject:
		return e.dropType(s)
	case ast.ViewObject:
		return e.dropView(s)
	case ast.IndexObject:
		return e.dropIndex(s)
	}
	return e.dropTable(s)
}

func (e *edit) newID() uint32 {
	e.lastID++
	return e.lastID
}

// report sets the change that answers the statement.
func (e *edit) report(kind, target, name string) {
	e.change = &statement.SchemaChange{Kind: kind, Target: target, Keyspace: e.name, Name: name}
}

func (e *edit) warn(format string, args ...any) {
	e.warnings = append(e.warnings, fmt.Sprintf(format, args...))
}

func (e *edit) put(table *schema.Table) { e.keyspace = e.keyspace.WithTable(table.Name, table) }

// table returns a table or view of the keyspace, or nil.
func (e *edit) table(name string) *schema.Table {
	if e.keyspace == nil {
		return nil
	}
	return e.keyspace.Tables[name]
}

func (e *edit) requireKeyspace() error {
	if e.keyspace == nil {
		return cqlerr.Invalidf("Keyspace '%s' doesn't exist%s", e.name, e.scope.KeyspaceAdvice(e.name))
	}
	return nil
}

// missingTable refuses a statement about a table or view that is not there, unless it said IF EXISTS.
func (e *edit) missingTable(noun, name string, ifExists bool) error {
	return unless(ifExists, cqlerr.Invalidf("%s '%s.%s' doesn't exist%s", noun, e.name, name, e.scope.TableAdvice(e.name, name)))
}

func (e *edit) alreadyExists(table string) error {
	message := fmt.Sprintf("Cannot add already existing table %q to keyspace %q", table, e.name)
	if table == "" {
		message = fmt.Sprintf("Cannot add existing keyspace %q", e.name)
	}
	return &cqlerr.Error{Code: cqlerr.AlreadyExists, Message: message, Keyspace: e.name, Name: table}
}

// unless returns a refusal that IF EXISTS or IF NOT EXISTS has not waived.
func unless(waived bool, refusal error) error {
	if waived {
		return nil
	}
	return refusal
}

var plainName = regexp.MustCompile(`^\w+$`)

func sortedKeys[V any](named map[string]V) []string { return slices.Sorted(maps.Keys(named)) }

// repeated returns the first name that occurs twice.
func repeated[T any](items []T, nameOf func(T) string) (string, bool) {
	seen := make(map[string]bool, len(items))
	for _, item := range items {
		name := nameOf(item)
		if seen[name] {
			return name, true
		}
		seen[name] = true
	}
	return "", false
}
