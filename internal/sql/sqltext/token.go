// Package sqltext reads SQL as a tree of tokens, nested by brackets, and writes it back.
//
// It knows Postgres's lexical rules and no grammar. That is enough to split a script, to read the frame of a
// statement and to rewrite parts of a query, while the query's own grammar stays with DuckDB.
package sqltext

import (
	"slices"
	"strings"
)

// Kind tells tokens apart.
type Kind uint8

// The kinds. The zero Token, of kind End, stands for a position outside a list.
const (
	End Kind = iota
	Word
	QuotedName
	String
	Number
	Parameter
	Symbol
	// Group is a pair of brackets and what they hold. Its Text is the opening bracket.
	Group
	// Verbatim is text made by a rewrite, which later rewrites do not look into.
	Verbatim
)

// Token is a word, literal or symbol, or a bracketed list of tokens.
type Token struct {
	Kind Kind
	// Space is what precedes the token when it is written: nothing (0), a blank or a line break.
	Space byte
	// Start and Stop are byte offsets in the text that was read.
	Start, Stop int32
	// Text is the token as written, quotes included.
	Text  string
	Inner Tokens
}

// Raw returns a token that is written as text.
func Raw(text string) Token { return Token{Kind: Verbatim, Space: ' ', Text: text} }

// Is reports whether t is one of the given keywords, symbols or opening brackets.
func (t Token) Is(texts ...string) bool {
	if t.Kind != Word && t.Kind != Symbol && t.Kind != Group {
		return false
	}
	for _, text := range texts {
		if strings.EqualFold(t.Text, text) {
			return true
		}
	}
	return false
}

// IsName reports whether t could name something.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == QuotedName }

// Value returns what t stands for: a word in lower case, or a quoted name or string without its quoting.
func (t Token) Value() string {
	switch {
	case t.Kind == Word:
		return strings.ToLower(t.Text)
	case t.Kind == QuotedName:
		return strings.ReplaceAll(t.Text[1:len(t.Text)-1], `""`, `"`)
	case t.Kind != String:
		return t.Text
	case t.Text[0] == '\'':
		return strings.ReplaceAll(t.Text[1:len(t.Text)-1], "''", "'")
	case t.Text[0] == '$':
		tag := strings.IndexByte(t.Text[1:], '$') + 2
		return t.Text[tag : len(t.Text)-tag]
	}
	return Unescape(t.Text[2:len(t.Text)-1], true)
}

// Tokens is a list of tokens at one level of nesting.
type Tokens []Token

// At returns the token at an index, or the zero Token.
func (ts Tokens) At(i int) Token {
	if i < 0 || i >= len(ts) {
		return Token{}
	}
	return ts[i]
}

// HasPrefix reports whether the list opens with these keywords or symbols.
func (ts Tokens) HasPrefix(texts ...string) bool {
	for i, text := range texts {
		if !ts.At(i).Is(text) {
			return false
		}
	}
	return true
}

// Index returns the position of the first of the given keywords or symbols outside brackets, or -1.
func (ts Tokens) Index(texts ...string) int {
	return slices.IndexFunc(ts, func(t Token) bool { return t.Is(texts...) })
}

// Split cuts the list at each separator outside brackets. An empty list has no parts.
func (ts Tokens) Split(separator string) []Tokens {
	if len(ts) == 0 {
		return nil
	}
	var parts []Tokens
	for i := ts.Index(separator); i >= 0; i = ts.Index(separator) {
		parts, ts = append(parts, ts[:i:i]), ts[i+1:]
	}
	return append(parts, ts)
}

// Any reports whether a token at any depth satisfies match.
func (ts Tokens) Any(match func(Token) bool) bool {
	return slices.ContainsFunc(ts, func(t Token) bool { return match(t) || t.Inner.Any(match) })
}

// String writes the tokens back, without their comments.
func (ts Tokens) String() string {
	var out strings.Builder
	ts.write(&out)
	return out.String()
}

func (ts Tokens) write(out *strings.Builder) {
	for i, t := range ts {
		if t.Space != 0 && out.Len() > 0 {
			out.WriteByte(t.Space)
		} else if ts.At(i-1).Kind == Verbatim && t.Kind != Symbol {
			out.WriteByte(' ')
		}
		out.WriteString(t.Text)
		if t.Kind == Group {
			t.Inner.write(out)
			out.WriteByte(closer(t.Text[0]))
		}
	}
}

// QuoteName returns a name as a quoted identifier.
func QuoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// QuoteString returns text as a string literal.
func QuoteString(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Replace returns a copy in which each token, at any depth, is what replace makes of it.
func (ts Tokens) Replace(replace func(Token) Token) Tokens {
	replaced := make(Tokens, len(ts))
	for i, t := range ts {
		if t.Kind == Group {
			t.Inner = t.Inner.Replace(replace)
		}
		replaced[i] = replace(t)
	}
	return replaced
}

// Parenthesized returns a list as one token.
func Parenthesized(ts Tokens) Token { return Token{Kind: Group, Space: ' ', Text: "(", Inner: ts} }
