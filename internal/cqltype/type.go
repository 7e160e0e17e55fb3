// Package cqltype describes CQL's types and works on their values.
//
// A value is always a []byte in the native protocol's encoding: nil is null, and a slice of length zero is
// the empty value. Types are immutable and may be shared.
package cqltype

import "slices"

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

// IsScalar reports whether t has no parts.
func (t *Type) IsScalar() bool { return t.Kind < KindList }

// IsString reports whether t is text or ascii.
func (t *Type) IsString() bool { return t.Kind == KindText || t.Kind == KindASCII }

// IsInteger reports whether t holds whole numbers.
func (t *Type) IsInteger() bool {
	switch t.Kind {
	case KindTinyint, KindSmallint, KindInt, KindBigint, KindCounter, KindVarint:
		return true
	}
	return false
}

// IsFloat reports whether the type is float or double.
func (t *Type) IsFloat() bool { return t.Kind == KindFloat || t.Kind == KindDouble }

// IsNumeric reports whether t holds numbers.
func (t *Type) IsNumeric() bool {
	return t.IsInteger() || t.Kind == KindFloat || t.Kind == KindDouble || t.Kind == KindDecimal
}

// FixedSize returns the size of every non-empty value of a scalar type, or 0 if sizes vary.
func (t *Type) FixedSize() int { return kinds[t.Kind].size }

// Equal reports whether t and u are the same type.
func (t *Type) Equal(u *Type) bool {
	return t.Kind == u.Kind && t.IsMultiCell() == u.IsMultiCell() && t.Keyspace == u.Keyspace && t.Name == u.Name &&
		t.Dimension == u.Dimension && slices.Equal(t.Fields, u.Fields) && slices.EqualFunc(t.Elems, u.Elems, (*Type).Equal)
}

// Freeze returns t with every collection and user type in it frozen.
func (t *Type) Freeze() *Type {
	if !t.Any((*Type).IsMultiCell) {
		return t
	}
	frozen := *t
	frozen.Frozen = t.IsCollection() || t.Kind == KindUser
	frozen.Elems = make([]*Type, len(t.Elems))
	for i, elem := range t.Elems {
		frozen.Elems[i] = elem.Freeze()
	}
	return &frozen
}

// Unfreeze returns t with its outermost level not frozen.
func (t *Type) Unfreeze() *Type {
	if !t.Frozen {
		return t
	}
	thawed := *t
	thawed.Frozen = false
	return &thawed
}

// Any reports whether t, or a type nested in it, satisfies match.
func (t *Type) Any(match func(*Type) bool) bool {
	return match(t) || slices.ContainsFunc(t.Elems, func(elem *Type) bool { return elem.Any(match) })
}

// Contains reports whether t, or a type nested in it, is of the given kind.
func (t *Type) Contains(kind Kind) bool { return t.Any(func(u *Type) bool { return u.Kind == kind }) }

// FieldIndex returns the place of a user type's field, or -1.
func (t *Type) FieldIndex(name string) int { return slices.Index(t.Fields, name) }

// Names returns each type as CQL writes it.
func Names(types []*Type) []string {
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = t.String()
	}
	return names
}
