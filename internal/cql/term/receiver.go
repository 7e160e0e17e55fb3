package term

import (
	"fmt"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// Receiver is the place that a value goes to. Its name appears in errors, and names a marker that has no name.
type Receiver struct {
	Name string
	Type *cqltype.Type
	// Column is set if the value is a whole column's.
	Column *schema.Column
}

// For returns the receiver of a column's value.
func For(column *schema.Column) Receiver {
	return Receiver{Name: column.Name, Type: column.Type, Column: column}
}

// Value returns the receiver of an element of a list, set or vector, or of a map's value.
func (r Receiver) Value() Receiver {
	return Receiver{Name: "value(" + r.Name + ")", Type: r.Type.Elems[len(r.Type.Elems)-1]}
}

// Key returns the receiver of a map's key.
func (r Receiver) Key() Receiver { return Receiver{Name: "key(" + r.Name + ")", Type: r.Type.Elems[0]} }

// Index returns the receiver of a position in a list.
func (r Receiver) Index() Receiver { return Receiver{Name: "idx(" + r.Name + ")", Type: cqltype.Int} }

// In returns the receiver of the marker in IN ?.
func (r Receiver) In() Receiver {
	return Receiver{Name: "in(" + r.Name + ")", Type: cqltype.ListOf(r.Type)}
}

// Part returns the receiver of the value's i-th part, as cqltype counts them.
func (r Receiver) Part(i int) Receiver {
	switch {
	case r.Type.Kind == cqltype.KindTuple:
		return Receiver{Name: fmt.Sprintf("%s[%d]", r.Name, i), Type: r.Type.Elems[i]}
	case r.Type.Kind == cqltype.KindUser:
		return Receiver{Name: r.Name + "." + r.Type.Fields[i], Type: r.Type.Elems[i]}
	case r.Type.Kind == cqltype.KindMap && i%2 == 0:
		return r.Key()
	}
	return r.Value()
}
