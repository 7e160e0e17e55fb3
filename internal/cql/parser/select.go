package parser

import "github.com/mantodb/manto/internal/cql/ast"

func (p *parser) selectStatement() *ast.Select {
	s := &ast.Select{}
	s.JSON = p.selectModifier("json")
	s.Distinct = p.selectModifier("distinct")
	s.Selectors = p.selectors()
	p.expect("from")
	s.Table = p.tableName()
	if p.accept("where") {
		s.Where = p.relations()
	}
	if p.accept("group", "by") {
		s.GroupBy = separated(p, ",", (*parser).selection)
	}
	if p.accept("order", "by") {
		s.OrderBy = separated(p, ",", (*parser).ordering)
	}
	if p.accept("per", "partition", "limit") {
		s.PerPartitionLimit = p.integerOrMarker()
	}
	if p.accept("limit") {
		s.Limit = p.integerOrMarker()
	}
	s.AllowFiltering = p.accept("allow", "filtering")
	return s
}

// selectModifier consumes JSON or DISTINCT, unless the word is a column's name.
func (p *parser) selectModifier(word string) bool {
	if !p.token.Is(word) {
		return false
	}
	next := p.peek()
	return (p.startsSelection(next) || next.Is("-") || next.Is("*") && p.after(next).Is("from")) && p.accept(word)
}

func (p *parser) startsSelection(token Token) bool {
	if token.Is("as") {
		return !isName(p.after(token))
	}
	return isName(token) || p.startsTerm(token)
}

func (p *parser) selectors() []ast.Selector {
	if p.accept("*") {
		return nil
	}
	return separated(p, ",", func(p *parser) ast.Selector {
		selector := ast.Selector{Expr: p.selection()}
		if p.accept("as") {
			selector.Alias = p.name()
		}
		return selector
	})
}

func (p *parser) selection() ast.Expr { return p.arithmetic("+-", (*parser).selectionProduct) }

func (p *parser) selectionProduct() ast.Expr { return p.arithmetic("*/%", (*parser).signedSelection) }

func (p *parser) signedSelection() ast.Expr {
	if !p.token.Is("-") {
		return p.parts(p.simpleSelection())
	}
	p.descend()
	defer func() { p.depth-- }()
	p.advance()
	return &ast.Negation{Operand: p.signedSelection()}
}

func (p *parser) simpleSelection() ast.Expr {
	if atom := p.atom(); atom != nil {
		return atom
	}
	p.descend()
	defer func() { p.depth-- }()
	switch {
	case p.token.Is("["):
		return p.listOf((*parser).selection)
	case p.token.Is("{"):
		return p.setOrMap((*parser).selection)
	case p.token.Is("(") && p.atTypeHint(p.startsSelection):
		return p.typeHint((*parser).simpleSelection)
	case p.token.Is("("):
		return &ast.Tuple{Elems: enclosed(p, (*parser).selection)}
	case p.startsCall(p.token):
		return p.selectionCall()
	}
	return p.selectedColumn()
}

func (p *parser) selectedColumn() *ast.Column {
	quoted := p.token.Kind == QuotedName
	return &ast.Column{Name: p.name(), Quoted: quoted}
}

func isCellProperty(token Token) bool {
	return token.Is("writetime") || token.Is("maxwritetime") || token.Is("ttl")
}

func (p *parser) selectionCall() ast.Expr {
	switch next := p.peek(); {
	case p.acceptPair("cast", "("):
		return p.cast(p.selection())
	case p.token.Is("count") && p.after(next).Is("*"):
		p.expect("count", "(", "*", ")")
		return &ast.CountRows{}
	case isCellProperty(p.token) && next.Is("("):
		property := &ast.CellProperty{Function: p.advance().Value()}
		p.advance()
		property.Column = p.selectedColumn()
		property.Of = p.parts(property.Column)
		p.expect(")")
		return property
	}
	return p.call((*parser).selection)
}

// parts parses any fields, elements and slices that are taken from a value.
func (p *parser) parts(of ast.Expr) ast.Expr {
	depth := p.depth
	for p.token.Is(".") || p.token.Is("[") {
		p.descend()
		if p.advance().Is(".") {
			of = &ast.Field{Of: of, Name: p.name()}
		} else {
			of = p.elementOrSlice(of)
			p.expect("]")
		}
	}
	p.depth = depth
	return of
}

func (p *parser) elementOrSlice(of ast.Expr) ast.Expr {
	if p.accept("..") {
		return &ast.Slice{Of: of, To: p.term()}
	}
	from := p.term()
	switch {
	case !p.accept(".."):
		return &ast.Element{Of: of, Key: from}
	case p.token.Is("]"):
		return &ast.Slice{Of: of, From: from}
	}
	return &ast.Slice{Of: of, From: from, To: p.term()}
}

func (p *parser) ordering() ast.Ordering {
	ordering := ast.Ordering{Column: p.column()}
	if p.accept("ann", "of") {
		ordering.Nearest = p.term()
	}
	ordering.Descending = !p.accept("asc") && p.accept("desc")
	return ordering
}
