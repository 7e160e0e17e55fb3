package fit

import (
	"errors"
	"strings"
	"time"
)

var errNotDate = errors.New("it is not a date")

// scanner walks over the text of a date or time.
type scanner struct{ rest string }

// numeral is a run of digits, or a month's name.
type numeral struct {
	value, width int
	isMonth      bool
}

// maxNumeralWidth keeps a numeral from overflowing.
const maxNumeralWidth = 9

func (s *scanner) numeral() (n numeral) {
	for ; n.width < min(len(s.rest), maxNumeralWidth) && isDigit(s.rest[n.width]); n.width++ {
		n.value = n.value*10 + int(s.rest[n.width]-'0')
	}
	s.rest = s.rest[n.width:]
	return n
}

// skip passes any of some ASCII characters and returns the first, or 0.
func (s *scanner) skip(characters string) (first byte) {
	for s.rest != "" && strings.IndexByte(characters, s.rest[0]) >= 0 {
		if first == 0 {
			first = s.rest[0]
		}
		s.rest = s.rest[1:]
	}
	return first
}

// accept passes the first of some words, in any case, that comes next.
func (s *scanner) accept(words ...string) bool {
	for _, word := range words {
		if len(s.rest) >= len(word) && strings.EqualFold(s.rest[:len(word)], word) {
			s.rest = s.rest[len(word):]
			return true
		}
	}
	return false
}

func (s *scanner) atLetter() bool {
	return s.rest != "" && s.rest[0]|0x20 >= 'a' && s.rest[0]|0x20 <= 'z'
}

// datePart reads a numeral, which may be an ordinal, or an English month.
func (s *scanner) datePart() numeral {
	if n := s.numeral(); n.width > 0 {
		if s.atLetter() && s.rest[0] != 'T' {
			s.accept("st", "nd", "rd", "th")
		}
		return n
	}
	for month := time.January; month <= time.December; month++ {
		if name := month.String(); s.accept(name, name[:min(4, len(name))], name[:3]) {
			return numeral{value: int(month), width: 1, isMonth: true}
		}
	}
	return numeral{}
}

// day reads a date in any order and returns its midnight in UTC.
func (p *Parser) day(s *scanner) (time.Time, error) {
	for weekday := time.Sunday; weekday <= time.Saturday && s.atLetter(); weekday++ {
		if name := weekday.String(); s.accept(name, name[:3]) {
			s.skip(", ")
		}
	}
	const separators = "-/. ,"
	first := s.datePart()
	separator := s.skip(separators)
	second := s.datePart()
	s.skip(separators)
	third := s.datePart()
	if first.width == 0 || second.width == 0 || third.width == 0 || third.isMonth || first.isMonth && second.isMonth {
		return time.Time{}, errNotDate
	}
	order, err := p.orderOf(first, second, third, separator)
	switch order {
	case DayFirst:
		return civilDay(third, second, first)
	case MonthFirst:
		return civilDay(third, first, second)
	case YearFirst:
		return civilDay(first, second, third)
	}
	return time.Time{}, err
}

func (p *Parser) orderOf(first, second, third numeral, separator byte) (Reading, error) {
	var shown Reading
	switch {
	case first.width == 4:
		return YearFirst, nil
	case first.isMonth:
		return MonthFirst, nil
	case second.isMonth:
		return DayFirst, nil
	case first.width > 2 || second.width > 2 || second.value > 31 || third.width != 2 && third.width != 4:
		return 0, errNotDate
	case third.width == 2 && (separator == '-' || p.Given&YearFirst != 0):
		return p.choose(DateOrder, 0) // 18-09-30 shows nothing.
	case first.value > 31 || first.value > 12 && second.value > 12:
		return 0, errNotDate
	case first.value > 12:
		shown = DayFirst
	case second.value > 12:
		shown = MonthFirst
	case first.value == second.value:
		return DayFirst, nil
	case separator == '.':
		return p.choose(DateOrder, DayFirst)
	default:
		return p.choose(DateOrder, 0)
	}
	if err := p.show(DateOrder, shown); err != nil {
		return 0, err
	}
	return shown, nil
}

// centuryPivot is the first two-digit year that belongs to the 1900s, as in POSIX.
const centuryPivot = 69

func civilDay(year, month, day numeral) (time.Time, error) {
	if year.width == 2 {
		year.value = 1900 + centuryPivot + (year.value+100-centuryPivot)%100
	} else if year.width != 4 {
		return time.Time{}, errNotDate
	}
	at := time.Date(year.value, time.Month(month.value), day.value, 0, 0, 0, 0, time.UTC)
	if month.value < 1 || month.value > 12 || day.value < 1 || day.value > 28 && at.Day() != day.value || day.value > 31 {
		return time.Time{}, errors.New("the calendar has no such day")
	}
	return at, nil
}

// clock reads 8:49, 08:49:37.25 or 8:49 PM.
func (s *scanner) clock() (sinceMidnight time.Duration, ok bool) {
	var minute, second, fraction numeral
	hour := s.numeral()
	if s.skip(":") != 0 {
		minute = s.numeral()
	}
	if s.skip(":") != 0 {
		if second = s.numeral(); second.width == 0 {
			return 0, false
		} else if s.skip(".,") != 0 {
			fraction = s.numeral()
		}
	}
	for range maxNumeralWidth - fraction.width {
		fraction.value *= 10
	}
	if s.rest = strings.TrimSpace(s.rest); s.atLetter() {
		if morning := s.accept("am", "a.m."); morning || s.accept("pm", "p.m.") {
			if hour.value > 12 {
				return 0, false
			} else if hour.value %= 12; !morning {
				hour.value += 12
			}
		}
	}
	ok = hour.width > 0 && minute.width > 0 && hour.value < 24 && minute.value < 60 && second.value < 60
	return time.Duration(hour.value*3600+minute.value*60+second.value)*time.Second + time.Duration(fraction.value), ok
}

// offset reads the rest as Z, UTC, +02, +0200 or GMT+02:00.
func (s *scanner) offset() (east time.Duration, ok bool) {
	s.skip(" ")
	named := s.accept("Z", "UTC", "GMT")
	sign := s.skip("+-")
	hours, minutes := s.numeral(), numeral{}
	if s.skip(":") != 0 {
		minutes = s.numeral()
	} else if hours.width == 4 {
		hours.value, minutes.value = hours.value/100, hours.value%100
	}
	if east = time.Duration(hours.value*60+minutes.value) * time.Minute; sign == '-' {
		east = -east
	}
	return east, s.rest == "" && hours.value <= 18 && minutes.value < 60 && (sign != 0 && hours.width > 0 || named && hours.width == 0)
}
