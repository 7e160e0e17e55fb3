package parser

import "github.com/mantodb/manto/internal/cql/ast"

// These statements are parsed only to tell a user that the feature is missing, rather than that the syntax is wrong.
const (
	functions  = "User-defined functions"
	aggregates = "User-defined aggregates"
	triggers   = "Triggers"
	identities = "Certificate identities"
)

func (p *parser) createUnsupported() ast.Statement {
	replace := p.accept("or", "replace")
	switch {
	case p.accept("function"):
		p.createFunction()
		return &ast.Unsupported{Feature: functions}
	case p.accept("aggregate"):
		p.createAggregate()
		return &ast.Unsupported{Feature: aggregates}
	case replace || !p.accept("trigger"):
		p.noAlternative()
	}
	p.ifNotExists()
	p.triggerName()
	p.expect("using")
	p.value(String)
	return &ast.Unsupported{Feature: triggers}
}

func (p *parser) createFunction() {
	p.ifNotExists()
	p.functionName()
	p.expect("(")
	until(p, ")", (*parser).field)
	if !p.accept("returns", "null") {
		p.expect("called")
	}
	p.expect("on", "null", "input", "returns")
	p.cqlType()
	p.expect("language")
	p.value(Word)
	p.expect("as")
	p.value(String)
}

func (p *parser) createAggregate() {
	p.ifNotExists()
	p.signature()
	p.expect("sfunc")
	p.functionName()
	p.expect("stype")
	p.cqlType()
	if p.accept("finalfunc") {
		p.functionName()
	}
	if p.accept("initcond") {
		p.term()
	}
}

// signature parses a function's name and any argument types.
func (p *parser) signature() ast.Name {
	name := p.functionName()
	if p.accept("(") {
		until(p, ")", (*parser).cqlType)
	}
	return name
}

func (p *parser) triggerName() ast.Name {
	p.name()
	p.expect("on")
	return p.tableName()
}

func (p *parser) addIdentity() ast.Statement {
	p.ifNotExists()
	p.roleName()
	p.expect("to", "role")
	p.roleName()
	return &ast.Unsupported{Feature: identities}
}

func (p *parser) dropUnsupported() ast.Statement {
	s := &ast.Unsupported{}
	switch {
	case p.accept("function"):
		s.Feature, s.DropIfExists = functions, p.ifExists()
		p.signature()
	case p.accept("aggregate"):
		s.Feature, s.DropIfExists = aggregates, p.ifExists()
		p.signature()
	case p.accept("trigger"):
		s.Feature, s.DropIfExists = triggers, p.ifExists()
		p.triggerName()
	case p.accept("identity"):
		s.Feature, s.DropIfExists = identities, p.ifExists()
		p.roleName()
	default:
		p.noAlternative()
	}
	return s
}
