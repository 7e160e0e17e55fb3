package function

import (
	"errors"
	"math"
	"math/big"

	"github.com/mantodb/manto/internal/cqltype"
)

var numericTypes = []*cqltype.Type{
	cqltype.Tinyint, cqltype.Smallint, cqltype.Int, cqltype.Bigint, cqltype.Counter,
	cqltype.Float, cqltype.Double, cqltype.Varint, cqltype.Decimal,
}

// unbounded is the width of varint and decimal.
const unbounded = math.MaxInt

// width returns the size in bytes of a numeric type.
func width(t *cqltype.Type) int {
	switch t.Kind {
	case cqltype.KindTinyint:
		return 1
	case cqltype.KindSmallint:
		return 2
	case cqltype.KindInt, cqltype.KindFloat:
		return 4
	case cqltype.KindVarint, cqltype.KindDecimal:
		return unbounded
	}
	return 8
}

// encodeInteger keeps the low bytes of n, so overflow wraps.
func encodeInteger(t *cqltype.Type, n int64) []byte { return cqltype.AppendInt(nil, n, width(t)) }

func encodeFloat(t *cqltype.Type, f float64) []byte {
	if t.Kind == cqltype.KindFloat {
		if math.IsNaN(f) {
			return cqltype.EncodeFloat(math.Float32frombits(0x7fc00000))
		}
		return cqltype.EncodeFloat(float32(f))
	}
	if math.IsNaN(f) {
		f = math.Float64frombits(0x7ff8 << 48)
	}
	return cqltype.EncodeDouble(f)
}

// saturate truncates a float as the JVM does: NaN is zero, and others stop at the limits of int or, if wider, bigint.
func saturate(f float64, width int) int64 {
	limit := int64(math.MaxInt64)
	if width < 8 {
		limit = math.MaxInt32
	}
	switch {
	case math.IsNaN(f):
		return 0
	case f >= float64(limit):
		return limit
	case f <= float64(-limit-1):
		return -limit - 1
	}
	return int64(f)
}

// asFloat reads any number as the nearest value of a floating-point type.
func asFloat(from *cqltype.Type, value []byte, to *cqltype.Type) float64 {
	switch {
	case from.IsFloat():
		return cqltype.DecodeFloat(value)
	case from.Kind == cqltype.KindDecimal:
		return nearestFloat(cqltype.DecodeDecimal(value), 8*width(to))
	case from.Kind == cqltype.KindVarint:
		return nearestFloat(cqltype.BigDecimal{Unscaled: cqltype.DecodeVarint(value)}, 8*width(to))
	case to.Kind == cqltype.KindFloat:
		return float64(float32(cqltype.DecodeInt(value)))
	}
	return float64(cqltype.DecodeInt(value))
}

// asDecimal reads any number exactly; a float stands for the shortest decimal that reads back as it.
func asDecimal(from *cqltype.Type, value []byte) (cqltype.BigDecimal, error) {
	switch {
	case from.Kind == cqltype.KindDecimal:
		return cqltype.DecodeDecimal(value), nil
	case from.IsFloat():
		return floatToDecimal(cqltype.DecodeFloat(value), 8*width(from))
	}
	return cqltype.BigDecimal{Unscaled: cqltype.DecodeVarint(value)}, nil
}

func floatToDecimal(f float64, bits int) (cqltype.BigDecimal, error) {
	switch {
	case math.IsNaN(f):
		return cqltype.BigDecimal{}, errors.New("A NaN cannot be converted into a decimal") //nolint:staticcheck // Cassandra's phrase.
	case math.IsInf(f, 0):
		return cqltype.BigDecimal{}, errors.New("An infinite number cannot be converted into a decimal") //nolint:staticcheck // Likewise.
	}
	return cqltype.ParseDecimal(cqltype.FormatFloat(f, bits))
}

// lowBits returns the last 64 bits of a number in two's complement.
func lowBits(n *big.Int) int64 {
	return int64(new(big.Int).And(n, new(big.Int).SetUint64(math.MaxUint64)).Uint64())
}
