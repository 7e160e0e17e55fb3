package term

import (
	"math"
	"slices"
	"strconv"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/function"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

// literalKinds lists the types that each form of constant can have.
var literalKinds = [...][]cqltype.Kind{
	ast.String: {cqltype.KindText, cqltype.KindASCII, cqltype.KindInet, cqltype.KindDate, cqltype.KindTime, cqltype.KindTimestamp},
	ast.Integer: {
		cqltype.KindInt, cqltype.KindBigint, cqltype.KindSmallint, cqltype.KindTinyint, cqltype.KindVarint, cqltype.KindCounter,
		cqltype.KindDecimal, cqltype.KindDouble, cqltype.KindFloat,
		cqltype.KindDate, cqltype.KindTime, cqltype.KindTimestamp, cqltype.KindDuration,
	},
	ast.UUID:     {cqltype.KindUUID, cqltype.KindTimeUUID},
	ast.Float:    {cqltype.KindDouble, cqltype.KindFloat, cqltype.KindDecimal},
	ast.Boolean:  {cqltype.KindBoolean},
	ast.Hex:      {cqltype.KindBlob},
	ast.Duration: {cqltype.KindDuration},
}

func parseLiteral(literal *ast.Literal, to Receiver) ([]byte, error) {
	if !slices.Contains(literalKinds[literal.Kind], to.Type.Kind) {
		return nil, cqlerr.Invalidf(`Invalid %s constant (%s) for "%s" of type %s`, literal.Kind, literal.Text, to.Name, to.Type)
	}
	return to.Type.Parse(literal.Text)
}

func matchLiteral(literal *ast.Literal, want *cqltype.Type) function.Match {
	switch {
	case !slices.Contains(literalKinds[literal.Kind], want.Kind):
		return function.NoMatch
	case literalType(literal).Kind == want.Kind:
		return function.ExactMatch
	}
	return function.WeakMatch
}

// literalType returns the narrowest of the usual types that holds a constant exactly.
func literalType(literal *ast.Literal) *cqltype.Type {
	switch literal.Kind {
	case ast.String:
		return firstThatParses(literal.Text, cqltype.ASCII, cqltype.Text)
	case ast.Integer:
		return firstThatParses(literal.Text, cqltype.Int, cqltype.Bigint, cqltype.Varint)
	case ast.UUID:
		return firstThatParses(literal.Text, cqltype.TimeUUID, cqltype.UUID)
	case ast.Boolean:
		return cqltype.Boolean
	case ast.Hex:
		return cqltype.Blob
	case ast.Duration:
		return cqltype.Duration
	}
	exact, err := cqltype.ParseDecimal(literal.Text)
	if err != nil {
		return cqltype.Double // NaN or Infinity.
	}
	if nearest := exact.Float64(); !math.IsInf(nearest, 0) {
		if rounded, _ := cqltype.ParseDecimal(strconv.FormatFloat(nearest, 'e', -1, 64)); rounded.Cmp(exact) == 0 {
			return cqltype.Double
		}
	}
	return cqltype.Decimal
}

// firstThatParses falls back on the last of the types.
func firstThatParses(text string, types ...*cqltype.Type) *cqltype.Type {
	last := len(types) - 1
	for _, t := range types[:last] {
		if _, err := t.Parse(text); err == nil {
			return t
		}
	}
	return types[last]
}
