package cqltype

import (
	"encoding/hex"
	"errors"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/cqlerr"
)

// maxQuoted is how much of a client's text an error repeats.
const maxQuoted = 256

func abridge(text string) string {
	if len(text) > maxQuoted {
		return strings.ToValidUTF8(text[:maxQuoted], "") + "..."
	}
	return text
}

func unparsable(format, text string) error { return cqlerr.Invalidf(format, abridge(text)) }

func isDigits(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return text != ""
}

// Parse reads a value from text without quotes. It is the inverse of Format for scalars; other types are read as JSON.
// Empty text gives the empty value, where the type has one.
func (t *Type) Parse(text string) ([]byte, error) {
	if text == "" && t.AllowsEmpty() {
		return []byte{}, nil
	}
	switch t.Kind {
	case KindText:
		return []byte(text), t.Validate([]byte(text))
	case KindASCII:
		if t.Validate([]byte(text)) != nil {
			return nil, unparsable("Invalid ASCII character in string literal: %s", text)
		}
		return []byte(text), nil
	case KindBlob:
		return parseBlob(text)
	case KindBoolean:
		if !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") {
			return nil, unparsable("Unable to make boolean from '%s'", text)
		}
		return EncodeBool(strings.EqualFold(text, "true")), nil
	case KindUUID, KindTimeUUID:
		return t.parseUUID(text)
	case KindInet:
		return parseInet(text)
	case KindTimestamp:
		return parseTimestamp(text)
	case KindDate:
		return parseDate(text)
	case KindTime:
		return parseTime(text)
	case KindDuration:
		interval, err := ParseDuration(text)
		return interval.Encode(), err
	}
	if t.IsNumeric() {
		return t.parseNumber(text)
	}
	return t.FromJSON([]byte(text))
}

// javaIntegers names the integer types of each size as Cassandra's errors do.
var javaIntegers = [...]string{1: "byte", 2: "short", 4: "int", 8: "long"}

func (t *Type) parseNumber(text string) ([]byte, error) {
	switch t.Kind {
	case KindFloat, KindDouble:
		f, err := strconv.ParseFloat(strings.TrimSpace(text), 8*t.FixedSize())
		if err != nil && !errors.Is(err, strconv.ErrRange) {
			if !strings.EqualFold(text, "-nan") {
				return nil, unparsable("Unable to make "+t.Kind.String()+" from '%s'", text)
			}
			f = math.NaN()
		}
		if t.Kind == KindFloat {
			return EncodeFloat(float32(f)), nil
		}
		return EncodeDouble(f), nil
	case KindDecimal:
		decimal, err := ParseDecimal(text)
		if err != nil {
			return nil, err
		}
		return decimal.Encode(), nil
	case KindVarint:
		n, ok := parseBigInt(text)
		if !ok {
			return nil, unparsable("unable to make int from '%s'", text)
		}
		return EncodeVarint(n), nil
	}
	n, err := strconv.ParseInt(text, 10, 8*t.FixedSize())
	if err != nil {
		return nil, unparsable("Unable to make "+javaIntegers[t.FixedSize()]+" from '%s'", text)
	}
	return AppendInt(nil, n, t.FixedSize()), nil
}

func parseBlob(text string) ([]byte, error) {
	if strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0X") {
		text = text[2:]
	}
	value, err := hex.AppendDecode([]byte{}, []byte(text))
	if err != nil {
		return nil, unparsable("cannot parse '%s' as hex bytes", text)
	}
	return value, nil
}

func (t *Type) parseUUID(text string) ([]byte, error) {
	id, err := uuid.Parse(text)
	switch malformed := err != nil || len(text) != 36; {
	case malformed && t.Kind == KindUUID:
		return nil, unparsable("Unable to make UUID from '%s'", text)
	case malformed:
		return nil, unparsable("Unknown timeuuid representation: %s", text)
	case t.Kind == KindTimeUUID && id.Version() != 1:
		return nil, cqlerr.Invalidf("TimeUUID supports only version 1 UUIDs")
	}
	return id[:], nil
}

// parseInet looks up no host names: a client's text must not make the server ask the network.
func parseInet(text string) ([]byte, error) {
	if text == "localhost" {
		text = "127.0.0.1"
	}
	address, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if err != nil {
		return nil, unparsable("Unable to make inet address from '%s'", text)
	}
	return address.Unmap().AsSlice(), nil
}
