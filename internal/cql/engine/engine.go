// Package engine turns CQL text into plans and runs them, for every port.
//
// It is the one place where a statement is matched with its planner, checked against the caller's permissions and
// given its timestamp. An Engine may be shared between goroutines.
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/mantodb/manto/internal/activity"
	"github.com/mantodb/manto/internal/auth"
	"github.com/mantodb/manto/internal/cql/ddl"
	"github.com/mantodb/manto/internal/cql/describe"
	"github.com/mantodb/manto/internal/cql/modify"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/panics"
	"github.com/mantodb/manto/internal/row"
)

// NoTimestamp, in a request, asks the engine to stamp it.
const NoTimestamp = -1 << 63

// Config is what an Engine works with.
type Config struct {
	// Tables gives the schema and serves reads, of user and system tables alike.
	Tables  *system.Tables
	Writer  modify.Writer
	Catalog ddl.Catalog
	Cluster describe.Cluster
	// Strict refuses all that Cassandra refuses, and so turns the dialects off.
	Strict bool
	// Auth is nil when authentication is off.
	Auth     *auth.Service
	Activity *activity.Tracker
	// PreparedBytes bounds the prepared statements, or is 0 for the most that they ever take.
	PreparedBytes int
	Logger        *slog.Logger
}

// Engine plans and runs statements.
type Engine struct {
	config        Config
	planner       Planner
	hot           *activity.Hot
	dialects      []Dialect
	accelerator   Accelerator
	prepared      preparedCache
	lastTimestamp atomic.Int64
}

// New returns an Engine.
func New(config Config) *Engine {
	e := &Engine{config: config, hot: activity.NewHot(config.Tables, config.Tables.Schema)}
	e.planner, e.prepared.capacity = e.planTree, min(cmp.Or(config.PreparedBytes, maxPreparedBytes), maxPreparedBytes)
	return e
}

// Hot returns the tracker of the partitions that statements read and write most.
func (e *Engine) Hot() *activity.Hot { return e.hot }

// Scope returns what a statement is planned against at this moment.
func (e *Engine) Scope(keyspace string) statement.Scope {
	return statement.Scope{Schema: e.config.Tables.Schema(), Keyspace: keyspace, Strict: e.config.Strict}
}

// Execute runs a plan. With req.NoWait it returns row.ErrWouldWait unless the plan can finish at once.
func (e *Engine) Execute(ctx context.Context, plan *Plan, req *statement.Request, out *statement.Result) (err error) {
	if req.NoWait && !plan.mayRunInline {
		return row.ErrWouldWait
	}
	usage, started := e.usage(plan, req.Role), time.Now()
	if req.NoWait {
		if err = e.run(ctx, plan, req, out, started); !errors.Is(err, row.ErrWouldWait) {
			usage.Record(started, out.RowCount, err)
		}
		return err
	}
	ctx, running := usage.Begin(ctx)
	if err = e.run(ctx, plan, req, out, started); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	running.End(out.RowCount, err)
	if err == nil && e.config.Auth != nil {
		err = e.audit(context.WithoutCancel(ctx), usage.Shape, out.Change)
	}
	return err
}

func (e *Engine) run(ctx context.Context, plan *Plan, req *statement.Request, out *statement.Result, now time.Time) (err error) {
	defer panics.Catch(&err, e.config.Logger)
	release, err := e.admit(ctx, plan, req, now)
	if err != nil {
		return err
	}
	defer release()
	if plan.mayRunInline {
		turn, err := req.Room.TakeTurn(ctx, req.NoWait)
		if err != nil {
			return err
		}
		defer turn.End()
	}
	return plan.Statement.Execute(ctx, req, out)
}

// admit checks a request and fills in what the client left to the server.
func (e *Engine) admit(ctx context.Context, plan *Plan, req *statement.Request, now time.Time) (release func(), err error) {
	if err := checkValues(plan.Signature, req); err != nil {
		return nil, err
	}
	if req.Now.IsZero() {
		req.Now = now
	}
	if req.TimestampMicros == NoTimestamp && !plan.mayRunInline {
		req.TimestampMicros = e.timestamp(now)
	}
	if e.config.Auth == nil {
		return func() {}, nil
	}
	req.Allowed = e.config.Auth.Rights(req.Role).Allowed
	return e.config.Auth.Admit(ctx, req.Role, plan.Signature.Needs, req.NoWait)
}

func checkValues(signature *statement.Signature, req *statement.Request) error {
	if len(signature.Params) == len(req.Values) {
		return nil
	}
	return cqlerr.Invalidf("Invalid amount of bind variables: there were %d markers(?) in CQL but %d bound variables",
		len(signature.Params), len(req.Values))
}

// audit records a change to the schema, and gives a new keyspace or table to the role that made it.
func (e *Engine) audit(ctx context.Context, shape activity.Shape, change *statement.SchemaChange) error {
	if change != nil || shape.Kind == kindSchema {
		e.config.Auth.Changed(shape.Role, shape.Text)
	}
	if change == nil || change.Kind != "CREATED" || change.Target == "TYPE" {
		return nil
	}
	return e.config.Auth.Adopt(ctx, shape.Role, change.Keyspace, change.Name)
}

// timestamp returns the time in microseconds, never twice the same, so that of two writes through this node the later wins.
func (e *Engine) timestamp(now time.Time) int64 {
	for {
		last := e.lastTimestamp.Load()
		if next := max(now.UnixMicro(), last+1); e.lastTimestamp.CompareAndSwap(last, next) {
			return next
		}
	}
}
