package cqltype

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Zone names must mean the same on every node.
)

const secondsPerDay = 24 * 60 * 60

var (
	timestampForm = regexp.MustCompile(
		`^([+-]?\d{1,9})-(\d\d?)-(\d\d?)(?:[T ](\d\d?):(\d\d?)(?::(\d\d?))?(?:\.(\d{0,9}))?)?( ?[A-Za-z+-].*)?$`)
	offsetForm = regexp.MustCompile(`^(?:UTC|GMT|UT)?([+-])(\d\d)(?::?(\d\d))?$`)
	dateForm   = regexp.MustCompile(`^(\d{4}|[+-]\d{4,9})-(\d\d)-(\d\d)$`)
	timeForm   = regexp.MustCompile(`^(\d{1,9}):(\d{1,9}):(\d{1,9})(?:\.(\d{1,9}))?$`)

	// zoneAliases holds names that stand for a region, with its summer time, as they do in Java.
	zoneAliases = map[string]string{
		"Z": "UTC", "UT": "UTC", "Coordinated Universal Time": "UTC", "Greenwich Mean Time": "UTC",
		"PST": "America/Los_Angeles", "PDT": "America/Los_Angeles", "Pacific Standard Time": "America/Los_Angeles",
		"MST": "America/Denver", "MDT": "America/Denver", "Mountain Standard Time": "America/Denver",
		"CST": "America/Chicago", "CDT": "America/Chicago", "Central Standard Time": "America/Chicago",
		"EST": "America/New_York", "EDT": "America/New_York", "Eastern Standard Time": "America/New_York",
		"BST": "Europe/London", "CEST": "Europe/Paris", "EEST": "Europe/Bucharest", "JST": "Asia/Tokyo",
	}
)

// number reads digits that a pattern has matched, or 0 if it matched none.
func number(digits string) int {
	if digits == "" {
		return 0
	}
	n, _ := strconv.Atoi(digits)
	return n
}

func fractionNanos(digits string) int { return number((digits + "000000000")[:9]) }

func isInteger(text string) bool { return isDigits(strings.TrimPrefix(text, "-")) }

func daysIn(year, month int) int {
	return time.Date(year, time.Month(month+1), 0, 0, 0, 0, 0, time.UTC).Day()
}

// parseTimestamp takes a time without a zone to be in UTC, so that all nodes agree.
func parseTimestamp(text string) ([]byte, error) {
	if strings.EqualFold(text, "now") {
		return EncodeTimestamp(time.Now()), nil
	}
	if isInteger(text) {
		millis, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, unparsable("Unable to make long (for date) from: '%s'", text)
		}
		return EncodeBigint(millis), nil
	}
	if match := timestampForm.FindStringSubmatch(text); match != nil {
		if at, ok := matchedTime(match); ok && time.UnixMilli(at.UnixMilli()).Unix() == at.Unix() {
			return EncodeTimestamp(at), nil
		}
	}
	return nil, unparsable("Unable to parse a date/time from '%s'", text)
}

func matchedTime(match []string) (time.Time, bool) {
	year, month, day := number(match[1]), number(match[2]), number(match[3])
	hour, minute, second, nanos := number(match[4]), number(match[5]), number(match[6]), fractionNanos(match[7])
	zone := parseZone(strings.TrimPrefix(match[8], " "))
	endOfDay := hour == 24 && minute+second+nanos == 0
	if zone == nil || month < 1 || month > 12 || day < 1 || day > 31 || hour > 23 && !endOfDay || minute > 59 || second > 59 {
		return time.Time{}, false
	}
	// Cassandra moves 30 February back to the month's last day, and wants a date alone written in full.
	if match[4] == "" && (len(match[2]) < 2 || len(match[3]) < 2 || len(match[1]) < 4 || len(match[1]) > 4 && isDigits(match[1])) {
		return time.Time{}, false
	}
	return time.Date(year, time.Month(month), min(day, daysIn(year, month)), hour, minute, second, nanos, zone), true
}

func parseZone(name string) *time.Location {
	if name == "" {
		return time.UTC
	}
	if match := offsetForm.FindStringSubmatch(name); match != nil {
		hours, minutes := number(match[2]), number(match[3])
		if minutes > 59 || hours*60+minutes > 18*60 {
			return nil
		}
		return time.FixedZone("", number(match[1]+"60")*(hours*60+minutes))
	}
	if region, ok := zoneAliases[name]; ok {
		name = region
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil
	}
	return zone
}

func parseDate(text string) ([]byte, error) {
	if isInteger(text) {
		raw, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, unparsable("Unable to make unsigned int (for date) from: '%s'", text)
		}
		return EncodeInt(int32(raw)), nil
	}
	var year, month, day int
	if match := dateForm.FindStringSubmatch(text); match != nil {
		year, month, day = number(match[1]), number(match[2]), number(match[3])
	}
	if month < 1 || month > 12 || day < 1 || day > daysIn(year, month) {
		return nil, unparsable("Unable to coerce '%s' to a formatted date (long)", text)
	}
	days := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
	switch {
	case days < math.MinInt32:
		return nil, unparsable("Input date %s is less than min supported date "+formatDate(math.MinInt32)+"T00:00Z", text)
	case days > math.MaxInt32:
		return nil, unparsable("Input date %s is greater than max supported date "+formatDate(math.MaxInt32)+"T00:00Z", text)
	}
	return EncodeDate(int32(days)), nil
}

func parseTime(text string) ([]byte, error) {
	if isInteger(text) {
		nanos, err := strconv.ParseInt(text, 10, 64)
		if err != nil || nanos < 0 || nanos >= secondsPerDay*1e9 {
			return nil, unparsable("Unable to make long (for time) from: '%s'", text)
		}
		return EncodeBigint(nanos), nil
	}
	match := timeForm.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil || number(match[1]) > 23 || number(match[2]) > 59 || number(match[3]) > 59 {
		return nil, unparsable("(TimeType) Unable to coerce '%s' to a formatted time (long)", text)
	}
	seconds := number(match[1])*3600 + number(match[2])*60 + number(match[3])
	return EncodeBigint(int64(seconds)*1e9 + int64(fractionNanos(match[4]))), nil
}

// formatDay writes ISO 8601, where a year beyond four digits has a sign.
func formatDay(at time.Time) string {
	if at.Year() > 9999 {
		return "+" + at.Format(time.DateOnly)
	}
	return at.Format(time.DateOnly)
}

func formatDate(days int32) string { return formatDay(time.Unix(int64(days)*secondsPerDay, 0).UTC()) }

func formatTimestamp(at time.Time, separator string) string {
	return formatDay(at) + separator + at.Format("15:04:05.000Z")
}

func formatTime(nanos int64) string {
	seconds := nanos / 1e9
	return fmt.Sprintf("%02d:%02d:%02d.%09d", seconds/3600, seconds/60%60, seconds%60, nanos%1e9)
}
