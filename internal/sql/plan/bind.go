package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/scan"
	"github.com/mantodb/manto/internal/sql/tree"
)

// resolvedKey marks the tables that binding has dealt with.
const resolvedKey = "resolved"

// environment is what gives meaning to the name of a table.
type environment struct {
	searchPath []string
	ctes       map[string]*cte
	// viewDepth counts the views that enclose this point.
	viewDepth int
}

// cte is a common table expression. It gets a name that nothing else has: if DuckDB's idea of where it is visible differed from
// ours, the name would fail to resolve, and could not reach one of DuckDB's own tables.
type cte struct {
	name    string
	columns []output
	uses    int
}

// bindQuery returns the scope of a SELECT, or nil for a set operation.
func (p *Plan) bindQuery(ctx context.Context, query tree.Node, env environment) (s *scope, err error) {
	if env, err = p.bindCTEs(ctx, query, env); err != nil {
		return nil, err
	}
	if query.Type() == "SELECT_NODE" {
		s = &scope{query: query}
		if err := p.bindFrom(ctx, s, query.Child("from_table"), env); err != nil {
			return nil, err
		}
		s.findOutputs()
	}
	rest := query.Shallow()
	delete(rest, "cte_map")
	delete(rest, "from_table")
	if err = p.bindNested(ctx, rest, env); s != nil {
		p.scopes = append(p.scopes, s)
	}
	return s, err
}

// bindNested binds the queries under a node.
func (p *Plan) bindNested(ctx context.Context, parent tree.Node, env environment) (err error) {
	parent.Each(func(n tree.Node) {
		switch {
		case err != nil:
		case slices.Contains(queryNodes, n.Type()):
			_, err = p.bindQuery(ctx, n, env)
		default:
			err = p.bindNested(ctx, n, env)
		}
	})
	return err
}

func (p *Plan) bindCTEs(ctx context.Context, query tree.Node, env environment) (environment, error) {
	for _, entry := range query.Child("cte_map").Children("map") {
		p.ctes++
		name, body := strings.ToLower(entry.Text("key")), entry.Child("value").Child("query_node")
		defined := &cte{name: fmt.Sprintf("%s#%d", name, p.ctes)}
		entry["key"] = defined.name
		inside := env
		env.ctes = map[string]*cte{}
		maps.Copy(env.ctes, inside.ctes)
		if env.ctes[name] = defined; body.Type() == "RECURSIVE_CTE_NODE" {
			inside, body["cte_name"] = env, defined.name
		}
		s, err := p.bindQuery(ctx, body, inside)
		if err != nil {
			return env, err
		}
		defined.columns = s.exports(entry.Child("value").Texts("aliases"))
	}
	return env, nil
}

func (p *Plan) bindFrom(ctx context.Context, s *scope, from tree.Node, env environment) error {
	switch from.Type() {
	case "EMPTY":
		return nil
	case "JOIN":
		return p.bindJoin(ctx, s, from, env)
	case "BASE_TABLE":
		return p.bindTable(ctx, s, from, env)
	case "SUBQUERY":
		inner, err := p.bindQuery(ctx, from.Child("subquery").Child("node"), env)
		s.add(from, &item{columns: inner.exports(from.Texts("column_name_alias"))})
		return err
	case "PIVOT":
		// What a pivot makes of its source's columns is not followed.
		inner := &scope{query: tree.Node{}}
		if err := p.bindFrom(ctx, inner, from.Child("source"), env); err != nil {
			return err
		}
		s.add(from, new(item))
		from = from.Shallow()
		delete(from, "source")
	default:
		s.add(from, new(item))
	}
	return p.bindNested(ctx, from, env)
}

func (p *Plan) bindJoin(ctx context.Context, s *scope, join tree.Node, env environment) error {
	first := len(s.items)
	if err := p.bindFrom(ctx, s, join.Child("left"), env); err != nil {
		return err
	}
	middle := len(s.items)
	if err := p.bindFrom(ctx, s, join.Child("right"), env); err != nil {
		return err
	}
	s.addJoin(join, s.items[first:middle], s.items[middle:])
	return p.bindNested(ctx, join.Child("condition"), env)
}

func (p *Plan) bindTable(ctx context.Context, s *scope, table tree.Node, env environment) error {
	path := table.Path()
	keyspace, name := "", path[len(path)-1]
	if len(path) > 1 {
		keyspace = path[len(path)-2] // There is one database, so a name before this one says nothing.
	}
	if table.Child("at_clause") != nil {
		return cqlerr.Statef("0A000", "a table cannot be read at an earlier time")
	} else if table.Text("alias") == "" {
		table["alias"] = name
	}
	if defined := env.ctes[strings.ToLower(name)]; defined != nil && (keyspace == "" || keyspace == "recurring") {
		defined.uses++
		path[len(path)-1] = defined.name
		replaceTable(table, tree.Table(path...))
		table[resolvedKey] = true
		s.add(table, &item{cte: defined, columns: renamed(defined.columns, table.Texts("column_name_alias"))})
		return nil
	}
	relation, err := p.resolve(ctx, keyspace, name, env.searchPath)
	if err != nil {
		return err
	} else if relation.View != nil {
		return p.bindView(ctx, s, table, relation, env)
	} else if len(p.References) == MaxReferences {
		return cqlerr.Statef("54001", "the query reads more than %d tables", MaxReferences)
	}
	reference := &Reference{Relation: relation, node: table, scope: s}
	if relation.Table != nil {
		reference.Columns = scan.Columns(relation.Table)
	} else {
		reference.Columns = relation.Source.Columns()
	}
	table[resolvedKey], reference.names, reference.named = true, distinctNames(reference.Columns), make([]bool, len(reference.Columns))
	p.References = append(p.References, reference)
	columns := renamed(reference.outputs(), table.Texts("column_name_alias"))
	s.add(table, &item{keyspace: relation.Keyspace, reference: reference, columns: columns})
	return nil
}

// replaceTable keeps what the user wrote around a table's name.
func replaceTable(table, with tree.Node) {
	for _, key := range []string{"sample", "column_name_alias"} {
		if value, ok := table[key]; ok {
			with[key] = value
		}
	}
	table.Replace(with)
}

func (p *Plan) bindView(ctx context.Context, s *scope, table tree.Node, relation *Relation, env environment) error {
	if env.viewDepth == MaxExpansionDepth {
		return cqlerr.Statef("42P17", "view %s refers to itself, or views are nested over %d deep", relation.Name, MaxExpansionDepth)
	}
	body, err := p.options.Parse(ctx, relation.View.SQL)
	if err != nil {
		return err
	}
	if err := p.prepare(ctx, body, false); err != nil {
		return err
	}
	if given, own := table.Texts("column_name_alias"), relation.View.Columns; len(own) > len(given) {
		table["column_name_alias"] = tree.List(append(given, own[len(given):]...)...)
	}
	replaceTable(table, tree.Subquery(body))
	err = p.bindFrom(ctx, s, table, environment{searchPath: relation.View.SearchPath, viewDepth: env.viewDepth + 1})
	s.items[len(s.items)-1].keyspace = relation.Keyspace
	return err
}

func (p *Plan) resolve(ctx context.Context, keyspace, name string, searchPath []string) (relation *Relation, err error) {
	session, candidates := p.options.Session, []string{keyspace}
	if keyspace == "" {
		candidates = append(candidates, searchPath...)
	}
	scope := statement.Scope{Schema: session.Schema}
	for _, candidate := range candidates {
		if session.Resolve != nil {
			if relation, err = session.Resolve(ctx, candidate, name); err != nil {
				return nil, err
			}
		}
		if table := session.Schema.Table(candidate, name); relation == nil && table != nil {
			relation = &Relation{Keyspace: candidate, Name: name, Table: table}
		}
		if relation != nil {
			return p.admit(relation)
		}
		if scope.Keyspace == "" && session.Schema.Keyspaces[candidate] != nil {
			scope.Keyspace = candidate
		}
	}
	_, err = scope.Table(ast.Name{Keyspace: keyspace, Name: name})
	refusal := *cqlerr.From(err)
	refusal.SQLState = "42P01"
	return nil, &refusal
}

// admit authorizes a relation, and returns what is to be read for it.
func (p *Plan) admit(relation *Relation) (*Relation, error) {
	if p.Relations = append(p.Relations, relation); p.options.Session.Authorize != nil {
		if err := p.options.Session.Authorize(relation); err != nil {
			return nil, err
		}
	}
	if relation.Table == nil || !relation.Table.IsStream() {
		return relation, nil
	} else if p.options.Keyless == nil {
		return nil, cqlerr.Statef("42809", "%s stores no rows", relation.Table)
	}
	return p.options.Keyless(relation.Table), nil
}
