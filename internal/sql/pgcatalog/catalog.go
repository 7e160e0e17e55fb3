package pgcatalog

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Catalog is what one session can see.
type Catalog struct {
	Schema         *schema.Schema
	Views          []View
	SearchPath     []string
	User, Database string
	ProcessID      uint32
	Settings       []Setting
	Cursors        []Cursor
}

// View is a relation that only SQL has. One without a definition is shown as a foreign table.
type View struct {
	Name       sqltext.Name
	Definition string
	Columns    []sqltype.Column
}

// Setting is a name that SHOW knows.
type Setting struct{ Name, Value string }

// Cursor is an open cursor.
type Cursor struct {
	Name, Statement string
	Held            bool
}

// firstUserOID is where Postgres's own objects end.
const firstUserOID = 16384

// wellKnownOIDs holds the ones that queries write as numbers, or compare with pg_description.classoid.
var wellKnownOIDs = map[string]int{
	catalogSchema: 11, DefaultSchema: 2200,
	"pg_catalog.pg_type": 1247, "pg_catalog.pg_attribute": 1249, "pg_catalog.pg_proc": 1255, "pg_catalog.pg_class": 1259,
}

// numbering gives out OIDs. They come from names, so that they last from one query to the next on any node.
type numbering map[int]bool

func (taken numbering) of(name string) int {
	if oid, ok := wellKnownOIDs[name]; ok {
		return oid
	}
	hash := fnv.New32a()
	hash.Write([]byte(name))
	for step := int(hash.Sum32()); ; step++ {
		if oid := firstUserOID + step%(math.MaxInt32-firstUserOID); !taken[oid] {
			taken[oid] = true
			return oid
		}
	}
}

// relation is a row of pg_class.
type relation struct {
	oid        int
	name       sqltext.Name
	kind       string
	columns    []sqltype.Column
	definition string
	// table is set for a table and for its indexes. An index has the table's OID in owner, and covers keys.
	table   *schema.Table
	owner   int
	keys    []*schema.Column
	primary bool
}

func (c *Catalog) schemas() []string {
	names := []string{catalogSchema, DefaultSchema, "information_schema", TemporarySchema}
	for name := range c.Schema.Keyspaces {
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (c *Catalog) relations() (all []relation) {
	oids := numbering{}
	add := func(r relation) int {
		r.oid = oids.of(r.name.String())
		all = append(all, r)
		return r.oid
	}
	for _, keyspace := range schema.ByName(c.Schema.Keyspaces) {
		for _, table := range schema.ByName(keyspace.Tables) {
			named := func(name string) sqltext.Name { return sqltext.Name{Schema: keyspace.Name, Name: name} }
			// A materialized view is shown as a table, since many tools list no other kind.
			oid := add(relation{name: named(table.Name), kind: "r", columns: sqltype.ColumnsOf(table.DeclaredOrder()), table: table})
			add(index(relation{name: named(table.Name + "_pkey"), table: table, owner: oid, keys: table.PrimaryKey(), primary: true}))
			for _, each := range table.Indexes {
				add(index(relation{name: named(each.Name), table: table, owner: oid, keys: []*schema.Column{table.ColumnByID(each.Column)}}))
			}
		}
	}
	byName := func(a, b View) int { return cmp.Compare(a.Name.Quoted(), b.Name.Quoted()) }
	for _, view := range slices.SortedFunc(slices.Values(c.Views), byName) {
		kind := "v"
		if view.Definition == "" {
			kind = "f"
		}
		add(relation{name: view.Name, kind: kind, columns: view.Columns, definition: view.Definition})
	}
	return all
}

func index(r relation) relation {
	r.kind, r.columns = "i", sqltype.ColumnsOf(r.keys)
	unique := ""
	if r.primary {
		unique = "UNIQUE "
	}
	r.definition = fmt.Sprintf("CREATE %sINDEX %s ON %s.%s USING btree (%s)",
		unique, QuoteName(r.name.Name), QuoteName(r.name.Schema), QuoteName(r.table.Name), keyList(r.keys))
	return r
}

func keyList(keys []*schema.Column) string {
	names := schema.ColumnNames(keys)
	for i, name := range names {
		names[i] = QuoteName(name)
	}
	return strings.Join(names, ", ")
}

// rank is the place in the search path at which a schema's names are found, or -1.
func (c *Catalog) rank(schemaName string) int {
	path := append([]string{TemporarySchema, catalogSchema}, c.SearchPath...)
	if keyspace := c.Schema.Keyspaces[schemaName]; keyspace != nil && !keyspace.System && !slices.Contains(path, schemaName) {
		schemaName = AnyKeyspace
	}
	return slices.Index(path, schemaName)
}

// visibility returns the test of whether a relation's bare name finds it.
func (c *Catalog) visibility(all []relation) func(relation) bool {
	best := map[string]int{}
	for _, r := range all {
		if known, seen := best[r.name.Name]; c.rank(r.name.Schema) >= 0 && (!seen || c.rank(r.name.Schema) < known) {
			best[r.name.Name] = c.rank(r.name.Schema)
		}
	}
	return func(r relation) bool { return c.rank(r.name.Schema) >= 0 && best[r.name.Name] == c.rank(r.name.Schema) }
}

// base is a base relation that is being filled. Its columns are declared in base.sql.
type base analytics.Values

// add takes strings, bools, ints, lists of ints and nil.
func (b *base) add(cells ...any) {
	values := make([][]byte, len(cells))
	for i, cell := range cells {
		values[i] = encode(b.Header[i].Type, cell)
	}
	b.Rows = append(b.Rows, values)
}

func encode(t *cqltype.Type, cell any) []byte {
	switch cell := cell.(type) {
	case string:
		return []byte(cell)
	case bool:
		return cqltype.EncodeBool(cell)
	case int:
		return cqltype.AppendInt(nil, int64(cell), t.FixedSize())
	case []int:
		parts := make([][]byte, len(cell))
		for i, element := range cell {
			parts[i] = encode(t.Elems[0], element)
		}
		return t.Pack(nil, parts)
	}
	return nil
}

var baseRelations = map[string]func(*Catalog, *base){
	"manto_schemas": func(c *Catalog, b *base) {
		oids := numbering{}
		for _, name := range c.schemas() {
			b.add(oids.of(name), name)
		}
	},
	"manto_relations": fillRelations,
	"manto_columns":   fillColumns,
	"manto_indexes":   fillIndexes,
	"manto_types":     fillTypes,
	"manto_names":     fillNames,
	"manto_session": func(c *Catalog, b *base) {
		current := slices.IndexFunc(c.SearchPath, func(name string) bool { return slices.Contains(c.schemas(), name) })
		b.add(c.User, cmp.Or(c.Database, "manto"), c.SearchPath[max(current, 0)], strings.Join(c.SearchPath, ","),
			"PostgreSQL "+ServerVersion, reservedWords, int(c.ProcessID))
	},
	"manto_settings": func(c *Catalog, b *base) {
		for _, setting := range c.Settings {
			b.add(setting.Name, setting.Value)
		}
	},
	"pg_cursors": func(c *Catalog, b *base) {
		for _, cursor := range c.Cursors {
			b.add(cursor.Name, cursor.Statement, cursor.Held, false, false)
		}
	},
}

func fillRelations(c *Catalog, b *base) {
	all := c.relations()
	visible := c.visibility(all)
	for _, r := range all {
		var definition, comment any
		if r.definition != "" {
			definition = r.definition
		}
		if r.kind == "r" && r.table.Option("comment").Text != "" {
			comment = r.table.Option("comment").Text
		}
		b.add(r.oid, r.name.Schema, r.name.Name, r.kind, len(r.columns), visible(r), definition, comment)
	}
}

func fillColumns(c *Catalog, b *base) {
	for _, r := range c.relations() {
		for i, column := range r.columns {
			oid, size := pgvalue.OID(column.Type)
			b.add(r.oid, i+1, column.Name, int(oid), int(size), r.kind == "r" && r.table.Column(column.Name).IsKey())
		}
	}
}

func fillIndexes(c *Catalog, b *base) {
	for _, r := range c.relations() {
		if r.kind != "i" {
			continue
		}
		var numbers []int
		columns := r.table.DeclaredOrder()
		for _, key := range r.keys {
			numbers = append(numbers, slices.Index(columns, key)+1)
		}
		b.add(r.oid, r.owner, r.primary, numbers, keyList(r.keys))
	}
}

func fillTypes(_ *Catalog, b *base) {
	for _, t := range pgvalue.Types {
		b.add(int(t.OID), t.Names[0], t.Names[1], int(t.Size), t.Category, 0, int(t.ArrayOID))
		b.add(int(t.ArrayOID), "_"+t.Names[0], t.Names[1]+"[]", -1, "A", int(t.OID), 0)
	}
}

// fillNames lists every spelling that a cast to regclass, regtype or regnamespace reads, and marks the one that it prints.
func fillNames(c *Catalog, b *base) {
	all := c.relations()
	visible := c.visibility(all)
	oids := numbering{}
	for _, name := range defined().relationNames() {
		all = append(all, relation{oid: oids.of(catalogSchema + "." + name), name: sqltext.Name{Schema: catalogSchema, Name: name}})
	}
	for _, r := range all {
		bare := r.name.Schema == catalogSchema || visible(r)
		if b.add("class", r.oid, QuoteName(r.name.Schema)+"."+QuoteName(r.name.Name), !bare); bare {
			b.add("class", r.oid, QuoteName(r.name.Name), true)
		}
	}
	for _, t := range pgvalue.Types {
		for i, name := range t.Names {
			b.add("type", int(t.OID), name, i == 1)
			b.add("type", int(t.ArrayOID), name+"[]", i == 1)
		}
	}
	oids = numbering{}
	for _, name := range c.schemas() {
		b.add("namespace", oids.of(name), QuoteName(name), true)
	}
}
