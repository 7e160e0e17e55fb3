package columns

import (
	"cmp"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/token"
)

const (
	// keysPerStep and rowsPerStep bound one transaction, and so how long a query can wait for its turn.
	keysPerStep = 200_000
	rowsPerStep = 1_000_000
)

// refresh applies the journal up to a position, and the expiries that are due.
func (c *tableCopy) refresh(table *schema.Table, end uint64) error {
	now := c.config.Clock()
	for backlog := c.journal.Backlog(c.id); backlog.Start < end; backlog = c.journal.Backlog(c.id) {
		writes, spans, next := backlog.Changes(keysPerStep)
		var replaced []token.Range
		for _, span := range spans {
			replaced = append(replaced, tokensIn(span, c.id))
		}
		if err := c.uncover(table, Union(replaced...)); err != nil {
			return err
		} else if err := c.reread(table, writes, now); err != nil {
			return err
		}
		c.journal.Consume(c.id, next)
	}
	for c.nextExpiry <= now.Unix() {
		if err := c.expire(table, now); err != nil {
			return err
		}
	}
	return nil
}

// uncover gives up some tokens, and any that the node no longer holds.
func (c *tableCopy) uncover(table *schema.Table, replaced Ranges) error {
	l := c.layout.Load()
	kept := l.Covered.without(replaced).Intersect(c.replicas.held(table.KeyspaceID))
	if slices.Equal(kept, l.Covered) {
		return nil
	} else if len(kept) == 0 {
		return c.startAgain(table, l.Shapes)
	}
	// The note comes first: it must never claim rows that are gone.
	if err := c.setLayout(l.covering(kept)); err != nil {
		return err
	}
	return c.update(l.Covered.without(kept).deletions(l.Name))
}

func (c *tableCopy) expire(table *schema.Table, now time.Time) error {
	if err := c.uncover(table, nil); err != nil {
		return err
	}
	due, err := c.query("SELECT %s FROM %s WHERE %s <= %d LIMIT %d", keyColumn, c.layout.Load().Name, expiryColumn, now.Unix(), keysPerStep)
	if err != nil {
		return err
	}
	l, expired, strays := c.layout.Load(), make([]storage.Change, len(due)), false
	for i := range due {
		expired[i] = storage.Change{Key: due[i][0], Slots: row.WholeRow}
		strays = strays || !l.Covered.contains(tokenOf(due[i][0]))
	}
	// A crash can leave rows outside what is covered, which reread would pass over.
	if strays {
		err = c.update(l.Covered.complement().deletions(l.Name))
	}
	if err := cmp.Or(err, c.reread(table, expired, now)); err != nil {
		return err
	}
	return c.survey()
}

// load copies the start of the tokens that the node holds and the copy lacks. It reports whether more are left.
func (c *tableCopy) load(table *schema.Table) (more bool, err error) {
	l := c.layout.Load()
	missing := c.replicas.held(table.KeyspaceID).without(l.Covered)
	if len(missing) == 0 {
		return false, nil
	}
	var loaded Ranges
	r := c.newReader(table, c.config.Clock())
	input := streamedInput(l, r.piece(func(r *reader) (err error) {
		loaded, err = r.readRanges(missing, rowsPerStep)
		return err
	}))
	input.Long = true
	// The rows of an earlier attempt may be there, if its note was never written.
	err = c.update("BEGIN;"+missing.deletions(l.Name)+insertion(l, 0)+"COMMIT", input)
	c.rows.Add(input.RowsRead())
	if c.nextExpiry = min(c.nextExpiry, r.nextExpiry); err != nil {
		return true, c.widen(table, err, input)
	}
	return !loaded.covers(missing), c.setLayout(l.covering(Union(slices.Concat(l.Covered, loaded)...)))
}
