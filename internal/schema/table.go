package schema

import (
	"github.com/google/uuid"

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

// Column is a column of a table.
type Column struct {
	ID         ColumnID      `json:"id"`
	Name       string        `json:"name"`
	Type       *cqltype.Type `json:"type"`
	Kind       ColumnKind    `json:"kind"`
	Descending bool          `json:"descending,omitempty"`
	// Ordinal is the column's place in Table.Columns.
	Ordinal int `json:"ordinal"`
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
	// Columns is in the order of SELECT *: partition key, clustering, then static and regular columns by name.
	Columns          []*Column `json:"columns"`
	PartitionKeySize int       `json:"partition_key_size"`
	ClusteringSize   int       `json:"clustering_size"`
	LastColumnID     ColumnID  `json:"last_column_id"`
	DefaultTTL       int32     `json:"default_ttl,omitempty"`
	GCGraceSeconds   int32     `json:"gc_grace_seconds"`
	Indexes          []*Index  `json:"indexes,omitempty"`
	// View is set if this table is derived from another.
	View *View `json:"view,omitempty"`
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
	SAI     bool              `json:"sai,omitempty"`
	Options map[string]string `json:"options,omitempty"`
}
