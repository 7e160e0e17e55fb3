package plan

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/tree"
)

const (
	// MaxMarkers is the most that either protocol can bind.
	MaxMarkers = 65535
	// A value counts toward MaxNodes by its size, before it is written out.
	bytesPerPart    = 64
	bytesPerElement = 4
)

// replaceMarkers writes each value into the tree as a literal. DuckDB can then fold it, and a filter or a fragment needs nothing
// but its tree.
func (p *Plan) replaceMarkers(statement tree.Node, allowed bool) error {
	if p.options.Types != nil {
		delete(statement, "named_param_map")
	}
	return statement.Rewrite(func(n tree.Node) error {
		if n.Class() != "PARAMETER" {
			return nil
		}
		number, err := strconv.Atoi(n.Text("identifier"))
		if err != nil || !allowed || number < 1 || number > MaxMarkers || p.options.Types != nil && number > len(p.options.Types) {
			return cqlerr.Statef("42P02", "there is no parameter $%s", n.Text("identifier"))
		}
		p.Markers = append(p.Markers, make([]sqltype.Column, max(number-len(p.Markers), 0))...)
		if p.options.Types == nil {
			return nil
		}
		t, encoded := p.options.Types[number-1], p.options.Values[number-1]
		parts := len(encoded) / bytesPerPart
		if len(t.Elems) > 0 {
			parts = len(encoded) / bytesPerElement
		}
		if err := p.spend(parts); err != nil {
			return err
		}
		value, err := literal(encoded, t)
		n.Replace(value)
		return err
	})
}

// hintMarkers gives a marker the name and type of the column that it is compared or computed with.
func (p *Plan) hintMarkers(s *scope) {
	hint := func(marker tree.Node, name string, t *cqltype.Type) {
		if number, _ := strconv.Atoi(marker.Text("identifier")); marker.Class() == "PARAMETER" && p.Markers[number-1].Type == nil {
			p.Markers[number-1] = sqltype.Column{Name: name, Type: t}
		}
	}
	s.walk(func(n tree.Node) bool {
		operands := comparedIn(n)
		if i := slices.IndexFunc(operands, func(operand tree.Node) bool { return s.find(operand).reference != nil }); i >= 0 {
			column := s.find(operands[i])
			for _, operand := range operands {
				hint(operand, exactName(column.name), column.columnType())
			}
		}
		if element, list := membership(n); s.find(element).reference != nil {
			column := s.find(element)
			hint(list, "in("+exactName(column.name)+")", cqltype.ListOf(column.columnType()))
		}
		if operands := n.Arguments(); len(operands) == 2 && slices.Contains([]string{"+", "-", "*", "/", "%"}, n.Name()) {
			hint(operands[0], "", s.partnerType(operands[1]))
			hint(operands[1], "", s.partnerType(operands[0]))
		}
		return true
	})
	if p.options.Dialect == CQL {
		hint(modifier(s.query, "LIMIT_MODIFIER").Child("limit"), "[limit]", cqltype.Int)
	}
}

// partnerType returns the type that goes with an operand of arithmetic, or nil.
func (s *scope) partnerType(operand tree.Node) *cqltype.Type {
	switch column := s.find(operand); {
	case column.is(cqltype.KindTimestamp):
		return cqltype.Duration
	case column.is(cqltype.KindDate):
		return cqltype.Int
	case column.reference != nil && column.columnType().IsNumeric():
		return column.columnType()
	}
	kind, _ := operand.Literal()
	return map[string]*cqltype.Type{"INTEGER": cqltype.Int, "NUMERIC": cqltype.Decimal}[kind]
}

var typeNames = map[cqltype.Kind]string{
	cqltype.KindASCII: "VARCHAR", cqltype.KindText: "VARCHAR", sqltype.KindJSON: "JSON", cqltype.KindBlob: "BLOB", cqltype.KindInet: "inet",
	cqltype.KindBoolean: "BOOLEAN", cqltype.KindTinyint: "TINYINT", cqltype.KindSmallint: "SMALLINT", cqltype.KindInt: "INTEGER",
	cqltype.KindBigint: "BIGINT", cqltype.KindCounter: "BIGINT", cqltype.KindVarint: "HUGEINT", cqltype.KindFloat: "FLOAT",
	cqltype.KindDouble: "DOUBLE", cqltype.KindDate: "DATE", cqltype.KindTime: "TIME", cqltype.KindDuration: "INTERVAL",
	cqltype.KindTimestamp: "TIMESTAMPTZ", sqltype.KindTimestampTZ: "TIMESTAMPTZ", sqltype.KindTimestamp: "TIMESTAMP",
	cqltype.KindUUID: "UUID", cqltype.KindTimeUUID: "timeuuid",
}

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
	switch {
	case t.IsString() && value == nil:
		return tree.Null(), nil
	case len(t.Elems) > 0 && len(value) > 0:
		return compositeLiteral(value, t)
	}
	nearest := sqltype.ToCQL(t)
	if err := nearest.Validate(value); err != nil {
		return nil, err
	}
	if value, _ = sqltype.Convert(value, t, t, time.UTC); value == nil || len(t.Elems) > 0 {
		return tree.CastTo(tree.Null(), typeName(t)), nil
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
	return scalarLiteral(value, t)
}

func scalarLiteral(value []byte, t *cqltype.Type) (tree.Node, error) {
	shape, target := sqltype.ShapeOf(t, value), typeName(t)
	switch {
	case t.Kind == cqltype.KindDecimal && shape.Width() == 0, t.Kind == cqltype.KindDuration && shape.Nanos:
		return nil, cqlerr.Statef("22003", "the %s %.64s has more digits than SQL can compute with", t, t.Format(value))
	case t.Kind == cqltype.KindDecimal:
		target = decimalType(max(shape.Digits+shape.Scale, 1), shape.Scale)
	case t.Kind == cqltype.KindVarint && shape.Width() == 0:
		target = tree.TypeName("BIGNUM")
	case t.Kind == cqltype.KindTime && shape.Nanos:
		target = tree.TypeName("TIME_NS")
	case t.Kind == cqltype.KindDuration:
		d := cqltype.DecodeDuration(value)
		return tree.CastTo(tree.String(fmt.Sprintf("%d months %d days %d microseconds", d.Months, d.Days, d.Nanos/1000)), target), nil
	case t.Kind == cqltype.KindDate:
		return tree.Infix(tree.CastTo(tree.String("1970-01-01"), target), "+", tree.Integer(int64(cqltype.DecodeDate(value)))), nil
	case t.Kind == cqltype.KindTimestamp:
		micros, err := sqltype.Convert(value, t, sqltype.TimestampTZ, time.UTC)
		if err != nil {
			return nil, err
		}
		return scalarLiteral(micros, sqltype.TimestampTZ)
	case t.Kind == sqltype.KindTimestampTZ && !sqltype.IsInfinite(cqltype.DecodeInt(value)):
		return tree.Call("make_timestamptz", tree.Integer(cqltype.DecodeInt(value))), nil
	case t.Kind == sqltype.KindTimestamp && !sqltype.IsInfinite(cqltype.DecodeInt(value)):
		return tree.Call("make_timestamp", tree.Integer(cqltype.DecodeInt(value))), nil
	}
	return tree.CastTo(tree.String(sqltype.Format(value, t, time.UTC)), target), nil
}

func compositeLiteral(value []byte, t *cqltype.Type) (tree.Node, error) {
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
		expression, err := literal(part, t.PartType(i))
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
