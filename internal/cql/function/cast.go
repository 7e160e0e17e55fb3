package function

import (
	"math/big"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
)

const castPrefix = "cast_as_"

// CastName returns the name of the function behind CAST(... AS t).
func CastName(t *cqltype.Type) string { return castPrefix + t.String() }

func casts() []*Function {
	var functions []*Function
	add := func(from, to *cqltype.Type, convert func([]byte) ([]byte, error)) {
		var f *Function
		f = strict(CastName(to), to, func(args [][]byte) ([]byte, error) { return f.explain(convert(args[0])) }, from)
		f.spelling = "cast(%s as " + to.String() + ")"
		old := *f
		old.Name = "castAs" + strings.ToUpper(to.String()[:1]) + to.String()[1:]
		functions = append(functions, f, &old)
	}
	for _, from := range numericTypes {
		for _, to := range numericTypes {
			if from != to && to != cqltype.Counter {
				add(from, to, func(value []byte) ([]byte, error) { return ConvertNumber(from, value, to) })
			}
		}
	}
	printable := []*cqltype.Type{
		cqltype.Inet, cqltype.Boolean, cqltype.UUID, cqltype.TimeUUID, cqltype.Timestamp, cqltype.Date, cqltype.Time,
	}
	for _, from := range append(printable, numericTypes...) {
		for _, to := range []*cqltype.Type{cqltype.ASCII, cqltype.Text} {
			add(from, to, func(value []byte) ([]byte, error) { return []byte(strings.Trim(from.Literal(value), "'")), nil })
		}
	}
	add(cqltype.ASCII, cqltype.Text, func(value []byte) ([]byte, error) { return value, nil })
	for _, pair := range instantConversions {
		add(pair.from, pair.to, func(value []byte) ([]byte, error) { return fromMillis(pair.to, toMillis(pair.from, value)), nil })
	}
	return functions
}

// ConvertNumber casts between numeric types. Fractions are dropped, integers wrap and floats saturate.
func ConvertNumber(from *cqltype.Type, value []byte, to *cqltype.Type) ([]byte, error) {
	switch {
	case to.IsFloat():
		return encodeFloat(to, asFloat(from, value, to)), nil
	case to.Kind == cqltype.KindDecimal:
		return encodeDecimal(asDecimal(from, value))
	case from.IsFloat() && to.Kind == cqltype.KindVarint:
		return cqltype.EncodeVarint(big.NewInt(saturate(cqltype.DecodeFloat(value), 8))), nil
	case from.IsFloat():
		return encodeInteger(to, saturate(cqltype.DecodeFloat(value), width(to))), nil
	}
	exact, _ := asDecimal(from, value)
	if to.Kind == cqltype.KindVarint {
		return truncateToVarint(exact)
	}
	// 10 to the 64 is a multiple of 2 to the 64, so further zeros leave the low bits as they are.
	exact.Scale = max(exact.Scale, -64)
	whole, err := atScale(exact, 0, towardZero)
	if err != nil {
		return nil, err
	}
	return encodeInteger(to, lowBits(whole.Unscaled)), nil
}
