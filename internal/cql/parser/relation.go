package parser

import (
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
)

func (p *parser) relations() []ast.Relation {
	return separated(p, "and", func(p *parser) ast.Relation {
		if !strings.HasPrefix(p.text[p.token.Offset:], "expr(") {
			return p.relation()
		}
		p.expect("expr", "(")
		relation := ast.Relation{Kind: ast.IndexExpression, Index: ast.Name{Name: p.objectName("index")}}
		p.expect(",")
		relation.Value = p.term()
		p.expect(")")
		return relation
	})
}

func (p *parser) relation() (r ast.Relation) {
	switch {
	case p.token.Is("token") && p.accept("token"):
		return ast.Relation{Kind: ast.TokenRelation, Columns: enclosed(p, (*parser).column), Op: p.comparison(), Value: p.term()}
	case !p.token.Is("("):
		return p.columnRelation()
	}
	if third := p.after(p.peek()); third.Is(",") || third.Is(")") {
		return p.tupleRelation()
	}
	p.descend()
	p.advance()
	r = p.relation()
	p.expect(")")
	p.depth--
	return r
}

func (p *parser) columnRelation() ast.Relation {
	r := ast.Relation{Columns: []string{p.column()}}
	switch {
	case p.token.Is("["):
		r.Key, r.Op, r.Value = p.subscript(), p.comparison(), p.term()
	case p.accept("like"):
		r.Op, r.Value = ast.Like, p.term()
	case p.accept("is", "not", "null"):
		r.Op, r.Value = ast.IsNot, &ast.Null{}
	default:
		r.Op, r.Value, r.Values = p.predicate(true)
	}
	return r
}

func (p *parser) subscript() ast.Expr {
	p.expect("[")
	key := p.term()
	p.expect("]")
	return key
}

// predicate parses an operator and its right side, as relations and conditions share them.
func (p *parser) predicate(allowContains bool) (op ast.Operator, value ast.Expr, values []ast.Expr) {
	switch {
	case p.accept("in"):
		if marker := p.marker(); marker != nil {
			return ast.In, marker, nil
		}
		p.openList()
		return ast.In, nil, until(p, ")", (*parser).term)
	case !allowContains || !p.accept("contains"):
		op = p.comparison()
	case p.accept("key"):
		op = ast.ContainsKey
	default:
		op = ast.Contains
	}
	return op, p.term(), nil
}

func (p *parser) openList() {
	if !p.accept("(") {
		p.noAlternative(aMarker)
	}
}

func (p *parser) comparison() ast.Operator {
	for op := ast.Equal; op <= ast.NotEqual; op++ {
		if p.accept(op.String()) {
			return op
		}
	}
	p.noAlternative()
	return 0
}

func (p *parser) tupleRelation() ast.Relation {
	r := ast.Relation{Kind: ast.TupleRelation, Op: ast.In, Columns: enclosed(p, (*parser).column)}
	if !p.accept("in") {
		r.Op, r.Value = p.comparison(), p.tupleOrMarker()
		return r
	}
	if r.Value = p.marker(); r.Value != nil {
		return r
	}
	p.openList()
	markers := startsMarker(p.token)
	r.Values = until(p, ")", func(p *parser) ast.Expr {
		if startsMarker(p.token) != markers {
			p.failAt(p.token, "no viable alternative at input '"+shown(p.token)+"'", "The list takes either tuples or markers, not both.")
		}
		return p.tupleOrMarker()
	})
	return r
}

func (p *parser) tupleOrMarker() ast.Expr {
	if marker := p.marker(); marker != nil {
		return marker
	}
	if !p.token.Is("(") {
		p.noAlternative("a tuple", aMarker)
	}
	return p.tuple()
}
