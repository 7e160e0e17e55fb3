package ast

// Expr is a term or a selector. Column, Element, Slice, Field, CellProperty and CountRows occur only in selectors.
//
// String gives the text that Cassandra's messages show for a term; CQL gives text that parses back.
type Expr interface {
	String() string
	write(w *writer)
}

// LiteralKind is the form of a constant.
type LiteralKind uint8

// The forms. NaN and Infinity are floats, with Text "NaN", "-NaN", "Infinity" or "-Infinity".
const (
	String LiteralKind = iota
	Integer
	UUID
	Float
	Boolean
	Hex
	Duration
)

// String returns the kind as in "Invalid STRING constant".
func (k LiteralKind) String() string {
	return [...]string{"STRING", "INTEGER", "UUID", "FLOAT", "BOOLEAN", "HEX", "DURATION"}[k]
}

// Literal is a constant. Text is as written, with any sign and 0x; a string's quotes and escapes are removed.
type Literal struct {
	Kind LiteralKind
	Text string
}

// Null is the constant NULL.
type Null struct{}

// Marker is ? or :name. Index counts all markers of the statement from 0, in order of writing; a name used twice counts twice.
type Marker struct {
	Index int
	// Name is empty for ?.
	Name string
}

// List is [a, b]: a list or a vector.
type List struct{ Elems []Expr }

// Set is {a, b}. The empty {} is a Set too, though it may stand for a map.
type Set struct{ Elems []Expr }

// Map is {k: v}, never empty. In a selector it may stand for a user type, and its keys are then Columns.
type Map struct{ Keys, Values []Expr }

// UserValue is {field: v}, never empty. It occurs only in terms. A field may be repeated.
type UserValue struct {
	Fields []string
	Values []Expr
}

// Tuple is (a, b). With one element it may be mere parentheses: only the wanted type tells.
type Tuple struct{ Elems []Expr }

// Call is a function call, token(...) included.
type Call struct {
	Name Name
	Args []Expr
}

// Arithmetic is Left Op Right, where Op is one of + - * / %.
type Arithmetic struct {
	Op          byte
	Left, Right Expr
}

// Negation is -Operand. The sign of a number belongs to its Literal instead.
type Negation struct{ Operand Expr }

// TypeHint is (type) Operand.
type TypeHint struct {
	Type    *Type
	Operand Expr
}

// Cast is CAST(Operand AS type), where the type is native.
type Cast struct {
	Operand Expr
	Type    *Type
}

// Column is a column's name in a selector.
type Column struct {
	Name   string
	Quoted bool
}

// Element is Of[Key]. Key is a term.
type Element struct{ Of, Key Expr }

// Slice is Of[From..To]. The bounds are terms, and one of them may be nil.
type Slice struct{ Of, From, To Expr }

// Field is Of.Name.
type Field struct {
	Of   Expr
	Name string
}

// CellProperty is WRITETIME(Of), MAXWRITETIME(Of) or TTL(Of).
type CellProperty struct {
	// Function is "writetime", "maxwritetime" or "ttl".
	Function string
	Column   *Column
	// Of is Column itself, or an Element, Slice or Field within it.
	Of Expr
}

// CountRows is COUNT(*). COUNT(1) is an ordinary Call.
type CountRows struct{}

// TypeKind is the form in which a type is written.
type TypeKind uint8

// The forms.
const (
	NativeType TypeKind = iota
	ListType
	SetType
	MapType
	TupleType
	VectorType
	UserType
	// CustomType is a Java class in a string.
	CustomType
)

// Type is a type as written.
type Type struct {
	Kind TypeKind
	// Name is a user type's; Name.Name alone holds a native type's keyword (varchar stays varchar) or a class.
	Name      Name
	Elems     []*Type
	Dimension int
	// Frozen is set only where frozen<> was written, not on the types inside.
	Frozen bool
}

// Is reports whether t is the native type with this keyword.
func (t *Type) Is(keyword string) bool { return t.Kind == NativeType && t.Name.Name == keyword }
