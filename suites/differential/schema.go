package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

func (g *generator) scalarType() *cqltype.Type {
	if g.oneIn(3) {
		return pick(g, cqltype.Int, cqltype.Text)
	}
	for {
		if t := pick(g, cqltype.Scalars()...); t.Kind != cqltype.KindCounter {
			return t
		}
	}
}

// frozenType returns a type that is one value, nested at most so deep.
func (g *generator) frozenType(depth int) *cqltype.Type {
	if depth == 0 || !g.oneIn(4) {
		return g.scalarType()
	}
	return g.compositeType(depth - 1).Freeze()
}

// orderedType returns a type that can be a key.
func (g *generator) orderedType(depth int) *cqltype.Type {
	for {
		if t := g.frozenType(depth); !t.Contains(cqltype.KindDuration) {
			return t
		}
	}
}

func (g *generator) compositeType(depth int) *cqltype.Type {
	switch g.IntN(9) {
	case 0, 1:
		return cqltype.ListOf(g.frozenType(depth))
	case 2, 3:
		return cqltype.SetOf(g.orderedType(depth))
	case 4, 5:
		return cqltype.MapOf(g.orderedType(depth), g.frozenType(depth))
	case 6:
		return cqltype.TupleOf(g.frozenType(depth), g.scalarType())
	case 7:
		return cqltype.VectorOf(pick(g, cqltype.Float, cqltype.Int, cqltype.Bigint), 2)
	}
	if len(g.userTypes) == 0 {
		t := &cqltype.Type{Kind: cqltype.KindUser, Name: "ut", Fields: []string{"x", "y", "z"},
			Elems: []*cqltype.Type{g.scalarType(), g.scalarType(), cqltype.SetOf(cqltype.Int).Freeze()}}
		g.userTypes = append(g.userTypes, t)
		g.queued = append(g.queued, fmt.Sprintf("CREATE TYPE ut (x %s, y %s, z %s)", t.Elems[0], t.Elems[1], t.Elems[2]))
	}
	return g.userTypes[0]
}

func (g *generator) inventColumn(kind schema.ColumnKind, counter bool) *schema.Column {
	g.serial++
	column := &schema.Column{Kind: kind, Name: fmt.Sprint([]string{"p", "c", "s", "v"}[kind], g.serial, g.maybe(15, "X"))}
	switch {
	case column.IsKey():
		column.Type, column.Descending = g.orderedType(g.IntN(2)), kind == schema.Clustering && g.oneIn(3)
	case counter:
		column.Type = cqltype.Counter
	case g.oneIn(3):
		column.Type = g.compositeType(1)
	default:
		column.Type = g.frozenType(2)
	}
	return column
}

func definition(column *schema.Column) string {
	if column.Kind == schema.Static {
		return fmt.Sprint(nameOf(column), " ", column.Type, " STATIC")
	}
	return fmt.Sprint(nameOf(column), " ", column.Type)
}

func primaryKey(table *schema.Table) string {
	key := "(" + join(table.PartitionKey(), ", ", nameOf) + ")"
	if table.ClusteringSize > 0 {
		key += ", " + join(table.Clustering(), ", ", nameOf)
	}
	return "PRIMARY KEY (" + key + ")"
}

func clusteringOrder(table *schema.Table) string {
	if table.ClusteringSize == 0 {
		return ""
	}
	return " WITH CLUSTERING ORDER BY (" + join(table.Clustering(), ", ", func(column *schema.Column) string {
		return nameOf(column) + direction(column.Descending)
	}) + ")"
}

func direction(descending bool) string {
	if descending {
		return " DESC"
	}
	return " ASC"
}

func (g *generator) inventSchema() {
	counter, clustering := !g.conditional && g.oneIn(12), pick(g, 0, 1, 1, 2, 2, 3)
	counts := []int{pick(g, 1, 1, 2), clustering, min(clustering, pick(g, 0, 0, 1, 2)), 2 + g.IntN(4)}
	var columns []*schema.Column
	for kind, count := range counts {
		for range count {
			columns = append(columns, g.inventColumn(schema.ColumnKind(kind), counter))
		}
	}
	g.table = (&schema.Table{Name: "t"}).WithColumns(columns)
	g.queued = append(g.queued,
		fmt.Sprintf("CREATE TABLE t (%s, %s)%s", join(columns, ", ", definition), primaryKey(g.table), clusteringOrder(g.table)))
	switch {
	case counter:
	case g.oneIn(3):
		using := g.maybe(2, " USING 'sai'")
		for _, column := range g.some(2, g.table.Columns) {
			g.queued = append(g.queued, g.createIndex(column, using))
		}
	case !g.table.HasStatics() && g.oneIn(4):
		g.inventView()
	}
}

func (g *generator) createIndex(column *schema.Column, using string) string {
	target := nameOf(column)
	if column.Type.Kind == cqltype.KindVector {
		return "CREATE INDEX ON t (nope)" // Whether Cassandra lets an indexed vector be filtered depends on the other columns.
	} else if column.Type.Kind == cqltype.KindInet || column.Type.Contains(cqltype.KindVector) {
		using = "" // Cassandra's storage-attached index orders IPv4 among IPv6, unlike its filter; a NaN in a vector fails it.
	}
	if last := g.table.Columns[len(g.table.Columns)-1]; column.Kind == schema.Static && using == "" && column != last {
		// Cassandra's plain index on a static column finds nothing once a clustering column is restricted.
		return g.createIndex(last, using)
	}
	switch t := column.Type; {
	case t.IsCollection() && !t.IsMultiCell():
		target = "FULL(" + target + ")"
	case t.Kind == cqltype.KindMap:
		target = pick(g, "KEYS", "VALUES", "ENTRIES") + "(" + target + ")"
	case t.IsString() && using != "" && !column.IsKey():
		options := g.maybe(2, " WITH OPTIONS = {'case_sensitive': 'false'}")
		using, g.foldsCase = using+options, g.foldsCase || options != ""
	}
	g.indexMissesExpiry = g.indexMissesExpiry || column.IsKey() || using != ""
	g.indexNeedsOrder = g.indexNeedsOrder || column.IsKey() && using == ""
	g.table.Indexes = append(g.table.Indexes, &schema.Index{Column: column.ID})
	return "CREATE INDEX ON t (" + target + ")" + using
}

func (g *generator) inventView() {
	key := slices.Clone(g.table.PrimaryKey())
	if extra := pick(g, g.cells()...); !extra.Type.IsMultiCell() && !extra.Type.Contains(cqltype.KindDuration) {
		key = append(key, extra)
	}
	g.Shuffle(len(key), func(i, j int) { key[i], key[j] = key[j], key[i] })
	if first := key[0]; first.Descending || !first.IsKey() && mayBeEmpty(first) {
		return // In Cassandra the column would go on being descending as a partition key; or it might be empty.
	}
	var columns []*schema.Column
	for i, column := range key {
		kind := schema.ColumnKind(min(i, 1))
		columns = append(columns, &schema.Column{
			ID: column.ID, Name: column.Name, Type: column.Type, Kind: kind, Descending: i > 0 && g.oneIn(3),
		})
	}
	columns = append(columns, slices.DeleteFunc(slices.Clone(g.cells()), func(c *schema.Column) bool { return slices.Contains(key, c) })...)
	g.view = (&schema.Table{Name: "mv"}).WithColumns(columns)
	where := join(key, " AND ", func(column *schema.Column) string { return nameOf(column) + " IS NOT NULL" })
	if filtered := g.table.Columns[g.table.PartitionKeySize]; filtered.Kind == schema.Clustering && g.oneIn(2) {
		where += " AND " + nameOf(filtered) + pick(g, " > ", " <= ", " = ") + g.value(filtered.Type).literal
	}
	g.queued = append(g.queued,
		fmt.Sprintf("CREATE MATERIALIZED VIEW mv AS SELECT * FROM t WHERE %s %s%s", where, primaryKey(g.view), clusteringOrder(g.view)))
}

func mayBeEmpty(column *schema.Column) bool {
	return column.Type.IsString() || column.Type.Kind == cqltype.KindBlob
}

// cells returns the table's static and regular columns.
func (g *generator) cells() []*schema.Column { return g.table.Columns[len(g.table.PrimaryKey()):] }

// alterSchema changes the table while it holds rows.
func (g *generator) alterSchema() string {
	switch victim := pick(g, g.cells()...); {
	case g.oneIn(4):
		return "TRUNCATE t"
	case g.oneIn(3) && len(g.cells()) > 2:
		g.step.onSuccess = func() {
			g.table = g.table.WithColumns(slices.Delete(slices.Clone(g.table.Columns), victim.Ordinal, victim.Ordinal+1))
		}
		return "ALTER TABLE t DROP " + nameOf(victim)
	case g.oneIn(3) && g.view == nil:
		if g.expiring {
			return g.createIndex(victim, "")
		}
		return g.createIndex(victim, g.maybe(2, " USING 'sai'"))
	case g.oneIn(2) && g.expiring:
		g.table.DefaultTTL = pick[int32](g, 0, 20, 50)
		return fmt.Sprint("ALTER TABLE t WITH default_time_to_live = ", g.table.DefaultTTL)
	}
	added := g.inventColumn(schema.Regular, g.table.IsCounter())
	if len(g.queued) > 0 {
		added.Type = cqltype.Int // Its user type is yet to be created.
	}
	g.step.onSuccess = func() { g.table = g.table.WithColumns(append(slices.Clone(g.table.Columns), added)) }
	return strings.TrimSpace("ALTER TABLE t ADD " + definition(added))
}
