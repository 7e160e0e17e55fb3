package fit

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/files/render"
)

// spellings has a type, a text, and the value that it gives or a part of the error.
var spellings = []struct {
	of         *cqltype.Type
	text, want string
}{
	{cqltype.Decimal, "1,470.0", "1470.0"},
	{cqltype.Decimal, "1.470,50", "1470.50"},
	{cqltype.Decimal, "1\u00a0470,5", "1470.5"},
	{cqltype.Decimal, "1'470.5", "1470.5"},
	{cqltype.Decimal, "12,34,567", "1234567"},
	{cqltype.Decimal, "0,470", "0.470"},
	{cqltype.Decimal, "1.470", "1.470"},
	{cqltype.Decimal, "($1,470.25)", "-1470.25"},
	{cqltype.Decimal, "−.5", "-0.5"},
	{cqltype.Decimal, "1,470", "! --decimal point"},
	{cqltype.Decimal, "1,47,0", "! not a number"},
	{cqltype.Decimal, "12%", "! not a number"},
	{cqltype.Decimal, "$", "! not a value"},
	{cqltype.Double, "1,5E+03", "1500.0"},
	{cqltype.Double, "-inf", "-Infinity"},
	{cqltype.Double, "n/a", "! no value"},
	{cqltype.Float, "1e40", "! out of range"},
	{cqltype.Int, " 1987.0 ", "1987"},
	{cqltype.Int, "1,470", "1470"},
	{cqltype.Int, "1,000", "! --decimal point"},
	{cqltype.Int, "1e+05", "100000"},
	{cqltype.Int, "1.125", "! not a whole number"},
	{cqltype.Int, "NaN", "! no value"},
	{cqltype.Tinyint, "128", "! out of range"},
	{cqltype.Bigint, "-9223372036854775808", "-9223372036854775808"},
	{cqltype.Bigint, "9223372036854775808", "! out of range"},
	{cqltype.Bigint, "1.23457E+15", "! spreadsheet has rounded"},
	{cqltype.Varint, "1e2000000000", "! out of range"},
	{cqltype.Text, " 00501", " 00501"},
	{cqltype.Text, "caf\xe9", "! --encoding"},
	{cqltype.Boolean, "Yes", "true"},
	{cqltype.Timestamp, "7/31/2016 0:02", "2016-07-31T00:02:00.000Z"},
	{cqltype.Timestamp, "28.01.2020 09:16", "2020-01-28T09:16:00.000Z"},
	{cqltype.Timestamp, "7/1/2016 0:02", "! --dates dmy"},
	{cqltype.Timestamp, "18-09-30", "! --dates dmy"},
	{cqltype.Timestamp, "Sun, 30 Sep 2018 12:49:37 AM GMT", "2018-09-30T00:49:37.000Z"},
	{cqltype.Timestamp, "September 3rd, 2018 at 1:05 pm", "2018-09-03T13:05:00.000Z"},
	{cqltype.Timestamp, "2018-09-30T08:49:37.123456-05:30", "2018-09-30T14:19:37.123Z"},
	{cqltype.Timestamp, "2018-07-01 12:00 Europe/Berlin", "2018-07-01T10:00:00.000Z"},
	{cqltype.Timestamp, "20180930084937", "2018-09-30T08:49:37.000Z"},
	{cqltype.Timestamp, "2018-02-30 00:00", "! no such day"},
	{cqltype.Timestamp, "2018-02-03 25:00", "! time of day"},
	{cqltype.Timestamp, "43373.5", "! --epoch"},
	{cqltype.Timestamp, "now", "! not a date"},
	{cqltype.Date, "31-Jan-24", "2024-01-31"},
	{cqltype.Date, "1969-12-31 00:00:00", "1969-12-31"},
	{cqltype.Date, "2018-09-30 08:00", "! time of day"},
	{cqltype.Time, "8:49 PM", "20:49:00.000000000"},
	{cqltype.SetOf(cqltype.Int), "[3, 1.0, 3]", "[1,3]"},
	{cqltype.ListOf(cqltype.Int), "[1, null]", "! cannot hold null"},
	{cqltype.VectorOf(cqltype.Float, 2), "[1]", "! wrong number"},
}

func outcome(p *Parser, t *cqltype.Type, text string) string {
	value, err := p.Append([]byte{}, t, text)
	if err != nil {
		return "! " + err.Error()
	}
	return string(render.AppendText(nil, t, value))
}

func check(t *testing.T, text, got, want string) {
	t.Helper()
	if part, fails := strings.CutPrefix(want, "! "); got != want && (!fails || got[0] != '!' || !strings.Contains(got, part)) {
		t.Errorf("%q gives %q, want %q", text, got, want)
	}
}

func TestSpellings(t *testing.T) {
	for _, each := range spellings {
		check(t, each.text, outcome(&Parser{Zone: time.UTC}, each.of, each.text), each.want)
	}
}

func TestOtherValuesSettleADoubt(t *testing.T) {
	for _, each := range []struct {
		of                   *cqltype.Type
		evidence, text, want string
	}{
		{cqltype.Decimal, "12.5", "1,470", "1470"},
		{cqltype.Decimal, "12,5", "1,470", "1.470"},
		{cqltype.Decimal, "12,5", "1.470", "1470"},
		{cqltype.Decimal, "12,5", "3.5", "! needs --decimal point"},
		{cqltype.Decimal, "12,5 12.5", "1,470", "! may mark decimals or thousands"},
		{cqltype.Date, "7/31/2016", "7/1/2016", "2016-07-01"},
		{cqltype.Date, "31/7/2016", "7/1/2016", "2016-01-07"},
		{cqltype.Timestamp, "1538297377", "0", "1970-01-01T00:00:00.000Z"},
		{cqltype.Timestamp, "1538297377.25", "1538297377.25", "2018-09-30T08:49:37.250Z"},
		{cqltype.Timestamp, "1538297377123456789", "1538297377123456789", "2018-09-30T08:49:37.123Z"},
		{cqltype.Timestamp, "1538297377", "1538297377000", "! more than four digits"},
		{cqltype.Timestamp, "1538297377 1538297377000", "1538297377", "! --epoch"},
		{cqltype.Timestamp, "201809300849", "201809300849", "! --epoch"},
	} {
		p := &Parser{Zone: time.UTC}
		for text := range strings.FieldsSeq(each.evidence) {
			outcome(p, each.of, text)
		}
		p.Settle(0)
		check(t, each.evidence+", then "+each.text, outcome(p, each.of, each.text), each.want)
	}
}

// FuzzAppend checks that what is accepted is a valid value, and that it reads back the same once written.
func FuzzAppend(f *testing.F) {
	for i, each := range spellings {
		f.Add(uint8(i), each.text)
	}
	f.Fuzz(func(t *testing.T, pick uint8, text string) {
		of, p := spellings[int(pick)%len(spellings)].of, &Parser{Zone: time.UTC, Given: MonthFirst | Seconds}
		value, err := p.Append([]byte{}, of, text)
		if err != nil {
			return
		}
		written := string(render.AppendText(nil, of, value))
		again, err := p.Append([]byte{}, of, written)
		if err = errors.Join(err, of.Validate(value)); err != nil || string(again) != string(value) {
			t.Fatalf("%s %q is written %q, which gives %x, not %x: %v", of, text, written, again, value, err)
		}
	})
}
