package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/mantodb/manto/internal/files/dataset"
	"github.com/mantodb/manto/internal/httpapi"
	"github.com/mantodb/manto/internal/inspect"
	"github.com/mantodb/manto/internal/remote"
	"github.com/mantodb/manto/internal/shell"
	"github.com/mantodb/manto/internal/sql/analytics"
)

// fileMemoryBytes is what SQL over a file may use before it spills.
const fileMemoryBytes = 2 << 30

// namesFiles matches a path or pattern even if there is no such file, which is then the error.
var namesFiles = regexp.MustCompile(`[/*]|\.(csv|tsv|jsonl|parquet|gz|zst|zip)$`)

type adviseCommand struct {
	Subject string   `arg:"" help:"A table as KEYSPACE.TABLE, or a file, which needs --key and no node."`
	Key     []string `help:"A primary key to try on the rows, such as '(a, b), c'. May be repeated." sep:"none" placeholder:"KEY" env:"-"`
	Query   []string `help:"A SELECT, to see whether it stays in one partition. May be repeated." sep:"none" placeholder:"SELECT" env:"-"`
	Format  string   `help:"How to print: table or json." enum:"table,json" default:"table" env:"-"`

	Reading dataset.Options `embed:"" prefix:"file-"`
	remote.Node
}

func (c *adviseCommand) Run(ctx context.Context) (err error) {
	ctx, stop := interruptible(ctx)
	defer stop()
	answer := httpapi.AdviceAnswer{Table: c.Subject}
	if info, statErr := os.Stat(c.Subject); statErr == nil && !info.IsDir() || namesFiles.MatchString(c.Subject) {
		answer.Keys, err = c.adviseOnFile(ctx)
	} else {
		err = c.Call(ctx, http.MethodGet, "/api/advice?"+url.Values{"table": {c.Subject}, "key": c.Key, "query": c.Query}.Encode(), nil, &answer)
	}
	if err != nil {
		return err
	}
	return printAs(c.Format, answer, printAdvice)
}

func (c *adviseCommand) adviseOnFile(ctx context.Context) (_ []*inspect.Advice, err error) {
	question := inspect.Question{Queries: c.Query}
	for _, text := range c.Key {
		key, err := dataset.ParseKey(text)
		if err != nil {
			return nil, err
		}
		question.Keys = append(question.Keys, inspect.Key(key))
	}
	if len(question.Keys) == 0 {
		return nil, errors.New("a file has no key of its own; propose one with --key '(a, b), c'")
	}
	data, err := dataset.Open([]string{c.Subject}, nil, c.Reading, func(note string) { fmt.Fprintln(os.Stderr, note) })
	if err != nil {
		return nil, err
	}
	defer data.Close()
	scratch, err := os.MkdirTemp("", "manto-advise-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	engine := analytics.New(analytics.Config{Dir: scratch, MemoryBytes: fileMemoryBytes, Logger: slog.Default()})
	defer engine.Close()
	var firstFault sync.Once
	subject, err := inspect.FileSubject(ctx, engine, data, "t", question.Keys[0].Names, func(fault *dataset.Fault) {
		firstFault.Do(func() { fmt.Fprintln(os.Stderr, "Rows that cannot be read are left out. The first:", fault) })
	})
	if err != nil {
		return nil, err
	}
	return subject.Advise(ctx, question)
}

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

func spread(s inspect.Spread, show func(int64) string) string {
	return strings.Join([]string{show(s.P50), show(s.P90), show(s.P99), show(s.Max)}, " / ")
}

// printAdvice puts the keys side by side, and then gives the verdict on each.
func printAdvice(out io.Writer, answer httpapi.AdviceAnswer) {
	line := func(label string, cell func(*inspect.Advice) string) {
		fmt.Fprint(out, label)
		for _, advice := range answer.Keys {
			fmt.Fprint(out, "\t", shell.Visible(cell(advice)))
		}
		fmt.Fprintln(out)
	}
	if answer.Keys[0].TotalRows == 0 {
		fmt.Fprintf(out, "%s has no rows to judge a key by.\n", answer.Table)
		return
	}
	fmt.Fprintf(out, "%s: %s rows\n\n", answer.Table, humanize.Comma(answer.Keys[0].TotalRows))
	line("Key", func(a *inspect.Advice) string { return a.Key })
	line("Partitions", func(a *inspect.Advice) string { return humanize.Comma(a.Partitions) })
	line("Rows lost", func(a *inspect.Advice) string { return humanize.Comma(a.LostRows) })
	line("Rows, p50 / p90 / p99 / max", func(a *inspect.Advice) string { return spread(a.Rows, humanize.Comma) })
	line("Cells", func(a *inspect.Advice) string { return spread(a.Cells, humanize.Comma) })
	line("Size", func(a *inspect.Advice) string { return spread(a.Bytes, size) })
	line("Largest partition over the mean", func(a *inspect.Advice) string { return fmt.Sprintf("%.1fx", a.PartitionSkew) })
	line(fmt.Sprintf("Fullest of %d nodes over the mean", len(answer.Keys[0].NodeBytes)),
		func(a *inspect.Advice) string { return fmt.Sprintf("%.1fx", a.NodeSkew) })
	for i, reach := range answer.Keys[0].Queries {
		line("Partitions read by "+strings.Join(strings.Fields(reach.Query), " "), func(a *inspect.Advice) string { return a.Queries[i].Partitions })
	}
	for _, advice := range answer.Keys {
		printVerdict(out, advice)
	}
	if len(answer.Busiest) > 0 {
		fmt.Fprintln(out, "\nBusiest on this node since it started, from a sample of its requests:")
	}
	for _, partition := range answer.Busiest {
		fmt.Fprintf(out, "  %s\t%s reads\t%s writes\n", shell.Visible(partition.Key), humanize.Comma(partition.Reads), humanize.Comma(partition.Writes))
	}
}

func printVerdict(out io.Writer, a *inspect.Advice) {
	const barWidth = 40
	fmt.Fprintf(out, "\nKey %s\n", a.Key)
	for _, bar := range a.Histogram {
		fmt.Fprintf(out, "  from %s\t%s\t%s\n", size(bar.Bytes), humanize.Comma(bar.Partitions), strings.Repeat("#", 1+int(barWidth*bar.Partitions/a.Partitions)))
	}
	var largest, hottest []string
	for i, partition := range a.Largest {
		largest = append(largest, fmt.Sprintf("%s (%s)", partition.Key, size(partition.Bytes)))
		hottest = append(hottest, fmt.Sprintf("%s (%d%%)", a.Hottest[i].Key, 100*a.Hottest[i].RecentRows/max(1, a.RecentRows)))
	}
	fmt.Fprintf(out, "  Largest: %s\n  Most recent rows: %s\n", shell.Visible(strings.Join(largest, ", ")), shell.Visible(strings.Join(hottest, ", ")))
	if len(a.Faults) == 0 {
		fmt.Fprintln(out, "  This key is sound.")
	}
	for _, fault := range a.Faults {
		fmt.Fprintln(out, "  !", shell.Visible(fault.Text))
	}
	if r := a.Recommendation; r != nil {
		fmt.Fprintf(out, "  Use the key %s.\n  %s\n    %s\n", r.Key, r.Text, strings.Join(r.Statements, "\n    "))
	}
}
