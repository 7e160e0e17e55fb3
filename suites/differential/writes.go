package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// modification returns an INSERT, UPDATE or DELETE.
func (g *generator) modification(conditional bool) string {
	switch n := g.IntN(10); {
	case g.table.IsCounter() && !g.slips():
		// What a counter does after it has been deleted is undefined in Cassandra.
		return g.update(false)
	case n < 4 || g.table.IsCounter():
		return g.insert(conditional)
	case n < 8:
		return g.update(conditional)
	}
	return g.deletion(conditional)
}

func (g *generator) batch() string {
	kind := g.maybe(2, "UNLOGGED ")
	if g.table.IsCounter() != g.slips() {
		kind = "COUNTER "
	}
	all := g.rows
	if g.testsRows {
		// Conditions keep a batch to one partition.
		g.rows = []([]value){pick(g, all...)}
		defer func() { g.rows = all }()
	}
	body := g.repeat(3, "; ", func() string { return g.modification(g.testsRows && g.oneIn(2)) })
	return "BEGIN " + kind + "BATCH " + body + "; APPLY BATCH"
}

// inOdds says how seldom a write uses IN, which does not go with conditions.
func (g *generator) inOdds() int {
	if g.testsRows {
		return 0
	}
	return 12
}

func (g *generator) using(withTTL bool) string {
	var options []string
	if withTTL && g.IntN(4) > 0 {
		options = append(options, "TTL "+g.integer(cqltype.Int, pick(g, 0, 3, 10, 30, 100)))
	}
	if g.oneIn(8) && !g.indexNeedsOrder && (!g.table.IsCounter() && !g.testsRows || g.slips()) {
		options = append(options, "TIMESTAMP "+g.integer(cqltype.Bigint, 10*max(1, g.steps+5-g.IntN(40))))
	}
	if len(options) == 0 {
		return ""
	}
	return " USING " + strings.Join(options, " AND ")
}

// integer returns a number where the grammar takes only a constant or a marker.
func (g *generator) integer(t *cqltype.Type, n int) string {
	if g.slips() {
		n = -n
	}
	if g.step.prepared && g.oneIn(2) {
		return g.bind(cqltype.AppendInt(nil, int64(n), t.FixedSize()))
	}
	return fmt.Sprint(n)
}

// keyFor returns the key columns that a write to these columns must give.
func (g *generator) keyFor(columns []*schema.Column) []*schema.Column {
	if !slices.ContainsFunc(columns, func(column *schema.Column) bool { return column.Kind != schema.Static }) != g.slips() {
		g.step.appliedOnly = true
		return g.table.PartitionKey()
	}
	return g.table.PrimaryKey()
}

func (g *generator) insert(conditional bool) string {
	cells, row := g.some(6, g.cells()), pick(g, g.rows...)
	columns := slices.Concat(g.keyFor(cells), cells[g.IntN(2):])
	// Cassandra overlooks an unselected cell that is older than the row's last INSERT, even when that has expired.
	// So an INSERT that expires leaves no older cells.
	expires := g.expiring && (g.table.DefaultTTL > 0 || g.oneIn(3))
	if expires {
		columns = g.table.Columns
	}
	var text string
	if g.oneIn(6) && g.suitsJSON(columns) {
		document := "{" + join(columns, ", ", func(column *schema.Column) string { return g.jsonField(row, column) }) + "}"
		text = "JSON " + cqltype.QuoteString(document) + pick(g, "", " DEFAULT UNSET", " DEFAULT NULL")
	} else {
		text = "(" + join(columns, ", ", nameOf) + ") VALUES (" + join(columns, ", ", func(column *schema.Column) string {
			if !column.IsKey() && g.oneIn(12) {
				return "null"
			}
			return g.termOf(column.Type, g.valueIn(row, column))
		}) + ")"
	}
	if conditional {
		text += " IF NOT EXISTS"
	}
	return "INSERT INTO t " + text + g.using(expires)
}

// suitsJSON reports whether the columns have the whole key, and no NaN that JSON would turn into a null element.
func (g *generator) suitsJSON(columns []*schema.Column) bool {
	return slices.Contains(columns, g.table.Columns[len(g.table.PrimaryKey())-1]) &&
		!slices.ContainsFunc(columns, func(column *schema.Column) bool {
			t := column.Type
			return (column.IsKey() || !t.IsScalar()) && (t.Contains(cqltype.KindFloat) || t.Contains(cqltype.KindDouble))
		})
}

func (g *generator) jsonField(row []value, column *schema.Column) string {
	name := cqltype.Text.AppendJSON(nil, []byte(nameOf(column)))
	return string(column.Type.AppendJSON(append(name, ": "...), g.valueIn(row, column).encoded))
}

func (g *generator) update(conditional bool) string {
	cells := g.some(3, g.cells())
	text := "UPDATE t" + g.using(g.expiring && g.oneIn(3)) + " SET " + join(cells, ", ", g.assignment)
	where := g.newClause(g.table)
	where.equalities(g.keyFor(cells), g.inOdds())
	return text + where.String() + g.conditions(conditional)
}

func (g *generator) assignment(column *schema.Column) string {
	if g.slips() {
		column = pick(g, g.table.PrimaryKey()...)
	}
	t, name := column.Type, nameOf(column)
	switch n := g.IntN(8); {
	case t.Kind == cqltype.KindCounter:
		return name + " = " + name + pick(g, " + ", " - ") + g.term(t)
	case t.IsMultiCell() == g.slips() || n == 0 || t.IsScalar():
		return name + " = " + g.nullable(t)
	case n < 4 && t.Kind != cqltype.KindSet || t.Kind == cqltype.KindUser:
		target, partType := g.part(column)
		if t.Kind == cqltype.KindList {
			return target + " = " + g.value(partType).literal
		}
		return target + " = " + g.nullable(partType)
	case n == 4 && t.Kind == cqltype.KindList:
		return name + " = " + g.term(t) + " + " + name
	case n == 5 && t.Kind == cqltype.KindMap:
		return name + " = " + name + " - " + g.term(cqltype.SetOf(t.Elems[0]))
	case n == 5 && !g.testsRows:
		return name + " -= " + g.term(t)
	}
	return name + " = " + name + " + " + g.term(t)
}

func (g *generator) nullable(t *cqltype.Type) string {
	if g.oneIn(8) {
		return "null"
	}
	return g.term(t)
}

// part names an element or field of a column, and returns its type. For other columns it names the whole.
func (g *generator) part(column *schema.Column) (string, *cqltype.Type) {
	switch t, name := column.Type, nameOf(column); t.Kind {
	case cqltype.KindList:
		if g.expiring || g.testsRows || g.hasPosition {
			// Manto finds positions by the tablet's clock, not the request's, and Cassandra only in rows that a condition tests.
			return name, t
		}
		g.hasPosition = true
		return name + "[" + g.integer(cqltype.Int, g.IntN(3)) + "]", t.Elems[0]
	case cqltype.KindSet, cqltype.KindMap:
		return name + "[" + g.term(t.Elems[0]) + "]", t.Elems[len(t.Elems)-1]
	case cqltype.KindUser:
		field := g.IntN(len(t.Fields))
		return name + "." + t.Fields[field], t.Elems[field]
	default:
		return name, t
	}
}

func (g *generator) deletion(conditional bool) string {
	where := g.newClause(g.table)
	if g.oneIn(2) {
		text := "DELETE FROM t" + g.using(false)
		where.equalities(g.table.PartitionKey(), 2*g.inOdds())
		if g.testsRows || g.oneIn(2) {
			where.equalities(g.table.Clustering(), g.inOdds())
		} else {
			where.clustering()
		}
		return text + where.String() + g.conditions(conditional)
	}
	cells := g.some(2, g.cells())
	text := "DELETE " + join(cells, ", ", g.wholeOrPart) + " FROM t" + g.using(false)
	key := g.keyFor(cells)
	if g.testsRows && !conditional && slices.ContainsFunc(cells, isRegular) {
		key = g.table.PrimaryKey() // Cassandra misses the rest of the key only if the batch's conditions hold.
	}
	where.equalities(key, g.inOdds())
	return text + where.String() + g.conditions(conditional)
}

func isRegular(column *schema.Column) bool { return column.Kind == schema.Regular }

func (g *generator) wholeOrPart(column *schema.Column) string {
	if column.Type.IsMultiCell() == g.slips() || g.oneIn(3) {
		return nameOf(column)
	}
	target, _ := g.part(column)
	return target
}

func (g *generator) conditions(conditional bool) string {
	if !conditional {
		return ""
	} else if g.oneIn(4) {
		return " IF EXISTS"
	}
	return " IF " + g.repeat(2, " AND ", func() string {
		column := pick(g, g.cells()...)
		g.step.appliedOnly = g.step.appliedOnly || column.Kind == schema.Static
		target, t := nameOf(column), column.Type
		// Cassandra compares a map's value as if it had the type of the key.
		if t.Kind != cqltype.KindSet && (t.Kind != cqltype.KindMap || t.Elems[0].Equal(t.Elems[1])) && g.oneIn(3) {
			target, t = g.part(column)
		}
		switch {
		case t.IsCollection() && target == nameOf(column) && g.oneIn(4):
			return target + " CONTAINS " + g.term(t.Elems[len(t.Elems)-1])
		case t.Kind == cqltype.KindMap && target == nameOf(column) && g.oneIn(4):
			return target + " CONTAINS KEY " + g.term(t.Elems[0])
		case g.oneIn(6):
			return target + " IN " + g.list(t, func() value { return g.value(t) })
		}
		if g.oneIn(2) {
			return target + pick(g, " = ", " != ") + g.nullable(t)
		}
		// Cassandra refuses to order null, or an empty collection, only if it comes to evaluate the condition.
		operand := g.value(t)
		for t.IsCollection() && t.Len(operand.encoded) == 0 {
			operand = g.value(t)
		}
		return target + pick(g, " < ", " <= ", " > ", " >= ") + operand.literal
	})
}
