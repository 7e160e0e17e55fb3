package plan

import (
	"context"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/scan"
	"github.com/mantodb/manto/internal/sql/tree"
)

// Query is a SELECT and all that gives it meaning. The engine never changes it, so it can be kept and run again.
type Query struct {
	// SQL is one SELECT (or VALUES, FROM, WITH), with markers written $1 or ?. Its tree is cached.
	SQL string
	// Tree, if set, is run in place of SQL. It comes from Engine.Parse.
	Tree    tree.Node
	Session *Session
	// ParamTypes says how the values of the markers are encoded; Run needs them all. For Describe, missing and nil entries are
	// inferred. A text value acts as a quoted literal does: it is cast to whatever the context needs.
	ParamTypes []*cqltype.Type
	// ResultTypes, if set, has an entry for each column of the result. The column is cast to that type, unless it is nil.
	ResultTypes []*cqltype.Type
}

// Session holds the settings of whoever asks.
type Session struct {
	// Schema includes the system keyspaces.
	Schema *schema.Schema
	// SearchPath lists the keyspaces in which a bare name is sought.
	SearchPath []string
	// TimeZone is an IANA name; "" is UTC.
	TimeZone string
	// Consistency is the level at which tables are read. The zero value, ANY, stands for QUORUM.
	Consistency consistency.Level
	// Role may hold only its share of the queries that can be open at once.
	Role string

	// Authorize, if set, sees every table, view and source that a query names, also through views, on every call of
	// Describe, Run and Explain. Its error refuses the query.
	Authorize func(*Relation) error
	// Resolve, if set, is asked before Schema: for a bare name first with keyspace "", and then with each keyspace of the
	// search path. Names that were not quoted arrive in lower case. It returns nil for a name that it does not know.
	Resolve func(ctx context.Context, keyspace, name string) (*Relation, error)
	// Rewrite, if set, may change the tree of the query, and of each view in it, before names are resolved.
	Rewrite func(ctx context.Context, statement tree.Node) error
	// Macro, if set, returns the expression that stands for a call of a function, with $1, $2... for its arguments, or "".
	// The name is in lower case, without a schema. The expression may hold subqueries and call other macros.
	Macro func(name string, arguments int) string
}

// Relation is what a name in a FROM clause stands for. Exactly one of Table, View and Source is set.
type Relation struct {
	Keyspace, Name string
	Table          *schema.Table
	// Reader, if set, serves Table in place of the cluster, as for a table of another cluster. Key filters reach it.
	Reader row.Reader
	View   *View
	Source scan.Source
}

// View is a named SELECT.
type View struct {
	SQL string
	// SearchPath resolves the bare names in SQL.
	SearchPath []string
	// Columns, if set, renames the columns.
	Columns []string
}
