package modify

import (
	"math"

	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

type action uint8

const (
	setValue action = iota
	setElement
	setField
	deleteValue
	deleteElement
	addElements
	removeElements
	prepend
	increment
	decrement
	addToValue
)

// operation is a change to one column. One whose value is unset does nothing.
type operation struct {
	action action
	column *schema.Column
	value  *term.Term
	// key picks an element, and field a field of a user type.
	key   *term.Term
	field int
}

func (o *operation) apply(b *row.Builder, req *statement.Request) error {
	value, unset, err := o.value.Eval(req)
	if err == nil && o.key != nil {
		return o.applyToElement(b, req, value, unset)
	}
	if err != nil || unset {
		return err
	}
	switch o.action {
	case setValue:
		b.Set(o.column, value)
	case deleteValue:
		b.Delete(o.column)
	case setField:
		b.SetField(o.column, o.field, value)
	case addElements:
		b.Add(o.column, value)
	case prepend:
		b.Prepend(o.column, value)
	case removeElements:
		for element := range o.value.Type.Elements(value) {
			b.Remove(o.column, element)
		}
	case addToValue:
		if value == nil {
			return cqlerr.Invalidf("Invalid null value for an addition to %s", o.column.Name)
		}
		b.AddTo(o.column, value)
	default:
		return o.count(b, value)
	}
	return nil
}

func (o *operation) count(b *row.Builder, value []byte) error {
	delta := cqltype.DecodeInt(value)
	switch {
	case len(value) == 0:
		return cqlerr.Invalidf("Invalid null value for counter increment")
	case o.action == decrement && delta == math.MinInt64:
		return cqlerr.Invalidf("The negation of %d overflows supported counter precision (signed 8 bytes integer)", delta)
	case o.action == decrement:
		delta = -delta
	}
	b.Increment(o.column, delta)
	return nil
}

// selectorNames names what stands in brackets after each kind of collection.
var selectorNames = map[cqltype.Kind]string{
	cqltype.KindList: "value for list index", cqltype.KindSet: "set element", cqltype.KindMap: "map key",
}

func (o *operation) applyToElement(b *row.Builder, req *statement.Request, value []byte, valueUnset bool) error {
	kind := o.column.Type.Kind
	switch key, unset, err := o.key.Eval(req); {
	case err != nil:
		return err
	case unset && o.action == deleteElement && kind != cqltype.KindMap:
	case unset:
		return cqlerr.Invalidf("Invalid unset %s", selectorNames[kind])
	case key == nil || kind == cqltype.KindList && len(key) == 0:
		return cqlerr.Invalidf("Invalid null %s", selectorNames[kind])
	case valueUnset:
	case kind == cqltype.KindList:
		b.SetAt(o.column, int32(cqltype.DecodeInt(key)), value)
	default:
		b.SetElement(o.column, key, value)
	}
	return nil
}
