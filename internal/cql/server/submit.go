package server

import (
	"sync"

	"github.com/mantodb/manto/internal/cql/engine"
	"github.com/mantodb/manto/internal/cql/wire"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
)

// submitted is a write that has yet to be answered.
type submitted struct {
	engine.Submission
	connection *connection
	request    wire.Header
}

var submissions = sync.Pool{New: func() any { return new(submitted) }}

func (x *exchange) submit(request wire.Header, plan *engine.Plan) error {
	// Replies to writes are sent by others, who cannot wait for a slow client; so the next request does.
	if x.unsent.Load() > maxUnsent {
		x.sender.Wait()
		x.unsent.Store(0)
	}
	s := submissions.Get().(*submitted)
	s.connection, s.request = x.connection, request
	x.inFlight.add()
	err := x.server.config.Engine.Submit(plan, &x.request, &x.write, &s.Submission, s)
	if err != nil {
		s.release()
	}
	return err
}

// Complete implements row.Completion.
func (s *submitted) Complete(outcome row.Outcome, err error) {
	err = s.Finish(outcome, err)
	unsent := s.connection.sender.Send(func(dst []byte) []byte {
		if err != nil {
			return wire.AppendError(dst, s.request, cqlerr.From(err))
		}
		return wire.AppendReply(dst, s.request, &s.Result, wire.Metadata{}, nil)
	})
	if unsent > maxUnsent {
		s.connection.unsent.Store(int64(unsent))
	}
	s.release()
}

func (s *submitted) release() {
	s.connection.inFlight.done()
	s.connection = nil
	submissions.Put(s)
}
