package analytics

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/columns"
	"github.com/mantodb/manto/internal/sql/plan"
	"github.com/mantodb/manto/internal/token"
)

const (
	// maxCopySkew is how far a query's idea of the time may be from the clock by which a copy expires its rows.
	maxCopySkew = time.Minute
	// parallelBarriers bounds the tablets that one query asks at once whether they are up to date.
	parallelBarriers = 64
)

// Cache makes every node keep a column copy of its share of a table, and returns when those that are up have one.
func (e *Engine) Cache(ctx context.Context, table *schema.Table) error {
	return e.copies.SetPolicy(ctx, table, columns.Always)
}

// Uncache drops a table's column copies. None is made again until Cache.
func (e *Engine) Uncache(ctx context.Context, table *schema.Table) error {
	return e.copies.SetPolicy(ctx, table, columns.Never)
}

// freshCopy returns this node's copy of some tokens, with all that the query must see, or nil if the query should read rows.
func (x *execution) freshCopy(ctx context.Context, reference *plan.Reference, tokens columns.Ranges) (*plan.Copy, error) {
	table := reference.Table
	usable := func(source *plan.Copy) *plan.Copy {
		// The value that made a column outlandish may be gone, which only the rows can tell.
		if source == nil || slices.ContainsFunc(reference.Named(), func(i int) bool { return source.Shapes[i].IsOutlandish() }) {
			return nil
		}
		return source
	}
	source := usable(x.copies.Peek(table, tokens))
	if source == nil || x.now.Sub(x.config.Clock()).Abs() > maxCopySkew || x.copies.IsSlowerThanRows(table) {
		return nil, nil
	} else if x.planOnly {
		return source, nil
	}
	if err := x.awaitCommitted(ctx, table, tokens); err != nil {
		if x.copies.Holds(table, tokens) {
			return nil, err
		}
		return nil, nil // A tablet has just moved away.
	}
	return usable(x.copies.Fresh(ctx, table, tokens)), nil
}

// awaitCommitted waits until this node's replicas have what a read of some tokens must see.
func (x *execution) awaitCommitted(ctx context.Context, table *schema.Table, tokens columns.Ranges) error {
	// It is the reader that waits for any view that feeds the table. One token is enough for that.
	probe := &row.Read{Table: table, Range: token.Range{Start: tokens[0].End - 1, End: tokens[0].End}, Columns: []int{}, Limit: 1, Now: x.now}
	if err := x.config.Reader.Read(ctx, probe, x.level, func(*row.Row) bool { return false }); err != nil {
		return err
	}
	coordinator := x.config.Cluster.Coordinator
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelBarriers)
	for _, whole := range tokens {
		for _, span := range coordinator.Spans(table.KeyspaceID, whole) {
			group.Go(func() error { return coordinator.Barrier(ctx, table.KeyspaceID, span.Range, x.level) })
		}
	}
	return group.Wait()
}

// RegisterTables adds system_views.column_copies.
func (e *Engine) RegisterTables(tables *system.Tables) {
	tables.Register(`CREATE TABLE system_views.column_copies (
		keyspace_name text, table_name text, policy text, state text, row_count bigint, size_bytes bigint,
		pending_changes bigint, lag_ms bigint, last_error text, PRIMARY KEY (keyspace_name, table_name)
	) WITH comment = 'the column copies of this node'`, func(ctx context.Context, _ *row.Read, emit func(system.Row)) error {
		for _, status := range e.copies.Statuses(ctx) {
			shown := system.Row{
				"keyspace_name": status.Table.Keyspace, "table_name": status.Table.Name, "policy": cmp.Or(status.Policy, "automatic"),
				"state": "building", "row_count": status.Rows, "size_bytes": status.Bytes,
				"pending_changes": status.PendingChanges, "lag_ms": status.Lag.Milliseconds(),
			}
			if status.Complete {
				shown["state"] = "ready"
			}
			if status.Failure != nil {
				shown["last_error"] = status.Failure.Error()
			}
			emit(shown)
		}
		return nil
	})
}
