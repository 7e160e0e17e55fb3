package cqltype

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"pgregory.net/rapid"
)

func drawType(t *rapid.T, depth int) *Type {
	if depth == 0 || rapid.Bool().Draw(t, "scalar") {
		return rapid.SampledFrom(Scalars()).Draw(t, "type")
	}
	a, b := drawType(t, depth-1), drawType(t, depth-1)
	user := &Type{Kind: KindUser, Name: "pair", Fields: []string{"a", "B"}, Elems: []*Type{a, b}}
	return rapid.SampledFrom([]*Type{ListOf(a), SetOf(a), MapOf(a, b), TupleOf(a, b), user, VectorOf(a, 2)}).Draw(t, "type").Freeze()
}

// drawBytes favours the bytes that encodings treat specially, and so also makes ties likely.
func drawBytes(t *rapid.T, least, most int) []byte {
	edges := rapid.OneOf(rapid.SampledFrom([]byte{0, 1, 0x10, 0x7f, 0x80, 0xff}), rapid.Byte())
	return append([]byte{}, rapid.SliceOfN(edges, least, most).Draw(t, "bytes")...)
}

func drawScalar(t *rapid.T, of *Type) []byte {
	switch of.Kind {
	case KindText, KindASCII:
		return append([]byte{}, rapid.StringOfN(rapid.RuneFrom([]rune("\x00\n\"'\\ab")), 0, 4, -1).Draw(t, "text")...)
	case KindInet:
		return append([]byte{1}, drawBytes(t, 3, 3)...)
	case KindTime:
		return EncodeBigint(rapid.Int64Range(0, secondsPerDay*1e9-1).Draw(t, "time"))
	case KindDuration:
		return Interval{rapid.Int32Min(0).Draw(t, "months"), 3, rapid.Int64Min(0).Draw(t, "nanos")}.Encode()
	case KindDecimal:
		unscaled := rapid.OneOf(rapid.Int64(), rapid.SampledFrom([]int64{-100, -10, 1, 10, 100})).Draw(t, "unscaled")
		return BigDecimal{big.NewInt(unscaled), rapid.OneOf(rapid.Int32Range(-2, 2), rapid.Int32()).Draw(t, "scale")}.Encode()
	case KindBlob, KindVarint:
		return drawBytes(t, 1, 140)
	case KindTimeUUID:
		value := drawBytes(t, 16, 16)
		value[6] = value[6]&0x0f | 0x10
		return value
	}
	return drawBytes(t, of.FixedSize(), of.FixedSize())
}

func drawValue(t *rapid.T, of *Type) []byte {
	if of.IsScalar() {
		return drawScalar(t, of)
	}
	count := 2
	if of.IsCollection() {
		count = rapid.IntRange(0, 3).Draw(t, "count") * len(of.Elems)
	}
	parts := make([][]byte, count)
	for i := range parts {
		if !of.hasFields() || rapid.Bool().Draw(t, "present") {
			parts[i] = drawValue(t, of.PartType(i))
		}
	}
	value, err := of.Normalize(of.Pack(nil, parts))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestKeysSortAsValuesDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			of, descending := drawType(t, 2), rapid.Bool().Draw(t, "descending")
			a, b := drawValue(t, of), drawValue(t, of)
			if rapid.IntRange(0, 9).Draw(t, "empty") == 5 {
				a = []byte{}
			}
			want := of.Compare(a, b)
			if descending {
				want = -want
			}
			if got := bytes.Compare(of.AppendKey(nil, a, descending), of.AppendKey(nil, b, descending)); got != want {
				t.Fatalf("%s: keys of %x and %x compare %d, want %d", of, a, b, got, want)
			}
			decoded, rest, err := of.DecodeKey(nil, append(of.AppendKey(nil, a, descending), "\x00\xff"...), descending)
			if err != nil || string(rest) != "\x00\xff" || of.Compare(decoded, a) != 0 {
				t.Fatalf("%s: %x decoded as %x, rest %x, %v", of, a, decoded, rest, err)
			}
		}
	})
}

func TestValuesSurviveJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			of := drawType(t, 2)
			value := drawValue(t, of)
			text := of.AppendJSON(nil, value)
			if bytes.Contains(text, []byte("null")) && (of.Contains(KindFloat) || of.Contains(KindDouble)) {
				continue // JSON has no NaN.
			}
			if back, err := of.FromJSON(text); err != nil || of.Compare(back, value) != 0 {
				t.Fatalf("%s: %x became %s and then %x, %v", of, value, text, back, err)
			}
		}
	})
}

func TestKeyOfUserTypeSurvivesNewField(t *testing.T) {
	before := &Type{Kind: KindUser, Frozen: true, Fields: []string{"a"}, Elems: []*Type{Int}}
	after := &Type{Kind: KindUser, Frozen: true, Fields: []string{"a", "b"}, Elems: []*Type{Int, Text}}
	old := before.AppendKey(nil, before.Pack(nil, [][]byte{EncodeInt(7)}), false)
	if grown := after.AppendKey(nil, after.Pack(nil, [][]byte{EncodeInt(7), nil}), false); !bytes.Equal(old, grown) {
		t.Errorf("key changed from %x to %x", old, grown)
	}
}

func TestHugeExponentsAreNotWrittenOut(t *testing.T) {
	huge, one := BigDecimal{big.NewInt(1), math.MinInt32}, BigDecimal{big.NewInt(1), 0}
	if _, err := huge.Rescale(0); err == nil || huge.Cmp(one) != 1 {
		t.Errorf("rescaling gave %v, comparing %d", err, huge.Cmp(one))
	}
}

// TestText parses each line of a script as the command's type, and shows its literal, its JSON and its key.
func TestText(t *testing.T) {
	datadriven.RunTest(t, "testdata/text", func(_ *testing.T, script *datadriven.TestData) string {
		var out strings.Builder
		of := Scalar(script.Cmd)
		for line := range strings.SplitSeq(script.Input, "\n") {
			if value, err := of.Parse(line); err != nil {
				fmt.Fprintln(&out, err)
			} else {
				fmt.Fprintf(&out, "%s %s %x\n", of.Literal(value), of.AppendJSON(nil, value), of.AppendKey(nil, value, false))
			}
		}
		return out.String()
	})
}

func FuzzValues(f *testing.F) {
	types := append(Scalars(), ListOf(Text), MapOf(Decimal, SetOf(Varint)), TupleOf(Int, Duration), VectorOf(Text, 2), VectorOf(Float, 2))
	for _, seed := range []string{"", "1h2m", "2020-02-30 1:2 +01:00", `{"1.5": [1, 2]}`, "\x04\x02\x80\x00\x00\x00\x001\x00", "1e9"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, of := range types {
			if _, rest, err := of.DecodeKey(nil, data, false); err == nil && len(rest) >= len(data) {
				t.Errorf("%s: decoding %x consumed nothing", of, data)
			}
			if parsed, err := of.Parse(string(data)); err == nil && of.Validate(parsed) != nil {
				t.Errorf("%s: parsed %q to an invalid value", of, data)
			}
			value, err := of.Normalize(data)
			if err != nil || value == nil {
				continue
			}
			decoded, _, err := of.DecodeKey(nil, of.AppendKey(nil, value, true), true)
			if err != nil || of.Compare(decoded, value) != 0 {
				t.Errorf("%s: the key of %s, or %s, decoded as %x, %v", of, of.Literal(value), of.AppendJSON(nil, value), decoded, err)
			}
		}
	})
}
