package fit

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
)

const (
	// maxShortDigits digits always fit an int64.
	maxShortDigits = 18
	currencies     = "$€£¥ \u00a0"
)

// neutralMarks turns the separators that can only group thousands into one.
var neutralMarks = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "\u2009", " ", "'", " ", "’", " ", "−", "-")

var (
	errNotNumber = errors.New("it is not a number")
	errFraction  = errors.New("it is not a whole number")
	errRounded   = errors.New("a spreadsheet has rounded it to an exponent, and its last digits are lost")
)

func (p *Parser) appendNumber(dst []byte, t *cqltype.Type, text string) ([]byte, error) {
	unscaled, scale, isShort := parseShort(text)
	if !isShort || scale > 0 {
		plain, err := p.plainNumber(text, t.IsInteger())
		if err != nil {
			return dst, err
		}
		if plain != text {
			text = plain
			unscaled, scale, isShort = parseShort(text)
		}
	}
	switch {
	case t.Kind == cqltype.KindFloat || t.Kind == cqltype.KindDouble:
		return appendFloat(dst, t, text)
	case t.Kind == cqltype.KindDecimal && isShort:
		return appendVarint(cqltype.AppendInt(dst, int64(scale), 4), unscaled), nil
	case t.Kind == cqltype.KindDecimal:
		return appendParsed(dst, t, text)
	case !isShort:
		return appendLongInteger(dst, t, text)
	}
	for ; scale > 0; scale, unscaled = scale-1, unscaled/10 {
		if unscaled%10 != 0 {
			return dst, errFraction
		}
	}
	return appendInteger(dst, t, unscaled)
}

// parseShort reads the usual number: a minus, at most maxShortDigits digits, and a point between them.
func parseShort(text string) (unscaled int64, scale int, ok bool) {
	digits, negative := strings.CutPrefix(text, "-")
	for i := range len(digits) {
		if c := digits[i]; isDigit(c) {
			unscaled = unscaled*10 + int64(c-'0')
		} else if c == '.' && scale == 0 && i > 0 && i < len(digits)-1 {
			scale = len(digits) - 1 - i
		} else {
			return 0, 0, false
		}
	}
	if negative {
		unscaled = -unscaled
	}
	return unscaled, scale, digits != "" && len(digits) <= maxShortDigits
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func countDigits(text string) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

func allDigits(text string) bool { return countDigits(text) == len(text) }

// plainNumber spells a number with a decimal point, and without grouping or a currency.
func (p *Parser) plainNumber(text string, wantsWhole bool) (string, error) {
	sign, body, exponent := splitNumber(text)
	if body == "" || !isDigit(body[0]) && !isDigit(body[len(body)-1]) {
		return text, nil // It may be NaN or Infinity.
	}
	mark := DecimalPoint
	if strings.ContainsAny(body, ".,") {
		var err error
		if mark, err = p.markOf(body, exponent != "", wantsWhole); err != nil {
			return "", err
		}
	}
	whole, fraction, ok := splitAt(body, mark)
	switch {
	case !ok:
		return "", errNotNumber
	case mark == DecimalPoint && allDigits(whole) && len(sign)+len(body)+len(exponent) == len(text):
		return text, nil
	case fraction != "":
		fraction = "." + fraction
	}
	return sign + strings.Map(keepDigit, whole) + fraction + exponent, nil
}

func keepDigit(r rune) rune {
	if r < '0' || r > '9' {
		return -1
	}
	return r
}

func splitNumber(text string) (sign, body, exponent string) {
	if body = text; isDigit(text[0]) && strings.Trim(text, "0123456789.,") == "" {
		return "", body, ""
	}
	if body = strings.Trim(neutralMarks.Replace(text), currencies); strings.HasPrefix(body, "(") && strings.HasSuffix(body, ")") {
		body = "-" + body[1:len(body)-1] // as accountants write a loss
	}
	if rest, negative := strings.CutPrefix(body, "-"); negative {
		sign, body = "-", rest
	} else {
		body = strings.TrimPrefix(body, "+")
	}
	if body = strings.Trim(body, currencies); strings.ContainsAny(body, "eE") {
		at := strings.IndexAny(body, "eE")
		body, exponent = body[:at], body[at:]
	}
	return sign, body, exponent
}

// markOf tells which of a point and a comma marks the decimals of a number that has at least one of them.
func (p *Parser) markOf(body string, hasExponent, wantsWhole bool) (Reading, error) {
	_, _, asPoint := splitAt(body, DecimalPoint)
	_, fraction, asComma := splitAt(body, DecimalComma)
	hasPoint := strings.Contains(body, ".")
	switch {
	case !asPoint && !asComma:
		return 0, errNotNumber
	case !asComma || asPoint && hasExponent && hasPoint:
		return DecimalPoint, p.show(DecimalMark, DecimalPoint)
	case !asPoint || hasExponent:
		return DecimalComma, p.show(DecimalMark, DecimalComma)
	case hasPoint && !p.DoubtsPoint:
		return p.choose(DecimalMark, DecimalPoint)
	case wantsWhole && !hasPoint && fraction != "000":
		// Only thousands make 1,470 fit. That says nothing of other columns, so it is not shown.
		return p.choose(DecimalMark, DecimalPoint)
	}
	return p.choose(DecimalMark, 0)
}

// splitAt cuts a number at its decimal mark, and reports whether both parts are well formed.
func splitAt(body string, mark Reading) (whole, fraction string, ok bool) {
	decimal, group := ".", ","
	if mark == DecimalComma {
		decimal, group = group, decimal
	}
	whole, fraction, _ = strings.Cut(body, decimal)
	if strings.Contains(whole, " ") {
		group = " "
	}
	return whole, fraction, allDigits(fraction) && (allDigits(whole) || isGrouped(whole, group))
}

// isGrouped accepts 1,234,567, and 12,34,567 as India writes it.
func isGrouped(whole, separator string) bool {
	first, rest, more := strings.Cut(whole, separator)
	ok := more && len(first) >= 1 && len(first) <= 3 && first[0] != '0' && allDigits(first)
	for ok && more {
		var group string
		group, rest, more = strings.Cut(rest, separator)
		ok = allDigits(group) && (len(group) == 3 || len(group) == 2 && more && separator == ",")
	}
	return ok
}

func appendFloat(dst []byte, t *cqltype.Type, text string) ([]byte, error) {
	f, err := strconv.ParseFloat(text, 8*t.FixedSize())
	switch {
	case errors.Is(err, strconv.ErrRange):
		return dst, outOfRange(t)
	case err != nil || strings.ContainsAny(text, "xX_"):
		return dst, errNotNumber
	case t.Kind == cqltype.KindFloat:
		return append(dst, cqltype.EncodeFloat(float32(f))...), nil
	case math.IsNaN(f):
		return append(dst, cqltype.EncodeDouble(f)...), nil
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(f)), nil
}

func appendInteger(dst []byte, t *cqltype.Type, n int64) ([]byte, error) {
	size := t.FixedSize()
	if size == 0 {
		return appendVarint(dst, n), nil
	} else if varintSize(n) > size {
		return dst, outOfRange(t)
	}
	return cqltype.AppendInt(dst, n, size), nil
}

func varintSize(n int64) int { return bits.Len64(uint64(n^n>>63))/8 + 1 }

func appendVarint(dst []byte, n int64) []byte { return cqltype.AppendInt(dst, n, varintSize(n)) }

// spreadsheetDigits is how many digits a spreadsheet keeps when it shortens a long number, as in 1.23457E+15.
const spreadsheetDigits = 6

func appendLongInteger(dst []byte, t *cqltype.Type, text string) ([]byte, error) {
	number, err := cqltype.ParseDecimal(text)
	if err != nil {
		return dst, errNotNumber
	}
	whole, err := number.Rescale(0)
	switch {
	case err != nil:
		return dst, outOfRange(t)
	case whole.Cmp(number) != 0:
		return dst, errFraction
	case number.Scale <= -spreadsheetDigits && strings.Contains(text, ".") && strings.Contains(text, "E+"):
		return dst, errRounded
	case whole.Unscaled.IsInt64():
		return appendInteger(dst, t, whole.Unscaled.Int64())
	case t.Kind != cqltype.KindVarint:
		return dst, outOfRange(t)
	}
	return append(dst, cqltype.EncodeVarint(whole.Unscaled)...), nil
}

func outOfRange(t *cqltype.Type) error { return fmt.Errorf("it is out of range for type %s", t) }
