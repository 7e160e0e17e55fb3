package engine

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/activity"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/panics"
	"github.com/mantodb/manto/internal/row"
)

const oversizedWarning = "Writing large partition: it has over 100 MB. `manto advise KEYSPACE.TABLE` recommends a key that keeps partitions small"

// submittable is a statement that amounts to one row.Write.
type submittable interface {
	Fill(req *statement.Request, write *row.Write, out *statement.Result) error
	Answer(outcome row.Outcome, out *statement.Result) error
}

// IsWrite reports whether Submit can run the plan without a goroutine.
func (p *Plan) IsWrite() bool { return p.write != nil }

// Submission is a write on its way through the log. It stands in for a goroutine that would wait for the outcome,
// and may be reused after Finish.
type Submission struct {
	Result statement.Result

	write   submittable
	usage   *activity.Usage
	started time.Time
	release func()
	logger  *slog.Logger
}

// Submit starts a write without waiting, with scratch as its buffer. Unless it fails, done is called once and must call
// s.Finish. It returns row.ErrWouldWait for a request that has to go through Execute.
func (e *Engine) Submit(plan *Plan, req *statement.Request, scratch *row.Write, s *Submission, done row.Completion) (err error) {
	defer panics.Catch(&err, e.config.Logger)
	s.Result.Reset()
	s.write, s.usage, s.started, s.logger = plan.write, e.usage(plan, req.Role), time.Now(), e.config.Logger
	if s.release, err = e.admit(context.Background(), plan, req, s.started); err != nil {
		return err
	}
	if plan.write == nil {
		go e.runApart(plan, detached(*req), done)
		return nil
	}
	scratch.Reset()
	if err := plan.write.Fill(req, scratch, &s.Result); err != nil {
		s.release()
		return err
	}
	if e.hot.NoteWrite(scratch) {
		s.Result.Warnings = append(s.Result.Warnings, oversizedWarning)
	}
	e.config.Writer.Submit(scratch, req.Consistency, done)
	return nil
}

// runApart serves a write that is not to a table, such as an INSERT into Kafka.
func (e *Engine) runApart(plan *Plan, req *statement.Request, done row.Completion) {
	var err error
	defer func() { done.Complete(row.Outcome{Applied: true}, err) }()
	defer panics.Catch(&err, e.config.Logger)
	err = plan.Statement.Execute(context.Background(), req, new(statement.Result))
}

// detached returns a request that no longer shares memory with its caller.
func detached(req statement.Request) *statement.Request {
	req.Values, req.Unset, req.NoWait, req.Room = slices.Clone(req.Values), slices.Clone(req.Unset), false, nil
	for i, value := range req.Values {
		req.Values[i] = slices.Clone(value)
	}
	return &req
}

// Finish turns the end of the write into s.Result, or into an error.
func (s *Submission) Finish(outcome row.Outcome, err error) error {
	if s.release(); err == nil && s.write != nil {
		err = s.answer(outcome)
	}
	s.usage.Record(s.started, s.Result.RowCount, err)
	return err
}

// answer runs on the goroutine that applies the log, which a panic must not reach.
func (s *Submission) answer(outcome row.Outcome) (err error) {
	defer panics.Catch(&err, s.logger)
	return s.write.Answer(outcome, &s.Result)
}
