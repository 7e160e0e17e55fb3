package query

import (
	"math"
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// span finds the places, from one up to another, that a selector takes of the parts of a value, and splits the value.
type span func(e *execution, value []byte) (parts [][]byte, from, to int, err error)

// stampReader returns the stamps of the cells that hold a value: one for each of its parts if its type is multi-cell.
// It returns none for null.
type stampReader func(*execution) ([]row.Stamp, error)

// noStamp stands for a field that has no cell.
var noStamp = row.Stamp{Timestamp: row.NoTimestamp}

func columnStamps(column *schema.Column) stampReader {
	return func(e *execution) (stamps []row.Stamp, err error) {
		for cell := range e.row.Cells(column.Ordinal) {
			if column.Type.Kind != cqltype.KindUser || !column.Type.IsMultiCell() {
				stamps = append(stamps, cell.Stamp)
				continue
			}
			if stamps == nil {
				stamps = slices.Repeat([]row.Stamp{noStamp}, len(column.Type.Fields))
			}
			if cell.Field() < len(stamps) {
				stamps[cell.Field()] = cell.Stamp
			}
		}
		return stamps, nil
	}
}

func propertyType(property string, of *cqltype.Type) *cqltype.Type {
	t := cqltype.Bigint
	if property == "ttl" {
		t = cqltype.Int
	}
	if of != nil && of.IsMultiCell() && property != "maxwritetime" {
		return cqltype.ListOf(t).Freeze()
	}
	return t
}

func (c *compiler) compileProperty(s *selectable, property string) (*selector, error) {
	if s.column.IsKey() {
		return nil, cqlerr.Invalidf("Cannot use selection function %s on PRIMARY KEY part %s", property, s.column.Name)
	}
	of, err := c.compile(s.parts[0], nil)
	if err != nil {
		return nil, err
	}
	t := propertyType(property, of.typ)
	return &selector{typ: t, eval: func(e *execution) ([]byte, error) {
		stamps, err := of.stamps(e)
		if len(stamps) == 0 {
			return nil, err
		}
		latest, values := noStamp, make([][]byte, len(stamps))
		for i, stamp := range stamps {
			if values[i] = describeStamp(property, stamp, e.req.Now.Unix()); stamp.Timestamp >= latest.Timestamp {
				latest = stamp
			}
		}
		if t.IsCollection() {
			return t.Pack(nil, values), nil
		}
		return describeStamp(property, latest, e.req.Now.Unix()), nil
	}}, nil
}

func describeStamp(property string, stamp row.Stamp, now int64) []byte {
	switch {
	case stamp == noStamp || property == "ttl" && stamp.TTL == 0:
		return nil
	case property == "ttl":
		return cqltype.EncodeInt(int32(min(stamp.Expiry-now, math.MaxInt32)))
	}
	return cqltype.EncodeBigint(stamp.Timestamp)
}

// selectPart makes the selector of an element, slice or field. join builds its value from the parts that find picks.
func selectPart(t *cqltype.Type, of *selector, find span, join func(parts [][]byte) []byte) *selector {
	width := 1
	if of.typ.Kind == cqltype.KindMap {
		width = 2
	}
	locate := func(e *execution) (picked []byte, from, to int, err error) {
		value, err := of.eval(e)
		if value == nil || err != nil {
			return nil, 0, 0, err
		}
		parts, from, to, err := find(e, value)
		if err != nil {
			return nil, 0, 0, err
		}
		return join(parts[from*width : to*width]), from, to, nil
	}
	eval := func(e *execution) ([]byte, error) {
		picked, _, _, err := locate(e)
		return picked, err
	}
	return &selector{typ: t, eval: eval, stamps: func(e *execution) ([]row.Stamp, error) {
		picked, from, to, err := locate(e)
		if picked == nil || from == to {
			return nil, err
		}
		stamps, err := of.stamps(e)
		if of.typ.IsMultiCell() {
			stamps = stamps[min(from, len(stamps)):min(to, len(stamps))]
		}
		return stamps, err
	}}
}

func lastPart(parts [][]byte) []byte {
	if len(parts) == 0 {
		return nil
	}
	return parts[len(parts)-1]
}

func (c *compiler) compileField(s *selectable, field *ast.Field) (*selector, error) {
	var expected *cqltype.Type
	if _, inParentheses := s.parts[0].expr.(*ast.Tuple); inParentheses {
		expected = s.parts[0].parts[0].exact
	}
	of, err := c.compile(s.parts[0], expected)
	if err != nil {
		return nil, orSQL(err)
	} else if of.typ.Kind != cqltype.KindUser {
		return nil, cqlerr.Invalidf("Invalid field selection: %s of type %s is not a user type", s.parts[0], of.typ)
	}
	place := of.typ.FieldIndex(field.Name)
	if place < 0 {
		return nil, cqlerr.Invalidf("%s of type %s has no field %s%s",
			s.parts[0], of.typ, field.Name, cqlerr.Suggest(field.Name, slices.Values(of.typ.Fields)))
	}
	return selectPart(of.typ.Elems[place].Freeze(), of, func(_ *execution, value []byte) ([][]byte, int, int, error) {
		parts, err := of.typ.Split(nil, value)
		return parts, place, place + 1, err
	}, lastPart), nil
}

func (c *compiler) compileElement(s *selectable, element *ast.Element) (*selector, error) {
	of, err := c.compile(s.parts[0], nil)
	if err != nil {
		return nil, err
	} else if !of.typ.IsCollection() {
		return nil, cqlerr.Invalidf("Invalid element selection: %s is of type %s is not a collection", s.parts[0], of.typ)
	}
	key, err := c.compileKey(element.Key, s.parts[0], of.typ, "Element")
	if err != nil {
		return nil, err
	}
	return selectPart(partType(element, of.typ).Freeze(), of, between(of.typ, key, key), lastPart), nil
}

func (c *compiler) compileSlice(s *selectable, slice *ast.Slice, expected *cqltype.Type) (*selector, error) {
	of, err := c.compile(s.parts[0], expected)
	if err != nil {
		return nil, err
	} else if !of.typ.IsCollection() {
		return nil, cqlerr.Invalidf("Invalid slice selection: %s of type %s is not a collection", s.parts[0], of.typ)
	}
	from, err := c.compileKey(slice.From, s.parts[0], of.typ, "Slice")
	if err != nil {
		return nil, err
	}
	to, err := c.compileKey(slice.To, s.parts[0], of.typ, "Slice")
	if err != nil {
		return nil, err
	}
	return selectPart(of.typ, of, between(of.typ, from, to), func(parts [][]byte) []byte {
		if len(parts) == 0 && of.typ.IsMultiCell() {
			return nil
		}
		return of.typ.Pack(nil, parts)
	}), nil
}

// compileKey compiles the key of an "Element", or one end of a "Slice". An end that is open or unset gives null.
func (c *compiler) compileKey(expr ast.Expr, of *selectable, t *cqltype.Type, use string) (evaluator, error) {
	receiver := term.Receiver{Name: of.String(), Type: t}
	switch {
	case t.Kind == cqltype.KindList:
		return nil, beyondCQL("%s selection is only allowed on sets and maps, but %s is a list", use, of)
	case expr == nil:
		return func(*execution) ([]byte, error) { return nil, nil }, nil
	}
	key, err := c.binder.Bind(expr, receiver.Part(0))
	return c.hoist(func(e *execution) ([]byte, error) {
		switch value, unset, err := key.Eval(e.req); {
		case err != nil || value != nil || unset && use == "Slice":
			return value, err
		case unset:
			return nil, cqlerr.Invalidf("Invalid unset value for element selection on %s", of)
		case use == "Slice":
			return nil, cqlerr.Invalidf("Invalid null value for slice selection on %s", of)
		}
		return nil, cqlerr.Invalidf("Invalid null value for element selection on %s", of)
	}), err
}

// between picks the elements of a set or map whose keys lie from one constant to another, both included.
func between(t *cqltype.Type, lowest, highest evaluator) span {
	return func(e *execution, value []byte) (parts [][]byte, from, to int, err error) {
		parts, err = t.Split(nil, value)
		low, _ := lowest(e)
		high, _ := highest(e)
		for entry := range slices.Chunk(parts, len(t.Elems)) {
			if high != nil && t.Elems[0].Compare(entry[0], high) > 0 {
				break
			}
			if to++; low != nil && t.Elems[0].Compare(entry[0], low) < 0 {
				from++
			}
		}
		return parts, from, to, err
	}
}
