// Package load writes a dataset's rows to a table, through a node's CQL port.
//
// Rows go out in unlogged batches, many at once. Each row has a write time of its own, a microsecond after the one before, so the last
// row of a key wins in whatever order the batches arrive, and on whatever tablets.
package load

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/files/dataset"
)

// clockInterval is the number of rows between two looks at the clock.
const clockInterval = 1024

// Config describes an import.
type Config struct {
	Conn *client.Conn
	Data *dataset.Dataset
	// Table is KS.T, as in CQL.
	Table string
	// CreateKey, unless it is empty, is the primary key with which the table is created if there is none.
	CreateKey string
	// StateDir holds the progress of imports, for resuming. If it is empty, none is kept. Restart discards what it holds of this one.
	StateDir string
	Restart  bool

	// Reject receives each row that does not fit.
	Reject func(*dataset.Row) error
	// Note receives remarks, Step the name of each pass over the files, and Created each schema statement.
	Note, Step, Created func(string)
}

// Summary counts what an import did.
type Summary struct {
	// Rows counts those written, and Repeated those of them whose key an earlier one had.
	Rows     int64 `json:"rows"`
	Repeated int64 `json:"repeated"`
	Rejected int64 `json:"rejected"`
}

// Run imports the dataset. Rejected rows are no error. If it fails midway, the same Config takes up where it stopped.
func Run(ctx context.Context, config Config) (Summary, error) {
	target, err := findTable(ctx, &config)
	if err != nil {
		return Summary{}, err
	}
	config.Step("Checking")
	rows, err := config.Data.Fit(ctx, target.columns, target.partitionKeySize+target.requiredClustering())
	if err != nil {
		return Summary{}, err
	}
	if err := target.create(ctx, &config); err != nil {
		return Summary{}, err
	}
	state, err := openState(ctx, &config, target)
	if err != nil {
		return Summary{}, err
	}
	l := &loader{Config: &config, table: target, rows: rows, state: state, keys: newKeyLog(config.Data.Scratch), began: time.Now()}
	if err := l.run(ctx); err != nil {
		return l.summary, errors.Join(err, state.explainStop())
	}
	return l.summary, state.remove()
}

type loader struct {
	*Config
	table *table
	rows  *dataset.Rows
	state *state
	keys  *keyLog
	// began is the write time of row 0. Rows are numbered through all the files, rejected ones included.
	began   time.Time
	summary Summary
}

func (l *loader) run(ctx context.Context) error {
	defer l.keys.close()
	l.Step("Loading")
	if err := l.pass(ctx, l.state.advance, l.loadRow); err != nil {
		return err
	}
	l.awaitClock(l.summary.Rows + l.summary.Rejected)

	repeated, incomplete, err := l.keys.finish()
	if l.summary.Repeated = repeated; err != nil || len(incomplete) == 0 || l.table.isCounter {
		return err
	}
	// An empty cell writes nothing, so an earlier row of the same key would show through it. Only there is a deletion written.
	l.Step("Replacing")
	return l.pass(ctx, func(int64) {}, func(w *writer, number int64, row *dataset.Row) error {
		if !incomplete.has(number) {
			return nil
		}
		return w.clear(row, l.writeTime(number), number)
	})
}

// writeTime counts from the first row that this run writes.
func (l *loader) writeTime(number int64) int64 {
	return l.began.UnixMicro() + max(0, number-l.state.skipped)
}

// awaitClock keeps write times from running ahead, where they would hide a later write.
func (l *loader) awaitClock(number int64) {
	time.Sleep(time.Until(time.UnixMicro(l.writeTime(number))))
}

func (l *loader) pass(ctx context.Context, acknowledge func(rows int64), visit func(*writer, int64, *dataset.Row) error) error {
	w, err := newWriter(ctx, l.Conn, l.table, acknowledge)
	if err != nil {
		return err
	}
	number := int64(-1)
	return w.finish(l.rows.Each(ctx, func(row *dataset.Row) error {
		number++
		return visit(w, number, row)
	}))
}

func (l *loader) loadRow(w *writer, number int64, row *dataset.Row) error {
	if number%clockInterval == 0 {
		l.awaitClock(number)
	}
	if l.table.check(row); row.Fault != nil {
		l.summary.Rejected++
		return l.Reject(row)
	}
	l.summary.Rows++
	if err := l.keys.add(l.table.sighting(row, number)); err != nil {
		return fmt.Errorf("counting repeated keys: %w", err)
	} else if number < l.state.skipped {
		return nil
	}
	return w.insert(row, l.writeTime(number), number)
}
