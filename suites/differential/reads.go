package main

import (
	"fmt"
	"slices"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

func (g *generator) selection() string {
	table := g.table
	if g.view != nil && g.oneIn(3) {
		table = g.view
	}
	g.step.pageSize = pick(g, 0, 0, 0, 5000, 5000, 5000, 1, 2, 3, 7)
	head, grouped := g.selectors(table)
	where, filtering := g.newClause(table), false
	keyed := g.IntN(10) < 6
	if keyed {
		where.equalities(table.PartitionKey(), 4)
	}
	if !keyed && g.oneIn(3) || g.slips() {
		where.tokens()
	}
	if (keyed || g.oneIn(6)) && g.IntN(3) > 0 {
		where.clustering()
		filtering = !keyed
	}
	if g.oneIn(4) || len(table.Indexes) > 0 && g.oneIn(3) {
		where.filters()
		filtering = len(table.Indexes) == 0 || g.oneIn(2)
	}
	text := "SELECT " + head + " FROM " + table.Name + where.String()
	if grouped && g.IntN(3) > 0 || g.oneIn(20) {
		text += " GROUP BY " + join(g.keyPrefix(table, table.PrimaryKey(), table.PartitionKeySize), ", ", nameOf)
	}
	// Cassandra sorts the partitions of SELECT JSON * by their text.
	if table.ClusteringSize > 0 && head != "JSON *" && (keyed && g.oneIn(3) || g.slips()) {
		reversed := g.IntN(3) > 0
		text += " ORDER BY " + join(g.keyPrefix(table, table.Clustering(), 1), ", ", func(column *schema.Column) string {
			return nameOf(column) + direction(column.Descending != reversed != g.slips())
		})
	}
	for _, limit := range []string{" PER PARTITION LIMIT ", " LIMIT "} {
		if g.oneIn(7) {
			text += limit + g.integer(cqltype.Int, 1+g.IntN(4))
		}
	}
	if filtering != g.slips() {
		text += " ALLOW FILTERING"
	}
	return text
}

// keyPrefix returns at least so many of the first columns.
func (g *generator) keyPrefix(table *schema.Table, columns []*schema.Column, least int) []*schema.Column {
	if g.slips() {
		return g.some(2, table.Columns)
	}
	return columns[:least+g.IntN(len(columns)-least+1)]
}

// selectors returns what stands between SELECT and FROM, and whether it aggregates.
func (g *generator) selectors(table *schema.Table) (string, bool) {
	json := g.maybe(12, "JSON ")
	switch n := g.IntN(20); {
	case n < 7:
		return json + "*", false
	case n < 8:
		columns := slices.DeleteFunc(slices.Clone(table.Columns), func(column *schema.Column) bool {
			return (column.Kind != schema.PartitionKey && (column.Kind != schema.Static || g.oneIn(2))) != g.slips()
		})
		return json + "DISTINCT " + join(columns, ", ", nameOf), false
	case n < 12:
		return g.repeat(3, ", ", func() string { return g.aggregate(pick(g, table.Columns...)) }), true
	}
	// These are never JSON: Java 17 prints some computed floats with a needless digit.
	return g.repeat(3, ", ", func() string {
		return g.selector(table, pick(g, table.Columns...)) + g.maybe(10, pick(g, " AS a", ` AS "B"`))
	}), false
}

func (g *generator) aggregate(column *schema.Column) string {
	name := nameOf(column)
	switch n := g.IntN(8); {
	case n < 2:
		return pick(g, "count(*)", "count(1)", "count("+name+")")
	case n < 4 && column.Type.IsNumeric() != g.slips():
		return pick(g, "sum", "avg") + "(" + name + ")"
	case n < 6 && hasFaithfulExtremes(column):
		return pick(g, "min", "max") + "(" + name + ")"
	}
	return name
}

// hasFaithfulExtremes is false where Cassandra's min and max are wrong: it types those of a timeuuid as blob.
func hasFaithfulExtremes(column *schema.Column) bool {
	return column.Type.Kind != cqltype.KindTimeUUID
}

func (g *generator) selector(table *schema.Table, column *schema.Column) string {
	t, name := column.Type, nameOf(column)
	if refusesOtherConstants(t) && g.slips() {
		t = pick(g, cqltype.Int, cqltype.Text, cqltype.Blob, cqltype.Time, cqltype.TimeUUID, cqltype.Double)
	}
	switch n := g.IntN(20); {
	case n < 6 || column.Descending && !column.Type.IsScalar():
		return name
	case n < 9 && column.IsKey() == g.slips() && !table.IsCounter():
		if g.conditional || table == g.view {
			return "ttl(" + name + ")"
		}
		return pick(g, "writetime", "ttl", "maxwritetime") + "(" + g.wholeOrPart(column) + ")"
	case n < 10:
		return "token(" + join(table.PartitionKey(), ", ", nameOf) + ")"
	case n < 11 && hasFaithfulExtremes(column):
		return pick(g, "to_json", "mask_default", "mask_null", "mask_hash") + "(" + name + ")"
	case n < 12:
		return fmt.Sprintf(pick(g, "(%s, %s)", "[%s, %[1]s]%.0s"), name, nameOf(pick(g, table.Columns...)))
	case n < 14 && t.IsScalar():
		return g.cast(column, cqltype.Text)
	case t.IsNumeric():
		return g.arithmetic(table, column)
	case t.IsScalar():
		return g.scalarFunction(t, name)
	}
	return g.compositeSelector(column)
}

func (g *generator) arithmetic(table *schema.Table, column *schema.Column) string {
	name, other := nameOf(column), pick(g, table.Columns...)
	operator := pick(g, " + ", " - ", " * ", " / ", " % ")
	switch g.IntN(6) {
	case 0:
		return fmt.Sprintf(pick(g, "- %s", "abs(%s)", "round(%s)"), name)
	case 1, 2:
		return g.cast(column, pick(g,
			cqltype.Tinyint, cqltype.Int, cqltype.Bigint, cqltype.Varint, cqltype.Float, cqltype.Double, cqltype.Decimal))
	case 3:
		return name + operator + pick(g, "2", "-3", "0", "1.5", "(bigint) 7")
	}
	if other.Type.IsNumeric() == g.slips() {
		other = column
	}
	return name + operator + nameOf(other)
}

// cast spares Cassandra that of a descending column to its own type, which it refuses.
func (g *generator) cast(column *schema.Column, to *cqltype.Type) string {
	if column.Descending && column.Type.Equal(to) {
		return nameOf(column)
	}
	return "cast(" + nameOf(column) + " AS " + to.String() + ")"
}

// scalarCalls holds formats for calls on a value of each kind.
var scalarCalls = map[cqltype.Kind][]string{
	cqltype.KindText:  {"%s + 'x'", "mask_inner(%s, 1, 0)", "mask_outer(%s, 0, 1, '#')", "mask_replace(%s, 'z')"},
	cqltype.KindASCII: {"%s + 'é'", "mask_inner(%s, 0, 1)"},
	cqltype.KindBlob:  {"blob_as_int(%s)", "blob_as_text(%s)", "blobAsVarint(%s)"},
	cqltype.KindTimestamp: {
		"to_date(%s)", "%s + 1mo", "%s - 2h", "floor(%s, 1h)", "floor(%s, 1mo)", "min_timeuuid(%s)", "max_timeuuid(%s)",
	},
	cqltype.KindDate:     {"to_timestamp(%s)", "%s - 1y", "%s + 1h", "floor(%s, 7d)", "to_unix_timestamp(%s)"},
	cqltype.KindTime:     {"floor(%s, 15m)", "floor(%s, 1d)"},
	cqltype.KindTimeUUID: {"to_date(%s)", "toTimestamp(%s)", "to_unix_timestamp(%s)", "floor(%s, 1d)", "cast(%s AS date)"},
}

func (g *generator) scalarFunction(t *cqltype.Type, name string) string {
	formats := append([]string{t.String() + "_as_blob(%s)"}, scalarCalls[t.Kind]...)
	return fmt.Sprintf(pick(g, formats...), name)
}

func (g *generator) compositeSelector(column *schema.Column) string {
	t, name := column.Type, nameOf(column)
	switch n := g.IntN(6); {
	case t.Kind == cqltype.KindVector:
		return pick(g, "similarity_euclidean", "similarity_dot_product") + "(" + name + ", [1.0, 2.5])"
	case !t.IsCollection() || n < 2 && t.Kind != cqltype.KindList:
		target, _ := g.part(column)
		return target
	case n < 3 && t.Kind != cqltype.KindList:
		bound := func() string { return g.maybe(2, g.value(t.Elems[0]).literal) }
		return name + "[" + bound() + " .. " + bound() + "]"
	case t.Kind == cqltype.KindMap:
		return pick(g, "map_keys", "map_values", "collection_count") + "(" + name + ")"
	}
	return "collection_" + pick(g, "count", "min", "max", "sum", "avg") + "(" + name + ")"
}
