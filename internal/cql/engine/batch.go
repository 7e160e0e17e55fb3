package engine

import (
	"context"
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/modify"
	"github.com/mantodb/manto/internal/cql/statement"
)

// ExecuteBatch runs plans as one batch. Their requests differ only in their values.
func (e *Engine) ExecuteBatch(ctx context.Context, kind ast.BatchKind, plans []*Plan, requests []statement.Request, out *statement.Result) error {
	if len(plans) == 0 {
		return nil
	}
	batch := &gathered{kind: kind, requests: requests}
	for i, plan := range plans {
		if err := checkValues(plan.Signature, &requests[i]); err != nil {
			return err
		}
		batch.statements = append(batch.statements, plan.Statement)
		for _, need := range plan.Signature.Needs {
			if !slices.Contains(batch.signature.Needs, need) {
				batch.signature.Needs = append(batch.signature.Needs, need)
			}
		}
	}
	shared := requests[0]
	shared.Values, shared.Unset = nil, nil
	// The query log knows a batch by its first statement.
	plan := &Plan{Text: "BEGIN BATCH " + plans[0].Text + " ...", Tree: &ast.Batch{}, Statement: batch, Signature: &batch.signature}
	return e.Execute(ctx, plan, &shared, out)
}

// gathered is a batch that a client has put together from separate statements.
type gathered struct {
	kind       ast.BatchKind
	statements []statement.Statement
	requests   []statement.Request
	signature  statement.Signature
}

func (g *gathered) Signature() *statement.Signature { return &g.signature }

func (g *gathered) Execute(ctx context.Context, shared *statement.Request, out *statement.Result) error {
	requests := make([]*statement.Request, len(g.requests))
	for i := range requests {
		own := &g.requests[i]
		values, unset := own.Values, own.Unset
		*own = *shared
		own.Values, own.Unset, requests[i] = values, unset, own
	}
	return modify.ExecuteBatch(ctx, g.kind, g.statements, requests, out)
}
