// Package record finds the files that an import names, and cuts each into records of named fields.
//
// It knows formats, compression and encodings, and nothing of columns or types. A record keeps its line and its text, so that a bad
// one can be named and set aside; that is why CSV and JSON are read with the standard library, and only Parquet with DuckDB.
package record

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mantodb/manto/internal/sql/sqltype"
)

const (
	// MaxBytes bounds a record. It leaves room for the largest row, written in hexadecimal.
	MaxBytes = 40 << 20
	// MaxFields bounds the distinct fields of a file.
	MaxFields = 4096
	// sampleBytes is how much of a file decides its format and its header.
	sampleBytes = 256 << 10
)

// Form says how a cell's content is written.
type Form uint8

// The forms.
const (
	// Spelled is a field of a CSV file.
	Spelled Form = iota
	// String is a JSON string.
	String
	// Literal is any other JSON.
	Literal
	// Typed is a value of the field's type, from Parquet.
	Typed
)

// Cell is a field's content. Null has no cell.
type Cell struct {
	Field int
	Form  Form
	// Text holds every form but Typed, which is in Value.
	Text  string
	Value []byte
}

// Record is one row of a file. It is valid until the next is read.
type Record struct {
	// Line is where it starts. In Parquet it is the number of the row.
	Line  int64
	Cells []Cell
	// Fault is set if the record is malformed.
	Fault error
}

// Layout describes a file.
type Layout struct {
	// Fields grows as JSON records bring new keys. Only Parquet's have types.
	Fields []sqltype.Column
	// Delimiter is 0 unless the file is CSV.
	Delimiter rune
	// Header is the text of a CSV file's header, and Preamble counts the lines above it.
	Header   []byte
	Preamble int64
	// QuotesFreely is set if the header has every name in quotes. From such a writer, "" may stand for a missing number.
	QuotesFreely bool
	// QuotesAreText is set if quotes enclose nothing, as in most TSV.
	QuotesAreText bool
}

// Reader reads one file.
type Reader interface {
	Layout() *Layout
	// Each calls visit for each record, until one of them fails.
	Each(visit func(*Record) error) error
	// Raw returns the record being visited, as CSV or as a line of JSON.
	Raw() []byte
	// Progress is the share of the file that has been read.
	Progress() float64
	Close() error
}

// Options say what a file cannot say for itself.
type Options struct {
	// Format is csv, tsv, json, jsonl or parquet. If empty, the file's content decides.
	Format    string
	Encoding  string
	Delimiter rune
	// Quotes is QuotesCSV or QuotesText. If empty, the file's content decides.
	Quotes string
	// Header names the fields of a CSV file that has no header.
	Header []string
	// Expected tells the header from the lines above it: it reports whether a name is one that the caller looks for.
	Expected func(name string) bool
}

// Open starts reading the input from its beginning.
func (in *Input) Open(options Options) (Reader, error) {
	content, err := in.open()
	if err != nil {
		return nil, err
	}
	reader, err := in.openContent(content, options)
	if err != nil {
		_ = content.Close()
		return nil, err
	}
	return reader, nil
}

func (in *Input) openContent(content *stream, options Options) (Reader, error) {
	if options.Format == "parquet" || options.Format == "" && content.startsWith("PAR1\x15") {
		return in.openParquet(content)
	}
	var decoder transform.Transformer = transform.Nop
	if options.Encoding != "" {
		encoding, err := htmlindex.Get(options.Encoding)
		if err != nil {
			return nil, fmt.Errorf("unknown encoding %q; usual ones are windows-1252, utf-16le and shift_jis", options.Encoding)
		}
		decoder = encoding.NewDecoder()
	}
	text := bufio.NewReaderSize(transform.NewReader(content, unicode.BOMOverride(decoder)), sampleBytes)
	sample, err := text.Peek(sampleBytes)
	if err != nil && err != io.EOF {
		return nil, err
	} else if len(bytes.TrimSpace(sample)) == 0 {
		return &jsonReader{stream: content, source: &tape{source: text}}, nil
	}
	source := &tape{source: text}
	if end := bytes.IndexAny(sample, "\r\n"); end >= 0 && !bytes.HasPrefix(bytes.TrimLeft(sample[end:], "\r"), []byte("\n")) {
		source.endsWithCR, sample = true, bytes.ReplaceAll(sample, []byte("\r"), []byte("\n"))
	}
	extension := strings.TrimPrefix(strings.ToLower(filepath.Ext(in.plainName())), ".")
	if holdsJSON(cmp.Or(options.Format, extension), sample) {
		return newJSONReader(content, source, sample), nil
	}
	return newCSVReader(content, source, chooseDialect(sample, extension, options), options)
}

func holdsJSON(format string, sample []byte) bool {
	switch format {
	case "json", "jsonl", "ndjson":
		return true
	case "csv", "tsv":
		return false
	}
	opening := bytes.TrimLeft(sample, "[ \t\r\n")
	return bytes.HasPrefix(opening, []byte("{")) || string(bytes.TrimSpace(opening)) == "]"
}

// Spool copies a stream to a new file in a directory and returns its path.
func Spool(dir string, source io.Reader) (string, error) {
	file, err := os.CreateTemp(dir, "spool")
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, err = io.Copy(file, source)
	return file.Name(), err
}
