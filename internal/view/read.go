package view

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// MaxWait is how long a read waits for the views that it depends on to catch up. It is below the timeouts of drivers.
const MaxWait = 8 * time.Second

// feeders caches Schema.Feeders for one version of the schema.
type feeders struct {
	schema *schema.Schema
	views  map[schema.TableID][]*schema.Table
}

// feedersOf returns the views whose outboxes a read of a table must wait for, those furthest upstream first.
func (s *Service) feedersOf(table *schema.Table) []*schema.Table {
	current, cached := s.cluster.Schema(), s.feeders.Load()
	if cached == nil || cached.schema != current {
		cached = &feeders{current, current.Feeders()}
		for id, views := range cached.views {
			cached.views[id] = slices.DeleteFunc(views, func(view *schema.Table) bool { return current.BaseOf(view).IsStream() })
		}
		s.feeders.Store(cached)
	}
	return cached.views[table.ID]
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
	views := s.feedersOf(table)
	if len(views) == 0 {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, MaxWait)
	defer cancel()
	for _, view := range views {
		err := s.Flush(waiting, view)
		if err != nil && waiting.Err() != nil && ctx.Err() == nil || cqlerr.Is(err, cqlerr.WriteTimeout) || errors.Is(err, row.ErrUnknownTable) {
			return &cqlerr.Error{
				Code: cqlerr.ReadTimeout, Level: consistency.Quorum, Required: 1,
				Message: "Operation timed out - materialized view " + view.String() + " is still being built or has fallen behind. " +
					"system_views.view_backlog shows its progress on each node",
			}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Truncate implements row.Writer. It refuses to take totals away from under a view that would go on subtracting from them.
func (s *Service) Truncate(ctx context.Context, table *schema.Table) error {
	for _, view := range s.feedersOf(table) {
		if query := view.View.Query; query != nil && query.Grouped && query.Target != nil && query.Target.ID == table.ID {
			return cqlerr.Invalidf("Cannot TRUNCATE %s while materialized view %s keeps totals in it. Drop the view first", table, view)
		}
	}
	return s.Coordinator.Truncate(ctx, table)
}
