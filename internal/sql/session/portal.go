package session

import (
	"context"
	"io"
	"strconv"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Client is the other end of a running statement.
type Client interface {
	// Row takes one row, in the encoding of the portal's column types. The values are valid only during the call.
	Row(values [][]byte) error
	Warn(message string)
	// CopyOut opens the output of COPY TO STDOUT. Each write is one row; Close marks a complete copy.
	CopyOut(inBinary bool, columns int) (io.WriteCloser, error)
	// CopyIn opens the input of COPY FROM STDIN.
	CopyIn(inBinary bool, columns int) (io.Reader, error)
}

// Outcome says how a run ended.
type Outcome struct {
	// Command names the statement, such as SELECT or CREATE VIEW. It is empty for the empty statement.
	Command string
	// Rows counts the rows returned or written.
	Rows int64
	// Suspended is set if the run stopped at its limit.
	Suspended bool
}

// Tag returns Postgres's command tag.
func (o Outcome) Tag() string {
	switch o.Command {
	case "INSERT":
		return "INSERT 0 " + strconv.FormatInt(o.Rows, 10)
	case "SELECT", "UPDATE", "DELETE", "COPY", "FETCH", "MOVE":
		return o.Command + " " + strconv.FormatInt(o.Rows, 10)
	}
	return o.Command
}

// Portal is a statement with its arguments, on its way through its rows. A cursor is a portal too.
type Portal struct {
	// Columns is nil if the statement returns no rows.
	Columns []sqltype.Column
	// Binary is where a port keeps the formats that its client chose for the columns.
	Binary []bool

	call   call
	plan   *plan
	source string
	// held keeps the portal open past the end of its transaction block.
	held   bool
	cancel context.CancelCauseFunc
	// kept is what it has taken of Config.Kept.
	kept int64

	rows     rows
	finished bool
	err      error
}

// Bind opens a portal under a name. The empty name is replaced each time. The portal keeps the arguments.
func (s *Session) Bind(name string, prepared *Statement, arguments []Argument) (*Portal, error) {
	if len(arguments) != len(prepared.ParameterOIDs) {
		return nil, cqlerr.New(cqlerr.Protocol, "%d parameters were supplied, but the statement requires %d",
			len(arguments), len(prepared.ParameterOIDs))
	}
	if err := s.replan(prepared); err != nil {
		return nil, err
	}
	return s.openPortal(name, prepared.text.source, prepared.plan, call{arguments: arguments, oids: prepared.ParameterOIDs})
}

func (s *Session) openPortal(name, source string, planned *plan, bound call) (*Portal, error) {
	switch {
	case name == "":
		s.ClosePortal("")
	case s.portals[name] != nil:
		return nil, cqlerr.Statef("42P03", "cursor %q already exists", name)
	case len(s.portals) >= MaxPortals:
		return nil, cqlerr.Statef("54000", "too many open cursors and portals: the limit is %d", MaxPortals)
	}
	size := pageOverhead + planFactor*len(source)
	for _, argument := range bound.arguments {
		size += len(argument.Data)
	}
	kept, err := s.keep(name, size)
	if err != nil {
		return nil, err
	}
	portal := &Portal{Columns: planned.columns, plan: planned, source: source, call: bound, kept: kept}
	portal.call.session = s
	portal.call.ctx, portal.cancel = context.WithCancelCause(s.ctx)
	s.portals[name] = portal
	return portal, nil
}

// Portal finds a portal or cursor.
func (s *Session) Portal(name string) (*Portal, error) {
	if portal := s.portals[name]; portal != nil {
		return portal, nil
	}
	return nil, cqlerr.Statef("34000", "cursor %q does not exist", name)
}

// ClosePortal stops and forgets a portal, if there is one.
func (s *Session) ClosePortal(name string) {
	if portal := s.portals[name]; portal != nil {
		portal.finish(nil)
		portal.cancel(nil)
		s.service.config.Kept.Give(portal.kept)
		delete(s.portals, name)
	}
}

func (s *Session) closePortals(heldToo bool) {
	for name, portal := range s.portals {
		if heldToo || !portal.held {
			s.ClosePortal(name)
		}
	}
}

// Run runs the statement. If limit is not zero, it stops after that many rows, and the next Run goes on from there.
func (p *Portal) Run(client Client, limit int64) (Outcome, error) {
	defer p.call.session.interruptible(p.cancel)()
	p.call.client = client
	outcome := Outcome{Command: p.plan.command}
	if p.plan.open == nil {
		return outcome, p.runOnce(&outcome)
	}
	for ; limit == 0 || outcome.Rows < limit; outcome.Rows++ {
		if !p.next() {
			return outcome, p.err
		}
		if err := client.Row(p.rows.Values()); err != nil {
			p.finish(err)
			return outcome, err
		}
	}
	outcome.Suspended = true
	return outcome, nil
}

func (p *Portal) runOnce(outcome *Outcome) (err error) {
	if p.finished {
		return cqlerr.Statef("55000", "the portal has already run")
	}
	p.finished = true
	if p.plan.writes && p.call.session.readOnly() {
		return cqlerr.Statef("25006", "cannot execute %s in a read-only transaction", p.plan.command)
	}
	outcome.Rows, err = p.plan.run(&p.call)
	return explained(p.call.ctx, err)
}

func (p *Portal) start() {
	if p.rows != nil || p.finished {
		return
	}
	opened, err := p.plan.open(&p.call)
	if err != nil {
		p.finish(err)
		return
	}
	p.rows = opened
}

// next moves to the next row. When there is none, p.err says whether that is a failure.
func (p *Portal) next() bool {
	switch p.start(); {
	case p.finished:
	case p.call.ctx.Err() != nil:
		p.finish(p.call.ctx.Err())
	case !p.rows.Next():
		p.finish(p.rows.Err())
	}
	return !p.finished
}

func (p *Portal) finish(err error) {
	if p.rows != nil {
		p.rows.Close()
	}
	if !p.finished {
		p.finished, p.err = true, explained(p.call.ctx, err)
	}
	p.rows = nil
}

// rows is a stream of rows. Values is valid until the next call of Next.
type rows interface {
	Next() bool
	Values() [][]byte
	Err() error
	Close()
}

// listedRows are rows that are already in memory.
type listedRows struct {
	current [][]byte
	rest    [][][]byte
}

func (r *listedRows) Next() bool {
	if len(r.rest) == 0 {
		return false
	}
	r.current, r.rest = r.rest[0], r.rest[1:]
	return true
}

func (r *listedRows) Values() [][]byte { return r.current }
func (r *listedRows) Err() error       { return nil }
func (r *listedRows) Close()           {}

func (r *listedRows) addText(texts ...string) {
	values := make([][]byte, len(texts))
	for i, text := range texts {
		values[i] = []byte(text)
	}
	r.rest = append(r.rest, values)
}
