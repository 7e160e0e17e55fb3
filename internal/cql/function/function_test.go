package function

import (
	"bytes"
	"math"
	"testing"

	"github.com/cockroachdb/apd/v3"
	"pgregory.net/rapid"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

// The golden scripts hold these functions to Cassandra's answers. This file covers what Cassandra cannot vouch for.

type operand struct {
	t    *cqltype.Type
	text string
}

func call(t *testing.T, name string, operands ...operand) (string, error) {
	t.Helper()
	request, values := Call{Name: name}, [][]byte{}
	for _, o := range operands {
		value, err := o.t.Parse(o.text)
		if err != nil {
			t.Fatal(err)
		}
		request.Args, values = append(request.Args, Typed(o.t)), append(values, value)
	}
	f, err := Resolve(request)
	if err != nil {
		t.Fatal(err)
	}
	result, err := f.Call(values)
	return f.Returns.Literal(result), err
}

func TestResultsAreRightWhereCassandrasAreNot(t *testing.T) {
	for _, test := range []struct {
		name     string
		operands []operand
		want     string
	}{
		{"_add", []operand{{cqltype.Bigint, "9007199254740993"}, {cqltype.Decimal, "0.5"}}, "9007199254740993.5"},
		{"cast_as_varint", []operand{{cqltype.Decimal, "18446744073709551617.9"}}, "18446744073709551617"},
		{"to_date", []operand{{cqltype.Timestamp, "-1"}}, "'1969-12-31'"},
		{"_add", []operand{{cqltype.Timestamp, "0"}, {cqltype.Duration, "1mo720h"}}, "'1970-03-03T00:00:00.000Z'"},
		{"floor", []operand{{cqltype.Date, "2020-03-10"}, {cqltype.Duration, "1mo"}, {cqltype.Date, "2020-01-15"}}, "'2020-02-15'"},
	} {
		if got, err := call(t, test.name, test.operands...); err != nil || got != test.want {
			t.Errorf("%s%v = %s, %v; want %s", test.name, test.operands, got, err, test.want)
		}
	}
}

func TestHugeExponentsAreRefusedQuickly(t *testing.T) {
	huge, one := operand{cqltype.Decimal, "1e2000000000"}, operand{cqltype.Decimal, "1"}
	for name, operands := range map[string][]operand{
		"_add": {huge, one}, "_divide": {huge, one}, "_modulo": {huge, one}, "_multiply": {huge, huge},
		"round": {huge}, "exp": {huge}, "cast_as_varint": {huge},
	} {
		if got, err := call(t, name, operands...); !cqlerr.Is(err, cqlerr.FunctionFailure) {
			t.Errorf("%s gave %.20s, %v", name, got, err)
		}
	}
}

func TestFloatCurvesAreCorrectlyRounded(t *testing.T) {
	exactly := apd.BaseContext.WithPrecision(40)
	rapid.Check(t, func(t *rapid.T) {
		x := float64(rapid.IntRange(1, 700<<10).Draw(t, "x")) / 1024
		for _, c := range []curve{
			{floats: exp, decimals: (*apd.Context).Exp},
			{floats: log, decimals: (*apd.Context).Ln},
			{floats: log10, decimals: (*apd.Context).Log10},
		} {
			var argument, result apd.Decimal
			_, _ = argument.SetFloat64(x)
			_, _ = c.decimals(exactly, &result, &argument)
			if want, _ := result.Float64(); c.floats(x) != want {
				t.Fatalf("got %v, want %v", c.floats(x), want)
			}
		}
	})
	if log10(1000) != 3 || log(1) != 0 || !math.IsInf(exp(710), 1) {
		t.Error("a special value is wrong")
	}
}

func TestTimeUUIDsRise(t *testing.T) {
	previous := nextTimeUUID()
	for range 10_000 {
		next := nextTimeUUID()
		if cqltype.TimeUUID.Validate(next) != nil || cqltype.TimeUUID.Compare(previous, next) >= 0 || !bytes.Equal(previous[8:], next[8:]) {
			t.Fatalf("%x follows %x", next, previous)
		}
		previous = next
	}
}
