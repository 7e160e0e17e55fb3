package term

import (
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/function"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

type callKey struct {
	expr     ast.Expr
	receiver string
}

type resolvedCall struct {
	// function is nil if none has the name.
	function *function.Function
	name     ast.Name
	args     []ast.Expr
	err      error
}

// resolve picks the function that a call, operator or cast stands for. The receiver's type may be nil.
func (b *Binder) resolve(expr ast.Expr, receiver *cqltype.Type) resolvedCall {
	key := callKey{expr: expr}
	if receiver != nil {
		key.receiver = receiver.String()
	}
	call, known := b.calls[key]
	if known {
		return call
	}
	if call.name, call.args, call.err = b.callOf(expr); call.err == nil {
		args := make([]function.Argument, len(call.args))
		for i, arg := range call.args {
			args[i] = b.Argument(arg)
		}
		call.function, call.err = function.Resolve(function.Call{
			Keyspace: call.name.Keyspace, Name: call.name.Name, Args: args, Receiver: receiver, Table: b.Table,
		})
	}
	if b.calls == nil {
		b.calls = map[callKey]resolvedCall{}
	}
	b.calls[key] = call
	return call
}

func (b *Binder) callOf(expr ast.Expr) (ast.Name, []ast.Expr, error) {
	switch expr := expr.(type) {
	case *ast.Call:
		return expr.Name, expr.Args, nil
	case *ast.Arithmetic:
		return ast.Name{Name: function.OperatorName(expr.Op)}, []ast.Expr{expr.Left, expr.Right}, nil
	case *ast.Negation:
		return ast.Name{Name: function.Negate}, []ast.Expr{expr.Operand}, nil
	case *ast.Cast:
		target, err := b.Scope.ResolveType(expr.Type, b.Table.Keyspace)
		if err != nil {
			return ast.Name{}, nil, err
		}
		return ast.Name{Name: function.CastName(target)}, []ast.Expr{expr.Operand}, nil
	}
	return ast.Name{}, nil, cqlerr.Invalidf("Expected a value, but got %s", expr)
}

func (b *Binder) bindCall(bound *Term, expr ast.Expr, to Receiver) error {
	call := b.resolve(expr, to.Type)
	called := call.function
	switch {
	case call.err != nil:
		return call.err
	case called == nil:
		return cqlerr.Invalidf("Unknown function %s called", call.name)
	case called.IsAggregate():
		return cqlerr.Invalidf("Aggregation function are not supported in the where clause")
	}
	if err := called.CheckResult(to.Name, to.Type); err != nil {
		return err
	}
	args, err := b.bindAll(call.args, func(i int) Receiver { return Receiver{Name: called.ParamName(i), Type: called.Params[i]} })
	if err != nil {
		return err
	}
	return bound.derive(args, called.IsPure(), func(req *statement.Request) ([]byte, bool, error) {
		value, err := invoke(called, args, req)
		if err == nil {
			// A result may go to another type with the same encoding, but not every value of it fits.
			value, err = to.Type.Normalize(value)
		}
		return value, false, err
	})
}

func invoke(called *function.Function, args []*Term, req *statement.Request) ([]byte, error) {
	values := make([][]byte, len(args))
	for i, arg := range args {
		value, unset, err := arg.Eval(req)
		if err != nil {
			return nil, err
		}
		if unset {
			return nil, cqlerr.Invalidf("Invalid unset value for argument in call to function %s", called.Name)
		}
		values[i] = value
	}
	return called.Call(values)
}
