// Package dataset reads files as typed rows. It needs no node.
//
//	data, err := dataset.Open(paths, os.Stdin, options, notes)
//	columns, err := data.Infer(ctx, keyNames) // or a table's columns
//	rows, err := data.Fit(ctx, columns, keySize)
//	err = rows.Each(ctx, visit)
//
// Each step reads the files again, in memory that does not grow with them. A Dataset belongs to one goroutine.
package dataset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mantodb/manto/internal/files/fit"
	"github.com/mantodb/manto/internal/files/record"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Options say how to read the files. Commands embed them for their flags.
type Options struct {
	Format    string   `help:"csv, tsv, json, jsonl or parquet (default: by the content)." group:"Reading" env:"-"`
	Encoding  string   `help:"Encoding of text that is not UTF-8." placeholder:"NAME" group:"Reading" env:"-"`
	Delimiter string   `help:"Field separator, if not comma, semicolon, tab or bar." placeholder:"CHAR" group:"Reading" env:"-"`
	Quotes    string   `help:"csv if quotes enclose fields, text if they are plain text." placeholder:"KIND" group:"Reading" env:"-"`
	Columns   []string `help:"Names of the fields of a CSV file that has no header." placeholder:"NAME" group:"Reading" env:"-"`
	Map       []string `help:"Load a field into another column." placeholder:"FIELD=COLUMN" sep:"none" group:"Reading" env:"-"`
	Null      []string `help:"Text that means no value, in any column." placeholder:"TEXT" sep:"none" group:"Reading" env:"-"`
	Trim      bool     `help:"Remove the spaces around text." group:"Reading" env:"-"`
	Decimal   string   `help:"The decimal mark: point or comma." placeholder:"MARK" group:"Reading" env:"-"`
	Dates     string   `help:"Order of day, month and year: dmy, mdy or ymd." placeholder:"ORDER" group:"Reading" env:"-"`
	Epoch     string   `help:"Unit of times that are numbers: s, ms, us, ns or excel." placeholder:"UNIT" group:"Reading" env:"-"`
	Timezone  string   `help:"Zone of times that name none (default: UTC)." placeholder:"ZONE" group:"Reading" env:"-"`
}

// Dataset is a list of files with one set of columns.
type Dataset struct {
	*record.Inputs
	Options Options
	// OnProgress, if set, is told now and then what share of the files a step has read.
	OnProgress func(share float64)

	reading record.Options
	parser  fit.Parser
	// renamed[i] goes to the column targets[i], or nowhere if that is empty.
	renamed, targets []string
	note             func(string)
	noted            map[string]bool
}

// Open finds the files: paths, patterns, or "-" for stdin. note receives each remark for the user, once.
func Open(patterns []string, stdin io.Reader, options Options, note func(string)) (_ *Dataset, err error) {
	d := &Dataset{Options: options, note: note, noted: map[string]bool{}}
	if err := errors.Join(d.setReading(options), d.setParser(options), d.setRenames(options.Map)); err != nil {
		return nil, err
	}
	if d.Inputs, err = record.Find(patterns, stdin); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Dataset) setReading(options Options) error {
	d.reading = record.Options{Format: options.Format, Encoding: options.Encoding, Quotes: options.Quotes}
	if len(options.Columns) > 0 {
		d.reading.Header = options.Columns
	}
	if !slices.Contains([]string{"", "csv", "tsv", "json", "jsonl", "parquet"}, options.Format) {
		return fmt.Errorf("--format is csv, tsv, json, jsonl or parquet, not %q", options.Format)
	}
	if !slices.Contains([]string{"", record.QuotesCSV, record.QuotesText}, options.Quotes) {
		return fmt.Errorf("--quotes is csv or text, not %q", options.Quotes)
	}
	switch delimiter := options.Delimiter; {
	case delimiter == `\t` || delimiter == "tab":
		d.reading.Delimiter = '\t'
	case utf8.RuneCountInString(delimiter) > 1 || strings.ContainsAny(delimiter, "\"\r\n\uFFFD"):
		return fmt.Errorf("--delimiter is one character other than a quote or a line end, not %q", delimiter)
	case delimiter != "":
		d.reading.Delimiter, _ = utf8.DecodeRuneInString(delimiter)
	}
	return nil
}

func (d *Dataset) setParser(options Options) (err error) {
	for _, flag := range []struct {
		name, value string
		question    fit.Reading
	}{{"--decimal", options.Decimal, fit.DecimalMark}, {"--dates", options.Dates, fit.DateOrder}, {"--epoch", options.Epoch, fit.EpochUnit}} {
		answer := fit.Answer(flag.name + " " + flag.value)
		if answer == 0 && flag.value != "" {
			return fmt.Errorf("%s %s is not one of %s", flag.name, flag.value, strings.Join(flag.question.Flags(), ", "))
		}
		d.parser.Given |= answer
	}
	if d.parser.Zone, err = time.LoadLocation(options.Timezone); err != nil {
		return fmt.Errorf("--timezone takes a name such as Europe/Berlin: %w", err)
	}
	return nil
}

func (d *Dataset) setRenames(renames []string) error {
	for _, rename := range renames {
		at := strings.LastIndex(rename, "=")
		if at < 0 {
			return fmt.Errorf("--map takes FIELD=COLUMN, not %q", rename)
		}
		d.renamed, d.targets = append(d.renamed, rename[:at]), append(d.targets, strings.TrimSpace(rename[at+1:]))
	}
	return nil
}

// rename applies --map to a field's name, and reports whether it did. If one of the file's fields is spelled just as --map has it,
// no other is meant.
func (d *Dataset) rename(field string, all []sqltype.Column) (name string, renamed bool) {
	i := fit.Match(d.renamed, field)
	if i < 0 || d.renamed[i] != field && slices.ContainsFunc(all, func(other sqltype.Column) bool { return other.Name == d.renamed[i] }) {
		return field, false
	}
	return d.targets[i], true
}

func (d *Dataset) notef(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !d.noted[text] {
		d.noted[text] = true
		d.note(text)
	}
}

// newParser returns a parser for a column of a file. Semicolons are the sign of a place that writes decimal commas.
func (d *Dataset) newParser(layout *record.Layout) fit.Parser {
	parser := d.parser
	parser.DoubtsPoint = layout.Delimiter == ';'
	return parser
}

// tidy applies --trim and --null to a cell, and reports whether it still has a value.
func (d *Dataset) tidy(cell *record.Cell) bool {
	if cell.Form == record.Typed {
		return true
	} else if d.Options.Trim && cell.Text != "" {
		if cell.Text = strings.TrimSpace(cell.Text); cell.Text == "" {
			return false
		}
	}
	return !slices.Contains(d.Options.Null, cell.Text)
}

// file is an input that is being read.
type file struct {
	record.Reader
	input *record.Input
	// before and share place it among all the inputs, by size.
	before, share float64
}

// errEnough ends the reading of one file early.
var errEnough = errors.New("enough has been read")

// eachFile opens the inputs in turn. A CSV file's header is the line with the most of the given names.
func (d *Dataset) eachFile(names []string, read func(*file) error) error {
	options, total, before := d.reading, 1.0, 0.0
	options.Expected = func(field string) bool {
		name, renamed := d.rename(field, nil)
		return renamed || fit.Match(names, name) >= 0
	}
	for _, input := range d.All {
		total += float64(input.Size)
	}
	for _, input := range d.All {
		reader, err := input.Open(options)
		if err != nil {
			return fmt.Errorf("%s: %w", input.Name, err)
		}
		if lines := reader.Layout().Preamble; lines > 0 {
			d.notef("%s: the header is on line %d; what is above it is left out", input.Name, lines+1)
		}
		if reader.Layout().QuotesAreText && options.Quotes == "" {
			d.notef("%s: read as with --quotes text, since its quotes do not follow CSV's rules", input.Name)
		}
		err = read(&file{Reader: reader, input: input, before: before / total, share: float64(input.Size) / total})
		if _ = reader.Close(); err != nil && !errors.Is(err, errEnough) {
			return err
		}
		before += float64(input.Size)
	}
	return nil
}

// progressInterval is the number of records between two reports of progress.
const progressInterval = 4096

// each visits a file's records until ctx ends.
func (d *Dataset) each(ctx context.Context, f *file, visit func(*record.Record) error) error {
	var stopped error
	count := 0
	err := f.Each(func(r *record.Record) error {
		if count++; count%progressInterval == 0 {
			if stopped = context.Cause(ctx); stopped != nil {
				return stopped
			} else if d.OnProgress != nil {
				d.OnProgress(f.before + f.share*f.Progress())
			}
		}
		stopped = visit(r)
		return stopped
	})
	if err != nil && stopped == nil {
		return fmt.Errorf("%s: %w", f.input.Name, err)
	}
	return err
}
