package term

import (
	"cmp"
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/function"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

// partsOf lines up the parts of a collection, tuple or user type literal with those of the receiver's type.
func partsOf(expr ast.Expr, to Receiver) ([]ast.Expr, error) {
	t := to.Type
	wrongKind := func(kind cqltype.Kind) error {
		return cqlerr.Invalidf("Invalid %s literal for %s of type %s", kind, to.Name, t)
	}
	switch expr := expr.(type) {
	case *ast.List:
		if t.Kind != cqltype.KindList && t.Kind != cqltype.KindVector {
			return nil, cqlerr.Invalidf("Unexpected receiver type '%s'; only list and vector are expected", t)
		}
		if t.Kind == cqltype.KindVector && len(expr.Elems) != t.Dimension {
			return nil, cqlerr.Invalidf("%v; expected %d elements, but given %d", wrongKind(t.Kind), t.Dimension, len(expr.Elems))
		}
		return expr.Elems, nil
	case *ast.Set:
		if t.Kind != cqltype.KindSet && (t.Kind != cqltype.KindMap || len(expr.Elems) > 0) {
			return nil, wrongKind(cqltype.KindSet)
		}
		return expr.Elems, nil
	case *ast.Map:
		if t.Kind != cqltype.KindMap {
			return nil, wrongKind(cqltype.KindMap)
		}
		var parts []ast.Expr
		for i, key := range expr.Keys {
			parts = append(parts, key, expr.Values[i])
		}
		return parts, nil
	case *ast.Tuple:
		if t.Kind != cqltype.KindTuple {
			return nil, cqlerr.Invalidf("Invalid tuple type literal for %s of type %s", to.Name, t)
		}
		if len(expr.Elems) > len(t.Elems) {
			return nil, cqlerr.Invalidf("Invalid tuple literal for %s: too many elements. Type %s expects %d but got %d",
				to.Name, t, len(t.Elems), len(expr.Elems))
		}
		return expr.Elems, nil
	}
	if t.Kind != cqltype.KindUser {
		return nil, wrongKind(cqltype.KindUser)
	}
	return fieldsOf(expr.(*ast.UserValue), t)
}

func fieldsOf(value *ast.UserValue, t *cqltype.Type) ([]ast.Expr, error) {
	parts := slices.Repeat([]ast.Expr{&ast.Null{}}, len(t.Fields))
	for i, name := range value.Fields {
		place := t.FieldIndex(name)
		if place < 0 {
			return nil, cqlerr.Invalidf("Unknown field '%s' in value of user defined type %s%s",
				name, t.Name, cqlerr.Suggest(name, slices.Values(t.Fields)))
		}
		parts[place] = value.Values[i]
	}
	return parts, nil
}

func (b *Binder) bindComposite(bound *Term, expr ast.Expr, to Receiver) error {
	parts, err := partsOf(expr, to)
	if err != nil {
		return err
	}
	for i, part := range parts {
		if match, err := b.match(part, to.Type.PartType(i)); match == function.NoMatch {
			return cmp.Or(err, wrongPart(part, i, to))
		}
	}
	terms, err := b.bindAll(parts, to.Part)
	if err != nil {
		return err
	}
	if to.Type.IsCollection() && slices.ContainsFunc(terms, (*Term).HasMarkers) {
		return cqlerr.Invalidf("Invalid %s literal for %s: bind variables are not supported inside collection literals. "+
			"Bind the whole collection instead", to.Type.Kind, to.Name)
	}
	return bound.derive(terms, true, func(req *statement.Request) ([]byte, bool, error) {
		value, err := assemble(to.Type, terms, req)
		return value, false, err
	})
}

func wrongPart(part ast.Expr, i int, to Receiver) error {
	var subject any = "value " + part.String()
	switch t := to.Type; {
	case t.Kind == cqltype.KindTuple:
		return cqlerr.Invalidf("Invalid tuple literal for %s: component %d is not of type %s", to.Name, i, t.Elems[i])
	case t.Kind == cqltype.KindUser:
		subject = "field " + t.Fields[i]
	case t.Kind == cqltype.KindMap && i%2 == 0:
		subject = "key " + part.String()
	}
	return cqlerr.Invalidf("Invalid %s literal for %s: %s is not of type %s", to.Type.Kind, to.Name, subject, to.Type.PartType(i))
}

func assemble(t *cqltype.Type, terms []*Term, req *statement.Request) ([]byte, error) {
	parts := make([][]byte, len(terms))
	for i, part := range terms {
		value, unset, err := part.Eval(req)
		switch {
		case err != nil:
			return nil, err
		case value == nil && t.IsCollection():
			return nil, cqlerr.Invalidf("null is not supported inside collections")
		case t.Kind == cqltype.KindVector && (value == nil || len(value) == 0 && part.Type.FixedSize() > 0):
			return nil, cqlerr.Invalidf("null is not supported inside vectors")
		case unset && t.Kind == cqltype.KindTuple:
			return nil, cqlerr.Invalidf("Invalid unset value for tuple field number %d", i)
		case unset && !t.IsMultiCell():
			return nil, cqlerr.Invalidf("Invalid unset value for field '%s' of user defined type %s", t.Fields[i], t.Name)
		}
		parts[i] = value
	}
	return t.Pack(nil, t.Sort(parts)), nil
}
