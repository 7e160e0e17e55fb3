package pgvalue

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// The address families of an inet.
const (
	familyIPv4 = 2
	familyIPv6 = 3
)

// AppendField appends a value or null, after its length, as rows and arrays hold it.
func (c Codec) AppendField(dst []byte, t *cqltype.Type, value []byte, inBinary bool) (_ []byte, err error) {
	dst = append(dst, 0xff, 0xff, 0xff, 0xff)
	if IsNull(t, value) {
		return dst, nil
	}
	start := len(dst)
	if !inBinary {
		dst = c.AppendText(dst, t, value)
	} else if dst, err = c.appendBinary(dst, t, value); err != nil {
		return nil, err
	}
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst, nil
}

func outOfRange(t *cqltype.Type) error {
	return cqlerr.Statef("22003", "a %s is out of range for the binary format: ask for text", sqltype.Name(t))
}

func (c Codec) appendBinary(dst []byte, t *cqltype.Type, value []byte) ([]byte, error) {
	switch t.Kind {
	case cqltype.KindTinyint:
		return cqltype.AppendInt(dst, cqltype.DecodeInt(value), 2), nil
	case cqltype.KindVarint:
		return appendNumeric(dst, cqltype.BigDecimal{Unscaled: cqltype.DecodeVarint(value)})
	case cqltype.KindDecimal:
		return appendNumeric(dst, cqltype.DecodeDecimal(value))
	case cqltype.KindInet:
		return append(append(dst, familyIPv4+byte(len(value)/16), byte(8*len(value)), 0, byte(len(value))), value...), nil
	case cqltype.KindDate:
		days := int64(cqltype.DecodeDate(value)) - epochDays
		if days < math.MinInt32 {
			return nil, outOfRange(t)
		}
		return cqltype.AppendInt(dst, days, 4), nil
	case cqltype.KindTime:
		return cqltype.AppendInt(dst, cqltype.DecodeInt(value)/1000, 8), nil
	case cqltype.KindDuration:
		d := cqltype.DecodeDuration(value)
		return cqltype.AppendInt(cqltype.AppendInt(cqltype.AppendInt(dst, d.Nanos/1000, 8), int64(d.Days), 4), int64(d.Months), 4), nil
	case cqltype.KindTimestamp, sqltype.KindTimestamp, sqltype.KindTimestampTZ:
		return appendMicros(dst, t, cqltype.DecodeInt(value))
	}
	switch {
	case t == Int2Vector:
		return nil, cqlerr.Statef("0A000", "an int2vector is sent only as text")
	case isScalar(t):
		return append(dst, value...), nil
	case isArray(t):
		return c.appendBinaryArray(dst, t, value)
	}
	return c.AppendJSON(dst, t, value), nil
}

func appendMicros(dst []byte, t *cqltype.Type, count int64) ([]byte, error) {
	unit := int64(1)
	if t.Kind == cqltype.KindTimestamp {
		unit = 1000
	}
	switch {
	case count == infinity:
	case count <= -infinity:
		count = math.MinInt64
	case count > infinity/unit || count < (epochMicros-infinity)/unit:
		return nil, outOfRange(t)
	default:
		count = count*unit - epochMicros
	}
	return cqltype.AppendInt(dst, count, 8), nil
}

func appendNumeric(dst []byte, d cqltype.BigDecimal) ([]byte, error) {
	if d.Scale > maxNumericScale || d.Scale < -maxNumericScale || d.Unscaled.BitLen() > 3*cqltype.MaxDecimalDigits {
		return nil, outOfRange(cqltype.Decimal)
	}
	number := pgtype.Numeric{Int: d.Unscaled, Exp: -d.Scale, Valid: true}
	return pgtype.NumericCodec{}.PlanEncode(nil, pgtype.NumericOID, pgtype.BinaryFormatCode, number).Encode(number, dst)
}

// An array opens with its number of dimensions, a flag for nulls and its elements' OID. Each dimension then gives its
// length and lower bound.
const arrayHeaderSize, arrayDimensionSize = 12, 8

func (c Codec) appendBinaryArray(dst []byte, t *cqltype.Type, value []byte) (_ []byte, err error) {
	start, length := len(dst), t.Len(value)
	header := []uint32{1, 0, byKind[t.Elems[0].Kind].OID, uint32(length), 1}
	if length == 0 {
		header = []uint32{0, 0, header[2]}
	}
	for _, field := range header {
		dst = binary.BigEndian.AppendUint32(dst, field)
	}
	for element := range t.Elements(value) {
		if IsNull(t.Elems[0], element) {
			dst[start+7] = 1
		}
		if dst, err = c.AppendField(dst, t.Elems[0], element, true); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// ParseBinary reads a value of the Postgres type oid in the binary format, and converts it to t.
// The result may point into data.
func (c Codec) ParseBinary(t *cqltype.Type, oid uint32, data []byte) ([]byte, error) {
	natural := Natural(oid)
	if natural == nil {
		return nil, cqlerr.Statef("0A000", "values of the type with OID %d cannot be sent in the binary format", oid)
	}
	value, ok := fromBinary(natural, oid, data)
	if !ok {
		return nil, cqlerr.Statef("22P03", "incorrect binary data format for type %s", sqltype.Name(natural))
	}
	return c.Convert(natural, t, value)
}

func fromBinary(t *cqltype.Type, oid uint32, data []byte) (value []byte, ok bool) {
	if isArray(t) {
		return arrayFromBinary(t, data)
	}
	if size := byKind[t.Kind].Size; oid == pgtype.OIDOID {
		return append(make([]byte, 4), data...), len(data) == 4
	} else if size > 0 && len(data) != int(size) {
		return nil, false
	}
	switch t.Kind {
	case sqltype.KindJSON:
		if oid == pgtype.JSONBOID {
			data = bytes.TrimPrefix(data, []byte{1})
		}
		return Codec{}.parseScalar(t, string(data))
	case cqltype.KindDecimal:
		var number pgtype.Numeric
		err := pgtype.NumericCodec{}.PlanScan(nil, oid, pgtype.BinaryFormatCode, &number).Scan(data, &number)
		if err != nil || number.Int == nil {
			return nil, false
		}
		return cqltype.BigDecimal{Unscaled: number.Int, Scale: -number.Exp}.Encode(), true
	case cqltype.KindInet:
		ok = len(data) == 8 && data[0] == familyIPv4 && data[1] == 32 || len(data) == 20 && data[0] == familyIPv6 && data[1] == 128
		return data[min(4, len(data)):], ok
	case cqltype.KindText:
		return data, t.Validate(data) == nil
	case cqltype.KindDate, cqltype.KindTime, cqltype.KindDuration, sqltype.KindTimestamp, sqltype.KindTimestampTZ:
		return timeFromBinary(t.Kind, data)
	}
	return data, true
}

func timeFromBinary(kind cqltype.Kind, data []byte) (value []byte, ok bool) {
	switch count := cqltype.DecodeInt(data[:min(8, len(data))]); {
	case kind == cqltype.KindDate:
		return cqltype.EncodeDate(int32(count + epochDays)), count > math.MinInt32 && count+epochDays <= math.MaxInt32
	case kind == cqltype.KindTime:
		return cqltype.EncodeBigint(count * 1000), count >= 0 && count < secondsPerDay*1e6
	case kind == cqltype.KindDuration:
		d := cqltype.Interval{Nanos: count * 1000, Days: int32(cqltype.DecodeInt(data[8:12])), Months: int32(cqltype.DecodeInt(data[12:]))}
		return d.Encode(), d.Nanos/1000 == count
	case count == infinity || count == math.MinInt64:
		return cqltype.EncodeBigint(max(count, -infinity)), true
	default:
		return cqltype.EncodeBigint(count + epochMicros), count < infinity-epochMicros
	}
}

func arrayFromBinary(t *cqltype.Type, data []byte) (value []byte, ok bool) {
	if len(data) == arrayHeaderSize && cqltype.DecodeInt(data[:4]) == 0 {
		return t.Pack(nil, nil), true
	}
	if len(data) < arrayHeaderSize+arrayDimensionSize || cqltype.DecodeInt(data[:4]) != 1 {
		return nil, false
	}
	// A length followed by the fields is also how CQL frames a list.
	length, fields := data[arrayHeaderSize:][:4:4], data[arrayHeaderSize+arrayDimensionSize:]
	parts, err := t.Split(nil, append(length, fields...))
	ok = err == nil
	for i, part := range parts {
		if part != nil && ok {
			parts[i], ok = fromBinary(t.Elems[0], binary.BigEndian.Uint32(data[8:]), part)
		}
	}
	return t.Pack(nil, parts), ok
}
