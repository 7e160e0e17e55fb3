package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/topology"
)

// requirement is a number of replicas out of some.
type requirement struct {
	count int
	among []topology.NodeID
}

func majorityOf(nodes []topology.NodeID) requirement { return requirement{len(nodes)/2 + 1, nodes} }

// met counts the nodes that pass a test.
func (q requirement) met(passes func(topology.NodeID) bool) (count int, met bool) {
	for _, node := range q.among {
		if passes(node) {
			count++
		}
	}
	return count, count >= q.count
}

// beyondMajority returns what a level asks for that a commit does not prove.
func (r route) beyondMajority(level consistency.Level) (extra []requirement) {
	voters := r.tablet.Voters
	switch level {
	case consistency.Two, consistency.Three:
		if count := int(level); count > majorityOf(voters).count {
			return []requirement{{count, voters}}
		}
	case consistency.All:
		if len(voters) > majorityOf(voters).count {
			return []requirement{{len(voters), voters}}
		}
	case consistency.EachQuorum:
		datacenters := map[string][]topology.NodeID{}
		for _, node := range voters {
			datacenters[r.datacenter(node)] = append(datacenters[r.datacenter(node)], node)
		}
		if len(datacenters) > 1 {
			for _, nodes := range datacenters {
				extra = append(extra, majorityOf(nodes))
			}
		}
	}
	return extra
}

// hasMajority is generous, because during a move the topology cannot tell whether the old voters or the new decide.
func (r route) hasMajority() bool {
	if r.local != nil && r.local.IsLeader() {
		return r.local.HasLiveMajority()
	}
	_, met := majorityOf(r.tablet.Voters).met(r.isUp)
	if !met && r.tablet.Target != nil {
		_, met = majorityOf(r.tablet.Target).met(r.isUp)
	}
	return met
}

// checkAvailable fails at once if the replicas that are up cannot meet a level.
func (r route) checkAvailable(level consistency.Level) error {
	if level.NeedsOneReplica() {
		if r.local == nil && !slices.ContainsFunc(r.tablet.All(), r.isUp) {
			return r.unavailable(level, requirement{1, r.tablet.Voters})
		}
		return nil
	}
	for _, needed := range r.beyondMajority(level) {
		if _, met := needed.met(r.isUp); !met {
			return r.unavailable(level, needed)
		}
	}
	if !r.hasMajority() {
		return r.unavailable(level, majorityOf(r.tablet.Voters))
	}
	return nil
}

func (r route) unavailable(level consistency.Level, needed requirement) error {
	alive, _ := needed.met(r.isUp)
	alive = min(alive, needed.count-1)
	return &cqlerr.Error{
		Code: cqlerr.Unavailable, Level: level, Required: needed.count, Available: alive,
		Message: fmt.Sprintf("Cannot achieve consistency level %s: it takes %d of the replicas, and %d can be reached",
			level, needed.count, alive),
	}
}

// confirm waits until the replicas that a level names have applied what is committed at a place.
func (c *Coordinator) confirm(ctx context.Context, at place, level consistency.Level) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	confirmed := map[topology.NodeID]bool{}
	return c.persist(ctx, at, level, func(r route, _ int) error {
		type answer struct {
			node topology.NodeID
			err  error
		}
		requirements := r.beyondMajority(level)
		answers, asked := make(chan answer, len(r.tablet.Voters)), 0
		for _, node := range r.tablet.Voters {
			if len(requirements) > 0 && !confirmed[node] && r.isUp(node) {
				asked++
				go func() {
					_, err := c.call(ctx, node, request{kind: barrierRequest, place: at})
					answers <- answer{node, err}
				}()
			}
		}
		for ; slices.ContainsFunc(requirements, func(needed requirement) bool {
			_, met := needed.met(func(node topology.NodeID) bool { return confirmed[node] })
			return !met
		}); asked-- {
			if asked == 0 {
				return multiraft.ErrBehind
			}
			a := <-answers
			confirmed[a.node] = a.err == nil
		}
		return nil
	})
}

// explain turns a failure of replication into the error that clients know. code is the timeout of the request's kind.
func (c *Coordinator) explain(err error, at place, level consistency.Level, code cqlerr.Code, writeType string) error {
	if errors.Is(err, multiraft.ErrOverloaded) {
		return cqlerr.New(cqlerr.Overloaded, "Too many writes are waiting for the log; slow down and try again")
	}
	if !errors.Is(err, errTimeout) && !isTransient(err) {
		return err
	}
	c.config.Logger.Debug("a request timed out", "keyspace", at.keyspace, "token", at.token, "error", err)
	required := 1
	if r, err := c.router.find(at); err == nil && !level.NeedsOneReplica() {
		required = majorityOf(r.tablet.Voters).count
		for _, needed := range r.beyondMajority(level) {
			required = max(required, needed.count)
		}
	}
	message := "Operation timed out - received only 0 responses."
	if code == cqlerr.WriteTimeout {
		message += " The write may or may not have been applied."
	}
	return &cqlerr.Error{Code: code, Message: message, Level: level, Required: required, WriteType: writeType}
}
