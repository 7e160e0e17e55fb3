package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mantodb/manto/internal/sql/sqltype"
)

// jsonReader reads objects: one on each line, or else the elements of an array or a series of documents. Only with one on each line
// can it go on after a malformed one.
type jsonReader struct {
	*stream
	source              *tape
	isArray, isIndented bool
	layout              Layout
	places              map[string]int

	raw    []byte
	record Record
}

func newJSONReader(content *stream, source *tape, sample []byte) Reader {
	sample = bytes.TrimSpace(sample)
	first, _, _ := bytes.Cut(sample, newline)
	var document json.RawMessage
	isDocument := json.NewDecoder(bytes.NewReader(sample)).Decode(&document) == nil
	return &jsonReader{
		stream: content, source: source, places: map[string]int{}, isArray: sample[0] == '[',
		isIndented: string(bytes.TrimSpace(first)) == "{" || isDocument && bytes.Contains(document, newline),
	}
}

func (r *jsonReader) Layout() *Layout { return &r.layout }

func (r *jsonReader) Raw() []byte {
	var line bytes.Buffer
	if json.Compact(&line, r.raw) != nil {
		return r.raw
	}
	return line.Bytes()
}

func (r *jsonReader) Each(visit func(*Record) error) error {
	if r.isArray || r.isIndented {
		return r.eachDocument(visit)
	}
	for lines := r.source.byLine(); ; {
		raw, line, err := lines.next(" \t\r\n")
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if r.raw, r.record.Line = bytes.TrimRight(raw, ", \t\r\n"), line; len(r.raw) > 0 {
			if err := r.visitLine(visit); err != nil {
				return err
			}
		}
	}
}

func (r *jsonReader) eachDocument(visit func(*Record) error) error {
	decoder := json.NewDecoder(r.source)
	var err error
	if r.isArray {
		_, err = decoder.Token()
	}
	for document := new(json.RawMessage); err == nil && decoder.More(); {
		if err = decoder.Decode(document); err == nil {
			_, r.record.Line = r.source.cut(decoder.InputOffset(), "[, \t\r\n")
			r.raw = *document
			if err := r.visitObject(true, visit); err != nil {
				return err
			}
		}
	}
	if err == nil && r.isArray {
		if _, err = decoder.Token(); errors.Is(err, io.EOF) {
			err = errors.New("the array is not closed")
		}
	}
	if err == nil {
		if _, err = decoder.Token(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = errors.New("more follows the array; a record must be an object")
		}
	}
	return fmt.Errorf("malformed JSON after line %d: %w", r.source.lines+1, err)
}

// pythonWords matches the bare words that Python writes into JSON, and strings, so that those are passed over.
var pythonWords = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// visitLine reads a bare NaN as null, which is what pandas means by it in a column of any type.
func (r *jsonReader) visitLine(visit func(*Record) error) error {
	if json.Valid(r.raw) {
		return r.visitObject(true, visit)
	}
	standard := pythonWords.ReplaceAllFunc(r.raw, func(word []byte) []byte {
		switch word[0] {
		case '"':
			return word
		case 'N':
			return []byte("null")
		}
		return fmt.Appendf(nil, "%q", word)
	})
	valid := json.Valid(standard)
	if valid {
		r.raw = standard
	}
	return r.visitObject(valid, visit)
}

// visitObject is told whether raw is valid JSON, which gjson does not check. That check also bounds its depth.
func (r *jsonReader) visitObject(valid bool, visit func(*Record) error) error {
	r.record.Cells, r.record.Fault = r.record.Cells[:0], nil
	if !valid {
		r.record.Fault = fmt.Errorf("it is not JSON: %w", json.Unmarshal(r.raw, new(json.RawMessage)))
		return visit(&r.record)
	} else if r.raw[0] != '{' {
		r.record.Fault = errors.New("it is not a JSON object")
		return visit(&r.record)
	}
	gjson.ParseBytes(r.raw).ForEach(func(key, member gjson.Result) bool {
		cell := Cell{Field: r.place(key.Str), Form: Literal, Text: member.Raw}
		if member.Type == gjson.String {
			cell.Form, cell.Text = String, member.Str
		}
		if member.Type != gjson.Null {
			r.record.Cells = append(r.record.Cells, cell)
		}
		return len(r.places) <= MaxFields
	})
	if len(r.places) > MaxFields {
		return fmt.Errorf("by line %d the records have more than the limit of %d different keys", r.record.Line, MaxFields)
	}
	return visit(&r.record)
}

func (r *jsonReader) place(key string) int {
	place, known := r.places[key]
	if !known {
		key, place = strings.Clone(key), len(r.places)
		r.places[key], r.layout.Fields = place, append(r.layout.Fields, sqltype.Column{Name: key})
	}
	return place
}
