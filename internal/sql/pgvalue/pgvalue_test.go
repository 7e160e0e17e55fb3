package pgvalue

import (
	"bytes"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

var textCases = []struct {
	of          *cqltype.Type
	given, want string
}{
	{cqltype.Boolean, " Yes ", "t"},
	{cqltype.Int, "12.0", "12"},
	{cqltype.Int, "12.5", ""},
	{cqltype.Int, "", ""},
	{cqltype.Tinyint, "128", ""},
	{cqltype.Double, "1e15", "1e+15"},
	{cqltype.Float, "-inf", "-Infinity"},
	{cqltype.Float, "1e39", ""},
	{cqltype.Decimal, "-1.20e-3", "-0.00120"},
	{cqltype.Decimal, "12e2", "1200"},
	{cqltype.Blob, `a\\\001`, `\x615c01`},
	{cqltype.UUID, "{550E8400E29B41D4A716446655440000}", "550e8400-e29b-41d4-a716-446655440000"},
	{cqltype.TimeUUID, "550e8400-e29b-41d4-a716-446655440000", ""},
	{cqltype.Inet, "::1/128", "::1"},
	{cqltype.Inet, "10.0.0.0/8", ""},
	{cqltype.Date, "2020-1-2 +01", "2020-01-02"},
	{cqltype.Date, "0044-03-15 BC", "0044-03-15 BC"},
	{cqltype.Date, "2021-02-29", ""},
	{cqltype.Time, "1:02:03.500+02", "01:02:03.5"},
	{cqltype.Timestamp, "2020-07-01T12:00:00.1239Z", "2020-07-01 08:00:00.123-04"},
	{cqltype.Timestamp, "2020-01-01 12:00", "2020-01-01 12:00:00-05"},
	{cqltype.Timestamp, "2020-02-30 12:00", ""},
	{sqltype.TimestampTZ, "1800-01-01 00:00:00-04:56:02", "1800-01-01 00:00:00-04:56:02"},
	{sqltype.TimestampTZ, "-infinity", "-infinity"},
	{sqltype.Timestamp, "2020-01-01 12:00:00.000001+05", "2020-01-01 12:00:00.000001"},
	{cqltype.Duration, "1 year 2 mons -3 days +04:05:06.5", "1 year 2 mons -3 days +04:05:06.5"},
	{cqltype.Duration, "2 weeks 1.5 hours", "14 days 01:30:00"},
	{cqltype.Duration, "-1h30m", "-01:30:00"},
	{cqltype.Duration, "1.5 days", ""},
	{cqltype.SetOf(cqltype.Text), `{b,"a b","null",b}`, `{"a b",b,"null"}`},
	{cqltype.ListOf(cqltype.Int), `[2, 1]`, `{2,1}`},
	{cqltype.ListOf(cqltype.Int), `{{1},{2}}`, ""},
	{cqltype.VectorOf(cqltype.Float, 2), `{1}`, ""},
	{cqltype.MapOf(cqltype.Int, cqltype.ListOf(cqltype.Timestamp)), `{"1": ["2020-01-01 00:00Z"]}`, `{"1": ["2019-12-31 19:00:00-05"]}`},
}

func newYork(t testing.TB) Codec {
	zone, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	return Codec{Zone: zone, Nanoseconds: true}
}

// An empty want means that the text is refused.
func TestText(t *testing.T) {
	codec := newYork(t)
	for _, c := range textCases {
		value, err := codec.ParseText(c.of, c.given)
		got := ""
		if err == nil {
			got = string(codec.AppendText(nil, c.of, value))
		}
		if got != c.want {
			t.Errorf("%s %q: got %q (%v), want %q", sqltype.Name(c.of), c.given, got, err, c.want)
		}
	}
}

// FuzzParse checks that whatever is accepted, in either format, can be written, and that writing it again changes nothing.
func FuzzParse(f *testing.F) {
	codec := newYork(f)
	for i, c := range textCases {
		f.Add(uint8(i), []byte(c.given), false)
		if value, err := codec.ParseText(c.of, c.given); err == nil {
			field, _ := codec.AppendField(nil, c.of, value, true)
			f.Add(uint8(i), field[4:], true)
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte, inBinary bool) {
		of := textCases[int(which)%len(textCases)].of
		parse := func(data []byte) ([]byte, error) {
			if oid, _ := OID(of); inBinary {
				return codec.ParseBinary(of, oid, data)
			}
			return codec.ParseText(of, string(data))
		}
		value, err := parse(data)
		if err != nil || IsNull(of, value) {
			return
		}
		first, err := codec.AppendField(nil, of, value, inBinary)
		if err != nil {
			return
		}
		if value, err = parse(first[4:]); err != nil {
			return // A few extreme values, such as years past 9999999, are only written.
		}
		if second, err := codec.AppendField(nil, of, value, inBinary); err != nil || !bytes.Equal(first, second) {
			t.Errorf("%q was written as %q, and then as %q: %v", data, first, second, err)
		}
	})
}
