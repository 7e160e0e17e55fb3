package dataset

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/mantodb/manto/internal/files/fit"
	"github.com/mantodb/manto/internal/files/record"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Infer returns a column for each field, of the narrowest usual type that holds all its values. Names are made plain for CQL.
// The expected names, such as those of a key, help to find a CSV file's header.
func (d *Dataset) Infer(ctx context.Context, expected []string) ([]sqltype.Column, error) {
	in := &inference{data: d}
	if err := d.eachFile(expected, func(f *file) error { return in.read(ctx, f) }); err != nil {
		return nil, err
	}
	var shown fit.Reading
	for _, g := range in.guesses {
		shown |= g.shown()
	}
	var columns []sqltype.Column
	for i, g := range in.guesses {
		if !g.unnamed || g.seen {
			columns = append(columns, sqltype.Column{Name: in.names[i], Type: g.result(shown)})
		}
	}
	if len(columns) == 0 {
		return nil, errors.New("the input is empty, so it has no columns")
	}
	return columns, nil
}

// patternValues is how many values of one type make it worth a remark that a later one is different.
const patternValues = 5

type inference struct {
	data    *Dataset
	names   []string
	guesses []*guess
}

func (in *inference) read(ctx context.Context, f *file) error {
	layout := f.Layout()
	var ofField []*guess
	addFields := func() {
		for _, field := range layout.Fields[len(ofField):] {
			ofField = append(ofField, in.guessOf(field, len(ofField), layout))
		}
	}
	if addFields(); len(layout.Fields) > 0 && layout.Fields[0].Type != nil {
		return nil // Parquet states its types.
	}
	if layout.Delimiter != 0 && in.data.reading.Header == nil && slices.ContainsFunc(layout.Fields, isNamedLikeAValue) {
		in.data.notef("%s: its header has a number or date for a name; if that line is a row, name the fields with --columns", f.input.Name)
	}
	var units *record.Record // is judged last, by the values below it
	count := 0
	err := in.data.each(ctx, f, func(rec *record.Record) error {
		addFields()
		count++
		switch kind := margin(rec, count == 1); {
		case rec.Fault != nil, kind == "totals" && ofField[rec.Cells[0].Field].isTyped():
		case kind == "units":
			units = &record.Record{Line: rec.Line, Cells: slices.Clone(rec.Cells)}
		default:
			in.observe(f, rec, ofField)
		}
		return nil //nolint:nilerr // A malformed record is rejected when the file is loaded.
	})
	if units != nil && !slices.ContainsFunc(units.Cells, func(cell record.Cell) bool { return ofField[cell.Field].isTyped() }) {
		in.observe(f, units, ofField)
	}
	return err
}

func (in *inference) observe(f *file, rec *record.Record, ofField []*guess) {
	layout := f.Layout()
	for i := range rec.Cells {
		cell := &rec.Cells[i]
		switch g := ofField[cell.Field]; {
		case g == nil || !in.data.tidy(cell):
		case cell.Text == "" && cell.Form == record.Spelled && !layout.QuotesFreely:
			g.candidates, g.seen = nil, true // The writer went out of its way to say "empty text".
		case len(g.candidates) > 0:
			if g.observe(cell.Form, cell.Text); len(g.candidates) == 0 && g.fitted >= patternValues {
				in.data.notef("%s:%d: field %q becomes text because of %.40q, unlike the %d values before it",
					f.input.Name, rec.Line, layout.Fields[cell.Field].Name, cell.Text, g.fitted)
			}
		}
	}
}

func isNamedLikeAValue(field sqltype.Column) bool {
	return strings.ContainsFunc(field.Name, unicode.IsDigit) && !strings.ContainsFunc(field.Name, unicode.IsLetter)
}

// guessOf returns nil for a field that --map leaves out.
func (in *inference) guessOf(field sqltype.Column, place int, layout *record.Layout) *guess {
	given, renamed := in.data.rename(field.Name, layout.Fields)
	if renamed && given == "" {
		return nil
	}
	name := columnName(given, place)
	i := fit.Match(in.names, name)
	if i < 0 {
		i, in.names, in.guesses = len(in.names), append(in.names, name), append(in.guesses, newGuess(in.data.newParser(layout)))
		in.guesses[i].unnamed = strings.TrimSpace(given) == ""
	}
	if field.Type != nil {
		in.guesses[i].state(field.Type)
	}
	return in.guesses[i]
}

var notAlphanumeric = regexp.MustCompile(`[^\pL\pN]+`)

// columnName makes "Cost Total $" cost_total, and "Durée" duree. A field without a name is called after its place.
func columnName(field string, place int) string {
	plain := strings.Map(func(r rune) rune {
		if r >= '\u0300' && r <= '\u036f' { // the accents of Latin letters
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFD.String(field))
	if name := strings.Trim(notAlphanumeric.ReplaceAllString(norm.NFC.String(plain), "_"), "_"); name != "" {
		return name
	}
	return "column" + strconv.Itoa(place+1)
}
