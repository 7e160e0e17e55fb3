// Package vector moves values between the native protocol's encoding and DuckDB's vectors.
//
// It reads and writes the vectors' memory directly, with a few calls into C for each column of a chunk and none for a value.
// docs/analytics.md lists the SQL type of each CQL type. Call RegisterTypes once on a database before loading into it.
package vector

import (
	"slices"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// ChunkRows is the most rows that a chunk holds.
const ChunkRows = 2048

// Values that fit no SQL type are wrapped in a struct with one of these fields, which holds their order-preserving key.
const (
	wideDecimalField  = "decimal_of_over_38_digits"
	fineDurationField = "duration_with_nanoseconds"
)

var scalarTypes = map[cqltype.Kind]duckdb.Type{
	cqltype.KindASCII: duckdb.TypeVarchar, cqltype.KindText: duckdb.TypeVarchar, sqltype.KindJSON: duckdb.TypeVarchar,
	cqltype.KindBlob: duckdb.TypeBlob, cqltype.KindInet: duckdb.TypeBlob, cqltype.KindBoolean: duckdb.TypeBoolean,
	cqltype.KindTinyint: duckdb.TypeTinyInt, cqltype.KindSmallint: duckdb.TypeSmallInt, cqltype.KindInt: duckdb.TypeInteger,
	cqltype.KindBigint: duckdb.TypeBigInt, cqltype.KindCounter: duckdb.TypeBigInt, cqltype.KindVarint: duckdb.TypeHugeInt,
	cqltype.KindFloat: duckdb.TypeFloat, cqltype.KindDouble: duckdb.TypeDouble,
	cqltype.KindDate: duckdb.TypeDate, cqltype.KindTime: duckdb.TypeTime, cqltype.KindDuration: duckdb.TypeInterval,
	cqltype.KindTimestamp: duckdb.TypeTimestampTZ, sqltype.KindTimestampTZ: duckdb.TypeTimestampTZ,
	sqltype.KindTimestamp: duckdb.TypeTimestamp, cqltype.KindUUID: duckdb.TypeUUID, cqltype.KindTimeUUID: duckdb.TypeUUID,
}

// aliases names the types that share their storage with a built-in one.
var aliases = map[cqltype.Kind]string{cqltype.KindTimeUUID: "timeuuid", cqltype.KindInet: "inet", sqltype.KindJSON: "JSON"}

// LogicalType returns the SQL type that holds values of the given type and shape. The caller destroys it.
func LogicalType(t *cqltype.Type, shape sqltype.Shape) duckdb.LogicalType {
	switch {
	case len(t.Elems) > 0:
		return nestedType(t, shape)
	case wrapper(t, shape) != "":
		return nestedType(&cqltype.Type{Kind: cqltype.KindUser, Fields: []string{wrapper(t, shape)}, Elems: []*cqltype.Type{cqltype.Blob}}, shape)
	case t.Kind == cqltype.KindDecimal:
		return duckdb.CreateDecimalType(uint8(shape.Width()), uint8(shape.Scale))
	case t.Kind == cqltype.KindVarint && shape.Width() == 0:
		return duckdb.CreateLogicalType(duckdb.TypeBigNum)
	case t.Kind == cqltype.KindTimestamp && shape.Far:
		return duckdb.CreateLogicalType(duckdb.TypeTimestampMS)
	case t.Kind == cqltype.KindTime && shape.Nanos:
		return duckdb.CreateLogicalType(duckdb.TypeTimeNS)
	}
	logical := duckdb.CreateLogicalType(scalarTypes[t.Kind])
	if alias, ok := aliases[t.Kind]; ok {
		duckdb.LogicalTypeSetAlias(logical, alias)
	}
	return logical
}

// wrapper returns the field of the struct in which values of a type are wrapped, or "" if they are not.
func wrapper(t *cqltype.Type, shape sqltype.Shape) string {
	switch {
	case t.Kind == cqltype.KindDecimal && shape.Width() == 0:
		return wideDecimalField
	case t.Kind == cqltype.KindDuration && shape.Nanos:
		return fineDurationField
	}
	return ""
}

func nestedType(t *cqltype.Type, shape sqltype.Shape) duckdb.LogicalType {
	elems := make([]duckdb.LogicalType, len(t.Elems))
	for i, elem := range t.Elems {
		elems[i] = LogicalType(elem, shape)
		defer duckdb.DestroyLogicalType(&elems[i])
	}
	switch t.Kind {
	case cqltype.KindMap:
		return duckdb.CreateMapType(elems[0], elems[1])
	case cqltype.KindVector:
		return duckdb.CreateArrayType(elems[0], duckdb.IdxT(t.Dimension))
	case cqltype.KindUser, cqltype.KindTuple:
		return duckdb.CreateStructType(elems, fieldNames(t))
	}
	return duckdb.CreateListType(elems[0])
}

func fieldNames(t *cqltype.Type) []string {
	names := make([]string, len(t.Elems))
	for i := range names {
		names[i] = sqltype.FieldName(t, i)
	}
	return names
}

var readTypes = map[duckdb.Type]*cqltype.Type{
	duckdb.TypeVarchar: cqltype.Text, duckdb.TypeEnum: cqltype.Text, duckdb.TypeSQLNull: cqltype.Text,
	duckdb.TypeBlob: cqltype.Blob, duckdb.TypeGeometry: cqltype.Blob, duckdb.TypeBoolean: cqltype.Boolean,
	duckdb.TypeTinyInt: cqltype.Tinyint, duckdb.TypeSmallInt: cqltype.Smallint, duckdb.TypeUTinyInt: cqltype.Smallint,
	duckdb.TypeInteger: cqltype.Int, duckdb.TypeUSmallInt: cqltype.Int, duckdb.TypeBigInt: cqltype.Bigint,
	duckdb.TypeUInteger: cqltype.Bigint, duckdb.TypeUBigInt: cqltype.Varint, duckdb.TypeHugeInt: cqltype.Varint,
	duckdb.TypeUHugeInt: cqltype.Varint, duckdb.TypeBigNum: cqltype.Varint, duckdb.TypeDecimal: cqltype.Decimal,
	duckdb.TypeFloat: cqltype.Float, duckdb.TypeDouble: cqltype.Double, duckdb.TypeUUID: cqltype.UUID,
	duckdb.TypeDate: cqltype.Date, duckdb.TypeTime: cqltype.Time, duckdb.TypeTimeNS: cqltype.Time,
	duckdb.TypeInterval: cqltype.Duration, duckdb.TypeTimestampMS: cqltype.Timestamp,
	duckdb.TypeTimestamp: sqltype.Timestamp, duckdb.TypeTimestampS: sqltype.Timestamp, duckdb.TypeTimestampNS: sqltype.Timestamp,
	duckdb.TypeTimestampTZ: sqltype.TimestampTZ, duckdb.TypeTimestampTZNS: sqltype.TimestampTZ,
}

// TypeOf returns the type in whose encoding a Reader gives values of a SQL type. It returns nil for BIT, UNION, VARIANT and
// TIMETZ, at any depth: those have to be cast to text first.
func TypeOf(logical duckdb.LogicalType) *cqltype.Type {
	switch duckdb.GetTypeId(logical) {
	case duckdb.TypeList:
		return withElems(cqltype.ListOf(nil), duckdb.ListTypeChildType(logical))
	case duckdb.TypeArray:
		// A vector cannot hold null, which an array can.
		return withElems(cqltype.ListOf(nil), duckdb.ArrayTypeChildType(logical))
	case duckdb.TypeMap:
		return withElems(cqltype.MapOf(nil, nil), duckdb.MapTypeKeyType(logical), duckdb.MapTypeValueType(logical))
	case duckdb.TypeStruct:
		return structType(logical)
	}
	switch duckdb.LogicalTypeGetAlias(logical) {
	case aliases[cqltype.KindTimeUUID]:
		return cqltype.TimeUUID
	case aliases[cqltype.KindInet]:
		return cqltype.Inet
	case aliases[sqltype.KindJSON]:
		return sqltype.JSON
	}
	return readTypes[duckdb.GetTypeId(logical)]
}

// withElems destroys the logical types.
func withElems(t *cqltype.Type, elems ...duckdb.LogicalType) *cqltype.Type {
	t.Elems = make([]*cqltype.Type, len(elems))
	for i := range elems {
		t.Elems[i] = TypeOf(elems[i])
		duckdb.DestroyLogicalType(&elems[i])
	}
	if len(elems) == 0 || slices.Contains(t.Elems, nil) {
		return nil
	}
	return t
}

func structType(logical duckdb.LogicalType) *cqltype.Type {
	var names []string
	var elems []duckdb.LogicalType
	for i := range duckdb.StructTypeChildCount(logical) {
		names, elems = append(names, duckdb.StructTypeChildName(logical, i)), append(elems, duckdb.StructTypeChildType(logical, i))
	}
	t := withElems(&cqltype.Type{Kind: cqltype.KindUser, Fields: names}, elems...)
	switch {
	case t == nil:
	case len(names) == 1 && names[0] == wideDecimalField && t.Elems[0] == cqltype.Blob:
		return cqltype.Decimal
	case len(names) == 1 && names[0] == fineDurationField && t.Elems[0] == cqltype.Blob:
		return cqltype.Duration
	case names[0] == "" || slices.Equal(names, fieldNames(cqltype.TupleOf(t.Elems...))):
		return cqltype.TupleOf(t.Elems...)
	}
	return t
}

// The layouts of values in a vector.
type (
	int128 struct {
		low  uint64
		high int64
	}
	interval struct {
		months, days int32
		micros       int64
	}
	listEntry struct{ offset, length uint64 }
	// text holds up to inlineBytes bytes itself. Of more it holds the first four, and then a pointer to them all.
	text struct {
		length uint32
		inline [inlineBytes]byte
	}
)

const inlineBytes = 12

func (t *text) pointer() *unsafe.Pointer { return (*unsafe.Pointer)(unsafe.Pointer(&t.inline[4])) }

func (t *text) bytes() []byte {
	if t.length <= inlineBytes {
		return t.inline[:t.length]
	}
	return unsafe.Slice((*byte)(*t.pointer()), t.length)
}

func data[T any](vec duckdb.Vector, count int) []T {
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(duckdb.VectorGetData(vec)), count)
}
