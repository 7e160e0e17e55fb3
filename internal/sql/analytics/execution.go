package analytics

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/columns"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/plan"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/supervisor"
	"github.com/mantodb/manto/internal/sql/tree"
)

// maxAttempts bounds how often a query starts again, before its first row, with wider types or other replicas.
const maxAttempts = 50

// errInterrupted ends an attempt whose rows were taken from under it.
var errInterrupted = errors.New("a replica that the query was reading has moved or failed")

// execution is one query with the values of its markers.
type execution struct {
	*Engine
	query   *Query
	dialect plan.Dialect
	values  [][]byte
	now     time.Time
	level   consistency.Level
	// share is set for a fragment, which reads only these tokens.
	share columns.Ranges
	// planOnly says that no row will be read.
	planOnly bool
	// learned holds the shapes that earlier attempts found to be needed, by shapeKey.
	learned map[string]sqltype.Shape
}

func (e *Engine) newExecution(query *Query, dialect plan.Dialect, values [][]byte) *execution {
	return &execution{
		Engine: e, query: query, dialect: dialect, values: values, now: e.config.Clock(),
		level: cmp.Or(query.Session.Consistency, consistency.Quorum), learned: map[string]sqltype.Shape{},
	}
}

// Run starts a query, and returns once it has its first rows or has ended. The query lives as long as ctx does: ending that
// cancels it, and it then fails with context.Cause. The caller closes the Rows.
func (e *Engine) Run(ctx context.Context, query *Query, values [][]byte) (*Rows, error) {
	return e.newExecution(query, plan.Postgres, values).run(ctx)
}

func (x *execution) run(ctx context.Context) (*Rows, error) {
	release, err := x.admission.admit(x.query.Session.Role)
	if err != nil {
		return nil, err
	}
	rows, err := x.persist(ctx)
	if err != nil {
		release()
		return nil, err
	}
	if rows.release = release; rows.err != nil {
		release()
	}
	return rows, nil
}

// persist makes attempts until one has its first rows. No one has seen anything of the others.
func (x *execution) persist(ctx context.Context) (rows *Rows, err error) {
	for range maxAttempts {
		if rows, err = x.attempt(ctx); !errors.Is(err, supervisor.ErrShape) && !errors.Is(err, errInterrupted) {
			break
		}
	}
	return rows, err
}

func (x *execution) attempt(ctx context.Context) (*Rows, error) {
	p, routes, err := x.plan(ctx)
	if err != nil {
		return nil, err
	}
	rows := &Rows{execution: x, routes: routes}
	if rows.stream, err = x.start(ctx, p.Finish(), routes); err == nil {
		err = rows.prepare(p)
	}
	if slices.ContainsFunc(routes, func(r *route) bool { return r.copy != nil && !x.copies.IsIntact(r.reference.Table, r.copy) }) {
		err = errInterrupted
	}
	if err == nil {
		if rows.fetch(); rows.err == nil || errors.Is(rows.err, io.EOF) {
			return rows, nil
		}
		err = rows.err
	}
	rows.Close()
	return nil, err
}

// plan binds the query and chooses where each table's rows come from.
func (x *execution) plan(ctx context.Context) (*plan.Plan, []*route, error) {
	if len(x.values) != len(x.query.ParamTypes) {
		return nil, nil, cqlerr.Statef("08P01", "%d values were given for %d markers", len(x.values), len(x.query.ParamTypes))
	}
	p, err := x.bind(ctx, append([]*cqltype.Type{}, x.query.ParamTypes...), x.values)
	if err != nil {
		return nil, nil, err
	}
	var routes []*route
	for _, reference := range p.References {
		routes = append(routes, &route{reference: reference})
	}
	for i, r := range routes {
		if err := x.route(ctx, p, r, len(inputsOf(routes[:i]))); err != nil {
			return nil, nil, err
		}
	}
	return p, routes, nil
}

func (x *execution) bind(ctx context.Context, types []*cqltype.Type, values [][]byte) (p *plan.Plan, err error) {
	statement := x.query.Tree.Clone()
	if statement == nil {
		if statement, err = x.Parse(ctx, x.query.SQL); err != nil {
			return nil, err
		}
	}
	return plan.Bind(ctx, statement, plan.Options{
		Session: x.query.Session, Dialect: x.dialect, Now: x.now, Types: types, Values: values, Parse: x.Parse,
		Extensions: plan.Extensions{Keyless: x.config.Keyless, Macro: x.config.Macro},
	})
}

// results is Plan.Results with the types that the query asks for.
func (x *execution) results(p *plan.Plan, reported []sqltype.Column) ([]*cqltype.Type, []sqltype.Column, error) {
	sent, columns := p.Results(reported)
	if wanted := x.query.ResultTypes; wanted != nil && len(wanted) != len(columns) {
		return nil, nil, cqlerr.Statef("42601", "the query returns %d columns where %d are expected", len(columns), len(wanted))
	}
	for i, wanted := range x.query.ResultTypes {
		columns[i].Type = cmp.Or(wanted, columns[i].Type)
	}
	return sent, columns, nil
}

// start sends the worker a statement, which reads the given routes.
func (x *execution) start(ctx context.Context, statement tree.Node, routes []*route) (*supervisor.Stream, error) {
	request, err := x.request(ipc.Select, statement, routes)
	if err != nil {
		return nil, err
	}
	return x.worker.Start(ctx, request, inputsOf(routes)...)
}

func (x *execution) request(operation ipc.Operation, statement tree.Node, routes []*route) (request ipc.Request, err error) {
	request.Operation = operation
	if zone := x.query.Session.TimeZone; zone != "UTC" {
		request.TimeZone = zone
	}
	for _, r := range routes {
		if r.copy != nil {
			request.CopyRows = max(request.CopyRows, x.estimateRows(r))
		}
	}
	for _, input := range inputsOf(routes) {
		request.Inputs = append(request.Inputs, input.Input)
	}
	request.Tree, err = json.Marshal(statement)
	return request, err
}

// check has DuckDB bind a plan without running it.
func (x *execution) check(ctx context.Context, p *plan.Plan, routes []*route) (ipc.Reply, error) {
	request, err := x.request(ipc.Describe, p.Finish(), routes)
	if err != nil {
		return ipc.Reply{}, err
	}
	key := request.Key()
	reply, known := x.descriptions.get(key)
	if !known {
		if reply, err = x.worker.Call(ctx, request, inputsOf(routes)...); err != nil {
			return reply, err
		}
		x.descriptions.put(key, reply, len(key))
	}
	reply.Columns = slices.Clone(reply.Columns)
	return reply, nil
}

// evaluate is a plan.Evaluator.
func (x *execution) evaluate(ctx context.Context, statement tree.Node) ([]sqltype.Column, [][]byte, error) {
	stream, err := x.start(ctx, statement, nil)
	if err != nil {
		return nil, nil, err
	}
	defer stream.Close()
	batch, err := stream.Next()
	if err != nil {
		return nil, nil, err
	}
	cells, values := batch.Cells(), make([][]byte, len(stream.Columns))
	cells.Row(values)
	return stream.Columns, values, nil
}
