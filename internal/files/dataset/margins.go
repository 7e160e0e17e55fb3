package dataset

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/files/record"
)

// A spreadsheet may have a row of units under its header, and rows of totals. Such a row is left out only if it also does not fit
// its columns, so that a firm named Total is loaded.
var (
	totalsLabel = regexp.MustCompile(`(?i)^((grand|sub) ?)?totals?:?$`)
	unitLabel   = regexp.MustCompile(`(?i)^(\(\D+\)|\[\D+\]|[%$€£¥]|°[CF]?|usd|eur|gbp|[kmµ]?g|[kcm]?m|mi|ft|m?s|sec|min|h|m?l|k?hz|v|k?wh?|[kmg]b|km/h|m/s)$`)
)

// margin returns "totals" or "units" for a record of a CSV file that looks like those, and else "".
func margin(rec *record.Record, isFirst bool) string {
	if len(rec.Cells) == 0 || rec.Cells[0].Form != record.Spelled {
		return ""
	}
	if label := strings.TrimSpace(rec.Cells[0].Text); len(label) >= len("total") && strings.IndexByte("tTgGsS", label[0]) >= 0 &&
		len(label) <= len("grand totals:") && totalsLabel.MatchString(label) {
		return "totals"
	}
	isOther := func(cell record.Cell) bool {
		text := strings.TrimSpace(cell.Text)
		return text != "" && text != "-" && !unitLabel.MatchString(text)
	}
	if isFirst && !slices.ContainsFunc(rec.Cells, isOther) {
		return "units"
	}
	return ""
}

// isMargin tells the user of a record that margin knows, and reports whether to leave it out. The binding has just been filled.
func (b *binding) isMargin(rec *record.Record, isFirst bool) bool {
	switch kind := margin(rec, isFirst); {
	case kind == "" || rec.Fault != nil:
		return false
	case b.row.Fault != nil && (kind == "units" || b.row.Fault.Value == rec.Cells[0].Text),
		kind == "units" && !slices.ContainsFunc(b.row.Values, func(value []byte) bool { return value != nil }):
		if b.margins++; b.margins <= maxMarginNotes {
			b.data.notef("%s:%d: a row of %s is left out", b.file.input.Name, rec.Line, kind)
		} else {
			b.data.notef("%s: so are further rows of totals", b.file.input.Name)
		}
		return true
	case kind == "totals":
		b.data.notef("%s: a row that starts with %q fits the columns, and is loaded like any other", b.file.input.Name, rec.Cells[0].Text)
	}
	return false
}

const maxMarginNotes = 3
