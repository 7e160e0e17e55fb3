package main

import (
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// clause collects the relations of a WHERE clause, most of them aimed at one row.
type clause struct {
	*generator
	table     *schema.Table
	target    []value
	relations []string
	leading   []byte
}

func (g *generator) newClause(table *schema.Table) *clause {
	return &clause{generator: g, table: table, target: pick(g, g.rows...)}
}

func (c *clause) String() string {
	if len(c.relations) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(c.relations, " AND ")
}

func (c *clause) add(relation string) { c.relations = append(c.relations, relation) }

// valueIn returns a likely value of a column: if it is of the base table's key, mostly the one that a given row has.
func (g *generator) valueIn(row []value, column *schema.Column) value {
	if base := g.table.Column(column.Name); base != nil && base.IsKey() && (g.testsRows || !g.oneIn(12)) {
		return row[base.Ordinal]
	}
	return g.valueOf(column)
}

// valueOf returns any value of a column, except that a whole partition key is never empty.
func (g *generator) valueOf(column *schema.Column) value {
	isWholeKey := func(table *schema.Table) bool {
		return table != nil && table.PartitionKeySize == 1 && table.Columns[0].Name == column.Name
	}
	for {
		if v := g.value(column.Type); len(v.encoded) > 0 || !isWholeKey(g.table) && !isWholeKey(g.view) {
			return v
		}
	}
}

func (c *clause) anyValue(column *schema.Column) value {
	return c.valueIn(pick(c.generator, c.rows...), column)
}

// equalities restricts each column by =, or one time in inOneIn by IN, unless that is 0.
func (c *clause) equalities(columns []*schema.Column, inOneIn int) {
	for _, column := range columns {
		switch {
		case c.slips():
			c.arbitrary(pick(c.generator, c.table.Columns...))
		case inOneIn > 0 && c.oneIn(inOneIn):
			c.add(nameOf(column) + " IN " + c.list(column.Type, func() value { return c.anyValue(column) }))
		default:
			c.add(nameOf(column) + " = " + c.termOf(column.Type, c.valueIn(c.target, column)))
		}
	}
}

// inequalities gives one or both ends of an interval.
func (c *clause) inequalities(relation func(operator string) string) {
	c.careless = false // What Cassandra makes of a null or unset end depends on the rest of the clause.
	for _, operators := range pick(c.generator, [][]string{{">", ">="}}, [][]string{{"<", "<="}}, [][]string{{">", ">="}, {"<", "<="}}) {
		c.add(relation(" " + pick(c.generator, operators...) + " "))
	}
}

func (c *clause) interval(column *schema.Column) {
	c.inequalities(func(operator string) string {
		return nameOf(column) + operator + c.termOf(column.Type, c.anyValue(column))
	})
}

// tuple returns values for several columns, and leaves the first in c.leading.
func (c *clause) tuple(columns []*schema.Column) string {
	row := pick(c.generator, c.rows...)
	valueOf := func(column *schema.Column) value {
		v := c.valueIn(row, column)
		if column == columns[0] {
			c.leading = v.encoded
		}
		return v
	}
	if !c.step.prepared || c.oneIn(2) {
		return "(" + join(columns, ", ", func(column *schema.Column) string { return c.termOf(column.Type, valueOf(column)) }) + ")"
	}
	var packed []byte
	for _, column := range columns {
		packed = cqltype.AppendElement(packed, valueOf(column).encoded)
	}
	return c.bind(packed)
}

// clustering restricts some first clustering columns, and perhaps the next by an interval or a multi-column relation.
func (c *clause) clustering() {
	columns := c.table.Clustering()
	fixed := min(c.IntN(len(columns)+1), c.IntN(len(columns)+2))
	c.equalities(columns[:fixed], 5)
	if columns = columns[fixed:]; len(columns) == 0 {
		return
	}
	run := func() (string, []*schema.Column) {
		run := columns[:1+c.IntN(len(columns))]
		return "(" + join(run, ", ", nameOf) + ")", run
	}
	switch names, tied := run(); c.IntN(8) {
	case 0, 1:
		c.interval(columns[0])
	case 2, 3:
		c.tupleInterval(run)
	case 4:
		c.add(names + " = " + c.tuple(tied))
	case 5:
		if slices.ContainsFunc(tied, mayBeEmpty) {
			return // Here Cassandra takes an empty value to be unset.
		}
		c.add(names + " IN (" + c.repeat(3, ", ", func() string { return c.tuple(tied) }) + ")")
	}
}

// tupleInterval leaves out an upper end that differs in length from the lower, unless its first value is the greater.
// Cassandra finds the wrong rows between such ends.
func (c *clause) tupleInterval(run func() (string, []*schema.Column)) {
	var lower []byte
	var lowerSize, bound int
	confusing := false
	c.inequalities(func(operator string) string {
		names, tied := run()
		bound = len(c.step.values)
		relation := names + operator + c.tuple(tied)
		confusing = lowerSize > 0 && lowerSize != len(tied) && tied[0].Type.Compare(lower, c.leading) >= 0
		lower, lowerSize = c.leading, len(tied)
		return relation
	})
	if confusing {
		c.relations, c.step.values, c.step.unset = c.relations[:len(c.relations)-1], c.step.values[:bound], c.step.unset[:bound]
	}
}

func (c *clause) tokens() {
	key := c.table.PartitionKey()
	c.careless = false
	left := "token(" + join(key, ", ", nameOf) + ")"
	right := func() string {
		if c.oneIn(2) {
			return pick(c.generator, "0", "-9223372036854775808", "9223372036854775807", "4611686018427387904", "-4611686018427387904")
		}
		row := pick(c.generator, c.rows...)
		return "token(" + join(key, ", ", func(column *schema.Column) string { return c.termOf(column.Type, c.valueIn(row, column)) }) + ")"
	}
	if c.oneIn(5) {
		c.add(left + " = " + right())
		return
	}
	c.inequalities(func(operator string) string { return left + operator + right() })
}

// arbitrary restricts a column in any way that suits its type, whatever its place in the key.
func (c *clause) arbitrary(column *schema.Column) {
	t, name := column.Type, nameOf(column)
	switch {
	case column.Kind == schema.Static && t.IsMultiCell():
		// Cassandra's filter finds the deleted elements of a static collection.
	case c.slips() && refusesOtherConstants(t) && !column.Descending && !t.Contains(cqltype.KindASCII):
		c.add(name + pick(c.generator, " CONTAINS ", " CONTAINS KEY ", " != ", " LIKE ", " = ", " > ") + c.value(t).literal)
	case column.Descending && t.IsCollection():
		c.interval(column) // Cassandra does not see that a descending column is a collection.
	case t.Kind == cqltype.KindMap && c.oneIn(3):
		c.add(name + " CONTAINS KEY " + c.term(t.Elems[0]))
	case t.Kind == cqltype.KindMap && c.oneIn(2):
		c.add(name + "[" + c.term(t.Elems[0]) + "] = " + c.term(t.Elems[1]))
	case t.IsCollection() && (t.IsMultiCell() || c.oneIn(2)):
		c.add(name + " CONTAINS " + c.term(t.Elems[len(t.Elems)-1]))
	case c.oneIn(3) && (t.Kind != cqltype.KindInet || !c.foldsCase):
		c.interval(column)
	case c.oneIn(6):
		c.careless = false // Cassandra's filter overlooks whatever follows a null in the list.
		c.add(name + " IN " + c.list(t, func() value { return c.anyValue(column) }))
	default:
		c.add(name + " = " + c.termOf(t, c.anyValue(column)))
	}
}

// filters adds restrictions that need an index or ALLOW FILTERING.
func (c *clause) filters() {
	columns := slices.DeleteFunc(slices.Clone(c.table.Columns), func(column *schema.Column) bool {
		return !slices.ContainsFunc(c.table.Indexes, func(index *schema.Index) bool { return index.Column == column.ID })
	})
	if len(columns) == 0 || c.oneIn(3) {
		columns = c.table.Columns
	}
	for _, column := range c.some(pick(c.generator, 1, 1, 2), columns) {
		// Cassandra does not see that a value is unset once it has merged the relation with a multi-column one.
		c.careless = c.careless && column.Kind != schema.Clustering
		c.arbitrary(column)
	}
}
