package sqltype

import (
	"math"
	"math/bits"

	"github.com/mantodb/manto/internal/cqltype"
)

// The widths of DECIMAL that columns use.
const (
	// narrowDigits is the most that a column of width NarrowWidth holds: a DOUBLE can still tell all such numbers apart.
	narrowDigits = 15
	NarrowWidth  = 18
	MaxWidth     = 38
)

// maxNearMillis is the latest CQL timestamp that DuckDB's calendar functions handle, about 290,000 years from 1970.
const maxNearMillis = 9_150_000_000_000_000

// Shape is what a column's values have been seen to need. Some CQL types hold more than any one SQL type does, so the SQL type
// of such a column is chosen to fit its values:
//
//	decimal    DECIMAL(18 or 38, Scale); past 38 digits, a struct that can be selected, compared and sorted
//	varint     HUGEINT; past 38 digits, BIGNUM
//	timestamp  TIMESTAMPTZ; if Far, TIMESTAMP_MS
//	time       TIME; with Nanos, TIME_NS
//	duration   INTERVAL; with Nanos, a struct that can be selected and tested for equality
type Shape struct {
	// Digits and Scale count the digits before and after the point.
	Digits int  `json:"digits,omitempty"`
	Scale  int  `json:"scale,omitempty"`
	Nanos  bool `json:"nanos,omitempty"`
	Far    bool `json:"far,omitempty"`
}

// HasShape reports whether the SQL type of a column depends on its values.
func HasShape(t *cqltype.Type) bool {
	return t.Any(func(t *cqltype.Type) bool {
		switch t.Kind {
		case cqltype.KindDecimal, cqltype.KindVarint, cqltype.KindTimestamp, cqltype.KindTime, cqltype.KindDuration:
			return true
		}
		return false
	})
}

// Width returns the width of the DECIMAL that holds the column's numbers, or 0 if none does.
func (s Shape) Width() int {
	switch digits := s.Digits + s.Scale; {
	case digits <= narrowDigits:
		return NarrowWidth
	case digits <= MaxWidth:
		return MaxWidth
	}
	return 0
}

// IsOutlandish reports whether the SQL type that s chooses is one with which little can be computed.
func (s Shape) IsOutlandish() bool { return s.Width() == 0 || s.Far }

// Union returns the shape that holds the values of both.
func (s Shape) Union(other Shape) Shape {
	return Shape{max(s.Digits, other.Digits), max(s.Scale, other.Scale), s.Nanos || other.Nanos, s.Far || other.Far}
}

// Holds reports whether the SQL type that s chooses also holds values of the other shape.
func (s Shape) Holds(other Shape) bool {
	both := s.Union(other)
	return both.Width() == s.Width() && (both.Scale == s.Scale || s.Width() == 0) && both.Nanos == s.Nanos && both.Far == s.Far
}

// ShapeOf returns what a valid value needs.
func ShapeOf(t *cqltype.Type, value []byte) (s Shape) {
	if len(value) == 0 {
		return s
	}
	switch t.Kind {
	case cqltype.KindDecimal:
		if scale, digits := int(cqltype.DecodeInt(value[:4])), countDigits(value[4:]); digits > 0 {
			s.Digits, s.Scale = max(digits-scale, 0), max(scale, 0)
		}
	case cqltype.KindVarint:
		s.Digits = countDigits(value)
	case cqltype.KindTimestamp:
		millis := cqltype.DecodeInt(value)
		s.Far = (millis > maxNearMillis || millis < -maxNearMillis) && !IsInfinite(millis)
	case cqltype.KindTime:
		s.Nanos = cqltype.DecodeInt(value)%1000 != 0
	case cqltype.KindDuration:
		s.Nanos = cqltype.DecodeDuration(value).Nanos%1000 != 0
	case cqltype.KindList, cqltype.KindSet, cqltype.KindMap, cqltype.KindTuple, cqltype.KindUser, cqltype.KindVector:
		return shapeOfParts(t, value)
	}
	return s
}

func shapeOfParts(t *cqltype.Type, value []byte) (s Shape) {
	i := 0
	for part := range t.Elements(value) {
		s = s.Union(ShapeOf(t.PartType(i), part))
		i++
	}
	return s
}

// IsInfinite reports whether a timestamp, in any unit, is one of the two that SQL calls infinity and -infinity.
func IsInfinite(timestamp int64) bool {
	return timestamp == math.MaxInt64 || timestamp == -math.MaxInt64
}

// PowersOfTen holds those that fit an int64.
var PowersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// countDigits returns the number of digits in a varint. Zero has none; above MaxWidth the count is only an estimate.
func countDigits(varint []byte) int {
	if len(varint) < 8 {
		n := cqltype.DecodeInt(varint)
		n = max(n, -n)
		digits := bits.Len64(uint64(n)) * 1233 >> 12 // 1233/4096 is just under log10(2).
		if n >= PowersOfTen[digits] {
			digits++
		}
		return digits
	}
	n := cqltype.DecodeVarint(varint)
	if n.Sign() == 0 {
		return 0
	} else if n.BitLen() > 128 {
		return n.BitLen()*1234>>12 + 1
	}
	return len(n.Abs(n).String())
}
