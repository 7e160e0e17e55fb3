package describe

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// element is one row of an answer.
type element struct {
	keyspace, kind, name string
	cql                  func(withInternals bool) string
}

// The kinds of element.
const (
	keyspaceKind = "keyspace"
	typeKind     = "type"
	tableKind    = "table"
	indexKind    = "index"
	viewKind     = "materialized_view"
)

func find(s *ast.Describe, scope statement.Scope) ([]element, error) {
	switch {
	case s.Listing:
		return list(s.Kind, scope)
	case s.Kind == ast.SchemaObject:
		var elements []element
		for _, keyspace := range sorted(scope.Schema.Keyspaces) {
			if s.Full || !keyspace.System {
				elements = append(elements, contents(scope.Schema, keyspace).all()...)
			}
		}
		return targetsFirst(scope.Schema, elements), nil
	}
	kind, name := s.Kind, cmp.Or(s.Name.Keyspace, scope.Keyspace)
	if kind == ast.AnyObject && s.Name.Keyspace == "" && (scope.Schema.Keyspaces[s.Name.Name] != nil || name == "") {
		kind, name = ast.KeyspaceObject, s.Name.Name
	}
	if name == "" {
		return nil, cqlerr.Invalidf("No keyspace specified and no current keyspace")
	}
	keyspace, err := lookup(scope, name)
	switch {
	case err != nil:
		return nil, err
	case kind != ast.KeyspaceObject:
		return contents(scope.Schema, keyspace).named(kind, s.Name.Name)
	case s.Only:
		return []element{keyspaceElement(keyspace)}, nil
	}
	return contents(scope.Schema, keyspace).all(), nil
}

func lookup(scope statement.Scope, name string) (*schema.Keyspace, error) {
	if keyspace := scope.Schema.Keyspaces[name]; keyspace != nil {
		return keyspace, nil
	}
	return nil, cqlerr.Invalidf("'%s' not found in keyspaces%s", name, cqlerr.Suggest(name, maps.Keys(scope.Schema.Keyspaces)))
}

// list names things of one kind, in the keyspace that is in use or else in all.
func list(kind ast.ObjectKind, scope statement.Scope) ([]element, error) {
	keyspaces := sorted(scope.Schema.Keyspaces)
	if kind != ast.KeyspaceObject && scope.Keyspace != "" {
		keyspace, err := lookup(scope, scope.Keyspace)
		if err != nil {
			return nil, err
		}
		keyspaces = []*schema.Keyspace{keyspace}
	}
	var elements []element
	for _, keyspace := range keyspaces {
		wanted := slices.DeleteFunc(contents(scope.Schema, keyspace).all(), func(e element) bool { return e.kind != kinds[kind] })
		slices.SortFunc(wanted, func(a, b element) int { return compareNames(a.name, b.name) })
		elements = append(elements, wanted...)
	}
	return elements, nil
}

var kinds = map[ast.ObjectKind]string{
	ast.KeyspaceObject: keyspaceKind, ast.TypeObject: typeKind, ast.TableObject: tableKind,
	ast.IndexObject: indexKind, ast.ViewObject: viewKind,
}

var notFound = map[ast.ObjectKind]string{
	ast.AnyObject:       "'%s' not found in keyspace '%s'",
	ast.TableObject:     "Table '%s' not found in keyspace '%s'",
	ast.IndexObject:     "Table for existing index '%s' not found in '%s'",
	ast.ViewObject:      "Materialized view '%s' not found in '%s'",
	ast.TypeObject:      "User defined type '%s' not found in '%s'",
	ast.FunctionObject:  "User defined function '%s' not found in '%s'",
	ast.AggregateObject: "User defined aggregate '%s' not found in '%s'",
}

func compareNames(a, b string) int {
	return cmp.Or(strings.Compare(strings.ToLower(a), strings.ToLower(b)), strings.Compare(a, b))
}

func sorted[V any](named map[string]V) []V {
	values := make([]V, 0, len(named))
	for _, name := range slices.SortedFunc(maps.Keys(named), compareNames) {
		values = append(values, named[name])
	}
	return values
}

// keyspaceContents lists a keyspace in an order in which it can be created.
type keyspaceContents struct {
	schema   *schema.Schema
	keyspace *schema.Keyspace
	views    map[schema.TableID][]*schema.Table // by base
}

func contents(all *schema.Schema, keyspace *schema.Keyspace) keyspaceContents {
	c := keyspaceContents{all, keyspace, map[schema.TableID][]*schema.Table{}}
	for _, table := range sorted(keyspace.Tables) {
		if table.View != nil {
			c.views[table.View.Base] = append(c.views[table.View.Base], table)
		}
	}
	return c
}

func (c keyspaceContents) all() []element {
	elements := append([]element{keyspaceElement(c.keyspace)}, c.types()...)
	// A Buffer needs its destination, and a Kafka table would create the table of dead letters.
	var keyless []element
	for _, table := range sorted(c.keyspace.Tables) {
		if table.IsStream() {
			keyless = append(keyless, c.table(table)...)
		} else if table.View == nil {
			elements = append(elements, c.table(table)...)
		}
	}
	return targetsFirst(c.schema, append(elements, keyless...))
}

// targetsFirst moves the views that write to other tables to the end, since those tables must exist before them.
func targetsFirst(all *schema.Schema, elements []element) []element {
	var first, last []element
	for _, e := range elements {
		if e.kind == viewKind && all.Table(e.keyspace, e.name).View.HasTarget() {
			last = append(last, e)
		} else {
			first = append(first, e)
		}
	}
	return append(first, last...)
}

// types puts each type after those that it uses.
func (c keyspaceContents) types() []element {
	var elements []element
	listed := map[string]bool{}
	var visit func(t *cqltype.Type)
	visit = func(t *cqltype.Type) {
		if t.Kind == cqltype.KindUser && listed[t.Name] {
			return
		}
		for _, part := range t.Elems {
			visit(part)
		}
		if t.Kind == cqltype.KindUser {
			listed[t.Name] = true
			elements = append(elements, element{t.Keyspace, typeKind, t.Name, func(bool) string { return typeCQL(c.keyspace.Types[t.Name]) }})
		}
	}
	for _, userType := range schema.ByName(c.keyspace.Types) {
		visit(userType)
	}
	return elements
}

// table returns a table, its indexes and its views.
func (c keyspaceContents) table(table *schema.Table) []element {
	elements := []element{{table.Keyspace, tableKind, table.Name, func(internals bool) string { return tableCQL(table, internals) }}}
	byName := func(a, b *schema.Index) int { return compareNames(a.Name, b.Name) }
	for _, index := range slices.SortedFunc(slices.Values(table.Indexes), byName) {
		elements = append(elements, element{table.Keyspace, indexKind, index.Name, func(bool) string { return indexCQL(table, index) }})
	}
	return c.appendViews(elements, table)
}

func (c keyspaceContents) appendViews(elements []element, base *schema.Table) []element {
	for _, view := range c.views[base.ID] {
		e := element{view.Keyspace, viewKind, view.Name, func(internals bool) string { return viewCQL(c.schema, base, view, internals) }}
		if view.View.GlobalIndex {
			e.kind = indexKind
		}
		elements = c.appendViews(append(elements, e), view)
	}
	return elements
}

func (c keyspaceContents) named(kind ast.ObjectKind, name string) ([]element, error) {
	if table := c.keyspace.Tables[name]; table != nil && table.View == nil && (kind == ast.TableObject || kind == ast.AnyObject) {
		return c.table(table), nil
	}
	var candidates []string
	for _, e := range c.all() {
		if e.kind != kinds[kind] && (kind != ast.AnyObject || e.kind == typeKind || e.kind == keyspaceKind) {
			continue
		}
		if candidates = append(candidates, e.name); e.name == name {
			return []element{e}, nil
		}
	}
	return nil, cqlerr.Invalidf(notFound[kind]+"%s", name, c.keyspace.Name, cqlerr.Suggest(name, slices.Values(candidates)))
}

func keyspaceElement(keyspace *schema.Keyspace) element {
	return element{keyspace.Name, keyspaceKind, keyspace.Name, func(bool) string { return keyspaceCQL(keyspace) }}
}
