package columns

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/panics"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/token"
)

const (
	// maxPatchBytes bounds the rows that a patch holds in memory, where each value also has a slice.
	maxPatchBytes = 32 << 20
	sliceBytes    = 24
	// DuckDB's next checkpoint writes a patched column anew, and refreshes wait for it. maxPatchedCells bounds those columns' size.
	maxPatchedCells = 100_000_000
)

// patch sets a few columns of some rows in place. That costs queries nothing, whereas a deleted row slows down the reading of
// every column of the two thousand around it.
type patch struct {
	// ordinals are those of the columns to set.
	ordinals []int
	// keys are in order, and rows has the values of each, all of them: a row that the copy lacks is inserted.
	keys [][]byte
	rows [][][]byte
	// left holds the keys that must be replaced instead, in order.
	left [][]byte
}

// slotsByToken goes by token so that a change to a whole partition counts against each of its rows.
func slotsByToken(writes []storage.Change) map[token.Token]row.Slots {
	slots := map[token.Token]row.Slots{}
	for _, write := range writes {
		slots[tokenOf(write.Key)] |= write.Slots
	}
	return slots
}

// unpatchable returns the slots whose change asks for a whole new row. DuckDB cannot set a list in place.
func unpatchable(table *schema.Table) row.Slots {
	slots := row.WholeRow
	for _, column := range table.Columns {
		if !column.Type.IsScalar() {
			slots |= row.SlotsOf(column.ID)
		}
	}
	return slots
}

// readPatch reads those of some keys' rows in which the writes have changed only a few columns.
func (c *tableCopy) readPatch(table *schema.Table, keys [][]byte, writes []storage.Change, now time.Time) (*patch, error) {
	excluded, none := unpatchable(table), &patch{left: keys}
	if table.HasStatics() || !slices.ContainsFunc(writes, func(write storage.Change) bool { return write.Slots&excluded == 0 }) {
		return none, nil
	}
	written := slotsByToken(writes)
	rows, err := c.readLasting(table, keys, now, func(key []byte) bool { return written[tokenOf(key)]&excluded == 0 })
	if err != nil {
		return nil, err
	}
	// The rows may show later writes too. Unless their columns are set as well, the copy would show half of one.
	writes, spans, _ := c.journal.Backlog(c.id).Changes(math.MaxInt)
	written = slotsByToken(writes)
	p, changed := new(patch), row.Slots(0)
	for i, key := range keys {
		if slots := written[tokenOf(key)]; rows[i] != nil && slots&excluded == 0 {
			p.keys, p.rows, changed = append(p.keys, key), append(p.rows, rows[i]), changed|slots
		} else {
			p.left = append(p.left, key)
		}
	}
	for _, column := range table.Columns[len(table.PrimaryKey()):] {
		if changed&row.SlotsOf(column.ID) != 0 {
			p.ordinals = append(p.ordinals, column.Ordinal)
		}
	}
	if len(spans) > 0 || len(p.ordinals) == 0 || int64(len(p.ordinals))*c.rows.Load() > maxPatchedCells {
		return none, nil
	}
	return p, nil
}

// readLasting returns the row of each wanted key, or nil if there is none, a cell of it expires, or memory is short.
func (c *tableCopy) readLasting(table *schema.Table, keys [][]byte, now time.Time, wanted func([]byte) bool) ([][][]byte, error) {
	rows := make([][][]byte, len(keys))
	var size atomic.Int64
	group, ctx := errgroup.WithContext(c.ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for start := 0; start < len(keys); start += keysPerPiece {
		group.Go(func() (err error) {
			defer panics.Catch(&err, c.config.Logger)
			r, i := c.newReader(table, now), start
			var scratch ipc.Batch
			r.ctx, r.emit = ctx, func(values [][]byte) error {
				if expires := values[len(values)-1] != nil; !expires {
					scratch, rows[i] = scratch[:0].AppendRow(values), slices.Clone(values)
					cells := slices.Clone(scratch).Cells()
					cells.Row(rows[i])
					size.Add(int64(len(scratch) + len(values)*sliceBytes))
				}
				return nil
			}
			for ; i < min(start+keysPerPiece, len(keys)) && err == nil && size.Load() < maxPatchBytes; i++ {
				if wanted(keys[i]) {
					err = r.readKeys(keys[i : i+1])
				}
			}
			return err
		})
	}
	return rows, group.Wait()
}

func (p *patch) statement(l *layout) string {
	if len(p.rows) == 0 {
		return ""
	}
	names, assignments := l.source().Columns, make([]string, len(p.ordinals))
	for i, ordinal := range p.ordinals {
		assignments[i] = names[ordinal] + " = fresh." + names[ordinal]
	}
	return fmt.Sprintf("MERGE INTO %s stored USING %s(%d) fresh ON %s WHEN MATCHED THEN UPDATE SET %s WHEN NOT MATCHED THEN INSERT;",
		l.Name, ipc.ScanFunction, patchInput, matching(p.keys, tokenColumn, hashColumn), strings.Join(assignments, ", "))
}
