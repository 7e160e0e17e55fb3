package sqlview

import (
	"slices"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
)

// noteTally records that a new view adds the rows of a table to its target's totals. A target keeps those when the view is dropped,
// and every view starts with all the rows there are, so it refuses the successor of a dropped one.
// Views over Kafka need no note: their positions belong to the target.
func noteTally(current *schema.Schema, view *schema.Table) (*schema.Schema, error) {
	query, base := view.View.Query, current.BaseOf(view)
	if !query.Grouped || query.Target == nil || base.IsStream() {
		return current, nil
	}
	target := *current.Resolve(*query.Target)
	if slices.ContainsFunc(target.Counted, func(t schema.Tally) bool { return t.Base == base.Ref() && current.Resolve(t.View) == nil }) {
		return nil, cqlerr.Statef("55000", "%s holds the totals that a dropped view took from %s, and this view would count those rows again. "+
			"Run TRUNCATE %[1]s first, and the view will fill it anew", &target, base)
	}
	target.Counted = append(slices.Clip(target.Counted), schema.Tally{Base: base.Ref(), View: view.Ref()})
	return current.WithTable(&target), nil
}

// ForgetTallies takes a table that has been emptied. No row of it is in any dropped view's totals now, nor are those in it.
func ForgetTallies(current *schema.Schema, emptied *schema.Table) *schema.Schema {
	next := current
	for _, keyspace := range current.Keyspaces {
		for _, table := range keyspace.Tables {
			kept := slices.DeleteFunc(slices.Clone(table.Counted), func(t schema.Tally) bool {
				return (table.ID == emptied.ID || t.Base.ID == emptied.ID) && current.Resolve(t.View) == nil
			})
			if len(kept) < len(table.Counted) {
				target := *table
				target.Counted = kept
				next = next.WithTable(&target)
			}
		}
	}
	return next
}
