package plan

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/tree"
)

var typeNames = map[cqltype.Kind]string{
	cqltype.KindASCII: "VARCHAR", cqltype.KindText: "VARCHAR", sqltype.KindJSON: "JSON", cqltype.KindBlob: "BLOB", cqltype.KindInet: "inet",
	cqltype.KindBoolean: "BOOLEAN", cqltype.KindTinyint: "TINYINT", cqltype.KindSmallint: "SMALLINT", cqltype.KindInt: "INTEGER",
	cqltype.KindBigint: "BIGINT", cqltype.KindCounter: "BIGINT", cqltype.KindVarint: "HUGEINT", cqltype.KindFloat: "FLOAT",
	cqltype.KindDouble: "DOUBLE", cqltype.KindDate: "DATE", cqltype.KindTime: "TIME", cqltype.KindDuration: "INTERVAL",
	cqltype.KindTimestamp: "TIMESTAMPTZ", sqltype.KindTimestampTZ: "TIMESTAMPTZ", sqltype.KindTimestamp: "TIMESTAMP",
	cqltype.KindUUID: "UUID", cqltype.KindTimeUUID: "timeuuid",
}

var infiniteDates = map[int32]string{math.MaxInt32: "infinity", -math.MaxInt32: "-infinity"}

func typeName(t *cqltype.Type) tree.Node {
	parts := make([]tree.Node, len(t.Elems))
	for i, elem := range t.Elems {
		parts[i] = typeName(elem)
	}
	switch t.Kind {
	case cqltype.KindDecimal:
		return decimalType(sqltype.NarrowWidth, 0)
	case cqltype.KindList, cqltype.KindSet, cqltype.KindVector:
		return tree.TypeName("list", parts...)
	case cqltype.KindMap:
		return tree.TypeName("MAP", parts...)
	case cqltype.KindTuple, cqltype.KindUser:
		for i, part := range parts {
			part.As(sqltype.FieldName(t, i))
		}
		return tree.TypeName("STRUCT", parts...)
	}
	return tree.TypeName(typeNames[t.Kind])
}

// literal returns an expression for a value. Text is left without a type, as a quoted literal is.
func literal(value []byte, t *cqltype.Type) (tree.Node, error) {
	if err := validate(value, t); err != nil {
		return nil, err
	}
	return shapedLiteral(value, t, sqltype.ShapeOf(t, value))
}

// validate allows the nulls in a list that SQL does.
func validate(value []byte, t *cqltype.Type) error {
	if len(t.Elems) == 0 {
		return sqltype.ToCQL(t).Validate(value)
	}
	parts, err := t.Split(nil, value)
	for i := 0; i < len(parts) && err == nil; i++ {
		err = validate(parts[i], t.PartType(i))
	}
	return err
}

// shapedLiteral takes the shape of the whole value, so that all its parts have the same types.
func shapedLiteral(value []byte, t *cqltype.Type, shape sqltype.Shape) (tree.Node, error) {
	switch {
	case t.IsString() && value == nil:
		return tree.Null(), nil
	case value == nil || len(value) == 0 && !t.IsString() && t.Kind != cqltype.KindBlob:
		return tree.CastTo(tree.Null(), typeName(t)), nil
	case len(t.Elems) > 0:
		return compositeLiteral(value, t, shape)
	}
	bytes := func() tree.Node { return tree.Call("from_hex", tree.String(hex.EncodeToString(value))) }
	switch {
	case t.Kind == cqltype.KindBlob:
		return bytes(), nil
	case t.IsString() && strings.ContainsRune(string(value), 0):
		return tree.Call("decode", bytes()), nil
	case t.IsString():
		return tree.String(string(value)), nil
	}
	return scalarLiteral(value, t, shape)
}

func scalarLiteral(value []byte, t *cqltype.Type, shape sqltype.Shape) (tree.Node, error) {
	target := typeName(t)
	switch {
	case t.Kind == cqltype.KindDecimal && shape.Width() == 0, t.Kind == cqltype.KindDuration && shape.Nanos:
		return nil, cqlerr.Statef("22003", "the %s %.64s has more digits than SQL can compute with", t, t.Format(value))
	case t.Kind == cqltype.KindDecimal:
		// DuckDB refuses some numbers that fit if they are written with an exponent.
		number, err := cqltype.DecodeDecimal(value).Rescale(int32(shape.Scale))
		if err != nil {
			return nil, err
		}
		plain := new(big.Rat).SetFrac(number.Unscaled, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(shape.Scale)), nil))
		return tree.CastTo(tree.String(plain.FloatString(shape.Scale)), decimalType(max(shape.Digits+shape.Scale, 1), shape.Scale)), nil
	case t.Kind == cqltype.KindVarint && shape.Width() == 0:
		target = tree.TypeName("BIGNUM")
	case t.Kind == cqltype.KindTime && shape.Nanos:
		target = tree.TypeName("TIME_NS")
	case t.Kind == cqltype.KindDuration:
		d := cqltype.DecodeDuration(value)
		return tree.CastTo(tree.String(fmt.Sprintf("%d months %d days %d microseconds", d.Months, d.Days, d.Nanos/1000)), target), nil
	case t.Kind == cqltype.KindDate && infiniteDates[cqltype.DecodeDate(value)] != "":
		return tree.CastTo(tree.String(infiniteDates[cqltype.DecodeDate(value)]), target), nil
	case t.Kind == cqltype.KindDate:
		return tree.Infix(tree.CastTo(tree.String("1970-01-01"), target), "+", tree.Integer(int64(cqltype.DecodeDate(value)))), nil
	case t.Kind == cqltype.KindTimestamp:
		micros, err := sqltype.Convert(value, t, sqltype.TimestampTZ, time.UTC)
		if err != nil {
			return nil, err
		}
		return scalarLiteral(micros, sqltype.TimestampTZ, shape)
	case t.Kind == sqltype.KindTimestampTZ && !sqltype.IsInfinite(cqltype.DecodeInt(value)):
		return tree.Call("make_timestamptz", tree.Integer(cqltype.DecodeInt(value))), nil
	case t.Kind == sqltype.KindTimestamp && !sqltype.IsInfinite(cqltype.DecodeInt(value)):
		return tree.Call("make_timestamp", tree.Integer(cqltype.DecodeInt(value))), nil
	}
	return tree.CastTo(tree.String(sqltype.Format(value, t, time.UTC)), target), nil
}

func compositeLiteral(value []byte, t *cqltype.Type, shape sqltype.Shape) (tree.Node, error) {
	parts, err := t.Split(nil, value)
	if err != nil {
		return nil, err
	} else if len(parts) == 0 && t.Kind == cqltype.KindMap {
		return tree.CastTo(tree.Call("map"), typeName(t)), nil
	} else if len(parts) == 0 {
		return tree.CastTo(tree.Call("list_value"), typeName(t)), nil
	}
	byType := make([][]tree.Node, len(t.Elems))
	for i, part := range parts {
		expression, err := shapedLiteral(part, t.PartType(i), shape)
		if err != nil {
			return nil, err
		}
		byType[i%len(byType)] = append(byType[i%len(byType)], expression)
	}
	switch t.Kind {
	case cqltype.KindMap:
		return tree.Call("map", tree.Call("list_value", byType[0]...), tree.Call("list_value", byType[1]...)), nil
	case cqltype.KindTuple, cqltype.KindUser:
		call := tree.Call("struct_pack")
		for i, field := range byType {
			name := sqltype.FieldName(t, i)
			call["arguments"] = append(listOf(call, "arguments"), tree.Node{"name": name, "expression": field[0].As(name)})
		}
		return call, nil
	}
	return tree.Call("list_value", byType[0]...), nil
}
