package ast

// Operator compares in a relation or a condition.
type Operator uint8

// The operators.
const (
	Equal Operator = iota
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
	NotEqual
	In
	Contains
	ContainsKey
	Like
	// IsNot always has Null on its right.
	IsNot
)

func (o Operator) String() string {
	return [...]string{"=", "<", "<=", ">", ">=", "!=", "IN", "CONTAINS", "CONTAINS KEY", "LIKE", "IS NOT"}[o]
}

// RelationKind is the form of a relation's left side.
type RelationKind uint8

// The forms.
const (
	// ColumnRelation is c op v, or c[Key] op v.
	ColumnRelation RelationKind = iota
	// TupleRelation is (c, d) op v. Its values are Tuples or Markers.
	TupleRelation
	// TokenRelation is token(c, d) op v.
	TokenRelation
	// IndexExpression is expr(Index, Value).
	IndexExpression
)

// Relation is one part of a WHERE clause.
type Relation struct {
	Kind    RelationKind
	Op      Operator
	Columns []string
	Key     Expr
	// Value is the right side. For In it is the Marker of IN ?, or nil, and then Values is the list, perhaps empty.
	Value  Expr
	Values []Expr
	Index  Name
}

// Target is a column, its element Column[Key] or its field Column.Field.
type Target struct {
	Column string
	Key    Expr
	Field  string
}

// Condition is one part of an IF clause. Value and Values are as in Relation.
type Condition struct {
	Target
	Op     Operator
	Value  Expr
	Values []Expr
}

// Selector is one item of a SELECT list.
type Selector struct {
	Expr  Expr
	Alias string
}

// Ordering is one item of ORDER BY or CLUSTERING ORDER BY.
type Ordering struct {
	Column     string
	Descending bool
	// Nearest is the term of ANN OF, or nil.
	Nearest Expr
}

// Select is SELECT.
type Select struct {
	JSON, Distinct bool
	// Selectors is empty for *.
	Selectors []Selector
	Table     Name
	Where     []Relation
	GroupBy   []Expr
	OrderBy   []Ordering
	// The limits are nil, an integer Literal or a Marker.
	PerPartitionLimit, Limit Expr
	AllowFiltering           bool
}

// Using is a USING clause. Each value is nil, an integer Literal or a Marker.
type Using struct {
	Timestamp, TTL Expr
}

// Insert is INSERT. The numbers of Columns and Values may differ.
type Insert struct {
	Table   Name
	Columns []string
	Values  []Expr
	// JSON is the string Literal or Marker of INSERT JSON, or nil.
	JSON         Expr
	DefaultUnset bool
	IfNotExists  bool
	Using        Using
}

// AssignmentOp is what an assignment does.
type AssignmentOp uint8

// The operations. Only Assign applies to an element or a field.
const (
	// Assign is c = v.
	Assign AssignmentOp = iota
	// Add is c = c + v or c += v. It is also c = c -1, whose Value is negative.
	Add
	// Subtract is c = c - v or c -= v.
	Subtract
	// Prepend is c = v + c.
	Prepend
)

// Assignment is one item of SET. The parser has refused c = v together with any other change to c.
type Assignment struct {
	Target
	Op    AssignmentOp
	Value Expr
}

// Update is UPDATE.
type Update struct {
	Table    Name
	Using    Using
	Set      []Assignment
	Where    []Relation
	If       []Condition
	IfExists bool
}

// Delete is DELETE. Without Targets it deletes rows.
type Delete struct {
	Targets  []Target
	Table    Name
	Using    Using
	Where    []Relation
	If       []Condition
	IfExists bool
}

// BatchKind is the kind of a batch. The numbers are the native protocol's.
type BatchKind uint8

// The kinds.
const (
	LoggedBatch BatchKind = iota
	UnloggedBatch
	CounterBatch
)

// Batch is BEGIN BATCH. Its Statements are Inserts, Updates and Deletes, and share one numbering of markers.
type Batch struct {
	Kind       BatchKind
	Using      Using
	Statements []Statement
}

// Truncate is TRUNCATE.
type Truncate struct{ Table Name }

func (*Select) statement()   {}
func (*Insert) statement()   {}
func (*Update) statement()   {}
func (*Delete) statement()   {}
func (*Batch) statement()    {}
func (*Truncate) statement() {}
