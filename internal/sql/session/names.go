package session

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/pgcatalog"
	"github.com/mantodb/manto/internal/sql/source"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// viewRecord is the kind of the metadata's records that hold views.
const viewRecord meta.Kind = "sql_view"

const viewFormat = 1

// view is a name that SQL has and CQL's schema does not. Exactly one of SQL, Table and Source is set.
type view struct {
	Format int          `json:"format"`
	Name   sqltext.Name `json:"name"`
	// KeyspaceID makes the view vanish with its keyspace. It is 0 in the schemas that are not keyspaces.
	KeyspaceID schema.KeyspaceID `json:"keyspace_id,omitempty"`
	Owner      string            `json:"owner,omitempty"`
	// Columns is as it was when the view was made.
	Columns []sqltype.Column `json:"columns"`

	SQL        string   `json:"sql,omitempty"`
	SearchPath []string `json:"search_path,omitempty"`
	Renamed    []string `json:"renamed,omitempty"`
	// Cached marks a query named by CACHE TABLE.
	Cached bool `json:"cached,omitempty"`
	// Table is a table of this cluster, and Source one of another.
	Table  *sqltext.Name `json:"table,omitempty"`
	Source *source.Table `json:"source,omitempty"`
}

// recordName folds case, because SQL does not tell apart names that differ only in it.
func recordName(name sqltext.Name) string {
	return sqltext.Name{Schema: name.Schema, Name: strings.ToLower(name.Name)}.Quoted()
}

// names resolves names as a session sees them at one moment.
type names struct {
	session  *Session
	snapshot *meta.Snapshot
	schema   *schema.Schema
	// path is the search path. It always has the default schema, so that names made by CACHE TABLE need no keyspace.
	path []string
}

func (s *Session) names() *names {
	path := s.settings.SearchPath
	if !slices.Contains(path, pgcatalog.DefaultSchema) {
		path = append(slices.Clip(path), pgcatalog.DefaultSchema)
	}
	return &names{session: s, snapshot: s.service.config.Metadata.Snapshot(), schema: s.service.config.CQL.Scope("").Schema, path: path}
}

// scope has the first keyspace of the search path, which is where CQL's statements look for a bare name.
func (n *names) scope() statement.Scope {
	scope := statement.Scope{Schema: n.schema}
	if i := slices.IndexFunc(n.path, func(name string) bool { return n.schema.Keyspaces[name] != nil }); i >= 0 {
		scope.Keyspace = n.path[i]
	}
	return scope
}

// decodeView returns nil if there is no record, or if its keyspace has been dropped.
func (n *names) decodeView(record []byte) (*view, error) {
	if record == nil {
		return nil, nil
	}
	var decoded view
	if err := json.Unmarshal(record, &decoded); err != nil {
		return nil, fmt.Errorf("reading a stored view: %w", err)
	} else if decoded.Format != viewFormat {
		return nil, fmt.Errorf("view %s is stored in format %d, which this version cannot read", decoded.Name, decoded.Format)
	}
	keyspace := n.schema.Keyspaces[decoded.Name.Schema]
	if decoded.KeyspaceID != 0 && (keyspace == nil || keyspace.ID != decoded.KeyspaceID) {
		return nil, nil
	}
	return &decoded, nil
}

// named is what a name stands for: a table, a view or, if both are nil, nothing.
type named struct {
	table *schema.Table
	view  *view
}

func (found named) exists() bool { return found != named{} }

// in looks in one entry of a search path.
func (n *names) in(keyspace, name string) (named, error) {
	switch table := n.schema.Table(keyspace, name); {
	case table != nil:
		return named{table: table}, nil
	case keyspace == pgcatalog.TemporarySchema:
		return named{view: n.session.temporary[strings.ToLower(name)]}, nil
	case keyspace == pgcatalog.AnyKeyspace:
		return n.anywhere(name)
	}
	stored, err := n.decodeView(n.snapshot.Record(viewRecord, recordName(sqltext.Name{Schema: keyspace, Name: name})))
	return named{view: stored}, err
}

// anywhere finds a name that only one user keyspace has.
func (n *names) anywhere(name string) (only named, err error) {
	var holders []string
	for _, keyspace := range n.schema.Keyspaces {
		found, err := n.in(keyspace.Name, name)
		if err != nil {
			return named{}, err
		}
		if found.exists() && !keyspace.System {
			only, holders = found, append(holders, keyspace.Name+"."+name)
		}
	}
	if slices.Sort(holders); len(holders) > 1 {
		return named{}, cqlerr.Statef("42P09", "%q is ambiguous: write %s, or SET search_path", name, strings.Join(holders, " or "))
	}
	return only, nil
}

func (n *names) find(name sqltext.Name) (found named, err error) {
	if name.Schema != "" {
		return n.in(name.Schema, name.Name)
	}
	found, err = n.in(pgcatalog.TemporarySchema, name.Name)
	for i := 0; i < len(n.path) && !found.exists() && err == nil; i++ {
		found, err = n.in(n.path[i], name.Name)
	}
	return found, err
}

// require is find for a name that must exist. A view that names a local table gives that table.
func (n *names) require(name sqltext.Name) (named, error) {
	found, err := n.find(name)
	switch {
	case err != nil:
		return found, err
	case found.view != nil && found.view.Table != nil:
		table, err := n.scope().Table(ast.Name{Keyspace: found.view.Table.Schema, Name: found.view.Table.Name})
		return named{table: table}, err
	case found.exists():
		return found, nil
	}
	return found, n.missing(name)
}

func (n *names) missing(name sqltext.Name) error {
	var advice string
	if keyspace := cmp.Or(name.Schema, n.scope().Keyspace); keyspace != "" {
		advice = n.scope().TableAdvice(keyspace, name.Name)
	} else {
		var known []string
		for _, keyspace := range n.schema.Keyspaces {
			if !keyspace.System {
				known = slices.AppendSeq(known, maps.Keys(keyspace.Tables))
			}
		}
		advice = cqlerr.Suggest(name.Name, slices.Values(known))
	}
	return cqlerr.Statef("42P01", "relation %q does not exist%s", name, advice)
}

// table finds a table of this cluster.
func (n *names) table(name sqltext.Name) (*schema.Table, error) {
	found, err := n.require(name)
	if err == nil && found.table == nil {
		err = cqlerr.Statef("42809", "%q is not a table", name)
	}
	return found.table, err
}

func nameOf(table *schema.Table) sqltext.Name {
	return sqltext.Name{Schema: table.Keyspace, Name: table.Name}
}

// querySession gives the SQL engine these names, and the session's settings.
func (n *names) querySession() *analytics.Session {
	s := n.session
	return &analytics.Session{
		Schema: n.schema, SearchPath: n.path, TimeZone: s.settings.Zone.String(), Consistency: s.settings.Consistency, Role: s.identity.Role,
		Authorize: func(relation *analytics.Relation) error { return s.check(needs(relation)...) },
		Resolve:   n.resolve, Rewrite: pgcatalog.Rewrite, Macro: pgcatalog.Macro,
	}
}

func (n *names) resolve(_ context.Context, keyspace, name string) (*analytics.Relation, error) {
	if relation, err := pgcatalog.Relation(keyspace, name, n.catalog); relation != nil || err != nil {
		return relation, err
	}
	if keyspace == "" {
		keyspace = pgcatalog.TemporarySchema
	}
	found, err := n.in(keyspace, name)
	if err == nil && found.view != nil && found.view.Table != nil {
		found, err = n.require(found.view.Name)
	}
	switch {
	case err == nil && !found.exists() && keyspace == pgcatalog.AnyKeyspace && keyspace == n.path[len(n.path)-1]:
		return nil, n.missing(sqltext.Name{Name: name})
	case err != nil || !found.exists():
		return nil, err
	case found.table != nil:
		return &analytics.Relation{Keyspace: found.table.Keyspace, Name: found.table.Name, Table: found.table}, nil
	}
	relation := &analytics.Relation{Keyspace: found.view.Name.Schema, Name: found.view.Name.Name}
	if found.view.Source != nil {
		relation.Source = n.session.service.sources.Remote(found.view.Source)
	} else {
		relation.View = &analytics.View{SQL: found.view.SQL, SearchPath: found.view.SearchPath, Columns: found.view.Renamed}
	}
	return relation, nil
}

func (n *names) catalog() (*pgcatalog.Catalog, error) {
	s := n.session
	views := slices.Collect(maps.Values(s.temporary))
	for _, record := range n.snapshot.Records(viewRecord) {
		stored, err := n.decodeView(record.Value)
		if err != nil {
			return nil, err
		} else if stored != nil {
			views = append(views, stored)
		}
	}
	catalog := &pgcatalog.Catalog{
		Schema: n.schema, SearchPath: n.path, User: s.identity.User, Database: s.identity.Database, Settings: s.settings.All(),
		Cursors: s.cursors(), ProcessID: s.ProcessID,
	}
	for _, each := range views {
		catalog.Views = append(catalog.Views, pgcatalog.View{Name: each.Name, Definition: each.SQL, Columns: each.Columns})
	}
	return catalog, nil
}
