package record

import (
	"bytes"
	"encoding/csv"
	"io"
	"regexp"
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
	// literal is set if quotes are text like any other.
	literal bool
	// score orders dialects: by the expected names in the header, by the records as wide as it, and by its width.
	score [3]int
}

func (d dialect) reader(source io.Reader) *csv.Reader {
	reader := csv.NewReader(source)
	reader.Comma, reader.TrimLeadingSpace, reader.FieldsPerRecord = d.delimiter, d.spaced, -1
	return reader
}

// split is the reading of a line in which quotes are text.
func (d dialect) split(line []byte) []string {
	return strings.Split(string(bytes.TrimRight(line, "\r\n")), string(d.delimiter))
}

// mayBeUnquoted reports whether the delimiter is one that many writers use without ever quoting a field.
func (d dialect) mayBeUnquoted() bool { return d.delimiter == '\t' || d.delimiter == '|' }

// hasMostlyStrayQuotes reports whether more records break CSV's rules for quotes than use them.
func (d dialect) hasMostlyStrayQuotes(sample []byte) bool {
	reader, balance := d.reader(bytes.NewReader(sample)), 0
	for start := int64(0); ; start = reader.InputOffset() {
		_, err := reader.Read()
		if err != nil && !isMalformed(err) || reader.InputOffset() == sampleBytes { // The sample may end within a record.
			return balance > 0
		}
		if raw := sample[start:reader.InputOffset()]; err != nil && !formula.Match(raw) {
			balance++
		} else if bytes.IndexByte(raw, '"') >= 0 {
			balance--
		}
	}
}

// formula matches how leading zeros are kept from a spreadsheet, as in ="007".
var formula = regexp.MustCompile(`(^|[\t|])="`)

func isMalformed(err error) bool {
	_, malformed := err.(*csv.ParseError) //nolint:errorlint // Read wraps nothing
	return malformed
}

// firstRecords counts a malformed record, as reading the file does.
func (d dialect) firstRecords(sample []byte) (records [][]string) {
	if d.literal {
		for line := range bytes.Lines(sample) {
			if len(records) < sampleRecords && len(bytes.TrimRight(line, "\r\n")) > 0 {
				records = append(records, d.split(line))
			}
		}
		return records
	}
	for reader := d.reader(bytes.NewReader(sample)); len(records) < sampleRecords; {
		fields, err := reader.Read()
		if err != nil && !isMalformed(err) {
			break
		}
		records = append(records, fields)
	}
	return records
}

// chooseDialect tries each delimiter on the start of a file.
func chooseDialect(sample []byte, extension string, options Options) dialect {
	delimiters := []rune{',', ';', '\t', '|'}
	if options.Delimiter != 0 {
		delimiters = []rune{options.Delimiter}
	} else if options.Format == "tsv" {
		delimiters = []rune{'\t'}
	} else if extension == "tsv" {
		delimiters = []rune{'\t', ',', ';', '|'} // The first wins a tie.
	}
	var tried []dialect
	for _, delimiter := range delimiters {
		tried = append(tried, tryDelimiter(sample, delimiter, options))
	}
	return slices.MaxFunc(tried, func(a, b dialect) int { return slices.Compare(a.score[:], b.score[:]) })
}

func tryDelimiter(sample []byte, delimiter rune, options Options) dialect {
	d := dialect{delimiter: delimiter}
	d.literal = options.Quotes == QuotesText || options.Quotes == "" && d.mayBeUnquoted() && d.hasMostlyStrayQuotes(sample)
	records := d.firstRecords(sample)
	header := options.Header
	if header == nil && len(records) > 0 {
		d.header, d.score[0] = findHeader(records, options.Expected)
		header = records[d.header]
		d.spaced = len(header) > 1 && delimiter != '\t' && !d.literal &&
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
