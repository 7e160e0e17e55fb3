package cqltype

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/cqlerr"
)

// Interval is a duration's value. Its three parts have the same sign.
type Interval struct {
	Months, Days int32
	Nanos        int64
}

// durationUnit is a multiple of one of an Interval's parts.
type durationUnit struct {
	symbol, name string
	part         int
	factor       int64
}

var (
	durationUnits = []durationUnit{
		{"y", "years", 0, 12}, {"mo", "months", 0, 1}, {"w", "weeks", 1, 7}, {"d", "days", 1, 1},
		{"h", "hours", 2, int64(time.Hour)}, {"m", "minutes", 2, int64(time.Minute)}, {"s", "seconds", 2, int64(time.Second)},
		{"ms", "milliseconds", 2, 1e6}, {"us", "microseconds", 2, 1e3}, {"ns", "nanoseconds", 2, 1},
	}
	durationParts = [3]struct {
		name  string
		limit int64
	}{{"months", math.MaxInt32}, {"days", math.MaxInt32}, {"nanoseconds", math.MaxInt64}}

	durationTerm = regexp.MustCompile(`^(?i)(\d+)(y|mo|w|d|h|s|ms|us|µs|ns|m)`)
	// Each group of the ISO 8601 forms is named after its unit.
	isoDurations = []*regexp.Regexp{
		regexp.MustCompile(`^P(?:(?<y>\d+)Y)?(?:(?<mo>\d+)M)?(?:(?<d>\d+)D)?(?:T(?:(?<h>\d+)H)?(?:(?<m>\d+)M)?(?:(?<s>\d+)S)?)?$`),
		regexp.MustCompile(`^P(?<w>\d+)W$`),
		regexp.MustCompile(`^P(?<y>\d{4})-(?<mo>\d\d)-(?<d>\d\d)T(?<h>\d\d):(?<m>\d\d):(?<s>\d\d)$`),
	}
)

// DecodeDuration reads a duration. The empty value reads as zero. Parts of both signs, which SQL can produce, are kept.
func DecodeDuration(value []byte) Interval {
	interval, _ := readDuration(value)
	return interval
}

func readDuration(value []byte) (Interval, error) {
	var parts [3]int64
	rest := value
	for i := range parts {
		zigzag, after, ok := readUnsignedVint(rest)
		if !ok {
			return Interval{}, cqlerr.Invalidf("Expected at least 3 bytes for a duration (%d)", len(value))
		}
		parts[i], rest = int64(zigzag>>1)^-int64(zigzag&1), after
		if i < 2 && parts[i] != int64(int32(parts[i])) {
			return Interval{}, cqlerr.Invalidf("The duration %s must be a 32 bits integer but was: %d", durationParts[i].name, parts[i])
		}
	}
	interval := Interval{int32(parts[0]), int32(parts[1]), parts[2]}
	if slices.Min(parts[:]) < 0 && slices.Max(parts[:]) > 0 {
		return interval, cqlerr.Invalidf("The duration months, days and nanoseconds must be all of the same sign (%d, %d, %d)",
			parts[0], parts[1], parts[2])
	}
	return interval, nil
}

func (d Interval) parts() [3]int64 { return [3]int64{int64(d.Months), int64(d.Days), d.Nanos} }

// Encode returns the duration.
func (d Interval) Encode() (value []byte) {
	for _, part := range d.parts() {
		value = appendUnsignedVint(value, uint64(part<<1^part>>63))
	}
	return value
}

// IsNegative reports whether the duration points into the past.
func (d Interval) IsNegative() bool { return d.Months < 0 || d.Days < 0 || d.Nanos < 0 }

// String spells the duration as a CQL literal, such as 1y2mo3d4h.
func (d Interval) String() string {
	if d == (Interval{}) {
		return "0s"
	}
	text, parts := "", d.parts()
	if d.IsNegative() {
		text = "-"
	}
	for _, unit := range durationUnits {
		if count := parts[unit.part] / unit.factor; count != 0 && unit.symbol != "w" {
			text += strings.TrimPrefix(strconv.FormatInt(count, 10), "-") + unit.symbol
			parts[unit.part] %= unit.factor
		}
	}
	return text
}

// ParseDuration reads 1h30m, or one of ISO 8601's P1DT2H, P3W and P0001-02-03T04:05:06, with an optional minus sign.
func ParseDuration(text string) (Interval, error) {
	text, negative := strings.CutPrefix(text, "-")
	sum := durationSum{lastUnit: -1}
	if err := sum.parse(text); err != nil {
		return Interval{}, err
	}
	if negative {
		return Interval{-int32(sum.parts[0]), -int32(sum.parts[1]), -sum.parts[2]}, nil
	}
	return Interval{int32(sum.parts[0]), int32(sum.parts[1]), sum.parts[2]}, nil
}

type durationSum struct {
	parts    [3]int64
	lastUnit int
}

func (s *durationSum) parse(text string) error {
	for _, form := range isoDurations {
		if match := form.FindStringSubmatch(text); match != nil {
			return s.addAll(match[1:], form.SubexpNames()[1:])
		}
	}
	for rest := text; ; {
		match := durationTerm.FindStringSubmatch(rest)
		if match == nil {
			return unparsable("Unable to convert '%s' to a duration", text)
		}
		if err := s.add(match[1], strings.ToLower(match[2])); err != nil {
			return err
		}
		if rest = rest[len(match[0]):]; rest == "" {
			return nil
		}
	}
}

func (s *durationSum) addAll(counts, symbols []string) error {
	for i, count := range counts {
		if count == "" {
			continue
		}
		if err := s.add(count, symbols[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *durationSum) add(digits, symbol string) error {
	index := slices.IndexFunc(durationUnits, func(unit durationUnit) bool {
		return unit.symbol == symbol || unit.symbol == "us" && strings.EqualFold(symbol, "µs")
	})
	if index < 0 {
		return unparsable("Unknown duration symbol '%s'", symbol)
	}
	unit := durationUnits[index]
	if index == s.lastUnit {
		return cqlerr.Invalidf("Invalid duration. The %s are specified multiple times", unit.name)
	}
	if index < s.lastUnit {
		return cqlerr.Invalidf("Invalid duration. The %s should be after %s", durationUnits[s.lastUnit].name, unit.name)
	}
	part := durationParts[unit.part]
	count, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || count > (part.limit-s.parts[unit.part])/unit.factor {
		return cqlerr.Invalidf("Invalid duration. The total number of %s must be less or equal to %d", part.name, part.limit)
	}
	s.parts[unit.part] += count * unit.factor
	s.lastUnit = index
	return nil
}
