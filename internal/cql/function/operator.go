package function

import (
	"errors"
	"math"
	"math/big"
	"slices"

	"github.com/mantodb/manto/internal/cqltype"
)

// Negate is the name of the function behind a unary minus.
const Negate = "_negate"

// operator is a binary operator in each kind of arithmetic.
type operator struct {
	symbol   byte
	name     string
	divides  bool
	integers func(a, b int64) int64
	floats   func(a, b float64) float64
	varints  func(result, a, b *big.Int) *big.Int
	decimals func(a, b decimal) (decimal, error)
}

var (
	addition = operator{'+', "_add", false,
		func(a, b int64) int64 { return a + b }, func(a, b float64) float64 { return a + b }, (*big.Int).Add,
		func(a, b decimal) (decimal, error) { return limitPrecision(exactSum(a, b)) }}
	subtraction = operator{'-', "_substract", false, //nolint:misspell // Cassandra's name, which errors show.
		func(a, b int64) int64 { return a - b }, func(a, b float64) float64 { return a - b }, (*big.Int).Sub,
		func(a, b decimal) (decimal, error) { return limitPrecision(exactSum(a, negated(b))) }}
	multiplication = operator{'*', "_multiply", false,
		func(a, b int64) int64 { return a * b }, func(a, b float64) float64 { return a * b }, (*big.Int).Mul,
		func(a, b decimal) (decimal, error) { return limitPrecision(exactProduct(a, b)) }}
	division = operator{'/', "_divide", true,
		func(a, b int64) int64 { return a / b }, func(a, b float64) float64 { return a / b }, (*big.Int).Quo, decimalQuotient}
	modulo = operator{'%', "_modulo", true, func(a, b int64) int64 { return a % b }, math.Mod, (*big.Int).Rem, decimalRemainder}

	binaryOperators = []*operator{&addition, &subtraction, &multiplication, &division, &modulo}
)

// OperatorName returns the name of the function behind one of + - * / %.
func OperatorName(symbol byte) string {
	return binaryOperators[slices.IndexFunc(binaryOperators, func(op *operator) bool { return op.symbol == symbol })].name
}

func operatorSymbol(name string) (byte, bool) {
	for _, op := range binaryOperators {
		if op.name == name {
			return op.symbol, true
		}
	}
	return 0, false
}

func operators() []*Function {
	var functions []*Function
	for _, left := range numericTypes {
		for _, right := range numericTypes {
			for _, op := range binaryOperators {
				result := promote(left, right)
				functions = append(functions, op.overload(result, left, right, op.arithmetic(result, left, right)))
			}
		}
		negation := unary(Negate, left, left, func(value []byte) []byte { return negate(left, value) })
		negation.spelling = "-%s"
		functions = append(functions, negation)
	}
	for _, t := range []*cqltype.Type{cqltype.Timestamp, cqltype.Date} {
		functions = append(functions,
			addition.overload(t, t, cqltype.Duration, shiftBy(t, 1)), subtraction.overload(t, t, cqltype.Duration, shiftBy(t, -1)))
	}
	concatenate := func(args [][]byte) ([]byte, error) { return append(append([]byte{}, args[0]...), args[1]...), nil }
	return append(functions,
		addition.overload(cqltype.Text, cqltype.Text, cqltype.Text, concatenate),
		addition.overload(cqltype.Text, cqltype.Text, cqltype.ASCII, concatenate),
		addition.overload(cqltype.Text, cqltype.ASCII, cqltype.Text, concatenate),
		addition.overload(cqltype.ASCII, cqltype.ASCII, cqltype.ASCII, concatenate))
}

func (op *operator) overload(result, left, right *cqltype.Type, run body) *Function {
	var f *Function
	f = strict(op.name, result, func(args [][]byte) ([]byte, error) {
		value, err := run(args)
		if err != nil {
			return nil, f.failure("the operation '%s %c %s' failed: %v", left, op.symbol, right, err)
		}
		return value, nil
	}, left, right)
	if f.spelling = "%s " + string(op.symbol) + " %s"; op == &modulo {
		f.spelling = "%s %% %s"
	}
	return f
}

// promote returns the type of a result: as wide as the wider operand, and fractional if either is.
func promote(left, right *cqltype.Type) *cqltype.Type {
	candidates := []*cqltype.Type{cqltype.Tinyint, cqltype.Smallint, cqltype.Int, cqltype.Bigint, cqltype.Varint}
	if left.IsFloat() || right.IsFloat() || left.Kind == cqltype.KindDecimal || right.Kind == cqltype.KindDecimal {
		candidates = []*cqltype.Type{cqltype.Float, cqltype.Double, cqltype.Decimal}
	}
	return candidates[slices.IndexFunc(candidates, func(t *cqltype.Type) bool { return width(t) >= max(width(left), width(right)) })]
}

func (op *operator) arithmetic(result, left, right *cqltype.Type) body {
	switch result.Kind {
	case cqltype.KindFloat, cqltype.KindDouble:
		return func(args [][]byte) ([]byte, error) {
			return encodeFloat(result, op.floats(asFloat(left, args[0], result), asFloat(right, args[1], result))), nil
		}
	case cqltype.KindVarint:
		return func(args [][]byte) ([]byte, error) {
			a, b := cqltype.DecodeVarint(args[0]), cqltype.DecodeVarint(args[1])
			if op.divides && b.Sign() == 0 {
				return nil, errBigDivideByZero
			}
			return cqltype.EncodeVarint(op.varints(a, a, b)), nil
		}
	case cqltype.KindDecimal:
		return func(args [][]byte) ([]byte, error) {
			a, errLeft := decimalOperand(left, args[0])
			b, errRight := decimalOperand(right, args[1])
			if err := errors.Join(errLeft, errRight); err != nil {
				return nil, err
			}
			return encodeDecimal(op.decimals(a, b))
		}
	}
	return func(args [][]byte) ([]byte, error) {
		b := cqltype.DecodeInt(args[1])
		if op.divides && b == 0 {
			return nil, errors.New("/ by zero")
		}
		return encodeInteger(result, op.integers(cqltype.DecodeInt(args[0]), b)), nil
	}
}

// decimalOperand widens a fixed-size number by way of a double, which sets the scale of results as in Cassandra,
// unless that would change its value.
func decimalOperand(t *cqltype.Type, value []byte) (decimal, error) {
	const exactInDouble = 1 << 53
	if width(t) != unbounded {
		if f := asFloat(t, value, cqltype.Double); t.IsFloat() || math.Abs(f) < exactInDouble {
			return floatToDecimal(f, 64)
		}
	}
	return asDecimal(t, value)
}

func encodeDecimal(d decimal, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return d.Encode(), nil
}

func negate(t *cqltype.Type, value []byte) []byte {
	switch t.Kind {
	case cqltype.KindFloat, cqltype.KindDouble:
		return encodeFloat(t, -cqltype.DecodeFloat(value))
	case cqltype.KindDecimal:
		return negated(cqltype.DecodeDecimal(value)).Encode()
	case cqltype.KindVarint:
		return cqltype.EncodeVarint(new(big.Int).Neg(cqltype.DecodeVarint(value)))
	}
	return encodeInteger(t, -cqltype.DecodeInt(value))
}
