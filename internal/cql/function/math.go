package function

import (
	"math"

	"github.com/cockroachdb/apd/v3"

	"github.com/mantodb/manto/internal/cqltype"
)

// curve is exp or a logarithm. Each gives a result of its argument's type, truncated if that is an integer.
type curve struct {
	name     string
	floats   func(float64) float64
	decimals func(*apd.Context, *apd.Decimal, *apd.Decimal) (apd.Condition, error)
	// notPositive is set if an unbounded number must be above zero, and says so.
	notPositive string
}

func mathFunctions() []*Function {
	curves := []curve{
		{"exp", exp, (*apd.Context).Exp, ""},
		{"log", log, (*apd.Context).Ln, "Natural log of number zero or less"},
		{"log10", log10, (*apd.Context).Log10, "Log10 of number zero or less"},
	}
	var functions []*Function
	for _, t := range numericTypes {
		functions = append(functions, unary("abs", t, t, func(value []byte) []byte { return abs(t, value) }), roundOf(t))
		for _, c := range curves {
			functions = append(functions, c.overload(t))
		}
	}
	return functions
}

func abs(t *cqltype.Type, value []byte) []byte {
	signByte := value[0]
	if t.Kind == cqltype.KindDecimal {
		signByte = value[4]
	}
	if signByte >= 0x80 {
		return negate(t, value)
	}
	return value
}

func roundOf(t *cqltype.Type) *Function {
	var f *Function
	f = strict("round", t, func(args [][]byte) ([]byte, error) {
		switch {
		case t.IsFloat():
			// Halves go up, not away from zero.
			x := cqltype.DecodeFloat(args[0])
			rounded := math.Floor(x)
			if x-rounded >= 0.5 {
				rounded++
			}
			return encodeFloat(t, float64(saturate(rounded, width(t)))), nil
		case t.Kind == cqltype.KindDecimal:
			return f.explain(encodeDecimal(atScale(cqltype.DecodeDecimal(args[0]), 0, halfUp)))
		}
		return args[0], nil
	}, t)
	return f
}

// explain turns an arithmetic error into a failure of the function.
func (f *Function) explain(value []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, f.failure("execution of '%s%s' failed: %v", f.FullName(), cqltype.Names(f.Params), err)
	}
	return value, nil
}

func (c curve) overload(t *cqltype.Type) *Function {
	if width(t) != unbounded {
		return unary(c.name, t, t, func(value []byte) []byte {
			result := c.floats(asFloat(t, value, cqltype.Double))
			if t.IsFloat() {
				return encodeFloat(t, result)
			}
			return encodeInteger(t, saturate(result, width(t)))
		})
	}
	var f *Function
	f = strict(c.name, t, func(args [][]byte) ([]byte, error) {
		x, _ := asDecimal(t, args[0])
		if c.notPositive != "" && x.Unscaled.Sign() <= 0 {
			return nil, f.failure("%s", c.notPositive)
		}
		result, err := transcendental(x, c.decimals)
		if err == nil && c.notPositive != "" {
			result = stripZeros(result, 0)
		}
		if err != nil || t.Kind == cqltype.KindDecimal {
			return f.explain(encodeDecimal(result, err))
		}
		return f.explain(truncateToVarint(result))
	}, t)
	return f
}

func truncateToVarint(d decimal) ([]byte, error) {
	whole, err := atScale(d, 0, towardZero)
	if err != nil {
		return nil, err
	}
	return cqltype.EncodeVarint(whole.Unscaled), nil
}
