package cli

import (
	"context"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/mantodb/manto/internal/remote"
	"github.com/mantodb/manto/internal/shell"
)

type shellCommand struct {
	Execute string `short:"e" help:"Run these statements and exit." placeholder:"STATEMENT" xor:"script" env:"-"`
	File    string `short:"f" help:"Run the statements in this file and exit." placeholder:"FILE" xor:"script" env:"-"`
	Format  string `help:"How to print rows: table, csv or json (an object a line)." enum:"table,csv,json" default:"table" env:"-"`
	SQL     bool   `help:"Speak the Postgres port's SQL instead of CQL." name:"sql" env:"-"`
	remote.Node
}

func (c *shellCommand) Run(ctx context.Context) error {
	session, err := shell.Open(ctx, &c.Node, shell.Options{SQL: c.SQL, Format: c.Format, Out: os.Stdout, Notes: os.Stderr})
	if err != nil {
		return err
	}
	defer session.Close()

	script := []byte(c.Execute)
	switch {
	case c.Execute != "":
	case c.File != "":
		script, err = os.ReadFile(c.File)
	case isTerminal(os.Stdin):
		return session.Interact(ctx)
	default:
		script, err = io.ReadAll(os.Stdin)
	}
	if err != nil {
		return err
	}
	return session.Script(ctx, strings.TrimPrefix(string(script), "\uFEFF"))
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
