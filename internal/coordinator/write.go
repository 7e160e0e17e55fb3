package coordinator

import (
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
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

// keptCommandBytes is the largest buffer that a finished write keeps for the next.
const keptCommandBytes = 16 << 10

// writeKind is what a write may need, and what a timeout calls it.
type writeKind uint8

const (
	idempotentWrite writeKind = iota
	// appendingWrite adds to a list. It needs no read, but must not apply twice.
	appendingWrite
	readingWrite
	conditionalWrite
)

func kindOf(w *row.Write) writeKind {
	switch {
	case w.IsIdempotent():
		return idempotentWrite
	case w.IsPlain():
		return appendingWrite
	case len(w.Conditions) == 0:
		return readingWrite
	}
	return conditionalWrite
}

// write is a command on its way to one tablet. It has no goroutine: each event calls the method that takes it further.
// Only one attempt is open at a time.
type write struct {
	coordinator *Coordinator
	place
	level   consistency.Level
	kind    writeKind
	command []byte
	// batch is set if there are several mutations, which a split may part.
	batch bool
	// id is released when the write ends, if ownsID is set.
	id     tablet.RetryID
	ownsID bool
	done   row.Completion

	retries retries
	// node has the open attempt, and holding says whether that asks it to hold the write pending.
	node    topology.NodeID
	holding bool
	// uncertain is set once an attempt may have taken effect.
	uncertain bool
}

var writes = sync.Pool{New: func() any { return new(write) }}

// Write implements row.Writer.
func (c *Coordinator) Write(ctx context.Context, w *row.Write, level consistency.Level) (row.Outcome, error) {
	done := make(outcomes, 1)
	c.Submit(w, level, done)
	select {
	case result := <-done:
		return result.outcome, result.err
	case <-ctx.Done():
		return row.Outcome{}, context.Cause(ctx)
	}
}

type writeResult struct {
	outcome row.Outcome
	err     error
}

// outcomes is a row.Completion to block on.
type outcomes chan writeResult

func (o outcomes) Complete(outcome row.Outcome, err error) { o <- writeResult{outcome, err} }

// Submit implements row.Writer. Mutations that fall in different tablets succeed or fail independently, Logged or not.
func (c *Coordinator) Submit(w *row.Write, level consistency.Level, done row.Completion) {
	if len(w.Mutations) == 0 {
		done.Complete(row.Outcome{Applied: true}, nil)
		return
	}
	first := write{coordinator: c, place: place{keyspace: w.Keyspace}, level: level, kind: kindOf(w), done: done}
	if first.kind != idempotentWrite {
		first.id, first.ownsID = c.retryIDs.take(), true
	}
	if len(w.Mutations) == 1 || !first.divide(w) {
		first.start(w.Mutations, w.Conditions)
	}
}

// start sends mutations off in a write that is like this one.
func (w *write) start(mutations []row.Mutation, conditions []row.Condition) {
	next := writes.Get().(*write)
	buffer := next.command
	*next = *w
	next.token, next.batch = mutations[0].Token(), len(mutations) > 1
	next.command = tablet.AppendWrite(buffer[:0], w.id, mutations, conditions)
	if len(next.command) > multiraft.MaxCommandBytes {
		next.finish(row.Outcome{}, cqlerr.Invalidf("Mutation of %d bytes is too large for the maximum size of %d",
			len(next.command), multiraft.MaxCommandBytes))
		return
	}
	next.attempt()
}

// divide starts a write for each tablet that the mutations fall in, and reports true, unless there is only one.
// The parts share the retry id: if the whole was applied before a split, both halves remember it.
func (w *write) divide(whole *row.Write) bool {
	tablets := w.coordinator.config.Topology().Keyspaces[w.keyspace]
	if len(tablets) < 2 {
		return false
	}
	first := tablets.Find(whole.Mutations[0].Token()).Range
	if !slices.ContainsFunc(whole.Mutations, func(m row.Mutation) bool { return !first.Contains(m.Token()) }) {
		return false
	}
	parts := map[token.Token][]row.Mutation{}
	for _, mutation := range whole.Mutations {
		end := tablets.Find(mutation.Token()).Range.End
		parts[end] = append(parts[end], mutation)
	}
	part := *w
	part.ownsID, part.done = false, &gathering{whole: *w, waiting: len(parts)}
	for _, mutations := range parts {
		part.start(mutations, nil)
	}
	return true
}

// gathering completes a write when all its parts have ended.
type gathering struct {
	whole write

	// mu guards what follows.
	mu      sync.Mutex
	waiting int
	err     error
}

func (g *gathering) Complete(_ row.Outcome, err error) {
	g.mu.Lock()
	// Unavailable tells a driver that nothing was written, so that it may try again even if the write is a counter's.
	unavailable := cqlerr.Is(err, cqlerr.Unavailable) || cqlerr.Is(err, cqlerr.Overloaded)
	if g.whole.uncertain = g.whole.uncertain || !unavailable && g.whole.kind != idempotentWrite; g.err == nil {
		g.err = err
	}
	g.waiting--
	last := g.waiting == 0
	g.mu.Unlock()
	if last {
		g.whole.batch = true
		g.whole.report(row.Outcome{Applied: g.err == nil}, g.err)
	}
}

// attempt sends the write to the leader, or without a majority to a replica that will hold it.
func (w *write) attempt() {
	c := w.coordinator
	r, err := c.router.find(w.place)
	if err == nil {
		err = r.checkAvailable(w.level)
	}
	if err != nil {
		w.retry(err)
		return
	}
	sent := request{kind: proposeRequest, place: w.place, body: w.command}
	switch w.holding = w.level.NeedsOneReplica() && !r.hasMajority(); {
	case !w.holding:
		w.node = r.leader(w.retries.attempts)
	case w.mayBeHeld():
		w.node, sent.kind = r.nearest(w.retries.attempts), holdRequest
	case w.kind == conditionalWrite:
		err = r.unavailable(consistency.Serial, majorityOf(r.tablet.Voters))
	default:
		err = r.unavailable(consistency.Quorum, majorityOf(r.tablet.Voters))
	}
	if err == nil {
		err = c.send(w.node, &sent, w)
	}
	if err != nil {
		w.retry(err)
	}
}

// mayBeHeld is false for an append that may have been applied, since a pending write gets a new retry id.
func (w *write) mayBeHeld() bool {
	return w.kind == idempotentWrite || w.kind == appendingWrite && !w.uncertain
}

// Applied implements multiraft.Completion.
func (w *write) Applied(_ uint64, result multiraft.Result) {
	if result.Err != nil {
		w.retry(result.Err)
		return
	}
	c, outcome := w.coordinator, replica.Outcome(result.Value)
	if w.retries.attempts > 0 && !w.holding {
		c.router.noteLeader(w.place, w.node)
	}
	if r, ok := w.needsConfirmation(); ok && len(r.beyondMajority(w.level)) > 0 {
		w.uncertain = true
		go func() { w.finish(outcome, c.confirm(c.ctx, w.place, w.level)) }()
		return
	}
	w.finish(outcome, nil)
}

func (w *write) needsConfirmation() (route, bool) {
	switch w.level {
	case consistency.Two, consistency.Three, consistency.All, consistency.EachQuorum:
		r, err := w.coordinator.router.find(w.place)
		return r, err == nil
	}
	return route{}, false
}

func (w *write) retry(failure error) {
	w.uncertain = w.uncertain || isUncertain(failure)
	if w.holding && w.uncertain && w.kind != idempotentWrite {
		w.finish(row.Outcome{}, failure)
		return
	}
	pause, err := w.retries.next(failure)
	if err == nil && w.coordinator.ctx.Err() != nil {
		err = errStopping
	}
	if err != nil {
		w.finish(row.Outcome{}, err)
		return
	}
	if w.batch && errors.Is(failure, tablet.ErrWrongRange) {
		var whole row.Write
		if _, err := tablet.DecodeWrite(&whole, w.command); err == nil && w.divide(&whole) {
			return
		}
	}
	time.AfterFunc(pause, w.attempt)
}

func (w *write) finish(outcome row.Outcome, err error) {
	w.report(outcome, err)
	if w.done = nil; cap(w.command) <= keptCommandBytes {
		writes.Put(w)
	}
}

func (w *write) report(outcome row.Outcome, err error) {
	if w.ownsID {
		w.coordinator.retryIDs.finish(w.id)
	}
	if err != nil {
		err = w.explain(err)
	}
	w.done.Complete(outcome, err)
}

// explain never gives an error that promises that nothing was written, once something may have been.
func (w *write) explain(err error) error {
	refused := cqlerr.Is(err, cqlerr.Unavailable) || cqlerr.Is(err, cqlerr.Overloaded) || errors.Is(err, multiraft.ErrOverloaded)
	if refused && w.uncertain || errors.Is(err, tablet.ErrStaleRetry) {
		err = errTimeout
	}
	level, writeType := w.level, "SIMPLE"
	switch {
	case w.kind == conditionalWrite:
		level, writeType = consistency.Serial, "CAS"
	case w.kind == readingWrite:
		writeType = "COUNTER"
	case w.batch:
		writeType = "UNLOGGED_BATCH"
	}
	return w.coordinator.explain(err, w.place, level, cqlerr.WriteTimeout, writeType)
}
