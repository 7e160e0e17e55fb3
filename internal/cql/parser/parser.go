// Package parser turns CQL text into syntax trees. It accepts the grammar of Cassandra 5.0.
//
// Parsing takes time and memory in proportion to the text. Trees share the text's memory. Every error is a
// *cqlerr.Error that opens as Cassandra's does, then shows the place and what could have stood there.
package parser

import (
	"sync"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

// MaxNesting bounds the depth of brackets, types and chains of operators, and so the recursion of all who walk a tree.
const MaxNesting = 200

// MaxMarkers is how many values the protocol can bind to a statement.
const MaxMarkers = 1<<16 - 1

// Parse parses one statement, which may end in semicolons.
func Parse(text string) (ast.Statement, error) {
	return parse(text, func(p *parser) ast.Statement {
		statement := p.statement()
		for p.token.Is(";") {
			p.advance()
		}
		if p.markers > MaxMarkers {
			panic(cqlerr.New(cqlerr.Invalid, "Too many markers(?). %d markers exceed the allowed maximum of %d", p.markers, MaxMarkers))
		}
		return statement
	})
}

// Term parses a lone term.
func Term(text string) (ast.Expr, error) { return parse(text, (*parser).term) }

// Type parses a lone type.
func Type(text string) (*ast.Type, error) { return parse(text, (*parser).cqlType) }

// Where parses the relations of a WHERE clause, without the keyword.
func Where(text string) ([]ast.Relation, error) { return parse(text, (*parser).relations) }

// parser descends recursively. A rule that fails panics with a *cqlerr.Error, which parse recovers.
type parser struct {
	text  string
	token Token
	// tried lists what would have been accepted in place of token.
	tried   []string
	depth   int
	markers int
	// inAssignment is set within the right side of SET c = ...
	inAssignment bool
	// literals is allocated in blocks, since a statement tends to have many.
	literals []ast.Literal
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func parse[T any](text string, rule func(*parser) T) (tree T, err error) {
	p := parsers.Get().(*parser)
	p.text, p.token = text, scan(text, 0)
	defer func() {
		*p = parser{tried: p.tried[:0]}
		parsers.Put(p)
		switch failure := recover().(type) {
		case nil:
		case *cqlerr.Error:
			err = failure
		default:
			panic(failure)
		}
	}()
	parsed := rule(p)
	if p.token.Kind != End {
		p.mismatch("EOF")
	}
	return parsed, nil
}

// after returns the token that follows another.
func (p *parser) after(token Token) Token { return scan(p.text, token.Offset+len(token.Text)) }

func (p *parser) peek() Token { return p.after(p.token) }

// advance moves on by one token and returns the one that it leaves.
func (p *parser) advance() Token {
	token := p.token
	p.token, p.tried = p.peek(), p.tried[:0]
	return token
}

// accept consumes a keyword or symbol if it is next. Those given after it must then follow.
func (p *parser) accept(first string, rest ...string) bool {
	if !p.token.Is(first) {
		p.tried = append(p.tried, first)
		return false
	}
	p.advance()
	p.expect(rest...)
	return true
}

func (p *parser) expect(texts ...string) {
	for _, text := range texts {
		if !p.token.Is(text) {
			p.tried = append(p.tried, text)
			p.mismatch(grammarName(text))
		}
		p.advance()
	}
}

// acceptPair consumes two tokens only if both are next. It serves where the first may also be a name.
func (p *parser) acceptPair(first, second string) bool {
	return p.token.Is(first) && p.peek().Is(second) && p.accept(first, second)
}

func (p *parser) acceptTable() bool {
	return p.accept("table") || p.token.Is("columnfamily") && p.accept("columnfamily")
}
func (p *parser) acceptKeyspace() bool {
	return p.accept("keyspace") || p.token.Is("schema") && p.accept("schema")
}
func (p *parser) ifExists() bool    { return p.accept("if", "exists") }
func (p *parser) ifNotExists() bool { return p.accept("if", "not", "exists") }

// value consumes a token of the given kind.
func (p *parser) value(kind TokenKind) string {
	if p.token.Kind != kind {
		p.mismatch(map[TokenKind]string{String: "STRING_LITERAL", Integer: "INTEGER", Word: "IDENT"}[kind])
	}
	return p.advance().Value()
}

// descend counts one level of nesting. The caller restores depth.
func (p *parser) descend() {
	if p.depth++; p.depth > MaxNesting {
		p.failAt(p.token, "statement is nested too deeply", "The limit is %d levels of brackets and operators.", MaxNesting)
	}
}

// separated parses one or more items.
func separated[T any](p *parser, separator string, item func(*parser) T) []T {
	items := append(make([]T, 0, 2), item(p))
	for p.accept(separator) {
		items = append(items, item(p))
	}
	return items
}

// enclosed parses one or more items in parentheses.
func enclosed[T any](p *parser, item func(*parser) T) []T {
	p.expect("(")
	items := separated(p, ",", item)
	p.expect(")")
	return items
}

// until parses any number of items and the bracket that closes them.
func until[T any](p *parser, closing string, item func(*parser) T) []T {
	if p.accept(closing) {
		return nil
	}
	items := separated(p, ",", item)
	p.expect(closing)
	return items
}

// nameOf returns the name that a token spells, or "" if it cannot be one.
func nameOf(token Token) string {
	if token.Kind != Word && token.Kind != QuotedName {
		return ""
	}
	name := token.Value()
	if token.Kind == Word && (cqltype.IsReserved(name) || name == "true" || name == "false") {
		return ""
	}
	return name
}

func isName(token Token) bool { return nameOf(token) != "" }

func (p *parser) name() string {
	name := nameOf(p.token)
	if name == "" {
		p.noAlternative(aName)
	}
	p.advance()
	return name
}

// column parses a name that may be empty, as columns made by Thrift could be.
func (p *parser) column() string {
	if p.token.Text == `""` {
		return p.advance().Value()
	}
	return p.name()
}

// objectName parses the name of a keyspace, table, index or role, as kind says.
func (p *parser) objectName(kind string) string {
	if p.token.Is("?") {
		p.refuse("Bind variables cannot be used for %s names", kind)
	}
	return p.name()
}

func (p *parser) qualifiedName(kind string) ast.Name {
	if p.token.Is("?") && p.peek().Is(".") {
		kind = "keyspace"
	}
	first := p.objectName(kind)
	if !p.token.Is(".") {
		return ast.Name{Name: first}
	}
	p.advance()
	return ast.Name{Keyspace: first, Name: p.objectName(kind)}
}

func (p *parser) tableName() ast.Name { return p.qualifiedName("table") }

func (p *parser) statement() ast.Statement {
	if p.accept("select") {
		return p.selectStatement()
	}
	if modification := p.modification(); modification != nil {
		return modification
	}
	switch {
	case p.accept("begin"):
		return p.batch()
	case p.accept("use"):
		return &ast.Use{Keyspace: p.objectName("keyspace")}
	case p.accept("truncate"):
		p.acceptTable()
		return &ast.Truncate{Table: p.tableName()}
	case p.accept("create"):
		return p.create()
	case p.accept("alter"):
		return p.alter()
	case p.accept("drop"):
		return p.drop()
	case p.accept("describe") || p.accept("desc"):
		return p.describe()
	case p.accept("grant"):
		return p.grant(false, "to")
	case p.accept("revoke"):
		return p.grant(true, "from")
	case p.accept("list"):
		return p.list()
	case p.acceptPair("add", "identity"):
		return p.addIdentity()
	}
	p.noAlternative()
	return nil
}
