package analytics

import (
	"cmp"
	"errors"
	"io"
	"time"
	_ "time/tzdata" // A session's zone must not depend on what the machine has installed.

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/plan"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/supervisor"
)

// Rows is the result of a running query. The query goes only a little ahead of its reader, and may be left suspended for long.
// One goroutine uses it at a time.
type Rows struct {
	execution *execution
	stream    *supervisor.Stream
	routes    []*route
	release   func()

	columns []sqltype.Column
	// sent has the types in which the worker sends the columns.
	sent []*cqltype.Type
	zone *time.Location

	cells  ipc.Cells
	left   int
	values [][]byte
	// err is io.EOF after the last batch.
	err error
}

func (r *Rows) prepare(p *plan.Plan) (err error) {
	if r.sent, r.columns, err = r.execution.results(p, r.stream.Columns); err != nil {
		return err
	}
	r.values = make([][]byte, len(r.columns))
	if r.zone, err = time.LoadLocation(r.execution.query.Session.TimeZone); err != nil {
		return cqlerr.Statef("22023", "%v", err)
	}
	return nil
}

// Columns describes the values.
func (r *Rows) Columns() []sqltype.Column { return r.columns }

func (r *Rows) fetch() {
	var batch ipc.Batch
	if batch, r.err = r.stream.Next(); r.err != nil {
		r.Close()
	}
	r.cells, r.left = batch.Cells(), batch.Rows()
}

// Next moves to the next row. It returns false after the last, or on failure.
func (r *Rows) Next() bool {
	for r.left == 0 && r.err == nil {
		r.fetch()
	}
	if r.err != nil {
		return false
	}
	r.left--
	r.cells.Row(r.values)
	for i, value := range r.values {
		if from, to := r.sent[i], r.columns[i].Type; len(value) == 0 || sqltype.NeedsConversion(from, to) {
			if r.values[i], r.err = sqltype.Convert(value, from, to, r.zone); r.err != nil {
				refusal := *cqlerr.From(r.err)
				refusal.Message += ", in column " + r.columns[i].Name
				r.err = &refusal
				r.Close()
				return false
			}
		}
	}
	return true
}

// Values returns the row's values, which are valid until the next call of Next.
func (r *Rows) Values() [][]byte { return r.values }

// Err returns why Next returned false, or nil if the rows were simply used up.
func (r *Rows) Err() error {
	switch {
	case errors.Is(r.err, io.EOF):
		return nil
	case errors.Is(r.err, supervisor.ErrShape):
		return cqlerr.Statef("40001", "a value needs a wider type than the rows already sent were computed with: "+
			"run the query again, or CACHE TABLE first")
	case errors.Is(r.err, errInterrupted):
		return cqlerr.Statef("40001", "%v: run the query again", r.err)
	}
	return r.err
}

// Close ends the query. It may be called more than once.
func (r *Rows) Close() {
	if r.err = cmp.Or(r.err, io.EOF); r.stream != nil {
		r.stream.Close()
	}
	for _, route := range r.routes {
		r.execution.learnShapes(route)
	}
	if r.release != nil {
		r.release()
	}
}
