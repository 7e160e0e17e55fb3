package cqltype

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"time"
)

// UUIDEpochTicks is the Unix epoch on a timeuuid's clock, which counts 100 ns since 15 October 1582.
const UUIDEpochTicks = 0x01b21dd213814000

// DecodeInt reads a signed integer of up to eight bytes. The empty value reads as 0.
func DecodeInt(value []byte) int64 {
	switch len(value) {
	case 0:
		return 0
	case 4:
		return int64(int32(binary.BigEndian.Uint32(value)))
	case 8:
		return int64(binary.BigEndian.Uint64(value))
	}
	n := int64(int8(value[0]))
	for _, b := range value[1:] {
		n = n<<8 | int64(b)
	}
	return n
}

// AppendInt appends the low size bytes of n.
func AppendInt(dst []byte, n int64, size int) []byte {
	var all [8]byte
	binary.BigEndian.PutUint64(all[:], uint64(n))
	return append(dst, all[8-size:]...)
}

// EncodeInt returns an int.
func EncodeInt(n int32) []byte { return AppendInt(nil, int64(n), 4) }

// EncodeBigint returns a bigint, counter or time.
func EncodeBigint(n int64) []byte { return AppendInt(nil, n, 8) }

// EncodeBool returns a boolean.
func EncodeBool(b bool) []byte {
	if b {
		return []byte{1}
	}
	return []byte{0}
}

// DecodeBool reads a boolean.
func DecodeBool(value []byte) bool { return len(value) > 0 && value[0] != 0 }

// canonicalNaN returns the NaN that Java writes, as a float or double by size.
func canonicalNaN(size int) []byte {
	if size == 4 {
		return []byte{0x7f, 0xc0, 0, 0}
	}
	return []byte{0x7f, 0xf8, 0, 0, 0, 0, 0, 0}
}

// EncodeFloat returns a float.
func EncodeFloat(f float32) []byte {
	if math.IsNaN(float64(f)) {
		return canonicalNaN(4)
	}
	return binary.BigEndian.AppendUint32(nil, math.Float32bits(f))
}

// EncodeDouble returns a double.
func EncodeDouble(f float64) []byte {
	if math.IsNaN(f) {
		return canonicalNaN(8)
	}
	return binary.BigEndian.AppendUint64(nil, math.Float64bits(f))
}

// DecodeFloat reads a float or a double. The empty value reads as 0.
func DecodeFloat(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.BigEndian.Uint32(value)))
	}
	return math.Float64frombits(uint64(DecodeInt(value)))
}

// EncodeVarint returns a varint.
func EncodeVarint(n *big.Int) []byte {
	value := make([]byte, n.BitLen()/8+1)
	if n.Sign() >= 0 {
		return n.FillBytes(value)
	}
	flip(new(big.Int).Not(n).FillBytes(value), 0xff)
	return trimVarint(value)
}

// DecodeVarint reads a varint, or any other integer type.
func DecodeVarint(value []byte) *big.Int {
	if len(value) <= 8 {
		return big.NewInt(DecodeInt(value))
	}
	n := new(big.Int).SetBytes(value)
	if value[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
	}
	return n
}

// trimVarint drops leading bytes that only repeat the sign.
func trimVarint(value []byte) []byte {
	for len(value) > 1 && (value[0] == 0 && value[1] < 0x80 || value[0] == 0xff && value[1] >= 0x80) {
		value = value[1:]
	}
	return value
}

// EncodeDate returns the date so many days after 1970-01-01.
func EncodeDate(days int32) []byte { return EncodeInt(days ^ math.MinInt32) }

// DecodeDate reads a date as days since 1970-01-01.
func DecodeDate(value []byte) int32 { return int32(DecodeInt(value)) ^ math.MinInt32 }

// EncodeTimestamp returns a timestamp.
func EncodeTimestamp(at time.Time) []byte { return EncodeBigint(at.UnixMilli()) }

// DecodeTimestamp reads a timestamp, in UTC.
func DecodeTimestamp(value []byte) time.Time { return time.UnixMilli(DecodeInt(value)).UTC() }

func uuidVersion(value []byte) byte { return value[6] >> 4 }

// TimeUUIDTicks returns the reading of a timeuuid's clock.
func TimeUUIDTicks(value []byte) int64 {
	head := binary.BigEndian.Uint64(value)
	return int64(head&0xfff<<48 | head>>16&0xffff<<32 | head>>32)
}

// TimeUUIDMillis returns a timeuuid's time as a timestamp does.
func TimeUUIDMillis(value []byte) int64 { return TimeUUIDTicks(value)/10_000 - UUIDEpochTicks/10_000 }

// appendUnsignedVint writes the protocol's variable-length integer: leading one bits count the bytes that follow.
func appendUnsignedVint(dst []byte, n uint64) []byte {
	extra := (bits.Len64(n|1) - 1) / 7
	if extra >= 8 {
		return binary.BigEndian.AppendUint64(append(dst, 0xff), n)
	}
	dst = AppendInt(dst, int64(n), extra+1)
	dst[len(dst)-extra-1] |= ^byte(0xff >> extra)
	return dst
}

func readUnsignedVint(data []byte) (n uint64, rest []byte, ok bool) {
	if len(data) == 0 {
		return 0, nil, false
	}
	extra := bits.LeadingZeros8(^data[0])
	if len(data) <= extra {
		return 0, nil, false
	}
	n = uint64(data[0] & (0xff >> extra))
	for _, b := range data[1 : 1+extra] {
		n = n<<8 | uint64(b)
	}
	return n, data[1+extra:], true
}
