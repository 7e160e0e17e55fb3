package delivery

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
)

const (
	// runBytes is how much of an outbox one run takes.
	runBytes = 1 << 20
	// restAfterFailure spaces the attempts to reach a target that is down.
	restAfterFailure = time.Second
	// A new view or generation reaches tablets one by one. A sender looks again every schemaPoll, for up to schemaPatience.
	schemaPoll     = 5 * time.Millisecond
	schemaPatience = 2 * time.Second
)

// sender works off one outbox of one replica. Two senders of one outbox, as after a change of leader, only waste effort.
type sender struct {
	*Service
	local *replica.Replica
	view  schema.TableID
	// tending is set while a goroutine runs tend. failure is that goroutine's last error.
	tending atomic.Bool
	failure atomic.Pointer[error]

	// turn is held for each step, and guards delivered.
	turn chan struct{}
	// delivered is how far the outbox has been delivered, which its Head learns only with the next trim.
	delivered uint64
}

// goal is what a view must have seen: every row of its base table, and all that is queued once those are.
type goal struct {
	// expiry is the second up to which expired cells count. position, once known, is where the outbox then ended.
	expiry     int64
	position   uint64
	known      bool
	generation uint32
}

// tend works until the outbox has nothing more to do for now.
func (s *sender) tend(ctx context.Context) {
	defer s.tending.Store(false)
	err := s.reach(ctx, &goal{expiry: time.Now().Unix()}, true)
	if err == nil || ctx.Err() != nil || !s.local.IsLeader() {
		s.failure.Store(nil)
		return
	}
	if s.failure.Swap(&err) == nil {
		name := "logged batches"
		if view := s.local.Tablet().Table(s.view); view != nil {
			name = view.String()
		}
		s.logger.Warn("an outbox cannot be delivered; trying again", "tablet", s.local.ID(), "for", name, "error", err)
	}
	select {
	case <-time.After(restAfterFailure):
	case <-ctx.Done():
	}
}

// reach takes steps until a goal is met. With trim it also removes what has been delivered.
func (s *sender) reach(ctx context.Context, g *goal, trim bool) error {
	for waited := time.Duration(0); ; {
		select {
		case s.turn <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		done, err := s.step(ctx, g, trim)
		<-s.turn
		if errors.Is(err, row.ErrUnknownTable) && waited < schemaPatience {
			waited += schemaPoll
			time.Sleep(schemaPoll)
		} else if done || err != nil && !errors.Is(err, tablet.ErrOutboxMoved) {
			return err
		}
	}
}

func (s *sender) step(ctx context.Context, g *goal, trim bool) (done bool, err error) {
	o, exists := s.local.Tablet().Outboxes()[s.view]
	if !exists && (trim || s.view == tablet.BatchLog) {
		return true, nil
	} else if !exists {
		return false, row.ErrUnknownTable
	}
	s.delivered = max(s.delivered, o.Head)
	if g.generation != o.Generation {
		g.generation, g.known = o.Generation, false
	}
	if !g.known && !o.Backfilling && o.NextExpiry > g.expiry {
		g.position, g.known = o.Tail, true
	}
	switch {
	case trim && (o.Trimmed < s.delivered || o.Dropped):
		return false, s.do(ctx, tablet.Trim, o)
	case o.Lost:
		return false, s.rebuild(ctx)
	case o.Parent != nil:
		if _, err := s.flush(ctx, s.local.Keyspace(), around(*o.Parent), s.view); err != nil {
			return false, err
		}
		return false, s.do(ctx, tablet.Adopt, o)
	case g.known && s.delivered >= g.position:
		return true, nil
	// Queuing waits while a run's worth is undelivered, so that a backfill cannot fill the outbox.
	case g.known || o.Tail-s.delivered >= runBytes:
		return false, s.send(ctx, o)
	case o.Backfilling:
		return false, s.do(ctx, tablet.Backfill, o)
	}
	return false, s.do(ctx, tablet.Expire, o)
}

func (s *sender) do(ctx context.Context, chore tablet.Chore, o tablet.Outbox) error {
	_, err := s.local.Execute(ctx, tablet.ChoreCommand(chore, s.view, o.Generation, s.delivered))
	return err
}

func (s *sender) rebuild(ctx context.Context) error {
	// The table is read first: if the outbox is lost after that, it is so in this generation or a later one.
	view := s.local.Tablet().Table(s.view)
	if view != nil && s.local.Tablet().Outboxes()[s.view].Lost {
		if err := s.consumer.Rebuild(ctx, view); err != nil {
			return err
		}
	}
	time.Sleep(schemaPoll)
	return nil
}

// send delivers the next run, or a shorter one if that makes too much.
func (s *sender) send(ctx context.Context, o tablet.Outbox) error {
	backlog, err := s.local.Tablet().ReadOutbox(s.view, s.delivered, o.Tail, runBytes)
	if err != nil {
		return err
	}
	changes := Changes{Backlog: backlog, Source: tablet.OutboxSource(tablet.ID(s.local.ID())), From: s.delivered}
	consume := s.finishBatches
	if s.view != tablet.BatchLog {
		if backlog.View.View.Generation != o.Generation {
			return tablet.ErrOutboxMoved
		}
		consume = s.consumer.Consume
	}
	for err = consume(ctx, changes); errors.Is(err, ErrTooLarge) && len(changes.Entries) > 1; err = consume(ctx, changes) {
		changes.Entries = changes.Entries[:len(changes.Entries)/2]
	}
	if errors.Is(err, ErrTooLarge) {
		s.logger.Error("a view has left out a row that is too large to deliver", "view", backlog.View.String())
		err = nil
	}
	if err == nil {
		s.delivered = changes.To()
	} else if s.local.Tablet().Outboxes()[s.view].Head > s.delivered {
		return tablet.ErrOutboxMoved
	}
	return err
}
