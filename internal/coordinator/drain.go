package coordinator

import (
	"errors"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/topology"
)

const (
	drainInterval = 250 * time.Millisecond
	// drainWindow is how many pending writes are proposed at once.
	drainWindow = 1024
)

// drainPending proposes the writes that this node holds pending, as their tablets get a majority again.
func (c *Coordinator) drainPending() {
	ticker := time.NewTicker(drainInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-c.ctx.Done():
			return
		}
		for _, queue := range c.config.Replicas.Pending.Queues() {
			for more := true; more && c.ctx.Err() == nil; {
				var err error
				if more, err = c.drainSome(queue); err != nil {
					c.config.Logger.Error("cannot drain the pending writes", "error", err)
				}
			}
		}
	}
}

// drainSome settles the oldest writes of a queue, and reports whether it is worth going on.
func (c *Coordinator) drainSome(queue topology.TabletID) (more bool, err error) {
	pending := c.config.Replicas.Pending
	window, err := pending.Oldest(queue, drainWindow)
	if err != nil {
		return false, err
	}
	results := c.proposeHeld(window)
	var settled, aside []*replica.Held
	for i, result := range results {
		var err error
		select {
		case r := <-result:
			err = r.err
		case <-c.ctx.Done():
			return false, nil
		}
		if cqlerr.Is(err, cqlerr.Unavailable) || cqlerr.Is(err, cqlerr.WriteTimeout) || cqlerr.Is(err, cqlerr.Overloaded) {
			break
		}
		// A write to a table that has been dropped went with the table. Any other that is refused is kept.
		if settled = window[:i+1]; err != nil && !errors.Is(err, row.ErrUnknownTable) {
			c.config.Logger.Warn("set a pending write aside; see system.pending_writes", "accepted", window[i].Accepted, "cause", err)
			aside = append(aside, window[i])
		}
	}
	err = pending.Settle(queue, settled, aside)
	return err == nil && len(settled) > 0, err
}

var errPastHorizon = errors.New("it is older than its table's gc_grace_seconds, and could bring deleted data back")

// proposeHeld starts the first writes of a window, as many as can go at once.
func (c *Coordinator) proposeHeld(window []*replica.Held) (results []outcomes) {
	appending := map[place]bool{}
	for _, held := range window {
		at, done := place{held.Keyspace, held.Token}, make(outcomes, 1)
		var decoded row.Write
		_, err := tablet.DecodeWrite(&decoded, held.Command)
		w := write{coordinator: c, place: at, level: consistency.Quorum, kind: kindOf(&decoded), done: done}
		// Retries may reorder writes, which matters only to appends.
		if !c.mayDrain(at) || w.kind != idempotentWrite && appending[at] {
			break
		}
		if w.kind != idempotentWrite {
			appending[at], w.id = true, held.Retry
			w.id.Floor = window[0].Retry.Sequence
		}
		if err == nil && c.config.Clock().Add(Timeout).After(held.Horizon) {
			err = errPastHorizon
		}
		if results = append(results, done); err != nil {
			done.Complete(row.Outcome{}, err)
		} else {
			w.start(decoded.Mutations, nil)
		}
	}
	return results
}

func (c *Coordinator) mayDrain(at place) bool {
	r, err := c.router.find(at)
	if err != nil {
		// While its replica is here the keyspace may not be dropped, but newer than this node's topology.
		return c.config.Replicas.Find(at.keyspace, at.token) == nil
	}
	return r.hasMajority()
}
