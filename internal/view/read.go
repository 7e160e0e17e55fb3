package view

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/view/sqlview"
)

// MaxWait is how long a read waits for the views that it depends on to catch up. It is below the timeouts of drivers.
const MaxWait = 8 * time.Second

// feeders caches Schema.Feeders for one version of the schema.
type feeders struct {
	schema *schema.Schema
	views  map[schema.TableID][]*schema.Table
	gates  map[schema.TableID]*gate
}

// gate lets the reads of one table share their flushes: a flush serves every read that came before it began.
type gate struct {
	// turn is held for a flush, and guards succeeded, the number of the last one that did.
	turn      chan struct{}
	begun     atomic.Uint64
	succeeded uint64
}

func (g *gate) pass(ctx context.Context, flush func() error) error {
	earlier := g.begun.Load()
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if g.succeeded > earlier {
		return nil
	}
	number := g.begun.Add(1)
	err := flush()
	if err == nil {
		g.succeeded = number
	}
	return err
}

// feedersOf returns the views whose outboxes a read of a table must wait for, those furthest upstream first.
func (s *Service) feedersOf(table *schema.Table) []*schema.Table {
	return s.currentFeeders().views[table.ID]
}

func (s *Service) currentFeeders() *feeders {
	current, cached := s.cluster.Schema(), s.feeders.Load()
	if cached == nil || cached.schema != current {
		cached = &feeders{current, current.Feeders(), map[schema.TableID]*gate{}}
		for id, views := range cached.views {
			cached.views[id] = slices.DeleteFunc(views, func(view *schema.Table) bool { return current.BaseOf(view).IsStream() })
			cached.gates[id] = &gate{turn: make(chan struct{}, 1)}
		}
		s.feeders.Store(cached)
	}
	return cached
}

// Read implements row.Reader. A view, or a table that views write to, shows every write that was committed before the call.
func (s *Service) Read(ctx context.Context, read *row.Read, level consistency.Level, visit func(*row.Row) bool) error {
	table := read.Table
	if table.View != nil && table.View.HasTarget() {
		return cqlerr.Invalidf("Materialized view %s holds no rows. Read the table that it writes to, %s",
			table, s.cluster.Schema().Resolve(*table.View.Query.Target))
	}
	if len(s.feedersOf(table)) > 0 {
		if read.NoWait {
			return row.ErrWouldWait
		}
		if err := s.Await(ctx, table); err != nil {
			return err
		}
	}
	return s.Coordinator.Read(ctx, read, level, visit)
}

// Await returns once a table reflects every write that was committed, before the call, to the tables that it derives from.
// It returns at once for a table that no view writes to.
func (s *Service) Await(ctx context.Context, table *schema.Table) error {
	feeders := s.currentFeeders()
	views := feeders.views[table.ID]
	if len(views) == 0 {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, MaxWait)
	defer cancel()
	err := feeders.gates[table.ID].pass(waiting, func() error {
		for _, view := range views {
			if err := s.Flush(waiting, view); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil && waiting.Err() != nil && ctx.Err() == nil || cqlerr.Is(err, cqlerr.WriteTimeout) {
		return &cqlerr.Error{
			Code: cqlerr.ReadTimeout, Level: consistency.Quorum, Required: 1,
			Message: "Operation timed out - " + table.String() + " is still being built from its base table, or has fallen behind it. " +
				"system_views.view_backlog shows the progress on each node",
		}
	}
	return err
}

// Truncate implements row.Writer. It refuses to take totals away from under a view that would go on subtracting from them.
func (s *Service) Truncate(ctx context.Context, table *schema.Table) error {
	for _, view := range s.feedersOf(table) {
		if query := view.View.Query; query != nil && query.Grouped && query.Target != nil && query.Target.ID == table.ID {
			return cqlerr.Invalidf("Cannot TRUNCATE %s while materialized view %s keeps totals in it. Drop the view first", table, view)
		}
	}
	current := s.cluster.Schema()
	if err := s.Coordinator.Truncate(ctx, table); err != nil || sqlview.ForgetTallies(current, table) == current {
		return err
	}
	return s.cluster.UpdateSchema(ctx, func(current *schema.Schema) (*schema.Schema, error) {
		return sqlview.ForgetTallies(current, table), nil
	})
}
