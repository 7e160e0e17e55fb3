package balancer

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/topology"
)

const (
	// A job that fails pauses before it may start again, for twice as long each time.
	minPause = 20 * time.Millisecond
	maxPause = 2 * time.Second
)

// A job is one kind of work on one group.
type job struct {
	name  string
	group topology.TabletID
}

// tasks runs each job on at most one goroutine. Its owner goes over all that is to be done in rounds: it calls ensure
// for each job and then cancelUnwanted, and starts another round when a task has ended. Only the owner may use it.
type tasks struct {
	ctx     context.Context
	logger  *slog.Logger
	byJob   map[job]*task
	running sync.WaitGroup
	ended   chan struct{}
}

type task struct {
	// revision is the version of the intent for which the task was started.
	revision uint64
	wanted   bool
	cancel   context.CancelFunc
	done     chan struct{}
	// pause is how long the task waited after failing, or 0. It may be read once done is closed.
	pause time.Duration
}

func newTasks(ctx context.Context, logger *slog.Logger) *tasks {
	return &tasks{ctx: ctx, logger: logger, byJob: map[job]*task{}, ended: make(chan struct{}, 1)}
}

// ensure starts a job unless it is running. A task for another revision is cancelled, and a later round replaces it.
func (ts *tasks) ensure(j job, revision uint64, work func(context.Context) error) {
	var lastPause time.Duration
	if last := ts.byJob[j]; last != nil && !last.isDone() {
		last.wanted = last.revision == revision
		return
	} else if last != nil {
		lastPause = last.pause
	}
	ctx, cancel := context.WithCancel(ts.ctx)
	t := &task{revision: revision, wanted: true, cancel: cancel, done: make(chan struct{})}
	ts.byJob[j] = t
	ts.running.Go(func() {
		defer cancel()
		if err := work(ctx); err != nil && ctx.Err() == nil {
			t.pause = min(max(2*lastPause, minPause), maxPause)
			ts.report(j, err, lastPause < maxPause && t.pause == maxPause)
			select {
			case <-time.After(t.pause):
			case <-ctx.Done():
			}
		}
		close(t.done)
		select {
		case ts.ended <- struct{}{}:
		default:
		}
	})
}

// report warns once of a job that keeps failing. Failing for a moment is usual, as leaders change.
func (ts *tasks) report(j job, err error, persistent bool) {
	level := slog.LevelDebug
	if persistent && !errors.Is(err, meta.ErrConflict) && !errors.Is(err, multiraft.ErrNotLeader) {
		level = slog.LevelWarn
	}
	ts.logger.Log(ts.ctx, level, "cannot "+j.name+" yet", "group", j.group, "error", err)
}

// cancelUnwanted ends a round.
func (ts *tasks) cancelUnwanted() {
	for j, t := range ts.byJob {
		if !t.wanted {
			if t.cancel(); t.isDone() {
				delete(ts.byJob, j)
			}
		}
		t.wanted = false
	}
}

func (t *task) isDone() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// wait returns when all tasks have ended, as they do once the context has.
func (ts *tasks) wait() { ts.running.Wait() }
