package parser

import (
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
)

func (p *parser) term() ast.Expr { return p.arithmetic("+-", (*parser).termProduct) }

func (p *parser) termProduct() ast.Expr { return p.arithmetic("*/%", (*parser).signedTerm) }

// arithmetic parses operands joined by operators of one precedence.
func (p *parser) arithmetic(operators string, operand func(*parser) ast.Expr) ast.Expr {
	depth, left := p.depth, operand(p)
	for p.token.Kind == Symbol && len(p.token.Text) == 1 && strings.Contains(operators, p.token.Text) && !p.atPrependedColumn() {
		p.descend()
		operator := p.advance().Text[0]
		left = &ast.Arithmetic{Op: operator, Left: left, Right: operand(p)}
	}
	p.depth = depth
	return left
}

// atPrependedColumn finds the end of the term in SET c = term + c.
func (p *parser) atPrependedColumn() bool {
	return p.inAssignment && p.token.Is("+") && isName(p.peek()) && !p.startsCall(p.peek())
}

func (p *parser) signedTerm() ast.Expr {
	if p.token.Is("-") {
		p.advance()
		return &ast.Negation{Operand: p.simpleTerm()}
	}
	return p.simpleTerm()
}

func (p *parser) simpleTerm() ast.Expr {
	if atom := p.atom(); atom != nil {
		return atom
	}
	p.descend()
	defer func() { p.depth-- }()
	switch {
	case p.token.Is("["):
		return p.listOf((*parser).term)
	case p.token.Is("{") && isName(p.peek()) && p.after(p.peek()).Is(":"):
		return p.userValue()
	case p.token.Is("{"):
		return p.setOrMap((*parser).term)
	case p.token.Is("(") && p.atTypeHint(p.startsTerm):
		return p.typeHint((*parser).simpleTerm)
	case p.token.Is("("):
		return p.tuple()
	case p.acceptPair("cast", "("):
		return p.cast(p.simpleTerm())
	case p.startsCall(p.token):
		return p.call((*parser).term)
	}
	p.noAlternative(aValue)
	return nil
}

// atom parses a constant, NULL or a marker. It returns nil if none is next.
func (p *parser) atom() ast.Expr {
	if literal := p.literal(); literal != nil {
		return literal
	}
	if p.token.Is("null") {
		p.advance()
		return &ast.Null{}
	}
	return p.marker()
}

var literalKinds = [...]ast.LiteralKind{
	String: ast.String, Integer: ast.Integer, Float: ast.Float, Duration: ast.Duration, UUID: ast.UUID, Hex: ast.Hex,
}

func literalOf(token Token) (ast.Literal, bool) {
	switch {
	case token.Kind == Float && token.Text[0] == '-' && isLetter(token.Text[1]):
		unsigned, _ := literalOf(Token{Kind: Word, Text: token.Text[1:]})
		return ast.Literal{Kind: ast.Float, Text: "-" + unsigned.Text}, true
	case String <= token.Kind && token.Kind <= Hex:
		return ast.Literal{Kind: literalKinds[token.Kind], Text: token.Value()}, true
	case token.Is("true") || token.Is("false"):
		return ast.Literal{Kind: ast.Boolean, Text: token.Text}, true
	case token.Is("nan"):
		return ast.Literal{Kind: ast.Float, Text: "NaN"}, true
	case token.Is("infinity"):
		return ast.Literal{Kind: ast.Float, Text: "Infinity"}, true
	}
	return ast.Literal{}, false
}

// literal returns nil if no constant is next.
func (p *parser) literal() *ast.Literal {
	literal, ok := literalOf(p.token)
	if !ok {
		return nil
	}
	p.advance()
	if len(p.literals) == cap(p.literals) {
		p.literals = make([]ast.Literal, 0, min(4+2*len(p.literals), 256))
	}
	p.literals = append(p.literals, literal)
	return &p.literals[len(p.literals)-1]
}

// marker returns nil if no marker is next.
func (p *parser) marker() ast.Expr {
	if !startsMarker(p.token) {
		return nil
	}
	marker := &ast.Marker{Index: p.markers}
	p.markers++
	if p.advance().Is(":") {
		marker.Name = p.name()
	}
	return marker
}

func startsMarker(token Token) bool { return token.Is("?") || token.Is(":") }

// markerOr parses a marker or a constant of one kind.
func (p *parser) markerOr(kind TokenKind, wanted string) ast.Expr {
	if p.token.Kind != kind && !startsMarker(p.token) {
		p.noAlternative(wanted, aMarker)
	}
	return p.atom()
}

func (p *parser) integerOrMarker() ast.Expr { return p.markerOr(Integer, aNumber) }

func (p *parser) tuple() ast.Expr { return &ast.Tuple{Elems: enclosed(p, (*parser).term)} }

func (p *parser) listOf(item func(*parser) ast.Expr) ast.Expr {
	p.expect("[")
	return &ast.List{Elems: until(p, "]", item)}
}

func (p *parser) userValue() ast.Expr {
	value := &ast.UserValue{}
	p.expect("{")
	value.Values = until(p, "}", func(p *parser) ast.Expr {
		value.Fields = append(value.Fields, p.name())
		p.expect(":")
		return p.term()
	})
	return value
}

func (p *parser) setOrMap(item func(*parser) ast.Expr) ast.Expr {
	p.expect("{")
	if p.accept("}") {
		return &ast.Set{}
	}
	keys := []ast.Expr{item(p)}
	if !p.accept(":") {
		for p.accept(",") {
			keys = append(keys, item(p))
		}
		p.expect("}")
		return &ast.Set{Elems: keys}
	}
	values := []ast.Expr{item(p)}
	for p.accept(",") {
		keys = append(keys, item(p))
		p.expect(":")
		values = append(values, item(p))
	}
	p.expect("}")
	return &ast.Map{Keys: keys, Values: values}
}

// atTypeHint tells (type) operand from a tuple, by looking ahead from the opening parenthesis.
func (p *parser) atTypeHint(startsOperand func(Token) bool) bool {
	next, ok := p.skipType(p.peek())
	return ok && next.Is(")") && startsOperand(p.after(next))
}

func (p *parser) typeHint(operand func(*parser) ast.Expr) ast.Expr {
	p.expect("(")
	hinted := p.cqlType()
	p.expect(")")
	return &ast.TypeHint{Type: hinted, Operand: operand(p)}
}

func (p *parser) startsTerm(token Token) bool {
	_, isLiteral := literalOf(token)
	return isLiteral || startsMarker(token) || token.Is("null") || token.Is("(") || token.Is("[") || token.Is("{") ||
		p.startsCall(token)
}

// cast parses the rest of CAST(operand AS type).
func (p *parser) cast(operand ast.Expr) ast.Expr {
	p.expect("as")
	if !isNativeType(p.token) {
		p.noAlternative("a native type")
	}
	cast := &ast.Cast{Operand: operand, Type: p.nativeType()}
	p.expect(")")
	return cast
}

// startsCall reports whether f( or keyspace.f( starts at the token.
func (p *parser) startsCall(token Token) bool {
	if token.Kind != Word && token.Kind != QuotedName {
		return false
	}
	next := p.after(token)
	if next.Is(".") {
		next = p.after(p.after(next))
	}
	return next.Is("(") && (token.Is("token") || isName(token))
}

func (p *parser) call(argument func(*parser) ast.Expr) ast.Expr {
	name := p.functionName()
	p.expect("(")
	return &ast.Call{Name: name, Args: until(p, ")", argument)}
}

func (p *parser) functionName() (name ast.Name) {
	if p.peek().Is(".") {
		name.Keyspace = p.objectName("keyspace")
		p.advance()
	}
	switch {
	case p.token.Is("token"):
		name.Name = p.advance().Value()
	case p.token.Is("key") || isSelectorKeyword(p.token):
		p.advance()
		p.noAlternative()
	default:
		name.Name = p.name()
	}
	return name
}

// isSelectorKeyword reports whether the token is a word that can name a column, but no function or type.
func isSelectorKeyword(token Token) bool {
	return isCellProperty(token) || token.Is("cast") || token.Is("json") || token.Is("distinct")
}
