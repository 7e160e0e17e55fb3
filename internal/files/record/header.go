package record

import (
	"bytes"
	"encoding/csv"
	"io"
	"slices"
	"strings"
)

// sampleRecords is how far down a header is looked for.
const sampleRecords = 100

// dialect is a way to read a CSV file.
type dialect struct {
	delimiter rune
	// header is the number of records above the header.
	header int
	// spaced is set if a space follows each delimiter.
	spaced bool
	// score orders dialects: by the expected names in the header, by the records as wide as it, and by its width.
	score [3]int
}

func (d dialect) reader(source io.Reader) *csv.Reader {
	reader := csv.NewReader(source)
	reader.Comma, reader.TrimLeadingSpace, reader.FieldsPerRecord = d.delimiter, d.spaced, -1
	return reader
}

// chooseDialect tries each delimiter on the start of a file.
func chooseDialect(sample []byte, options Options) dialect {
	delimiters := []rune{',', ';', '\t', '|'}
	if options.Delimiter != 0 {
		delimiters = []rune{options.Delimiter}
	} else if options.Format == "tsv" {
		delimiters = []rune{'\t'}
	}
	var tried []dialect
	for _, delimiter := range delimiters {
		tried = append(tried, tryDelimiter(sample, delimiter, options))
	}
	return slices.MaxFunc(tried, func(a, b dialect) int { return slices.Compare(a.score[:], b.score[:]) })
}

func tryDelimiter(sample []byte, delimiter rune, options Options) dialect {
	d := dialect{delimiter: delimiter}
	reader := d.reader(bytes.NewReader(sample))
	var records [][]string
	for len(records) < sampleRecords {
		// A malformed record counts, as it does when the file is read.
		fields, err := reader.Read()
		if _, malformed := err.(*csv.ParseError); err != nil && !malformed { //nolint:errorlint // Read wraps nothing
			break
		}
		records = append(records, fields)
	}
	header := options.Header
	if header == nil && len(records) > 0 {
		d.header, d.score[0] = findHeader(records, options.Expected)
		header = records[d.header]
		d.spaced = len(header) > 1 && delimiter != '\t' &&
			!slices.ContainsFunc(header[1:], func(name string) bool { return !strings.HasPrefix(name, " ") })
	}
	for _, fields := range records {
		if len(fields) == len(header) && len(header) > 1 {
			d.score[1]++
		}
	}
	if d.score[2] = len(header); d.score[0] == 1 && len(header) == 1 {
		d.score[1] = sampleRecords // A file of one column has no delimiter, whatever its values hold.
	}
	return d
}

// findHeader picks the first record with the most expected names. A title is narrower than the table, so that it is passed over.
func findHeader(records [][]string, expected func(string) bool) (place, matches int) {
	widths := make([]int, len(records))
	for i, fields := range records {
		for _, field := range fields {
			if strings.TrimSpace(field) != "" {
				widths[i]++
			}
		}
	}
	usual := slices.Sorted(slices.Values(widths))[len(widths)*3/4]
	place = max(0, slices.IndexFunc(widths, func(width int) bool { return width*3 > usual*2 }))
	for i, fields := range records {
		found := map[string]bool{}
		for _, field := range fields {
			if expected != nil && expected(field) {
				found[field] = true
			}
		}
		if len(found) > matches {
			place, matches = i, len(found)
		}
	}
	return place, matches
}
