// Package pgddl respells CREATE TABLE and ALTER TABLE from Postgres's SQL into CQL.
package pgddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Respell returns "" for a statement that needs no change.
func Respell(tokens sqltext.Tokens) string { return cmp.Or(respellTable(tokens), respellAlter(tokens)) }

// respellTable turns a CREATE TABLE with Postgres's type names into CQL. It returns "" for any other statement.
func respellTable(tokens sqltext.Tokens) string {
	at := tokens.Index("(")
	if !tokens.HasPrefix("create", "table") || at < 0 || tokens.Index("engine") >= 0 {
		return ""
	}
	definitions := tokens[at].Inner.Split(",")
	var key sqltext.Tokens
	for i, definition := range definitions {
		if definition.At(0).Is("constraint") && definition.At(2).Is("primary") {
			definitions[i] = definition[2:]
		}
		if definitions[i].HasPrefix("primary", "key") {
			key = definitions[i][2:]
		}
	}
	var respelled sqltext.Tokens
	for i, definition := range definitions {
		if i > 0 {
			respelled = append(respelled, sqltext.Raw(","))
		}
		respelled = append(respelled, respellColumn(definition, key)...)
	}
	return slices.Concat(tokens[:at], sqltext.Tokens{sqltext.Parenthesized(respelled)}, tokens[at+1:]).String()
}

// respellColumn drops NOT NULL only from a key column, where it holds anyway.
func respellColumn(definition, key sqltext.Tokens) sqltext.Tokens {
	c := definition.Cursor()
	name := c.Next()
	written := c.Rest
	typeName := c.TypeName()
	natural := pgvalue.Natural(pgvalue.Lookup(typeName))
	if typeName == "name" {
		natural = nil // More likely a user type.
	}
	if written = written[:len(written)-len(c.Rest)]; natural != nil && (len(written) > 1 || cqltype.Scalar(typeName) == nil) {
		written = sqltext.Tokens{sqltext.Raw(sqltype.ToCQL(natural).String())}
	}
	if c.Rest.Index("primary") >= 0 || key.Any(func(t sqltext.Token) bool { return t.IsName() && t.Value() == name.Value() }) {
		c.Accept("not", "null")
	}
	return slices.Concat(sqltext.Tokens{name}, written, c.Rest)
}

// respellAlter turns Postgres's ALTER TABLE ... ADD, DROP or RENAME COLUMN into CQL. It returns "" for any other statement.
func respellAlter(tokens sqltext.Tokens) string {
	c := tokens.Cursor()
	if !c.Accept("alter", "table") {
		return ""
	}
	c.Accept("if", "exists")
	c.Name()
	verb := c.Next()
	head := tokens[:len(tokens)-len(c.Rest)]
	// CQL lets a column be called "column".
	isKeyword := verb.Is("add") && c.Rest.At(2).Kind == sqltext.Word && !c.Rest.At(2).Is("static", "masked") ||
		verb.Is("drop", "rename") && c.Rest.At(1).IsName() && !c.Rest.At(1).Is("using", "to")
	if !isKeyword || !c.Accept("column") {
		return ""
	}
	if verb.Is("add") {
		if c.Accept("if", "not", "exists") {
			head = slices.Concat(head, sqltext.Tokens{sqltext.Raw("IF NOT EXISTS")})
		}
		return slices.Concat(head, respellColumn(c.Rest, nil)).String()
	}
	return slices.Concat(head, c.Rest).String()
}

// ExplainConstraint replaces the syntax error of a table's definition that has one of Postgres's constraints.
func ExplainConstraint(tokens sqltext.Tokens, err error) error {
	at := tokens.Index("(")
	if !cqlerr.Is(err, cqlerr.Syntax) || !tokens.HasPrefix("create", "table") || at < 0 || tokens.Index("engine") >= 0 {
		return err
	}
	for _, word := range []string{"not", "default", "unique", "references", "check", "generated"} {
		if strings.Contains(strings.ToLower(err.Error()), "input '"+word+"'") && tokens[at].Inner.Index(word) >= 0 {
			return cqlerr.Statef("0A000", "a table has no constraint but its primary key, and no defaults: "+
				"leave out NOT NULL on other columns, DEFAULT, UNIQUE, REFERENCES, CHECK and GENERATED")
		}
	}
	return err
}
