package format

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

var table = func() *schema.Table {
	user := &cqltype.Type{Kind: cqltype.KindUser, Name: "user", Fields: []string{"name", "age"}, Elems: []*cqltype.Type{cqltype.Text, cqltype.Int}}
	t := &schema.Table{Engine: &schema.Engine{}}
	for i, declared := range []struct {
		name string
		kind *cqltype.Type
		schema.Field
	}{
		{"id", cqltype.Smallint, schema.Field{NotNull: true, UnsignedBits: 8, Declared: "UInt8"}},
		{"at", cqltype.Timestamp, schema.Field{TicksPerSecond: 1}},
		{"note", cqltype.Text, schema.Field{}},
		{"price", cqltype.Decimal, schema.Field{}},
		{"tags", cqltype.ListOf(cqltype.Text), schema.Field{}},
		{"user", user, schema.Field{}},
	} {
		declared.Column = schema.ColumnID(i + 1)
		t.Columns = append(t.Columns, &schema.Column{ID: declared.Column, Name: declared.name, Type: declared.kind, Ordinal: i})
		t.Engine.Fields = append(t.Engine.Fields, declared.Field)
	}
	return t
}()

func decodeWith(options Options, message []byte) ([][][]byte, error) {
	options.Delimiter = ','
	decoder, err := NewDecoder(table, options)
	if err != nil {
		return nil, err
	}
	return decoder.Decode(nil, message)
}

func show(rows [][][]byte, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	var shown []string
	for _, values := range rows {
		for i, value := range values {
			shown = append(shown, table.Columns[i].Type.Literal(value))
		}
	}
	return strings.Join(shown, " ")
}

const full = `7 '2026-01-01T00:00:00.000Z' 'a,"b"' 1.25 ['x', 'it''s'] {name: 'Ada', age: null}`

var samples = []struct {
	format        Name
	message, want string
}{
	{JSON, `{"ID": 7, "at": 1767225600, "note": "a,\"b\"", "price": 1.25, "tags": ["x", "it's"], "user": {"Name": "Ada", "x": 1}}`, full},
	{CSV, `7,2026-01-01 00:00:00.9,"a,""b""",1.25,"['x','it\'s']","{""name"": ""Ada""}"` + "\r\n", full},
	{TSV, "7\t2026-01-01T01:00:00+01:00\ta,\"b\"\t1.25\t[\"x\", \"it's\"]\t{'name': 'Ada'}", full},
	{JSON, `[{"note": {"a": [1]}}] {"id": "2", "note": ""}`, `0 null '{"a":[1]}' null null null 2 null '' null null null`},
	{TSV, "\\N\t\ta\\tb\t\\N\t\t\\N\n", "0 null 'a\tb' null null null"},
	{JSON, `{"id": 256}`, `error: column id: "256" is not a value of UInt8`},
	{JSON, `{"at": 1767225600000}`, "error: column at: 1767225600000 is out of the range"},
	{JSON, `{"tags": [null]}`, "error: column tags: list<text> cannot hold null"},
	{JSON, `{"id": 1} 5`, "error: a row must be a JSON object"},
	{JSON, "{\"note\": \"\xff\"}", "error: column note: the text is not UTF-8"},
	{CSV, "1,2", "error: the row has 2 fields for 6 columns"},
}

func TestDecode(t *testing.T) {
	for _, sample := range samples {
		if got := show(decodeWith(Options{Format: sample.format}, []byte(sample.message))); !strings.HasPrefix(got, sample.want) {
			t.Errorf("%s %s\ngot  %s\nwant %s", sample.format, sample.message, got, sample.want)
		}
	}
}

func TestWhatIsEncodedDecodes(t *testing.T) {
	rows, _ := decodeWith(Options{Format: JSON}, []byte(samples[0].message))
	for _, name := range []Name{JSON, CSV, TSV} {
		options := Options{Format: name, Delimiter: ','}
		message, err := options.Encode(table, rows[0])
		if got := show(decodeWith(options, message)); err != nil || got != full {
			t.Errorf("%s: %q came back as %s, %v", name, message, got, err)
		}
	}
}

var versions = map[string]string{
	"1": `{"type": "record", "name": "r", "fields": [{"name": "id", "type": "int"}, {"name": "gone", "type": "string"}]}`,
	"2": `{"type": "record", "name": "r", "fields": [{"name": "Note", "type": ["null", "string"]}, {"name": "id", "type": "long"},
		{"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
		{"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
		{"name": "tags", "type": {"type": "array", "items": "string"}},
		{"name": "user", "type": ["null", {"type": "record", "name": "u", "fields": [{"name": "name", "type": "string"}]}]}]}`,
}

var fullDatum = map[string]any{
	"Note": `a,"b"`, "id": int64(7), "at": time.Unix(1767225600, 0), "price": big.NewRat(5, 4), "tags": []string{"x", "it's"},
	"user": map[string]any{"u": map[string]any{"name": "Ada"}},
}

func container(t testing.TB) []byte {
	var file bytes.Buffer
	encoder, err := ocf.NewEncoder(versions["2"], &file)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(encoder.Encode(fullDatum), encoder.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestAvroThroughASchemaChange(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if known := versions[strings.TrimPrefix(r.URL.Path, "/schemas/ids/")]; known != "" {
			fmt.Fprintf(w, `{"schema": %s}`, quote(known))
		} else {
			http.Error(w, `{"error_code": 40403}`, http.StatusNotFound)
		}
	}))
	at, _ := url.Parse(server.URL)
	options := Options{Format: AvroConfluent, Registry: NewRegistry(at)}
	for id, sample := range map[byte]struct {
		datum map[string]any
		want  string
	}{1: {map[string]any{"id": 3, "gone": "x"}, "3 null null null null null"}, 2: {fullDatum, full}} {
		body, err := avro.Marshal(avro.MustParse(versions[fmt.Sprint(id)]), sample.datum)
		if got := show(decodeWith(options, append([]byte{0, 0, 0, 0, id}, body...))); err != nil || got != sample.want {
			t.Errorf("schema %d: got %s, %v", id, got, err)
		}
	}
	if _, err := decodeWith(options, []byte{0, 0, 0, 0, 2, 2}); err == nil {
		t.Error("a truncated message was taken")
	}
	if _, err := decodeWith(options, []byte{0, 0, 0, 0, 9}); err == nil || errors.Is(err, ErrRegistry) {
		t.Errorf("an unknown schema is the message's fault: %v", err)
	}
	server.Close()
	if _, err := decodeWith(options, []byte{0, 0, 0, 0, 9}); !errors.Is(err, ErrRegistry) {
		t.Errorf("a registry that is down is not: %v", err)
	}
	if got := show(decodeWith(Options{Format: Avro}, container(t))); got != full {
		t.Errorf("a container: got %s", got)
	}
}

func FuzzDecode(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample.message))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		for _, name := range []Name{JSON, CSV, TSV} {
			rows, _ := decodeWith(Options{Format: name}, message)
			for _, values := range rows {
				for i, value := range values {
					if err := table.Columns[i].Type.Validate(value); err != nil {
						t.Errorf("%s gave an invalid value: %v", name, err)
					}
				}
			}
		}
	})
}
