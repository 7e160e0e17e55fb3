package function

import (
	"math"
	"math/big"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

// CountRows is the name of the function behind count(*).
const CountRows = "count_rows"

// Aggregator folds the values of one group. It skips nulls and keeps no reference to a value.
type Aggregator interface {
	// Add takes the next value; for count(*), any that is not null.
	Add(value []byte) error
	Result() []byte
}

func aggregateOf(name string, t *cqltype.Type, start func(*cqltype.Type) Aggregator) *Function {
	return &Function{Name: name, Params: []*cqltype.Type{t}, Returns: t, aggregate: func() Aggregator { return start(t) }}
}

func aggregates() []*Function {
	newCount := func() Aggregator { return new(count) }
	functions := []*Function{
		{Name: CountRows, Returns: cqltype.Bigint, aggregate: newCount, spelling: "count"},
		{Name: "countRows", Returns: cqltype.Bigint, aggregate: newCount, spelling: "count"},
		{Name: "count", Params: []*cqltype.Type{cqltype.Blob}, Returns: cqltype.Bigint, aggregate: newCount},
	}
	for _, t := range numericTypes {
		functions = append(functions, aggregateOf("sum", t, newSum), aggregateOf("avg", t, newMean))
	}
	return functions
}

func extremeGenerics() []*generic {
	return []*generic{
		overType("min", anyOrReceiver, func(name string, t *cqltype.Type) *Function { return aggregateOf(name, t, newMinimum) }),
		overType("max", anyOrReceiver, func(name string, t *cqltype.Type) *Function { return aggregateOf(name, t, newMaximum) }),
	}
}

type count int64

func (c *count) Add(value []byte) error {
	if value != nil {
		*c++
	}
	return nil
}

func (c *count) Result() []byte { return cqltype.EncodeBigint(int64(*c)) }

// extreme keeps the greatest value, or with a sign of -1 the least.
type extreme struct {
	t    *cqltype.Type
	sign int
	best []byte
}

func newMinimum(t *cqltype.Type) Aggregator { return &extreme{t: t, sign: -1} }
func newMaximum(t *cqltype.Type) Aggregator { return &extreme{t: t, sign: 1} }

func (e *extreme) Add(value []byte) error {
	switch {
	case value == nil:
	case e.best == nil:
		e.best = append([]byte{}, value...)
	case e.sign*e.t.Compare(value, e.best) > 0:
		e.best = append(e.best[:0], value...)
	}
	return nil
}

func (e *extreme) Result() []byte { return e.best }

func newSum(t *cqltype.Type) Aggregator  { return newTotal(t, false) }
func newMean(t *cqltype.Type) Aggregator { return newTotal(t, true) }

// newTotal returns a sum or a mean. Either has the type of its input, and is zero over no values.
func newTotal(t *cqltype.Type, mean bool) Aggregator {
	switch {
	case t.IsFloat():
		return &floatTotal{t: t, mean: mean}
	case t.Kind == cqltype.KindDecimal:
		return &decimalTotal{mean: mean, total: decimal{Unscaled: new(big.Int)}}
	}
	return &integerTotal{t: t, mean: mean}
}

// integerTotal is exact: the sum is small plus large, and small spills before it would overflow.
type integerTotal struct {
	t            *cqltype.Type
	mean         bool
	count, small int64
	large        big.Int
}

func (s *integerTotal) Add(value []byte) error {
	if len(value) == 0 {
		return nil
	}
	s.count++
	if len(value) <= 8 {
		n := cqltype.DecodeInt(value)
		if sum := s.small + n; (sum > s.small) == (n > 0) {
			s.small = sum
			return nil
		}
	}
	s.large.Add(&s.large, cqltype.DecodeVarint(value))
	return nil
}

func (s *integerTotal) Result() []byte {
	total := new(big.Int).Add(&s.large, big.NewInt(s.small))
	if s.mean && s.count > 0 {
		total.Quo(total, big.NewInt(s.count))
	}
	if s.t.Kind == cqltype.KindVarint {
		return cqltype.EncodeVarint(total)
	}
	return encodeInteger(s.t, lowBits(total))
}

// floatTotal sums by Kahan's method, step for step as Cassandra does, so that the last bits agree.
type floatTotal struct {
	t                 *cqltype.Type
	mean              bool
	count             int64
	sum, compensation float64
	// plain is the uncompensated sum, which infinities do not turn into NaN. scaled is that sum in units of overflowScale.
	plain, scaled float64
}

// overflowScale keeps the sum of any number of finite doubles finite, so that their mean is.
const overflowScale = 1 << 64

func (s *floatTotal) Add(value []byte) error {
	if len(value) == 0 {
		return nil
	}
	x := cqltype.DecodeFloat(value)
	s.count++
	s.plain, s.scaled = s.plain+x, s.scaled+x/overflowScale
	corrected := x - s.compensation
	rounded := s.sum + corrected
	s.sum, s.compensation = rounded, rounded-s.sum-corrected
	return nil
}

func (s *floatTotal) Result() []byte {
	total := s.sum + s.compensation
	if math.IsNaN(total) && math.IsInf(s.plain, 0) {
		total = s.plain
	}
	switch {
	case !s.mean || s.count == 0:
	case math.IsInf(total, 0):
		total = s.scaled / float64(s.count) * overflowScale
	default:
		total /= float64(s.count)
	}
	return encodeFloat(s.t, total)
}

// decimalTotal holds an exact sum or, as Cassandra does, a running mean at the greatest scale seen so far.
type decimalTotal struct {
	mean  bool
	count int64
	total decimal
}

func (s *decimalTotal) Add(value []byte) error {
	if len(value) == 0 {
		return nil
	}
	s.count++
	step, err := cqltype.DecodeDecimal(value), error(nil)
	if s.mean {
		if step, err = exactSum(step, negated(s.total)); err == nil {
			step.Unscaled = divideRounded(step.Unscaled, big.NewInt(s.count), halfEven)
		}
	}
	if err == nil {
		s.total, err = exactSum(s.total, step)
	}
	if err != nil {
		return cqlerr.Invalidf("Cannot add these decimals: %v", err)
	}
	return nil
}

func (s *decimalTotal) Result() []byte { return s.total.Encode() }
