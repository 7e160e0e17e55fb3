// Package plan turns the tree of a user's SELECT into one that the worker may run. It does no I/O of its own.
//
// Bind authorizes the tree and resolves every name in it, which leaves a Reference for each use of a table or source. The caller
// learns from Filters what each Reference needs, chooses where its rows come from, and says so with one of its Read methods.
// DuckDB then finds no name in the statement that we did not put there.
package plan

import (
	"context"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/tree"
)

// Limits of one query, with its views and macros written out.
const (
	MaxExpansionDepth = 32
	MaxNodes          = 1_000_000
	MaxReferences     = 1000
)

// Dialect decides the names and types of a result's columns.
type Dialect uint8

// The dialects.
const (
	Postgres Dialect = iota
	CQL
	// Internal is for a fragment that another node has planned, and that must not be rewritten again.
	Internal
)

// Extensions are what a node adds to every session. Either may be nil.
type Extensions struct {
	// Keyless returns the View or Source that stands for a table without a primary key, which stores no rows.
	Keyless func(*schema.Table) *Relation
	// Macro is asked after Session.Macro.
	Macro func(name string, arguments int) string
}

// Options are what a tree is bound against.
type Options struct {
	Session *Session
	Dialect Dialect
	// Now is the one moment that now() and its like stand for.
	Now time.Time
	// Types and Values take the place of the markers. If Types is nil, the markers stay.
	Types  []*cqltype.Type
	Values [][]byte
	Extensions
	// Parse returns a tree that the caller may change.
	Parse func(ctx context.Context, sql string) (tree.Node, error)
}

// Plan is a statement whose names are resolved.
type Plan struct {
	Statement  tree.Node
	References []*Reference
	// Relations lists all that the statement names, also through views.
	Relations []*Relation
	// Markers has an entry for each marker. The entry has a name and type if a column, or LIMIT, gives the marker one.
	Markers []sqltype.Column

	options Options
	// scopes has an entry for each SELECT, inner ones first.
	scopes []*scope
	// top is nil if the statement is a set operation.
	top *scope
	// multiplies says that the statement has a product in it.
	multiplies bool
	nodes      int
	ctes       int
}

// Bind takes over a statement's tree.
func Bind(ctx context.Context, statement tree.Node, options Options) (*Plan, error) {
	p := &Plan{Statement: statement, options: options}
	err := p.prepare(ctx, statement, true)
	if err == nil {
		p.top, err = p.bindQuery(ctx, statement.Child("node"), environment{searchPath: options.Session.SearchPath})
	}
	if err != nil {
		return nil, err
	}
	// Binding goes only where it knows tables to be. This pass sees everything.
	if statement.Any(func(n tree.Node) bool { return n.Type() == "BASE_TABLE" && !n.Flag(resolvedKey) }) {
		return nil, cqlerr.Statef("0A000", "a table cannot be used in this part of a query")
	}
	statement.Walk(func(n tree.Node) bool {
		delete(n, resolvedKey)
		p.multiplies = p.multiplies || n.Text("function_name") == "*" || n.Text("function_name") == "multiply"
		return true
	})
	if options.Dialect != Internal {
		p.rewriteCasts()
	}
	for _, s := range p.scopes {
		s.adjustColumns()
		s.noteNamedColumns(s == p.top)
		p.hintMarkers(s)
		s.distributeConditions()
	}
	return p, nil
}

// prepare makes the rewrites that need no names, of the query or of a view in it.
func (p *Plan) prepare(ctx context.Context, statement tree.Node, isQuery bool) error {
	if p.options.Dialect != Internal {
		dialect := Postgres
		if isQuery {
			dialect = p.options.Dialect
		}
		nameOutputs(statement, dialect)
		statement.Walk(markSimilarTo)
		if err := p.expand(ctx, statement, 0); err != nil {
			return err
		}
		if err := p.replaceMarkers(statement, isQuery); err != nil {
			return err
		}
		if err := p.givePostgresMeanings(statement); err != nil {
			return err
		}
	}
	return statement.Rewrite(func(n tree.Node) error {
		if err := p.spend(1); err != nil {
			return err
		}
		return permit(n)
	})
}

func (p *Plan) spend(nodes int) error {
	if p.nodes += nodes; p.nodes > MaxNodes {
		return cqlerr.Statef("54001", "the query is too large: with its views and macros it has over %d parts", MaxNodes)
	}
	return nil
}

// Results completes the columns that DuckDB reports with what only the plan knows: their exact names, and the CQL types of
// those that come straight from a table. It returns the types in which the worker sends the values, and those that the client sees.
func (p *Plan) Results(reported []sqltype.Column) (sent []*cqltype.Type, columns []sqltype.Column) {
	for i, column := range reported {
		o := p.top.output(i, column.Name, len(reported))
		from, to := column.Type, column.Type
		if o.reference != nil {
			if to = o.columnType(); o.reference.verbatim[o.column] {
				from = to
			}
		}
		switch p.options.Dialect {
		case Postgres:
			to = sqltype.FromCQL(p.top.aggregateType(o.expression, to, Postgres))
		case CQL:
			to = sqltype.ToCQL(p.top.aggregateType(o.expression, to, CQL))
		}
		sent, columns = append(sent, from), append(columns, sqltype.Column{Name: exactName(column.Name), Type: to})
	}
	return sent, columns
}

// IsOrdered reports whether the statement has an ORDER BY.
func (p *Plan) IsOrdered() bool { return modifier(p.Statement.Child("node"), "ORDER_MODIFIER") != nil }

func modifier(query tree.Node, kind string) tree.Node {
	modifiers := query.Children("modifiers")
	if i := slices.IndexFunc(modifiers, func(m tree.Node) bool { return m.Type() == kind }); i >= 0 {
		return modifiers[i]
	}
	return nil
}
