package main

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// generator tells one story: a schema, and then statements on it, most of them valid.
type generator struct {
	*rand.Rand
	// step is the one being written. Its markers bind values in the order in which the text is made.
	step step
	// queued holds schema statements that are still to run.
	queued []string

	table *schema.Table
	// view is nil unless the table has a materialized view.
	view      *schema.Table
	userTypes []*cqltype.Type
	// rows holds primary keys that are likely to be in use.
	rows [][]value

	// conditional stories use IF. Such writes are stamped by each server's own clock, so write times are not compared,
	// and nothing expires, since they are judged by that clock too.
	conditional bool
	expiring    bool
	// indexMissesExpiry rules out expiry too. Cassandra's plain index on a key loses rows when some of their cells expire,
	// and its storage-attached one ignores the request's clock.
	indexMissesExpiry bool
	// indexNeedsOrder rules out USING TIMESTAMP, as that plain index also loses a row that an older write brings back.
	indexNeedsOrder bool
	// foldsCase rules out ranges of inet in filters. Beside a storage-attached index Cassandra orders IPv4 among IPv6, and
	// it cannot be asked again without an index that ignores case.
	foldsCase bool
	// testsRows is set while the step is a write with conditions.
	testsRows bool
	// hasPosition is set once the step names a position in a list. That may be a fault, so there is no second,
	// and none in a careless step.
	hasPosition bool
	// careless is set while the step is allowed a mistake.
	careless      bool
	clockSeconds  int
	steps, serial int
}

func newGenerator(seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	g.conditional = g.oneIn(4)
	g.inventSchema()
	g.expiring = !g.conditional && !g.indexMissesExpiry && g.view == nil && !g.table.IsCounter() && g.oneIn(2)
	for range 12 {
		key := make([]value, len(g.table.PrimaryKey()))
		for i, column := range g.table.PrimaryKey() {
			key[i] = g.valueOf(column)
		}
		if len(g.rows) > 0 {
			copy(key, pick(g, g.rows...)[:g.IntN(len(key))])
		}
		g.rows = append(g.rows, key)
	}
	return g
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// slips reports whether to make a mistake at this point. A step gets one at most, as it matters little which of two is reported.
func (g *generator) slips() bool {
	if !g.careless || !g.oneIn(12) {
		return false
	}
	g.careless = false
	return true
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// maybe returns text one time in n.
func (g *generator) maybe(n int, text string) string {
	if g.oneIn(n) {
		return text
	}
	return ""
}

func join[T any](items []T, separator string, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, separator)
}

// repeat joins from one to most texts.
func (g *generator) repeat(most int, separator string, text func() string) string {
	return join(make([]struct{}, 1+g.IntN(most)), separator, func(struct{}) string { return text() })
}

// some returns from one to most of the columns, in any order.
func (g *generator) some(most int, columns []*schema.Column) []*schema.Column {
	columns = slices.Clone(columns)
	g.Shuffle(len(columns), func(i, j int) { columns[i], columns[j] = columns[j], columns[i] })
	return columns[:min(1+g.IntN(most), len(columns))]
}

func nameOf(column *schema.Column) string { return cqltype.QuoteName(column.Name) }

func (g *generator) next() step {
	g.steps++
	g.step = step{pageSize: client.DefaultPageSize, timestampMicros: int64(g.steps) * 10}
	if len(g.queued) > 0 {
		g.step.text, g.queued = g.queued[0], g.queued[1:]
		return g.step
	}
	if g.expiring && g.oneIn(10) {
		g.clockSeconds += 1 + g.IntN(4)
	}
	g.step.atSeconds, g.step.prepared, g.careless = g.clockSeconds, g.oneIn(4), g.oneIn(4)
	g.testsRows, g.hasPosition = g.conditional && g.oneIn(2), g.careless
	switch n := g.IntN(4000); {
	case n < 1:
		return step{restart: true}
	case n < 5:
		g.step.prepared, g.step.text = false, g.alterSchema()
		return g.step
	case n < 1500:
		g.step.text = g.modification(g.testsRows)
	case n < 1650:
		g.step.text = g.batch()
	default:
		g.step.text = g.selection()
	}
	if g.careless && g.oneIn(20) {
		g.step.text = g.garble(g.step.text)
	}
	return g.step
}

// garble drops, doubles or swaps a token.
func (g *generator) garble(text string) string {
	var tokens []string
	for token := range parser.Tokenize(text) {
		tokens = append(tokens, token.Text)
	}
	switch at := 1 + g.IntN(len(tokens)-2); g.IntN(3) {
	case 0:
		tokens = slices.Delete(tokens, at, at+1)
	case 1:
		tokens = slices.Insert(tokens, at, tokens[at])
	default:
		tokens[at], tokens[at+1] = tokens[at+1], tokens[at]
	}
	return strings.Join(tokens, " ")
}
