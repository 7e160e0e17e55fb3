package sqltype_test

import (
	"fmt"
	"math/big"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

func TestConvert(t *testing.T) {
	zone := time.FixedZone("", -5*3600)
	pair := &cqltype.Type{Kind: cqltype.KindUser, Name: "p", Fields: []string{"a", "b"}, Elems: []*cqltype.Type{cqltype.Int, cqltype.Text}}
	swapped := &cqltype.Type{Kind: cqltype.KindUser, Name: "s", Fields: []string{"b", "a"}}
	swapped.Elems = []*cqltype.Type{cqltype.Text, cqltype.Double}
	for _, test := range []struct {
		text     string
		from, to *cqltype.Type
		want     string // A value, or a SQLSTATE.
	}{
		{"-2.5", cqltype.Decimal, cqltype.Int, "-3"},
		{"0.49", cqltype.Double, cqltype.Varint, "0"},
		{"128", cqltype.Varint, cqltype.Tinyint, "22003"},
		{"1e19", cqltype.Decimal, cqltype.Bigint, "22003"},
		{"0.1", cqltype.Float, cqltype.Decimal, "0.1"},
		{"NaN", cqltype.Double, cqltype.Decimal, "22003"},
		{"1e300", cqltype.Double, cqltype.Float, "22003"},
		{"1e400", cqltype.Decimal, cqltype.Double, "22003"},
		{"2020-01-01", cqltype.Date, cqltype.Timestamp, "2020-01-01T05:00:00.000Z"},
		{"1970-01-01T04:00:00Z", cqltype.Timestamp, cqltype.Date, "1969-12-31"},
		{"1969-12-31 18:59:59.999999", sqltype.Timestamp, cqltype.Timestamp, "1969-12-31T23:59:59.999Z"},
		{"2020-01-01 00:00:00.5", sqltype.TimestampTZ, cqltype.Text, "2020-01-01 00:00:00.5-05"},
		{"9223372036854775807", cqltype.Timestamp, sqltype.TimestampTZ, "infinity"},
		{"9223372036854775806", cqltype.Timestamp, sqltype.TimestampTZ, "22008"},
		{"soon", cqltype.Text, cqltype.Date, "22P02"},
		{"é", cqltype.Text, cqltype.ASCII, "42000"},
		{"true", cqltype.Boolean, cqltype.Int, "42804"},
		{"[3, 1, 3]", cqltype.ListOf(cqltype.Int), cqltype.SetOf(cqltype.Varint), "[1, 3]"},
		{"[1]", cqltype.ListOf(cqltype.Int), cqltype.VectorOf(cqltype.Float, 2), "22000"},
		{`{"a": 1, "b": "x"}`, pair, swapped, `{"b": "x", "a": 1.0}`},
	} {
		value, err := sqltype.Convert([]byte(test.text), cqltype.Text, test.from, zone)
		if err != nil {
			t.Fatal(err)
		}
		var got string
		if value, err = sqltype.Convert(value, test.from, test.to, zone); err != nil {
			got = cqlerr.From(err).State()
		} else {
			got = sqltype.Format(value, test.to, zone)
		}
		if got != test.want {
			t.Errorf("%s from %s to %s is %s (%v), and not %s", test.text, sqltype.Name(test.from), sqltype.Name(test.to), got, err, test.want)
		}
	}
}

func TestShapeCountsDigits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := new(big.Int).Exp(big.NewInt(10), big.NewInt(rapid.Int64Range(1, 37).Draw(t, "power")), nil)
		n.Add(n, big.NewInt(rapid.Int64Range(-1, 1).Draw(t, "offset")))
		want := len(fmt.Sprint(n))
		if rapid.Bool().Draw(t, "negative") {
			n.Neg(n)
		}
		if got := sqltype.ShapeOf(cqltype.Varint, cqltype.EncodeVarint(n)).Digits; got != want {
			t.Fatalf("%d has %d digits", n, got)
		}
	})
}
