package schema

import (
	"cmp"
	"slices"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

// TableID prefixes the stored keys of a table. Ids are never reused.
type TableID uint32

// ColumnID tags a column's stored cells. A table never reuses one, so a dropped column's cells cannot return.
type ColumnID uint16

// IndexID prefixes the stored keys of an index. It shares one sequence with TableID.
type IndexID uint32

// ColumnKind is the part that a column plays in its table.
type ColumnKind uint8

// The kinds, in the order in which SELECT * lists them.
const (
	PartitionKey ColumnKind = iota
	Clustering
	Static
	Regular
)

// String returns the kind as system_schema.columns shows it.
func (k ColumnKind) String() string {
	return [...]string{"partition_key", "clustering", "static", "regular"}[k]
}

// Column is a column of a table.
type Column struct {
	ID         ColumnID      `json:"id"`
	Name       string        `json:"name"`
	Type       *cqltype.Type `json:"type"`
	Kind       ColumnKind    `json:"kind"`
	Descending bool          `json:"descending,omitempty"`
	// Ordinal is the column's place in Table.Columns.
	Ordinal int   `json:"ordinal"`
	Mask    *Mask `json:"mask,omitempty"`
}

// Mask hides a column's values from roles that lack the UNMASK permission.
type Mask struct {
	// Function is a masking function of the system keyspace. Its first argument is the column's value, then come Args.
	Function string          `json:"function"`
	ArgTypes []*cqltype.Type `json:"arg_types,omitempty"`
	Args     [][]byte        `json:"args,omitempty"`
}

// DroppedColumn remembers a column, so that its name returns only with a type that Cassandra would allow.
type DroppedColumn struct {
	Name string `json:"name"`
	// Type has tuples in place of user types, which may be dropped in turn.
	Type            *cqltype.Type `json:"type"`
	Kind            ColumnKind    `json:"kind"`
	DroppedAtMicros int64         `json:"dropped_at_micros"`
}

// IsKey reports whether the column is part of the primary key.
func (c *Column) IsKey() bool { return c.Kind <= Clustering }

// Table is a table or a materialized view.
type Table struct {
	ID         TableID    `json:"id"`
	UUID       uuid.UUID  `json:"uuid"`
	KeyspaceID KeyspaceID `json:"keyspace_id"`
	Keyspace   string     `json:"keyspace"`
	Name       string     `json:"name"`
	// Columns is in the order of CQL's SELECT *: partition key, clustering, then static and regular columns by name.
	Columns          []*Column `json:"columns"`
	PartitionKeySize int       `json:"partition_key_size"`
	ClusteringSize   int       `json:"clustering_size"`
	LastColumnID     ColumnID  `json:"last_column_id"`
	DefaultTTL       int32     `json:"default_ttl,omitempty"`
	GCGraceSeconds   int32     `json:"gc_grace_seconds"`
	Indexes          []*Index  `json:"indexes,omitempty"`
	// View is set if this table is derived from another.
	View *View `json:"view,omitempty"`
	// Declared lists the columns as CREATE TABLE did, or the SELECT of a view in SQL.
	Declared []ColumnID `json:"declared,omitempty"`
	// Counted says whose rows are in the totals that views have added to this table. An entry outlasts its view.
	Counted []Tally `json:"counted,omitempty"`
	// Engine is set if the table was created with an ENGINE clause.
	Engine *Engine `json:"engine,omitempty"`
	// Options holds the options that were set, other than the two above. Option reads them all.
	Options map[string]OptionValue `json:"options,omitempty"`
	Dropped []DroppedColumn        `json:"dropped,omitempty"`
	// System and Virtual repeat the keyspace's flags.
	System  bool `json:"-"`
	Virtual bool `json:"-"`
}

// Tally says that a view has added the rows of its base table to a target's totals.
type Tally struct {
	Base TableRef `json:"base"`
	View TableRef `json:"view"`
}

// PartitionKey returns the partition key's columns.
func (t *Table) PartitionKey() []*Column { return t.Columns[:t.PartitionKeySize] }

// Clustering returns the clustering columns.
func (t *Table) Clustering() []*Column { return t.PrimaryKey()[t.PartitionKeySize:] }

// PrimaryKey returns the partition key's columns and then the clustering columns.
func (t *Table) PrimaryKey() []*Column { return t.Columns[:t.PartitionKeySize+t.ClusteringSize] }

// Column returns the column with exactly this name, or nil.
func (t *Table) Column(name string) *Column {
	for _, column := range t.Columns {
		if column.Name == name {
			return column
		}
	}
	return nil
}

// LookupColumn is Column with the error for a client who named a column that is not there.
func (t *Table) LookupColumn(name string) (*Column, error) {
	if column := t.Column(name); column != nil {
		return column, nil
	}
	return nil, cqlerr.Invalidf("Undefined column name %s in table %s%s", cqltype.QuoteName(name), t, t.SuggestColumn(name))
}

// SuggestColumn returns the end of a message that names the column nearest to an unknown one, or "".
func (t *Table) SuggestColumn(name string) string {
	return cqlerr.Suggest(name, slices.Values(ColumnNames(t.Columns)))
}

// ColumnNames returns the columns' names.
func ColumnNames(columns []*Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// ColumnByID returns the column with this id, or nil.
func (t *Table) ColumnByID(id ColumnID) *Column {
	for _, column := range t.Columns {
		if column.ID == id {
			return column
		}
	}
	return nil
}

// HasStatics reports whether the table has a static column.
func (t *Table) HasStatics() bool {
	first := len(t.PrimaryKey())
	return first < len(t.Columns) && t.Columns[first].Kind == Static
}

// IsCounter reports whether the table is one of counters. It stays so when the last of them is dropped.
func (t *Table) IsCounter() bool {
	if first := len(t.PrimaryKey()); first < len(t.Columns) {
		return t.Columns[first].Type.Kind == cqltype.KindCounter
	}
	return len(t.Dropped) > 0 && t.Dropped[0].Type.Kind == cqltype.KindCounter
}

// String returns the table's qualified name as CQL.
func (t *Table) String() string {
	return cqltype.QuoteName(t.Keyspace) + "." + cqltype.QuoteName(t.Name)
}

// WithColumns returns a copy of the table that has copies of these columns, put in order.
// Key columns keep the order in which they are given. A column whose ID is zero gets a new one.
func (t *Table) WithColumns(columns []*Column) *Table {
	next := *t
	next.Columns, next.PartitionKeySize, next.ClusteringSize = slices.Clone(columns), 0, 0
	slices.SortStableFunc(next.Columns, compareColumns)
	for i, given := range next.Columns {
		column := *given
		column.Ordinal, next.Columns[i] = i, &column
		if column.ID == 0 {
			next.LastColumnID++
			column.ID = next.LastColumnID
		}
		switch column.Kind {
		case PartitionKey:
			next.PartitionKeySize++
		case Clustering:
			next.ClusteringSize++
		}
	}
	return &next
}

// DeclaredOrder returns the columns as SQL lists them: as CREATE TABLE did, and then in the order in which they were added.
func (t *Table) DeclaredOrder() []*Column {
	if t.Declared == nil || t.IsStream() {
		return t.Columns
	}
	places := make(map[ColumnID]int, len(t.Declared))
	for i, id := range t.Declared {
		places[id] = i - len(t.Declared) // before those that were added, which have 0
	}
	return slices.SortedFunc(slices.Values(t.Columns), func(a, b *Column) int {
		return cmp.Or(cmp.Compare(places[a.ID], places[b.ID]), cmp.Compare(a.ID, b.ID))
	})
}

func compareColumns(a, b *Column) int {
	if a.Kind != b.Kind || a.IsKey() {
		return cmp.Compare(a.Kind, b.Kind)
	}
	return cmp.Or(cmp.Compare(initial(a.Name), initial(b.Name)), cmp.Compare(a.Name, b.Name))
}

// initial is signed, since Cassandra lists the names that begin outside ASCII first.
func initial(name string) int8 {
	if name == "" {
		return 0
	}
	return int8(name[0])
}

// WithTable returns a copy of the schema in which a table replaces any of its name. Its keyspace must exist.
func (s *Schema) WithTable(table *Table) *Schema {
	return s.WithKeyspace(table.Keyspace, s.Keyspaces[table.Keyspace].WithTable(table.Name, table))
}
