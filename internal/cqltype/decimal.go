package cqltype

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
)

// MaxDecimalDigits bounds the digits of a number that is parsed from text or written out from an exponent.
// Without it, twelve bytes such as 1e2000000000 would take minutes and gigabytes.
const MaxDecimalDigits = 100_000

// BigDecimal is a decimal's value: Unscaled × 10^-Scale.
type BigDecimal struct {
	Unscaled *big.Int
	Scale    int32
}

// DecodeDecimal reads a decimal. The empty value reads as 0.
func DecodeDecimal(value []byte) BigDecimal {
	if len(value) < 4 {
		return BigDecimal{Unscaled: new(big.Int)}
	}
	return BigDecimal{DecodeVarint(value[4:]), int32(DecodeInt(value[:4]))}
}

// ParseDecimal reads a number with an optional fraction and exponent, keeping its scale.
func ParseDecimal(text string) (BigDecimal, error) {
	mantissa, exponentText, hasExponent := strings.Cut(strings.ToLower(text), "e")
	if !hasExponent {
		exponentText = "0"
	}
	exponent, err := strconv.ParseInt(exponentText, 10, 40)
	whole, fraction, _ := strings.Cut(mantissa, ".")
	scale := int64(len(fraction)) - exponent
	unscaled, ok := parseBigInt(whole + fraction)
	if err != nil || !ok || scale != int64(int32(scale)) || fraction != "" && !isDigits(fraction) {
		return BigDecimal{}, unparsable("unable to make BigDecimal from '%s'", text)
	}
	return BigDecimal{unscaled, int32(scale)}, nil
}

func parseBigInt(text string) (*big.Int, bool) {
	if len(text) > MaxDecimalDigits {
		return nil, false
	}
	return new(big.Int).SetString(text, 10)
}

// Encode returns the decimal.
func (d BigDecimal) Encode() []byte { return append(EncodeInt(d.Scale), EncodeVarint(d.Unscaled)...) }

// scientific returns the digits of the magnitude, and the power of ten of the first.
func (d BigDecimal) scientific() (digits string, exponent int64) {
	digits = strings.TrimPrefix(d.Unscaled.String(), "-")
	return digits, int64(len(digits)) - 1 - int64(d.Scale)
}

// String spells the number as Java does: with an exponent only if the scale is negative or the number is tiny.
func (d BigDecimal) String() string {
	digits, exponent := d.scientific()
	switch {
	case d.Scale == 0:
	case d.Scale < 0 || exponent < -6:
		digits = fmt.Sprintf("%sE%+d", strings.TrimSuffix(digits[:1]+"."+digits[1:], "."), exponent)
	case exponent < 0:
		digits = "0." + strings.Repeat("0", int(-exponent-1)) + digits
	default:
		digits = digits[:exponent+1] + "." + digits[exponent+1:]
	}
	if d.Unscaled.Sign() < 0 {
		return "-" + digits
	}
	return digits
}

// Cmp compares by value, whatever the scales.
func (d BigDecimal) Cmp(other BigDecimal) int {
	sign := d.Unscaled.Sign()
	if order := cmp.Compare(sign, other.Unscaled.Sign()); order != 0 || sign == 0 {
		return order
	}
	leftDigits, leftExponent := d.scientific()
	rightDigits, rightExponent := other.scientific()
	return sign * cmp.Or(cmp.Compare(leftExponent, rightExponent),
		cmp.Compare(strings.TrimRight(leftDigits, "0"), strings.TrimRight(rightDigits, "0")))
}

// Rescale returns the number with the given scale, dropping any digits beyond it.
func (d BigDecimal) Rescale(scale int32) (BigDecimal, error) {
	shift, unscaled := int64(scale)-int64(d.Scale), new(big.Int)
	switch {
	case d.Unscaled.Sign() == 0 || -shift > int64(d.Unscaled.BitLen()):
	case shift > MaxDecimalDigits:
		return BigDecimal{}, cqlerr.Invalidf("The number %.64s would need more than %d digits", d, MaxDecimalDigits)
	case shift >= 0:
		unscaled.Mul(d.Unscaled, powerOfTen(shift))
	default:
		unscaled.Quo(d.Unscaled, powerOfTen(-shift))
	}
	return BigDecimal{unscaled, scale}, nil
}

// Float64 returns the nearest double, or an infinity.
func (d BigDecimal) Float64() float64 {
	f, _ := strconv.ParseFloat(d.String(), 64) // Out of range gives the infinity.
	return f
}

func powerOfTen(n int64) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(n), nil) }
