package parser

import (
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cqltype"
)

func isNativeType(token Token) bool {
	return token.Kind == Word && cqltype.Scalar(token.Value()) != nil
}

func (p *parser) nativeType() *ast.Type {
	return &ast.Type{Kind: ast.NativeType, Name: ast.Name{Name: p.advance().Value()}}
}

func (p *parser) cqlType() *ast.Type {
	p.descend()
	defer func() { p.depth-- }()
	var parsed *ast.Type
	switch {
	case p.token.Kind == String:
		return &ast.Type{Kind: ast.CustomType, Name: ast.Name{Name: p.advance().Value()}}
	case isNativeType(p.token) && !p.peek().Is("."):
		return p.nativeType()
	case p.acceptPair("frozen", "<"):
		parsed = p.cqlType()
		if parsed.Kind == ast.NativeType || parsed.Kind == ast.CustomType {
			p.refuse("frozen<> is only allowed on collections, tuples, and user-defined types (got %s)", parsed)
		}
		parsed.Frozen = true
	case p.acceptPair("list", "<"):
		parsed = &ast.Type{Kind: ast.ListType, Elems: []*ast.Type{p.cqlType()}}
	case p.token.Is("set") && p.accept("set", "<"):
		parsed = &ast.Type{Kind: ast.SetType, Elems: []*ast.Type{p.cqlType()}}
	case p.acceptPair("map", "<"):
		key := p.cqlType()
		p.expect(",")
		parsed = &ast.Type{Kind: ast.MapType, Elems: []*ast.Type{key, p.cqlType()}}
	case p.acceptPair("tuple", "<"):
		parsed = &ast.Type{Kind: ast.TupleType, Elems: separated(p, ",", (*parser).cqlType)}
	case p.acceptPair("vector", "<"):
		parsed = &ast.Type{Kind: ast.VectorType, Elems: []*ast.Type{p.cqlType()}}
		p.expect(",")
		parsed.Dimension = int(p.integer(32))
	case isName(p.token):
		return &ast.Type{Kind: ast.UserType, Name: p.typeName()}
	default:
		p.noAlternative(aType)
	}
	p.expect(">")
	return parsed
}

// integer parses an integer that fits in so many bits.
func (p *parser) integer(bits int) int64 {
	token := p.token
	number, err := strconv.ParseInt(p.value(Integer), 10, bits)
	if err != nil {
		p.failAt(token, "integer out of range", "It must fit in %d bits.", bits)
	}
	return number
}

// typeName parses the name of a user type.
func (p *parser) typeName() (name ast.Name) {
	if p.peek().Is(".") {
		name.Keyspace = p.name()
		p.advance()
	}
	if isNativeType(p.token) || isSelectorKeyword(p.token) || p.token.Is("count") {
		p.failAt(p.token, "no viable alternative at input '"+p.token.Text+"'", "A user type can have this name only in double quotes.")
	}
	switch p.token.Text {
	case "byte", "complex", "enum", "interval", "macaddr", "bitstring":
		p.refuse("Invalid (reserved) user type name %s", p.token.Text)
	}
	name.Name = p.name()
	return name
}

// skipType returns the token after what looks like a type, and false if none starts at the given token.
func (p *parser) skipType(token Token) (Token, bool) {
	next := p.after(token)
	switch {
	case token.Kind == String:
		return next, strings.Contains(token.Text, "Type")
	case token.Kind != Word && token.Kind != QuotedName:
		return next, false
	case next.Is("."):
		return p.after(p.after(next)), true
	case !next.Is("<"):
		return next, isName(token)
	}
	for open := 0; ; next = p.after(next) {
		switch {
		case next.Is("<"):
			open++
		case next.Is(">"):
			if open--; open == 0 {
				return p.after(next), true
			}
		case next.Kind == End || next.Is("(") || next.Is(")"):
			return next, false
		}
	}
}
