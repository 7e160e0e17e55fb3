// Package shell runs statements against a node, from a script or a terminal, and prints their results.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/mantodb/manto/internal/remote"
)

// Options choose the language and where results go.
type Options struct {
	// SQL uses the Postgres port instead of the CQL port.
	SQL bool
	// Format is table, csv or json.
	Format string
	// Out receives results; Notes receives warnings, so that Out stays fit for a pipe.
	Out, Notes io.Writer
}

// A language is a connection to one of the node's ports.
type language interface {
	// split cuts the complete statements off the front of text.
	split(text string) (statements []string, rest string)
	run(ctx context.Context, statement string, out printer) error
	// names lists the keyspaces, tables and columns that the user can see.
	names(ctx context.Context) ([]string, error)
	prompt() string
	io.Closer
}

// Shell is a session on one node.
type Shell struct {
	language language
	options  Options
}

// Open connects to node.
func Open(ctx context.Context, node *remote.Node, options Options) (*Shell, error) {
	s := &Shell{options: options}
	var err error
	if options.SQL {
		s.language, err = openSQL(ctx, node, options.Notes)
	} else {
		s.language, err = openCQL(ctx, node, options.Notes)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Close ends the session.
func (s *Shell) Close() error { return s.language.Close() }

// Script runs each statement of script and stops at the first that fails. The last needs no semicolon.
func (s *Shell) Script(ctx context.Context, script string) error {
	statements, rest := s.language.split(script)
	if rest != "" {
		statements = append(statements, rest)
	}
	offset := 0
	for _, statement := range statements {
		offset += max(0, strings.Index(script[offset:], statement))
		if err := s.run(ctx, statement); err != nil && len(statements) > 1 {
			return fmt.Errorf("stopped at the statement on line %d: %w", 1+strings.Count(script[:offset], "\n"), err)
		} else if err != nil {
			return err
		}
		offset = min(offset+len(statement), len(script))
	}
	return nil
}

var copyStatement = regexp.MustCompile(`(?i)^copy\b`)

func (s *Shell) run(ctx context.Context, statement string) error {
	if copyStatement.MatchString(statement) {
		return errors.New("this shell has no COPY; use `manto import` and `manto export`, or psql's \\copy")
	}
	out := newPrinter(s.options.Format, s.options.Out)
	err := s.language.run(ctx, statement, out)
	return errors.Join(err, out.end(err == nil))
}
