package shell

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
)

// column is one column of a result, with the ways to show its values.
type column struct {
	name       string
	numeric    bool
	text       func(value []byte) string
	appendJSON func(dst, value []byte) []byte
}

// A printer shows the result of one statement as it streams in. A nil value is null.
type printer interface {
	begin(columns []column)
	row(values [][]byte) error
	// end is told whether the result is whole, and is called even if there was none.
	end(whole bool) error
}

func newPrinter(format string, w io.Writer) printer {
	out := sheet{Writer: bufio.NewWriter(w)}
	switch format {
	case "csv":
		return &csvPrinter{out}
	case "json":
		return &jsonPrinter{sheet: out}
	}
	return &tablePrinter{sheet: out}
}

// sheet is what the printers share. Its Writer keeps the first error, so checking the last write of a row is enough.
type sheet struct {
	*bufio.Writer
	columns []column
}

func (s *sheet) begin(columns []column) { s.columns = columns }
func (s *sheet) end(bool) error         { return s.Flush() }

// csvPrinter writes null as an empty field and empty text as "", which encoding/csv cannot tell apart.
type csvPrinter struct{ sheet }

func (p *csvPrinter) begin(columns []column) {
	p.columns = columns
	_ = p.line(func(i int) string { return csvField(columns[i].name) })
}

func (p *csvPrinter) row(values [][]byte) error {
	return p.line(func(i int) string {
		if values[i] == nil {
			return ""
		}
		return csvField(p.columns[i].text(values[i]))
	})
}

func (p *csvPrinter) line(field func(i int) string) error {
	fields := make([]string, len(p.columns))
	for i := range fields {
		fields[i] = field(i)
	}
	_, err := p.WriteString(strings.Join(fields, ",") + "\n")
	return err
}

func csvField(text string) string {
	if text != "" && !strings.ContainsAny(text, ",\"\r\n") {
		return text
	}
	return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
}

// jsonPrinter writes an object on each line.
type jsonPrinter struct {
	sheet
	keys [][]byte
}

func (p *jsonPrinter) begin(columns []column) {
	p.columns = columns
	for _, c := range columns {
		p.keys = append(p.keys, append(appendJSONText(nil, []byte(c.name)), ": "...))
	}
}

func (p *jsonPrinter) row(values [][]byte) error {
	line := append(p.AvailableBuffer(), '{')
	for i, value := range values {
		if i > 0 {
			line = append(line, ", "...)
		}
		if line = append(line, p.keys[i]...); value == nil {
			line = append(line, "null"...)
		} else {
			line = p.columns[i].appendJSON(line, value)
		}
	}
	_, err := p.Write(append(line, "}\n"...))
	return err
}

func appendJSONText(dst, text []byte) []byte {
	quoted, _ := json.Marshal(string(text)) // a string always encodes
	return append(dst, quoted...)
}

// tableBlock is how many rows a table holds back to choose its widths.
const tableBlock = 1000

type tablePrinter struct {
	sheet
	held   [][]string
	widths []int
	count  int
}

func (p *tablePrinter) row(values [][]byte) error {
	cells := make([]string, len(values))
	for i, value := range values {
		if cells[i] = "null"; value != nil {
			cells[i] = Visible(p.columns[i].text(value))
		}
	}
	p.count++
	if p.held = append(p.held, cells); len(p.held) < tableBlock {
		return nil
	}
	return p.release()
}

func (p *tablePrinter) end(whole bool) error {
	if p.columns == nil || !whole && p.count == 0 {
		return nil
	}
	if err := p.release(); err != nil || !whole {
		return err
	}
	noun := "rows"
	if p.count == 1 {
		noun = "row"
	}
	fmt.Fprintf(p, "(%d %s)\n\n", p.count, noun)
	return p.Flush()
}

// release prints the rows held back, under a header if they are the first or need wider columns.
func (p *tablePrinter) release() error {
	header, widths := make([]string, len(p.columns)), make([]int, len(p.columns))
	copy(widths, p.widths)
	for i, c := range p.columns {
		header[i] = Visible(c.name)
		widths[i] = max(widths[i], uniseg.StringWidth(header[i]))
		for _, cells := range p.held {
			widths[i] = max(widths[i], uniseg.StringWidth(cells[i]))
		}
	}
	if !slices.Equal(widths, p.widths) {
		p.widths = widths
		p.line(header)
		rule := make([]string, len(widths))
		for i, width := range widths {
			rule[i] = strings.Repeat("-", width+2)
		}
		fmt.Fprintln(p, strings.Join(rule, "+"))
	}
	for _, cells := range p.held {
		p.line(cells)
	}
	p.held = p.held[:0]
	return p.Flush()
}

func (p *tablePrinter) line(cells []string) {
	for i, cell := range cells {
		if padding := strings.Repeat(" ", p.widths[i]-uniseg.StringWidth(cell)); p.columns[i].numeric {
			cells[i] = padding + cell
		} else {
			cells[i] = cell + padding
		}
	}
	fmt.Fprintln(p, strings.TrimRight(" "+strings.Join(cells, " | "), " "))
}

// Visible spells out control characters, so that stored text can neither break the table nor drive the terminal.
func Visible(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}
