package cqltype

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

const javaPackage = "org.apache.cassandra.db.marshal."

// kinds lists each kind's CQL name, its class in Cassandra, and the size of its values if that is fixed.
var kinds = [...]struct {
	name, class string
	size        int
}{
	KindASCII:     {"ascii", "AsciiType", 0},
	KindBigint:    {"bigint", "LongType", 8},
	KindBlob:      {"blob", "BytesType", 0},
	KindBoolean:   {"boolean", "BooleanType", 1},
	KindCounter:   {"counter", "CounterColumnType", 8},
	KindDate:      {"date", "SimpleDateType", 4},
	KindDecimal:   {"decimal", "DecimalType", 0},
	KindDouble:    {"double", "DoubleType", 8},
	KindDuration:  {"duration", "DurationType", 0},
	KindFloat:     {"float", "FloatType", 4},
	KindInet:      {"inet", "InetAddressType", 0},
	KindInt:       {"int", "Int32Type", 4},
	KindSmallint:  {"smallint", "ShortType", 2},
	KindText:      {"text", "UTF8Type", 0},
	KindTime:      {"time", "TimeType", 8},
	KindTimestamp: {"timestamp", "TimestampType", 8},
	KindTimeUUID:  {"timeuuid", "TimeUUIDType", 16},
	KindTinyint:   {"tinyint", "ByteType", 1},
	KindUUID:      {"uuid", "UUIDType", 16},
	KindVarint:    {"varint", "IntegerType", 0},
	KindList:      {"list", "ListType", 0},
	KindSet:       {"set", "SetType", 0},
	KindMap:       {"map", "MapType", 0},
	KindTuple:     {"tuple", "TupleType", 0},
	KindUser:      {"user type", "UserType", 0},
	KindVector:    {"vector", "VectorType", 0},
}

func (k Kind) String() string { return kinds[k].name }

// Scalars returns every type that has no parts.
func Scalars() []*Type {
	return []*Type{
		ASCII, Bigint, Blob, Boolean, Counter, Date, Decimal, Double, Duration, Float,
		Inet, Int, Smallint, Text, Time, Timestamp, TimeUUID, Tinyint, UUID, Varint,
	}
}

// Scalar returns the scalar type with this name in any letter case, or nil.
func Scalar(name string) *Type {
	if strings.EqualFold(name, "varchar") {
		return Text
	}
	for _, t := range Scalars() {
		if strings.EqualFold(name, t.Kind.String()) {
			return t
		}
	}
	return nil
}

// String spells the type in CQL, as the schema tables do.
func (t *Type) String() string {
	if t.IsScalar() {
		return t.Kind.String()
	}
	parts := make([]string, len(t.Elems))
	for i, elem := range t.Elems {
		parts[i] = elem.String()
	}
	name := t.Kind.String() + "<" + strings.Join(parts, ", ") + ">"
	switch t.Kind {
	case KindVector:
		return fmt.Sprintf("vector<%s, %d>", parts[0], t.Dimension)
	case KindUser:
		name = QuoteName(t.Name)
	}
	if t.IsMultiCell() {
		return name
	}
	return "frozen<" + name + ">"
}

// JavaName returns the name of Cassandra's class for the type. The protocol describes vectors by it.
func (t *Type) JavaName() string { return t.javaName(false) }

func (t *Type) javaName(insideFrozen bool) string {
	name := javaPackage + kinds[t.Kind].class
	if t.IsScalar() {
		return name
	}
	parts := make([]string, len(t.Elems))
	for i, elem := range t.Elems {
		parts[i] = elem.javaName(insideFrozen || !t.IsMultiCell())
	}
	switch t.Kind {
	case KindVector:
		return fmt.Sprintf("%s(%s , %d)", name, parts[0], t.Dimension)
	case KindUser:
		for i, field := range t.Fields {
			parts[i] = hex.EncodeToString([]byte(field)) + ":" + parts[i]
		}
		parts = append([]string{t.Keyspace, hex.EncodeToString([]byte(t.Name))}, parts...)
	}
	name += "(" + strings.Join(parts, ",") + ")"
	if t.Frozen && !insideFrozen && t.Kind != KindTuple {
		return javaPackage + "FrozenType(" + name + ")"
	}
	return name
}

var reservedWords = strings.Fields(`add allow alter and apply asc authorize batch begin by columnfamily create delete desc
	describe drop entries execute from full grant if in index infinity insert into is keyspace limit materialized modify nan
	norecursive not null of on or order primary rename revoke schema select set table to token truncate unlogged update use
	using view where with`)

// IsReserved reports whether a word must be quoted to serve as a name.
func IsReserved(word string) bool { return slices.Contains(reservedWords, strings.ToLower(word)) }

// QuoteName returns a name as it must be written in CQL: in double quotes unless it reads the same without.
func QuoteName(name string) string {
	plain := name != "" && name[0] >= 'a' && name[0] <= 'z' && !IsReserved(name) && name != "true" && name != "false" &&
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
	if plain {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteString returns text as a CQL string literal.
func QuoteString(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
