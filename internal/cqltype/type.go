// Package cqltype describes CQL's types and works on their values.
//
// A value is always a []byte in the native protocol's encoding: nil is null, and a slice of length zero is
// the empty value. Types are immutable and may be shared.
package cqltype

// Kind tells types apart. The numbers are stored, so new kinds go at the end.
type Kind uint8

// The kinds. varchar is another name for text.
const (
	KindASCII Kind = iota + 1
	KindBigint
	KindBlob
	KindBoolean
	KindCounter
	KindDate
	KindDecimal
	KindDouble
	KindDuration
	KindFloat
	KindInet
	KindInt
	KindSmallint
	KindText
	KindTime
	KindTimestamp
	KindTimeUUID
	KindTinyint
	KindUUID
	KindVarint
	KindList
	KindSet
	KindMap
	KindTuple
	KindUser
	KindVector
)

// Type is a CQL type.
type Type struct {
	Kind Kind `json:"kind"`
	// Elems holds a list's, set's or vector's element, a map's key and value, or the fields of a tuple or user type.
	Elems []*Type `json:"elems,omitempty"`
	// Frozen makes a collection or user type a single value.
	Frozen bool `json:"frozen,omitempty"`
	// Keyspace, Name and Fields describe a user type.
	Keyspace string   `json:"keyspace,omitempty"`
	Name     string   `json:"name,omitempty"`
	Fields   []string `json:"fields,omitempty"`
	// Dimension is a vector's length.
	Dimension int `json:"dimension,omitempty"`
}

// The scalar types. Compare types by Kind or Equal, never by pointer: a decoded schema has its own copies.
var (
	ASCII     = &Type{Kind: KindASCII}
	Bigint    = &Type{Kind: KindBigint}
	Blob      = &Type{Kind: KindBlob}
	Boolean   = &Type{Kind: KindBoolean}
	Counter   = &Type{Kind: KindCounter}
	Date      = &Type{Kind: KindDate}
	Decimal   = &Type{Kind: KindDecimal}
	Double    = &Type{Kind: KindDouble}
	Duration  = &Type{Kind: KindDuration}
	Float     = &Type{Kind: KindFloat}
	Inet      = &Type{Kind: KindInet}
	Int       = &Type{Kind: KindInt}
	Smallint  = &Type{Kind: KindSmallint}
	Text      = &Type{Kind: KindText}
	Time      = &Type{Kind: KindTime}
	Timestamp = &Type{Kind: KindTimestamp}
	TimeUUID  = &Type{Kind: KindTimeUUID}
	Tinyint   = &Type{Kind: KindTinyint}
	UUID      = &Type{Kind: KindUUID}
	Varint    = &Type{Kind: KindVarint}
)

// ListOf returns list<elem>.
func ListOf(elem *Type) *Type { return &Type{Kind: KindList, Elems: []*Type{elem}} }

// SetOf returns set<elem>.
func SetOf(elem *Type) *Type { return &Type{Kind: KindSet, Elems: []*Type{elem}} }

// MapOf returns map<key, value>.
func MapOf(key, value *Type) *Type { return &Type{Kind: KindMap, Elems: []*Type{key, value}} }

// TupleOf returns tuple<fields...>.
func TupleOf(fields ...*Type) *Type { return &Type{Kind: KindTuple, Elems: fields} }

// VectorOf returns vector<elem, dimension>.
func VectorOf(elem *Type, dimension int) *Type {
	return &Type{Kind: KindVector, Elems: []*Type{elem}, Dimension: dimension}
}

// IsCollection reports whether t is a list, set or map.
func (t *Type) IsCollection() bool { return t.Kind >= KindList && t.Kind <= KindMap }

// IsMultiCell reports whether a column of this type stores each element or field as a cell of its own.
func (t *Type) IsMultiCell() bool { return (t.IsCollection() || t.Kind == KindUser) && !t.Frozen }
