package function

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// Call describes a use of a function.
type Call struct {
	// Keyspace is empty unless the name was qualified.
	Keyspace, Name string
	Args           []Argument
	// Receiver is the type that is asked of the result, or nil.
	Receiver *cqltype.Type
	// Table gives token its parameters.
	Table *schema.Table
}

// overloads holds the functions whose signatures are fixed.
var overloads = sync.OnceValue(func() map[string][]*Function {
	byName := map[string][]*Function{}
	all := slices.Concat(operators(), mathFunctions(), casts(), timeFunctions(), uuidFunctions(), blobFunctions(), aggregates())
	for _, f := range all {
		byName[f.Name] = append(byName[f.Name], f)
	}
	return byName
})

// generics holds the functions whose signatures follow from their arguments.
var generics = sync.OnceValue(func() map[string]*generic {
	byName := map[string]*generic{}
	for _, g := range slices.Concat(jsonGenerics(), extremeGenerics(), collectionGenerics(), maskGenerics(), vectorGenerics()) {
		byName[g.name] = g
	}
	return byName
})

// IsGeneric reports whether the named function takes its signature from the call.
func IsGeneric(name string) bool { return name == tokenName || generics()[name] != nil }

// Names yields the names of the functions.
func Names() iter.Seq[string] {
	names := slices.AppendSeq([]string{tokenName}, maps.Keys(overloads()))
	return slices.Values(slices.AppendSeq(names, maps.Keys(generics())))
}

// Resolve chooses the overload for a call. It returns nil and no error if the name is unknown.
func Resolve(call Call) (*Function, error) {
	candidates, err := call.candidates()
	switch {
	case len(candidates) == 0:
		return nil, err
	case len(candidates) > 1:
		return call.choose(candidates)
	}
	if err := call.check(candidates[0]); err != nil {
		return nil, err
	}
	return candidates[0], nil
}

func (c *Call) candidates() ([]*Function, error) {
	if c.Keyspace != "" && c.Keyspace != keyspace {
		return nil, nil
	}
	if c.Name == tokenName {
		if c.Table == nil {
			return nil, cqlerr.Invalidf("No receiver table has been specified for function %s", fullName(tokenName))
		}
		return []*Function{tokenOf(c.Table)}, nil
	}
	g := generics()[c.Name]
	if g == nil {
		return overloads()[c.Name], nil
	}
	f, err := g.instantiate(c)
	if err != nil {
		return nil, err
	}
	return []*Function{f}, nil
}

// check explains why the only candidate does not fit, if it does not.
func (c *Call) check(f *Function) error {
	if len(c.Args) != len(f.Params) {
		return cqlerr.Invalidf("Invalid number of arguments in call to function %s: %d required but %d provided",
			f.FullName(), len(f.Params), len(c.Args))
	}
	for i, arg := range c.Args {
		if arg.Match(f.Params[i]) == NoMatch {
			return cqlerr.Invalidf("Type error: %s cannot be passed as argument %d of function %s of type %s",
				arg, i, f.FullName(), f.Params[i])
		}
	}
	return nil
}

func (c *Call) match(f *Function) Match {
	if len(c.Args) != len(f.Params) || c.Receiver != nil && MatchType(f.Returns, c.Receiver) == NoMatch {
		return NoMatch
	}
	match := ExactMatch
	for i, arg := range c.Args {
		if match = min(match, arg.Match(f.Params[i])); match == NoMatch {
			break
		}
	}
	return match
}

func (c *Call) choose(candidates []*Function) (*Function, error) {
	var possible []*Function
	for _, f := range candidates {
		switch c.match(f) {
		case ExactMatch:
			return f, nil
		case WeakMatch:
			possible = append(possible, f)
		}
	}
	symbol, isOperator := operatorSymbol(c.Name)
	switch {
	case len(possible) == 1:
		return possible[0], nil
	case isOperator && len(c.Args) == 2:
		return c.chooseOperator(symbol, possible)
	case len(possible) == 0:
		return nil, cqlerr.Invalidf("Invalid call to function %s, none of its type signatures match (known type signatures: %s)",
			c.writtenName(), signatures(candidates))
	case c.Name == Negate:
		return nil, cqlerr.Invalidf("Ambiguous negation: use type casts to disambiguate")
	}
	return nil, cqlerr.Invalidf("Ambiguous call to function %s (can be matched by following signatures: %s): "+
		"use type casts to disambiguate", c.writtenName(), signatures(possible))
}

// chooseOperator settles a tie by taking both operands in the type of the receiver.
func (c *Call) chooseOperator(symbol byte, possible []*Function) (*Function, error) {
	if len(possible) == 0 {
		return nil, cqlerr.Invalidf("the '%c' operation is not supported between %s and %s", symbol, c.Args[0], c.Args[1])
	}
	if c.Receiver != nil && !slices.ContainsFunc(c.Args, Argument.IsMarker) {
		for _, f := range possible {
			if c.Receiver.Equal(f.Params[0]) && c.Receiver.Equal(f.Params[1]) {
				return f, nil
			}
		}
	}
	return nil, cqlerr.Invalidf("Ambiguous '%c' operation with args %s and %s: use type hint to disambiguate, example '(int) ?'",
		symbol, c.Args[0], c.Args[1])
}

// writtenName qualifies the name if the statement did, or if it stands for a piece of syntax.
func (c *Call) writtenName() string {
	if c.Keyspace != "" || c.Name == Negate || strings.HasPrefix(c.Name, castPrefix) {
		return fullName(c.Name)
	}
	return c.Name
}

func signatures(functions []*Function) string {
	texts := make([]string, len(functions))
	for i, f := range functions {
		texts[i] = f.String()
	}
	return strings.Join(texts, ", ")
}
