// Package migrate copies a keyspace from a Cassandra or ScyllaDB cluster into Manto, with write times and TTLs.
//
// The unit of work is a range of the ring in one table. It is copied, read again on both sides and compared, and only
// then recorded as done. Copying a range twice gives the same rows, so a run may stop anywhere.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/source"
	"github.com/mantodb/manto/internal/token"
)

const (
	rangesPerTable   = 256
	concurrentRanges = 8
)

// Config says what to copy.
type Config struct {
	// From names the keyspace.
	From, To source.Options
	// Tables limits the copy to some tables.
	Tables []string
	// StateFile records the ranges that are done. It is removed when all are.
	StateFile  string
	SkipVerify bool
	// Out receives a line for each table and each thing that is left out.
	Out io.Writer
}

type migration struct {
	Config
	from, to *source.Cluster
	state    *state
}

// Run copies what is not yet done. It fails if the two sides differ afterwards.
func Run(ctx context.Context, config Config) (err error) {
	m := &migration{Config: config}
	if m.state, err = loadState(config); err != nil {
		return err
	}
	if m.from, err = source.Connect(config.From); err != nil {
		return err
	}
	defer m.from.Close()
	if m.to, err = source.Connect(config.To); err != nil {
		return err
	}
	defer m.to.Close()
	tables, err := m.copySchema(ctx)
	if err != nil {
		return err
	}
	var differences []error
	for _, table := range tables {
		if err := m.copyTable(ctx, table); errors.Is(err, errDiffers) {
			differences = append(differences, err)
		} else if err != nil {
			return errors.Join(fmt.Errorf("%s: %w; run the command again to resume", table, err), m.state.save())
		}
	}
	if len(differences) > 0 {
		advice := errors.New("if the source was being written, run the command again to copy those ranges anew")
		return errors.Join(append(differences, advice, m.state.save())...)
	}
	return m.state.remove()
}

// tally sums up a table's ranges.
type tally struct {
	mutex           sync.Mutex
	rows, skipped   int64
	differing       int
	firstDifference error
}

func (m *migration) copyTable(ctx context.Context, table *schema.Table) error {
	plan, err := m.planTable(ctx, table)
	if err != nil {
		return err
	}
	var sum tally
	ranges, ctx := errgroup.WithContext(ctx)
	ranges.SetLimit(concurrentRanges)
	for i, within := range source.SplitRing(rangesPerTable) {
		if m.state.isDone(table.Name, i) {
			sum.skipped++
			continue
		}
		ranges.Go(func() error { return m.copyAndVerify(ctx, plan, i, within, &sum) })
	}
	if err := ranges.Wait(); err != nil {
		return err
	}
	line := fmt.Sprintf("%s: %d rows copied", table, sum.rows)
	if !m.SkipVerify && sum.differing == 0 {
		line += " and verified"
	}
	if sum.skipped > 0 {
		line += fmt.Sprintf("; %d of %d ranges were done before", sum.skipped, rangesPerTable)
	}
	if fmt.Fprintln(m.Out, line); sum.differing > 0 {
		return fmt.Errorf("%s: in %d of %d ranges %w", table, sum.differing, rangesPerTable, sum.firstDifference)
	}
	return nil
}

func (m *migration) copyAndVerify(ctx context.Context, plan *tablePlan, index int, within token.Range, sum *tally) error {
	rows, err := m.copyRange(ctx, plan, within)
	if err == nil && !m.SkipVerify {
		err = m.verifyRange(ctx, plan, within)
	}
	sum.mutex.Lock()
	defer sum.mutex.Unlock()
	switch sum.rows += rows; {
	case errors.Is(err, errDiffers):
		sum.differing, sum.firstDifference = sum.differing+1, cmp.Or(sum.firstDifference, err)
		return nil
	case err != nil:
		return err
	}
	return m.state.markDone(plan.table.Name, index)
}

func (m *migration) wants(table string) bool {
	return len(m.Tables) == 0 || slices.Contains(m.Tables, table)
}
