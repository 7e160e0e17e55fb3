package columns

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/supervisor"
)

// tableCopy is the copy of one table.
//
// Its steps run one at a time, and are never cancelled: a transaction that was given up might still commit under the next.
type tableCopy struct {
	*Manager
	id schema.TableID
	// layout is nil until there is a DuckDB table.
	layout atomic.Pointer[layout]
	// failure is why the last step failed, or nil.
	failure atomic.Pointer[error]
	// rows estimates those of the DuckDB table.
	rows atomic.Int64
	// queried is when a query last read the copy, and rested when the last step will have been a small part of the time since it began.
	queried, rested atomic.Pointer[time.Time]

	// turn holds a value during a step, and guards the rest.
	turn    chan struct{}
	dropped bool
	// verified says that the DuckDB table has been seen since the last failure, and that nextExpiry is no later than any in it.
	verified   bool
	nextExpiry int64
	// unsurveyed counts the rows that have been read again since rows was last set.
	unsurveyed int64
}

var errDropped = errors.New("the column copy has been dropped")

func (c *tableCopy) setLayout(l *layout) error {
	note, err := json.Marshal(l)
	if err == nil {
		err = c.journal.SetNote(c.id, note)
	}
	if err == nil {
		c.layout.Store(l)
	}
	return err
}

func (m *Manager) update(sql string, inputs ...*supervisor.Input) error {
	_, err := m.config.Worker.Call(m.ctx, ipc.Request{Operation: ipc.Update, SQL: sql}, inputs...)
	return err
}

// query returns all rows of a query about the copies.
func (m *Manager) query(format string, args ...any) ([][][]byte, error) {
	return m.config.Worker.Query(m.ctx, fmt.Sprintf(format, args...))
}

// prepare sees to it that there is a DuckDB table with the table's columns.
func (c *tableCopy) prepare(table *schema.Table) error {
	l := c.layout.Load()
	if c.dropped {
		return errDropped
	} else if l.fits(table) && c.verified {
		return nil
	} else if l.fits(table) {
		found, err := c.query("SELECT 1 FROM duckdb_tables() WHERE table_name = '%s'", l.Name)
		if err != nil {
			return err
		} else if len(found) > 0 {
			return c.survey()
		}
	}
	return c.startAgain(table, make([]sqltype.Shape, len(table.Columns)))
}

// survey asks DuckDB for what the copy keeps in memory about its table.
func (c *tableCopy) survey() error {
	found, err := c.query("SELECT coalesce(min(%s), %d), count(*) FROM %s", expiryColumn, int64(row.Never), c.layout.Load().Name)
	if err == nil {
		c.nextExpiry, c.verified, c.unsurveyed = cqltype.DecodeInt(found[0][0]), true, 0
		c.rows.Store(cqltype.DecodeInt(found[0][1]))
	}
	return err
}

// startAgain replaces the DuckDB table with an empty one. Queries that are reading the old one keep their snapshot.
func (c *tableCopy) startAgain(table *schema.Table, shapes []sqltype.Shape) error {
	c.journal.Watch(c.id)
	defer c.askForSweep()
	l := newLayout(table, shapes)
	c.verified, c.nextExpiry = false, row.Never
	c.rows.Store(0)
	if err := c.setLayout(l); err != nil {
		return err
	}
	sql := fmt.Sprintf("CREATE TABLE %s AS FROM %s(0) WITH NO DATA", l.Name, ipc.ScanFunction)
	err := c.update(sql, &supervisor.Input{Input: ipc.Input{Columns: l.inputColumns()}})
	c.verified = err == nil
	return err
}

// widen starts again if an input met a value that the layout cannot hold. It returns any other error.
func (c *tableCopy) widen(table *schema.Table, err error, inputs ...*supervisor.Input) error {
	if !errors.Is(err, supervisor.ErrShape) {
		return err
	}
	shapes := make([]sqltype.Shape, len(table.Columns))
	for _, input := range inputs {
		for i := range shapes {
			shapes[i] = shapes[i].Union(input.Needed(i))
		}
	}
	return c.startAgain(table, shapes)
}

// discard leaves the DuckDB table to the next sweep.
func (c *tableCopy) discard() error {
	defer c.askForSweep()
	c.dropped = true
	c.layout.Store(nil)
	return c.journal.Unwatch(c.id)
}
