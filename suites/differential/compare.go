package main

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
)

// compare describes how Manto's outcome differs from Cassandra's, in comment lines, or returns "".
func compare(want, got *outcome) string {
	var wantText, gotText string
	switch {
	case got.failure() != "":
		wantText, gotText = want.String(), "failed with "+got.String()
	case want.refusal != nil && got.refusal != nil && sameRefusal(want.refusal, got.refusal):
	case want.refusal != nil || got.refusal != nil:
		wantText, gotText = want.String(), got.String()
	case describeShape(want) != describeShape(got):
		wantText, gotText = fmt.Sprint(describeShape(want), want.rows()), fmt.Sprint(describeShape(got), got.rows())
	case want.RowCount != got.RowCount || !bytes.Equal(plainNaNs(want.Cells), plainNaNs(got.Cells)):
		wantText, gotText = describeRows(want, got)
	}
	if wantText == gotText {
		return ""
	}
	return fmt.Sprintf("#   Cassandra: %.600s\n#   Manto:     %.600s", oneLine(wantText), oneLine(gotText))
}

// plainNaNs clears the sign of each NaN, which depends on the processor that made it.
func plainNaNs(cells []byte) []byte {
	cells = bytes.ReplaceAll(cells, []byte("\x04\xff\xc0\x00\x00"), []byte("\x04\x7f\xc0\x00\x00"))
	return bytes.ReplaceAll(cells, []byte("\x08\xff\xf8\x00\x00"), []byte("\x08\x7f\xf8\x00\x00"))
}

func oneLine(text string) string { return strings.ReplaceAll(text, "\n", `\n`) }

// incidental matches where the identifying phrase ends: at a second sentence, or where Cassandra shows its parsers, its Java
// objects or a hash order.
var incidental = regexp.MustCompile(`\. [A-Z]|^line \d|^Failed parsing|\(known type signatures|\(can be matched|['(]?org\.apache\.|` +
	`(class )?java\.[a-z]+\.|com\.fasterxml|(BigInteger divide|/) by zero|Division undefined|\w+ ,\w|` +
	`: null$|Unrecognized token|Unexpected character|Unexpected end-of-input`)

// sameRefusal reports whether the codes agree and Manto's message has Cassandra's identifying phrase.
func sameRefusal(want, got *cqlerr.Error) bool {
	phrase := want.Message
	if place := incidental.FindStringIndex(phrase); place != nil {
		phrase = phrase[:place[0]]
	}
	return want.Code == got.Code && strings.Contains(got.Message, strings.TrimRight(phrase, ". :"))
}

func (o *outcome) String() string {
	if o.refusal != nil {
		return fmt.Sprintf("error %#04x: %s", uint32(o.refusal.Code), o.refusal.Message)
	}
	return fmt.Sprintf("accepted, with %d rows %s", o.RowCount, o.rows())
}

func describeShape(o *outcome) string {
	return fmt.Sprint("columns ", describeColumns(o.Columns), " markers ", describeColumns(o.signature.Params),
		" key ", o.signature.PartitionKeyParams, " prepared ", describeColumns(o.signature.Columns), " change ", o.Change, o.Keyspace)
}

func describeColumns(columns []statement.Column) (texts []string) {
	for _, column := range columns {
		// Cassandra goes on using whichever spelling it first met for a type.
		name := strings.ReplaceAll(column.Name, "tojson", "to_json")
		texts = append(texts, column.Table+"."+name+" "+column.Type.String())
	}
	return texts
}

func (o *outcome) rows() (texts []string) {
	for values := range o.Rows() {
		cells := make([]string, len(values))
		for i, value := range values {
			if cells[i] = fmt.Sprintf("0x%x", value); value == nil || len(value) > 0 && o.Columns[i].Type.Validate(value) == nil {
				cells[i] = o.Columns[i].Type.Literal(value)
			}
		}
		texts = append(texts, "<"+strings.Join(cells, " | ")+">")
	}
	return texts
}

// describeRows shows each result from the first row that differs.
func describeRows(want, got *outcome) (wantText, gotText string) {
	wantRows, gotRows, same := want.rows(), got.rows(), 0
	if slices.Equal(wantRows, gotRows) {
		return fmt.Sprintf("%s as %x", wantRows, want.Cells), fmt.Sprintf("%s as %x", gotRows, got.Cells)
	}
	for same < min(len(wantRows), len(gotRows)) && wantRows[same] == gotRows[same] {
		same++
	}
	show := func(rows []string) string { return fmt.Sprintf("%d rows; after %d: %s", len(rows), same, rows[same:]) }
	return show(wantRows), show(gotRows)
}
