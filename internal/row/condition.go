package row

import (
	"encoding/binary"
	"slices"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
)

// Operator is what a Condition tests. The numbers are stored.
type Operator uint8

// The operators. The first two are about the row, and the others about a column.
const (
	Exists Operator = iota
	NotExists
	Equal
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
	In
	Contains
	ContainsKey
)

// Condition is one test of a conditional write. Its values must be valid, and sets and maps among them sorted.
type Condition struct {
	// Clustering is the whole clustering key of the row. Without one the test is of the static row,
	// or of the only row if the table has no clustering columns.
	Clustering [][]byte
	Operator   Operator
	Column     schema.ColumnID
	// Element, unless nil, narrows the test to a map's key, or to the index, as an int, of a list's element
	// or a user type's field.
	Element []byte
	// Values holds the operand, or those of In. Nil is null.
	Values [][]byte
}

func (c *Condition) appendTo(dst []byte) []byte {
	dst = append(codec.AppendValues(dst, c.Clustering), byte(c.Operator))
	return codec.AppendValues(codec.AppendValue(binary.AppendUvarint(dst, uint64(c.Column)), c.Element), c.Values)
}

func (c *Condition) decode(d *codec.Decoder) {
	c.Clustering, c.Operator = d.Values(c.Clustering[:0]), Operator(d.Byte())
	c.Column, c.Element, c.Values = schema.ColumnID(d.Uvarint()), d.Value(), d.Values(c.Values[:0])
	if c.Operator > ContainsKey || c.Operator > NotExists && c.Operator != In && len(c.Values) != 1 {
		d.Fail()
	}
}

// Holds tests a loaded row. If the row is not live, its regular columns are null.
func (c *Condition) Holds(r *Row, live bool) (bool, error) {
	if c.Operator <= NotExists {
		return live == (c.Operator == Exists), nil
	}
	column := r.table.ColumnByID(c.Column)
	if column == nil {
		return false, cqlerr.Invalidf("Undefined column name: a column in the condition has been dropped")
	}
	t, value := column.Type, r.Value(column.Ordinal)
	if c.Element != nil {
		var err error
		if t, value, err = elementOf(t, value, c.Element); err != nil {
			return false, err
		}
	}
	switch c.Operator {
	case In:
		return slices.ContainsFunc(c.Values, func(operand []byte) bool { return compareOperand(t, value, operand) == 0 }), nil
	case Contains, ContainsKey:
		return c.contains(t, value), nil
	case Equal, NotEqual:
		return (compareOperand(t, value, c.Values[0]) == 0) == (c.Operator == Equal), nil
	}
	if c.Values[0] == nil {
		return false, cqlerr.Invalidf("Invalid comparison with null for operator %q", [...]string{"<", "<=", ">", ">="}[c.Operator-Less])
	}
	if value == nil {
		return false, nil
	}
	order := t.Compare(value, c.Values[0])
	return [...]bool{order < 0, order <= 0, order > 0, order >= 0}[c.Operator-Less], nil
}

// compareOperand is Compare, except that a multi-cell collection with no elements is null.
func compareOperand(t *cqltype.Type, value, operand []byte) int {
	if t.IsCollection() && t.IsMultiCell() && operand != nil && t.Len(operand) == 0 {
		operand = nil
	}
	return t.Compare(value, operand)
}

func (c *Condition) contains(t *cqltype.Type, value []byte) bool {
	if !t.IsCollection() {
		return false
	}
	part := 0
	for element := range t.Elements(value) {
		isKey := t.Kind == cqltype.KindMap && part%2 == 0
		if isKey == (c.Operator == ContainsKey) && t.PartType(part).Compare(element, c.Values[0]) == 0 {
			return true
		}
		part++
	}
	return false
}

func elementOf(t *cqltype.Type, value, selector []byte) (*cqltype.Type, []byte, error) {
	if t.Kind == cqltype.KindMap {
		for key, element := range t.Entries(value) {
			if t.Elems[0].Compare(key, selector) == 0 {
				return t.Elems[1], element, nil
			}
		}
		return t.Elems[1], nil, nil
	}
	index := int(cqltype.DecodeInt(selector))
	if index < 0 {
		return nil, nil, cqlerr.Invalidf("Invalid negative list index %d", index)
	}
	if t.Kind != cqltype.KindList && index >= len(t.Elems) {
		return nil, nil, cqlerr.Invalidf("Unknown field %d of type %s", index, t)
	}
	part := 0
	for element := range t.Elements(value) {
		if part == index {
			return t.PartType(index), element, nil
		}
		part++
	}
	return t.PartType(index), nil, nil
}
