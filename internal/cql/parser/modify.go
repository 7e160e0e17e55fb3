package parser

import (
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
)

// modification returns nil unless an INSERT, UPDATE or DELETE is next.
func (p *parser) modification() ast.Statement {
	switch {
	case p.accept("insert", "into"):
		return p.insert()
	case p.accept("update"):
		return p.update()
	case p.accept("delete"):
		return p.delete()
	}
	return nil
}

func (p *parser) insert() *ast.Insert {
	s := &ast.Insert{Table: p.tableName()}
	switch {
	case p.token.Is("("):
		s.Columns = enclosed(p, (*parser).column)
		p.expect("values")
		s.Values = enclosed(p, (*parser).term)
	case p.accept("json"):
		s.JSON = p.markerOr(String, aString)
		if p.accept("default") && !p.accept("null") {
			p.expect("unset")
			s.DefaultUnset = true
		}
	default:
		p.noAlternative("a list of columns")
	}
	s.IfNotExists = p.ifNotExists()
	s.Using = p.using()
	return s
}

func (p *parser) using() (using ast.Using) {
	for more := p.accept("using"); more; more = p.accept("and") {
		switch {
		case p.accept("timestamp"):
			using.Timestamp = p.integerOrMarker()
		case p.accept("ttl"):
			using.TTL = p.integerOrMarker()
		default:
			p.noAlternative()
		}
	}
	return using
}

func (p *parser) update() *ast.Update {
	s := &ast.Update{Table: p.tableName(), Using: p.using()}
	p.expect("set")
	s.Set = separated(p, ",", (*parser).assignment)
	p.checkCompatible(s.Set)
	p.expect("where")
	s.Where = p.relations()
	s.If, s.IfExists = p.conditions()
	return s
}

func (p *parser) target() ast.Target {
	target := ast.Target{Column: p.column()}
	switch {
	case p.token.Is("["):
		target.Key = p.subscript()
	case p.token.Is(".") && p.accept("."):
		target.Field = p.name()
	}
	return target
}

func isWholeColumn(target ast.Target) bool { return target.Key == nil && target.Field == "" }

func (p *parser) assignment() ast.Assignment {
	a := ast.Assignment{Target: p.target()}
	switch {
	case !isWholeColumn(a.Target):
		p.expect("=")
		a.Value = p.term()
	case p.accept("="):
		a.Op, a.Value = p.assignedValue(a.Column)
	case p.accept("+="):
		a.Op, a.Value = ast.Add, p.term()
	case p.accept("-="):
		a.Op, a.Value = ast.Subtract, p.term()
	default:
		p.noAlternative()
	}
	return a
}

// assignedValue parses what follows "column =".
func (p *parser) assignedValue(column string) (ast.AssignmentOp, ast.Expr) {
	if isName(p.token) && !p.startsCall(p.token) {
		if next := p.peek(); next.Is("+") || next.Is("-") || next.Kind == Integer {
			return p.change(column)
		}
	}
	p.inAssignment = true
	value := p.term()
	p.inAssignment = false
	if !p.token.Is("+") {
		return ast.Assign, value
	}
	p.advance()
	if p.column() != column {
		p.refuse("Only expressions of the form X = <value> + X are supported.")
	}
	return ast.Prepend, value
}

// change parses c + v, c - v, or c -1, where the sign has become part of the number.
func (p *parser) change(column string) (ast.AssignmentOp, ast.Expr) {
	same := p.column() == column
	if p.token.Kind == Integer {
		if !same {
			sign := "+"
			if strings.HasPrefix(p.token.Text, "-") {
				sign = "-"
			}
			p.refuse("Only expressions of the form X = X %s <value> are supported.", sign)
		}
		return ast.Add, p.literal()
	}
	sign := p.advance().Text
	if !same {
		p.refuse("Only expressions of the form X = X %s<value> are supported.", sign)
	}
	if sign == "-" {
		return ast.Subtract, p.term()
	}
	return ast.Add, p.term()
}

// checkCompatible refuses to set a column or a field and also change it in another way.
func (p *parser) checkCompatible(assignments []ast.Assignment) {
	if len(assignments) == 1 {
		return
	}
	replaced := map[[2]string]bool{} // by column and field; false for one that is only changed
	for _, a := range assignments {
		replaces := a.Op == ast.Assign && isWholeColumn(a.Target)
		column, field := [2]string{a.Column}, [2]string{a.Column, a.Field}
		if was, seen := replaced[column]; was || seen && replaces || replaced[field] {
			p.refuse("Multiple incompatible setting of column %s", a.Column)
		}
		if replaced[column] = replaces; a.Field != "" {
			replaced[field] = true
		}
	}
}

func (p *parser) conditions() (conditions []ast.Condition, ifExists bool) {
	if !p.accept("if") {
		return nil, false
	}
	// A column may be called exists.
	if next := p.peek(); (next.Kind != Symbol || next.Is(";")) && !next.Is("in") && !next.Is("contains") && p.accept("exists") {
		return nil, true
	}
	return separated(p, "and", func(p *parser) ast.Condition {
		c := ast.Condition{Target: p.target()}
		c.Op, c.Value, c.Values = p.predicate(isWholeColumn(c.Target))
		return c
	}), false
}

func (p *parser) delete() *ast.Delete {
	s := &ast.Delete{}
	if !p.accept("from") {
		s.Targets = separated(p, ",", (*parser).target)
		p.expect("from")
	}
	s.Table = p.tableName()
	if p.accept("using", "timestamp") {
		s.Using.Timestamp = p.integerOrMarker()
	}
	p.expect("where")
	s.Where = p.relations()
	s.If, s.IfExists = p.conditions()
	return s
}

func (p *parser) batch() *ast.Batch {
	s := &ast.Batch{}
	switch {
	case p.accept("unlogged"):
		s.Kind = ast.UnloggedBatch
	case p.accept("counter"):
		s.Kind = ast.CounterBatch
	}
	p.expect("batch")
	s.Using = p.using()
	for part := p.modification(); part != nil; part = p.modification() {
		s.Statements = append(s.Statements, part)
		p.accept(";")
	}
	p.expect("apply", "batch")
	return s
}
