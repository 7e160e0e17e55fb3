package ddl

import (
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/function"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
)

// mask resolves a masking function for a column and evaluates its arguments. It returns nil if there is no mask.
func (e *edit) mask(table *schema.Table, column *schema.Column, written *ast.Mask) (*schema.Mask, error) {
	if written == nil {
		return nil, nil
	}
	binder := term.NewBinder(e.scope, table)
	args := []function.Argument{function.Typed(column.Type)}
	for _, arg := range written.Args {
		args = append(args, binder.Argument(arg))
	}
	found, err := function.Resolve(function.Call{
		Keyspace: written.Function.Keyspace, Name: written.Function.Name, Args: args, Receiver: column.Type, Table: table,
	})
	shown := &ast.Call{Name: written.Function, Args: written.Args}
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, cqlerr.Invalidf("Unable to find masking function for %s, no declared function matches the signature %s%s",
			column.Name, shown, cqlerr.Suggest(written.Function.Name, function.Names()))
	case found.IsAggregate():
		return nil, cqlerr.Invalidf("Aggregate function %s cannot be used for masking table columns", shown)
	case !found.IsMask():
		return nil, cqlerr.Invalidf("Not-masking function %s cannot be used for masking table columns", shown)
	case !found.Returns.Freeze().Equal(column.Type.Freeze()):
		return nil, cqlerr.Invalidf("Masking function %s return type is %s. This is different to the type of the masked column %s "+
			"of type %s. Masking functions can only be attached to table columns if they return the same data type as the "+
			"masked column.", shown, found.Returns, column.Name, column.Type)
	}
	mask := &schema.Mask{Function: found.Name}
	for i, arg := range written.Args {
		bound, err := binder.Bind(arg, term.Receiver{Name: found.ParamName(i + 1), Type: found.Params[i+1]})
		if err != nil {
			return nil, err
		}
		value, isConstant := bound.Constant()
		if !isConstant {
			return nil, cqlerr.Invalidf("The arguments of masking function %s must be constants", shown)
		}
		mask.ArgTypes, mask.Args = append(mask.ArgTypes, found.Params[i+1]), append(mask.Args, value)
	}
	return mask, nil
}
