package pgcopy

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

var (
	codec    = pgvalue.Codec{Zone: time.UTC}
	columns  = []sqltype.Column{{Name: "a\nb", Type: cqltype.Text}, {Name: "c", Type: cqltype.Text}}
	dialects = []string{
		"", "DELIMITER '|' NULL AS '\\0' HEADER", "CSV", "(FORMAT csv, HEADER, ESCAPE '\\', NULL 'N')", "(FORMAT csv, FORCE_QUOTE *)", "BINARY",
	}
)

func optionsOf(t rapid.TB, text string) *Options {
	tokens, _ := sqltext.Read(text)
	options, err := ReadOptions(tokens.Cursor())
	if err != nil {
		t.Fatal(err)
	}
	return options
}

func TestRowsSurviveEveryFormat(t *testing.T) {
	text := rapid.StringOf(rapid.RuneFrom([]rune("\\.\",|\t\r\nNé0 ")))
	cell := rapid.OneOf(rapid.Just[[]byte](nil), rapid.Map(text, func(s string) []byte { return []byte(s) }))
	rapid.Check(t, func(t *rapid.T) {
		options := optionsOf(t, rapid.SampledFrom(dialects).Draw(t, "options"))
		rows := rapid.SliceOf(rapid.SliceOfN(cell, 2, 2)).Draw(t, "rows")
		var stream bytes.Buffer
		writer, _ := NewWriter(&stream, options, codec, columns)
		for _, row := range rows {
			_ = writer.Write(row)
		}
		_ = writer.Finish()
		got, reader := [][][]byte{}, NewReader(iotest.OneByteReader(&stream), options, codec, columns)
		for reader.Next() {
			got = append(got, [][]byte{slices.Clone(reader.Values()[0]), slices.Clone(reader.Values()[1])})
		}
		if reader.Err() != nil || !reflect.DeepEqual(got, rows) {
			t.Fatalf("got %q: %v", got, reader.Err())
		}
	})
}

func FuzzReader(f *testing.F) {
	f.Add(uint8(0), []byte("a\\\tb\t\\N\r\n\\.\n"))
	f.Add(uint8(3), []byte("h\n\"a\\\"\n\",N"))
	f.Add(uint8(5), []byte(binarySignature+"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x01a\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, dialect uint8, data []byte) {
		reader := NewReader(bytes.NewReader(data), optionsOf(t, dialects[int(dialect)%len(dialects)]), codec, columns)
		for reader.Next() {
			for _, value := range reader.Values() {
				if err := cqltype.Text.Validate(value); err != nil {
					t.Errorf("accepted %q: %v", value, err)
				}
			}
		}
	})
}
