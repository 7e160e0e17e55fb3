// Package pgvalue gives CQL's types their Postgres types, and converts values to and from Postgres's two formats.
//
// A list, set or vector of scalars is an array. Every other composite is json, spelled as CQL's toJson spells it, since
// a driver can read that without looking up a type. Values on our side are in the native protocol's encoding.
package pgvalue

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Type is a built-in type of Postgres.
type Type struct {
	OID, ArrayOID uint32
	// Names holds the name in pg_type, then the name that format_type prints, then other spellings.
	Names []string
	// Size is the length of a value in bytes, or -1 if that varies.
	Size int16
	// Category is pg_type's typcategory.
	Category string
	// Natural is the type that holds such a value here.
	Natural *cqltype.Type
}

// Int2Vector is text that holds numbers with blanks between them. Only the catalogs have it, and psqlODBC needs its OID.
var Int2Vector = &cqltype.Type{Kind: cqltype.KindText}

const int2VectorOID = 22

// Types lists the scalar types that a client can send or ask about. Of those with one Natural type, results use the first.
var Types = []Type{
	{pgtype.BoolOID, pgtype.BoolArrayOID, []string{"bool", "boolean"}, 1, "B", cqltype.Boolean},
	{pgtype.ByteaOID, pgtype.ByteaArrayOID, []string{"bytea", "bytea"}, -1, "U", cqltype.Blob},
	{pgtype.Int2OID, pgtype.Int2ArrayOID, []string{"int2", "smallint"}, 2, "N", cqltype.Smallint},
	{pgtype.Int4OID, pgtype.Int4ArrayOID, []string{"int4", "integer", "int"}, 4, "N", cqltype.Int},
	{pgtype.Int8OID, pgtype.Int8ArrayOID, []string{"int8", "bigint"}, 8, "N", cqltype.Bigint},
	{pgtype.OIDOID, pgtype.OIDArrayOID, []string{"oid", "oid"}, 4, "N", cqltype.Bigint},
	{pgtype.Float4OID, pgtype.Float4ArrayOID, []string{"float4", "real"}, 4, "N", cqltype.Float},
	{pgtype.Float8OID, pgtype.Float8ArrayOID, []string{"float8", "double precision", "float", "double"}, 8, "N", cqltype.Double},
	{pgtype.NumericOID, pgtype.NumericArrayOID, []string{"numeric", "numeric", "decimal"}, -1, "N", cqltype.Decimal},
	{pgtype.TextOID, pgtype.TextArrayOID, []string{"text", "text"}, -1, "S", cqltype.Text},
	{pgtype.VarcharOID, pgtype.VarcharArrayOID, []string{"varchar", "character varying", "char varying"}, -1, "S", cqltype.Text},
	{pgtype.BPCharOID, pgtype.BPCharArrayOID, []string{"bpchar", "character"}, -1, "S", cqltype.Text},
	{pgtype.QCharOID, pgtype.QCharArrayOID, []string{"char", `"char"`}, 1, "Z", cqltype.Text},
	{pgtype.NameOID, pgtype.NameArrayOID, []string{"name", "name"}, 64, "S", cqltype.Text},
	{pgtype.JSONOID, pgtype.JSONArrayOID, []string{"json", "json"}, -1, "U", sqltype.JSON},
	{pgtype.JSONBOID, pgtype.JSONBArrayOID, []string{"jsonb", "jsonb"}, -1, "U", sqltype.JSON},
	{pgtype.InetOID, pgtype.InetArrayOID, []string{"inet", "inet"}, -1, "I", cqltype.Inet},
	{pgtype.UUIDOID, pgtype.UUIDArrayOID, []string{"uuid", "uuid"}, 16, "U", cqltype.UUID},
	{pgtype.DateOID, pgtype.DateArrayOID, []string{"date", "date"}, 4, "D", cqltype.Date},
	{pgtype.TimeOID, pgtype.TimeArrayOID, []string{"time", "time without time zone"}, 8, "D", cqltype.Time},
	{pgtype.TimestampOID, pgtype.TimestampArrayOID, []string{"timestamp", "timestamp without time zone"}, 8, "D", sqltype.Timestamp},
	{pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, []string{"timestamptz", "timestamp with time zone"}, 8, "D", sqltype.TimestampTZ},
	{pgtype.IntervalOID, pgtype.IntervalArrayOID, []string{"interval", "interval"}, 16, "T", cqltype.Duration},
}

// widened maps the kinds that Postgres lacks to the kind that is sent in their place.
var widened = map[cqltype.Kind]cqltype.Kind{
	cqltype.KindASCII:     cqltype.KindText,
	cqltype.KindCounter:   cqltype.KindBigint,
	cqltype.KindTimestamp: sqltype.KindTimestampTZ,
	cqltype.KindTimeUUID:  cqltype.KindUUID,
	cqltype.KindTinyint:   cqltype.KindSmallint,
	cqltype.KindVarint:    cqltype.KindDecimal,
}

var byKind = func() (table [256]*Type) {
	for i := range slices.Backward(Types) {
		table[Types[i].Natural.Kind] = &Types[i]
	}
	for kind, wider := range widened {
		table[kind] = table[wider]
	}
	return table
}()

func isScalar(t *cqltype.Type) bool { return byKind[t.Kind] != nil }

func isArray(t *cqltype.Type) bool {
	return (t.Kind == cqltype.KindList || t.Kind == cqltype.KindSet || t.Kind == cqltype.KindVector) && isScalar(t.Elems[0])
}

// Of returns the Postgres type of t. If t is an array, that is the type of its elements.
func Of(t *cqltype.Type) (scalar *Type, array bool) {
	switch {
	case isScalar(t):
		return byKind[t.Kind], false
	case isArray(t):
		return byKind[t.Elems[0].Kind], true
	}
	return byKind[sqltype.KindJSON], false
}

// OID returns the OID of t's Postgres type, and the size of its values.
func OID(t *cqltype.Type) (oid uint32, size int16) {
	scalar, array := Of(t)
	if t == Int2Vector {
		return int2VectorOID, -1
	} else if array {
		return scalar.ArrayOID, -1
	}
	return scalar.OID, scalar.Size
}

// Natural returns the type that holds a Postgres type's values, or nil if there is none.
func Natural(oid uint32) *cqltype.Type {
	for i := range Types {
		switch known := &Types[i]; oid {
		case known.OID:
			return known.Natural
		case known.ArrayOID:
			return cqltype.ListOf(known.Natural)
		}
	}
	return nil
}

// Lookup returns the OID of a type named in lower case, such as "integer" or "text[]", or 0.
func Lookup(name string) uint32 {
	name, array := strings.CutSuffix(name, "[]")
	i := slices.IndexFunc(Types, func(known Type) bool { return slices.Contains(known.Names, name) })
	switch {
	case i < 0:
		return 0
	case array:
		return Types[i].ArrayOID
	}
	return Types[i].OID
}

// IsNull reports whether a value is null in SQL, which has no place for CQL's empty number, date or the like.
func IsNull(t *cqltype.Type, value []byte) bool {
	return len(value) == 0 && (value == nil || !t.IsString() && t.Kind != cqltype.KindBlob)
}
