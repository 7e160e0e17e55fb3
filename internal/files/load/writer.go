package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cql/wire"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/files/dataset"
)

const (
	// batchBytes keeps a batch under the limit of strict mode.
	batchBytes      = 40 << 10
	batchesInFlight = 32
	// A batch that the cluster cannot take just now is tried again for this long.
	patience   = time.Minute
	retryPause = 250 * time.Millisecond
)

// shape is a prepared statement and the columns that it takes.
type shape struct {
	text    string
	id      []byte
	columns []int
}

// batch is a reusable request. Its calls point into its three buffers.
type batch struct {
	wire.Batch
	bytes  []byte
	values [][]byte
	unset  []bool
	// end is the number of the row after its last.
	end    int64
	answer chan error
}

// writer sends rows in batches. One goroutine fills and sends them; another takes their answers in the same order, so it always
// knows up to which row all have been written.
type writer struct {
	ctx         context.Context
	stop        context.CancelCauseFunc
	conn        *client.Conn
	table       *table
	row, static shape
	acknowledge func(rows int64)

	current    *batch
	sent, free chan *batch
	done       chan struct{}
}

func newWriter(ctx context.Context, conn *client.Conn, t *table, acknowledge func(int64)) (*writer, error) {
	w := &writer{
		conn: conn, table: t, acknowledge: acknowledge,
		sent: make(chan *batch, batchesInFlight), free: make(chan *batch, batchesInFlight), done: make(chan struct{}),
	}
	w.row.columns, w.static.columns = t.written(false), t.written(t.staticEnd > t.keySize)
	for _, s := range []*shape{&w.row, &w.static} {
		s.text = t.statement(s.columns)
		prepared, err := conn.Prepare(ctx, s.text)
		if err != nil {
			return nil, err
		}
		s.id = prepared.ID
	}
	kind := wire.Unlogged
	if t.isCounter {
		kind = wire.CounterBatch
	}
	for range batchesInFlight {
		w.free <- &batch{Batch: wire.Batch{Kind: kind, Params: wire.Params{Consistency: consistency.Quorum}}, answer: make(chan error, 1)}
	}
	w.current = <-w.free
	w.ctx, w.stop = context.WithCancelCause(ctx)
	go w.collect()
	return w, nil
}

// insert writes the values that a row has.
func (w *writer) insert(row *dataset.Row, writeTime, number int64) error {
	s := &w.row
	if w.table.isStaticOnly(row.Values) {
		s = &w.static
	}
	return w.add(s, writeTime, number, func(column int) (value []byte, unset bool) { return row.Values[column], row.Values[column] == nil })
}

// clear deletes the regular cells that a row leaves empty.
func (w *writer) clear(row *dataset.Row, writeTime, number int64) error {
	return w.add(&w.row, writeTime, number, func(column int) (value []byte, unset bool) {
		if column < w.table.keySize {
			return row.Values[column], false
		}
		return nil, column < w.table.staticEnd || row.Values[column] != nil || !row.Present[column]
	})
}

func (w *writer) add(s *shape, writeTime, number int64, valueOf func(column int) (value []byte, unset bool)) error {
	b := w.current
	first, start := len(b.values), len(b.bytes)
	for _, column := range s.columns {
		value, unset := valueOf(column)
		b.push(value, unset)
	}
	if !w.table.isCounter {
		var encoded [8]byte
		b.push(cqltype.AppendInt(encoded[:0], writeTime, 8), false)
	}
	call := wire.Call{ID: s.id, Values: b.values[first:], Unset: b.unset[first:]}
	if size := len(b.bytes) - start; size > batchBytes && len(b.Calls) > 0 {
		// A large row goes alone, since only a batch of several partitions is limited.
		if err := w.flush(); err != nil {
			return err
		}
		return w.add(s, writeTime, number, valueOf)
	}
	if b.Calls, b.end = append(b.Calls, call), number+1; len(b.bytes)+4*len(b.values) < batchBytes {
		return nil
	}
	return w.flush()
}

func (b *batch) push(value []byte, unset bool) {
	var kept []byte
	if value != nil {
		b.bytes = append(b.bytes, value...)
		if kept = b.bytes[len(b.bytes)-len(value):]; kept == nil {
			kept = []byte{}
		}
	}
	b.values, b.unset = append(b.values, kept), append(b.unset, unset)
}

func (w *writer) flush() error {
	b := w.current
	if len(b.Calls) == 0 {
		return nil
	}
	err := w.conn.StartBatch(w.ctx, &b.Batch, func(frame wire.Frame, err error) {
		if err == nil {
			err = new(wire.Reply).Decode(frame)
		}
		b.answer <- err
	})
	if err != nil {
		return cmp.Or(context.Cause(w.ctx), err)
	}
	w.sent <- b
	select {
	case w.current = <-w.free:
		return nil
	case <-w.ctx.Done():
		return context.Cause(w.ctx)
	}
}

// finish waits for what has been sent. It takes the error that ended the rows, if any.
func (w *writer) finish(err error) error {
	if err == nil {
		err = w.flush()
	}
	close(w.sent)
	<-w.done
	defer w.stop(nil)
	return cmp.Or(context.Cause(w.ctx), err)
}

func (w *writer) collect() {
	defer close(w.done)
	for b := range w.sent {
		var err error
		select {
		case err = <-b.answer:
		case <-w.ctx.Done():
			return
		}
		if err = w.retry(b.Batch, err); err != nil {
			w.stop(err)
			return
		}
		w.acknowledge(b.end)
		if cap(b.bytes) > 4*batchBytes {
			b.bytes = nil
		}
		clear(b.values)
		b.Calls, b.bytes, b.values, b.unset = b.Calls[:0], b.bytes[:0], b.values[:0], b.unset[:0]
		w.free <- b
	}
}

// retry sends a batch that has failed again, where that is safe and may help.
func (w *writer) retry(b wire.Batch, err error) error {
	for deadline := time.Now().Add(patience); err != nil; {
		refusal, _ := errors.AsType[*cqlerr.Error](err)
		switch {
		case refusal == nil || time.Now().After(deadline):
			return err
		case refusal.Code == cqlerr.Invalid && len(b.Calls) > 1: // It may be too large, and nothing of it has been written.
			return w.sendHalves(b)
		case refusal.Code == cqlerr.Unprepared:
			for _, s := range []*shape{&w.row, &w.static} {
				if _, err := w.conn.Prepare(w.ctx, s.text); err != nil {
					return fmt.Errorf("the table has changed: %w", err)
				}
			}
		case refusal.Code == cqlerr.Unavailable, refusal.Code == cqlerr.Overloaded, refusal.Code == cqlerr.WriteTimeout && w.isRepeatable():
			time.Sleep(retryPause)
		default:
			return err
		}
		_, err = w.conn.Batch(w.ctx, &b)
	}
	return nil
}

func (w *writer) sendHalves(b wire.Batch) error {
	for calls := range slices.Chunk(b.Calls, (len(b.Calls)+1)/2) {
		b.Calls = calls
		_, err := w.conn.Batch(w.ctx, &b)
		if err = w.retry(b, err); err != nil {
			return err
		}
	}
	return nil
}

// isRepeatable is false for counters, and for lists, which keep both copies if they are written twice at one time.
func (w *writer) isRepeatable() bool {
	for _, column := range w.table.columns[w.table.keySize:] {
		if kind := column.Type.Kind; kind == cqltype.KindList || kind == cqltype.KindCounter {
			return false
		}
	}
	return true
}
