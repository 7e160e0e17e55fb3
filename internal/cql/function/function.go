// Package function holds CQL's native functions, operators, casts and aggregates, and chooses among their overloads.
//
// It knows nothing of syntax: terms and selectors both describe their arguments through Argument. Functions are
// immutable and may be shared. They take valid values, and a result may point into an argument.
package function

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

// keyspace is where native functions are said to live.
const keyspace = "system"

// Function is one overload of a scalar function or an aggregate.
type Function struct {
	Name    string
	Params  []*cqltype.Type
	Returns *cqltype.Type

	// Exactly one of scalar and aggregate is set.
	scalar    body
	aggregate func() Aggregator

	impure, monotonic bool
	// spelling, if set, is the format that names a result column after its arguments.
	spelling string
}

type body func(args [][]byte) ([]byte, error)

// Call applies a scalar function.
func (f *Function) Call(args [][]byte) ([]byte, error) { return f.scalar(args) }

// IsAggregate reports whether the function folds many rows into one value.
func (f *Function) IsAggregate() bool { return f.aggregate != nil }

// NewAggregator starts one fold of an aggregate.
func (f *Function) NewAggregator() Aggregator { return f.aggregate() }

// IsPure reports whether equal arguments always give the same result.
func (f *Function) IsPure() bool { return !f.impure }

// IsMonotonic reports whether the result never falls as the first argument grows and the others stay the same.
func (f *Function) IsMonotonic() bool { return f.monotonic }

// IsMask reports whether the function may be attached to a column as its mask.
func (f *Function) IsMask() bool { return strings.HasPrefix(f.Name, "mask_") }

// FullName returns the name with its keyspace.
func (f *Function) FullName() string { return fullName(f.Name) }

func fullName(name string) string { return keyspace + "." + name }

// ParamName names a parameter, as a bind marker in its place is named.
func (f *Function) ParamName(i int) string {
	return fmt.Sprintf("arg%d(%s)", i, strings.ToLower(f.FullName()))
}

// ColumnName names the result column of a call whose arguments have the given names.
func (f *Function) ColumnName(args []string) string {
	if f.spelling == "" {
		return f.FullName() + "(" + strings.Join(args, ", ") + ")"
	}
	boxed := make([]any, len(args))
	for i, arg := range args {
		boxed[i] = arg
	}
	return fmt.Sprintf(f.spelling, boxed...)
}

// CheckResult refuses a call whose result cannot be stored in its receiver.
func (f *Function) CheckResult(receiverName string, receiver *cqltype.Type) error {
	result := f.Returns
	if !receiver.IsMultiCell() {
		result = result.Freeze()
	}
	if Accepts(receiver, result) {
		return nil
	}
	subject := "function " + f.FullName()
	if symbol, ok := operatorSymbol(f.Name); ok {
		subject = "operation " + string(symbol)
	}
	return cqlerr.Invalidf("Type error: cannot assign result of %s (type %s) to %s (type %s)",
		subject, f.Returns, receiverName, receiver)
}

func (f *Function) String() string { return f.Describe(func(int) bool { return false }) }

// Describe returns the signature, marking the parameters whose arguments are constant.
func (f *Function) Describe(isConstant func(param int) bool) string {
	params := cqltype.Names(f.Params)
	for i := range params {
		if isConstant(i) {
			params[i] += "(constant)"
		}
	}
	return fmt.Sprintf("%s : (%s) -> %s", fullName(cqltype.QuoteName(f.Name)), strings.Join(params, ", "), f.Returns)
}

// failure reports an error in running the function, as opposed to one in how it was called.
func (f *Function) failure(format string, args ...any) error {
	err := cqlerr.New(cqlerr.FunctionFailure, format, args...)
	err.Keyspace, err.Name, err.ArgumentTypes = keyspace, f.Name, cqltype.Names(f.Params)
	return err
}

// lenient makes a function whose body also sees null arguments.
func lenient(name string, returns *cqltype.Type, run body, params ...*cqltype.Type) *Function {
	return &Function{Name: name, Params: params, Returns: returns, scalar: run}
}

// strict makes a function that is null if any argument is.
func strict(name string, returns *cqltype.Type, run body, params ...*cqltype.Type) *Function {
	return lenient(name, returns, func(args [][]byte) ([]byte, error) {
		for i, arg := range args {
			if isAbsent(params[i], arg) {
				return nil, nil
			}
		}
		return run(args)
	}, params...)
}

// unary makes a strict function of one argument that cannot fail.
func unary(name string, returns, param *cqltype.Type, run func([]byte) []byte) *Function {
	return strict(name, returns, func(args [][]byte) ([]byte, error) { return run(args[0]), nil }, param)
}

// isAbsent reports whether a value is null, or empty in a type where that means nothing.
func isAbsent(t *cqltype.Type, value []byte) bool {
	return value == nil || len(value) == 0 && !t.IsString() && t.Kind != cqltype.KindBlob
}

// withOldNames adds each function again under its name before Cassandra 5, which had no underscores.
func withOldNames(functions ...*Function) []*Function {
	for _, f := range slices.Clone(functions) {
		if old := *f; strings.Contains(f.Name, "_") {
			old.Name = strings.ReplaceAll(f.Name, "_", "")
			functions = append(functions, &old)
		}
	}
	return functions
}
