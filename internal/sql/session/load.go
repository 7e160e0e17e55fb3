package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/cql/engine"
	"github.com/mantodb/manto/internal/cql/wire"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/pgcatalog"
	"github.com/mantodb/manto/internal/sql/source"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// What one load may have in flight. A row counts as its bytes and the overhead.
const (
	loadWindowBytes  = 4 << 20
	rowOverheadBytes = 1 << 10
)

// target is where INSERT and COPY put rows.
type target struct {
	columns []*schema.Column
	// table and insert are set for a table of this cluster, and remote for one of another.
	table  *schema.Table
	insert *engine.Plan
	remote *view
	// upsert is set by an ON CONFLICT that has to look at the row in the way.
	upsert *upsert
}

func (t *target) types() []*cqltype.Type { return typesOf(sqltype.ColumnsOf(t.columns)) }

func (t *target) insertText() string {
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (?%s)",
		t.table, source.ColumnList(t.columns, ", "), strings.Repeat(", ?", len(t.columns)-1))
}

func (p *planner) target(name sqltext.Name, columns []string) (*target, error) {
	found, err := p.names.require(name)
	if err != nil {
		return nil, err
	}
	into := &target{table: found.table, remote: found.view}
	if found.table == nil && found.view.Source == nil {
		return nil, cqlerr.Statef("42809", "cannot insert into view %q", name)
	} else if found.table == nil {
		into.columns, err = lookupColumns(found.view.Source.Schema, columns)
		return into, err
	}
	if into.columns, err = lookupColumns(found.table, columns); err != nil {
		return nil, err
	}
	into.insert, err = p.session.service.config.CQL.PlanCQL(into.insertText(), "")
	return into, err
}

// load writes rows in order, so that of those with one key the last wins, and closes them.
// It is not atomic: its error says how many rows were written before it.
func (c *call) load(into *target, input rows) (written int64, err error) {
	defer input.Close()
	if listed, ok := input.(*listedRows); ok && slices.ContainsFunc(listed.rest, into.lacksKey) {
		return 0, errNullKey
	}
	switch {
	case into.remote != nil:
		written, err = c.loadRemote(into, input)
	case into.upsert != nil:
		written, err = into.upsert.load(c, input)
	default:
		written, err = c.loadLocal(into, input)
	}
	if err = explained(c.ctx, err); written == 0 && err == nil {
		return 0, nil
	} else if written == 0 {
		c.session.noteWrite(err)
		return 0, err
	}
	if c.session.noteWrite(nil); err == nil {
		return written, nil
	}
	partial := *cqlerr.From(err)
	partial.Message += fmt.Sprintf("\nRows already written, which stay written: %d", written)
	return written, &partial
}

var errNullKey = cqlerr.Statef("23502", "null value in a column of the primary key")

func (t *target) lacksKey(values [][]byte) bool {
	for i, column := range t.columns {
		if values[i] == nil && column.IsKey() {
			return true
		}
	}
	return false
}

func (c *call) loadRemote(into *target, input rows) (int64, error) {
	if name := into.remote.Name; name.Schema != pgcatalog.TemporarySchema {
		if err := c.session.authorize(schema.Modify, name.Schema, name.Name); err != nil {
			return 0, err
		}
	}
	return c.session.service.sources.Remote(into.remote.Source).Insert(c.ctx, into.columns, func() ([][]byte, error) {
		if !input.Next() {
			return nil, input.Err()
		}
		return cloneRow(input.Values()), nil
	})
}

// window tracks the writes that a load has in flight.
type window struct {
	room    *semaphore.Weighted
	account *budget.Account

	mutex   sync.Mutex // guards the rest
	written int64
	err     error
}

type pendingRow struct {
	engine.Submission
	window *window
	weight int64
}

func (p *pendingRow) Complete(outcome row.Outcome, err error) {
	p.settle(outcome.Applied, p.Finish(outcome, err))
}

func (p *pendingRow) settle(applied bool, err error) {
	w := p.window
	w.mutex.Lock()
	if err == nil && applied {
		w.written++
	} else if w.err == nil {
		w.err = err
	}
	w.mutex.Unlock()
	w.account.Hold(-wire.RequestCopies * int(p.weight))
	w.room.Release(p.weight)
}

func (w *window) failure() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.err
}

func (c *call) loadLocal(into *target, input rows) (int64, error) {
	w := &window{room: semaphore.NewWeighted(loadWindowBytes), account: budget.From(c.ctx)}
	err := c.submitAll(into, input, w)
	// Every write completes by its own deadline, so this wait ends even when the statement has been cancelled.
	_ = w.room.Acquire(context.WithoutCancel(c.ctx), loadWindowBytes)
	if w.err != nil {
		err = w.err
	}
	return w.written, err
}

func (c *call) submitAll(into *target, input rows, w *window) error {
	var scratch row.Write
	for input.Next() {
		request, pending := c.request(input.Values()), &pendingRow{window: w, weight: rowOverheadBytes}
		if into.lacksKey(request.Values) {
			return errNullKey
		}
		for _, value := range request.Values {
			pending.weight = min(pending.weight+int64(len(value)), loadWindowBytes)
		}
		if err := w.failure(); err != nil {
			return err
		} else if err := w.account.Await(); err != nil {
			return err
		} else if err := w.room.Acquire(c.ctx, pending.weight); err != nil {
			return err
		}
		w.account.Hold(wire.RequestCopies * int(pending.weight))
		request.NoWait = true
		err := c.session.service.config.CQL.Submit(into.insert, &request, &scratch, &pending.Submission, pending)
		if errors.Is(err, row.ErrWouldWait) {
			result, err := c.execute(into.insert, request.Values)
			pending.settle(err == nil && applied(result), err)
		} else if err != nil {
			pending.settle(false, err)
		}
	}
	return input.Err()
}
