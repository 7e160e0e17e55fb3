package parser

import (
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
)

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

// signature parses a function's name and any argument types, which it returns as written.
func (p *parser) signature() (name ast.Name, types string) {
	name = p.functionName()
	if p.accept("(") {
		types = "(" + strings.Join(until(p, ")", func(p *parser) string { return p.cqlType().String() }), ", ") + ")"
	}
	return name, types
}

func (p *parser) triggerName() (name ast.Name, table string) {
	name.Name = p.name()
	p.expect("on")
	on := p.tableName()
	name.Keyspace = on.Keyspace
	return name, on.Name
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
		s.Feature, s.Dropped, s.IfExists = functions, "Function", p.ifExists()
		s.Name, s.Detail = p.signature()
	case p.accept("aggregate"):
		s.Feature, s.Dropped, s.IfExists = aggregates, "Aggregate", p.ifExists()
		s.Name, s.Detail = p.signature()
	case p.accept("trigger"):
		s.Feature, s.Dropped, s.IfExists = triggers, "Trigger", p.ifExists()
		s.Name, s.Detail = p.triggerName()
	case p.accept("identity"):
		s.Feature, s.Dropped, s.IfExists = identities, "Identity", p.ifExists()
		s.Name.Name = p.roleName()
	default:
		p.noAlternative()
	}
	return s
}
