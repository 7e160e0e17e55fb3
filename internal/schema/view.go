package schema

import "github.com/mantodb/manto/internal/cqltype"

// View says how a table derives from its base table, which is in the same keyspace.
//
// A re-keyed view holds copies of base rows under another key; its columns match the base table's by name.
// A view with a Query is computed by SQL.
type View struct {
	Base TableID `json:"base"`
	// Where is a re-keyed view's WHERE clause in CQL.
	Where string `json:"where"`
	// AllColumns marks SELECT *: columns added to the base table are added to the view.
	AllColumns bool `json:"all_columns,omitempty"`
	// GlobalIndex marks a re-keyed view that was created as an index, and that serves queries on the base table.
	GlobalIndex bool       `json:"global_index,omitempty"`
	Query       *ViewQuery `json:"query,omitempty"`
	// Generation counts rebuilds. A tablet that sees it change drops what it holds of the view and starts again.
	Generation uint32 `json:"generation,omitempty"`
}

// ViewQuery is the definition of a view in SQL, and how it is maintained.
type ViewQuery struct {
	// Text is the SELECT as it was written.
	Text string `json:"text"`
	// Projection is a SELECT without aggregates, which gives the Outputs of each base row.
	Projection string `json:"projection"`
	// Inputs lists the base table's columns that Projection reads.
	Inputs  []ColumnID   `json:"inputs"`
	Outputs []ViewOutput `json:"outputs"`
	// Picks has one for each output if Projection computes nothing, so that it need not be run.
	Picks []ViewPick `json:"picks,omitempty"`
	// Grouped marks an aggregating view.
	Grouped bool `json:"grouped,omitempty"`
	// Target is the table named by TO. A view with a target holds no rows itself.
	Target *TableRef `json:"target,omitempty"`
}

// ViewPick is a constant, or else a place in a query's Inputs.
type ViewPick struct {
	Constant []byte `json:"constant,omitempty"`
	Input    int    `json:"input,omitempty"`
}

// TableRef identifies a table in any keyspace.
type TableRef struct {
	Keyspace string  `json:"keyspace"`
	ID       TableID `json:"id"`
}

// ViewOutput says where one column of a projection goes.
type ViewOutput struct {
	// Column belongs to the target, or else to the view.
	Column    ColumnID      `json:"column"`
	Type      *cqltype.Type `json:"type"`
	Aggregate Aggregate     `json:"aggregate,omitempty"`
}

// Aggregate is a function that a view keeps up to date. The numbers are stored.
type Aggregate uint8

// The aggregates. All of them skip nulls, which is how FILTER works.
const (
	NoAggregate Aggregate = iota
	Count
	CountDistinct
	Sum
	Average
	Minimum
	Maximum
)

// HasTarget reports whether the view writes to another table.
func (v *View) HasTarget() bool { return v.Query != nil && v.Query.Target != nil }

// Resolve returns the table that ref identifies, or nil if it is gone.
func (s *Schema) Resolve(ref TableRef) *Table {
	if keyspace := s.Keyspaces[ref.Keyspace]; keyspace != nil {
		return keyspace.TableByID(ref.ID)
	}
	return nil
}

// Ref returns what identifies the table.
func (t *Table) Ref() TableRef { return TableRef{Keyspace: t.Keyspace, ID: t.ID} }

// IsStream reports whether the table stands for messages that pass by. It has no key, and holds no rows.
func (t *Table) IsStream() bool { return t.PartitionKeySize == 0 }

// BaseOf returns the base table of one of the schema's views.
func (s *Schema) BaseOf(view *Table) *Table {
	return s.Resolve(TableRef{Keyspace: view.Keyspace, ID: view.View.Base})
}

// Feeders returns, for each table or view that derives from others, the views by which rows reach it.
// A view comes after those that feed its own base table.
func (s *Schema) Feeders() map[TableID][]*Table {
	direct, all := map[TableID][]*Table{}, map[TableID][]*Table{}
	for _, keyspace := range ByName(s.Keyspaces) {
		for _, table := range ByName(keyspace.Tables) {
			if table.View != nil && table.View.HasTarget() {
				direct[table.View.Query.Target.ID] = append(direct[table.View.Query.Target.ID], table)
			} else if table.View != nil {
				direct[table.ID] = append(direct[table.ID], table)
			}
		}
	}
	for holder := range direct {
		seen := map[TableID]bool{}
		var collect func(TableID)
		collect = func(id TableID) {
			if seen[id] {
				return
			}
			seen[id] = true
			for _, view := range direct[id] {
				collect(view.View.Base)
				all[holder] = append(all[holder], view)
			}
		}
		collect(holder)
	}
	return all
}
