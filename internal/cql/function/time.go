package function

import (
	"time"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

const (
	nanosPerMilli = int64(time.Millisecond)
	nanosPerDay   = int64(24 * time.Hour)
	millisPerDay  = nanosPerDay / nanosPerMilli
)

// instantConversions are offered both as casts and as to_date and to_timestamp.
var instantConversions = []struct{ from, to *cqltype.Type }{
	{cqltype.TimeUUID, cqltype.Date}, {cqltype.TimeUUID, cqltype.Timestamp},
	{cqltype.Timestamp, cqltype.Date}, {cqltype.Date, cqltype.Timestamp},
}

var errNegativeStep = cqlerr.Invalidf("Negative durations are not supported by the floor function")

func timeFunctions() []*Function {
	functions := []*Function{
		clock("current_timestamp", cqltype.Timestamp, func() []byte { return cqltype.EncodeTimestamp(time.Now()) }),
		clock("current_date", cqltype.Date, func() []byte { return fromMillis(cqltype.Date, time.Now().UnixMilli()) }),
		clock("current_time", cqltype.Time, func() []byte { return cqltype.EncodeBigint(time.Now().UnixNano() % nanosPerDay) }),
		floorOf(cqltype.Timestamp, cqltype.Timestamp), floorOf(cqltype.Timestamp, cqltype.Timestamp, cqltype.Timestamp),
		floorOf(cqltype.Timestamp, cqltype.TimeUUID), floorOf(cqltype.Timestamp, cqltype.TimeUUID, cqltype.Timestamp),
		floorOf(cqltype.Date, cqltype.Date), floorOf(cqltype.Date, cqltype.Date, cqltype.Date),
		monotonic(strict("floor", cqltype.Time, floorTime, cqltype.Time, cqltype.Duration)),
	}
	convert := func(name string, from, to *cqltype.Type) {
		functions = append(functions,
			monotonic(unary(name, to, from, func(value []byte) []byte { return fromMillis(to, toMillis(from, value)) })))
	}
	for _, pair := range instantConversions {
		convert("to_"+pair.to.String(), pair.from, pair.to)
	}
	for _, from := range []*cqltype.Type{cqltype.TimeUUID, cqltype.Timestamp, cqltype.Date} {
		convert("to_unix_timestamp", from, cqltype.Bigint)
	}
	return withOldNames(functions...)
}

// clock makes a function of no arguments whose result changes from call to call.
func clock(name string, returns *cqltype.Type, read func() []byte) *Function {
	f := lenient(name, returns, func([][]byte) ([]byte, error) { return read(), nil })
	f.impure = true
	return f
}

func monotonic(f *Function) *Function {
	f.monotonic = true
	return f
}

func toMillis(t *cqltype.Type, value []byte) int64 {
	switch t.Kind {
	case cqltype.KindTimeUUID:
		return cqltype.TimeUUIDMillis(value)
	case cqltype.KindDate:
		return int64(cqltype.DecodeDate(value)) * millisPerDay
	}
	return cqltype.DecodeInt(value)
}

func fromMillis(t *cqltype.Type, millis int64) []byte {
	if t.Kind != cqltype.KindDate {
		return cqltype.EncodeBigint(millis)
	}
	days := millis / millisPerDay
	if millis%millisPerDay < 0 {
		days--
	}
	return cqltype.EncodeDate(int32(days))
}

// addMonths keeps the day of the month, or takes the last day of a month that is too short.
func addMonths(millis, months int64) int64 {
	if months == 0 {
		return millis
	}
	from := time.UnixMilli(millis).UTC()
	to := from.AddDate(0, int(months), 0)
	if to.Day() != from.Day() {
		to = to.AddDate(0, 0, -to.Day())
	}
	return to.UnixMilli()
}

// fixedMillis is the length of a duration without its months.
func fixedMillis(d cqltype.Interval) int64 { return int64(d.Days)*millisPerDay + d.Nanos/nanosPerMilli }

// shiftBy adds a duration to a timestamp or date, or with a sign of -1 takes it away.
func shiftBy(t *cqltype.Type, sign int64) body {
	return func(args [][]byte) ([]byte, error) {
		d := cqltype.DecodeDuration(args[1])
		switch {
		case t.Kind == cqltype.KindDate && d.Nanos != 0:
			return nil, cqlerr.Invalidf("The duration must have a day precision. Was: %s", d)
		case d.Nanos%nanosPerMilli != 0:
			return nil, cqlerr.Invalidf("The duration must have a millisecond precision. Was: %s", d)
		}
		return fromMillis(t, addMonths(toMillis(t, args[0]), sign*int64(d.Months))+sign*fixedMillis(d)), nil
	}
}

// floorOf makes floor(instant, step) or floor(instant, step, start).
func floorOf(returns, instant *cqltype.Type, start ...*cqltype.Type) *Function {
	return monotonic(strict("floor", returns, func(args [][]byte) ([]byte, error) {
		millis, step, startMillis := toMillis(instant, args[0]), cqltype.DecodeDuration(args[1]), int64(0)
		if len(start) > 0 {
			startMillis = toMillis(start[0], args[2])
		}
		switch {
		case returns.Kind == cqltype.KindDate && step.Nanos != 0:
			return nil, cqlerr.Invalidf("The floor on date values cannot be computed for the %s duration as precision is below 1 day", step)
		case step.Nanos%nanosPerMilli != 0:
			return nil, cqlerr.Invalidf("The floor cannot be computed for the %s duration as precision is below 1 millisecond", step)
		case startMillis > millis:
			return nil, cqlerr.Invalidf("The floor function starting time is greater than the provided time")
		case isNegative(step):
			return nil, errNegativeStep
		}
		return fromMillis(returns, floorMillis(millis, step, startMillis)), nil
	}, append([]*cqltype.Type{instant, cqltype.Duration}, start...)...))
}

func isNegative(d cqltype.Interval) bool { return d.Months < 0 || d.Days < 0 || d.Nanos < 0 }

// floorMillis returns the last instant, up to millis, that is a whole number of steps after start.
func floorMillis(millis int64, step cqltype.Interval, start int64) int64 {
	fixed := fixedMillis(step)
	if step.Months == 0 {
		if fixed == 0 {
			return millis
		}
		return millis - int64(uint64(millis-start)%uint64(fixed))
	}
	// No month is shorter than this, so the answer is at most `high` steps on.
	const shortestMonth = 28 * millisPerDay
	after := func(steps int64) int64 { return addMonths(start, steps*int64(step.Months)) + steps*fixed }
	low, high := int64(0), int64(uint64(millis-start)/uint64(int64(step.Months)*shortestMonth+fixed))
	for low < high {
		if middle := high - (high-low)/2; after(middle) <= millis && after(middle) >= start {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return after(low)
}

func floorTime(args [][]byte) ([]byte, error) {
	nanos, step := cqltype.DecodeInt(args[0]), cqltype.DecodeDuration(args[1])
	switch {
	case isNegative(step):
		return nil, errNegativeStep
	case step.Months != 0 || step.Days != 0 || step.Nanos > nanosPerDay:
		return nil, cqlerr.Invalidf("For time values, the floor can only be computed for durations smaller that a day")
	case step.Nanos == 0:
		return args[0], nil
	}
	return cqltype.EncodeBigint(nanos - nanos%step.Nanos), nil
}
