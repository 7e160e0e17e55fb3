package format

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/valyala/fastjson"
)

// nullField is how CSV and TSV write null.
const nullField = `\N`

var (
	escapes     = []string{`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r", `\0`, "\x00", `\b`, "\b", `\f`, "\f", `\'`, "'"}
	unescapeTSV = strings.NewReplacer(escapes...)
	escapeTSV   = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)
)

func (d *Decoder) decodeCSV(rows [][][]byte, message []byte) ([][][]byte, error) {
	reader := csv.NewReader(bytes.NewReader(message))
	reader.Comma = d.options.Delimiter
	for {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err == nil {
			rows, err = d.appendRecord(rows, record, func(text string) string { return text })
		}
		if err != nil {
			return nil, err
		}
	}
}

func (d *Decoder) decodeTSV(rows [][][]byte, message []byte) (_ [][][]byte, err error) {
	for line := range strings.Lines(string(message)) {
		if rows, err = d.appendRecord(rows, strings.Split(strings.TrimRight(line, "\r\n"), "\t"), unescapeTSV.Replace); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (d *Decoder) appendRecord(rows [][][]byte, record []string, unescape func(string) string) (_ [][][]byte, err error) {
	if len(record) != len(d.fields) {
		return nil, fmt.Errorf("the row has %d fields for %d columns", len(record), len(d.fields))
	}
	values := d.Blank()
	for i, text := range record {
		switch f := &d.fields[i]; {
		case text == nullField, text == "" && !f.kind.IsScalar():
		case f.kind.IsScalar():
			values[i], err = d.scalar(f, f.kind, []byte(unescape(text)))
		default:
			values[i], err = d.nested(f, text)
		}
		if err != nil {
			return nil, d.fields[i].blame(err)
		}
	}
	return append(rows, values), nil
}

// nested reads a collection in JSON, or as ClickHouse prints one: with its strings in single quotes.
func (d *Decoder) nested(f *field, text string) ([]byte, error) {
	var document strings.Builder
	for quote, i := byte(0), 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			document.WriteString(strings.Replace(text[i:i+2], `\'`, "'", 1))
			i++
		case (c == '\'' || c == '"') && (quote == 0 || quote == c):
			quote ^= c
			document.WriteByte('"')
		case c == '"':
			document.WriteString(`\"`)
		default:
			document.WriteByte(c)
		}
	}
	value, err := fastjson.Parse(document.String())
	if err != nil {
		return nil, err
	}
	return d.fromJSON(f, f.kind, value)
}
