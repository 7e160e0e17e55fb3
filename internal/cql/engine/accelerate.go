package engine

import (
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/query"
	"github.com/mantodb/manto/internal/cql/statement"
)

// Accelerator returns a statement that answers as a SELECT does, perhaps sooner. It must not wait.
type Accelerator func(*query.Select, statement.Scope) statement.Statement

// SetAccelerator must be called before the engine is in use.
func (e *Engine) SetAccelerator(accelerator Accelerator) { e.accelerator = accelerator }

func (e *Engine) planSelect(tree *ast.Select, scope statement.Scope) (statement.Statement, error) {
	planned, err := query.Plan(tree, scope, e.hot)
	if err == nil && e.accelerator != nil && !scope.Strict {
		return e.accelerator(planned, scope), nil
	}
	return planned, err
}
