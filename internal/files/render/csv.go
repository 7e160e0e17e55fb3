package render

import (
	"bytes"
	"strings"

	"github.com/mantodb/manto/internal/sql/sqltype"
)

// CSV writes lines of RFC 4180. Null is an empty field and empty text is "", which encoding/csv cannot tell apart.
type CSV struct {
	Columns []sqltype.Column
	// Spreadsheet puts an apostrophe before text that a spreadsheet would run as a formula, and marks the file as UTF-8.
	Spreadsheet bool

	text []byte
}

// AppendHeader appends the first line.
func (c *CSV) AppendHeader(dst []byte) []byte {
	if c.Spreadsheet {
		dst = append(dst, "\uFEFF"...)
	}
	for i, column := range c.Columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = c.appendField(dst, []byte(column.Name), true, false)
	}
	return append(dst, '\n')
}

// AppendRow appends a line.
func (c *CSV) AppendRow(dst []byte, values [][]byte) []byte {
	for i, column := range c.Columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		if values[i] != nil {
			c.text = AppendText(c.text[:0], column.Type, values[i])
			// Quotes keep a row that spells the columns' names from passing for a repeated header.
			dst = c.appendField(dst, c.text, !column.Type.IsNumeric(), i == 0 && string(c.text) == column.Name)
		}
	}
	return append(dst, '\n')
}

func (c *CSV) appendField(dst, text []byte, isText, quoted bool) []byte {
	if c.Spreadsheet && isText && isFormula(text) {
		text = append([]byte{'\''}, text...)
	}
	// A spreadsheet may split a line at a semicolon or a tab, whatever the file's delimiter.
	if !quoted && len(text) > 0 && !bytes.ContainsAny(text, ",;\t\"\r\n") && len(bytes.TrimSpace(text)) == len(text) {
		return append(dst, text...)
	}
	return append(append(append(dst, '"'), bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...), '"')
}

func isFormula(text []byte) bool {
	text = bytes.TrimLeft(text, " ")
	return len(text) > 0 && strings.IndexByte("=+-@\t\r\n", text[0]) >= 0
}
