package parser

import (
	"iter"
	"regexp"
	"strings"
	"unicode/utf8"
)

// TokenKind is the lexical class of a token.
type TokenKind uint8

// The kinds. A number or duration includes a minus sign that touches it.
const (
	// End follows the last token.
	End TokenKind = iota
	// Word is a keyword or an unquoted name.
	Word
	QuotedName
	String
	Integer
	Float
	Duration
	UUID
	Hex
	// Symbol is an operator or a punctuation mark of CQL.
	Symbol
	// Foreign is one character that CQL has no use for.
	Foreign
	// Unterminated is a string, quoted name or comment that runs to the end of the text.
	Unterminated
)

// Token is a piece of text, as written, and where it starts in bytes.
type Token struct {
	Kind   TokenKind
	Offset int
	Text   string
}

// Is reports whether the token is the given symbol, or the given lower-case keyword in any case.
func (t Token) Is(text string) bool {
	if len(t.Text) != len(text) {
		return false
	}
	if t.Kind != Word {
		return t.Kind == Symbol && t.Text == text
	}
	for i := range len(text) {
		if c := t.Text[i]; c != text[i] && (!isLetter(c) || c|0x20 != text[i]) {
			return false
		}
	}
	return true
}

// Value returns what the token stands for: a word in lower case, a string or quoted name without quotes and escapes.
func (t Token) Value() string {
	switch {
	case t.Kind == Word:
		return strings.ToLower(t.Text)
	case t.Kind == QuotedName:
		return strings.ReplaceAll(t.Text[1:len(t.Text)-1], `""`, `"`)
	case t.Kind == String && t.Text[0] == '$':
		return t.Text[2 : len(t.Text)-2]
	case t.Kind == String:
		return strings.ReplaceAll(t.Text[1:len(t.Text)-1], "''", "'")
	}
	return t.Text
}

// Tokenize yields the tokens of any text, without space, comments or End. It never fails, so it also serves to
// recognize statements of other dialects.
func Tokenize(text string) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		for token := scan(text, 0); token.Kind != End && yield(token); {
			token = scan(text, token.Offset+len(token.Text))
		}
	}
}

// scan returns the first token at or after offset.
func scan(text string, offset int) Token {
	for offset < len(text) {
		rest := text[offset:]
		switch c := rest[0]; {
		case c == ' ' || c == '\n' || c == '\t' || c == '\r':
			offset++
		case strings.HasPrefix(rest, "--") || strings.HasPrefix(rest, "//"):
			size := strings.IndexAny(rest, "\r\n")
			if size < 0 {
				size = len(rest)
			}
			offset += size
		case strings.HasPrefix(rest, "/*"):
			size := strings.Index(rest[2:], "*/")
			if size < 0 {
				return Token{Unterminated, offset, rest}
			}
			offset += size + 4
		default:
			kind, size := classify(rest)
			return Token{kind, offset, rest[:size]}
		}
	}
	return Token{Kind: End, Offset: len(text)}
}

// classify returns the kind and size of the token that s starts with.
func classify(s string) (TokenKind, int) {
	switch c := s[0]; {
	case isUUID(s):
		return UUID, uuidSize
	case isLetter(c):
		size := wordSize(s)
		if duration := isoDurationSize(s); duration >= size {
			return Duration, duration
		}
		return Word, size
	case isDigit(c):
		return number(s, 0)
	case c == '\'':
		return quoted(s, String)
	case c == '"':
		return quoted(s, QuotedName)
	case c == '-' && len(s) > 1:
		if kind, size := negative(s); size > 0 {
			return kind, size
		}
	case strings.HasPrefix(s, "$$"):
		if size := strings.Index(s[2:], "$$"); size >= 0 {
			return String, size + 4
		}
		return Unterminated, len(s)
	}
	return symbol(s)
}

func symbol(s string) (TokenKind, int) {
	switch s[:min(2, len(s))] {
	case "<=", ">=", "!=", "+=", "-=", "..":
		return Symbol, 2
	}
	switch s[0] {
	case '(', ')', ',', '.', ';', '=', '?', ':', '*', '<', '>', '[', ']', '{', '}', '+', '-', '/', '%':
		return Symbol, 1
	}
	_, size := utf8.DecodeRuneInString(s)
	return Foreign, size
}

// negative scans a constant after a minus sign. The size is 0 if there is none.
func negative(s string) (TokenKind, int) {
	if isDigit(s[1]) {
		return number(s, 1)
	}
	if size := isoDurationSize(s[1:]); size > 0 {
		return Duration, size + 1
	}
	if word := s[1 : 1+wordSize(s[1:])]; strings.EqualFold(word, "nan") || strings.EqualFold(word, "infinity") {
		return Float, len(word) + 1
	}
	return End, 0
}

// quoted scans up to the closing quote; a doubled quote stands for itself.
func quoted(s string, kind TokenKind) (TokenKind, int) {
	for size := 1; ; size++ {
		next := strings.IndexByte(s[size:], s[0])
		if next < 0 {
			return Unterminated, len(s)
		}
		if size += next + 1; size == len(s) || s[size] != s[0] {
			return kind, size
		}
	}
}

// number scans a token whose first digit is at start.
func number(s string, start int) (TokenKind, int) {
	if len(s) > 1 && s[0] == '0' && s[1]|0x20 == 'x' {
		return Hex, skip(s, 2, isHex)
	}
	kind, size := Integer, skip(s, start, isDigit)
	if end := unitsEnd(s, start); end > size {
		return Duration, end
	}
	// In 1..2 the dots are a range; in 1...2 the first belongs to the number.
	if rest := s[size:]; strings.HasPrefix(rest, ".") && (!strings.HasPrefix(rest, "..") || strings.HasPrefix(rest, "...")) {
		kind, size = Float, skip(s, size+1, isDigit)
	}
	if size+1 < len(s) && s[size]|0x20 == 'e' {
		digits := size + 1
		if s[digits] == '+' || s[digits] == '-' {
			digits++
		}
		if end := skip(s, digits, isDigit); end > digits {
			return Float, end
		}
	}
	return kind, size
}

// unitsEnd returns where a run of quantities such as 1h30m ends.
func unitsEnd(s string, end int) int {
	for {
		unit := skip(s, end, isDigit)
		size := unitSize(s[unit:])
		if unit == end || size == 0 {
			return end
		}
		end = unit + size
	}
}

func unitSize(s string) int {
	if s == "" || s[0] < 'A' {
		return 0
	}
	for _, unit := range [...]string{"mo", "ms", "us", "µs", "ns", "y", "w", "d", "h", "m", "s"} {
		if len(s) >= len(unit) && strings.EqualFold(s[:len(unit)], unit) {
			return len(unit)
		}
	}
	return 0
}

const isoTime = `T(?:\d+H(?:\d+M)?(?:\d+S)?|\d+M(?:\d+S)?|\d+S)`

var isoDuration = regexp.MustCompile(`^P(?:\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d|\d+W|` + isoTime +
	`|(?:\d+Y(?:\d+M)?(?:\d+D)?|\d+M(?:\d+D)?|\d+D)(?:` + isoTime + `)?)`)

func isoDurationSize(s string) int {
	if len(s) < 3 || s[0] != 'P' || s[1] != 'T' && !isDigit(s[1]) {
		return 0
	}
	return len(isoDuration.FindString(s))
}

const uuidSize = 36

func isUUID(s string) bool {
	if len(s) < uuidSize || s[8] != '-' {
		return false
	}
	for i := range uuidSize {
		if dash := i == 8 || i == 13 || i == 18 || i == 23; dash && s[i] != '-' || !dash && !isHex(s[i]) {
			return false
		}
	}
	return true
}

func skip(s string, i int, matches func(byte) bool) int {
	for i < len(s) && matches(s[i]) {
		i++
	}
	return i
}

func wordSize(s string) int { return skip(s, 0, isWordPart) }

func isWordPart(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' }
func isLetter(c byte) bool   { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isHex(c byte) bool      { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
