package parser

import "github.com/mantodb/manto/internal/cql/ast"

func (p *parser) alter() ast.Statement {
	switch {
	case p.acceptKeyspace():
		s := &ast.AlterKeyspace{IfExists: p.ifExists(), Name: p.objectName("keyspace")}
		p.expect("with")
		s.Properties = p.properties()
		return s
	case p.acceptTable():
		return p.alterTable()
	case p.accept("materialized", "view"):
		s := &ast.Alter{Kind: ast.ViewObject, IfExists: p.ifExists(), Name: p.tableName(), Action: ast.SetProperties}
		p.expect("with")
		s.Properties = p.properties()
		return s
	case p.accept("type"):
		return p.alterType()
	case p.accept("role"):
		return &ast.AlterRole{IfExists: p.ifExists(), Name: p.roleName(), RoleOptions: p.roleOptions()}
	case p.accept("user"):
		return &ast.AlterRole{IfExists: p.ifExists(), Name: p.userName(), RoleOptions: p.userOptions()}
	}
	p.noAlternative()
	return nil
}

func (p *parser) alterTable() *ast.Alter {
	s := &ast.Alter{Kind: ast.TableObject, IfExists: p.ifExists(), Name: p.tableName()}
	switch {
	case p.accept("add"):
		s.Action, s.Lenient = ast.AddColumns, p.ifNotExists()
		if p.token.Is("(") {
			s.Columns = enclosed(p, (*parser).columnDefinition)
		} else {
			s.Columns = append(s.Columns, p.columnDefinition())
		}
	case p.accept("drop"):
		p.dropColumns(s)
	case p.accept("rename"):
		p.renames(s)
	case p.accept("alter"):
		p.alterColumn(s)
	case p.accept("with"):
		s.Action, s.Properties = ast.SetProperties, p.properties()
	default:
		p.noAlternative()
	}
	return s
}

func (p *parser) dropColumns(s *ast.Alter) {
	if p.acceptPair("compact", "storage") {
		s.Action = ast.DropCompactStorage
		return
	}
	s.Action, s.Lenient = ast.DropColumns, p.ifExists()
	for _, name := range p.namesOrName() {
		s.Columns = append(s.Columns, ast.ColumnDefinition{Name: name})
	}
	if p.accept("using", "timestamp") {
		s.Timestamp = new(p.integer(64))
	}
}

func (p *parser) renames(s *ast.Alter) {
	s.Action, s.Lenient = ast.RenameColumns, p.ifExists()
	s.Renames = separated(p, "and", func(p *parser) ast.Rename {
		from := p.name()
		p.expect("to")
		return ast.Rename{From: from, To: p.name()}
	})
}

func (p *parser) alterColumn(s *ast.Alter) {
	s.Action, s.Lenient = ast.ChangeMask, p.ifExists()
	column := ast.ColumnDefinition{Name: p.column()}
	switch {
	case !s.Lenient && p.accept("type"):
		s.Action, column.Type = ast.ChangeType, p.cqlType()
	case p.accept("masked", "with"):
		column.Mask = p.mask()
	case !p.accept("drop", "masked"):
		p.noAlternative()
	}
	s.Columns = append(s.Columns, column)
}

func (p *parser) alterType() *ast.Alter {
	s := &ast.Alter{Kind: ast.TypeObject, IfExists: p.ifExists(), Name: p.typeName()}
	switch {
	case p.accept("add"):
		s.Action, s.Lenient = ast.AddColumns, p.ifNotExists()
		s.Columns = append(s.Columns, p.field())
	case p.accept("rename"):
		p.renames(s)
	case p.accept("alter"):
		name := p.name()
		p.expect("type")
		s.Action, s.Columns = ast.ChangeType, []ast.ColumnDefinition{{Name: name, Type: p.cqlType()}}
	default:
		p.noAlternative()
	}
	return s
}

func (p *parser) drop() ast.Statement {
	switch {
	case p.acceptKeyspace():
		return &ast.Drop{Kind: ast.KeyspaceObject, IfExists: p.ifExists(), Name: ast.Name{Keyspace: p.objectName("keyspace")}}
	case p.acceptTable():
		return &ast.Drop{Kind: ast.TableObject, IfExists: p.ifExists(), Name: p.tableName()}
	case p.accept("index"):
		return &ast.Drop{Kind: ast.IndexObject, IfExists: p.ifExists(), Name: p.qualifiedName("index")}
	case p.accept("materialized", "view"):
		return &ast.Drop{Kind: ast.ViewObject, IfExists: p.ifExists(), Name: p.tableName()}
	case p.accept("type"):
		return &ast.Drop{Kind: ast.TypeObject, IfExists: p.ifExists(), Name: p.typeName()}
	case p.accept("role"):
		return &ast.DropRole{IfExists: p.ifExists(), Name: p.roleName()}
	case p.accept("user"):
		return &ast.DropRole{IfExists: p.ifExists(), Name: p.userName()}
	}
	return p.dropUnsupported()
}
