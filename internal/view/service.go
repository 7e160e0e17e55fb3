// Package view keeps materialized views and global indexes up to date, and makes reads of them see every write.
//
// A base table's tablets queue each change to a row, and each expiry, in an outbox for every view. This package turns
// those changes into deliveries: copies of rows for a re-keyed view, and what package sqlview computes for one in SQL.
// A read of a view first has the outboxes delivered. A Service may be shared between goroutines.
package view

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/delivery"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/view/sqlview"
)

// Sink takes the rows of views whose target is a stream.
type Sink interface {
	// Send must pass on each position of a source exactly once, though it is offered again after a failure, perhaps in a
	// run of another length or on another node. rows returns, in order, the results of the positions after a given one.
	Send(ctx context.Context, program *sqlview.Program, changes delivery.Changes, rows func(after uint64) ([]sqlview.Result, error)) error
}

// Service is the row.Reader and the writer that statements use in place of the coordinator.
type Service struct {
	*delivery.Service

	cluster *cluster.Cluster
	logger  *slog.Logger
	feeders atomic.Pointer[feeders]

	// ready is closed once Run has set compiler and sink.
	ready    chan struct{}
	compiler *sqlview.Compiler
	sink     Sink
}

// New returns a service. The SQL engine reads through it, and so is given only to Run.
func New(c *cluster.Cluster, logger *slog.Logger) *Service {
	s := &Service{cluster: c, logger: logger, ready: make(chan struct{})}
	s.Service = delivery.New(c.Coordinator, c.Replicas, consumer{s}, logger)
	return s
}

// Run maintains views until ctx ends. It may be called once.
func (s *Service) Run(ctx context.Context, compiler *sqlview.Compiler, sink Sink) {
	s.compiler, s.sink = compiler, sink
	close(s.ready)
	s.Service.Run(ctx)
}

// consumer implements delivery.Consumer.
type consumer struct{ *Service }

func (c consumer) Consume(ctx context.Context, changes delivery.Changes) error {
	if changes.View.View.Query == nil {
		return c.copyRows(ctx, changes)
	}
	select {
	case <-c.ready:
		return c.compute(ctx, changes)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c consumer) Rebuild(ctx context.Context, lost *schema.Table) error {
	return c.cluster.UpdateSchema(ctx, func(current *schema.Schema) (*schema.Schema, error) {
		view := current.Resolve(lost.Ref())
		if view == nil || view.View.Generation > lost.View.Generation {
			return current, nil
		}
		next, definition := *view, *view.View
		definition.Generation++
		next.View = &definition
		return current.WithTable(&next), nil
	})
}

func (c consumer) IsDropped(id schema.KeyspaceID) bool {
	current := c.cluster.Schema()
	for _, keyspace := range current.Keyspaces {
		if keyspace.ID == id {
			return false
		}
	}
	return uint32(id) <= current.LastID
}

// omissions counts the rows of a run that a view leaves out, so that they make one line in the log.
type omissions struct {
	count int
	first error
}

func (o *omissions) note(_ int, cause error) {
	if o.count++; o.count == 1 {
		o.first = cause
	}
}

func (s *Service) report(view *schema.Table, o *omissions) {
	if o.count > 0 {
		s.logger.Warn("a view has left out rows", "view", view.String(), "rows", o.count, "cause", fmt.Sprintf("%.300v", o.first))
	}
}
