package activity

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/cqlerr"
)

// Run is an execution under way. Statements that finish without waiting are only recorded, and never listed.
type Run struct {
	ID int64 `json:"id"`
	Shape
	Started time.Time `json:"started"`

	usage  *Usage
	cancel context.CancelCauseFunc
}

type running struct {
	mu     sync.Mutex
	byID   map[int64]*Run
	lastID int64
}

// Begin lists an execution until its End. The context that it returns ends if someone cancels the execution.
func (u *Usage) Begin(ctx context.Context) (context.Context, *Run) {
	run := &Run{Shape: u.Shape, Started: time.Now(), usage: u}
	ctx, run.cancel = context.WithCancelCause(ctx)
	all := &u.tracker.running
	all.mu.Lock()
	defer all.mu.Unlock()
	all.lastID++
	run.ID, all.byID[all.lastID] = all.lastID, run
	return ctx, run
}

// End records the execution and ends its context.
func (r *Run) End(rows int, err error) {
	r.cancel(nil)
	r.usage.Record(r.Started, rows, err)
	all := &r.usage.tracker.running
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byID, r.ID)
}

// Cancel asks the execution to stop, naming who asked in its error.
func (r *Run) Cancel(by string) {
	r.cancel(cqlerr.Statef("57014", "The statement was cancelled by %s", cmp.Or(by, "another client")))
}

// Running returns the executions under way, oldest first.
func (t *Tracker) Running() []*Run {
	t.running.mu.Lock()
	defer t.running.mu.Unlock()
	return slices.SortedFunc(maps.Values(t.running.byID), func(a, b *Run) int { return cmp.Compare(a.ID, b.ID) })
}
