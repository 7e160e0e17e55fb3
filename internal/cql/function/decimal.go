package function

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/mantodb/manto/internal/cqltype"
)

// Cassandra's precisions, in digits.
const (
	// maxPrecision is where sums and products are rounded.
	maxPrecision = 10_000
	// minPrecision is the least that a quotient, power or logarithm gets.
	minPrecision     = 32
	maxQuotientScale = 1000
)

// maxShift bounds how far apart the scales of two operands may be, since aligning them takes that many digits.
const maxShift = 100_000

var (
	errBigDivideByZero = errors.New("BigInteger divide by zero")
	errDecimalRange    = fmt.Errorf("the exact result would take more than %d digits", maxShift)
	ten                = big.NewInt(10)
)

type decimal = cqltype.BigDecimal

func powerOfTen(n int64) *big.Int { return new(big.Int).Exp(ten, big.NewInt(n), nil) }

func digits(n *big.Int) int64 { return apd.NumDigits(new(apd.BigInt).SetMathBigInt(n)) }

func newDecimal(unscaled *big.Int, scale int64) (decimal, error) {
	if scale != int64(int32(scale)) {
		return decimal{}, errDecimalRange
	}
	return decimal{Unscaled: unscaled, Scale: int32(scale)}, nil
}

// shifted returns n times 10 to a power; a power below zero leaves it alone.
func shifted(n *big.Int, power int64) (*big.Int, error) {
	switch {
	case power <= 0 || n.Sign() == 0:
		return n, nil
	case power > maxShift:
		return nil, errDecimalRange
	}
	return new(big.Int).Mul(n, powerOfTen(power)), nil
}

type rounding uint8

const (
	towardZero rounding = iota
	halfUp
	halfEven
)

func divideRounded(a, b *big.Int, mode rounding) *big.Int {
	quotient, remainder := new(big.Int).QuoRem(a, b, new(big.Int))
	half := remainder.Lsh(remainder, 1).CmpAbs(b)
	if mode != towardZero && (half > 0 || half == 0 && (mode == halfUp || quotient.Bit(0) == 1)) {
		quotient.Add(quotient, big.NewInt(int64(a.Sign()*b.Sign())))
	}
	return quotient
}

// quotientAt divides to the given scale.
func quotientAt(a, b decimal, scale int64, mode rounding) (decimal, error) {
	if b.Unscaled.Sign() == 0 {
		return decimal{}, errBigDivideByZero
	}
	power := scale - int64(a.Scale) + int64(b.Scale)
	if -power > digits(a.Unscaled) {
		return newDecimal(new(big.Int), scale)
	}
	dividend, err := shifted(a.Unscaled, power)
	if err != nil {
		return decimal{}, err
	}
	return newDecimal(divideRounded(dividend, new(big.Int).Mul(b.Unscaled, powerOfTen(max(-power, 0))), mode), scale)
}

func atScale(d decimal, scale int64, mode rounding) (decimal, error) {
	return quotientAt(d, decimal{Unscaled: big.NewInt(1)}, scale, mode)
}

func limitPrecision(d decimal, err error) (decimal, error) {
	for err == nil && digits(d.Unscaled) > maxPrecision {
		d, err = atScale(d, int64(d.Scale)-(digits(d.Unscaled)-maxPrecision), halfUp)
	}
	return d, err
}

// stripZeros drops trailing zeros until the scale is down to a limit.
func stripZeros(d decimal, leastScale int64) decimal {
	text := d.Unscaled.String()
	zeros := min(int64(len(text)-len(strings.TrimRight(text, "0"))), int64(d.Scale)-leastScale)
	if zeros <= 0 {
		return d
	}
	return decimal{Unscaled: new(big.Int).Quo(d.Unscaled, powerOfTen(zeros)), Scale: d.Scale - int32(zeros)}
}

func negated(d decimal) decimal {
	return decimal{Unscaled: new(big.Int).Neg(d.Unscaled), Scale: d.Scale}
}

func exactSum(a, b decimal) (decimal, error) {
	if a.Scale > b.Scale {
		a, b = b, a
	}
	aligned, err := shifted(a.Unscaled, int64(b.Scale)-int64(a.Scale))
	if err != nil {
		return decimal{}, err
	}
	return decimal{Unscaled: new(big.Int).Add(aligned, b.Unscaled), Scale: b.Scale}, nil
}

func exactProduct(a, b decimal) (decimal, error) {
	return newDecimal(new(big.Int).Mul(a.Unscaled, b.Unscaled), int64(a.Scale)+int64(b.Scale))
}

func decimalQuotient(a, b decimal) (decimal, error) {
	firstDigit := digits(a.Unscaled) - int64(a.Scale) - (digits(b.Unscaled) - int64(b.Scale))
	scale := min(max(minPrecision-firstDigit, int64(a.Scale), int64(b.Scale), minPrecision), maxQuotientScale)
	quotient, err := quotientAt(a, b, scale, halfUp)
	switch {
	case err != nil:
		return decimal{}, err
	case quotient.Unscaled.Sign() == 0:
		return decimal{Unscaled: quotient.Unscaled}, nil
	}
	return stripZeros(quotient, math.MinInt32), nil
}

func decimalRemainder(a, b decimal) (decimal, error) {
	if b.Unscaled.Sign() == 0 {
		return decimal{}, errors.New("Division by zero") //nolint:staticcheck // Cassandra's phrase.
	}
	times, err := quotientAt(a, b, 0, towardZero)
	switch {
	case err != nil:
		return decimal{}, err
	case times.Unscaled.Sign() == 0:
		return a, nil
	}
	product, err := exactProduct(stripZeros(times, int64(a.Scale)-int64(b.Scale)), b)
	if err != nil {
		return decimal{}, err
	}
	return exactSum(a, negated(product))
}

// nearestFloat rounds once, to a float of 32 or 64 bits. What is out of range becomes infinite.
func nearestFloat(d decimal, bits int) float64 {
	f, _ := strconv.ParseFloat(d.Unscaled.String()+"e"+strconv.FormatInt(-int64(d.Scale), 10), bits)
	return f
}

// maxTranscendentalPrecision bounds the time that one power or logarithm may take.
const maxTranscendentalPrecision = 1000

// transcendental applies a power or logarithm to as many digits as the argument has, and at least minPrecision.
func transcendental(d decimal, apply func(*apd.Context, *apd.Decimal, *apd.Decimal) (apd.Condition, error)) (decimal, error) {
	// apd may round twice, so it works to more digits than are kept.
	const guardDigits = 10
	kept := apd.BaseContext.WithPrecision(uint32(min(max(digits(d.Unscaled), minPrecision), maxTranscendentalPrecision)))
	kept.Rounding = apd.RoundHalfEven
	var result apd.Decimal
	argument := apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(d.Unscaled), -d.Scale)
	if _, err := apply(kept.WithPrecision(kept.Precision+guardDigits), &result, argument); err != nil {
		return decimal{}, err
	} else if _, err := kept.Round(&result, &result); err != nil {
		return decimal{}, err
	}
	unscaled := result.Coeff.MathBigInt()
	if result.Negative {
		unscaled.Neg(unscaled)
	}
	return decimal{Unscaled: unscaled, Scale: -result.Exponent}, nil
}
