package migrate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

// ttlSlackSeconds allows for the time between reading a cell and writing it, and between the two reads here.
const ttlSlackSeconds = 300

var errDiffers = errors.New("the target differs from the source")

// verifyRange reads a range on both sides, which have one order, and compares values, write times and TTLs.
func (m *migration) verifyRange(ctx context.Context, plan *tablePlan, within token.Range) error {
	next, stop := iter.Pull2(plan.read(ctx, m.to, within))
	defer stop()
	for original, err := range plan.read(ctx, m.from, within) {
		if err != nil {
			return err
		}
		copied, err, found := next()
		if err != nil {
			return err
		} else if !found {
			return fmt.Errorf("%w: it lacks the row %s", errDiffers, original.key(plan.table))
		} else if err := compare(plan.table, original, copied); err != nil {
			return err
		}
	}
	extra, err, found := next()
	if found && err == nil {
		return fmt.Errorf("%w: only it has the row %s", errDiffers, extra.key(plan.table))
	}
	return err
}

func compare(table *schema.Table, original, copied *record) error {
	for i, column := range table.Columns {
		sameValue := bytes.Equal(original.values[i], copied.values[i]) && (original.values[i] == nil) == (copied.values[i] == nil)
		switch {
		case !sameValue && column.IsKey():
			return fmt.Errorf("%w: it has the row %s where the source has %s", errDiffers, copied.key(table), original.key(table))
		case !sameValue:
			return fmt.Errorf("%w: in the column %s of the row %s", errDiffers, column.Name, original.key(table))
		case !slices.EqualFunc(original.stamps[i], copied.stamps[i], sameStamp):
			return fmt.Errorf("%w: in the write time or TTL of the column %s of the row %s", errDiffers, column.Name, original.key(table))
		}
	}
	return nil
}

func sameStamp(a, b stamp) bool {
	return a.micros == b.micros && (a.ttl == 0) == (b.ttl == 0) && max(a.ttl-b.ttl, b.ttl-a.ttl) <= ttlSlackSeconds
}

func (r *record) key(table *schema.Table) string {
	var parts []string
	for i, column := range table.PrimaryKey() {
		parts = append(parts, column.Type.Literal(r.values[i]))
	}
	return "(" + strings.Join(parts, ", ") + ")"
}
