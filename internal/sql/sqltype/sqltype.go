// Package sqltype relates CQL's types to SQL's.
//
// Values cross between the two in the native protocol's encoding, so a SQL type is described by a cqltype.Type. A query
// can also produce three types that CQL lacks, declared here; package cqltype's functions do not know them.
//
// A DuckDB STRUCT is a user type without a name (or a tuple, if its fields have none), and an INTERVAL is a duration.
// Unlike in CQL, the elements of a list and the values of a map may be null.
package sqltype

import (
	"strconv"

	"github.com/mantodb/manto/internal/cqltype"
)

// The kinds that only SQL has. Both timestamps are big-endian int64 microseconds since 1970, in which
// math.MaxInt64 and -math.MaxInt64 stand for infinity and -infinity.
const (
	KindTimestampTZ cqltype.Kind = 128 + iota
	KindTimestamp
	KindJSON
)

// The types that only SQL has. A CQL timestamp enters SQL as a TimestampTZ.
var (
	TimestampTZ = &cqltype.Type{Kind: KindTimestampTZ}
	Timestamp   = &cqltype.Type{Kind: KindTimestamp}
	JSON        = &cqltype.Type{Kind: KindJSON}
)

// Column is a column of a query's result or of a source of rows.
type Column struct {
	Name string        `json:"name"`
	Type *cqltype.Type `json:"type"`
}

// ToCQL returns the CQL type nearest to a type that a query produced.
func ToCQL(t *cqltype.Type) *cqltype.Type {
	switch t.Kind {
	case KindTimestampTZ, KindTimestamp:
		return cqltype.Timestamp
	case KindJSON:
		return cqltype.Text
	}
	if len(t.Elems) == 0 {
		return t
	}
	nearest := *t
	nearest.Elems = make([]*cqltype.Type, len(t.Elems))
	for i, elem := range t.Elems {
		inner := *ToCQL(elem)
		inner.Frozen = inner.IsCollection() || inner.Kind == cqltype.KindUser
		nearest.Elems[i] = &inner
	}
	if t.Kind == cqltype.KindUser && t.Name == "" {
		return cqltype.TupleOf(nearest.Elems...)
	}
	return &nearest
}

// FromCQL returns the type that a query gives to values of a CQL type: the same, but for TimestampTZ in place of timestamp.
func FromCQL(t *cqltype.Type) *cqltype.Type {
	if t.Kind == cqltype.KindTimestamp {
		return TimestampTZ
	} else if !t.Contains(cqltype.KindTimestamp) {
		return t
	}
	converted := *t
	converted.Elems = make([]*cqltype.Type, len(t.Elems))
	for i, elem := range t.Elems {
		converted.Elems[i] = FromCQL(elem)
	}
	return &converted
}

// FieldName returns what SQL calls the i-th field of a user type or tuple. Those of a tuple are f1, f2..., as in a Postgres record.
func FieldName(t *cqltype.Type, i int) string {
	if t.Kind == cqltype.KindUser {
		return t.Fields[i]
	}
	return "f" + strconv.Itoa(i+1)
}
