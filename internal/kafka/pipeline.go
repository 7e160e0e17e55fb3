package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/schema"
)

// retryAfter spaces the attempts of a pipeline that has failed, unless its record changes first.
const retryAfter = time.Second

// errChanged ends a session whose partitions or definition are no longer the current ones.
var errChanged = errors.New("the assignment has changed")

// halt is a failure that trying again does not mend. The pipeline keeps no note of it: each attempt finds it anew.
type halt struct{ error }

func haltf(format string, args ...any) error { return halt{fmt.Errorf(format, args...)} }

// pipeline feeds one view from this node's share of a Kafka table's partitions, in one session after another.
type pipeline struct {
	*Service
	queue, view *schema.Table
	stop        context.CancelFunc

	mu        sync.Mutex // guards the rest, and the progress of the lanes
	state     State
	lastError string
	lanes     []*lane
}

func (p *pipeline) run(ctx context.Context) {
	p.report(Starting, nil)
	for ctx.Err() == nil {
		stored := p.storedRecord()
		err := p.attempt(ctx)
		if _, halted := errors.AsType[halt](err); halted {
			p.report(Stopped, err)
		} else if errors.Is(err, errChanged) || ctx.Err() != nil {
			continue
		} else if err != nil {
			p.report(Retrying, err)
		}
		p.rest(ctx, stored)
	}
}

func (p *pipeline) storedRecord() []byte {
	return p.config.Cluster.Snapshot().Record(recordKind, recordName(p.queue))
}

func (p *pipeline) rest(ctx context.Context, stored []byte) {
	ctx, cancel := context.WithTimeout(ctx, retryAfter)
	defer cancel()
	for changed := p.config.Cluster.Changed(); ctx.Err() == nil && bytes.Equal(stored, p.storedRecord()); changed = p.config.Cluster.Changed() {
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// attempt returns nil at once if the pipeline is detached.
func (p *pipeline) attempt(ctx context.Context) (err error) {
	defer p.recoverInto(&err)
	r, err := p.recordOf(p.queue)
	if err != nil {
		return halt{err}
	}
	if r.isDetached(p.queue, p.view) {
		p.report(Detached, nil)
		return nil
	}
	s, err := p.openSession(ctx)
	if err != nil {
		return err
	}
	defer s.client.Close()
	return s.consume(ctx)
}

// recoverInto keeps a message that makes a library panic from ending the node.
func (p *pipeline) recoverInto(err *error) {
	if cause := recover(); cause != nil {
		p.config.Logger.Error("a Kafka pipeline panicked", "view", p.view.String(), "cause", cause, "stack", string(debug.Stack()))
		*err = fmt.Errorf("internal error, recorded in the node's log: %v", cause)
	}
}

// report keeps the last error until another comes, so that it can be read after a recovery.
func (p *pipeline) report(state State, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && (state != p.state || err.Error() != p.lastError) {
		p.lastError = err.Error()
		p.config.Logger.Warn("a Kafka pipeline is "+string(state), "view", p.view.String(), "error", err)
	}
	p.state = state
}
