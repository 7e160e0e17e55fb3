// Package pgcatalog makes Manto's schema look like Postgres's to the tools that ask about it.
//
// It has three parts. The relations of pg_catalog and information_schema, and Postgres's functions, are written in SQL,
// in the .sql files here. They read a few base relations, which this package fills from a Catalog for each query. And
// what DuckDB spells or means differently, such as a cast to regclass, is rewritten in the query.
package pgcatalog

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// The version of Postgres whose catalogs these are. Tools choose their queries by it.
const (
	ServerVersion       = "15.0 (Manto)"
	ServerVersionNumber = "150000"
)

// Names that can stand where a keyspace does.
const (
	// DefaultSchema holds the views that belong to no keyspace.
	DefaultSchema   = "public"
	TemporarySchema = "pg_temp"
	// AnyKeyspace, in a search path, finds a name that exactly one keyspace has.
	AnyKeyspace = "*"

	catalogSchema = "pg_catalog"
)

// The files hold three kinds of statement:
//
//	TABLE name (column type, ...)   a base relation, or else one that is always empty
//	VIEW [schema.]name AS query
//	MACRO name(count) AS expression  with $1, $2... for the arguments
//
//go:embed *.sql
var files embed.FS

type signature struct {
	name      string
	arguments string
}

type definitions struct {
	tables map[string][]sqltype.Column
	views  map[sqltext.Name]string
	macros map[signature]string
}

var defined = sync.OnceValue(func() *definitions {
	all := &definitions{map[string][]sqltype.Column{}, map[sqltext.Name]string{}, map[signature]string{}}
	names, _ := fs.Glob(files, "*.sql") // The pattern is well formed.
	for _, name := range names {
		if err := all.read(name); err != nil {
			panic(fmt.Sprintf("pgcatalog: %s: %v", name, err))
		}
	}
	return all
})

func (d *definitions) read(file string) error {
	text, err := files.ReadFile(file)
	if err != nil {
		return err
	}
	tokens, err := sqltext.Read(string(text))
	for _, statement := range tokens.Statements() {
		c := statement.Cursor()
		switch kind, name := c.Next(), c.Name(); {
		case kind.Is("table"):
			c.Each(func(column *sqltext.Cursor) {
				described := sqltype.Column{Name: column.Identifier(), Type: pgvalue.Natural(pgvalue.Lookup(column.TypeName()))}
				d.tables[name.Name] = append(d.tables[name.Name], described)
			})
		case kind.Is("view"):
			c.Expect("as")
			d.views[name] = c.Until().String()
		default:
			counts := c.Group().Split(",")
			c.Expect("as")
			body := c.Until().String()
			for _, count := range counts {
				d.macros[signature{name.Name, count.String()}] = body
			}
		}
		if err := c.Finish(); err != nil {
			return err
		}
	}
	return err
}

// relationNames lists the relations of pg_catalog.
func (d *definitions) relationNames() []string {
	names := slices.Collect(maps.Keys(d.tables))
	for name := range d.views {
		if name.Schema == "" {
			names = append(names, name.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Macro returns the expression that stands for one of Postgres's functions, or "".
func Macro(name string, arguments int) string {
	return defined().macros[signature{name, fmt.Sprint(arguments)}]
}

// Relation returns a relation of the catalogs, or nil. It calls describe only if it needs the schema.
func Relation(schemaName, name string, describe func() (*Catalog, error)) (*analytics.Relation, error) {
	relation := &analytics.Relation{Keyspace: schemaName, Name: name}
	if schemaName == "" || schemaName == catalogSchema {
		schemaName, relation.Keyspace = "", catalogSchema
	}
	if text, ok := defined().views[sqltext.Name{Schema: schemaName, Name: name}]; ok {
		relation.View = &analytics.View{SQL: text}
		return relation, nil
	}
	columns, ok := defined().tables[name]
	if !ok || schemaName != "" {
		return nil, nil
	}
	values := &analytics.Values{Header: columns}
	if fill := baseRelations[name]; fill != nil {
		catalog, err := describe()
		if err != nil {
			return nil, err
		}
		fill(catalog, (*base)(values))
	}
	relation.Source = values
	return relation, nil
}

// QuoteName returns a name as Postgres prints it: in quotes only if it needs them.
func QuoteName(name string) string {
	if name != "" && name[0] > '9' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == "" && !isReserved(name) {
		return name
	}
	return sqltext.QuoteName(name)
}

// reservedWords cannot name a table or column in Postgres without quotes.
const reservedWords = "all analyse analyze and any array as asc asymmetric authorization binary both case cast check collate " +
	"collation column concurrently constraint create cross current_catalog current_date current_role current_schema current_time " +
	"current_timestamp current_user default deferrable desc distinct do else end except false fetch for foreign freeze from full grant " +
	"group having ilike in initially inner intersect into is isnull join lateral leading left like limit localtime localtimestamp " +
	"natural not notnull null offset on only or order outer overlaps placing primary references returning right select session_user " +
	"similar some symmetric table tablesample then to trailing true union unique user using variadic verbose when where window with"

func isReserved(word string) bool { return strings.Contains(" "+reservedWords+" ", " "+word+" ") }
