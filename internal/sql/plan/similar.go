package plan

import (
	"encoding/json"
	"regexp"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/tree"
)

// similarKey marks a SIMILAR TO until its pattern has been rewritten.
const similarKey = "similar_to"

// markSimilarTo tells the operator from the function that DuckDB parses it to: only the operator is written after its first operand.
// It needs the tree as it was parsed.
func markSimilarTo(n tree.Node) bool {
	location := func(n tree.Node) int64 {
		number, _ := n["query_location"].(json.Number)
		offset, _ := number.Int64()
		return offset
	}
	if n.Text("function_name") == "regexp_full_match" && len(n.Arguments()) == 2 && location(n.Arguments()[0]) < location(n) {
		n[similarKey] = true
	}
	return true
}

// similarPart matches an escape, a bracket expression, or a character that means one thing in SIMILAR TO and another in a regexp.
var similarPart = regexp.MustCompile(`(?s)\\.|\[\^?\]?(\[:\w+:\]|[^\]])*\]|[%_.^$]`)

// rewriteSimilarTo gives the pattern SQL's wildcards. DuckDB would take it for a plain regular expression.
func rewriteSimilarTo(n tree.Node) error {
	delete(n, similarKey)
	pattern := n.Arguments()[1]
	kind, text := pattern.Literal()
	if kind == "NULL_LITERAL" || pattern.Class() == "PARAMETER" {
		return nil
	} else if kind != "STRING" {
		return cqlerr.Statef("0A000", "the pattern of SIMILAR TO must be a literal or a marker: use ~ with a regular expression")
	}
	pattern.Replace(tree.String("(?s)" + similarPart.ReplaceAllStringFunc(text, func(part string) string {
		switch part {
		case "%":
			return ".*"
		case "_":
			return "."
		case ".", "^", "$":
			return `\` + part
		}
		return part
	})))
	return nil
}
