package coordinator

import (
	"context"
	"errors"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/token"
)

// Execute commits a command in the tablet that holds a token, and returns the data that it yields.
// The command may be proposed more than once, so it must be idempotent. It is tablet.ErrWrongRange that sends it on
// to the other half of a split, so a command that cannot be right there either must be refused in another way.
func (c *Coordinator) Execute(ctx context.Context, keyspace schema.KeyspaceID, t token.Token, command []byte) ([]byte, error) {
	at := place{keyspace, t}
	var value []byte
	err := c.persist(ctx, at, consistency.Quorum, func(r route, attempt int) (err error) {
		node := r.leader(attempt)
		if value, err = c.call(ctx, node, request{kind: proposeRequest, place: at, body: command}); err == nil && attempt > 0 {
			c.router.noteLeader(at, node)
		}
		return err
	})
	if err != nil {
		return nil, c.explain(err, at, consistency.Quorum, cqlerr.WriteTimeout, "SIMPLE")
	}
	return replica.Data(value), nil
}

const truncateTask = "truncate"

// Truncate implements row.Writer. As in Cassandra it needs every replica, here because one that is cut off may hold
// pending writes, which would outlive it.
func (c *Coordinator) Truncate(ctx context.Context, table *schema.Table) error {
	for _, span := range c.Spans(table.KeyspaceID, token.All) {
		r, err := c.router.find(place{table.KeyspaceID, span.End})
		if err == nil {
			err = r.checkAvailable(consistency.All)
		}
		if err != nil {
			return err
		}
	}
	id := c.retryIDs.take()
	defer c.retryIDs.finish(id)
	job := Job{
		Task: truncateTask, Keyspace: table.KeyspaceID, Range: token.All, Level: consistency.Quorum, OnLeader: true,
		Request: tablet.TruncateCommand(id, table.ID),
	}
	err := c.Run(ctx, job, func(span token.Range, _ []byte) error {
		return c.confirm(ctx, place{table.KeyspaceID, span.End}, consistency.All)
	})
	if cqlerr.Is(err, cqlerr.ReadTimeout) || cqlerr.Is(err, cqlerr.Unavailable) || errors.Is(err, errTimeout) {
		return cqlerr.New(cqlerr.Truncate, "Error during truncate: some replicas did not answer, so rows may remain; run it again")
	}
	return err
}

// truncate fails if the tablet split before the command was applied, and is then repeated for each half.
// A half that has applied it knows so from its retry id.
func truncate(ctx context.Context, local *replica.Replica, span token.Range, command []byte, emit func([]byte) error) error {
	if _, err := local.Execute(ctx, command); err != nil {
		return err
	}
	if !local.Range().Contains(span.End) {
		return tablet.ErrWrongRange
	}
	return emit(nil)
}
