package dataset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/files/fit"
	"github.com/mantodb/manto/internal/files/record"
	"github.com/mantodb/manto/internal/files/render"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// surveyRecords is how much of each file Fit examines at least. It goes on for as long as a reading is in doubt.
const surveyRecords = 100_000

// Row is a record fitted to the columns. It is valid until the next is read.
type Row struct {
	// Values has one value for each column, and nil where the file has none.
	Values [][]byte
	// Present tells which columns the file has at all.
	Present []bool
	// Fault is set if the record does not fit. Values is then incomplete.
	Fault *Fault

	Input *record.Input
	Line  int64
	// File gives the record's text and the file's layout.
	File record.Reader
}

// Fault says what is wrong with a record.
type Fault struct {
	File string `json:"file"`
	Line int64  `json:"line"`
	// Column and Value are empty if the fault is the whole record's.
	Column string `json:"column,omitempty"`
	Value  string `json:"value,omitempty"`
	Reason string `json:"reason"`
}

// maxShownBytes is how much of a value a Fault repeats.
const maxShownBytes = 100

// Refuse sets the row's Fault, unless it has one.
func (r *Row) Refuse(column, value string, reason error) {
	if len(value) > maxShownBytes {
		value = strings.ToValidUTF8(value[:maxShownBytes], "") + "..."
	}
	if r.Fault == nil {
		r.Fault = &Fault{File: r.Input.Name, Line: r.Line, Column: column, Value: strings.Clone(value), Reason: reason.Error()}
	}
}

func (f *Fault) Error() string {
	if f.Column == "" {
		return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Reason)
	}
	return fmt.Sprintf("%s:%d: column %s: %q: %s", f.File, f.Line, f.Column, f.Value, f.Reason)
}

// Rows is a Dataset whose fields have been matched to columns.
type Rows struct {
	data    *Dataset
	columns []sqltype.Column
	names   []string
	// parsers holds the settled parser of each column, for each input.
	parsers map[*record.Input][]fit.Parser
}

// Fit matches the files' fields to columns, of which the first required ones must be in every file. It examines the values, and
// fails if the files leave it open how some are to be read.
func (d *Dataset) Fit(ctx context.Context, columns []sqltype.Column, required int) (*Rows, error) {
	rows := &Rows{data: d, columns: columns, parsers: map[*record.Input][]fit.Parser{}}
	for _, column := range columns {
		rows.names = append(rows.names, column.Name)
	}
	for _, target := range d.targets {
		if target != "" && fit.Match(rows.names, target) < 0 {
			return nil, fmt.Errorf("--map names %s, which is not a column%s", target, cqlerr.Suggest(target, slices.Values(rows.names)))
		}
	}
	return rows, d.eachFile(rows.names, func(f *file) error {
		rows.parsers[f.input] = slices.Repeat([]fit.Parser{d.newParser(f.Layout())}, len(columns))
		return rows.newBinding(f).survey(ctx, required)
	})
}

// Each calls visit for each row of each file, in order, until it fails.
func (r *Rows) Each(ctx context.Context, visit func(*Row) error) error {
	return r.data.eachFile(r.names, func(f *file) error {
		b, count := r.newBinding(f), 0
		return r.data.each(ctx, f, func(rec *record.Record) error {
			b.fill(rec)
			if count++; b.isMargin(rec, count == 1) {
				return nil
			}
			return visit(&b.row)
		})
	})
}

// binding fits the records of one file.
type binding struct {
	*Rows
	file    *file
	layout  *record.Layout
	parsers []fit.Parser
	// places holds the column of each field, or -1.
	places []int
	// doubts holds the first ambiguous value of each column, during a survey.
	doubts []*doubt
	// margins counts the rows of units or totals that have been left out.
	margins int

	row    Row
	buffer []byte
}

type doubt struct {
	question fit.Reading
	fault    *Fault
}

func (r *Rows) newBinding(f *file) *binding {
	b := &binding{Rows: r, file: f, layout: f.Layout(), parsers: r.parsers[f.input], buffer: []byte{}}
	b.row = Row{Values: make([][]byte, len(r.columns)), Present: make([]bool, len(r.columns)), Input: f.input, File: f.Reader}
	b.matchFields()
	return b
}

// matchFields places the fields that are new.
func (b *binding) matchFields() {
	for _, field := range b.layout.Fields[len(b.places):] {
		name, renamed := b.data.rename(field.Name, b.layout.Fields)
		place := fit.Match(b.names, name)
		if place < 0 {
			place = fit.Match(b.names, columnName(name, len(b.places))) // as Infer names it
		}
		if renamed && name == "" {
			place = -1
		}
		if b.places = append(b.places, place); place >= 0 {
			b.row.Present[place] = true
		}
	}
}

func (b *binding) fill(rec *record.Record) {
	row := &b.row
	row.Line, row.Fault, b.buffer = rec.Line, nil, b.buffer[:0]
	clear(row.Values)
	if b.matchFields(); rec.Fault != nil {
		row.Refuse("", "", rec.Fault)
		return
	}
	for i := range rec.Cells {
		cell := &rec.Cells[i]
		if place := b.places[cell.Field]; place < 0 {
			b.leaveOut(cell.Field)
		} else if b.data.tidy(cell) {
			b.fillCell(cell, place)
		}
	}
}

func (b *binding) fillCell(cell *record.Cell, place int) {
	extended, err := appendCell(b.buffer, &b.parsers[place], b.columns[place].Type, cell, b.layout)
	switch {
	case err == nil && b.row.Values[place] != nil:
		b.row.Refuse(b.names[place], textOf(cell, b.layout), errors.New("the record has two values for this column"))
	case err == nil:
		b.row.Values[place], b.buffer = extended[len(b.buffer):len(extended):len(extended)], extended
	case !errors.Is(err, fit.ErrMissing):
		if ambiguous, ok := errors.AsType[fit.Ambiguous](err); ok && b.doubts != nil {
			if b.doubts[place] == nil {
				b.row.Fault = nil
				b.row.Refuse(b.names[place], textOf(cell, b.layout), err)
				b.doubts[place] = &doubt{ambiguous.Question, b.row.Fault}
			}
			return
		}
		b.row.Refuse(b.names[place], textOf(cell, b.layout), err)
	}
}

func appendCell(dst []byte, parser *fit.Parser, t *cqltype.Type, cell *record.Cell, layout *record.Layout) ([]byte, error) {
	switch cell.Form {
	case record.Typed:
		return parser.AppendConverted(dst, t, layout.Fields[cell.Field].Type, cell.Value)
	case record.Literal:
		return parser.AppendExact(dst, t, cell.Text)
	}
	return parser.Append(dst, t, cell.Text)
}

func textOf(cell *record.Cell, layout *record.Layout) string {
	if cell.Form == record.Typed {
		return string(render.AppendText(nil, layout.Fields[cell.Field].Type, cell.Value))
	}
	return cell.Text
}

// reported replaces the place of a field that has no column, once the user has been told.
const reported = -2

func (b *binding) leaveOut(field int) {
	if b.places[field] == reported {
		return
	}
	b.places[field] = reported
	name := b.layout.Fields[field].Name
	if _, renamed := b.data.rename(name, b.layout.Fields); renamed {
		return
	} else if strings.TrimSpace(name) == "" {
		b.data.notef("%s: field %d has no name and is NOT loaded", b.file.input.Name, field+1)
		return
	}
	b.data.notef("%s: field %q matches no column and is NOT loaded (--map FIELD=COLUMN loads it)%s",
		b.file.input.Name, name, cqlerr.Suggest(strings.ToLower(name), slices.Values(b.names)))
}
