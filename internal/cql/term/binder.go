package term

import (
	"cmp"
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/function"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// Binder binds the terms of one statement, and collects its markers.
type Binder struct {
	Scope statement.Scope
	// Table is the table that markers are said to belong to. A batch changes it from one statement to the next.
	Table *schema.Table

	params []statement.Column
	// keyMarkers holds the marker that gives each column of a partition key.
	keyMarkers map[*schema.Column]int
	// calls spares nested calls from being resolved again at each level, which would take exponential time.
	calls map[callKey]resolvedCall
}

// NewBinder returns a binder for a statement on a table.
func NewBinder(scope statement.Scope, table *schema.Table) *Binder {
	return &Binder{Scope: scope, Table: table}
}

// Signature returns what is known from the markers bound so far.
func (b *Binder) Signature() statement.Signature {
	signature := statement.Signature{Params: b.params}
	for _, column := range b.Table.PartitionKey() {
		marker, ok := b.keyMarkers[column]
		if !ok {
			return statement.Signature{Params: b.params}
		}
		signature.PartitionKeyParams = append(signature.PartitionKeyParams, uint16(marker))
	}
	return signature
}

// Bind returns the term that gives a receiver the value of an expression.
func (b *Binder) Bind(expr ast.Expr, to Receiver) (*Term, error) {
	bound := &Term{Name: to.Name, Type: to.Type, marker: noMarker}
	var err error
	switch expr := unwrap(expr, to.Type).(type) {
	case *ast.Marker:
		bound.marker, bound.hasMarkers = expr.Index, true
		b.declare(expr, to)
	case *ast.Null:
		if to.Type.Kind == cqltype.KindCounter {
			err = cqlerr.Invalidf("Invalid null value for counter increment/decrement")
		}
	case *ast.Literal:
		bound.constant, err = parseLiteral(expr, to)
	case *ast.TypeHint:
		return b.bindHint(expr, to)
	case *ast.List, *ast.Set, *ast.Map, *ast.Tuple, *ast.UserValue:
		err = b.bindComposite(bound, expr, to)
	default:
		err = b.bindCall(bound, expr, to)
	}
	if err != nil {
		return nil, err
	}
	return bound, nil
}

// BindList binds the right side of IN: marker if it is not nil, or else values.
func (b *Binder) BindList(marker ast.Expr, values []ast.Expr, to Receiver) (list *List, err error) {
	list = new(List)
	if marker != nil {
		list.Marker, err = b.Bind(marker, to.In())
	} else {
		list.Terms, err = b.bindAll(values, func(int) Receiver { return to })
	}
	return list, err
}

func (b *Binder) bindAll(exprs []ast.Expr, receiver func(i int) Receiver) (terms []*Term, err error) {
	terms = make([]*Term, len(exprs))
	for i, expr := range exprs {
		if terms[i], err = b.Bind(expr, receiver(i)); err != nil {
			return nil, err
		}
	}
	return terms, nil
}

// unwrap removes parentheses, which look like a tuple of one.
func unwrap(expr ast.Expr, want *cqltype.Type) ast.Expr {
	for {
		tuple, ok := expr.(*ast.Tuple)
		if !ok || len(tuple.Elems) != 1 || want.Kind == cqltype.KindTuple {
			return expr
		}
		expr = tuple.Elems[0]
	}
}

func (b *Binder) declare(marker *ast.Marker, to Receiver) {
	if missing := marker.Index + 1 - len(b.params); missing > 0 {
		b.params = append(b.params, make([]statement.Column, missing)...)
	}
	b.params[marker.Index] = statement.Column{
		Keyspace: b.Table.Keyspace, Table: b.Table.Name, Name: cmp.Or(marker.Name, to.Name), Type: to.Type,
	}
	if to.Column != nil && to.Column.Kind == schema.PartitionKey {
		if b.keyMarkers == nil {
			b.keyMarkers = map[*schema.Column]int{}
		}
		b.keyMarkers[to.Column] = marker.Index
	}
}

func (b *Binder) bindHint(hint *ast.TypeHint, to Receiver) (*Term, error) {
	hinted, err := b.Scope.ResolveType(hint.Type, b.Table.Keyspace)
	if err != nil {
		return nil, err
	}
	if match, err := b.match(hint.Operand, hinted); match == function.NoMatch {
		return nil, cmp.Or(err, cqlerr.Invalidf("Cannot cast value %s to type %s", hint.Operand, hint.Type))
	}
	if !function.Accepts(to.Type, hinted) {
		return nil, cqlerr.Invalidf("Cannot assign value %s to %s of type %s", hint, to.Name, to.Type)
	}
	return b.Bind(hint.Operand, to)
}

// derive makes t a term computed from inputs. If they are constants and the computation is pure, it runs now.
func (t *Term) derive(inputs []*Term, pure bool, compute func(*statement.Request) ([]byte, bool, error)) (err error) {
	t.hasMarkers = slices.ContainsFunc(inputs, (*Term).HasMarkers)
	if !pure || t.hasMarkers || slices.ContainsFunc(inputs, func(input *Term) bool { return input.compute != nil }) {
		t.compute = compute
		return nil
	}
	t.constant, _, err = compute(nil)
	return err
}
