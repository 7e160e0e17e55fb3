package vector

import (
	"encoding/binary"
	"math/big"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Fill writes valid values into a fresh vector of type LogicalType(t, shape), which must hold them all.
// An empty value becomes null, unless it is text or a blob. Fill may change the elements of values.
func Fill(vec duckdb.Vector, t *cqltype.Type, shape sqltype.Shape, values [][]byte) {
	markNulls(vec, values, t.IsString() || t.Kind == cqltype.KindBlob || t.Kind == sqltype.KindJSON)
	switch {
	case len(values) == 0:
	case len(t.Elems) > 0:
		fillNested(vec, t, shape, values)
	case wrapper(t, shape) != "":
		replace(values, func(value []byte) []byte { return t.AppendKey(nil, value, false) })
		Fill(duckdb.StructVectorGetChild(vec, 0), cqltype.Blob, shape, values)
	case t.Kind == cqltype.KindDecimal || t.Kind == cqltype.KindVarint:
		fillNumbers(vec, t, shape, values)
	default:
		fillScalars(vec, t, shape, values)
	}
}

func markNulls(vec duckdb.Vector, values [][]byte, keepEmpty bool) {
	var validity []uint64
	for i, value := range values {
		if len(value) > 0 || keepEmpty && value != nil {
			continue
		}
		if validity == nil {
			duckdb.VectorEnsureValidityWritable(vec)
			validity = unsafe.Slice((*uint64)(duckdb.VectorGetValidity(vec)), (len(values)+63)/64)
		}
		validity[i/64] &^= 1 << (i % 64)
		values[i] = nil
	}
}

func replace(values [][]byte, with func([]byte) []byte) {
	for i, value := range values {
		if value != nil {
			values[i] = with(value)
		}
	}
}

func fillFixed[T any](vec duckdb.Vector, values [][]byte, decode func([]byte) T) {
	slots := data[T](vec, len(values))
	for i, value := range values {
		if value != nil {
			slots[i] = decode(value)
		}
	}
}

func fillScalars(vec duckdb.Vector, t *cqltype.Type, shape sqltype.Shape, values [][]byte) {
	switch kind := t.Kind; {
	case kind == cqltype.KindBoolean:
		fillFixed(vec, values, cqltype.DecodeBool)
	case kind == cqltype.KindTinyint:
		fillFixed(vec, values, func(value []byte) byte { return value[0] })
	case kind == cqltype.KindSmallint:
		fillFixed(vec, values, binary.BigEndian.Uint16)
	case kind == cqltype.KindInt || kind == cqltype.KindFloat:
		fillFixed(vec, values, binary.BigEndian.Uint32)
	case kind == cqltype.KindDate:
		fillFixed(vec, values, cqltype.DecodeDate)
	case kind == cqltype.KindTime && !shape.Nanos:
		fillFixed(vec, values, func(value []byte) int64 { return cqltype.DecodeInt(value) / 1000 })
	case kind == cqltype.KindTimestamp && !shape.Far:
		fillFixed(vec, values, func(value []byte) int64 { return scaleTimestamp(int64(binary.BigEndian.Uint64(value)), 1000) })
	case kind == cqltype.KindDuration:
		fillFixed(vec, values, func(value []byte) interval {
			duration := cqltype.DecodeDuration(value)
			return interval{duration.Months, duration.Days, duration.Nanos / 1000}
		})
	case kind == cqltype.KindUUID:
		fillFixed(vec, values, orderedBytes)
	case kind == cqltype.KindTimeUUID:
		var key [17]byte
		fillFixed(vec, values, func(value []byte) int128 { return orderedBytes(t.AppendKey(key[:0], value, false)[1:]) })
	case scalarTypes[kind] == duckdb.TypeVarchar || scalarTypes[kind] == duckdb.TypeBlob:
		fillTexts(vec, values)
	default:
		fillFixed(vec, values, binary.BigEndian.Uint64)
	}
}

func scaleTimestamp(timestamp, factor int64) int64 {
	if sqltype.IsInfinite(timestamp) {
		return timestamp
	}
	return timestamp * factor
}

// orderedBytes returns the number that sorts as sixteen bytes do, which is how DuckDB holds a UUID.
func orderedBytes(value []byte) int128 {
	return int128{low: binary.BigEndian.Uint64(value[8:]), high: int64(binary.BigEndian.Uint64(value) ^ 1<<63)}
}

// fillTexts puts all long values into one allocation, and points each slot at its part.
func fillTexts(vec duckdb.Vector, values [][]byte) {
	size := 0
	for _, value := range values {
		if len(value) > inlineBytes {
			size += len(value)
		}
	}
	slots, room := data[text](vec, len(values)), allocate(vec, size)
	for i, value := range values {
		slots[i] = text{length: uint32(len(value))}
		if copy(slots[i].inline[:], value); len(value) > inlineBytes {
			binary.NativeEndian.PutUint64(slots[i].inline[4:], uint64(uintptr(unsafe.Pointer(&room[0]))))
			room = room[copy(room, value):]
		}
	}
}

func fillNumbers(vec duckdb.Vector, t *cqltype.Type, shape sqltype.Shape, values [][]byte) {
	switch {
	case shape.Width() == 0:
		replace(values, encodeBignum)
		fillTexts(vec, values)
	case t.Kind == cqltype.KindVarint:
		fillFixed(vec, values, func(value []byte) int128 { return scaleVarint(value, 0) })
	case shape.Width() == sqltype.NarrowWidth:
		fillFixed(vec, values, func(value []byte) uint64 { return scaleDecimal(value, shape.Scale).low })
	default:
		fillFixed(vec, values, func(value []byte) int128 { return scaleDecimal(value, shape.Scale) })
	}
}

func scaleDecimal(value []byte, scale int) int128 {
	return scaleVarint(value[4:], scale-int(int32(binary.BigEndian.Uint32(value))))
}

// scaleVarint multiplies by a power of ten. Unless the varint is zero, the shape has made sure that the product fits.
func scaleVarint(varint []byte, zeros int) int128 {
	if len(varint) <= 8 && zeros == 0 || len(varint) <= 4 && 0 <= zeros && zeros <= 9 {
		n := cqltype.DecodeInt(varint) * sqltype.PowersOfTen[zeros]
		return int128{uint64(n), n >> 63}
	}
	n := cqltype.DecodeVarint(varint)
	if n.Sign() != 0 {
		n.Mul(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(zeros)), nil))
	}
	return int128{new(big.Int).And(n, lowBits).Uint64(), n.Rsh(n, 64).Int64()}
}

var lowBits = new(big.Int).SetUint64(1<<64 - 1)

// A BIGNUM is three bytes of length with the top bit set, then the magnitude. A negative one has all its bits inverted.
func encodeBignum(varint []byte) []byte {
	n := cqltype.DecodeVarint(varint)
	size := max((n.BitLen()+7)/8, 1)
	encoded := append(cqltype.AppendInt(nil, int64(size)|1<<23, 3), n.FillBytes(make([]byte, size))...)
	if n.Sign() < 0 {
		invert(encoded)
	}
	return encoded
}

func invert(data []byte) {
	for i := range data {
		data[i] = ^data[i]
	}
}

func fillNested(vec duckdb.Vector, t *cqltype.Type, shape sqltype.Shape, values [][]byte) {
	// parts[i] gathers the values of the child that has type t.Elems[i].
	parts := make([][][]byte, len(t.Elems))
	var entries []listEntry
	if t.IsCollection() {
		entries = data[listEntry](vec, len(values))
	}
	for i, value := range values {
		start, count := len(parts[0]), 0
		for part := range t.Elements(value) {
			parts[count%len(parts)] = append(parts[count%len(parts)], part)
			count++
		}
		if entries != nil {
			entries[i] = listEntry{uint64(start), uint64(len(parts[0]) - start)}
		} else if t.Kind == cqltype.KindVector && value == nil {
			parts[0] = append(parts[0], make([][]byte, t.Dimension)...)
		}
	}
	if entries != nil {
		duckdb.ListVectorReserve(vec, duckdb.IdxT(len(parts[0])))
		duckdb.ListVectorSetSize(vec, duckdb.IdxT(len(parts[0])))
	}
	for i, elem := range t.Elems {
		Fill(child(vec, t.Kind, i), elem, shape, parts[i])
	}
}

// child returns the vector that holds the i-th kind of part.
func child(vec duckdb.Vector, kind cqltype.Kind, i int) duckdb.Vector {
	switch kind {
	case cqltype.KindList, cqltype.KindSet:
		return duckdb.ListVectorGetChild(vec)
	case cqltype.KindMap:
		vec = duckdb.ListVectorGetChild(vec)
	case cqltype.KindVector:
		return duckdb.ArrayVectorGetChild(vec)
	}
	return duckdb.StructVectorGetChild(vec, duckdb.IdxT(i))
}
