// Package pgcopy reads and writes the three formats of Postgres's COPY: text, CSV and binary.
//
// The CSV is not encoding/csv's, which cannot tell an empty string in quotes from a null.
package pgcopy

import (
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

// Format is one of COPY's formats.
type Format string

// The formats.
const (
	Text   Format = "text"
	CSV    Format = "csv"
	Binary Format = "binary"
)

// binarySignature opens the binary format. A word of flags and the length of an extension follow.
const binarySignature = "PGCOPY\n\xff\r\n\x00"

// Options describes a stream.
type Options struct {
	Format                   Format
	Header                   bool
	Delimiter, Quote, Escape byte
	Null                     string
	// QuoteAll is FORCE_QUOTE *.
	QuoteAll bool
}

// ReadOptions reads the rest of a COPY statement, in either of Postgres's two syntaxes.
func ReadOptions(c *sqltext.Cursor) (*Options, error) {
	given := map[string]string{}
	if c.Accept("with"); c.Peek().Is("(") {
		c.Each(func(option *sqltext.Cursor) {
			name := option.Identifier()
			if given[name] = "true"; len(option.Rest) > 0 {
				given[name] = option.Next().Value()
			}
		})
	}
	for len(c.Rest) > 0 {
		switch name := c.Identifier(); {
		case name == "csv" || name == "binary":
			given["format"] = name
		case name == "header":
			given[name] = "true"
		case name == "force" && c.Accept("quote"):
			given["force_quote"] = c.Next().Value()
		default:
			c.Accept("as")
			given[name] = c.Next().Value()
		}
	}
	if err := c.Finish(); err != nil {
		return nil, err
	}
	return newOptions(given)
}

func newOptions(given map[string]string) (*Options, error) {
	options := &Options{Format: Text, Delimiter: '\t', Null: `\N`}
	switch format := Format(strings.ToLower(given["format"])); format {
	case CSV:
		options = &Options{Format: CSV, Delimiter: ',', Quote: '"'}
	case Binary:
		options = &Options{Format: Binary}
	case Text, "":
	default:
		return nil, cqlerr.Statef("22023", "COPY format %q not recognized", format)
	}
	for name, value := range given {
		if !options.set(name, value) {
			return nil, cqlerr.Statef("22023", "COPY in the %s format does not take the option %s %q", options.Format, name, value)
		}
	}
	if options.Escape == 0 {
		options.Escape = options.Quote
	}
	forbidden := "\r\n" + string(options.Quote)
	if options.Format == Text {
		forbidden += `\.abcdefghijklmnopqrstuvwxyz0123456789`
	}
	if options.Format != Binary && (strings.IndexByte(forbidden, options.Delimiter) >= 0 ||
		strings.ContainsAny(options.Null, "\r\n"+string(options.Delimiter))) {
		return nil, cqlerr.Statef("22023", "COPY's delimiter, quote and null must not clash with each other or with a line break")
	}
	return options, nil
}

func (o *Options) set(name, value string) (ok bool) {
	characters := map[string]*byte{"delimiter": &o.Delimiter, "quote": &o.Quote, "escape": &o.Escape}
	switch {
	case name == "format":
		return true
	case name == "encoding":
		return strings.EqualFold(strings.ReplaceAll(value, "-", ""), "utf8")
	case o.Format == Binary:
	case name == "header":
		o.Header, ok = pgvalue.ParseBool(value)
	case name == "null":
		o.Null, ok = value, true
	case name != "delimiter" && o.Format != CSV:
	case name == "force_quote":
		o.QuoteAll, ok = true, value == "*"
	case characters[name] != nil && len(value) == 1:
		*characters[name], ok = value[0], true
	}
	return ok
}
