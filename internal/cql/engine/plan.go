package engine

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/mantodb/manto/internal/activity"
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/ddl"
	"github.com/mantodb/manto/internal/cql/describe"
	"github.com/mantodb/manto/internal/cql/modify"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/roles"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/panics"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// undefinedTable is the SQLSTATE of a name that is no table.
const undefinedTable = "42P01"

// Dialect plans text that CQL has refused. It returns a nil statement and no error for text that is not its own.
type Dialect func(ctx context.Context, text string, scope statement.Scope) (statement.Statement, error)

// AddDialect adds a dialect, to be asked after those added before it. It must be called before the engine is in use.
func (e *Engine) AddDialect(dialect Dialect) { e.dialects = append(e.dialects, dialect) }

// Planner plans a syntax tree.
type Planner func(ast.Statement, statement.Scope) (statement.Statement, error)

// Interceptor sees each tree before CQL's planners, which are next. It may change the tree or plan it itself, and must not wait.
type Interceptor func(tree ast.Statement, scope statement.Scope, next Planner) (statement.Statement, error)

// Intercept must be called before the engine is in use.
func (e *Engine) Intercept(interceptor Interceptor) {
	next := e.planner
	e.planner = func(tree ast.Statement, scope statement.Scope) (statement.Statement, error) {
		return interceptor(tree, scope, next)
	}
}

// Plan is a statement planned against one version of the schema.
type Plan struct {
	Text      string
	Statement statement.Statement
	Signature *statement.Signature
	// Tree is nil if a dialect planned the statement.
	Tree ast.Statement

	schema       *schema.Schema
	write        submittable
	mayRunInline bool
	// usage is that of the role that ran the plan last.
	usage atomic.Pointer[activity.Usage]
}

// PlanCQL plans text as CQL alone. It never waits.
func (e *Engine) PlanCQL(text, keyspace string) (*Plan, error) {
	plan, _, err := e.parseAndPlan(text, keyspace)
	return plan, err
}

// parseAndPlan returns the tree of any text that parses, even with an error.
func (e *Engine) parseAndPlan(text, keyspace string) (_ *Plan, tree ast.Statement, err error) {
	defer panics.Catch(&err, e.config.Logger)
	if tree, err = parser.Parse(text); err != nil {
		return nil, nil, err
	}
	scope := e.Scope(keyspace)
	planned, err := e.planner(tree, scope)
	if err != nil {
		return nil, tree, err
	}
	plan := &Plan{Text: text, Tree: tree, Statement: planned, Signature: planned.Signature(), schema: scope.Schema}
	plan.write, _ = planned.(submittable)
	switch tree.(type) {
	case *ast.Select, *ast.Use:
		plan.mayRunInline = true
	}
	return plan, tree, nil
}

func (e *Engine) planTree(tree ast.Statement, scope statement.Scope) (statement.Statement, error) {
	switch tree := tree.(type) {
	case *ast.Select:
		return e.planSelect(tree, scope)
	case *ast.Insert, *ast.Update, *ast.Delete, *ast.Batch:
		return modify.Plan(tree, scope, e.config.Writer)
	case *ast.Truncate:
		if planned := e.config.Tables.PlanTruncate(tree, scope); planned != nil {
			return planned, nil
		}
		return modify.Plan(tree, scope, e.config.Writer)
	case *ast.Use:
		_, err := scope.LookupKeyspace(tree.Keyspace)
		return useKeyspace(tree.Keyspace), err
	case *ast.Describe:
		return describe.Plan(tree, scope, e.config.Cluster)
	case ast.RoleStatement:
		return roles.Plan(tree, scope, e.config.Auth), nil
	}
	return ddl.Plan(tree, scope, e.config.Catalog)
}

// Plan plans text as CQL, and as one of the dialects if CQL cannot express it.
// Those may have to wait, so with noWait it returns row.ErrWouldWait instead of asking them.
func (e *Engine) Plan(ctx context.Context, text, keyspace string, noWait bool) (_ *Plan, err error) {
	plan, tree, refusal := e.parseAndPlan(text, keyspace)
	switch {
	case refusal == nil:
		return plan, nil
	case e.config.Strict || !mayBeDialect(tree, cqlerr.From(refusal)):
		return nil, refusal
	case noWait:
		return nil, row.ErrWouldWait
	}
	defer panics.Catch(&err, e.config.Logger)
	scope := e.Scope(keyspace)
	for _, dialect := range e.dialects {
		if planned, err := dialect(ctx, text, scope); err != nil {
			return nil, moreTelling(cqlerr.From(refusal), err)
		} else if planned != nil {
			return &Plan{Text: text, Statement: planned, Signature: planned.Signature(), schema: scope.Schema}, nil
		}
	}
	return nil, refusal
}

func mayBeDialect(tree ast.Statement, refusal *cqlerr.Error) bool {
	if tree == nil || refusal.TrySQL {
		return true
	}
	_, isSelect := tree.(*ast.Select)
	return isSelect && refusal.SQLState == undefinedTable // it may be a SQL view
}

// moreTelling chooses between two refusals of one text. Where Cassandra would understand the text, its code and phrase lead.
func moreTelling(asCQL *cqlerr.Error, asDialect error) error {
	other, isRefusal := errors.AsType[*cqlerr.Error](asDialect)
	switch {
	case !isRefusal || other.Code != cqlerr.Syntax && (other.Code != cqlerr.Invalid || asCQL.Code == cqlerr.Syntax):
		return asDialect
	case asCQL.SQLState == undefinedTable && (other.SQLState == undefinedTable || other.Code == cqlerr.Syntax):
		return asCQL
	}
	both := *asCQL
	both.Message += "\nAs SQL: " + other.Message
	return &both
}

type useKeyspace string

func (useKeyspace) Signature() *statement.Signature { return &statement.Signature{} }

func (u useKeyspace) Execute(_ context.Context, _ *statement.Request, out *statement.Result) error {
	out.Keyspace = string(u)
	return nil
}
