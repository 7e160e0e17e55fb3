package cqltype

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// Format returns a valid value as plain text: a scalar without quotes, anything else as its literal.
func (t *Type) Format(value []byte) string {
	switch {
	case value == nil || !t.IsScalar():
		return t.Literal(value)
	case t.Kind == KindBlob:
		return "0x" + hex.EncodeToString(value)
	case t.IsString() || len(value) == 0:
		return string(value)
	}
	switch t.Kind {
	case KindBoolean:
		return strconv.FormatBool(DecodeBool(value))
	case KindFloat, KindDouble:
		return FormatFloat(DecodeFloat(value), 8*len(value))
	case KindVarint:
		return DecodeVarint(value).String()
	case KindDecimal:
		return DecodeDecimal(value).String()
	case KindUUID, KindTimeUUID:
		return uuid.UUID(value).String()
	case KindInet:
		return formatInet(value)
	case KindTimestamp:
		return formatTimestamp(DecodeTimestamp(value), "T")
	case KindDate:
		return formatDate(DecodeDate(value))
	case KindTime:
		return formatTime(DecodeInt(value))
	case KindDuration:
		return DecodeDuration(value).String()
	}
	return strconv.FormatInt(DecodeInt(value), 10)
}

// Literal returns a valid value as it is written in CQL.
func (t *Type) Literal(value []byte) string {
	switch {
	case value == nil:
		return "null"
	case !t.IsScalar():
		return t.literalOfParts(value)
	case t.IsString() || t.Kind == KindInet || t.Kind == KindTimestamp || t.Kind == KindDate || t.Kind == KindTime:
		return QuoteString(t.Format(value))
	case len(value) == 0 && t.Kind != KindBlob:
		return "blob_as_" + t.String() + "(0x)"
	}
	return t.Format(value)
}

func (t *Type) literalOfParts(value []byte) string {
	brackets := "{}"
	switch t.Kind {
	case KindList, KindVector:
		brackets = "[]"
	case KindTuple:
		brackets = "()"
	}
	text, i := []byte(brackets[:1]), 0
	for part := range t.Elements(value) {
		text = append(text, t.separatorBefore(i)...)
		if t.Kind == KindUser {
			text = append(text, QuoteName(t.Fields[i])+": "...)
		}
		text = append(text, t.PartType(i).Literal(part)...)
		i++
	}
	return string(text) + brackets[1:]
}

func (t *Type) separatorBefore(part int) string {
	switch {
	case part == 0:
		return ""
	case t.Kind == KindMap && part%2 == 1:
		return ": "
	}
	return ", "
}

// formatInet writes all eight groups of an IPv6 address, as Cassandra does.
func formatInet(value []byte) string {
	address, _ := netip.AddrFromSlice(value)
	if address = address.Unmap(); address.Is4() {
		return address.String()
	}
	groups := make([]string, len(value)/2)
	for i := range groups {
		groups[i] = strconv.FormatUint(uint64(binary.BigEndian.Uint16(value[2*i:])), 16)
	}
	return strings.Join(groups, ":")
}

// FormatFloat spells a number of 32 or 64 bits as Java does: 1.0, 1.0E7, NaN, Infinity.
func FormatFloat(f float64, bits int) string {
	magnitude, format := math.Abs(f), byte('E')
	switch {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case magnitude == 0 || magnitude >= 1e-3 && magnitude < 1e7:
		format = 'f'
	}
	text, exponent, scientific := strings.Cut(strconv.FormatFloat(f, format, -1, bits), "E")
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	if scientific {
		text += "E" + strconv.Itoa(number(exponent))
	}
	return text
}
