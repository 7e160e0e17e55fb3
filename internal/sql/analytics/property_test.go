package analytics_test

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

func drawType(t *rapid.T, depth int) *cqltype.Type {
	if depth == 0 || rapid.Bool().Draw(t, "scalar") {
		return rapid.SampledFrom(cqltype.Scalars()).Draw(t, "type")
	}
	a, b := drawType(t, depth-1), drawType(t, depth-1)
	user := &cqltype.Type{Kind: cqltype.KindUser, Name: "pair", Fields: []string{"a", "B b"}, Elems: []*cqltype.Type{a, b}}
	return rapid.SampledFrom([]*cqltype.Type{
		cqltype.ListOf(a), cqltype.SetOf(a), cqltype.MapOf(cqltype.Text, b), cqltype.TupleOf(a, b), cqltype.VectorOf(a, 2), user,
	}).Draw(t, "composite")
}

func drawValue(t *rapid.T, of *cqltype.Type) []byte {
	bytes := func(least, most int) []byte { return rapid.SliceOfN(rapid.Byte(), least, most).Draw(t, "bytes") }
	switch of.Kind {
	case cqltype.KindASCII:
		return []byte(rapid.StringMatching(`[\x00-\x7f]{0,20}`).Draw(t, "ascii"))
	case cqltype.KindText:
		return []byte(rapid.String().Draw(t, "text"))
	case cqltype.KindBlob:
		return append([]byte{}, bytes(0, 20)...)
	case cqltype.KindBoolean:
		return cqltype.EncodeBool(rapid.Bool().Draw(t, "boolean"))
	case cqltype.KindInet:
		return bytes(16, 16)[:rapid.SampledFrom([]int{4, 16}).Draw(t, "family")]
	case cqltype.KindVarint:
		return cqltype.EncodeVarint(cqltype.DecodeVarint(bytes(1, 20)))
	case cqltype.KindDecimal:
		return cqltype.BigDecimal{Unscaled: cqltype.DecodeVarint(bytes(1, 18)), Scale: rapid.Int32Range(-5, 20).Draw(t, "scale")}.Encode()
	case cqltype.KindFloat:
		return cqltype.EncodeFloat(rapid.Float32().Filter(func(f float32) bool { return f != 0 }).Draw(t, "float"))
	case cqltype.KindDouble:
		return cqltype.EncodeDouble(rapid.Float64Range(math.Inf(-1), math.Inf(1)).Filter(func(f float64) bool { return f != 0 }).Draw(t, "double"))
	case cqltype.KindTimestamp:
		return cqltype.EncodeBigint(rapid.Int64().Draw(t, "millis"))
	case cqltype.KindDate:
		return cqltype.EncodeDate(rapid.Int32().Draw(t, "days"))
	case cqltype.KindTime:
		return cqltype.EncodeBigint(rapid.Int64Range(0, 86_399_999_999).Draw(t, "micros")*1000 + rapid.Int64Range(0, 1).Draw(t, "nanos"))
	case cqltype.KindDuration:
		return cqltype.Interval{Months: rapid.Int32Min(0).Draw(t, "months"), Nanos: rapid.Int64Range(0, 1e9).Draw(t, "n") * 500}.Encode()
	case cqltype.KindTimeUUID:
		value := bytes(16, 16)
		value[6] = value[6]&0x0f | 0x10
		return value
	}
	if of.IsScalar() {
		return bytes(of.FixedSize(), of.FixedSize())
	}
	parts := make([][]byte, 2)
	if of.IsCollection() {
		parts = make([][]byte, len(of.Elems)*rapid.IntRange(0, 3).Draw(t, "length"))
	}
	for i := range parts {
		parts[i] = drawValue(t, of.PartType(i))
	}
	return of.Pack(nil, of.Sort(parts))
}

// TestValuesSurviveSQL sorts random values of random types in SQL, and sends them as markers.
func TestValuesSurviveSQL(t *testing.T) {
	engine := analytics.New(analytics.Config{Dir: t.TempDir()})
	defer engine.Close()
	rapid.Check(t, func(t *rapid.T) {
		of := drawType(t, 2)
		source := &analytics.Values{Header: []sqltype.Column{{Name: "v", Type: of}}, Rows: [][][]byte{{nil}}}
		want := [][]byte{nil}
		for range rapid.IntRange(1, 5).Draw(t, "rows") {
			want = append(want, drawValue(t, of))
			source.Rows = append(source.Rows, [][]byte{want[len(want)-1]})
		}
		run := func(sql string, values ...[]byte) (got [][]byte, err error) {
			q := &analytics.Query{SQL: sql, Session: resolving(source), ResultTypes: []*cqltype.Type{of}}
			q.ParamTypes = slices.Repeat(q.ResultTypes, len(values))
			rows, err := engine.Run(t.Context(), q, values)
			if err != nil {
				return nil, err
			}
			defer rows.Close()
			for rows.Next() {
				got = append(got, slices.Clone(rows.Values()[0]))
			}
			return got, rows.Err()
		}
		same := func(a, b []byte) bool { return of.Compare(a, b) == 0 }

		got, err := run("SELECT $1", want[1])
		if refused := regexp.MustCompile("more digits than|out of range").MatchString(fmt.Sprint(err)); !refused && !slices.EqualFunc(got, want[1:2], same) {
			t.Fatalf("the marker %s %s came back as %x, %v", of, of.Literal(want[1]), got, err)
		}
		got, err = run("SELECT v FROM t ORDER BY v NULLS FIRST")
		if slices.SortFunc(want, of.Compare); of.Contains(cqltype.KindUUID) || of.Contains(cqltype.KindDuration) {
			slices.SortFunc(got, of.Compare)
		}
		if err != nil || !slices.EqualFunc(got, want, same) {
			t.Fatalf("%s: got %x, %v, want %x", of, got, err, want)
		}
	})
}

// TestFiltersLoseNoRows compares what random filters find in a table with what they find in the same rows held in memory.
func TestFiltersLoseNoRows(t *testing.T) {
	n := newWorld(t, 1).nodes[0]
	n.must(`CREATE TABLE t (p int, q text, at timestamp, d decimal, s int STATIC, v double, PRIMARY KEY ((p, q), at, d))
		WITH CLUSTERING ORDER BY (at DESC, d ASC); CREATE INDEX ON t (v) USING 'sai'; INSERT INTO t (p, q, s) VALUES (2, '1', 1)`)
	n.check(n.engine.Uncache(t.Context(), n.table("t")))
	for i := range 36 {
		n.must(fmt.Sprintf("INSERT INTO t (p, q, at, d, v) VALUES (%d, '%s', %d, %s, %s)",
			i%2, []string{"1", "01"}[i/2%2], i/4%3, []string{"1", "1.50", "2"}[i/12], []string{"-0.0", "0.0", "1", "1.5", "NaN"}[i%5]))
	}
	all, copied := n.must("SELECT * FROM t"), &analytics.Values{}
	for _, column := range all.Columns {
		copied.Header = append(copied.Header, sqltype.Column{Name: column.Name, Type: column.Type})
	}
	for values := range all.Rows() {
		copied.Rows = append(copied.Rows, slices.Clone(values))
	}
	numbers := []string{"0", "1", "1.0", "1.5", "'1'", "'1.5'", "2", "1e0", "NULL", "3000000000", "1 + 1"}
	constants := map[string][]string{
		"p": numbers, "d": numbers, "v": append(numbers, "'NaN'"), "q": {"'1'", "'01'", "''", "lower('1')", "NULL"},
		`"at"`:        {"'1970-01-01'", "date '1970-01-01'", "'1970-01-01 00:00:00.001'", "'1970-01-01 00:00:00.0015'", "now()", "'infinity'::date"},
		"token(p, q)": {"0", "token(1, '1')", fmt.Sprint(math.MinInt64), new(big.Int).Lsh(big.NewInt(1), 63).String()},
	}
	rapid.Check(t, func(t *rapid.T) {
		conditions := []string{"true"}
		for _, column := range []string{"p", "q", `"at"`, `"at"`, "d", "d", "v", "token(p, q)"} {
			form := rapid.SampledFrom([]string{
				"", "", "", "%s = %s", "%s = %s", "%s IN (%s, %s)", "%s < %s", "%[2]s <= %[1]s", "%s > %s", "%s BETWEEN %s AND %s",
			}).Draw(t, "form")
			value := rapid.SampledFrom(constants[column])
			if operands := []any{column, value.Draw(t, "a"), value.Draw(t, "b")}; form != "" {
				conditions = append(conditions, fmt.Sprintf(form, operands[:strings.Count(form, "%")]...))
			}
		}
		sql := "SELECT * FROM t WHERE " + strings.Join(conditions, " AND ") + " ORDER BY ALL"
		want, err := n.run(over(copied, sql))
		if got, failure := n.run(n.query(sql)); err == nil && !slices.Equal(got, want) {
			t.Fatalf("%s\n%s\ngives %v\n%s\nand not\n%s", sql, n.explain(sql), failure, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	})
}

// FuzzQuery finds that no text makes the planner panic or the worker die.
func FuzzQuery(f *testing.F) {
	for _, seed := range []string{
		"EXPLAIN SELECT k, :a FROM t WHERE k IN ? AND v > 0x00 // c", "WITH RECURSIVE r AS (FROM t UNION FROM r) SELECT * FROM r JOIN t USING (k)",
		"SELECT token(k) = token(1), v::numeric, x.* FROM t x(k) WHERE k = ANY([]) GROUP BY ALL", "UNPIVOT t ON k", "SELECT $0, '",
	} {
		f.Add(seed)
	}
	n := newWorld(f, 1).nodes[0]
	n.must("CREATE TABLE t (k int PRIMARY KEY, v decimal)")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := n.engine.PlanCQL(t.Context(), text, n.scope(), analytics.Session{}); cqlerr.Is(err, cqlerr.Server) {
			t.Error(err)
		}
	})
}
