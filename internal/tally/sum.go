package tally

import (
	"encoding/binary"
	"math"
	"math/big"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row/codec"
)

const (
	// maxScale is that of the smallest double. The decimals of SQL have far less.
	maxScale = 1074
	// averageScale is the least number of decimal places in the mean of decimals.
	averageScale = 18
)

// sum is an exact sum of numbers of any type: unscaled × 10^-scale. A float is a decimal too, since 2^-n is 5^n × 10^-n.
type sum struct {
	unscaled big.Int
	scale    int32
	// special counts the terms that are not finite, by their place in specials.
	special [3]int64
	// term spares each integer an allocation.
	term big.Int
}

var specials = [3]float64{math.NaN(), math.Inf(1), math.Inf(-1)}

func power(base, exponent int64) *big.Int {
	return new(big.Int).Exp(big.NewInt(base), big.NewInt(exponent), nil)
}

func (s *sum) addValue(t *cqltype.Type, value []byte, sign int64) {
	term := cqltype.BigDecimal{}
	switch t.Kind {
	case cqltype.KindDecimal:
		term = cqltype.DecodeDecimal(value)
	case cqltype.KindFloat, cqltype.KindDouble:
		f := cqltype.DecodeFloat(value)
		for i, special := range specials {
			if f == special || math.IsNaN(f) && math.IsNaN(special) {
				s.special[i] += sign
				return
			}
		}
		exact := new(big.Rat).SetFloat64(f)
		term.Scale = int32(exact.Denom().BitLen() - 1)
		term.Unscaled = exact.Num().Mul(exact.Num(), power(5, int64(term.Scale)))
	case cqltype.KindVarint:
		term.Unscaled = cqltype.DecodeVarint(value)
	default:
		term.Unscaled = s.term.SetInt64(cqltype.DecodeInt(value))
	}
	if sign < 0 {
		term.Unscaled.Neg(term.Unscaled)
	}
	s.addScaled(term.Unscaled, term.Scale)
}

func (s *sum) addScaled(unscaled *big.Int, scale int32) {
	switch {
	case scale > s.scale:
		s.unscaled.Mul(&s.unscaled, power(10, int64(scale-s.scale)))
		s.scale = scale
	case scale < s.scale:
		unscaled = new(big.Int).Mul(unscaled, power(10, int64(s.scale-scale)))
	}
	s.unscaled.Add(&s.unscaled, unscaled)
}

func (s *sum) add(other *sum) {
	s.addScaled(&other.unscaled, other.scale)
	for i, count := range other.special {
		s.special[i] += count
	}
}

func (s *sum) isZero() bool { return s.unscaled.Sign() == 0 && s.special == [3]int64{} }

// quotient returns the sum over a positive divisor as a value of a numeric type. A fixed-size integer wraps around.
func (s *sum) quotient(divisor int64, t *cqltype.Type, leastScale int32) []byte {
	if size := t.FixedSize(); divisor == 1 && s.scale == 0 && s.unscaled.IsInt64() && t.IsInteger() && size > 0 {
		return cqltype.AppendInt(nil, s.unscaled.Int64(), size)
	}
	denominator := power(10, int64(s.scale))
	denominator.Mul(denominator, big.NewInt(divisor))
	switch t.Kind {
	case cqltype.KindFloat, cqltype.KindDouble:
		f, _ := new(big.Rat).SetFrac(&s.unscaled, denominator).Float64()
		for i, count := range s.special {
			if count != 0 {
				f += specials[i]
			}
		}
		if t.Kind == cqltype.KindFloat {
			return cqltype.EncodeFloat(float32(f))
		}
		return cqltype.EncodeDouble(f)
	case cqltype.KindDecimal:
		scale := max(s.scale, leastScale)
		scaled := new(big.Int).Mul(&s.unscaled, power(10, int64(scale)))
		return cqltype.BigDecimal{Unscaled: scaled.Quo(scaled, denominator), Scale: scale}.Encode()
	}
	whole := new(big.Int).Quo(&s.unscaled, denominator)
	if t.Kind == cqltype.KindVarint {
		return cqltype.EncodeVarint(whole)
	}
	low := whole.And(whole, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
	return cqltype.AppendInt(nil, int64(low), min(t.FixedSize(), 8))
}

func (s *sum) appendTo(dst []byte) []byte {
	dst = codec.AppendBytes(binary.AppendUvarint(dst, uint64(s.scale)), cqltype.EncodeVarint(&s.unscaled))
	for _, count := range s.special {
		dst = binary.AppendVarint(dst, count)
	}
	return dst
}

func (s *sum) decode(d *codec.Decoder) {
	if scale := d.Uvarint(); scale <= maxScale {
		s.scale = int32(scale)
	} else {
		d.Fail()
	}
	s.unscaled.Set(cqltype.DecodeVarint(d.Bytes()))
	for i := range s.special {
		s.special[i] = d.Varint()
	}
}
