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
	weight     int
}

var submissions = sync.Pool{New: func() any { return new(submitted) }}

func (x *exchange) submit(frame wire.Frame, plan *engine.Plan) error {
	s := submissions.Get().(*submitted)
	s.connection, s.request, s.weight = x.connection, frame.Header, writeWeight+wire.RequestCopies*len(frame.Body)
	x.account.Hold(s.weight)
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
	s.connection.noteUnsent(unsent)
	s.release()
}

func (s *submitted) release() {
	s.connection.account.Hold(-s.weight)
	s.connection.inFlight.done()
	s.connection = nil
	submissions.Put(s)
}
