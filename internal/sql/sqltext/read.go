package sqltext

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mantodb/manto/internal/cqlerr"
)

// Limits of one script.
const (
	MaxDepth  = 200
	MaxTokens = 2_000_000
)

// Read cuts text into tokens. It refuses text that is not UTF-8, an open quote or comment, and unmatched brackets.
func Read(text string) (Tokens, error) {
	if !utf8.ValidString(text) || strings.IndexByte(text, 0) >= 0 {
		return nil, &cqlerr.Error{Code: cqlerr.Invalid, SQLState: "22021", Message: `invalid byte sequence for encoding "UTF8"`}
	}
	r := reader{text: text}
	return r.list(0, 0)
}

type reader struct {
	text       string
	pos, count int
}

// list reads up to and past the closing bracket, or to the end of the text if that is 0.
func (r *reader) list(closing byte, depth int) (Tokens, error) {
	var tokens Tokens
	for {
		space, err := r.skipSpace()
		if err != nil {
			return nil, err
		}
		next := r.peek(0)
		if next == closing {
			r.pos++
			return tokens, nil
		}
		if next == 0 {
			return nil, cqlerr.Syntaxf("syntax error at end of input: expected %q", closing)
		}
		if r.count++; r.count > MaxTokens || depth > MaxDepth {
			return nil, &cqlerr.Error{Code: cqlerr.Invalid, SQLState: "54001", Message: "statement is too complex: the limits are " +
				strconv.Itoa(MaxTokens) + " tokens and " + strconv.Itoa(MaxDepth) + " levels of brackets"}
		}
		token := Token{Space: space, Start: int32(r.pos)}
		if token.Kind, err = r.token(); err != nil {
			return nil, err
		}
		token.Text = r.text[token.Start:r.pos]
		if token.Kind == Group {
			if token.Inner, err = r.list(closer(next), depth+1); err != nil {
				return nil, err
			}
		}
		token.Stop = int32(r.pos)
		tokens = append(tokens, token)
	}
}

func closer(opening byte) byte { return ")]}"[strings.IndexByte("([{", opening)] }

func (r *reader) peek(ahead int) byte {
	if r.pos+ahead >= len(r.text) {
		return 0
	}
	return r.text[r.pos+ahead]
}

func (r *reader) at(prefix string) bool { return strings.HasPrefix(r.text[r.pos:], prefix) }

func (r *reader) skipWhile(match func(byte) bool) {
	for r.pos < len(r.text) && match(r.text[r.pos]) {
		r.pos++
	}
}

func (r *reader) skipSpace() (space byte, err error) {
	for {
		switch c := r.peek(0); {
		case c == '\n':
			r.pos++
			space = '\n'
			continue
		case c == ' ' || c >= '\t' && c <= '\r':
			r.pos++
		case r.at("--"):
			r.skipWhile(func(c byte) bool { return c != '\n' && c != '\r' })
		case r.at("/*"):
			if err := r.skipComment(); err != nil {
				return 0, err
			}
		default:
			return space, nil
		}
		if space == 0 {
			space = ' '
		}
	}
}

func (r *reader) skipComment() error {
	for depth := 0; r.pos < len(r.text); {
		switch {
		case r.at("/*"):
			depth, r.pos = depth+1, r.pos+2
		case r.at("*/"):
			if depth, r.pos = depth-1, r.pos+2; depth == 0 {
				return nil
			}
		default:
			r.pos++
		}
	}
	return cqlerr.Syntaxf("unterminated /* comment")
}

func isDigit(c byte) bool    { return c >= '0' && c <= '9' }
func isLetter(c byte) bool   { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf }
func isTagByte(c byte) bool  { return isLetter(c) || isDigit(c) }
func isWordByte(c byte) bool { return isTagByte(c) || c == '$' }

func (r *reader) token() (Kind, error) {
	switch c := r.peek(0); {
	case c == '\'':
		return String, r.quoted(false)
	case c|0x20 == 'e' && r.peek(1) == '\'':
		r.pos++
		return String, r.quoted(true)
	case c == '"':
		return QuotedName, r.quoted(false)
	case c == '$':
		return r.dollar()
	case isDigit(c) || c == '.' && isDigit(r.peek(1)):
		r.number()
		return Number, nil
	case isLetter(c):
		r.skipWhile(isWordByte)
		return Word, nil
	case c == '(' || c == '[' || c == '{':
		r.pos++
		return Group, nil
	case c == ')' || c == ']' || c == '}':
		return End, cqlerr.Syntaxf(`syntax error at or near "%c"`, c)
	}
	r.symbol()
	return Symbol, nil
}

func (r *reader) quoted(backslashes bool) error {
	quote := r.peek(0)
	for r.pos++; r.pos < len(r.text); r.pos++ {
		switch c := r.peek(0); {
		case c == '\\' && backslashes, c == quote && r.peek(1) == quote:
			r.pos++
		case c == quote:
			r.pos++
			return nil
		}
	}
	return cqlerr.Syntaxf("unterminated quoted string: expected a closing %c", quote)
}

// dollar reads a parameter or a dollar-quoted string.
func (r *reader) dollar() (Kind, error) {
	start := r.pos
	if r.pos++; isDigit(r.peek(0)) {
		r.skipWhile(isDigit)
		return Parameter, nil
	}
	if r.skipWhile(isTagByte); r.peek(0) != '$' {
		return Symbol, nil
	}
	r.pos++
	tag := r.text[start:r.pos]
	length := strings.Index(r.text[r.pos:], tag)
	if length < 0 {
		r.pos = len(r.text)
		return End, cqlerr.Syntaxf("unterminated dollar-quoted string")
	}
	r.pos += length + len(tag)
	return String, nil
}

// number also takes in trailing letters, which keeps CQL's blobs and durations in one piece.
func (r *reader) number() {
	r.skipWhile(func(c byte) bool { return isDigit(c) || c == '.' })
	if r.peek(0)|0x20 == 'e' && (r.peek(1) == '-' || r.peek(1) == '+') && isDigit(r.peek(2)) {
		r.pos += 2
	}
	r.skipWhile(isTagByte)
}

// symbol leaves signs out of operators, so that "=-1" holds a negative number.
func (r *reader) symbol() {
	const joining = "<>=~!|&@#^"
	switch {
	case r.at("::"):
		r.pos += 2
	case strings.IndexByte(joining, r.peek(0)) >= 0:
		r.skipWhile(func(c byte) bool { return strings.IndexByte(joining, c) >= 0 })
	default:
		r.pos++
	}
}

// Unescape resolves backslash escapes as in an E'...' literal or, if that is false, as in COPY's text format.
func Unescape(text string, literal bool) string {
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c != '\\' || i+1 == len(text) {
			if out = append(out, c); c == '\'' && literal {
				i++
			}
			continue
		}
		rest := text[i+1:]
		if simple := strings.IndexByte("bfnrtv", rest[0]); simple >= 0 {
			out, i = append(out, "\b\f\n\r\t\v"[simple]), i+1
		} else if code, size := leadingNumber(rest, 8, 3); size > 0 {
			out, i = append(out, byte(code)), i+size
		} else if code, size := leadingNumber(rest[1:], 16, 2); rest[0] == 'x' && size > 0 {
			out, i = append(out, byte(code)), i+1+size
		} else if code, size := unicodeEscape(text[i:]); literal && size > 0 {
			out, i = utf8.AppendRune(out, code), i+size-1
		} else {
			out, i = append(out, rest[0]), i+1
		}
	}
	return string(out)
}

// unicodeEscape reads \uXXXX, a surrogate pair of those, or \UXXXXXXXX.
func unicodeEscape(text string) (code rune, size int) {
	if code, size = leadingNumber(text[2:], 16, 8); text[1] == 'U' && size == 8 {
		return code, 10
	}
	if code, size = leadingNumber(text[2:], 16, 4); text[1] != 'u' || size != 4 {
		return 0, 0
	}
	if utf16.IsSurrogate(code) && strings.HasPrefix(text[6:], `\u`) {
		if low, size := leadingNumber(text[8:], 16, 4); size == 4 {
			return utf16.DecodeRune(code, low), 12
		}
	}
	return code, 6
}

func leadingNumber(text string, base, maxDigits int) (code rune, size int) {
	for size = min(maxDigits, len(text)); size > 0; size-- {
		if n, err := strconv.ParseUint(text[:size], base, 32); err == nil {
			return rune(n), size
		}
	}
	return 0, 0
}
