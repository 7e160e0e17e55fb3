package dataset

import (
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/files/fit"
	"github.com/mantodb/manto/internal/files/record"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// maxDoubleDigits is how many digits a program prints of a double. A number with more needs a decimal.
const maxDoubleDigits = 17

// exactDoubleDigits is how many digits a double always keeps. A whole number with more is likely to be an identifier.
const exactDoubleDigits = 15

// guess narrows down the type of a column, value by value.
type guess struct {
	// candidates holds the types that every value so far fits, best first. Double stands for all numbers.
	candidates    []*cqltype.Type
	parser        fit.Parser
	seen, unnamed bool
	// fitted counts the values that have fitted a candidate.
	fitted int
	// stated is the type that Parquet files give the column.
	stated *cqltype.Type
	// elements is set once there has been a JSON array, and hasOther once there has been anything else.
	elements *guess
	hasOther bool

	// What the numbers have had in them.
	hasPoint, hasComma, isFractional, exceedsBigint, hasLongInteger bool
	digits                                                          int

	scratch []byte
}

func newGuess(parser fit.Parser) *guess {
	return &guess{parser: parser, candidates: []*cqltype.Type{
		cqltype.Boolean, cqltype.Double, cqltype.Date, cqltype.Timestamp, cqltype.Time, cqltype.UUID,
	}}
}

// isTyped reports whether there have been values, and all of another type than text. A nil guess has had none.
func (g *guess) isTyped() bool { return g != nil && g.fitted > 0 && len(g.candidates) > 0 }

func (g *guess) observe(form record.Form, text string) {
	if form == record.Literal && text[0] == '[' {
		g.observeArray(text)
		return
	}
	if text = strings.TrimSpace(text); text == "" || len(g.candidates) == 0 || fit.IsMissing(text) {
		return
	}
	g.seen, g.hasOther = true, true
	g.candidates = slices.DeleteFunc(g.candidates, func(t *cqltype.Type) bool { return !looksLike(t, form, text) || !g.parses(t, form, text) })
	if len(g.candidates) > 0 {
		g.fitted++
	}
	if slices.Contains(g.candidates, cqltype.Double) {
		g.observeNumber(form, text)
	}
}

func (g *guess) parses(t *cqltype.Type, form record.Form, text string) bool {
	var err error
	g.scratch, err = appendCell(g.scratch[:0], &g.parser, t, &record.Cell{Form: form, Text: text}, nil)
	if err == nil {
		return true
	}
	_, ambiguous := errors.AsType[fit.Ambiguous](err)
	return ambiguous
}

// looksLike is stricter than parsing, which knows the type: 1 may fit a boolean, and 00501 a number, but neither suggests one.
func looksLike(t *cqltype.Type, form record.Form, text string) bool {
	switch t.Kind {
	case cqltype.KindBoolean:
		return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
	case cqltype.KindDouble:
		isCode := text[0] == '+' || len(text) > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9'
		isAddress := len(text) == len("192.168.100.200") && strings.Count(text, ".") == 3
		return form != record.String && !isCode && !isAddress && !strings.ContainsAny(text, "($€£¥")
	case cqltype.KindUUID:
		return len(text) == len("123e4567-e89b-12d3-a456-426614174000")
	case cqltype.KindTime:
		return true
	}
	if t.Kind == cqltype.KindDate && strings.Contains(text, ":") {
		return false
	}
	// 10.2.14 may be a version, and 12-34-56 a code.
	return len(text) >= len("1.1.2020") && hasYear(text) && strings.Trim(text[1:], "0123456789") != "" || strings.Count(text, "/") == 2
}

func hasYear(text string) bool {
	run := 0
	for i := 0; i < len(text) && run < 4; i++ {
		if run++; text[i] < '0' || text[i] > '9' {
			run = 0
		}
	}
	return run == 4 && (strings.Count(text, ".") != 1 && strings.Count(text, ",") != 1 || strings.ContainsAny(text, " :"))
}

func (g *guess) observeNumber(form record.Form, text string) {
	digits := 0
	for i := range len(text) {
		switch c := text[i]; {
		case c >= '1' && c <= '9', c == '0' && digits > 0:
			digits++
		case c == '.' && form == record.Spelled:
			g.hasPoint = true
		case c == ',':
			g.hasComma = true
		case c == '.':
			g.isFractional = true
		case c|0x20 >= 'a' && c|0x20 <= 'z' && c < 0x80: // an exponent, or infinity
			g.isFractional, g.digits = true, max(g.digits, digits)
			return
		}
	}
	g.hasLongInteger = g.hasLongInteger || digits > exactDoubleDigits && !strings.ContainsAny(text, ".,")
	if g.digits = max(g.digits, digits); digits > maxDoubleDigits && !g.parses(cqltype.Bigint, form, text) {
		g.exceedsBigint = true
	}
}

func (g *guess) observeArray(text string) {
	if g.seen = true; g.elements == nil {
		g.elements = newGuess(g.parser)
	}
	gjson.Parse(text).ForEach(func(_, element gjson.Result) bool {
		switch element.Type {
		case gjson.String:
			g.elements.observe(record.String, element.Str)
		case gjson.Null, gjson.JSON:
			g.hasOther = true
		default:
			g.elements.observe(record.Literal, element.Raw)
		}
		return true
	})
}

// state takes the type from a Parquet file. A struct has no CQL type without a name, so it is kept as JSON.
func (g *guess) state(t *cqltype.Type) {
	if t.Contains(cqltype.KindUser) {
		t = cqltype.Text
	}
	switch t = sqltype.ToCQL(t); {
	case g.stated == nil || g.stated.Equal(t):
		g.stated = t
	case g.stated.IsInteger() && t.IsInteger():
		g.stated = cqltype.Varint
	case g.stated.IsNumeric() && t.IsNumeric():
		g.stated = cqltype.Decimal
	default:
		g.stated = cqltype.Text
	}
}

// shown leaves out what a column of text has shown by chance.
func (g *guess) shown() fit.Reading {
	if len(g.candidates) == 0 {
		return 0
	}
	return g.parser.Shown()
}

// result takes what all the columns have shown.
func (g *guess) result(shown fit.Reading) *cqltype.Type {
	switch {
	case g.stated != nil:
		return g.stated
	case g.elements != nil && !g.hasOther:
		return cqltype.ListOf(g.elements.result(shown))
	case g.elements != nil || !g.seen || len(g.candidates) == 0:
		return cqltype.Text
	case g.candidates[0] != cqltype.Double:
		return g.candidates[0]
	}
	g.parser.Settle(shown)
	fractional := g.isFractional
	switch g.parser.Given & fit.DecimalMark {
	case fit.DecimalPoint:
		fractional = fractional || g.hasPoint
	case fit.DecimalComma:
		fractional = fractional || g.hasComma
	default: // As a fraction, 1,470 makes Fit ask.
		fractional = fractional || g.hasPoint || g.hasComma
	}
	switch {
	case fractional && (g.digits > maxDoubleDigits || g.hasLongInteger):
		return cqltype.Decimal
	case fractional:
		return cqltype.Double
	case g.exceedsBigint:
		return cqltype.Varint
	}
	return cqltype.Bigint
}
