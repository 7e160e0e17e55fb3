// Package replica keeps a node's replicas. Each binds a tablet, the state machine, to its member of a Raft group.
//
// The Manager creates them, follows their splits, receives them as snapshots and deletes them. It never holds two that
// share a token. It also keeps the writes that were accepted without a majority, and has leaders propose the upkeep
// that their tablets ask for. Everything here may be shared between goroutines.
package replica

import (
	"context"
	"errors"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

// Replica is this node's copy of one tablet.
type Replica struct {
	*multiraft.Group
	manager *Manager
	tablet  *tablet.Tablet
}

// Tablet returns the replica's state.
func (r *Replica) Tablet() *tablet.Tablet { return r.tablet }

// Range returns the tokens that the replica holds. A split shrinks it at any time.
func (r *Replica) Range() token.Range { return r.tablet.Descriptor().Range }

// Keyspace returns the keyspace that the replica is part of.
func (r *Replica) Keyspace() schema.KeyspaceID { return r.tablet.Descriptor().Keyspace }

// Execute proposes a tablet command on the leader, and returns the data that it yields.
func (r *Replica) Execute(ctx context.Context, command []byte) ([]byte, error) {
	_, value, err := r.SubmitAndWait(ctx, command)
	return Data(value), err
}

// Split gives the tokens above at to a new tablet, unless that has been done. It needs the leader.
func (r *Replica) Split(ctx context.Context, at token.Token, right topology.TabletID) error {
	// A split flushes while writes wait for it, which is brief if little is left to flush.
	if err := r.manager.config.Store.Flush(); err != nil {
		return err
	}
	_, err := r.Execute(ctx, tablet.SplitCommand(at, tablet.ID(right)))
	if errors.Is(err, tablet.ErrWrongRange) && r.Range().End <= at {
		return nil
	}
	return err
}

// ApplySchema brings the tablet to a version of its keyspace, unless it has that or a later one. It needs the leader.
func (r *Replica) ApplySchema(ctx context.Context, keyspace *schema.Keyspace, version uint64) error {
	for {
		command := r.tablet.SchemaCommand(keyspace, version)
		if command == nil {
			r.manager.upkeep.wake() // A new index is built at once.
			return nil
		}
		if _, err := r.Execute(ctx, command); err != nil && !errors.Is(err, tablet.ErrStaleSchema) {
			return err
		}
	}
}

// IsReady reports whether the replica has all that a read at a level must see, with no need to call Prepare.
func (r *Replica) IsReady(level consistency.Level) bool {
	return r.IsCurrent() || level.NeedsOneReplica() && r.HasAppliedReceived()
}

// Prepare waits until the replica has all that a read at a level must see. If that takes more than about a second
// it fails with multiraft.ErrBehind, and another replica should be tried.
func (r *Replica) Prepare(ctx context.Context, level consistency.Level) error {
	switch {
	case r.IsReady(level):
		return nil
	case level.NeedsOneReplica():
		return r.CatchUp(ctx)
	case r.IsBehind():
		return multiraft.ErrBehind
	}
	return r.TryBarrier(ctx)
}

// Read visits rows, after Prepare. At the levels that need one replica it also shows the writes that are pending here.
func (r *Replica) Read(read *row.Read, level consistency.Level, visit func(*row.Row) bool) error {
	if pending := r.manager.Pending; pending.Len() > 0 && level.NeedsOneReplica() {
		if commands := pending.commands(read.Table.KeyspaceID, read.Tokens()); len(commands) > 0 {
			if read.NoWait {
				return row.ErrWouldWait
			}
			return r.tablet.ReadPending(read, commands, visit)
		}
	}
	return r.tablet.Read(read, visit)
}
