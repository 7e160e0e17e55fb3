package engine

import (
	"strings"

	"github.com/mantodb/manto/internal/activity"
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/parser"
)

const (
	kindSchema = "schema"
	// shapeLength is past what the tracker keeps, so a huge statement is not read to its end.
	shapeLength = 4000
)

func (e *Engine) usage(plan *Plan, role string) *activity.Usage {
	usage := plan.usage.Load()
	if !usage.IsCurrent(role) {
		shape := activity.Shape{Role: role, Language: "cql", Kind: kindOf(plan), Text: withoutValues(plan.Text)}
		usage = e.config.Activity.Usage(shape, plan.Signature.Needs)
		plan.usage.Store(usage)
	}
	return usage
}

func kindOf(plan *Plan) string {
	switch plan.Tree.(type) {
	case *ast.Select:
		return "select"
	case *ast.Insert:
		return "insert"
	case *ast.Update:
		return "update"
	case *ast.Delete:
		return "delete"
	case *ast.Batch:
		return "batch"
	case ast.SchemaStatement, *ast.Truncate:
		return kindSchema
	case ast.RoleStatement:
		return "role"
	case nil:
		return "sql"
	}
	return "other"
}

// withoutValues replaces each literal with a question mark, and a list of them with one. Comments go, and so do line breaks.
func withoutValues(text string) string {
	shape, end := make([]byte, 0, min(len(text), shapeLength)), 0
	quotesAreNames := true
	for token := range parser.Tokenize(text) {
		if token.Is("options") || token.Is("settings") {
			quotesAreNames = false // Spark's spelling puts values, and so passwords, in double quotes
		}
		if token.Offset > end && len(shape) > 0 {
			shape = append(shape, ' ')
		}
		isName := token.Kind == parser.QuotedName && quotesAreNames || token.Kind == parser.Word && !token.Is("true") && !token.Is("false")
		if isName || token.Kind == parser.Foreign || token.Kind == parser.Symbol && token.Text != "?" {
			shape = append(shape, token.Text...)
		} else if tail := string(shape[max(0, len(shape)-3):]); strings.HasSuffix(tail, "?,") || tail == "?, " {
			shape = shape[:len(shape)-len(tail)+strings.LastIndex(tail, ",")]
		} else {
			shape = append(shape, '?')
		}
		if end = token.Offset + len(token.Text); len(shape) > shapeLength {
			break
		}
	}
	return string(shape)
}
