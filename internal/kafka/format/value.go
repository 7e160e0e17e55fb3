package format

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// field is a declared column.
type field struct {
	schema.Field
	name string
	kind *cqltype.Type
	zone *time.Location
	// missing is the value of a field that is absent or null.
	missing []byte
}

func zeroOf(declared schema.Field, t *cqltype.Type) []byte {
	switch {
	case !declared.NotNull:
		return nil
	case t.IsCollection():
		return t.Pack(nil, nil)
	case t.Kind == cqltype.KindDate:
		return cqltype.EncodeDate(0)
	case t.Kind == cqltype.KindVarint, t.Kind == cqltype.KindDecimal:
		zero, _ := t.Parse("0")
		return zero
	case t.Kind == cqltype.KindInet:
		return make([]byte, 4)
	}
	return make([]byte, t.FixedSize())
}

func (f *field) blame(err error) error { return fmt.Errorf("column %s: %w", f.name, err) }

// scalar converts the text of a value of type t, which is the field's or a part of it.
func (d *Decoder) scalar(f *field, t *cqltype.Type, text []byte) ([]byte, error) {
	switch {
	case t.Kind == cqltype.KindText:
		if !utf8.Valid(text) {
			return nil, errors.New("the text is not UTF-8")
		}
		return append(d.values.room(len(text)), text...), nil
	case t.Kind == cqltype.KindBlob && !strings.HasPrefix(string(text), "0x"):
		return append(d.values.room(len(text)), text...), nil
	case t.Kind == cqltype.KindBlob:
		return t.Parse(string(text[2:]))
	case len(text) == 0 && t == f.kind:
		return f.missing, nil
	case t.Kind == cqltype.KindTimestamp:
		return d.timestamp(f, string(text))
	case t.Kind == cqltype.KindDate:
		if days, err := strconv.ParseInt(string(text), 10, 32); err == nil {
			return cqltype.EncodeDate(int32(days)), nil
		}
	case t.Kind == cqltype.KindBoolean && len(text) == 1 && text[0]&^1 == '0':
		return cqltype.EncodeBool(text[0] == '1'), nil
	case t.IsInteger():
		return d.integer(f, t, string(text))
	}
	return t.Parse(string(text))
}

func (d *Decoder) integer(f *field, t *cqltype.Type, text string) ([]byte, error) {
	switch text {
	case "true":
		text = "1"
	case "false":
		text = "0"
	}
	if f.UnsignedBits > 0 {
		if _, err := strconv.ParseUint(text, 10, f.UnsignedBits); err != nil {
			return nil, fmt.Errorf("%.40q is not a value of %s", strings.Clone(text), f.Declared)
		}
	}
	if size := t.FixedSize(); size > 0 {
		if n, err := strconv.ParseInt(text, 10, 8*size); err == nil {
			return cqltype.AppendInt(d.values.room(size), n, size), nil
		}
	}
	return t.Parse(strings.Clone(text))
}

// timestamp keeps no more digits than the field's type has, as ClickHouse does, and at most CQL's milliseconds.
func (d *Decoder) timestamp(f *field, text string) ([]byte, error) {
	millis, err := f.millis(text)
	if f.TicksPerSecond > 0 && f.TicksPerSecond < 1000 {
		step := 1000 / f.TicksPerSecond
		millis -= (millis%step + step) % step
	}
	return cqltype.AppendInt(d.values.room(8), millis, 8), err
}

var decimalNumber = regexp.MustCompile(`^-?\d{1,20}(\.\d{1,20})?$`)

func (f *field) millis(text string) (int64, error) {
	if len(text) >= len(time.DateTime) && text[4] == '-' {
		layout := time.DateTime
		if text[10] == 'T' {
			if layout = time.RFC3339; !strings.ContainsAny(text[len(time.DateTime):], "Z+-") {
				layout = "2006-01-02T15:04:05"
			}
		}
		if at, err := time.ParseInLocation(layout, text, f.zone); err == nil {
			return at.UnixMilli(), nil
		}
	}
	if f.TicksPerSecond > 0 && decimalNumber.MatchString(text) {
		number, _ := new(big.Rat).SetString(text)
		// A whole number counts ticks, and one with a point counts seconds.
		if number.Mul(number, big.NewRat(1000, 1)); !strings.Contains(text, ".") {
			number.Quo(number, big.NewRat(f.TicksPerSecond, 1))
		}
		millis := new(big.Int).Div(number.Num(), number.Denom())
		if !millis.IsInt64() || f.TicksPerSecond == 1 && millis.Int64()/1000 > math.MaxUint32 {
			return 0, fmt.Errorf("%s is out of the range of %s", text, f.Declared)
		}
		return millis.Int64(), nil
	}
	value, err := cqltype.Timestamp.Parse(text)
	if err != nil || len(value) == 0 {
		return 0, errors.Join(err, fmt.Errorf("%.40q is not a time", text))
	}
	return cqltype.DecodeInt(value), nil
}
