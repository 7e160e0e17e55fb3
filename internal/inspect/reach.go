package inspect

import (
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

// Reach says how many partitions a query reads: one, several or all.
type Reach struct {
	Query      string `json:"query"`
	Partitions string `json:"partitions"`
}

// reaches reads only the WHERE clauses, so that it serves CQL and SQL alike.
func reaches(queries, partitionKey []string) (found []Reach, _ error) {
	for _, text := range queries {
		tokens, err := sqltext.Read(text)
		if err != nil {
			return nil, err
		} else if !tokens.HasPrefix("select") || tokens.Index("join", "union", "intersect", "except") >= 0 ||
			tokens.At(tokens.Index("from")+1).Is("(") {
			return nil, cqlerr.Invalidf("Only a SELECT from one table can be checked against a key, and this is none: %s", text)
		}
		c := tokens.Cursor()
		c.Until("where")
		c.Accept("where")
		conditions, reach := c.Until("group", "having", "order", "per", "limit", "allow", ";"), Reach{text, "one"}
		for _, name := range partitionKey {
			if values := valuesOf(name, conditions); values == 0 {
				reach.Partitions = "all"
			} else if values > 1 && reach.Partitions == "one" {
				reach.Partitions = "several"
			}
		}
		found = append(found, reach)
	}
	return found, nil
}

// valuesOf returns to how many values a condition holds a column, with 2 for a list of unknown length, or 0 if it does not.
func valuesOf(column string, condition sqltext.Tokens) (values int) {
	if alternatives := condition.Split("or"); len(alternatives) > 1 {
		if slices.ContainsFunc(alternatives, func(each sqltext.Tokens) bool { return valuesOf(column, each) == 0 }) {
			return 0
		}
		return len(alternatives)
	}
	if parts := condition.Split("and"); len(parts) > 1 {
		for _, part := range parts {
			if n := valuesOf(column, part); n > 0 && (values == 0 || n < values) {
				values = n
			}
		}
		return values
	}
	for condition.At(1).Is(".") {
		condition = condition[2:]
	}
	switch subject, operator := condition.At(0), condition.At(1); {
	case len(condition) == 1 && subject.Is("("):
		return valuesOf(column, subject.Inner)
	case !subject.IsName() || !strings.EqualFold(subject.Value(), column) || !operator.Is("=", "in"):
		return 0
	case operator.Is("=") && !condition.At(2).Is("any"), operator.Is("in") && len(condition.At(2).Inner) == 1:
		return 1
	}
	return 2
}
