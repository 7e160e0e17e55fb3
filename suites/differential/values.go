package main

import (
	"fmt"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
)

// samples holds a few literals of each scalar type: few, so that keys meet and conditions hold. The first are the likeliest.
var samples = map[cqltype.Kind][]string{
	cqltype.KindASCII:    {"'a'", "'b'", "'B'", "'ab'", "''", "'it''s'"},
	cqltype.KindText:     {"'a'", "'b'", "'A'", "'é'", "''", "'ab'", `'"\'`, "'日本'"},
	cqltype.KindBlob:     {"0x00", "0x01", "0xff", "0x", "0x0000", "0x00ff", "0x00000001"},
	cqltype.KindBoolean:  {"true", "false"},
	cqltype.KindTinyint:  {"0", "1", "-1", "2", "127", "-128"},
	cqltype.KindSmallint: {"0", "1", "-1", "2", "32767", "-32768"},
	cqltype.KindInt:      {"0", "1", "2", "-1", "3", "2147483647", "-2147483648"},
	cqltype.KindBigint:   {"0", "1", "-1", "2", "4294967296", "-4503599627370497"},
	cqltype.KindCounter:  {"1", "2", "-1", "0", "5000000000"},
	cqltype.KindVarint:   {"0", "1", "-1", "128", "-129", "123456789012345678901234567890"},
	cqltype.KindFloat:    {"0.0", "1.5", "-2.25", "0.1", "1e10", "-0.0", "NaN", "Infinity"},
	cqltype.KindDouble:   {"0.0", "1.5", "-2.25", "0.1", "1e100", "-0.0", "NaN", "-Infinity"},
	cqltype.KindDecimal:  {"0", "1.5", "-2.25", "100", "0.001", "1234567890.125"},
	cqltype.KindDate:     {"'2020-01-31'", "'1970-01-01'", "'2024-02-29'", "'1969-12-31'", "'9999-12-31'"},
	cqltype.KindTime:     {"'00:00:00'", "'12:30:00.5'", "'08:00:01'", "'23:59:59.999999999'"},
	cqltype.KindTimestamp: {
		"'2020-01-31 10:00:00+0000'", "'2020-01-31T10:30:00.123Z'", "0", "'2024-02-29 23:59:59-0100'", "4102444800000",
	},
	cqltype.KindDuration: {"1h", "2d", "1mo", "-3s", "1y2mo3d4h", "1ns"},
	cqltype.KindInet:     {"'127.0.0.1'", "'10.0.0.255'", "'::1'", "'2001:db8::ff00:42'"},
	cqltype.KindUUID: {
		"00000000-0000-4000-8000-000000000001", "ffffffff-0000-4000-8000-000000000000",
		"50554d6e-29bb-11e5-b345-feff819cdc9f", "00000001-29bb-11e6-b345-feff819cdc9f",
	},
	cqltype.KindTimeUUID: {
		"50554d6e-29bb-11e5-b345-feff819cdc9f", "00000001-29bb-11e6-b345-feff819cdc9f",
		"50554d6e-29bb-11e5-b345-01ff819cdc9f", "ffffffff-ffff-11e4-8000-000000000000",
	},
}

// value is one value, in each of the forms in which a client can send it.
type value struct {
	literal string
	encoded []byte
}

func (g *generator) value(t *cqltype.Type) value {
	if t.IsScalar() {
		choices := samples[t.Kind]
		literal := choices[min(g.IntN(len(choices)), g.IntN(len(choices)))]
		text := literal
		if strings.HasPrefix(text, "'") {
			text = strings.ReplaceAll(text[1:len(text)-1], "''", "'")
		}
		encoded, err := t.Parse(text)
		if err != nil {
			panic(fmt.Sprintf("the sample %s is no %s: %v", literal, t, err))
		}
		return value{literal, encoded}
	}
	count := max(len(t.Elems), t.Dimension)
	if t.IsCollection() {
		count = pick(g, 1, 1, 2, 2, 3, 0) * len(t.Elems)
	}
	var literal strings.Builder
	var parts [][]byte
	keys := map[string]bool{}
	for i := range count {
		part := g.value(t.PartType(i))
		if t.Kind == cqltype.KindMap && i%2 == 0 {
			// Which of two values for one key Cassandra keeps depends on their addresses.
			if keys[string(part.encoded)] {
				break
			}
			keys[string(part.encoded)] = true
		}
		if (t.Kind == cqltype.KindTuple || t.Kind == cqltype.KindUser) && g.oneIn(6) {
			part = value{literal: "null"}
		}
		parts = append(parts, part.encoded)
		literal.WriteString(separator(t, i) + part.literal)
	}
	brackets := map[cqltype.Kind]string{cqltype.KindList: "[]", cqltype.KindVector: "[]", cqltype.KindTuple: "()"}[t.Kind]
	if brackets == "" {
		brackets = "{}"
	}
	return value{brackets[:1] + literal.String() + brackets[1:], t.Pack(nil, t.Sort(parts))}
}

// separator returns what comes before the i-th part of a literal.
func separator(t *cqltype.Type, i int) (text string) {
	if t.Kind == cqltype.KindMap && i%2 == 1 {
		return ": "
	} else if i > 0 {
		text = ", "
	}
	if t.Kind == cqltype.KindUser {
		text += t.Fields[i] + ": "
	}
	return text
}

// term returns a term for a value of a type, though now and then for null or something unfit.
func (g *generator) term(t *cqltype.Type) string { return g.termOf(t, g.value(t)) }

func (g *generator) termOf(t *cqltype.Type, v value) string {
	switch {
	case g.slips() && refusesOtherConstants(t):
		return g.value(pick(g, cqltype.Boolean, cqltype.UUID, cqltype.Duration)).literal
	case !g.testsRows && g.slips(): // Cassandra finds a null only if the conditions let it come that far.
		v = value{literal: "null"}
	case g.oneIn(40) && t.IsScalar():
		return "(" + t.String() + ") " + v.literal
	}
	if !g.step.prepared || g.oneIn(4) {
		return v.literal
	}
	return g.bind(v.encoded)
}

// refusesOtherConstants is false for a tuple, as whose first field Cassandra reads any constant.
func refusesOtherConstants(t *cqltype.Type) bool { return !t.Contains(cqltype.KindTuple) }

func (g *generator) bind(encoded []byte) string {
	g.step.values, g.step.unset = append(g.step.values, encoded), append(g.step.unset, !g.expiring && !g.testsRows && g.slips())
	if g.oneIn(10) {
		return fmt.Sprint(":m", len(g.step.values))
	}
	return "?"
}

// list returns the right side of IN.
func (g *generator) list(t *cqltype.Type, item func() value) string {
	items := make([]value, pick(g, 2, 2, 3, 4, 1, 0))
	parts := make([][]byte, len(items))
	for i := range items {
		items[i] = item()
		parts[i] = items[i].encoded
	}
	if g.step.prepared && g.oneIn(2) {
		return g.bind(cqltype.ListOf(t).Pack(nil, parts))
	}
	return "(" + join(items, ", ", func(v value) string { return g.termOf(t, v) }) + ")"
}
