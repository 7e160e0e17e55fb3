package coordinator

import (
	"context"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/token"
)

// ExecuteOnce is Execute for a command that is not idempotent, and so carries a retry id.
func (c *Coordinator) ExecuteOnce(
	ctx context.Context, keyspace schema.KeyspaceID, t token.Token, command func(tablet.RetryID) []byte,
) ([]byte, error) {
	id := c.retryIDs.take()
	defer c.retryIDs.finish(id)
	return c.Execute(ctx, keyspace, t, command(id))
}

// CheckAvailable refuses at once a level that the replicas of a token cannot reach now.
func (c *Coordinator) CheckAvailable(keyspace schema.KeyspaceID, t token.Token, level consistency.Level) error {
	r, err := c.router.find(place{keyspace, t})
	if err != nil {
		return err
	}
	return r.checkAvailable(level)
}

// Confirm waits until the replicas that a level names beyond a majority have applied all that is committed at a token.
func (c *Coordinator) Confirm(ctx context.Context, keyspace schema.KeyspaceID, t token.Token, level consistency.Level) error {
	at := place{keyspace, t}
	return c.explain(c.confirm(ctx, at, level), at, level, cqlerr.WriteTimeout, "BATCH")
}
