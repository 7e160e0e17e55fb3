package function

import (
	"slices"

	"github.com/mantodb/manto/internal/cqltype"
)

// Match is how well a value suits a type. The match of several values is the least of theirs.
type Match uint8

// The matches, worst first.
const (
	NoMatch Match = iota
	WeakMatch
	ExactMatch
)

// Argument is an expression whose type may depend on where it is used.
type Argument interface {
	Match(want *cqltype.Type) Match
	// PreferredType is the type that it takes when nothing asks for one, or nil if it has none.
	PreferredType() *cqltype.Type
	IsMarker() bool
	String() string
}

// Typed returns an argument whose type is known.
func Typed(t *cqltype.Type) Argument { return typed{t} }

type typed struct{ *cqltype.Type }

func (t typed) Match(want *cqltype.Type) Match { return MatchType(t.Type, want) }
func (t typed) PreferredType() *cqltype.Type   { return t.Type }
func (typed) IsMarker() bool                   { return false }

// MatchType tells how well values of one type suit another.
func MatchType(have, want *cqltype.Type) Match {
	if !have.IsMultiCell() {
		want = want.Freeze()
	}
	switch {
	case have.Equal(want):
		return ExactMatch
	case Accepts(want, have):
		return WeakMatch
	}
	return NoMatch
}

// readableAs lists, for a kind, the other kinds whose encoding it can read.
var readableAs = map[cqltype.Kind][]cqltype.Kind{
	cqltype.KindText:      {cqltype.KindASCII},
	cqltype.KindVarint:    {cqltype.KindInt, cqltype.KindBigint, cqltype.KindTimestamp},
	cqltype.KindBigint:    {cqltype.KindTimestamp},
	cqltype.KindTimestamp: {cqltype.KindBigint},
	cqltype.KindDate:      {cqltype.KindInt},
	cqltype.KindTime:      {cqltype.KindBigint},
	cqltype.KindUUID:      {cqltype.KindTimeUUID},
}

// Accepts reports whether every value of type have is also a value of type want.
func Accepts(want, have *cqltype.Type) bool {
	switch {
	case want.Kind == cqltype.KindBlob:
		return true
	case want.Kind == cqltype.KindTuple:
		return (have.Kind == cqltype.KindTuple || have.Kind == cqltype.KindUser) && partsSatisfy(want, have, Accepts)
	case want.Kind != have.Kind:
		return slices.Contains(readableAs[want.Kind], have.Kind)
	case want.IsMultiCell() != have.IsMultiCell():
		return false
	case want.Kind == cqltype.KindList:
		return Accepts(want.Elems[0].Freeze(), have.Elems[0].Freeze())
	case want.Kind == cqltype.KindMap:
		return keepsOrder(want.Elems[0], have.Elems[0]) && Accepts(want.Elems[1].Freeze(), have.Elems[1].Freeze())
	case want.Kind == cqltype.KindVector:
		return want.Equal(have)
	}
	return want.Keyspace == have.Keyspace && partsSatisfy(want, have, keepsOrder)
}

// keepsOrder reports whether want both reads and sorts the values of have as have does.
func keepsOrder(want, have *cqltype.Type) bool {
	if want.Kind != have.Kind {
		return have.IsString() && (want.Kind == cqltype.KindText || want.Kind == cqltype.KindBlob)
	}
	return want.Dimension == have.Dimension && partsSatisfy(want, have, keepsOrder)
}

func partsSatisfy(want, have *cqltype.Type, test func(want, have *cqltype.Type) bool) bool {
	return len(have.Elems) <= len(want.Elems) && slices.EqualFunc(want.Elems[:len(have.Elems)], have.Elems, test)
}

// CommonType returns the first of the types that suits them all, or nil. It skips nil entries.
func CommonType(types []*cqltype.Type) *cqltype.Type {
	var distinct []*cqltype.Type
	for _, t := range types {
		if t != nil && !slices.ContainsFunc(distinct, t.Equal) {
			distinct = append(distinct, t)
		}
	}
	for _, candidate := range distinct {
		if !slices.ContainsFunc(distinct, func(t *cqltype.Type) bool { return MatchType(t, candidate) == NoMatch }) {
			return candidate
		}
	}
	return nil
}
