package function

import (
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

// generic is a family of functions, of which a call gets the one that is made for its argument types.
type generic struct {
	name   string
	params []parameter
	// optional is how many of the last parameters may be left out.
	optional int
	build    func(name string, types []*cqltype.Type, receiver *cqltype.Type) (*Function, error)
}

// parameter says what a generic function takes in one place.
type parameter struct {
	label string
	// accepts is nil if any type will do; otherwise requirement puts it in words.
	accepts     func(*cqltype.Type) bool
	requirement string
	// infer, if set, replaces the argument's preferred type. It returns nil if it cannot tell.
	infer func(call *Call, arg Argument) *cqltype.Type
}

var (
	anyType = parameter{label: "any"}
	// anyOrReceiver gives an untyped argument the type that is asked of the result.
	anyOrReceiver = parameter{label: "any", infer: func(call *Call, arg Argument) *cqltype.Type {
		return firstKnown(arg.PreferredType(), call.Receiver)
	}}
)

// oneOf takes the given types, and gives an untyped argument the first.
func oneOf(label string, types ...*cqltype.Type) parameter {
	return parameter{
		label:       label,
		requirement: "an argument of type " + label,
		accepts: func(t *cqltype.Type) bool {
			return slices.ContainsFunc(types, func(want *cqltype.Type) bool { return MatchType(t, want) != NoMatch })
		},
		infer: func(_ *Call, arg Argument) *cqltype.Type { return firstKnown(arg.PreferredType(), types[0]) },
	}
}

func firstKnown(types ...*cqltype.Type) *cqltype.Type {
	for _, t := range types {
		if t != nil {
			return t
		}
	}
	return nil
}

func (g *generic) instantiate(call *Call) (*Function, error) {
	if len(call.Args) < len(g.params)-g.optional || len(call.Args) > len(g.params) {
		return nil, cqlerr.Invalidf("Invalid number of arguments for function %s", g)
	}
	types := make([]*cqltype.Type, len(call.Args))
	for i, arg := range call.Args {
		param := g.params[i]
		if param.infer != nil {
			types[i] = param.infer(call, arg)
		} else {
			types[i] = arg.PreferredType()
		}
		if types[i] == nil {
			return nil, cqlerr.Invalidf("Cannot infer type of argument %s in call to function %s: use type casts to disambiguate", arg, g)
		}
		if param.accepts != nil && !param.accepts(types[i]) {
			return nil, cqlerr.Invalidf("Function %s requires %s, but found argument %s of type %s",
				fullName(g.name), param.requirement, arg, types[i])
		}
	}
	return g.build(g.name, types, call.Receiver)
}

func (g *generic) String() string {
	labels := make([]string, len(g.params))
	for i, param := range g.params {
		if labels[i] = param.label; i >= len(g.params)-g.optional {
			labels[i] = "[" + param.label + "]"
		}
	}
	return fullName(g.name) + "(" + strings.Join(labels, ", ") + ")"
}

// overType makes a generic function of one argument.
func overType(name string, param parameter, build func(name string, t *cqltype.Type) *Function) *generic {
	return &generic{name: name, params: []parameter{param},
		build: func(name string, types []*cqltype.Type, _ *cqltype.Type) (*Function, error) {
			return build(name, types[0]), nil
		}}
}
