package main

import (
	"context"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cqltype"
)

// command returns the line that opens a step in a golden script.
func (s step) command() string {
	if s.restart {
		return "restart"
	}
	line := "cql"
	if s.atSeconds != 0 {
		line += fmt.Sprint(" at=", s.atSeconds)
	}
	if s.timestampMicros != 0 && !s.isRead() {
		line += fmt.Sprint(" timestamp=", s.timestampMicros)
	}
	if s.isRead() && s.pageSize != client.DefaultPageSize {
		line += fmt.Sprint(" page=", s.pageSize)
	}
	if !s.prepared {
		return line
	}
	values := make([]string, len(s.values))
	for i, value := range s.values {
		if values[i] = fmt.Sprintf("0x%x", value); s.unset != nil && s.unset[i] {
			values[i] = "unset"
		} else if value == nil {
			values[i] = "null"
		}
	}
	return line + " bind=(" + strings.Join(values, ",") + ")"
}

func (s step) String() string { return oneLine(s.text) + "   -- " + s.command() }

// formatScript writes a golden script that lacks only its expected output.
func formatScript(steps []step) string {
	var script strings.Builder
	for _, s := range steps {
		fmt.Fprintf(&script, "%s\n----\n\n", strings.TrimSpace(s.command()+"\n"+s.text))
	}
	return script.String()
}

func parseScript(text string) (steps []step, err error) {
	for block := range strings.SplitSeq(text, "\n\n") {
		input, _, _ := strings.Cut(block, "\n----")
		lines := strings.Split(strings.TrimSpace(input), "\n")
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "#") })
		if len(lines) == 0 {
			continue
		}
		words := strings.Fields(lines[0])
		if slices.Equal(words, []string{"restart"}) {
			steps = append(steps, step{restart: true})
		}
		if len(words) == 0 || words[0] != "cql" {
			continue
		}
		s := step{pageSize: client.DefaultPageSize, scripted: true}
		for _, argument := range words[1:] {
			if err := s.setArgument(argument); err != nil {
				return nil, fmt.Errorf("%s: %w", lines[0], err)
			}
		}
		pieces, last := parser.Split(strings.Join(lines[1:], "\n"))
		for _, piece := range append(pieces, last) {
			if s.text = strings.TrimSpace(piece.Text); s.text != "" {
				steps = append(steps, s)
			}
		}
	}
	return steps, nil
}

func (s *step) setArgument(argument string) (err error) {
	switch name, value, _ := strings.Cut(argument, "="); name {
	case "at":
		s.atSeconds, err = strconv.Atoi(value)
	case "page":
		s.pageSize, err = strconv.Atoi(value)
	case "timestamp":
		s.timestampMicros, err = strconv.ParseInt(value, 10, 64)
	case "differs":
		s.differs = true
	case "bind":
		s.prepared = true
		for _, word := range strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune("(,)", r) }) {
			var bound []byte
			if digits, isHex := strings.CutPrefix(word, "0x"); isHex && err == nil {
				bound, err = hex.AppendDecode([]byte{}, []byte(digits))
			}
			s.values, s.unset = append(s.values, bound), append(s.unset, word == "unset")
		}
	}
	return err
}

func replayScripts(ctx context.Context, manto *node, totals *tally, paths []string) error {
	p, err := connectPair(ctx, manto, "ks")
	if err != nil {
		return err
	}
	defer p.close()
	for _, path := range paths {
		if err := replayScript(ctx, p, totals, path); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func replayScript(ctx context.Context, p *pair, totals *tally, path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	steps, err := parseScript(string(text))
	if err != nil {
		return err
	} else if err := p.reset(ctx); err != nil {
		return err
	}
	totals.countSchema()
	var created []string
	for _, s := range steps {
		v, err := p.run(ctx, s)
		if err != nil {
			return fmt.Errorf("%s: %w", s.text, err)
		}
		if totals.count(v); v.differs() {
			totals.report(v, fmt.Sprintf("# %s: %.400s\n%s", filepath.Base(path), s, v.difference))
		}
		if parsed, _ := parser.Parse(s.text); parsed != nil {
			if create, ok := parsed.(*ast.CreateKeyspace); ok && !v.bothRefused && !strings.HasPrefix(create.Name, "system") {
				created = append(created, "DROP KEYSPACE IF EXISTS "+cqltype.QuoteName(create.Name))
			}
		}
	}
	return p.mustRun(ctx, created...)
}
