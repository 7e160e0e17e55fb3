package pgvalue

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

const (
	secondsPerDay = 24 * 60 * 60
	// Postgres counts days and microseconds from 2000-01-01.
	epochDays   = 10957
	epochMicros = epochDays * secondsPerDay * 1_000_000
	// infinity, and its negative, are SQL's timestamps after and before all others.
	infinity = math.MaxInt64
)

func appendPadded(dst []byte, n uint64, width int) []byte {
	for limit := uint64(10); width > 1; width, limit = width-1, limit*10 {
		if n < limit {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendUint(dst, n, 10)
}

// appendDay also returns the era, which Postgres writes last.
func appendDay(dst []byte, at time.Time) (_ []byte, era string) {
	year, month, day := at.Date()
	if year < 1 {
		year, era = 1-year, " BC"
	}
	dst = append(appendPadded(dst, uint64(year), 4), '-')
	dst = append(appendPadded(dst, uint64(month), 2), '-')
	return appendPadded(dst, uint64(day), 2), era
}

func appendDate(dst []byte, days int32) []byte {
	dst, era := appendDay(dst, time.Unix(int64(days)*secondsPerDay, 0).UTC())
	return append(dst, era...)
}

func (c Codec) appendClock(dst []byte, nanos uint64) []byte {
	seconds, fraction := nanos/1e9, nanos%1e9
	dst = append(appendPadded(dst, seconds/3600, 2), ':')
	dst = append(appendPadded(dst, seconds/60%60, 2), ':')
	dst = appendPadded(dst, seconds%60, 2)
	if !c.Nanoseconds {
		fraction -= fraction % 1000
	}
	if fraction == 0 {
		return dst
	}
	for dst = appendPadded(append(dst, '.'), fraction, 9); dst[len(dst)-1] == '0'; {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func (c Codec) appendTimestamp(dst []byte, kind cqltype.Kind, count int64) []byte {
	at := time.UnixMicro(count).UTC()
	switch {
	case count == infinity:
		return append(dst, "infinity"...)
	case count <= -infinity:
		return append(dst, "-infinity"...)
	case kind == cqltype.KindTimestamp:
		at = time.UnixMilli(count).In(c.Zone)
	case kind == sqltype.KindTimestampTZ:
		at = at.In(c.Zone)
	}
	dst, era := appendDay(dst, at)
	hour, minute, second := at.Clock()
	dst = c.appendClock(append(dst, ' '), uint64((hour*60+minute)*60+second)*1e9+uint64(at.Nanosecond()))
	if kind != sqltype.KindTimestamp {
		_, offset := at.Zone()
		dst = appendOffset(dst, offset)
	}
	return append(dst, era...)
}

func appendOffset(dst []byte, seconds int) []byte {
	sign := byte('+')
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	dst = appendPadded(append(dst, sign), uint64(seconds/3600), 2)
	if seconds%3600 != 0 {
		dst = appendPadded(append(dst, ':'), uint64(seconds/60%60), 2)
	}
	if seconds%60 != 0 {
		dst = appendPadded(append(dst, ':'), uint64(seconds%60), 2)
	}
	return dst
}

// appendInterval writes Postgres's own style, such as "1 year 2 mons -3 days +04:05:06".
func (c Codec) appendInterval(dst []byte, d cqltype.Interval) []byte {
	start, afterNegative := len(dst), false
	separate := func(negative bool) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if afterNegative && !negative {
			dst = append(dst, '+')
		}
		afterNegative = negative
	}
	units := [...]string{"year", "mon", "day"}
	for i, count := range [...]int32{d.Months / 12, d.Months % 12, d.Days} {
		if count == 0 {
			continue
		}
		separate(count < 0)
		if dst = fmt.Appendf(dst, "%d %s", count, units[i]); count != 1 {
			dst = append(dst, 's')
		}
	}
	if d.Nanos == 0 && len(dst) > start {
		return dst
	}
	if separate(d.Nanos < 0); d.Nanos < 0 {
		return c.appendClock(append(dst, '-'), uint64(-d.Nanos))
	}
	return c.appendClock(dst, uint64(d.Nanos))
}

const (
	clockPattern = `(\d+):(\d\d?)(?::(\d\d?)(?:\.(\d+))?)?`
	zonePattern  = ` ?([Zz]|[+-][\d:]+)?`
)

var (
	momentForm   = regexp.MustCompile(`^(\d{4,7})-(\d\d?)-(\d\d?)(?:[ Tt]` + clockPattern + `)?` + zonePattern + `( BC)?$`)
	clockForm    = regexp.MustCompile(`^` + clockPattern + zonePattern + `$`)
	intervalPart = regexp.MustCompile(`^ *([+-]?)(?:` + clockPattern + `|(\d+)(?:\.(\d+))? *([a-z]*))`)
)

// digits reads what a pattern matched. A number too large for any field stays too large, without overflowing later.
func digits(text string) int64 {
	n, _ := strconv.ParseInt(cmp.Or(text, "0"), 10, 32)
	return n
}

func billionths(fraction string) int64 { return digits((fraction + "000000000")[:9]) }

// clockNanos reads the four groups of clockPattern.
func clockNanos(groups []string) (nanos int64, ok bool) {
	hours, minutes, seconds := digits(groups[0]), digits(groups[1]), digits(groups[2])
	return ((hours*60+minutes)*60+seconds)*1e9 + billionths(groups[3]), hours < 2_000_000 && minutes < 60 && seconds < 60
}

func parseOffset(text string) (zone *time.Location, ok bool) {
	if text == "Z" || text == "z" {
		return time.UTC, true
	}
	packed := strings.ReplaceAll(text[1:], ":", "")
	packed = strings.Repeat("0", len(packed)%2) + packed
	fields := packed + "000000"
	seconds, ok := clockNanos([]string{fields[:2], fields[2:4], fields[4:6], ""})
	if seconds /= 1e9; text[0] == '-' {
		seconds = -seconds
	}
	return time.FixedZone("", int(seconds)), ok && packed != "" && len(packed) <= 6 && digits(fields[:2]) < 16
}

// momentOf builds the time that momentForm matched. The result's wall clock is the one that was written.
func momentOf(match []string, zone *time.Location) (at time.Time, ok bool) {
	year, month, day := int(digits(match[1])), time.Month(digits(match[2])), int(digits(match[3]))
	if match[9] != "" {
		year = 1 - year
	}
	nanos, ok := clockNanos(match[4:8])
	if ok && match[8] != "" {
		zone, ok = parseOffset(match[8])
	}
	_, normalMonth, _ := time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Date()
	if !ok || normalMonth != month || nanos > secondsPerDay*1e9 {
		return at, false
	}
	return time.Date(year, month, day, 0, 0, int(nanos/1e9), int(nanos%1e9), zone), true
}

// parseMoment reads a date or any kind of timestamp. CQL's further spellings, such as zone names, are read too.
func (c Codec) parseMoment(t *cqltype.Type, text string) ([]byte, bool) {
	var at time.Time
	if match := momentForm.FindStringSubmatch(text); match != nil {
		zone := c.Zone
		if t.Kind == sqltype.KindTimestamp {
			zone, match[8] = time.UTC, ""
		}
		var ok bool
		if at, ok = momentOf(match, zone); !ok {
			return nil, false
		}
	} else if bound, ok := map[string]int64{"infinity": infinity, "-infinity": -infinity}[text]; ok && t.Kind >= sqltype.KindTimestampTZ {
		return cqltype.EncodeBigint(bound), true
	} else if value, err := cqltype.Timestamp.Parse(text); err == nil && t.Kind != cqltype.KindDate {
		at = cqltype.DecodeTimestamp(value)
	} else {
		return nil, false
	}
	switch t.Kind {
	case cqltype.KindTimestamp:
		return cqltype.EncodeTimestamp(at), true
	case cqltype.KindDate:
		days := time.Date(at.Year(), at.Month(), at.Day(), 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
		return cqltype.EncodeDate(int32(days)), days == int64(int32(days))
	}
	return cqltype.EncodeBigint(at.UnixMicro()), time.UnixMicro(at.UnixMicro()).Unix() == at.Unix()
}

func parseClock(text string) ([]byte, bool) {
	match := clockForm.FindStringSubmatch(text)
	if match == nil {
		return nil, false
	}
	nanos, ok := clockNanos(match[1:5])
	return cqltype.EncodeBigint(nanos), ok && nanos < secondsPerDay*1e9
}

// intervalUnits has each unit's singular spellings. A bare number is seconds.
var intervalUnits = map[string]cqltype.Interval{
	"year": {Months: 12}, "month": {Months: 1}, "mon": {Months: 1}, "week": {Days: 7}, "day": {Days: 1},
	"hour": {Nanos: 3600e9}, "minute": {Nanos: 60e9}, "min": {Nanos: 60e9}, "second": {Nanos: 1e9}, "sec": {Nanos: 1e9}, "": {Nanos: 1e9},
	"millisecond": {Nanos: 1e6}, "microsecond": {Nanos: 1e3},
}

// parseInterval reads CQL's and ISO 8601's spellings, and Postgres's with fractions of at most an hour.
func parseInterval(text string) ([]byte, bool) {
	if known, err := cqltype.ParseDuration(text); err == nil {
		return known.Encode(), true
	}
	var months, days, nanos int64
	for rest := strings.ToLower(text); rest != ""; {
		match := intervalPart.FindStringSubmatch(rest)
		if match == nil {
			return nil, false
		}
		sign, _ := strconv.ParseInt(match[1]+"1", 10, 64)
		count, err := strconv.ParseInt(cmp.Or(match[6], "0"), 10, 64)
		unit, known := intervalUnits[strings.TrimSuffix(match[8], "s")]
		clock, valid := clockNanos(match[2:6])
		fraction := billionths(match[7])
		total := math.Abs(float64(nanos)) + float64(clock) + (float64(count)+1)*float64(unit.Nanos)
		if err != nil || !known || !valid || total >= math.MaxInt64 || unit.Nanos == 0 && (fraction != 0 || count > math.MaxInt32) {
			return nil, false
		}
		months += sign * count * int64(unit.Months)
		days += sign * count * int64(unit.Days)
		nanos += sign * (clock + count*unit.Nanos + fraction*(unit.Nanos/1e3)/1e6)
		rest = strings.TrimPrefix(rest[len(match[0]):], ",")
	}
	interval := cqltype.Interval{Months: int32(months), Days: int32(days), Nanos: nanos}
	return interval.Encode(), int64(interval.Months) == months && int64(interval.Days) == days
}
