// Package analytics runs SQL queries over a cluster's live rows.
//
// An Engine has the worker parse a query, binds it (package plan), and chooses for each table where its rows come from: the row
// store, a column copy, or fragments run on other nodes. The worker does the rest, and streams the result back.
// docs/analytics.md describes what users see.
//
// An Engine may be used concurrently. Errors meant for clients are *cqlerr.Error, with a SQLSTATE.
package analytics

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/columns"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/plan"
	"github.com/mantodb/manto/internal/sql/scan"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/supervisor"
	"github.com/mantodb/manto/internal/sql/tree"
)

// The vocabulary of a query, which the planner shares.
type (
	Query    = plan.Query
	Session  = plan.Session
	Relation = plan.Relation
	View     = plan.View
	Source   = scan.Source
	Piece    = scan.Piece
	Filter   = scan.Filter
	Values   = scan.Values
)

const (
	// DefaultMemoryBytes is the cap of a worker that is given none.
	DefaultMemoryBytes = 2 << 30
	// MaxStatementBytes bounds the text of a query.
	MaxStatementBytes = 4 << 20

	treeCacheBytes = 8 << 20
	// knownShapes and knownSizes bound what is remembered of the tables that were read.
	knownShapes = 100_000
	knownSizes  = 10_000
)

// Config configures an Engine.
type Config struct {
	// Dir is the worker's own directory.
	Dir         string
	MemoryBytes int64
	// Cluster and Reader may be nil for an engine that reads only sources.
	Cluster *cluster.Cluster
	// Reader serves every table of a session's schema, system tables too.
	Reader row.Reader
	// Keyless and Macro are those of plan.Extensions.
	Keyless func(*schema.Table) *Relation
	Macro   func(name string, arguments int) string
	// Statements, if set, counts the statements that the node has run. While it grows, scans leave half of the cores alone.
	Statements func() int64
	// OnFull, if set, hears that a query was refused because too many are open.
	OnFull func()
	// Clock is time.Now if nil.
	Clock  func() time.Time
	Logger *slog.Logger
}

// Engine is a node's SQL engine.
type Engine struct {
	config    Config
	worker    *supervisor.Supervisor
	copies    *columns.Manager
	admission admission
	cursors   cursors

	trees        *cache[tree.Node]
	descriptions *cache[ipc.Reply]
	// shapes and sizes are what earlier scans found of columns and tables.
	shapes *cache[sqltype.Shape]
	sizes  *cache[int64]
	// scalars holds the names of DuckDB's scalar functions, once they have been needed.
	scalars atomic.Pointer[map[string]bool]
}

// New returns an engine. Its worker starts with the first query, or when a column copy needs work.
func New(config Config) *Engine {
	config.MemoryBytes, config.Logger = cmp.Or(config.MemoryBytes, DefaultMemoryBytes), cmp.Or(config.Logger, slog.Default())
	if config.Clock == nil {
		config.Clock = time.Now
	}
	e := &Engine{
		config: config,
		worker: supervisor.New(ipc.Settings{Dir: config.Dir, MemoryBytes: config.MemoryBytes}, config.Statements, config.Logger),
		trees:  newCache[tree.Node](treeCacheBytes), descriptions: newCache[ipc.Reply](treeCacheBytes),
		shapes: newCache[sqltype.Shape](knownShapes), sizes: newCache[int64](knownSizes),
	}
	e.admission.limit, e.admission.onFull = maxOpenQueries(config.MemoryBytes), config.OnFull
	e.cursors.limit = min(MaxCursors, e.admission.limit/4)
	if config.Cluster != nil {
		e.copies = columns.Open(columns.Config{Worker: e.worker, Cluster: config.Cluster, Clock: config.Clock, Logger: config.Logger})
		config.Cluster.Transport.HandleStream(fragmentService, e.serveFragment)
		config.Cluster.Transport.HandleCall(pageService, e.servePage)
	}
	return e
}

// Close fails all queries and ends the worker. It comes before the cluster's Close.
func (e *Engine) Close() {
	e.cursors.closeAll()
	if e.copies != nil {
		e.copies.Close()
	}
	e.worker.Close()
}

// WorkerProcessID returns the id of the worker's process, or 0 if it is not running.
func (e *Engine) WorkerProcessID() int { return e.worker.ProcessID() }

// Parse returns the tree of one SELECT, which the caller may change.
func (e *Engine) Parse(ctx context.Context, sql string) (tree.Node, error) {
	if len(sql) > MaxStatementBytes {
		return nil, cqlerr.Statef("54000", "a query of %d bytes is over the limit of %d", len(sql), MaxStatementBytes)
	} else if statement, ok := e.trees.get(sql); ok {
		return statement.Clone(), nil
	}
	reply, err := e.worker.Call(ctx, ipc.Request{Operation: ipc.Parse, SQL: sql})
	if err != nil {
		return nil, err
	}
	statement, err := tree.Decode(reply.Tree)
	if err != nil {
		return nil, cqlerr.Statef("54001", "the query is nested too deeply: %v", err)
	}
	e.trees.put(sql, statement, len(sql)+len(reply.Tree))
	return statement.Clone(), nil
}

// Format returns the SQL of a statement's tree.
func (e *Engine) Format(ctx context.Context, statement tree.Node) (string, error) {
	encoded, err := json.Marshal(statement)
	if err != nil {
		return "", err
	}
	reply, err := e.worker.Call(ctx, ipc.Request{Operation: ipc.Format, Tree: encoded})
	return reply.SQL, err
}
