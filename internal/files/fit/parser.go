// Package fit turns the text that files hold into values of CQL types.
//
// It reads what people and spreadsheets write, and never guesses: a spelling with two readings, such as 1,470 or 1/2/2020, is refused
// as Ambiguous until the question is settled, by the user or by the other values that the Parser has seen. So a caller parses a file
// once for its evidence, calls Settle, and parses it again.
package fit

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/files/render"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// ErrMissing is returned for text that stands for no value, such as N/A in a column of numbers.
var ErrMissing = errors.New("no value")

var errNotUTF8 = errors.New("it is not UTF-8; name the file's encoding, such as --encoding windows-1252")

// Parser reads the values of one column of one file. It belongs to one goroutine.
type Parser struct {
	// Given holds the answers that are settled.
	Given Reading
	// Zone is where times that name no zone are read. It may not be nil.
	Zone *time.Location
	// DoubtsPoint makes 1.470 ambiguous, as it is in a file from a place that writes decimal commas.
	DoubtsPoint bool

	shown Reading
}

// Append appends the value that text spells.
func (p *Parser) Append(dst []byte, t *cqltype.Type, text string) ([]byte, error) {
	switch {
	case t.Kind == cqltype.KindText && !utf8.ValidString(text):
		return dst, errNotUTF8
	case t.Kind == cqltype.KindText:
		return append(dst, text...), nil
	case t.Kind == cqltype.KindASCII:
		return appendParsed(dst, t, text)
	}
	if text = strings.TrimSpace(text); text == "" {
		return dst, ErrMissing
	}
	extended, err := p.appendTrimmed(dst, t, text)
	if err != nil && IsMissing(text) {
		return dst, ErrMissing
	}
	return extended, err
}

func (p *Parser) appendTrimmed(dst []byte, t *cqltype.Type, text string) ([]byte, error) {
	switch t.Kind {
	case cqltype.KindTimestamp, cqltype.KindDate:
		return p.appendInstant(dst, t, text)
	case cqltype.KindTime:
		return appendTime(dst, text)
	case cqltype.KindBoolean:
		return appendBoolean(dst, text)
	case cqltype.KindBlob:
		return appendParsed(dst, t, strings.TrimPrefix(text, `\x`))
	case cqltype.KindUUID, cqltype.KindTimeUUID:
		if id, err := uuid.Parse(text); err == nil && t.Validate(id[:]) == nil {
			return append(dst, id[:]...), nil
		}
	}
	switch {
	case t.IsNumeric():
		return p.appendNumber(dst, t, text)
	case !t.IsScalar():
		return p.appendComposite(dst, t, text)
	}
	return appendParsed(dst, t, text)
}

// AppendExact is Append for text that a program has written by a standard, such as a JSON number. Its point is a decimal point.
func (p *Parser) AppendExact(dst []byte, t *cqltype.Type, text string) ([]byte, error) {
	if !t.IsNumeric() {
		return p.Append(dst, t, text)
	}
	exact := Parser{Given: DecimalPoint, Zone: p.Zone}
	return exact.Append(dst, t, text)
}

// AppendConverted appends a value of another type, if nothing but digits below a millisecond is lost by it.
func (p *Parser) AppendConverted(dst []byte, t, from *cqltype.Type, value []byte) ([]byte, error) {
	switch n := len(value); {
	case from.Kind == t.Kind && t.IsScalar():
		return append(dst, value...), nil
	case from.IsString() || from.Kind == cqltype.KindBlob && t.IsString():
		return p.Append(dst, t, string(value))
	case from.IsInteger() && n <= 8 && t.IsInteger() && t.FixedSize() > 0:
		return appendInteger(dst, t, cqltype.DecodeInt(value))
	case t.Kind == cqltype.KindTimestamp && !sqltype.IsInfinite(cqltype.DecodeInt(value[:min(n, 8)])) &&
		(from.Kind == sqltype.KindTimestampTZ || from.Kind == sqltype.KindTimestamp && p.Zone == time.UTC):
		return cqltype.AppendInt(dst, time.UnixMicro(cqltype.DecodeInt(value)).UnixMilli(), 8), nil
	}
	return p.AppendExact(dst, t, string(render.AppendText(nil, from, value)))
}

func appendParsed(dst []byte, t *cqltype.Type, text string) ([]byte, error) {
	value, err := t.Parse(text)
	if err != nil {
		return dst, notA(t)
	}
	return append(dst, value...), nil
}

func notA(t *cqltype.Type) error { return fmt.Errorf("it is not a value of type %s", t) }

// IsMissing reports whether text is one of the usual ways to write that there is no value.
func IsMissing(text string) bool {
	if len(text) > len("#n/a") {
		return false
	}
	switch strings.ToLower(text) {
	case "null", "none", "nil", "na", "n/a", "#n/a", "<na>", "nan", "nat", `\n`, "-":
		return true
	}
	return false
}

func appendBoolean(dst []byte, text string) ([]byte, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1", "1.0":
		return append(dst, 1), nil
	case "false", "f", "no", "n", "0", "0.0":
		return append(dst, 0), nil
	}
	return dst, notA(cqltype.Boolean)
}

// Match returns the place in names of the one that a file's name for it stands for, or -1. Short of an exact match, only letters and
// digits count, in any case.
func Match(names []string, name string) int {
	found, folded := -1, fold(name)
	for i, known := range names {
		if known == name {
			return i
		} else if found < 0 && folded != "" && fold(known) == folded {
			found = i
		}
	}
	return found
}

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
