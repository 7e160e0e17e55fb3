package balancer

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

// sweepInterval is how often the steward looks around although nothing has told it to.
const sweepInterval = 2 * time.Second

// Steward makes one node's replicas follow the metadata. It creates and deletes them, and for those that the node leads
// it puts schema changes into the log and carries out the planner's intents.
type Steward struct {
	Self     topology.NodeID
	Meta     *meta.Service
	Replicas *replica.Manager
	IsUp     func(topology.NodeID) bool
	Logger   *slog.Logger
}

// Run works until ctx ends.
func (s *Steward) Run(ctx context.Context) {
	// After a crash the local metadata may be older than what the steward has acted on before.
	for _, err := s.Meta.Latest(ctx); err != nil; _, err = s.Meta.Latest(ctx) {
		if ctx.Err() != nil {
			return
		}
	}
	tasks := newTasks(ctx, s.Logger)
	defer tasks.wait()
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		metaChanged, replicasChanged := s.Meta.Changed(), s.Replicas.Changed()
		s.sweep(s.Meta.Snapshot(), tasks)
		select {
		case <-metaChanged:
		case <-replicasChanged:
		case <-tasks.ended:
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Steward) sweep(snapshot *meta.Snapshot, tasks *tasks) {
	var unborn []*topology.Tablet
	for _, keyspace := range snapshot.Schema.Keyspaces {
		for _, tablet := range snapshot.Topology.Keyspaces[keyspace.ID] {
			if r := s.Replicas.Get(tablet.ID); r != nil {
				s.tend(r, tablet, keyspace, snapshot.KeyspaceRevision(keyspace.ID), tasks)
			} else if slices.Contains(tablet.Founders, s.Self) {
				unborn = append(unborn, tablet)
			}
		}
	}
	if len(unborn) > 0 {
		tasks.ensure(job{"create replicas", 0}, 0, func(context.Context) error { return s.create(unborn) })
	}
	if len(s.strays(snapshot)) > 0 {
		tasks.ensure(job{"delete replicas", 0}, 0, s.deleteStrays)
	}
	tasks.cancelUnwanted()
}

// create fails if the manager has passed over a tablet, so that the steward pauses while a snapshot brings that one.
func (s *Steward) create(tablets []*topology.Tablet) error {
	if err := s.Replicas.Create(tablets...); err != nil {
		return err
	}
	for _, tablet := range tablets {
		if s.Replicas.Get(tablet.ID) == nil {
			return fmt.Errorf("tablet %d has to come from a snapshot", tablet.ID)
		}
	}
	return nil
}

// tend starts what a replica needs from its leader. A schema change does not wait for a move.
func (s *Steward) tend(r *replica.Replica, tablet *topology.Tablet, keyspace *schema.Keyspace, revision uint64, tasks *tasks) {
	if !r.IsLeader() {
		return
	}
	if r.Tablet().SchemaVersion() < revision {
		tasks.ensure(job{"change schema", tablet.ID}, 0, func(ctx context.Context) error {
			return r.ApplySchema(ctx, keyspace, revision)
		})
	}
	switch {
	case tablet.Split != nil:
		tasks.ensure(job{"split", tablet.ID}, tablet.Revision, func(ctx context.Context) error { return s.split(ctx, r, tablet) })
	case tablet.Target != nil || !r.Members().IsOn(tablet.Voters):
		tasks.ensure(job{"move", tablet.ID}, tablet.Revision, func(ctx context.Context) error { return s.move(ctx, r, tablet) })
	case tablet.Leader != 0 && tablet.Leader != s.Self && s.IsUp(tablet.Leader) && isNear(r.Status(), tablet.Leader):
		tasks.ensure(job{"hand over", tablet.ID}, tablet.Revision, func(ctx context.Context) error {
			return r.TransferLeadership(ctx, tablet.Leader)
		})
	}
}

func (s *Steward) split(ctx context.Context, r *replica.Replica, tablet *topology.Tablet) error {
	if err := r.Split(ctx, tablet.Split.At, tablet.Split.Right); err != nil {
		return err
	}
	left, right := tablet.AfterSplit()
	s.Logger.Debug("split a tablet", "tablet", tablet.ID, "at", tablet.Split.At, "right", right.ID)
	return s.record(ctx, left, right)
}

func (s *Steward) move(ctx context.Context, r *replica.Replica, tablet *topology.Tablet) error {
	// The tablet's former leader may have acted on newer metadata than this node has seen.
	latest, err := s.Meta.Latest(ctx)
	if err != nil || latest.Topology.Tablets[tablet.ID] != tablet {
		return err
	}
	if err := r.ChangeMembers(ctx, topology.Members{Voters: tablet.Goal()}); err != nil || tablet.Target == nil {
		return err
	}
	s.Logger.Debug("moved a tablet", "tablet", tablet.ID, "from", tablet.Voters, "to", tablet.Target)
	return s.record(ctx, tablet.AfterMove())
}

// record stores the outcome of an intent, unless the tablet has changed meanwhile.
func (s *Steward) record(ctx context.Context, tablets ...*topology.Tablet) error {
	return s.Meta.Commit(ctx, s.Meta.Snapshot(), &meta.Change{Tablets: tablets})
}

// strays returns the local replicas for which the metadata does not list this node. One that is newer than the metadata is no stray.
func (s *Steward) strays(snapshot *meta.Snapshot) (strays []topology.TabletID) {
	for _, r := range s.Replicas.All() {
		tablet := snapshot.Topology.Tablets[r.ID()]
		if tablet == nil {
			tablet = snapshot.Topology.ParentOf(r.ID())
		}
		if (r.ID() <= snapshot.LastTablet || r.ID() >= topology.Scrap) && (tablet == nil || !tablet.Has(s.Self)) {
			strays = append(strays, r.ID())
		}
	}
	return strays
}

// deleteStrays deletes a replica only if it was there before the metadata was brought up to date, since a leader may
// send a snapshot before this node has heard that it is a member.
func (s *Steward) deleteStrays(ctx context.Context) error {
	suspects := s.strays(s.Meta.Snapshot())
	if _, err := s.Meta.Latest(ctx); err != nil {
		return err
	}
	for _, id := range suspects {
		if ctx.Err() == nil && slices.Contains(s.strays(s.Meta.Snapshot()), id) {
			s.Logger.Debug("deleting a replica", "tablet", id)
			if err := s.Replicas.Destroy(id); err != nil {
				return err
			}
		}
	}
	return nil
}
