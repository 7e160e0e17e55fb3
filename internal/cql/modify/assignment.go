package modify

import (
	"fmt"
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// assignment binds one item of SET, or one value of an INSERT.
type assignment struct {
	ast.Assignment
	column *schema.Column
	terms  *term.Binder
}

func (s *Statement) assign(column *schema.Column, parsed ast.Assignment, terms *term.Binder) error {
	a := assignment{parsed, column, terms}
	var bound operation
	var err error
	switch {
	case a.Key != nil:
		bound, err = a.bindElement()
	case a.Field != "":
		bound, err = a.bindField()
	case a.Op == ast.Assign:
		bound, err = a.bind(setValue, term.For(column))
		if err == nil && column.Type.Kind == cqltype.KindCounter {
			err = cqlerr.Invalidf("Cannot set the value of counter column %s (counters can only be incremented/decremented, not set)",
				column.Name)
		}
	case a.Op == ast.Prepend:
		bound, err = a.bindPrepend()
	case column.Type.IsCollection():
		bound, err = a.bindCollectionChange()
	default:
		bound, err = a.bindArithmetic(s.IsConditional())
	}
	s.operations = append(s.operations, bound)
	return err
}

func (a assignment) bind(action action, to term.Receiver) (operation, error) {
	value, err := a.terms.Bind(a.Value, to)
	return operation{action: action, column: a.column, value: value}, err
}

func (a assignment) refuse(what string) (operation, error) {
	name := a.column.Name
	text := fmt.Sprintf("%s = %s + %s", name, name, a.Value)
	switch {
	case a.Key != nil:
		text = fmt.Sprintf("%s[%s] = %s", name, a.Key, a.Value)
	case a.Field != "":
		text = fmt.Sprintf("%s.%s = %s", name, a.Field, a.Value)
	case a.Op == ast.Subtract:
		text = fmt.Sprintf("%s = %s - %s", name, name, a.Value)
	case a.Op == ast.Prepend:
		text = fmt.Sprintf("%s = %s - %s", name, a.Value, name) // The minus is Cassandra's.
	}
	return operation{}, cqlerr.Invalidf("Invalid operation (%s) for %s %s", text, what, name)
}

func (a assignment) bindElement() (operation, error) {
	switch t := a.column.Type; {
	case !t.IsCollection():
		return a.refuse("non collection column")
	case t.Frozen:
		return a.refuse("frozen collection column")
	case t.Kind == cqltype.KindSet:
		return a.refuse("set column")
	}
	key, err := a.terms.Bind(a.Key, selectorOf(a.column))
	if err != nil {
		return operation{}, err
	}
	bound, err := a.bind(setElement, term.For(a.column).Value())
	bound.key = key
	return bound, err
}

// selectorOf returns the receiver of what stands in brackets after a collection.
func selectorOf(column *schema.Column) term.Receiver {
	switch column.Type.Kind {
	case cqltype.KindList:
		return term.For(column).Index()
	case cqltype.KindSet:
		return term.For(column).Value()
	}
	return term.For(column).Key()
}

func (a assignment) bindField() (operation, error) {
	switch t := a.column.Type; {
	case t.Kind != cqltype.KindUser:
		return a.refuse("non-UDT column")
	case t.Frozen:
		return a.refuse("frozen UDT column")
	}
	field, err := fieldOf(a.column, a.Field)
	if err != nil {
		return operation{}, err
	}
	bound, err := a.bind(setField, term.For(a.column).Part(field))
	bound.field = field
	return bound, err
}

func fieldOf(column *schema.Column, name string) (int, error) {
	if field := column.Type.FieldIndex(name); field >= 0 {
		return field, nil
	}
	return 0, cqlerr.Invalidf("UDT column %s does not have a field named %s%s",
		column.Name, name, cqlerr.Suggest(name, slices.Values(column.Type.Fields)))
}

func (a assignment) bindPrepend() (operation, error) {
	bound, err := a.bind(prepend, term.For(a.column))
	switch {
	case err != nil:
	case a.column.Type.Kind != cqltype.KindList:
		return a.refuse("non list column")
	case a.column.Type.Frozen:
		return a.refuse("frozen list column")
	}
	return bound, err
}

func (a assignment) bindCollectionChange() (operation, error) {
	t, to := a.column.Type, term.For(a.column)
	if t.Frozen {
		return a.refuse("frozen collection column")
	}
	action, complaint := addElements, "Value for a map addition has to be a map, but was: '%s'"
	if a.Op == ast.Subtract {
		action, complaint = removeElements, "Value for a map substraction has to be a set, but was: '%s'" //nolint:misspell // Cassandra's.
		if t.Kind == cqltype.KindMap {
			to.Type = cqltype.SetOf(t.Elems[0])
		}
	}
	bound, err := a.bind(action, to)
	if err != nil && t.Kind == cqltype.KindMap {
		err = cqlerr.Invalidf(complaint, a.Value)
	}
	return bound, err
}

// bindArithmetic allows additions to numbers and text in a conditional update, which reads the row anyway.
func (a assignment) bindArithmetic(conditional bool) (operation, error) {
	switch t := a.column.Type; {
	case t.Kind == cqltype.KindCounter && a.Op == ast.Add:
		return a.bind(increment, term.For(a.column))
	case t.Kind == cqltype.KindCounter:
		return a.bind(decrement, term.For(a.column))
	case a.Op == ast.Add && (t.Kind == cqltype.KindTuple || t.Kind == cqltype.KindUser):
		return a.refuse("tuple column")
	case a.Op == ast.Subtract || !conditional:
		return a.refuse("non counter column")
	case !t.IsNumeric() && !t.IsString():
		return a.refuse("non-numeric and non-text type")
	}
	return a.bind(addToValue, term.For(a.column))
}

func bindDeletion(column *schema.Column, target ast.Target, terms *term.Binder) (deletion operation, err error) {
	t := column.Type
	deletion = operation{action: deleteValue, column: column, value: term.Constant(t, nil)}
	switch {
	case target.Key != nil && !t.IsCollection():
		err = cqlerr.Invalidf("Invalid deletion operation for non collection column %s", column.Name)
	case target.Key != nil && t.Frozen:
		err = cqlerr.Invalidf("Invalid deletion operation for frozen collection column %s", column.Name)
	case target.Key != nil:
		deletion.action = deleteElement
		deletion.key, err = terms.Bind(target.Key, selectorOf(column))
	case target.Field != "" && t.Kind != cqltype.KindUser:
		err = cqlerr.Invalidf("Invalid field deletion operation for non-UDT column %s", column.Name)
	case target.Field != "" && t.Frozen:
		err = cqlerr.Invalidf("Frozen UDT column %s does not support field deletions", column.Name)
	case target.Field != "":
		deletion.action = setField
		deletion.field, err = fieldOf(column, target.Field)
	}
	return deletion, err
}
