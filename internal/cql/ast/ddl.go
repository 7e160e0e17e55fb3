package ast

// SchemaStatement is a statement that changes the schema.
type SchemaStatement interface {
	Statement
	schemaStatement()
}

// changesSchema makes a SchemaStatement of the type that embeds it.
type changesSchema struct{}

func (changesSchema) statement()       {}
func (changesSchema) schemaStatement() {}

// Property is the value of an option: a constant's text, or a map of such texts if Map is not nil.
type Property struct {
	Text string
	Map  map[string]string
}

// Properties holds the options of a WITH clause by name.
type Properties map[string]Property

// CreateKeyspace is CREATE KEYSPACE.
type CreateKeyspace struct {
	changesSchema
	Name        string
	IfNotExists bool
	Properties  Properties
}

// AlterKeyspace is ALTER KEYSPACE.
type AlterKeyspace struct {
	changesSchema
	Name       string
	IfExists   bool
	Properties Properties
}

// ObjectKind is a kind of thing in the schema.
type ObjectKind uint8

// The kinds. AnyObject serves DESCRIBE name; the last four serve only DESCRIBE as well.
const (
	AnyObject ObjectKind = iota
	KeyspaceObject
	TableObject
	ViewObject
	IndexObject
	TypeObject
	FunctionObject
	AggregateObject
	SchemaObject
	ClusterObject
)

// Drop is DROP KEYSPACE, TABLE, MATERIALIZED VIEW, INDEX or TYPE. A keyspace's name is in Name.Keyspace.
type Drop struct {
	changesSchema
	Kind     ObjectKind
	Name     Name
	IfExists bool
}

// Mask is MASKED WITH function(Args). MASKED WITH DEFAULT is system.mask_default().
type Mask struct {
	Function Name
	Args     []Expr
}

// ColumnDefinition declares a column, or a field of a user type.
type ColumnDefinition struct {
	Name   string
	Type   *Type
	Static bool
	Mask   *Mask
}

// PrimaryKey is a PRIMARY KEY clause.
type PrimaryKey struct {
	Partition, Clustering []string
}

// Layout is what tables and materialized views both declare.
type Layout struct {
	// Keys has one entry for each time that PRIMARY KEY was written.
	Keys            []PrimaryKey
	ClusteringOrder []Ordering
	CompactStorage  bool
	Properties      Properties
}

// CreateTable is CREATE TABLE.
type CreateTable struct {
	changesSchema
	Name        Name
	IfNotExists bool
	Columns     []ColumnDefinition
	Layout
}

// CreateView is CREATE MATERIALIZED VIEW.
type CreateView struct {
	changesSchema
	Name        Name
	IfNotExists bool
	// Selectors is empty for *.
	Selectors  []Selector
	Base       Name
	Where      []Relation
	HasMarkers bool
	Layout
}

// AlterAction is what an ALTER TABLE or ALTER TYPE does.
type AlterAction uint8

// The actions.
const (
	AddColumns AlterAction = iota
	DropColumns
	RenameColumns
	ChangeType
	// ChangeMask sets the mask of Columns[0], or drops it if that has none.
	ChangeMask
	SetProperties
	DropCompactStorage
)

// Rename is From TO To.
type Rename struct{ From, To string }

// Alter is ALTER TABLE, ALTER MATERIALIZED VIEW or ALTER TYPE, whose fields count as columns.
type Alter struct {
	changesSchema
	Kind     ObjectKind
	Name     Name
	IfExists bool
	Action   AlterAction
	// Lenient is the action's own IF EXISTS or IF NOT EXISTS.
	Lenient bool
	// Columns holds only names for DropColumns.
	Columns []ColumnDefinition
	Renames []Rename
	// Timestamp is the integer of DROP ... USING TIMESTAMP, or nil.
	Timestamp  *int64
	Properties Properties
}

// CreateType is CREATE TYPE.
type CreateType struct {
	changesSchema
	Name        Name
	IfNotExists bool
	Fields      []ColumnDefinition
}

// IndexTarget is a column to index. Part is "", "keys", "values", "entries" or "full".
type IndexTarget struct {
	Column, Part string
}

// CreateIndex is CREATE [CUSTOM | GLOBAL] INDEX.
type CreateIndex struct {
	changesSchema
	// Name may be empty.
	Name           string
	IfNotExists    bool
	Custom, Global bool
	Table          Name
	Targets        []IndexTarget
	// Class is the string of USING, or nil.
	Class      *string
	Properties Properties
}

// Describe is DESCRIBE.
type Describe struct {
	Kind ObjectKind
	// Listing marks the plural forms, which return names alone.
	Listing bool
	// Name.Keyspace holds the name given to DESCRIBE KEYSPACE, if any.
	Name                      Name
	Full, Only, WithInternals bool
}

func (*Describe) statement() {}
