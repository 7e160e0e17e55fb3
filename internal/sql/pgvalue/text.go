package pgvalue

import (
	"encoding/hex"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Codec converts values under a session's settings.
type Codec struct {
	// Zone is where timestamps are shown, and where those that name no zone are read.
	Zone *time.Location
	// Nanoseconds keeps all nine digits of a time or duration in text. Drivers read only Postgres's six.
	Nanoseconds bool
}

// AppendText appends a value that is not null in the text format.
func (c Codec) AppendText(dst []byte, t *cqltype.Type, value []byte) []byte {
	switch t.Kind {
	case cqltype.KindText, cqltype.KindASCII, sqltype.KindJSON:
		return append(dst, value...)
	case cqltype.KindTinyint, cqltype.KindSmallint, cqltype.KindInt, cqltype.KindBigint, cqltype.KindCounter:
		return strconv.AppendInt(dst, cqltype.DecodeInt(value), 10)
	case cqltype.KindBoolean:
		if cqltype.DecodeBool(value) {
			return append(dst, 't')
		}
		return append(dst, 'f')
	case cqltype.KindFloat, cqltype.KindDouble:
		return appendFloat(dst, cqltype.DecodeFloat(value), 8*len(value))
	case cqltype.KindDecimal:
		return appendDecimal(dst, cqltype.DecodeDecimal(value))
	case cqltype.KindVarint, cqltype.KindUUID, cqltype.KindTimeUUID:
		return append(dst, t.Format(value)...)
	case cqltype.KindBlob:
		return hex.AppendEncode(append(dst, `\x`...), value)
	case cqltype.KindInet:
		address, _ := netip.AddrFromSlice(value)
		return address.AppendTo(dst)
	case cqltype.KindTimestamp, sqltype.KindTimestamp, sqltype.KindTimestampTZ:
		return c.appendTimestamp(dst, t.Kind, cqltype.DecodeInt(value))
	case cqltype.KindDate:
		return appendDate(dst, cqltype.DecodeDate(value))
	case cqltype.KindTime:
		return c.appendClock(dst, uint64(cqltype.DecodeInt(value)))
	case cqltype.KindDuration:
		return c.appendInterval(dst, cqltype.DecodeDuration(value))
	}
	if isArray(t) {
		return c.appendArray(dst, t, value)
	}
	return c.AppendJSON(dst, t, value)
}

// appendFloat writes the shortest digits that read back the same, with an exponent where Postgres uses one.
func appendFloat(dst []byte, f float64, bits int) []byte {
	plainBelow := 1e15
	if bits == 32 {
		plainBelow = 1e6
	}
	switch magnitude := math.Abs(f); {
	case math.IsInf(f, 0) || math.IsNaN(f):
		return append(dst, cqltype.FormatFloat(f, bits)...)
	case magnitude == 0 || magnitude >= 1e-4 && magnitude < plainBelow:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'e', -1, bits)
}

// maxNumericScale is the most digits that Postgres keeps after the point. Beyond it, text takes an exponent.
const maxNumericScale = 16383

func appendDecimal(dst []byte, d cqltype.BigDecimal) []byte {
	if d.Scale > maxNumericScale || d.Scale < -maxNumericScale {
		return append(dst, d.String()...)
	}
	digits, negative := strings.CutPrefix(d.Unscaled.String(), "-")
	if negative {
		dst = append(dst, '-')
	}
	switch scale := int(d.Scale); {
	case scale >= len(digits):
		return append(dst, "0."+strings.Repeat("0", scale-len(digits))+digits...)
	case scale > 0:
		return append(append(append(dst, digits[:len(digits)-scale]...), '.'), digits[len(digits)-scale:]...)
	case digits == "0":
		return append(dst, '0')
	default:
		return append(append(dst, digits...), strings.Repeat("0", -scale)...)
	}
}

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (c Codec) appendArray(dst []byte, t *cqltype.Type, value []byte) []byte {
	dst = append(dst, '{')
	first := len(dst)
	for element := range t.Elements(value) {
		if len(dst) > first {
			dst = append(dst, ',')
		}
		if IsNull(t.Elems[0], element) {
			dst = append(dst, "NULL"...)
			continue
		}
		start := len(dst)
		dst = c.AppendText(dst, t.Elems[0], element)
		if text := string(dst[start:]); text == "" || strings.EqualFold(text, "null") || strings.ContainsAny(text, "{},\"\\ \t\n\r\v\f") {
			dst = append(dst[:start], `"`+arrayEscaper.Replace(text)+`"`...)
		}
	}
	return append(dst, '}')
}

// AppendJSON appends a value of any type, or null, as JSON.
func (c Codec) AppendJSON(dst []byte, t *cqltype.Type, value []byte) []byte {
	switch {
	case IsNull(t, value):
		return append(dst, "null"...)
	case t.Kind == sqltype.KindJSON:
		return append(dst, value...)
	case t.Kind == cqltype.KindTimestamp || t.Kind == sqltype.KindTimestamp || t.Kind == sqltype.KindTimestampTZ:
		return append(c.AppendText(append(dst, '"'), t, value), '"')
	case isScalar(t):
		return t.AppendJSON(dst, value)
	}
	brackets := "[]"
	if t.Kind == cqltype.KindMap || t.Kind == cqltype.KindUser {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	i := 0
	for part := range t.Elements(value) {
		dst = c.appendMember(dst, t, i, part)
		i++
	}
	return append(dst, brackets[1])
}

// appendMember appends the i-th part of a composite, and what separates it from the one before.
func (c Codec) appendMember(dst []byte, t *cqltype.Type, i int, part []byte) []byte {
	isKey := t.Kind == cqltype.KindMap && i%2 == 0
	if i > 0 && (isKey || t.Kind != cqltype.KindMap) {
		dst = append(dst, ", "...)
	}
	if t.Kind == cqltype.KindUser {
		dst = append(cqltype.AppendJSONString(dst, t.Fields[i]), ": "...)
	}
	start := len(dst)
	if dst = c.AppendJSON(dst, t.PartType(i), part); !isKey {
		return dst
	}
	if dst[start] != '"' {
		dst = cqltype.AppendJSONString(dst[:start], string(dst[start:]))
	}
	return append(dst, ": "...)
}
