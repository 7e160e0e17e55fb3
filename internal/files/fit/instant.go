package fit

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
)

const (
	secondsPerDay = 24 * 60 * 60
	// spreadsheetEpoch is 1970-01-01 as a spreadsheet numbers its days.
	spreadsheetEpoch = 25569
	// An epoch number shows its unit if it falls between 1973 and 2286, which no other unit puts there.
	leastUsualSeconds, mostUsualSeconds = 1e8, 1e10
	// maxEpochSeconds is the end of the year 9999.
	maxEpochSeconds = 253402300800
)

var errNotTime = errors.New("its time of day is not valid")

// epochUnits holds how many of each unit make a second.
var epochUnits = [...]struct {
	unit      Reading
	perSecond int64
}{{Seconds, 1}, {Milliseconds, 1e3}, {Microseconds, 1e6}, {Nanoseconds, 1e9}}

func (p *Parser) appendInstant(dst []byte, t *cqltype.Type, text string) ([]byte, error) {
	var at time.Time
	var err error
	switch digits := countDigits(text[1:]); {
	case (text[0] == '+' || text[0] == '-') && strings.HasPrefix(text[1+digits:], "-"): // a year with a sign
		return appendParsed(dst, t, text)
	case allDigits(strings.TrimLeft(text[1+digits:], ".,")) && (isDigit(text[0]) || text[0] == '-' && digits > 0):
		at, err = p.numbered(text)
	default:
		at, err = p.spelled(text)
	}
	if err != nil {
		return dst, err
	} else if t.Kind == cqltype.KindTimestamp {
		return cqltype.AppendInt(dst, at.UnixMilli(), 8), nil
	}
	_, east := at.Zone()
	if seconds := at.Unix() + int64(east); seconds%secondsPerDay == 0 && at.Nanosecond() == 0 {
		return cqltype.AppendInt(dst, seconds/secondsPerDay^math.MinInt32, 4), nil
	}
	return dst, errors.New("it has a time of day, which a date cannot hold")
}

// spelled reads a date with an optional time and zone.
func (p *Parser) spelled(text string) (time.Time, error) {
	s := scanner{text}
	at, dayErr := p.day(&s)
	if _, ambiguous := dayErr.(Ambiguous); dayErr != nil && !ambiguous { //nolint:errorlint // day wraps nothing
		return at, dayErr
	}
	if s.skip("T ,"); s.rest != "" {
		s.accept("at ")
		sinceMidnight, ok := s.clock()
		if !ok {
			return at, errNotTime
		}
		at = at.Add(sinceMidnight)
	}
	zone := strings.TrimSpace(s.rest)
	if zone == "" {
		return p.local(at), dayErr
	} else if east, ok := s.offset(); ok && east == 0 {
		return at, dayErr
	} else if ok {
		return at.Add(-east).In(time.FixedZone("", int(east.Seconds()))), dayErr
	}
	value, err := cqltype.Timestamp.Parse(at.Format("2006-01-02 15:04:05.000 ") + zone)
	if err != nil {
		return at, errors.New("its time zone is not known")
	}
	return cqltype.DecodeTimestamp(value), dayErr
}

// local returns the moment at which the clocks of the parser's zone show at.
func (p *Parser) local(at time.Time) time.Time {
	if p.Zone == time.UTC {
		return at
	}
	return time.Date(at.Year(), at.Month(), at.Day(), at.Hour(), at.Minute(), at.Second(), at.Nanosecond(), p.Zone)
}

// numbered reads 20180930, 20180930084937 or a count since 1970.
func (p *Parser) numbered(text string) (time.Time, error) {
	const compact = "20060102150405"
	isCompact := false
	if n := len(text); (n == 8 || n == 12 || n == 14) && text >= "19" && text < "21" && p.Given&EpochUnit == 0 {
		at, err := time.Parse(compact[:n], text)
		// Twelve digits are also milliseconds of 1976.
		if isCompact = err == nil; isCompact && n != 12 {
			return p.local(at), nil
		}
	}
	text = strings.Replace(text, ",", ".", 1)
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return time.Time{}, errNotDate
	}
	for _, each := range epochUnits {
		if seconds := math.Abs(number) / float64(each.perSecond); seconds >= leastUsualSeconds && seconds < mostUsualSeconds && !isCompact {
			p.shown |= each.unit
		}
	}
	unit, err := p.choose(EpochUnit, 0)
	if err != nil {
		return time.Time{}, err
	}
	return p.sinceEpoch(text, number, unit)
}

func (p *Parser) sinceEpoch(text string, number float64, unit Reading) (time.Time, error) {
	seconds := (number - spreadsheetEpoch) * secondsPerDay
	perSecond := int64(0)
	for _, each := range epochUnits {
		if each.unit == unit {
			seconds, perSecond = number/float64(each.perSecond), each.perSecond
		}
	}
	if math.Abs(seconds) > maxEpochSeconds {
		return time.Time{}, errors.New("with " + unit.Flags()[0] + " its year would have more than four digits")
	}
	at := time.UnixMilli(int64(math.Round(seconds * 1000))).UTC()
	if unit == SpreadsheetDays {
		return p.local(at), nil
	} else if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		at = time.Unix(whole/perSecond, whole%perSecond*(1e9/perSecond))
	}
	return at.In(p.Zone), nil
}

func appendTime(dst []byte, text string) ([]byte, error) {
	s := scanner{text}
	sinceMidnight, ok := s.clock()
	if !ok || s.rest != "" {
		return dst, notA(cqltype.Time)
	}
	return cqltype.AppendInt(dst, int64(sinceMidnight), 8), nil
}
