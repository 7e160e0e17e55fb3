package dataset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/files/fit"
	"github.com/mantodb/manto/internal/files/record"
)

// survey reads enough of a file to check its fields and settle its parsers.
func (b *binding) survey(ctx context.Context, required int) error {
	if b.layout.Delimiter != 0 {
		if err := errors.Join(b.checkRequired(required), b.checkDistinct()); err != nil {
			return err
		}
	}
	b.doubts = make([]*doubt, len(b.columns))
	count, padded := 0, false
	err := b.data.each(ctx, b.file, func(rec *record.Record) error {
		if b.fill(rec); errors.Is(rec.Fault, record.ErrQuotesInDoubt) {
			return unsettled(b.row.Fault)
		}
		padded = padded || b.notePadding(rec)
		if count++; count%surveyRecords == 0 && b.settle(slices.Clone(b.parsers)) == nil {
			return errEnough
		}
		return nil
	})
	switch {
	case err != nil && !errors.Is(err, errEnough):
		return err
	case count == 0:
		b.data.notef("%s has no rows", b.file.input.Name)
		return b.checkLoneHeader()
	case len(b.layout.Fields) == 0:
		return b.row.Fault.orElse(b.checkRequired(required))
	}
	if err := b.checkRequired(required); err != nil {
		return err
	} else if fault := b.settle(b.parsers); fault != nil {
		return unsettled(fault)
	}
	b.noteReadings()
	return nil
}

func unsettled(doubt *Fault) error {
	return fmt.Errorf("%w. The file does not settle this, so nothing was loaded", doubt)
}

// checkLoneHeader catches a file whose rows have run into its header.
func (b *binding) checkLoneHeader() error {
	for i, place := range b.places {
		name := b.layout.Fields[i].Name
		if _, renamed := b.data.rename(name, b.layout.Fields); place < 0 && !renamed && strings.TrimSpace(name) != "" {
			return fmt.Errorf("%s has no rows, and its field %.40q matches no column. Has it lost its line ends? "+
				"curl -d removes them, and --data-binary does not", b.file.input.Name, name)
		}
	}
	return nil
}

func (f *Fault) orElse(err error) error {
	if f == nil {
		return err
	}
	return f
}

// settle settles parsers by the evidence so far, and returns a value that is still in doubt, if any.
func (b *binding) settle(parsers []fit.Parser) (open *Fault) {
	var shown fit.Reading
	for i := range parsers {
		shown |= parsers[i].Shown()
	}
	for i := range parsers {
		if parsers[i].Settle(shown); open == nil && b.doubts[i] != nil && parsers[i].Given&b.doubts[i].question == 0 {
			open = b.doubts[i].fault
		}
	}
	return open
}

// notePadding tells of text with spaces around it, and reports whether the record has any.
func (b *binding) notePadding(rec *record.Record) bool {
	for _, cell := range rec.Cells {
		if place := b.places[cell.Field]; place >= 0 && b.columns[place].Type.IsString() && len(cell.Text) > 0 &&
			(cell.Text[0] == ' ' || cell.Text[len(cell.Text)-1] == ' ') {
			b.data.notef("%s:%d: column %s: %.40q keeps the spaces around it, as does all text; --trim removes them",
				b.file.input.Name, rec.Line, b.names[place], cell.Text)
			return true
		}
	}
	return false
}

func (b *binding) noteReadings() {
	var shown fit.Reading
	for i := range b.parsers {
		shown |= b.parsers[i].Shown() & b.parsers[i].Given
	}
	if shown &^= b.data.parser.Given | fit.DecimalPoint; shown != 0 {
		b.data.notef("%s: read as with %s, which its values show", b.file.input.Name, strings.Join(shown.Flags(), " "))
	}
	var absent []string
	for i, present := range b.row.Present {
		if !present {
			absent = append(absent, b.names[i])
		}
	}
	if absent != nil {
		b.data.notef("%s has no field for %s", b.file.input.Name, strings.Join(absent, ", "))
	}
}

func (b *binding) checkRequired(required int) error {
	if missing := slices.Index(b.row.Present[:required], false); missing >= 0 {
		return missingField(b.file.input, b.layout, b.names[missing])
	}
	return nil
}

func missingField(input *record.Input, layout *record.Layout, column string) error {
	var fields []string
	for _, field := range layout.Fields {
		fields = append(fields, fmt.Sprintf("%.40q", field.Name))
	}
	return fmt.Errorf("%s has no field for the key column %s; its fields are %.1000s. "+
		"Name one with --map FIELD=%[2]s or, if the file has no header, all with --columns", input.Name, column, strings.Join(fields, ", "))
}

func (b *binding) checkDistinct() error {
	for i, place := range b.places {
		if first := slices.Index(b.places, place); place >= 0 && first < i {
			advice := "rename one with --map FIELD=COLUMN"
			if b.layout.Fields[first].Name == b.layout.Fields[i].Name {
				advice = "rename one in the file's header"
			}
			return fmt.Errorf("%s: fields %d (%q) and %d (%q) both match column %s; %s",
				b.file.input.Name, first+1, b.layout.Fields[first].Name, i+1, b.layout.Fields[i].Name, b.names[place], advice)
		}
	}
	return nil
}
