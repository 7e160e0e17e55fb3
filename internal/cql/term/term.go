// Package term binds the constants, markers, literals and calls of a statement to the types that receive them.
//
// A Binder serves the planning of one statement and refuses what Cassandra refuses. The Terms it returns are immutable.
// Their values are valid and normalized, and may point into the request or the plan, so callers must not change them.
package term

import (
	"errors"

	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqltype"
)

const noMarker = -1

// Term yields one value for each request. It is a constant, a marker, or computed from other terms.
type Term struct {
	// Name and Type are the receiver's.
	Name string
	Type *cqltype.Type

	constant   []byte
	marker     int
	compute    func(*statement.Request) (value []byte, unset bool, err error)
	hasMarkers bool
}

// Constant returns a term for a valid value.
func Constant(t *cqltype.Type, value []byte) *Term {
	return &Term{Type: t, constant: value, marker: noMarker}
}

// Eval returns the term's value, which is nil for null, or reports that the client left it unset.
func (t *Term) Eval(req *statement.Request) (value []byte, unset bool, err error) {
	switch {
	case t.marker != noMarker:
		if req.IsUnset(t.marker) {
			return nil, true, nil
		}
		value, err = t.Type.Normalize(req.Values[t.marker])
		return value, false, err
	case t.compute != nil:
		return t.compute(req)
	}
	return t.constant, false, nil
}

// Constant returns the term's value if it is the same for every request.
func (t *Term) Constant() (value []byte, ok bool) {
	return t.constant, t.marker == noMarker && t.compute == nil
}

// HasMarkers reports whether the value depends on what the client binds.
func (t *Term) HasMarkers() bool { return t.hasMarkers }

// Missing tells why a List gave fewer values than it was written with.
type Missing uint8

// The reasons. Zero means that nothing is missing.
const (
	NullList Missing = iota + 1
	UnsetList
	UnsetItem
)

// List is the right side of IN: terms in parentheses, or one marker for them all.
type List struct {
	// Terms is nil if Marker is set.
	Terms  []*Term
	Marker *Term
}

// Len returns the number of values, or -1 if each request decides it.
func (l *List) Len() int {
	if l.Marker != nil {
		return -1
	}
	return len(l.Terms)
}

// Eval appends the values to dst, skipping any that are unset.
func (l *List) Eval(dst [][]byte, req *statement.Request) (values [][]byte, missing Missing, err error) {
	if l.Marker != nil {
		return l.Marker.EvalItems(dst, req)
	}
	for _, item := range l.Terms {
		switch value, unset, err := item.Eval(req); {
		case err != nil:
			return nil, 0, err
		case unset:
			missing = UnsetItem
		default:
			dst = append(dst, value)
		}
	}
	return dst, missing, nil
}

// EvalItems appends the values that the marker of IN ? lists. Unlike the elements of a collection, they may be null.
func (t *Term) EvalItems(dst [][]byte, req *statement.Request) (values [][]byte, missing Missing, err error) {
	if req.IsUnset(t.marker) {
		return dst, UnsetList, nil
	}
	list := req.Values[t.marker]
	if list == nil {
		return dst, NullList, nil
	} else if err := t.Type.Validate(list); err != nil && !errors.Is(err, cqltype.ErrNullElement) {
		return nil, 0, err
	}
	values, err = t.Type.Split(dst, list)
	for i := len(dst); i < len(values) && err == nil; i++ {
		values[i], err = t.Type.Elems[0].Normalize(values[i])
	}
	return values, 0, err
}
