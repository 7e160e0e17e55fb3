package query

import (
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/function"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// evaluator computes a value for the execution's current row or group. The value lasts as long as that does.
type evaluator func(*execution) ([]byte, error)

// selector is a compiled expression.
type selector struct {
	typ  *cqltype.Type
	eval evaluator
	// fixed is set if the value is the same for all rows of a request.
	fixed bool
	// stamps is set for a column or a part of one.
	stamps stampReader
}

// fold is a value that a group gathers from its rows: an aggregate, or else the value in its first row.
type fold struct {
	input evaluator
	start func() function.Aggregator
}

// compiler turns selectables into selectors, and lists what they need of an execution.
type compiler struct {
	binder *term.Binder
	// grouping is set while what is compiled is evaluated once for each group, and not for each row.
	grouping bool
	// unmasked is set while what is compiled is never shown.
	unmasked bool

	// constants are evaluated, in order, at the start of each request.
	constants []evaluator
	folds     []fold
	// columns lists those that are read, in order of first use.
	columns []*schema.Column
}

// compile makes a selector. expected is the type that the surroundings ask for, or nil.
func (c *compiler) compile(s *selectable, expected *cqltype.Type) (*selector, error) {
	switch expr := s.expr.(type) {
	case *ast.Literal, *ast.Null, *ast.Marker:
		return c.compileTerm(s, expected, nil)
	case *ast.Column:
		if s.unknown != nil {
			return nil, s.unknown
		}
		return c.fromFirstRow(func() (*selector, error) { return c.compileColumn(s.column) })
	case *ast.CellProperty:
		return c.fromFirstRow(func() (*selector, error) { return c.compileProperty(s, expr.Function) })
	case *ast.Element:
		return c.compileElement(s, expr)
	case *ast.Slice:
		return c.compileSlice(s, expr, expected)
	case *ast.Field:
		return c.compileField(s, expr)
	case *ast.Cast:
		return c.compileCast(s)
	case *ast.TypeHint:
		return c.compileHint(s)
	case *ast.List, *ast.Set, *ast.Map, *ast.Tuple:
		return c.compileComposite(s, expected)
	}
	if s.isAggregate() {
		return c.compileAggregate(s)
	}
	args, err := c.compileArgs(s.function, s.parts)
	if err != nil {
		return nil, err
	}
	return c.apply(s.function, args), nil
}

// hoist arranges for a value to be worked out once, before any row is read.
func (c *compiler) hoist(eval evaluator) evaluator {
	slot := len(c.constants)
	c.constants = append(c.constants, eval)
	return func(e *execution) ([]byte, error) { return e.constants[slot], nil }
}

// gather adds a fold, and returns the selector of its result.
func (c *compiler) gather(t *cqltype.Type, f fold) *selector {
	slot := len(c.folds)
	c.folds = append(c.folds, f)
	return &selector{typ: t, eval: func(e *execution) ([]byte, error) { return e.group.folds[slot].Result(), nil }}
}

// fromFirstRow compiles something that reads a row. Outside an aggregate, a group shows its first row's value.
func (c *compiler) fromFirstRow(compile func() (*selector, error)) (*selector, error) {
	if !c.grouping {
		return compile()
	}
	c.grouping = false
	perRow, err := compile()
	if c.grouping = true; err != nil {
		return nil, err
	}
	return c.gather(perRow.typ, fold{perRow.eval, func() function.Aggregator { return new(firstValue) }}), nil
}

type firstValue struct {
	value []byte
	taken bool
}

func (f *firstValue) Add(value []byte) error {
	if !f.taken {
		f.value, f.taken = slices.Clone(value), true
	}
	return nil
}

func (f *firstValue) Result() []byte { return f.value }

func (c *compiler) compileAggregate(s *selectable) (*selector, error) {
	if slices.ContainsFunc(s.parts, func(part *selectable) bool { return part.any((*selectable).isAggregate) }) {
		return nil, cqlerr.Invalidf("aggregate functions cannot be used as arguments of aggregate functions")
	}
	c.grouping = false
	args, err := c.compileArgs(s.function, s.parts)
	if c.grouping = true; err != nil {
		return nil, err
	}
	input := func(*execution) ([]byte, error) { return []byte{}, nil }
	if len(args) > 0 {
		input = args[0].eval
	}
	return c.gather(s.function.Returns, fold{input, s.function.NewAggregator}), nil
}

// compileTerm compiles a constant or marker. If it is left unset, the result is whenUnset, or else null.
func (c *compiler) compileTerm(s *selectable, expected *cqltype.Type, whenUnset error) (*selector, error) {
	if expected == nil {
		return nil, errUntyped(s)
	}
	bound, err := c.binder.Bind(s.expr, term.Receiver{Name: "[selection]", Type: expected})
	if err != nil {
		return nil, err
	}
	return &selector{typ: expected, fixed: true, eval: c.hoist(func(e *execution) ([]byte, error) {
		value, unset, err := bound.Eval(e.req)
		if unset {
			return nil, whenUnset
		}
		return value, err
	})}, nil
}

func errUntyped(s *selectable) error {
	return beyondCQL("Cannot infer type for term %s in selection clause (try using a cast to force a type)", s)
}

func (c *compiler) use(column *schema.Column) {
	if !slices.Contains(c.columns, column) {
		c.columns = append(c.columns, column)
	}
}

func (c *compiler) compileColumn(column *schema.Column) (*selector, error) {
	c.use(column)
	compiled := &selector{typ: column.Type, stamps: columnStamps(column)}
	compiled.eval = func(e *execution) ([]byte, error) { return e.row.Value(column.Ordinal), nil }
	if column.Mask == nil || c.unmasked {
		return compiled, nil
	}
	args := []function.Argument{function.Typed(column.Type)}
	for _, t := range column.Mask.ArgTypes {
		args = append(args, function.Typed(t))
	}
	mask, err := function.Resolve(function.Call{Name: column.Mask.Function, Args: args, Receiver: column.Type})
	compiled.eval = func(e *execution) ([]byte, error) {
		value := e.row.Value(column.Ordinal)
		if !e.masked {
			return value, nil
		}
		return mask.Call(append([][]byte{value}, column.Mask.Args...))
	}
	return compiled, err
}

func (c *compiler) compileArgs(f *function.Function, parts []*selectable) (args []*selector, err error) {
	args = make([]*selector, len(parts))
	for i, part := range parts {
		whenUnset := cqlerr.Invalidf("Invalid unset value for argument in call to function %s", f.Name)
		switch {
		case part.isTerm():
			args[i], err = c.compileTerm(part, f.Params[i], whenUnset)
		case part.isHintedMarker():
			args[i], err = c.compileTerm(part.parts[0], part.exact, whenUnset)
		default:
			args[i], err = c.compile(part, f.Params[i])
		}
		if err != nil {
			return nil, err
		}
	}
	return args, nil
}

func (c *compiler) apply(f *function.Function, args []*selector) *selector {
	return c.combine(f.Returns, args, f.IsPure(), func(values [][]byte) ([]byte, error) {
		for i, value := range values {
			// A type with the same encoding may stand in for a parameter's, though not with every value.
			if args[i].typ.Kind != f.Params[i].Kind {
				if err := f.Params[i].Validate(value); err != nil {
					return nil, err
				}
			}
		}
		return f.Call(values)
	})
}

// combine makes a selector that computes its value from those of others.
func (c *compiler) combine(t *cqltype.Type, inputs []*selector, pure bool, compute func([][]byte) ([]byte, error)) *selector {
	combined := &selector{typ: t, eval: func(e *execution) ([]byte, error) {
		base := len(e.stack)
		defer func() { e.stack = e.stack[:base] }()
		for _, input := range inputs {
			value, err := input.eval(e)
			if err != nil {
				return nil, err
			}
			e.stack = append(e.stack, value)
		}
		return compute(e.stack[base:])
	}}
	if pure && !slices.ContainsFunc(inputs, func(input *selector) bool { return !input.fixed }) {
		combined.eval, combined.fixed = c.hoist(combined.eval), true
	}
	return combined
}

func (c *compiler) compileCast(s *selectable) (*selector, error) {
	operand, err := c.compile(s.parts[0], nil)
	if err != nil || operand.typ.Equal(s.exact) {
		return operand, err
	}
	cast, err := s.lookUp(ast.Name{Name: function.CastName(s.exact)})
	if cast == nil && err == nil {
		err = cqlerr.Invalidf("%s cannot be cast to %s", s.parts[0], s.exact)
	}
	if err != nil {
		return nil, orSQL(err)
	}
	return c.apply(cast, []*selector{operand}), nil
}

func (c *compiler) compileHint(s *selectable) (*selector, error) {
	operand := s.parts[0]
	if _, isMap := operand.expr.(*ast.Map); isMap && s.exact.Kind == cqltype.KindUser {
		if _, err := operand.fieldsAs(s.exact); err != nil {
			return nil, err
		}
	}
	if operand.Match(s.exact) == function.NoMatch {
		return nil, cqlerr.Invalidf("Cannot assign value %s to %s of type %s", s, s, s.exact)
	}
	compiled, err := c.compile(operand, s.exact)
	if err != nil {
		return nil, err
	}
	return c.combine(s.exact, []*selector{compiled}, true, func(values [][]byte) ([]byte, error) {
		return values[0], s.exact.Validate(values[0])
	}), nil
}

func (c *compiler) compileComposite(s *selectable, expected *cqltype.Type) (*selector, error) {
	t := s.exact
	if t == nil || expected != nil && expected.Kind == cqltype.KindVector {
		t = expected
	}
	switch {
	case t == nil:
		return nil, errUntyped(s)
	case s.isParentheses(t):
		return c.compile(s.parts[0], expected)
	}
	parts, err := s.partsAs(t)
	switch {
	case err != nil:
		return nil, err
	case t.Kind == cqltype.KindVector && len(parts) != t.Dimension:
		return nil, cqlerr.Invalidf("Unable to create a vector selector of type %s from %d elements", t, len(parts))
	case t.Kind == cqltype.KindSet && t.Elems[0].Kind == cqltype.KindDuration:
		return nil, cqlerr.Invalidf("Durations are not allowed inside sets: %s", t)
	case t.Kind == cqltype.KindMap && t.Elems[0].Kind == cqltype.KindDuration:
		return nil, cqlerr.Invalidf("Durations are not allowed as map keys: %s", t)
	}
	inputs := make([]*selector, len(parts))
	for i, part := range parts {
		if part == nil {
			inputs[i] = &selector{typ: t.PartType(i), fixed: true, eval: func(*execution) ([]byte, error) { return nil, nil }}
		} else if inputs[i], err = c.compile(part, t.PartType(i)); err != nil {
			return nil, err
		} else if !function.Accepts(t.PartType(i).Freeze(), inputs[i].typ.Freeze()) {
			return nil, cqlerr.Invalidf("Invalid %s literal in selection clause: %s is not of type %s", t.Kind, part, t.PartType(i))
		}
	}
	return c.combine(t, inputs, true, func(values [][]byte) ([]byte, error) {
		if t.Kind == cqltype.KindVector && slices.ContainsFunc(values, func(value []byte) bool { return len(value) == 0 }) {
			return nil, cqlerr.Invalidf("null is not supported inside vectors")
		}
		return t.Pack(nil, t.Sort(values)), nil
	}), nil
}
