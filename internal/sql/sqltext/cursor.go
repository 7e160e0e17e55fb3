package sqltext

import (
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
)

// Name is a relation's name. Schema is empty if it was not qualified.
type Name struct{ Schema, Name string }

// String returns the name for a message.
func (n Name) String() string { return strings.TrimPrefix(n.Schema+"."+n.Name, ".") }

// Quoted returns the name for a statement, in SQL or CQL.
func (n Name) Quoted() string {
	if n.Schema == "" {
		return QuoteName(n.Name)
	}
	return QuoteName(n.Schema) + "." + QuoteName(n.Name)
}

// Cursor reads a list of tokens from left to right. After its first error it reads nothing more, so a parser checks
// once, with Finish.
type Cursor struct {
	Rest Tokens
	err  error
}

// Cursor returns a cursor at the first token.
func (ts Tokens) Cursor() *Cursor { return &Cursor{Rest: ts} }

// Peek returns the next token.
func (c *Cursor) Peek() Token { return c.Rest.At(0) }

// Next returns the next token and moves past it.
func (c *Cursor) Next() Token {
	next := c.Peek()
	c.Rest = c.Rest[min(1, len(c.Rest)):]
	return next
}

// Accept moves past these keywords or symbols if they all come next.
func (c *Cursor) Accept(texts ...string) bool {
	if !c.Rest.HasPrefix(texts...) {
		return false
	}
	c.Rest = c.Rest[len(texts):]
	return true
}

// AcceptAny moves past the next token if it is one of these.
func (c *Cursor) AcceptAny(texts ...string) bool {
	return c.Peek().Is(texts...) && c.Next().Kind != End
}

// Expect is Accept for what must come next.
func (c *Cursor) Expect(texts ...string) {
	if !c.Accept(texts...) {
		c.Fail(strings.ToUpper(strings.Join(texts, " ")))
	}
}

// Fail records a syntax error at the next token.
func (c *Cursor) Fail(expected string) {
	if c.err == nil && len(c.Rest) == 0 {
		c.err = cqlerr.Syntaxf("syntax error at end of input: expected %s", expected)
	} else if c.err == nil {
		c.err = cqlerr.Syntaxf(`syntax error at or near "%.80s": expected %s`, c.Peek().Text, expected)
	}
	c.Rest = nil
}

// Identifier reads one name.
func (c *Cursor) Identifier() string {
	if !c.Peek().IsName() || c.Peek().Text == `""` {
		c.Fail("a name")
	}
	return c.Next().Value()
}

// Name reads a relation's name. There is one database, so a database's name in front of the schema says nothing.
func (c *Cursor) Name() Name {
	name := Name{Name: c.Identifier()}
	for parts := 1; parts < 3 && c.Accept("."); parts++ {
		name = Name{Schema: name.Name, Name: c.Identifier()}
	}
	return name
}

// Group reads parentheses and returns what they hold.
func (c *Cursor) Group() Tokens {
	if !c.Peek().Is("(") {
		c.Fail(`"("`)
	}
	return c.Next().Inner
}

// Each reads a list in parentheses, calling item to read each of its members.
func (c *Cursor) Each(item func(*Cursor)) {
	for _, part := range c.Group().Split(",") {
		inner := part.Cursor()
		if item(inner); inner.Finish() != nil && c.err == nil {
			c.err, c.Rest = inner.err, nil
		}
	}
}

// Identifiers reads a list of names in parentheses.
func (c *Cursor) Identifiers() (names []string) {
	c.Each(func(item *Cursor) { names = append(names, item.Identifier()) })
	return names
}

// Until reads up to the first of these keywords, or to the end.
func (c *Cursor) Until(texts ...string) Tokens {
	length := c.Rest.Index(texts...)
	if length < 0 {
		length = len(c.Rest)
	}
	taken := c.Rest[:length:length]
	c.Rest = c.Rest[length:]
	return taken
}

// Finish returns the first error, or one for tokens that were left unread.
func (c *Cursor) Finish() error {
	if len(c.Rest) > 0 {
		c.Fail("the end of the statement")
	}
	return c.err
}

// TypeName reads a type, and returns its name in lower case without modifiers, such as "character varying[]".
func (c *Cursor) TypeName() string {
	c.Accept("pg_catalog", ".")
	name := c.Identifier()
	if name == "double" && c.Peek().Is("precision") || (name == "character" || name == "char") && c.Peek().Is("varying") {
		name += " " + c.Next().Value()
	}
	c.Accept("(")
	if c.Accept("with", "time", "zone") {
		name += " with time zone"
	} else if c.Accept("without", "time", "zone") {
		name += " without time zone"
	}
	for c.Accept("[") {
		name += "[]"
	}
	return name
}
