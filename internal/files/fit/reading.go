package fit

import (
	"fmt"
	"math/bits"
)

// Reading is a set of answers to the three questions that a value's spelling may leave open.
type Reading uint16

// The answers.
const (
	DecimalPoint Reading = 1 << iota
	DecimalComma

	DayFirst
	MonthFirst
	YearFirst

	Seconds
	Milliseconds
	Microseconds
	Nanoseconds
	SpreadsheetDays
)

// The questions, each as the set of its answers.
const (
	DecimalMark = DecimalPoint | DecimalComma
	DateOrder   = DayFirst | MonthFirst | YearFirst
	EpochUnit   = Seconds | Milliseconds | Microseconds | Nanoseconds | SpreadsheetDays
)

// flags holds the flag that gives each answer, by its bit.
var flags = [...]string{
	"--decimal point", "--decimal comma", "--dates dmy", "--dates mdy", "--dates ymd",
	"--epoch s", "--epoch ms", "--epoch us", "--epoch ns", "--epoch excel",
}

// Answer returns what a flag such as "--dates dmy" says, or 0.
func Answer(flag string) Reading {
	for bit, known := range flags {
		if known == flag {
			return 1 << bit
		}
	}
	return 0
}

// Flags lists the flags that give r's answers.
func (r Reading) Flags() (all []string) {
	for bit, flag := range flags {
		if r&(1<<bit) != 0 {
			all = append(all, flag)
		}
	}
	return all
}

func (r Reading) isOne() bool { return bits.OnesCount16(uint16(r)) == 1 }

// Ambiguous refuses a value that can be read in several ways.
type Ambiguous struct{ Question Reading }

func (a Ambiguous) Error() string {
	switch a.Question {
	case DecimalMark:
		return "its separator may mark decimals or thousands; pass --decimal point (1,234.5) or --decimal comma (1.234,5)"
	case DateOrder:
		return "the order of its day, month and year is unclear; pass --dates dmy, --dates mdy or --dates ymd"
	}
	return "the unit of this number is unclear; pass --epoch s, ms, us or ns, or --epoch excel for a spreadsheet's day numbers"
}

// Shown returns the answers that the values parsed so far have shown by their spelling.
func (p *Parser) Shown() Reading { return p.shown }

// Settle answers each open question for which the column's values have shown just one answer. Where they have shown none, it takes
// what the other columns of the file agree on.
func (p *Parser) Settle(file Reading) {
	for _, question := range []Reading{DecimalMark, DateOrder, EpochUnit} {
		evidence := p.shown & question
		if evidence == 0 && question != EpochUnit {
			evidence = file & question
		}
		if p.Given&question == 0 && evidence.isOne() {
			p.Given |= evidence
		}
	}
}

// show notes a spelling that has one reading only, and refuses it if the question has been settled otherwise.
func (p *Parser) show(question, answer Reading) error {
	if given := p.Given & question; given != 0 && given != answer {
		return fmt.Errorf("it needs %s, and the column is read with %s", answer.Flags()[0], given.Flags()[0])
	}
	p.shown |= answer
	return nil
}

// choose returns the answer to a question. If it is open, the usual answer serves, unless that is 0.
func (p *Parser) choose(question, usual Reading) (Reading, error) {
	switch given := p.Given & question; {
	case given != 0:
		return given, nil
	case usual != 0:
		return usual, nil
	}
	return 0, Ambiguous{question}
}
