package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/mantodb/manto/internal/files/export"
	"github.com/mantodb/manto/internal/remote"
)

type exportCommand struct {
	Table       string `arg:"" optional:"" help:"Table to write, as KS.T."`
	Query       string `help:"Write the result of this SQL instead." placeholder:"SQL" env:"-"`
	To          string `help:"File to write, or - for standard output." required:"" placeholder:"FILE" env:"-"`
	Format      string `help:"csv, jsonl or parquet (default: by the file's extension)." env:"-"`
	Spreadsheet bool   `help:"Write CSV for a spreadsheet: text such as =1+1 stays text." env:"-"`
	remote.Node
}

// Validate is kong's hook for checking the flags together.
func (c *exportCommand) Validate() error {
	if (c.Table == "") == (c.Query == "") {
		return errors.New("name either a table or a --query")
	}
	return nil
}

func (c *exportCommand) Run(ctx context.Context) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	if c.Table != "" {
		conn, err := c.CQL(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		return c.write(export.Table(ctx, conn, c.Table))
	}
	conn, err := c.Postgres(ctx, func(notice string) { fmt.Fprintln(os.Stderr, notice) })
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return c.write(export.Query(ctx, conn, c.Query))
}

func (c *exportCommand) write(source export.Source) error {
	rows, err := export.Write(source, export.Target{Path: c.To, Format: c.Format, Spreadsheet: c.Spreadsheet})
	if err == nil && c.To != export.StandardOutput {
		fmt.Fprintf(os.Stderr, "Exported %s to %s.\n", countRows(rows), c.To)
	}
	return err
}
