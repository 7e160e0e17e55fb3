package tablet

import (
	"cmp"
	"slices"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// list is the list column that a record is changing by index or by value. It is read once for all such changes.
type list struct {
	column *schema.Column
	// paths are those of its elements, in order, once a change by index has needed them.
	paths [][]byte
	// removals wait until the record has no more cells of the column.
	removals []row.Cell
}

func (r *resolver) listOf(column *schema.Column) *list {
	if r.list.column != column {
		r.removeValues()
		r.list.column, r.list.paths = column, r.list.paths[:0]
	}
	return &r.list
}

func (r *resolver) removeValues() {
	l := &r.list
	if len(l.removals) == 0 {
		return
	}
	compare := l.column.Type.Elems[0].Compare
	// Of the removals of one value, the latest comes first, and is the one that a search finds.
	slices.SortFunc(l.removals, func(a, b row.Cell) int {
		return cmp.Or(compare(a.Value, b.Value), cmp.Compare(b.Timestamp, a.Timestamp), cmp.Compare(b.Expiry, a.Expiry))
	})
	for element := range r.loader.Row.Cells(l.column.Ordinal) {
		at, found := slices.BinarySearchFunc(l.removals, element.Value, func(c row.Cell, value []byte) int { return compare(c.Value, value) })
		if found {
			r.cells = append(r.cells, row.Cell{Slot: element.Slot, Kind: row.Tombstone, Stamp: l.removals[at].Stamp, Path: r.hold(element.Path)})
		}
	}
	l.removals = l.removals[:0]
}

func (r *resolver) setAt(column *schema.Column, cell row.Cell) error {
	l := r.listOf(column)
	if len(l.paths) == 0 {
		for element := range r.loader.Row.Cells(column.Ordinal) {
			l.paths = append(l.paths, element.Path)
		}
	}
	const indexSize = 4
	split := min(indexSize, len(cell.Value))
	switch index, size := cqltype.DecodeInt(cell.Value[:split]), int64(len(l.paths)); {
	case 0 <= index && index < size:
		kind := row.Live
		if cell.Kind == row.ListRemoveAt {
			kind = row.Tombstone
		}
		cell.Kind, cell.Path, cell.Value = kind, r.hold(l.paths[index]), cell.Value[split:]
		r.cells = append(r.cells, cell)
		return nil
	case size > 0:
		return cqlerr.Invalidf("List index %d out of bound, list has size %d", index, size)
	case cell.Kind == row.ListRemoveAt:
		return cqlerr.Invalidf("Attempted to delete an element from a list which is null")
	default:
		return cqlerr.Invalidf("Attempted to set an element on a list which is null")
	}
}
