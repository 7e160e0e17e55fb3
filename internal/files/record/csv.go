package record

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mantodb/manto/internal/sql/sqltype"
)

// The values of Options.Quotes.
const (
	QuotesCSV  = "csv"
	QuotesText = "text"
)

// ErrQuotesInDoubt is the fault of a record that is one row by CSV's rules, and several if quotes are text.
var ErrQuotesInDoubt = errors.New("pass --quotes text if quotes are plain text in this file, or --quotes csv if they enclose fields")

type csvReader struct {
	*stream
	source  *tape
	dialect dialect
	// lines stands in for decoder where quotes are text.
	decoder *csv.Reader
	lines   *lineReader
	// doubtsQuotes is set if they may be, and the user has not said.
	doubtsQuotes bool
	layout       Layout
	// width is the number of fields up to the last that has a name.
	width int

	// raw is the current record, and quoted tells which of its fields were in quotes. It is empty if none was.
	raw    []byte
	quoted []bool
	record Record
}

func newCSVReader(content *stream, source *tape, d dialect, options Options) (Reader, error) {
	r := &csvReader{stream: content, source: source, dialect: d, doubtsQuotes: options.Quotes == "" && d.mayBeUnquoted()}
	if r.layout.Delimiter, r.layout.QuotesAreText = d.delimiter, d.literal; d.literal {
		r.lines = source.byLine()
	} else {
		r.decoder = d.reader(bufio.NewReaderSize(source, readBytes))
		r.decoder.ReuseRecord = true
	}
	names := options.Header
	if names == nil {
		var err error
		for range r.dialect.header + 1 {
			if names, err = r.read(); err != nil {
				return nil, err
			}
		}
		if r.record.Fault != nil {
			return nil, fmt.Errorf("the header at line %d: %w", r.record.Line, r.record.Fault)
		}
		r.layout.Header, r.layout.QuotesFreely = bytes.Clone(r.Raw()), r.allQuoted()
		if r.dialect.header > 0 {
			r.layout.Preamble = r.record.Line - 1
		}
	}
	switch {
	case len(names) > MaxFields:
		return nil, fmt.Errorf("the header has %d names, and the limit is %d", len(names), MaxFields)
	case !utf8.Valid(r.layout.Header) || bytes.IndexByte(r.layout.Header, 0) >= 0:
		return nil, errors.New("the header is not UTF-8; if the file is text, name its encoding, such as --encoding windows-1252")
	}
	for i, name := range names {
		r.layout.Fields = append(r.layout.Fields, sqltype.Column{Name: name})
		if strings.TrimSpace(name) != "" {
			r.width = i + 1
		}
	}
	return r, nil
}

func (r *csvReader) Layout() *Layout { return &r.layout }

func (r *csvReader) Raw() []byte { return bytes.TrimRight(r.raw, "\r\n") }

func (r *csvReader) Each(visit func(*Record) error) error {
	for {
		fields, err := r.read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if r.record.Cells = r.record.Cells[:0]; r.record.Fault == nil {
			// Files that were joined repeat their header.
			if r.isBlank(fields) || bytes.Equal(r.Raw(), r.layout.Header) {
				continue
			}
			r.record.Fault = r.fill(fields)
		}
		if err := visit(&r.record); err != nil {
			return err
		}
	}
}

// read returns the next record's fields. If it is malformed, it sets the record's Fault.
func (r *csvReader) read() (fields []string, err error) {
	if r.record.Fault, r.quoted = nil, r.quoted[:0]; r.lines != nil {
		r.raw, r.record.Line, err = r.lines.next("\r\n")
		return r.dialect.split(r.raw), err
	}
	if fields, err = r.decoder.Read(); err != nil && !isMalformed(err) {
		return nil, err
	}
	r.raw, r.record.Line = r.source.cut(r.decoder.InputOffset(), "\r\n")
	if r.doubtsQuotes && r.width > 0 && r.joinsWholeRows() {
		r.record.Fault = fmt.Errorf("a quote joins this line to the next, though each could be a row; %w", ErrQuotesInDoubt)
		return nil, nil
	}
	decoder := r.decoder
	if errors.Is(err, csv.ErrBareQuote) {
		// A quote inside a field, as in 5" pipe, is text. Were the whole file read lazily, an open quote would swallow rows unseen.
		decoder = r.dialect.reader(bytes.NewReader(r.raw))
		decoder.LazyQuotes = true
		fields, err = decoder.Read()
	}
	if err != nil {
		r.record.Fault = fmt.Errorf("a quote is left open or is not doubled, up to line %d", max(r.record.Line, r.source.lines))
		if r.doubtsQuotes {
			r.record.Fault = fmt.Errorf("%w; if quotes are plain text in this file, pass --quotes text", r.record.Fault)
		}
		return nil, nil //nolint:nilerr // The fault is this record's alone.
	}
	if bytes.IndexByte(r.raw, '"') >= 0 {
		r.restoreQuoted(decoder, fields)
	}
	if last := len(fields) - 1; !r.isQuoted(last) {
		fields[last] = strings.TrimRight(fields[last], "\r")
	}
	return fields, nil
}

// joinsWholeRows reports whether the record has several lines, of which the first and the last have all the fields.
func (r *csvReader) joinsWholeRows() bool {
	first, rest, several := bytes.Cut(r.Raw(), newline)
	return several && min(len(r.dialect.split(first)), len(r.dialect.split(rest[bytes.LastIndexByte(rest, '\n')+1:]))) >= r.width
}

// restoreQuoted recovers what encoding/csv drops: which fields had quotes, and the carriage returns of the line breaks in them.
func (r *csvReader) restoreQuoted(decoder *csv.Reader, fields []string) {
	rest := r.raw // from the start of the line that holds the field
	for i, field := range fields {
		_, column := decoder.FieldPos(i)
		r.quoted = append(r.quoted, column <= len(rest) && rest[column-1] == '"')
		if formula, ok := strings.CutPrefix(field, `="`); ok && !r.quoted[i] {
			fields[i] = strings.TrimSuffix(formula, `"`) // how leading zeros are kept from a spreadsheet
		}
		if !strings.Contains(field, "\n") {
			continue
		}
		lines := strings.Split(field, "\n")
		for n := range lines[1:] {
			var line []byte
			if line, rest, _ = bytes.Cut(rest, newline); bytes.HasSuffix(line, []byte("\r")) {
				lines[n] += "\r"
			}
		}
		fields[i] = strings.Join(lines, "\n")
	}
}

func (r *csvReader) isQuoted(field int) bool { return field < len(r.quoted) && r.quoted[field] }

func (r *csvReader) allQuoted() bool { return len(r.quoted) > 0 && !slices.Contains(r.quoted, false) }

func (r *csvReader) isBlank(fields []string) bool {
	for i, field := range fields {
		if strings.TrimSpace(field) != "" || r.isQuoted(i) && !r.layout.QuotesFreely {
			return false
		}
	}
	return true
}

func (r *csvReader) fill(fields []string) error {
	// Quotes make "" an empty text, unless the writer puts them around everything.
	quotesMatter := !r.layout.QuotesFreely || !r.allQuoted()
	for i, field := range fields {
		switch {
		case i >= len(r.layout.Fields) && strings.TrimSpace(field) != "", len(fields) < r.width:
			return fmt.Errorf("it has %d fields, and the header has %d", len(fields), r.width)
		case i < len(r.layout.Fields) && (field != "" || quotesMatter && r.isQuoted(i)):
			r.record.Cells = append(r.record.Cells, Cell{Field: i, Text: field})
		}
	}
	return nil
}
