package schema

// EngineName is one of ClickHouse's table engines. The names are stored.
type EngineName string

// The engines. A table of the first two has no key and holds no rows; the others are ordinary tables.
const (
	Kafka              EngineName = "Kafka"
	Buffer             EngineName = "Buffer"
	MergeTree          EngineName = "MergeTree"
	ReplacingMergeTree EngineName = "ReplacingMergeTree"
	SummingMergeTree   EngineName = "SummingMergeTree"
)

// RowID names the key of a MergeTree table. It is made up for each row, so that rows with equal values are all kept.
const RowID = "row_id"

// Engine is what a table keeps of the ENGINE clause that it was created with.
type Engine struct {
	Name EngineName `json:"name"`
	// Clause is the whole clause, without its secrets.
	Clause string `json:"clause"`
	// Fields lists the columns in the order in which they were declared.
	Fields []Field `json:"fields"`
	// Settings belong to Kafka, and may hold secrets.
	Settings map[string]string `json:"settings,omitempty"`
	// Destination is the table that a Buffer stands for.
	Destination *TableRef `json:"destination,omitempty"`
	// Version, if set, is the column by which a ReplacingMergeTree keeps the greater of two rows, or on a tie the later.
	Version ColumnID `json:"version,omitempty"`
	// Summed, if set, limits the columns that a SummingMergeTree adds up.
	Summed []ColumnID `json:"summed,omitempty"`
}

// Field is what a column's declaration says beyond its CQL type.
type Field struct {
	Column ColumnID `json:"column"`
	// Declared is the type as it was written, and its default.
	Declared string `json:"declared"`
	// Default is the expression, in SQL, for a row that gives the column no value.
	Default string `json:"default,omitempty"`
	// NotNull makes a missing value zero, or empty, as ClickHouse does.
	NotNull bool `json:"not_null,omitempty"`
	// UnsignedBits, if set, limits the field's integers.
	UnsignedBits int `json:"unsigned_bits,omitempty"`
	// TicksPerSecond is the unit of a time that is given as a number; 0 stands for CQL's milliseconds.
	TicksPerSecond int64 `json:"ticks_per_second,omitempty"`
	// Zone is the time zone of a time that names none; "" is UTC.
	Zone string `json:"zone,omitempty"`
}

// HasEngine reports whether the table was created with the named engine.
func (t *Table) HasEngine(name EngineName) bool { return t.Engine != nil && t.Engine.Name == name }
