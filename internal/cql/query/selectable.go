package query

import (
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/function"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// selectable is an expression of a SELECT list whose names have been looked up. A constant, or a literal made of
// constants, still lacks a type: it gets one from where it is used.
type selectable struct {
	expr ast.Expr
	// parts holds the operands; for a map, its keys and values in turn.
	parts []*selectable
	// column is set for a column, and for the column of WRITETIME or TTL.
	column   *schema.Column
	function *function.Function
	// exact is nil unless the expression has one type wherever it is used.
	exact *cqltype.Type
	// unknown is why a key in braces is not a column. It may yet turn out to be a field.
	unknown error
	binder  *term.Binder
}

func resolve(expr ast.Expr, binder *term.Binder) (s *selectable, err error) {
	s = &selectable{expr: expr, binder: binder}
	for i, operand := range operands(expr) {
		part, err := resolve(operand, binder)
		_, inBraces := expr.(*ast.Map)
		if _, isName := operand.(*ast.Column); err != nil && inBraces && isName && i%2 == 0 {
			part, err = &selectable{expr: operand, unknown: err, binder: binder}, nil
		}
		if _, isField := expr.(*ast.Field); err != nil && isField {
			return nil, orSQL(err) // It may be table.column.
		} else if err != nil {
			return nil, err
		}
		s.parts = append(s.parts, part)
	}
	switch expr := expr.(type) {
	case *ast.Column:
		s.column, err = binder.Table.LookupColumn(expr.Name)
	case *ast.CellProperty:
		s.column = binder.Table.Column(expr.Column.Name)
	case *ast.Call:
		err = s.resolveCall(expr.Name)
	case *ast.CountRows:
		err = s.resolveCall(ast.Name{Name: function.CountRows})
	case *ast.Arithmetic:
		err = s.resolveCall(ast.Name{Name: function.OperatorName(expr.Op)})
	case *ast.Negation:
		err = s.resolveCall(ast.Name{Name: function.Negate})
	case *ast.Cast:
		s.exact, err = binder.Scope.ResolveType(expr.Type, binder.Table.Keyspace)
		return s, err
	case *ast.TypeHint:
		if s.exact, err = binder.Scope.ResolveType(expr.Type, binder.Table.Keyspace); err == nil {
			s.exact = s.exact.Freeze()
		}
		return s, err
	}
	if err != nil {
		return nil, err
	}
	s.exact = s.infer(func(part *selectable) *cqltype.Type { return part.exact })
	return s, nil
}

func operands(expr ast.Expr) []ast.Expr {
	switch expr := expr.(type) {
	case *ast.Call:
		return expr.Args
	case *ast.Arithmetic:
		return []ast.Expr{expr.Left, expr.Right}
	case *ast.Negation:
		return []ast.Expr{expr.Operand}
	case *ast.Cast:
		return []ast.Expr{expr.Operand}
	case *ast.TypeHint:
		return []ast.Expr{expr.Operand}
	case *ast.Element:
		return []ast.Expr{expr.Of}
	case *ast.Slice:
		return []ast.Expr{expr.Of}
	case *ast.Field:
		return []ast.Expr{expr.Of}
	case *ast.CellProperty:
		return []ast.Expr{expr.Of}
	case *ast.List:
		return expr.Elems
	case *ast.Set:
		return expr.Elems
	case *ast.Tuple:
		return expr.Elems
	case *ast.Map:
		var parts []ast.Expr
		for i, key := range expr.Keys {
			parts = append(parts, key, expr.Values[i])
		}
		return parts
	}
	return nil
}

func (s *selectable) resolveCall(name ast.Name) (err error) {
	if name.Name == "count" && len(s.parts) == 1 && (name.Keyspace == "" || name.Keyspace == "system") {
		if _, isConstant := s.parts[0].expr.(*ast.Literal); isConstant {
			name.Name, s.parts = function.CountRows, nil
		}
	}
	if s.function, err = s.lookUp(name); s.function == nil && err == nil {
		err = cqlerr.Invalidf("Unknown function '%s'%s", name, cqlerr.Suggest(name.Name, function.Names()))
	}
	return orSQL(err)
}

func (s *selectable) lookUp(name ast.Name) (*function.Function, error) {
	args := make([]function.Argument, len(s.parts))
	for i, part := range s.parts {
		args[i] = part
	}
	return function.Resolve(function.Call{Keyspace: name.Keyspace, Name: name.Name, Args: args, Table: s.binder.Table})
}

// infer returns the expression's type, given a way to find those of a literal's parts, or nil.
func (s *selectable) infer(typeOf func(*selectable) *cqltype.Type) *cqltype.Type {
	var of *cqltype.Type
	types := make([]*cqltype.Type, len(s.parts))
	for i, part := range s.parts {
		if types[i] = typeOf(part); of == nil {
			of = types[i]
		}
	}
	switch expr := s.expr.(type) {
	case *ast.Column:
		return s.column.Type
	case *ast.CellProperty:
		return propertyType(expr.Function, of)
	case *ast.Tuple:
		if len(types) > 1 && !slices.Contains(types, nil) {
			return cqltype.TupleOf(types...).Freeze()
		}
	case *ast.List, *ast.Set:
		return s.collectionOf(of)
	case *ast.Element, *ast.Slice, *ast.Field:
		return partType(expr, of)
	}
	if s.function != nil {
		return s.function.Returns
	}
	return nil
}

func (s *selectable) collectionOf(element *cqltype.Type) *cqltype.Type {
	switch _, isSet := s.expr.(*ast.Set); {
	case element == nil:
		return nil
	case isSet:
		return cqltype.SetOf(element).Freeze()
	}
	return cqltype.ListOf(element).Freeze()
}

// partType returns the type of an element, slice or field of a value, or nil if there is no such part.
func partType(part ast.Expr, of *cqltype.Type) *cqltype.Type {
	field, isField := part.(*ast.Field)
	_, isSlice := part.(*ast.Slice)
	switch {
	case of == nil:
	case isField:
		if of.Kind == cqltype.KindUser && of.FieldIndex(field.Name) >= 0 {
			return of.Elems[of.FieldIndex(field.Name)]
		}
	case of.IsCollection() && isSlice:
		return of
	case of.IsCollection():
		return of.Elems[len(of.Elems)-1]
	}
	return nil
}

func (s *selectable) isTerm() bool {
	switch s.expr.(type) {
	case *ast.Literal, *ast.Null, *ast.Marker:
		return true
	}
	return false
}

func (s *selectable) isHintedMarker() bool {
	hint, ok := s.expr.(*ast.TypeHint)
	if ok {
		_, ok = hint.Operand.(*ast.Marker)
	}
	return ok
}

// PreferredType is part of function.Argument, as are IsMarker, Match and String.
func (s *selectable) PreferredType() *cqltype.Type {
	switch s.expr.(type) {
	case *ast.Literal:
		return s.binder.Argument(s.expr).PreferredType()
	case *ast.Tuple:
		return s.infer((*selectable).PreferredType)
	case *ast.List, *ast.Set:
		types := make([]*cqltype.Type, len(s.parts))
		for i, part := range s.parts {
			types[i] = part.PreferredType()
		}
		return s.collectionOf(function.CommonType(types))
	}
	return s.exact
}

func (s *selectable) IsMarker() bool { return false }

// ArrayLength is part of function.ArrayLiteral.
func (s *selectable) ArrayLength() int {
	if list, ok := s.expr.(*ast.List); ok {
		return len(list.Elems)
	}
	return 0
}

func (s *selectable) Match(want *cqltype.Type) function.Match {
	switch {
	case s.isTerm():
		return s.binder.Argument(s.expr).Match(want)
	case s.isParentheses(want):
		return s.parts[0].Match(want)
	case s.isComposite():
		parts, err := s.partsAs(want)
		if err != nil {
			return function.NoMatch
		}
		match := function.ExactMatch
		if len(parts) == 0 || want.Kind == cqltype.KindTuple || want.Kind == cqltype.KindUser {
			match = function.WeakMatch
		}
		for i, part := range parts {
			if part != nil {
				match = min(match, part.Match(want.PartType(i)))
			}
		}
		return match
	case s.exact == nil:
		return function.NoMatch
	}
	return function.MatchType(s.exact, want)
}

func (s *selectable) isParentheses(want *cqltype.Type) bool {
	_, isTuple := s.expr.(*ast.Tuple)
	return isTuple && len(s.parts) == 1 && want.Kind != cqltype.KindTuple
}

func (s *selectable) isComposite() bool {
	switch s.expr.(type) {
	case *ast.List, *ast.Set, *ast.Map, *ast.Tuple:
		return true
	}
	return false
}

// partsAs lines up the parts of a literal with those of a type. A field that is not given is nil.
func (s *selectable) partsAs(t *cqltype.Type) ([]*selectable, error) {
	fits := false
	switch s.expr.(type) {
	case *ast.List:
		fits = t.Kind == cqltype.KindList || t.Kind == cqltype.KindVector
	case *ast.Set:
		fits = t.Kind == cqltype.KindSet || t.Kind == cqltype.KindMap && len(s.parts) == 0
	case *ast.Tuple:
		fits = t.Kind == cqltype.KindTuple && len(s.parts) <= len(t.Elems)
	case *ast.Map:
		if fits = t.Kind == cqltype.KindMap; t.Kind == cqltype.KindUser {
			return s.fieldsAs(t)
		}
	}
	if !fits {
		return nil, cqlerr.Invalidf("Cannot assign value %s to a selector of type %s", s, t)
	}
	return s.parts, nil
}

func (s *selectable) fieldsAs(t *cqltype.Type) ([]*selectable, error) {
	fields := make([]*selectable, len(t.Fields))
	for entry := range slices.Chunk(s.parts, 2) {
		name, ok := entry[0].expr.(*ast.Column)
		if !ok {
			return nil, cqlerr.Invalidf("%s is not a valid field identifier of type %s ", entry[0], t.Name)
		}
		place := t.FieldIndex(name.Name)
		if place < 0 {
			return nil, cqlerr.Invalidf("Unknown field '%s' in value of user defined type %s", name.Name, t.Name)
		}
		fields[place] = entry[1]
	}
	return fields, nil
}

// String returns the name that Cassandra gives the expression's result column.
func (s *selectable) String() string {
	names := make([]string, len(s.parts))
	for i, part := range s.parts {
		names[i] = part.String()
	}
	if s.function != nil {
		return s.function.ColumnName(names)
	}
	list := strings.Join(names, ", ")
	switch expr := s.expr.(type) {
	case *ast.Cast:
		if from := s.parts[0].exact; from != nil && from.Equal(s.exact) {
			return list
		}
		return "cast(" + list + " as " + s.exact.String() + ")"
	case *ast.TypeHint:
		return "(" + expr.Type.In(s.binder.Table.Keyspace).String() + ")" + list
	case *ast.List:
		return "[" + list + "]"
	case *ast.Set:
		return "{" + list + "}"
	case *ast.Tuple:
		return "(" + list + ")"
	case *ast.Map:
		var entries []string
		for entry := range slices.Chunk(names, 2) {
			entries = append(entries, entry[0]+": "+entry[1])
		}
		return "{" + strings.Join(entries, ", ") + "}"
	case *ast.Element, *ast.Slice, *ast.Field:
		return list + strings.TrimPrefix(expr.String(), s.parts[0].expr.String())
	}
	return s.expr.String()
}

// any reports whether the expression, or any within it, passes a test.
func (s *selectable) any(test func(*selectable) bool) bool {
	return test(s) || slices.ContainsFunc(s.parts, func(part *selectable) bool { return part.any(test) })
}

func (s *selectable) isAggregate() bool { return s.function != nil && s.function.IsAggregate() }
