package supervisor

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/sql/ipc"
)

// exitDelay is how long a request whose connection broke waits to learn how the worker ended.
const exitDelay = 5 * time.Second

var errFinished = errors.New("the query has ended")

// Stream is an open request. One goroutine reads it.
type Stream struct {
	ipc.Reply

	supervisor *Supervisor
	process    *process
	conn       *ipc.Conn
	id         uint64
	began      time.Time
	inputs     []*Input
	ctx        context.Context
	cancel     context.CancelCauseFunc
	batch      ipc.Batch
	// scans is held for reading by each running scan.
	scans sync.RWMutex
}

// Start sends a request and waits for its reply. Ending ctx cancels the request, which then fails with context.Cause.
// The caller closes the stream.
func (s *Supervisor) Start(ctx context.Context, request ipc.Request, inputs ...*Input) (*Stream, error) {
	request.ID, request.Inputs = s.lastID.Add(1), nil
	for _, input := range inputs {
		request.Inputs = append(request.Inputs, input.Input)
	}
	stream, err := s.send(ctx, request, inputs)
	if _, died := errors.AsType[stopped](err); died && request.Operation != ipc.Update {
		// A worker that was killed a moment ago still takes requests. This one has done nothing yet, so it goes to the next.
		return s.send(ctx, request, inputs)
	}
	return stream, err
}

func (s *Supervisor) send(ctx context.Context, request ipc.Request, inputs []*Input) (_ *Stream, err error) {
	stream := &Stream{supervisor: s, id: request.ID, began: time.Now(), inputs: inputs}
	if stream.process, err = s.running(); err != nil {
		return nil, err
	}
	stream.ctx, stream.cancel = context.WithCancelCause(ctx)
	s.streams.Store(stream.id, stream)
	if stream.conn, err = stream.process.link.Open(); err == nil {
		context.AfterFunc(stream.ctx, stream.conn.Close)
		err = stream.conn.Send(request)
	}
	if err == nil {
		err = stream.conn.Receive(&stream.Reply)
	}
	if err != nil {
		defer stream.Close()
		return nil, stream.explain(err)
	}
	return stream, nil
}

// Call makes a request that returns no rows.
func (s *Supervisor) Call(ctx context.Context, request ipc.Request, inputs ...*Input) (ipc.Reply, error) {
	stream, err := s.Start(ctx, request, inputs...)
	if err != nil {
		return ipc.Reply{}, err
	}
	defer stream.Close()
	return stream.Reply, nil
}

// Query returns all rows of a statement that the node wrote itself.
func (s *Supervisor) Query(ctx context.Context, sql string) (rows [][][]byte, err error) {
	stream, err := s.Start(ctx, ipc.Request{Operation: ipc.Select, SQL: sql})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	for {
		batch, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		cells := slices.Clone(batch).Cells()
		for range batch.Rows() {
			rows = append(rows, make([][]byte, len(stream.Columns)))
			cells.Row(rows[len(rows)-1])
		}
	}
}

// Next returns some rows, which are valid until the next call, or io.EOF after the last.
func (s *Stream) Next() (batch ipc.Batch, err error) {
	if s.batch, err = s.conn.ReceiveBatch(s.batch); err != nil && !errors.Is(err, io.EOF) {
		err = s.explain(err)
	}
	return s.batch, err
}

// explain prefers the cause of a failure to its symptom.
func (s *Stream) explain(err error) error {
	if errors.Is(err, ipc.ErrClosed) {
		select {
		case <-s.ctx.Done():
		case <-s.process.alive.Done():
			return context.Cause(s.process.alive)
		case <-time.After(exitDelay):
		}
	}
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	return err
}

// Close cancels what is left of the request, and returns when none of its inputs is being read.
func (s *Stream) Close() {
	s.cancel(errFinished)
	if _, open := s.supervisor.streams.LoadAndDelete(s.id); open {
		s.supervisor.release()
	}
	s.scans.Lock()
	defer s.scans.Unlock()
	s.inputs = nil
}
