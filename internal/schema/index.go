package schema

import "github.com/mantodb/manto/internal/cqltype"

// IndexTarget is the part of a column that an index holds.
type IndexTarget uint8

// The targets. IndexWhole serves scalars and FULL(frozen collection).
const (
	IndexWhole IndexTarget = iota
	IndexKeys
	IndexValues
	IndexEntries
)

// Index is a secondary index, stored beside the rows in each tablet.
type Index struct {
	ID     IndexID     `json:"id"`
	Name   string      `json:"name"`
	Column ColumnID    `json:"column"`
	Target IndexTarget `json:"target"`
	// SAI marks an index created as storage-attached, which also serves ranges.
	SAI bool `json:"sai,omitempty"`
	// Class is how USING spelled a storage-attached index.
	Class string `json:"class,omitempty"`
	// Options holds those of WITH OPTIONS, as written.
	Options map[string]string `json:"options,omitempty"`
}

// TargetCQL returns what CREATE INDEX puts in parentheses, such as keys(tags).
func (i *Index) TargetCQL(table *Table) string {
	column := table.ColumnByID(i.Column)
	if !column.Type.IsCollection() {
		return cqltype.QuoteName(column.Name)
	}
	return [...]string{"full", "keys", "values", "entries"}[i.Target] + "(" + cqltype.QuoteName(column.Name) + ")"
}
