package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/mantodb/manto/internal/inspect"
	"github.com/mantodb/manto/internal/shell"
)

type profileCommand struct {
	Tables  string   `arg:"" help:"A table as KEYSPACE.TABLE, or a pattern such as 'shop.*'."`
	Columns []string `help:"Patterns for the columns to profile, such as '*_id'; all if not given." placeholder:"PATTERN" env:"-"`
	Sample  uint64   `help:"About how many rows of a table to look at; 0 for all." default:"1000000" env:"-"`
	ClusterFlags
}

func (c *profileCommand) Run(ctx context.Context) error {
	var profiles []*inspect.Profile
	query := url.Values{"table": {c.Tables}, "column": c.Columns, "sample": {strconv.FormatUint(c.Sample, 10)}}
	if err := c.Call(ctx, http.MethodGet, "/api/profile?"+query.Encode(), nil, &profiles); err != nil {
		return err
	}
	return printAs(c.Format, profiles, func(out io.Writer, profiles []*inspect.Profile) {
		for _, profile := range profiles {
			fmt.Fprintf(out, "%s: %s rows, of which %s are profiled\n", profile.Table, humanize.Comma(profile.Rows), humanize.Comma(profile.Sampled))
			for _, column := range profile.Columns {
				printColumn(out, column)
			}
			fmt.Fprintln(out)
		}
	})
}

func printColumn(out io.Writer, c inspect.ColumnProfile) {
	line := func(label string, values ...string) {
		if len(values) > 0 {
			fmt.Fprintf(out, "  %s\t%s\n", label, shell.Visible(strings.Join(values, " | ")))
		}
	}
	fmt.Fprintf(out, "\n%s %s: %s null, %s distinct\n", shell.Visible(c.Name), c.Type, humanize.Comma(c.Nulls), humanize.Comma(c.Distinct))
	if c.Min != nil && c.Max != nil {
		line("min, max", *c.Min, *c.Max)
	}
	if c.Mean != nil && c.Deviation != nil {
		line("mean, deviation", fmt.Sprintf("%.6g", *c.Mean), fmt.Sprintf("%.6g", *c.Deviation))
	} else if c.Mean != nil {
		line("mean", fmt.Sprintf("%.6g", *c.Mean))
	}
	line("p5, p25, p50, p75, p95", c.Quantiles...)
	if len(c.Histogram) > 0 {
		heights, bars := []rune(" ▁▂▃▄▅▆▇█"), ""
		for _, count := range c.Histogram {
			bars += string(heights[(count*int64(len(heights)-1)+slices.Max(c.Histogram)-1)/slices.Max(c.Histogram)])
		}
		line("histogram", bars)
	}
	var frequent []string
	for _, value := range c.Frequent {
		frequent = append(frequent, fmt.Sprintf("%s (%s)", value.Value, humanize.Comma(value.Count)))
	}
	line("frequent", frequent...)
	line("samples", c.Samples...)
}
