package sqltype

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

const (
	microsPerDay    = 86_400_000_000
	timestampLayout = "2006-01-02 15:04:05.999999"
)

// Name spells a type for a message.
func Name(t *cqltype.Type) string {
	switch t.Kind {
	case KindTimestampTZ:
		return "timestamptz"
	case KindJSON:
		return "json"
	}
	return ToCQL(t).String()
}

func mismatch(from, to *cqltype.Type) error {
	return cqlerr.Statef("42804", "a value of type %s cannot be converted to %s", Name(from), Name(to))
}

func outOfRange(value any, to *cqltype.Type) error {
	return cqlerr.Statef("22003", "%.64v is out of range for type %s", value, Name(to))
}

// NeedsConversion reports whether Convert may change or refuse a value that is not empty.
func NeedsConversion(from, to *cqltype.Type) bool { return from.Kind != to.Kind || len(to.Elems) > 0 }

// Convert casts a value as an assignment in Postgres does: a fraction is rounded to fit an integer, text is parsed, and a
// value out of range is an error. An empty value is null unless it is text or a blob.
// Sets and maps come out in CQL's order. zone gives meaning to dates and local timestamps.
func Convert(value []byte, from, to *cqltype.Type, zone *time.Location) ([]byte, error) {
	switch {
	case value == nil || len(value) == 0 && !isText(from) && from.Kind != cqltype.KindBlob:
		return nil, nil
	case !NeedsConversion(from, to):
		return value, nil
	case isText(to):
		text := []byte(Format(value, from, zone))
		return text, ToCQL(to).Validate(text)
	case isText(from):
		return parse(string(value), to, zone)
	case from.IsNumeric() && to.IsNumeric():
		return convertNumber(value, from, to)
	case isInstant(from) && isInstant(to):
		return convertInstant(value, from, to, zone)
	case from.Kind == cqltype.KindTimeUUID && isInstant(to):
		return Convert(cqltype.EncodeBigint((cqltype.TimeUUIDTicks(value)-cqltype.UUIDEpochTicks)/10), TimestampTZ, to, zone)
	case isUUID(from) && isUUID(to):
		return value, to.Validate(value)
	case len(from.Elems) > 0 && len(to.Elems) > 0:
		return convertParts(value, from, to, zone)
	}
	return nil, mismatch(from, to)
}

func isText(t *cqltype.Type) bool { return t.IsString() || t.Kind == KindJSON }
func isUUID(t *cqltype.Type) bool {
	return t.Kind == cqltype.KindUUID || t.Kind == cqltype.KindTimeUUID
}
func hasFields(t *cqltype.Type) bool {
	return t.Kind == cqltype.KindTuple || t.Kind == cqltype.KindUser
}
func isInstant(t *cqltype.Type) bool {
	return t.Kind == KindTimestampTZ || t.Kind == KindTimestamp || t.Kind == cqltype.KindTimestamp || t.Kind == cqltype.KindDate
}

// Format returns the text of a value that is not null. Collections and structs are written as JSON.
func Format(value []byte, t *cqltype.Type, zone *time.Location) string {
	switch {
	case isText(t):
		return string(value)
	case t.Kind == KindTimestampTZ || t.Kind == KindTimestamp:
		micros := cqltype.DecodeInt(value)
		if IsInfinite(micros) {
			return map[bool]string{true: "infinity", false: "-infinity"}[micros > 0]
		} else if t.Kind == KindTimestamp {
			return time.UnixMicro(micros).UTC().Format(timestampLayout)
		}
		return strings.TrimSuffix(time.UnixMicro(micros).In(zone).Format(timestampLayout+"-07:00"), ":00")
	case len(t.Elems) > 0:
		if nearest, err := Convert(value, t, ToCQL(t), zone); err == nil {
			value = nearest
		}
		return string(ToCQL(t).AppendJSON(nil, value))
	}
	return t.Format(value)
}

func parse(text string, to *cqltype.Type, zone *time.Location) (value []byte, err error) {
	nearest := ToCQL(to)
	if isInstant(to) && to.Kind != cqltype.KindDate {
		for _, layout := range []string{timestampLayout, "2006-01-02T15:04:05.999999", "2006-01-02 15:04", time.DateOnly} {
			if local, err := time.Parse(layout, text); err == nil {
				return Convert(cqltype.EncodeBigint(local.UnixMicro()), Timestamp, to, zone)
			}
		}
	}
	if len(to.Elems) > 0 {
		value, err = nearest.FromJSON([]byte(text))
	} else {
		value, err = nearest.Parse(text)
	}
	if err != nil {
		return nil, cqlerr.Statef("22P02", "invalid input syntax for type %s: %v", Name(to), err)
	}
	return Convert(value, nearest, to, zone)
}

func convertNumber(value []byte, from, to *cqltype.Type) ([]byte, error) {
	if !from.IsFloat() && !to.IsFloat() && len(value) <= 8 && from.Kind != cqltype.KindDecimal && to.FixedSize() > 0 {
		n := cqltype.DecodeInt(value)
		if value = cqltype.AppendInt(nil, n, to.FixedSize()); cqltype.DecodeInt(value) != n {
			return nil, outOfRange(fmt.Sprint(n), to)
		}
		return value, nil
	}
	if from.IsFloat() && to.IsFloat() {
		return encodeFloat(cqltype.DecodeFloat(value), false, to)
	}
	number, err := toDecimal(value, from, to)
	switch {
	case err != nil:
		return nil, err
	case to.IsFloat():
		return encodeFloat(number.Float64(), true, to)
	case to.Kind == cqltype.KindDecimal:
		return number.Encode(), nil
	}
	tenths, err := number.Rescale(1)
	if err != nil {
		return nil, err
	}
	whole := new(big.Int).Add(tenths.Unscaled, big.NewInt(5*int64(tenths.Unscaled.Sign())))
	whole.Quo(whole, big.NewInt(10))
	if to.Kind == cqltype.KindVarint {
		return cqltype.EncodeVarint(whole), nil
	} else if !whole.IsInt64() {
		return nil, outOfRange(number, to)
	}
	return Convert(cqltype.EncodeBigint(whole.Int64()), cqltype.Bigint, to, nil)
}

func toDecimal(value []byte, from, to *cqltype.Type) (cqltype.BigDecimal, error) {
	switch {
	case from.Kind == cqltype.KindDecimal:
		return cqltype.DecodeDecimal(value), nil
	case !from.IsFloat():
		return cqltype.BigDecimal{Unscaled: cqltype.DecodeVarint(value)}, nil
	}
	text := strconv.FormatFloat(cqltype.DecodeFloat(value), 'f', -1, 8*len(value))
	number, err := cqltype.ParseDecimal(text)
	if err != nil {
		return number, outOfRange(text, to)
	}
	return number, nil
}

func encodeFloat(f float64, wasFinite bool, to *cqltype.Type) ([]byte, error) {
	value := cqltype.EncodeDouble(f)
	if to.Kind == cqltype.KindFloat {
		value = cqltype.EncodeFloat(float32(f))
	}
	if math.IsInf(cqltype.DecodeFloat(value), 0) && (wasFinite || !math.IsInf(f, 0)) {
		return nil, outOfRange(fmt.Sprint(f), to)
	}
	return value, nil
}

func convertInstant(value []byte, from, to *cqltype.Type, zone *time.Location) ([]byte, error) {
	var at time.Time
	switch n := cqltype.DecodeInt(value); {
	case from.Kind == cqltype.KindDate:
		at = inZone(time.Unix(int64(cqltype.DecodeDate(value))*86_400, 0).UTC(), zone)
	case IsInfinite(n) && to.Kind != cqltype.KindDate:
		return value, nil
	case from.Kind == cqltype.KindTimestamp:
		at = time.UnixMilli(n)
	case from.Kind == KindTimestamp:
		at = inZone(time.UnixMicro(n).UTC(), zone)
	default:
		at = time.UnixMicro(n)
	}
	if to.Kind == cqltype.KindTimestamp {
		return cqltype.EncodeBigint(at.UnixMilli()), nil
	} else if seconds := at.Unix(); max(seconds, -seconds) > maxNearMillis/1000 {
		return nil, cqlerr.Statef("22008", "the year %d is out of range for type %s", at.Year(), Name(to))
	}
	if to.Kind != KindTimestampTZ {
		at = inZone(at.In(zone), time.UTC)
	}
	if to.Kind == cqltype.KindDate {
		return cqltype.EncodeDate(int32(at.Truncate(24*time.Hour).UnixMicro() / microsPerDay)), nil
	}
	return cqltype.EncodeBigint(at.UnixMicro()), nil
}

// inZone returns the moment at which the clocks of a zone show what at's clock shows.
func inZone(at time.Time, zone *time.Location) time.Time {
	return time.Date(at.Year(), at.Month(), at.Day(), at.Hour(), at.Minute(), at.Second(), at.Nanosecond(), zone)
}

func convertParts(value []byte, from, to *cqltype.Type, zone *time.Location) ([]byte, error) {
	parts, err := from.Split(nil, value)
	if err != nil {
		return nil, err
	}
	size := len(parts)
	switch {
	case hasFields(from) != hasFields(to), (from.Kind == cqltype.KindMap) != (to.Kind == cqltype.KindMap),
		hasFields(to) && size > len(to.Elems):
		return nil, mismatch(from, to)
	case to.Kind == cqltype.KindVector && size != to.Dimension:
		return nil, cqlerr.Statef("22000", "a list of %d elements cannot be converted to %s", size, Name(to))
	case hasFields(to):
		size = len(to.Elems)
	}
	converted := make([][]byte, size)
	for i, part := range parts {
		place := i
		if from.Kind == cqltype.KindUser && to.Kind == cqltype.KindUser && !slices.Equal(from.Fields, to.Fields) {
			if place = to.FieldIndex(from.Fields[i]); place < 0 {
				return nil, cqlerr.Statef("42804", "type %s has no field %s", Name(to), from.Fields[i])
			}
		}
		if converted[place], err = Convert(part, from.PartType(i), to.PartType(place), zone); err != nil {
			return nil, err
		} else if converted[place] == nil && to.Kind == cqltype.KindVector {
			return nil, cqlerr.Statef("22004", "%s cannot hold null", Name(to))
		}
	}
	return to.Pack(nil, to.Sort(converted)), nil
}
