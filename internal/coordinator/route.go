package coordinator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

const (
	// eagerAttempts follow each other without a pause, since the first may just have picked the wrong replica.
	eagerAttempts = 3
	maxRetryPause = 64 * time.Millisecond
	// schemaAttempts are made before a table counts as unknown. Its creation may still be on its way to the replica.
	schemaAttempts = 10
)

var (
	errNoReplica = transport.NewError("no-replica", "the node holds no replica of the token")
	errStopping  = cqlerr.New(cqlerr.Overloaded, "This node is shutting down; use another")
)

// place is what a request is routed by.
type place struct {
	keyspace schema.KeyspaceID
	token    token.Token
}

// route is what this node knows of a place at one moment.
type route struct {
	router *router
	layout *topology.Topology
	tablet *topology.Tablet
	// local is nil unless this node holds a replica.
	local *replica.Replica
}

// router picks nodes.
type router struct {
	config Config

	// mu guards leaders, which has the node that last acted as each tablet's leader.
	mu      sync.RWMutex
	leaders map[topology.TabletID]topology.NodeID
}

func newRouter(config Config) *router {
	return &router{config: config, leaders: map[topology.TabletID]topology.NodeID{}}
}

func (r *router) find(at place) (route, error) {
	layout := r.config.Topology()
	tablets := layout.Keyspaces[at.keyspace]
	if len(tablets) == 0 {
		return route{}, row.ErrUnknownTable
	}
	return route{r, layout, tablets.Find(at.token), r.config.Replicas.Find(at.keyspace, at.token)}, nil
}

// noteLeader remembers a leader that took more than one attempt to find.
func (r *router) noteLeader(at place, node topology.NodeID) {
	if found, err := r.find(at); err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(r.leaders) > 2*len(found.layout.Tablets) {
			clear(r.leaders)
		}
		r.leaders[found.tablet.ID] = node
	}
}

func (r route) self() topology.NodeID { return r.router.config.Transport.Self() }

func (r route) isUp(node topology.NodeID) bool { return r.router.config.Transport.IsUp(node) }

// leader returns the likeliest leader at first, and on later attempts tries the other members in turn.
func (r route) leader(attempt int) topology.NodeID {
	if r.local != nil && attempt%2 == 0 {
		if leader := r.local.Leader(); leader != 0 && r.isUp(leader) {
			return leader
		}
		r.local.Wake()
	}
	if attempt == 0 {
		r.router.mu.RLock()
		leader := cmp.Or(r.router.leaders[r.tablet.ID], r.tablet.Leader)
		r.router.mu.RUnlock()
		if r.tablet.Has(leader) && r.isUp(leader) {
			return leader
		}
	}
	if r.local != nil {
		attempt /= 2
	}
	return r.nearest(attempt)
}

// servesLocally reports whether this node is the nearest replica.
func (r route) servesLocally() bool {
	return r.local != nil && (slices.Contains(r.tablet.Voters, r.self()) || r.local.IsLeader())
}

// nearest returns a member that is up: the nearest voter at first, and on later attempts the others in turn.
// The order is stable, so that a read finds the writes that are pending where an earlier write left them.
func (r route) nearest(attempt int) topology.NodeID {
	if attempt == 0 && r.servesLocally() {
		return r.self()
	}
	live := slices.DeleteFunc(r.tablet.All(), func(node topology.NodeID) bool { return !r.isUp(node) })
	if len(live) == 0 {
		return r.self()
	}
	slices.SortStableFunc(live, func(a, b topology.NodeID) int { return cmp.Compare(r.distance(a), r.distance(b)) })
	return live[attempt%len(live)]
}

func (r route) distance(node topology.NodeID) int {
	switch {
	case !slices.Contains(r.tablet.Voters, node):
		return 4
	case node == r.self():
		return 0
	case r.datacenter(node) != r.datacenter(r.self()):
		return 3
	case node != r.tablet.Leader:
		return 2
	}
	return 1
}

func (r route) datacenter(id topology.NodeID) string {
	if node := r.layout.Nodes[id]; node != nil {
		return node.Datacenter
	}
	return ""
}

// retries paces the attempts at one request.
type retries struct {
	attempts int
	// deadline is set at the first failure, which spares most requests a look at the clock.
	deadline time.Time
}

// errTimeout stands for the timeout of whichever kind of request it was.
var errTimeout = errors.New("out of time")

// next returns the pause before the attempt that follows a failure, or the error to give up with.
func (r *retries) next(failure error) (time.Duration, error) {
	if !isTransient(failure) && (!errors.Is(failure, row.ErrUnknownTable) || r.attempts >= schemaAttempts) {
		return 0, failure
	}
	if r.deadline.IsZero() {
		r.deadline = time.Now().Add(Timeout)
	} else if time.Now().After(r.deadline) {
		return 0, errors.Join(errTimeout, failure)
	}
	if r.attempts++; r.attempts < eagerAttempts {
		return 0, nil
	}
	return min(time.Millisecond<<min(r.attempts-eagerAttempts, 10), maxRetryPause), nil
}

// isTransient reports whether another replica, or a later attempt, may succeed.
func isTransient(err error) bool {
	return isUncertain(err) || slices.ContainsFunc([]error{
		multiraft.ErrNotLeader, multiraft.ErrBehind, multiraft.ErrStopped, tablet.ErrWrongRange, errNoReplica,
	}, func(transient error) bool { return errors.Is(err, transient) })
}

// isUncertain reports whether a command that failed may yet be applied.
func isUncertain(err error) bool {
	return errors.Is(err, multiraft.ErrOutcomeUnknown) || errors.Is(err, transport.ErrUnreachable)
}

// permanent keeps an error from being retried, because part of the answer has been passed on.
type permanent struct{ cause error }

func (p permanent) Error() string { return p.cause.Error() }

// persist calls try, with a fresh route each time, until it succeeds, fails for good, or runs out of time.
func (c *Coordinator) persist(ctx context.Context, at place, level consistency.Level, try func(r route, attempt int) error) error {
	for pace := (retries{}); ; {
		r, err := c.router.find(at)
		if err == nil {
			err = r.checkAvailable(level)
		}
		if err == nil {
			err = try(r, pace.attempts)
		}
		if err == nil {
			return nil
		}
		if final, ok := errors.AsType[permanent](err); ok {
			return final.cause
		}
		pause, err := pace.next(err)
		if err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-c.ctx.Done():
			return errStopping
		}
	}
}
