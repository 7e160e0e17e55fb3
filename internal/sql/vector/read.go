package vector

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"slices"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Reader reads flat vectors, such as those of a result's chunk. It is valid for as long as they are.
type Reader struct {
	cells []appender
	err   error
}

// appender appends something of one row.
type appender func(dst []byte, row int) []byte

// NewReader returns a reader of the first rows of some vectors. TypeOf must know their types.
func NewReader(rows int, vectors ...duckdb.Vector) *Reader {
	r := new(Reader)
	for _, vec := range vectors {
		r.cells = append(r.cells, r.cell(vec, rows))
	}
	return r
}

// ReadChunk returns a reader of a chunk, and the number of its rows.
func ReadChunk(chunk duckdb.DataChunk) (*Reader, int) {
	vectors, rows := make([]duckdb.Vector, duckdb.DataChunkGetColumnCount(chunk)), int(duckdb.DataChunkGetSize(chunk))
	for i := range vectors {
		vectors[i] = duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i))
	}
	return NewReader(rows, vectors...), rows
}

// AppendRow appends a row's values, each as cqltype.AppendElement does.
func (r *Reader) AppendRow(dst []byte, row int) []byte {
	for _, cell := range r.cells {
		dst = cell(dst, row)
	}
	return dst
}

// Value returns a copy of one value.
func (r *Reader) Value(column, row int) []byte {
	cell := r.cells[column](nil, row)
	if cell[0] == 0xff {
		return nil
	}
	return cell[4:]
}

// Err reports a value that was read but could not be encoded.
func (r *Reader) Err() error { return r.err }

// cell returns what appends a value's length and bytes.
func (r *Reader) cell(vec duckdb.Vector, rows int) appender {
	logical := duckdb.VectorGetColumnType(vec)
	defer duckdb.DestroyLogicalType(&logical)
	if duckdb.GetTypeId(logical) == duckdb.TypeSQLNull {
		return func(dst []byte, _ int) []byte { return cqltype.AppendElement(dst, nil) }
	}
	var validity []uint64
	if mask := duckdb.VectorGetValidity(vec); mask != nil {
		validity = unsafe.Slice((*uint64)(mask), (rows+63)/64)
	}
	value := r.value(vec, logical, rows)
	return func(dst []byte, row int) []byte {
		if validity != nil && validity[row/64]&(1<<(row%64)) == 0 {
			return cqltype.AppendElement(dst, nil)
		}
		start := len(dst)
		dst = value(append(dst, 0, 0, 0, 0), row)
		binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
		return dst
	}
}

func each[T any](vec duckdb.Vector, rows int, encode func([]byte, T) []byte) appender {
	slots := data[T](vec, rows)
	return func(dst []byte, row int) []byte { return encode(dst, slots[row]) }
}

func texts(vec duckdb.Vector, rows int, encode func(dst, value []byte) []byte) appender {
	slots := data[text](vec, rows)
	return func(dst []byte, row int) []byte { return encode(dst, slots[row].bytes()) }
}

func (r *Reader) value(vec duckdb.Vector, logical duckdb.LogicalType, rows int) appender {
	switch id := duckdb.GetTypeId(logical); id {
	case duckdb.TypeBoolean, duckdb.TypeTinyInt:
		return each(vec, rows, func(dst []byte, b byte) []byte { return append(dst, b) })
	case duckdb.TypeSmallInt:
		return each(vec, rows, binary.BigEndian.AppendUint16)
	case duckdb.TypeInteger, duckdb.TypeFloat:
		return each(vec, rows, binary.BigEndian.AppendUint32)
	case duckdb.TypeBigInt, duckdb.TypeDouble, duckdb.TypeTimeNS, duckdb.TypeTimestamp, duckdb.TypeTimestampTZ, duckdb.TypeTimestampMS:
		return each(vec, rows, binary.BigEndian.AppendUint64)
	case duckdb.TypeUTinyInt, duckdb.TypeUSmallInt, duckdb.TypeUInteger:
		number, size := integers(vec, id, rows), readTypes[id].FixedSize()
		return func(dst []byte, row int) []byte { return cqltype.AppendInt(dst, int64(number(row).low), size) }
	case duckdb.TypeUBigInt, duckdb.TypeHugeInt:
		number := integers(vec, id, rows)
		return func(dst []byte, row int) []byte { return appendVarint(dst, number(row)) }
	case duckdb.TypeUHugeInt:
		return each(vec, rows, func(dst []byte, n int128) []byte { return appendTrimmed(dst, append([]byte{0}, n.bytes()...)) })
	case duckdb.TypeBigNum:
		return texts(vec, rows, appendBignum)
	case duckdb.TypeDecimal:
		number, scale := integers(vec, duckdb.DecimalInternalType(logical), rows), duckdb.DecimalScale(logical)
		return func(dst []byte, row int) []byte { return appendVarint(append(dst, 0, 0, 0, scale), number(row)) }
	case duckdb.TypeVarchar, duckdb.TypeBlob, duckdb.TypeGeometry:
		return texts(vec, rows, func(dst, value []byte) []byte { return append(dst, value...) })
	case duckdb.TypeEnum:
		return enums(vec, logical, rows)
	case duckdb.TypeUUID:
		return r.uuids(vec, TypeOf(logical), rows)
	case duckdb.TypeList, duckdb.TypeMap, duckdb.TypeArray:
		return r.lists(vec, logical, rows)
	case duckdb.TypeStruct:
		return r.structs(vec, TypeOf(logical), rows)
	default:
		return r.temporal(vec, id, rows)
	}
}

func (r *Reader) temporal(vec duckdb.Vector, id duckdb.Type, rows int) appender {
	switch id {
	case duckdb.TypeDate:
		return each(vec, rows, func(dst []byte, days uint32) []byte { return binary.BigEndian.AppendUint32(dst, days+1<<31) })
	case duckdb.TypeInterval:
		return each(vec, rows, r.appendDuration)
	}
	return each(vec, rows, func(dst []byte, n int64) []byte {
		switch {
		case id == duckdb.TypeTime:
			n *= 1000
		case id == duckdb.TypeTimestampS:
			n = scaleTimestamp(n, 1e6)
		case !sqltype.IsInfinite(n): // Nanoseconds.
			n = (n - (n%1000+1000)%1000) / 1000
		}
		return binary.BigEndian.AppendUint64(dst, uint64(n))
	})
}

func (r *Reader) appendDuration(dst []byte, value interval) []byte {
	if max(value.micros, -value.micros) > math.MaxInt64/1000 {
		r.err = errors.New("an interval of more than 2,562,047 hours is out of range: express it in days")
	}
	return append(dst, cqltype.Interval{Months: value.months, Days: value.days, Nanos: value.micros * 1000}.Encode()...)
}

func widen[T int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](vec duckdb.Vector, rows int) func(int) int128 {
	slots := data[T](vec, rows)
	return func(row int) int128 {
		if slots[row] < 0 {
			return int128{uint64(slots[row]), -1}
		}
		return int128{low: uint64(slots[row])}
	}
}

func integers(vec duckdb.Vector, id duckdb.Type, rows int) func(row int) int128 {
	switch id {
	case duckdb.TypeSmallInt:
		return widen[int16](vec, rows)
	case duckdb.TypeInteger:
		return widen[int32](vec, rows)
	case duckdb.TypeBigInt:
		return widen[int64](vec, rows)
	case duckdb.TypeUTinyInt:
		return widen[uint8](vec, rows)
	case duckdb.TypeUSmallInt:
		return widen[uint16](vec, rows)
	case duckdb.TypeUInteger:
		return widen[uint32](vec, rows)
	case duckdb.TypeUBigInt:
		return widen[uint64](vec, rows)
	}
	slots := data[int128](vec, rows)
	return func(row int) int128 { return slots[row] }
}

func (n int128) bytes() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(n.high)), n.low)
}

func appendVarint(dst []byte, n int128) []byte { return appendTrimmed(dst, n.bytes()) }

// appendTrimmed leaves out the leading bytes that only repeat the sign.
func appendTrimmed(dst, varint []byte) []byte {
	for len(varint) > 1 && int8(varint[0]) == int8(varint[1])>>7 {
		varint = varint[1:]
	}
	return append(dst, varint...)
}

func appendBignum(dst, bignum []byte) []byte {
	magnitude, negative := slices.Clone(bignum[3:]), bignum[0] < 0x80
	if negative {
		invert(magnitude)
	}
	n := new(big.Int).SetBytes(magnitude)
	if negative {
		n.Neg(n)
	}
	return append(dst, cqltype.EncodeVarint(n)...)
}

func enums(vec duckdb.Vector, logical duckdb.LogicalType, rows int) appender {
	labels := make([]string, duckdb.EnumDictionarySize(logical))
	for i := range labels {
		labels[i] = duckdb.EnumDictionaryValue(logical, duckdb.IdxT(i))
	}
	number := integers(vec, duckdb.EnumInternalType(logical), rows)
	return func(dst []byte, row int) []byte { return append(dst, labels[number(row).low]...) }
}

func (r *Reader) uuids(vec duckdb.Vector, t *cqltype.Type, rows int) appender {
	key := t.AppendKey(nil, make([]byte, 16), false)
	return each(vec, rows, func(dst []byte, n int128) []byte {
		n.high ^= math.MinInt64
		if t.Kind == cqltype.KindUUID {
			return append(dst, n.bytes()...)
		}
		return r.appendKeyValue(dst, t, append(key[:1], n.bytes()...))
	})
}

func (r *Reader) appendKeyValue(dst []byte, t *cqltype.Type, key []byte) []byte {
	extended, _, err := t.DecodeKey(dst, key, false)
	if err != nil {
		r.err = err
		return dst
	}
	return extended
}

func (r *Reader) lists(vec duckdb.Vector, logical duckdb.LogicalType, rows int) appender {
	var parts []appender
	var entries []listEntry
	if duckdb.GetTypeId(logical) == duckdb.TypeArray {
		size := uint64(duckdb.ArrayTypeArraySize(logical))
		parts = []appender{r.cell(child(vec, cqltype.KindVector, 0), rows*int(size))}
		for row := range uint64(rows) {
			entries = append(entries, listEntry{row * size, size})
		}
	} else {
		t := TypeOf(logical)
		for i := range t.Elems {
			parts = append(parts, r.cell(child(vec, t.Kind, i), int(duckdb.ListVectorGetSize(vec))))
		}
		entries = data[listEntry](vec, rows)
	}
	return func(dst []byte, row int) []byte {
		dst = binary.BigEndian.AppendUint32(dst, uint32(entries[row].length))
		for i := range entries[row].length {
			for _, part := range parts {
				dst = part(dst, int(entries[row].offset+i))
			}
		}
		return dst
	}
}

func (r *Reader) structs(vec duckdb.Vector, t *cqltype.Type, rows int) appender {
	if len(t.Elems) == 0 {
		return texts(child(vec, t.Kind, 0), rows, func(dst, key []byte) []byte { return r.appendKeyValue(dst, t, key) })
	}
	fields := new(Reader)
	for i := range t.Elems {
		fields.cells = append(fields.cells, r.cell(child(vec, t.Kind, i), rows))
	}
	return fields.AppendRow
}
