package balancer

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/topology"
)

const (
	// planInterval is how often the driver plans, if the metadata does not change sooner.
	planInterval = time.Second
	// loadInterval is how often it weighs the nodes. It is long, since sizes settle slowly after tablets have moved.
	loadInterval = time.Minute
	// planPause gathers a burst of changes into one plan.
	planPause = 5 * time.Millisecond
	// catchUpPoll is how often it looks whether a future voter has caught up.
	catchUpPoll = 20 * time.Millisecond
	// nearEntries is how far a member's log may lag for it to take over as leader without a noticeable pause.
	nearEntries = 64
)

// Driver runs the planner while its node leads the metadata group, and keeps that group's members in step with the nodes.
type Driver struct {
	Meta  *meta.Service
	Host  *multiraft.Host
	Group *multiraft.Group
	// Health returns what is known of the nodes now, in a value that is the caller's.
	Health func() *Health
	Policy Policy
	Logger *slog.Logger
}

// Run works until ctx ends.
func (d *Driver) Run(ctx context.Context) {
	tasks := newTasks(ctx, d.Logger)
	defer tasks.wait()
	ticker := time.NewTicker(planInterval)
	defer ticker.Stop()
	for weighed := time.Now(); ; time.Sleep(planPause) {
		metaChanged, groupsChanged := d.Meta.Changed(), d.Host.Changed()
		var recheck <-chan time.Time
		if snapshot := d.Meta.Snapshot(); d.Group.IsLeader() && len(snapshot.Topology.Nodes) > 0 {
			health, status := d.Health(), d.Group.Status()
			health.MetaVoters = status.Members.Voters
			if waiting := d.tendGroup(snapshot, health, status, tasks); waiting {
				recheck = time.After(catchUpPoll)
			}
			health.MetaVoters = union(status.Members.Voters, status.Outgoing)
			change := Plan(snapshot, health, d.Policy)
			if change == nil && time.Since(weighed) > loadInterval {
				change, weighed = PlanLoad(snapshot, health, d.Policy), time.Now()
			}
			d.commit(ctx, snapshot, change)
		}
		tasks.cancelUnwanted()
		select {
		case <-metaChanged:
		case <-groupsChanged:
		case <-tasks.ended:
		case <-recheck:
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (d *Driver) commit(ctx context.Context, base *meta.Snapshot, change *meta.Change) {
	if change == nil {
		return
	}
	if err := d.Meta.Commit(ctx, base, change); err != nil {
		d.Logger.Debug("a plan was not carried out", "error", err)
	}
}

// tendGroup makes every node a member of the metadata group, and the right ones its voters.
// It reports whether it waits for a future voter to catch up.
func (d *Driver) tendGroup(snapshot *meta.Snapshot, health *Health, status multiraft.Status, tasks *tasks) (waiting bool) {
	all := slices.Sorted(maps.Keys(snapshot.Peers()))
	// A node becomes a voter only after it has caught up as a learner, so that a newcomer that fails holds up nobody.
	voters := MetaVoters(snapshot.Topology, health)
	newcomers := without(voters, status.Members.Voters)
	waiting = slices.ContainsFunc(newcomers, func(node topology.NodeID) bool { return !isNear(status, node) })
	if waiting || !HasMajority(voters, health.IsUp) {
		voters = status.Members.Voters
	}
	members := topology.Members{Voters: voters, Learners: without(all, voters)}
	if len(status.Outgoing) > 0 || !sameMembers(status.Members, members) {
		tasks.ensure(job{"change members", topology.MetaGroup}, 0, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, meta.UpdateTimeout)
			defer cancel()
			if latest, err := d.Meta.Latest(ctx); err != nil || latest.LastNode != snapshot.LastNode {
				return err // A leader that has not applied its whole log would drop the newest nodes.
			}
			return d.Group.ChangeMembers(ctx, members)
		})
	}
	return waiting
}

// isNear reports whether a member has nearly all of its leader's log.
func isNear(status multiraft.Status, node topology.NodeID) bool {
	return status.Match[node] > 0 && status.Match[node]+nearEntries >= status.Commit
}

func sameMembers(a, b topology.Members) bool {
	return slices.Equal(a.Voters, b.Voters) && slices.Equal(a.Learners, b.Learners)
}
