package parser

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

// What a rule may want in place of a token, beside keywords and symbols.
const (
	aName    = "a name"
	aValue   = "a value"
	aType    = "a type"
	aNumber  = "an integer"
	aMarker  = "a bind marker"
	aString  = "a string"
	aBoolean = "true or false"
)

// excerptRadius is the most bytes of the statement that a message shows on each side of the fault.
const excerptRadius = 60

// refuse fails with a message that needs no position.
func (p *parser) refuse(format string, args ...any) {
	panic(cqlerr.New(cqlerr.Syntax, format, args...))
}

// mismatch fails where only one token could follow.
func (p *parser) mismatch(expecting string) {
	p.unexpected(fmt.Sprintf("mismatched input '%s' expecting %s", shown(p.token), expecting))
}

// noAlternative fails where none of several rules applies.
func (p *parser) noAlternative(wanted ...string) {
	p.tried = append(p.tried, wanted...)
	p.unexpected(fmt.Sprintf("no viable alternative at input '%s'", shown(p.token)))
}

func (p *parser) unexpected(fault string) {
	switch p.token.Kind {
	case Foreign:
		fault = fmt.Sprintf("no viable alternative at character '%s'", shown(p.token))
	case Unterminated:
		closing := map[byte]string{'\'': "'", '"': `"`, '$': "$$", '/': "*/"}[p.token.Text[0]]
		p.failAt(p.token, fmt.Sprintf("mismatched character '<EOF>' expecting '%s'", closing), "This is never closed.")
	}
	p.failAt(p.token, fault, "%s", p.advice())
}

// failAt fails with the fault, then the token's line with a pointer under it, then advice.
func (p *parser) failAt(token Token, fault, advice string, args ...any) {
	before, after := p.text[:token.Offset], p.text[token.Offset:]
	line := 1 + strings.Count(before, "\n")
	before = before[strings.LastIndexByte(before, '\n')+1:]
	after, _, _ = strings.Cut(after, "\n")
	column := utf8.RuneCountInString(before)
	if len(before) > excerptRadius {
		before = "..." + before[len(before)-excerptRadius:]
	}
	before = printable(before)
	message := fmt.Sprintf("line %d:%d %s\n  %s%s\n  %*s^\n%s", line, column, fault,
		before, printable(clip(after)), utf8.RuneCountInString(before), "", fmt.Sprintf(advice, args...))
	panic(&cqlerr.Error{Code: cqlerr.Syntax, Message: strings.TrimSpace(message), TrySQL: scan(p.text, 0).Is("select")})
}

// advice explains the current token's fault from what was tried in its place.
func (p *parser) advice() string {
	word := p.token.Value()
	switch {
	case p.token.Kind == QuotedName && slices.Contains(p.tried, aValue):
		return "Strings take single quotes; double quotes make a name."
	case isName(p.token) && slices.Contains(p.tried, aValue):
		return "Expected a value. A string needs single quotes."
	case p.token.Kind == Word && cqltype.IsReserved(word) && slices.Contains(p.tried, aName):
		return fmt.Sprintf(`Expected a name. %s is a reserved word: as a name, write it "%s".`, strings.ToUpper(word), word)
	case p.token.Is("or") && slices.Contains(p.tried, "and"):
		return "CQL has no OR. Use IN, or one statement for each alternative."
	case len(p.tried) == 0:
		return ""
	}
	var keywords, choices []string
	for _, tried := range p.tried {
		switch {
		case !isLetter(tried[0]):
			tried = "'" + tried + "'"
		case !strings.Contains(tried, " "):
			keywords = append(keywords, tried)
			tried = strings.ToUpper(tried)
		}
		if !slices.Contains(choices, tried) {
			choices = append(choices, tried)
		}
	}
	if last := len(choices) - 1; last > 0 {
		choices = append(choices[:last-1], choices[last-1]+" or "+choices[last])
	}
	return "Expected " + strings.Join(choices, ", ") + p.nearKeyword(keywords)
}

// nearKeyword ends a sentence, and names the keyword that the current token misspells, if any.
func (p *parser) nearKeyword(keywords []string) string {
	if near := cqlerr.Suggest(p.token.Text, slices.Values(keywords)); near != "" && p.token.Kind == Word {
		return near
	}
	return "."
}

// grammarName returns a keyword or symbol as Cassandra's messages name it.
func grammarName(text string) string {
	if isLetter(text[0]) {
		return "K_" + strings.ToUpper(text)
	}
	return "'" + text + "'"
}

func shown(token Token) string {
	switch token.Kind {
	case End:
		return "<EOF>"
	case String:
		return printable(clip(token.Value()))
	}
	return printable(clip(token.Text))
}

func clip(text string) string {
	if len(text) > excerptRadius {
		return text[:excerptRadius] + "..."
	}
	return text
}

// printable keeps an excerpt on one line and valid, wherever it was cut.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(text, ""))
}
