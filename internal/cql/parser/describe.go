package parser

import "github.com/mantodb/manto/internal/cql/ast"

var listings = map[string]ast.ObjectKind{
	"keyspaces": ast.KeyspaceObject, "tables": ast.TableObject, "columnfamilies": ast.TableObject, "types": ast.TypeObject,
	"functions": ast.FunctionObject, "aggregates": ast.AggregateObject,
}

func (p *parser) describe() *ast.Describe {
	s := &ast.Describe{}
	// An unreserved keyword is a keyspace's name before a dot, and any object's name where it lacks an argument.
	next := p.peek()
	alone, named := p.token.Kind == Word && !next.Is("."), isName(next) || next.Is("token")
	listed, isListing := listings[p.token.Value()]
	switch {
	case alone && isListing:
		p.advance()
		s.Kind, s.Listing = listed, true
	case alone && p.accept("cluster"):
		s.Kind = ast.ClusterObject
	case p.accept("full", "schema"):
		s.Kind, s.Full = ast.SchemaObject, true
	case p.accept("schema"):
		s.Kind = ast.SchemaObject
	case p.token.Is("keyspace") || p.token.Is("only") && next.Is("keyspace"):
		s.Kind, s.Only = ast.KeyspaceObject, p.accept("only")
		if p.advance(); isName(p.token) {
			s.Name.Keyspace = p.name()
		}
	case p.acceptTable():
		s.Kind, s.Name = ast.TableObject, p.tableName()
	case p.accept("index"):
		s.Kind, s.Name = ast.IndexObject, p.tableName()
	case p.accept("materialized", "view"):
		s.Kind, s.Name = ast.ViewObject, p.tableName()
	case named && p.accept("type"):
		s.Kind, s.Name = ast.TypeObject, p.typeName()
	case named && p.accept("function"):
		s.Kind, s.Name = ast.FunctionObject, p.functionName()
	case named && p.accept("aggregate"):
		s.Kind, s.Name = ast.AggregateObject, p.functionName()
	default:
		s.Name = p.tableName()
	}
	s.WithInternals = p.accept("with", "internals")
	return s
}
