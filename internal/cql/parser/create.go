package parser

import (
	"github.com/mantodb/manto/internal/cql/ast"
)

func (p *parser) create() ast.Statement {
	switch {
	case p.acceptKeyspace():
		s := &ast.CreateKeyspace{IfNotExists: p.ifNotExists(), Name: p.objectName("keyspace")}
		p.expect("with")
		s.Properties = p.properties()
		return s
	case p.acceptTable():
		return p.createTable()
	case p.accept("index"):
		return p.createIndex(&ast.CreateIndex{})
	case p.accept("custom", "index"):
		return p.createIndex(&ast.CreateIndex{Custom: true})
	case p.accept("global", "index"):
		return p.createIndex(&ast.CreateIndex{Global: true})
	case p.accept("materialized", "view"):
		return p.createView()
	case p.accept("type"):
		s := &ast.CreateType{IfNotExists: p.ifNotExists(), Name: p.typeName()}
		p.definitions(func() { s.Fields = append(s.Fields, p.field()) })
		return s
	case p.accept("role"):
		return p.createRole()
	case p.accept("user"):
		return p.createUser()
	}
	return p.createUnsupported()
}

// definitions parses the body of CREATE TABLE or CREATE TYPE, which tolerates spare commas.
func (p *parser) definitions(definition func()) {
	p.expect("(")
	definition()
	for p.accept(",") {
		if !p.token.Is(",") && !p.token.Is(")") {
			definition()
		}
	}
	p.expect(")")
}

func (p *parser) createTable() *ast.CreateTable {
	s := &ast.CreateTable{IfNotExists: p.ifNotExists(), Name: p.tableName()}
	p.definitions(func() {
		if p.accept("primary", "key") {
			s.Keys = append(s.Keys, p.primaryKey())
			return
		}
		column := p.columnDefinition()
		s.Columns = append(s.Columns, column)
		if p.accept("primary", "key") {
			s.Keys = append(s.Keys, ast.PrimaryKey{Partition: []string{column.Name}})
		}
	})
	p.layoutOptions(&s.Layout)
	return s
}

func (p *parser) field() ast.ColumnDefinition {
	return ast.ColumnDefinition{Name: p.name(), Type: p.cqlType()}
}

func (p *parser) columnDefinition() ast.ColumnDefinition {
	column := p.field()
	column.Static = p.accept("static")
	if p.accept("masked", "with") {
		column.Mask = p.mask()
	}
	return column
}

func (p *parser) mask() *ast.Mask {
	if !p.startsCall(p.token) && p.accept("default") {
		return &ast.Mask{Function: ast.Name{Keyspace: "system", Name: "mask_default"}}
	}
	call := p.call((*parser).term).(*ast.Call)
	return &ast.Mask{Function: call.Name, Args: call.Args}
}

// namesOrName parses a name, or several in parentheses.
func (p *parser) namesOrName() []string {
	if p.token.Is("(") {
		return enclosed(p, (*parser).name)
	}
	return []string{p.name()}
}

func (p *parser) primaryKey() ast.PrimaryKey {
	p.expect("(")
	key := ast.PrimaryKey{Partition: p.namesOrName()}
	for p.accept(",") {
		key.Clustering = append(key.Clustering, p.name())
	}
	p.expect(")")
	return key
}

func (p *parser) layoutOptions(layout *ast.Layout) {
	layout.Properties = ast.Properties{}
	for more := p.accept("with"); more; more = p.accept("and") {
		switch {
		case p.acceptPair("compact", "storage"):
			layout.CompactStorage = true
		case p.acceptPair("clustering", "order"):
			p.expect("by")
			layout.ClusteringOrder = append(layout.ClusteringOrder, enclosed(p, (*parser).clusteringOrder)...)
		default:
			p.property(layout.Properties)
		}
	}
}

func (p *parser) clusteringOrder() ast.Ordering {
	ordering := ast.Ordering{Column: p.name(), Descending: p.accept("desc")}
	if !ordering.Descending && !p.accept("asc") {
		p.noAlternative()
	}
	return ordering
}

func (p *parser) createView() *ast.CreateView {
	s := &ast.CreateView{IfNotExists: p.ifNotExists(), Name: p.tableName()}
	p.expect("as", "select")
	s.Selectors = p.selectors()
	p.expect("from")
	s.Base = p.tableName()
	if p.accept("where") {
		s.Where = p.relations()
	}
	p.expect("primary", "key")
	s.Keys = []ast.PrimaryKey{p.primaryKey()}
	p.layoutOptions(&s.Layout)
	s.HasMarkers = p.markers > 0
	return s
}

func (p *parser) createIndex(s *ast.CreateIndex) *ast.CreateIndex {
	s.IfNotExists = p.ifNotExists()
	if !p.accept("on") {
		s.Name = p.objectName("index")
		p.expect("on")
	}
	s.Table = p.tableName()
	p.expect("(")
	s.Targets = until(p, ")", (*parser).indexTarget)
	if p.accept("using") {
		s.Class = new(p.value(String))
	}
	if p.accept("with") {
		s.Properties = p.properties()
	}
	return s
}

func (p *parser) indexTarget() ast.IndexTarget {
	for _, part := range []string{"keys", "values", "entries", "full"} {
		if p.acceptPair(part, "(") {
			target := ast.IndexTarget{Column: p.column(), Part: part}
			p.expect(")")
			return target
		}
	}
	return ast.IndexTarget{Column: p.column()}
}

func (p *parser) properties() ast.Properties {
	properties := ast.Properties{}
	for more := true; more; more = p.accept("and") {
		p.property(properties)
	}
	return properties
}

func (p *parser) property(properties ast.Properties) {
	name := p.name()
	if !p.accept("=") {
		p.noAlternative()
	}
	var value ast.Property
	if literal := p.literal(); literal != nil {
		value.Text = literal.Text
	} else if p.token.Is("{") {
		value.Map = p.propertyMap()
	} else if isUnreservedKeyword(p.token) {
		value.Text = p.advance().Text
	} else {
		p.noAlternative(aValue)
	}
	if _, repeated := properties[name]; repeated {
		p.refuse("Multiple definitions for property '%s'", name)
	}
	properties[name] = value
}

func (p *parser) propertyMap() map[string]string {
	entries := map[string]string{}
	p.expect("{")
	until(p, "}", func(p *parser) ast.Expr {
		key := p.term()
		p.expect(":")
		value := p.term()
		name := p.constantText(key, "Invalid property name: %s", key)
		if _, repeated := entries[name]; repeated {
			p.refuse("Multiple definition for property %s", name)
		}
		entries[name] = p.constantText(value, "Invalid property value: %s for property: %s", value, key)
		return value
	})
	return entries
}

// constantText returns the text of a term that must be a constant.
func (p *parser) constantText(term ast.Expr, refusal string, args ...any) string {
	switch term := term.(type) {
	case *ast.Literal:
		return term.Text
	case *ast.Marker:
		refusal += " (bind variables are not supported in DDL queries)"
	}
	p.refuse(refusal, args...)
	return ""
}
