package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"

	"github.com/mantodb/manto/internal/files/dataset"
	"github.com/mantodb/manto/internal/files/load"
	"github.com/mantodb/manto/internal/remote"
)

// shownRejects is how many bad rows are named on the terminal. The log has them all.
const shownRejects = 10

type importCommand struct {
	Files   []string `arg:"" name:"file" help:"CSV, TSV, JSON or Parquet, plain or in gzip, zstd or zip; a pattern; or - for standard input."`
	Table   string   `help:"Table to load." required:"" placeholder:"KS.T" env:"-"`
	Create  bool     `help:"Infer the types, and create the keyspace and table if there are none." and:"create" env:"-"`
	Key     string   `help:"Primary key of the new table, such as 'id' or '(a, b), c'." and:"create" placeholder:"COLUMNS" env:"-"`
	Rejects string   `help:"File for the rows that do not fit (default: NAME.rejects.csv or .jsonl)." placeholder:"FILE" env:"-"`
	Restart bool     `help:"Start over instead of resuming an interrupted import." env:"-"`
	dataset.Options
	remote.Node
}

func (c *importCommand) Run(ctx context.Context) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	conn, err := c.CQL(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	started, progress := time.Now(), newProgress()
	data, err := dataset.Open(c.Files, os.Stdin, c.Options, progress.note)
	if err != nil {
		return err
	}
	defer data.Close()
	data.OnProgress = progress.set

	rejects, rejected := &load.Rejects{Path: c.Rejects}, 0
	config := load.Config{
		Conn: conn, Data: data, Table: c.Table, CreateKey: c.Key, Restart: c.Restart, Note: progress.note, Step: progress.step,
		Created: func(statement string) {
			progress.clear()
			fmt.Println(statement)
		},
		Reject: func(row *dataset.Row) error {
			if rejected++; rejected <= shownRejects {
				progress.note(row.Fault.Error())
			}
			return rejects.Add(row)
		},
	}
	if cache, err := os.UserCacheDir(); err == nil {
		config.StateDir = filepath.Join(cache, "manto")
	}
	summary, err := load.Run(ctx, config)
	progress.clear()
	if err = errors.Join(err, rejects.Close()); err != nil {
		return err
	}
	return c.report(summary, time.Since(started), rejects.Written)
}

func (c *importCommand) report(summary load.Summary, elapsed time.Duration, rejects []string) error {
	fmt.Printf("Imported %s into %s in %.1f s (%s a second).\n", countRows(summary.Rows), c.Table, elapsed.Seconds(),
		humanize.Comma(int64(float64(summary.Rows)/elapsed.Seconds())))
	if summary.Repeated > 0 {
		fmt.Printf("%s repeated an earlier row's key, which leaves %s distinct. If every row should be kept, the key needs another column.\n",
			countRows(summary.Repeated), humanize.Comma(summary.Rows-summary.Repeated))
	}
	if summary.Rejected > 0 {
		return fmt.Errorf("%s did not fit. Correct and import %s; the reasons are in %s.log",
			countRows(summary.Rejected), strings.Join(rejects, ", "), strings.Join(rejects, ".log, "))
	}
	return nil
}

func countRows(n int64) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), "row", "")
}

// progress is a bar on standard error, if that is a terminal.
type progress struct{ bar *progressbar.ProgressBar }

const progressSteps = 1000

func newProgress() progress {
	return progress{progressbar.NewOptions(progressSteps, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionFullWidth(),
		progressbar.OptionSetVisibility(isTerminal(os.Stderr)), progressbar.OptionThrottle(100*time.Millisecond))}
}

func (p progress) step(name string) {
	p.bar.Reset()
	p.bar.Describe(name)
}

// A bar that cannot be drawn is no reason to stop.
func (p progress) set(share float64) { _ = p.bar.Set(min(int(share*progressSteps), progressSteps-1)) }

func (p progress) clear() {
	if isTerminal(os.Stderr) {
		_ = p.bar.Clear()
	}
}

func (p progress) note(text string) {
	p.clear()
	fmt.Fprintln(os.Stderr, text)
}
