package term

import (
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/function"
	"github.com/mantodb/manto/internal/cqltype"
)

// Argument describes an expression to the resolver of overloads.
func (b *Binder) Argument(expr ast.Expr) function.Argument { return argument{b, expr} }

type argument struct {
	binder *Binder
	ast.Expr
}

func (a argument) Match(want *cqltype.Type) function.Match {
	match, _ := a.binder.match(a.Expr, want)
	return match
}

func (a argument) PreferredType() *cqltype.Type { return a.binder.typeOf(a.Expr, true) }

func (a argument) IsMarker() bool {
	_, ok := a.Expr.(*ast.Marker)
	return ok
}

// match tells how well an expression fits a type. An error gives a reason for NoMatch that is better than the caller's.
func (b *Binder) match(expr ast.Expr, want *cqltype.Type) (function.Match, error) {
	switch expr := unwrap(expr, want).(type) {
	case *ast.Marker:
		return function.WeakMatch, nil
	case *ast.Null:
		if want.Kind == cqltype.KindCounter {
			return function.NoMatch, nil
		}
		return function.WeakMatch, nil
	case *ast.Literal:
		return matchLiteral(expr, want), nil
	case *ast.TypeHint:
		hinted, err := b.Scope.ResolveType(expr.Type, b.Table.Keyspace)
		if err != nil {
			return function.NoMatch, err
		}
		return function.MatchType(hinted, want), nil
	case *ast.List, *ast.Set, *ast.Map, *ast.Tuple, *ast.UserValue:
		return b.matchComposite(expr, want)
	default:
		// A call that cannot be resolved passes here, so that binding it reports the cause.
		if called := b.resolve(expr, want).function; called != nil && !function.IsGeneric(called.Name) {
			return function.MatchType(called.Returns, want), nil
		}
		return function.WeakMatch, nil
	}
}

func (b *Binder) matchComposite(expr ast.Expr, want *cqltype.Type) (function.Match, error) {
	parts, err := partsOf(expr, Receiver{Type: want})
	if err != nil {
		_, isList := expr.(*ast.List)
		_, isUser := expr.(*ast.UserValue)
		if isList && want.Kind != cqltype.KindVector || isUser && want.Kind == cqltype.KindUser {
			return function.NoMatch, err
		}
		return function.NoMatch, nil
	}
	worst := function.ExactMatch
	if len(parts) == 0 || want.Kind == cqltype.KindUser || want.Kind == cqltype.KindTuple {
		worst = function.WeakMatch
	}
	for i, part := range parts {
		match, err := b.match(part, want.PartType(i))
		if worst = min(worst, match); worst == function.NoMatch {
			return worst, err
		}
	}
	return worst, nil
}

// ExactType returns the type that an expression has whatever receives it, or nil if it has none.
func (b *Binder) ExactType(expr ast.Expr) *cqltype.Type { return b.typeOf(expr, false) }

// typeOf infers a type from hints and calls, and if guess is set from the look of constants too.
func (b *Binder) typeOf(expr ast.Expr, guess bool) *cqltype.Type {
	switch expr := expr.(type) {
	case *ast.Marker, *ast.Null, *ast.UserValue:
	case *ast.Literal:
		if guess {
			return literalType(expr)
		}
	case *ast.TypeHint:
		hinted, _ := b.Scope.ResolveType(expr.Type, b.Table.Keyspace)
		return hinted
	case *ast.List:
		return compose(cqltype.KindList, b.commonType(expr.Elems, guess))
	case *ast.Set:
		return compose(cqltype.KindSet, b.commonType(expr.Elems, guess))
	case *ast.Map:
		return compose(cqltype.KindMap, b.commonType(expr.Keys, guess), b.commonType(expr.Values, guess))
	case *ast.Tuple:
		fields := make([]*cqltype.Type, len(expr.Elems))
		for i, elem := range expr.Elems {
			fields[i] = b.typeOf(elem, false)
		}
		return compose(cqltype.KindTuple, fields...)
	default:
		if called := b.resolve(expr, nil).function; called != nil {
			return called.Returns
		}
	}
	return nil
}

func (b *Binder) commonType(exprs []ast.Expr, guess bool) *cqltype.Type {
	var types []*cqltype.Type
	for _, expr := range exprs {
		if t := b.typeOf(expr, guess); t != nil && !slices.ContainsFunc(types, t.Equal) {
			if !guess {
				return t
			}
			types = append(types, t)
		}
	}
	if len(types) == 0 {
		return nil
	}
	return function.CommonType(types)
}

func compose(kind cqltype.Kind, elems ...*cqltype.Type) *cqltype.Type {
	if slices.Contains(elems, nil) {
		return nil
	}
	return (&cqltype.Type{Kind: kind, Elems: elems}).Freeze()
}
