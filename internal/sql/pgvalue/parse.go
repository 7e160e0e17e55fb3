package pgvalue

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// ParseText reads a value in the text format.
func (c Codec) ParseText(t *cqltype.Type, text string) ([]byte, error) {
	switch trimmed := strings.TrimSpace(text); {
	case t.IsString():
		return t.Parse(text)
	case t.Kind == cqltype.KindBlob:
		if value, ok := parseBytes(text); ok {
			return value, nil
		}
	case trimmed == "":
	case isArray(t) && trimmed[0] == '{':
		return c.parseArray(t, trimmed)
	case !isScalar(t):
		return sqltype.ToCQL(t).FromJSON([]byte(text))
	default:
		if value, ok := c.parseScalar(t, trimmed); ok {
			return value, nil
		}
	}
	return nil, cqlerr.Statef("22P02", `invalid input syntax for type %s: "%.200s"`, sqltype.Name(t), text)
}

func (c Codec) parseScalar(t *cqltype.Type, text string) (value []byte, ok bool) {
	switch t.Kind {
	case cqltype.KindBoolean:
		truth, ok := ParseBool(text)
		return cqltype.EncodeBool(truth), ok
	case sqltype.KindJSON:
		return []byte(text), json.Valid([]byte(text))
	case cqltype.KindDate, cqltype.KindTimestamp, sqltype.KindTimestamp, sqltype.KindTimestampTZ:
		return c.parseMoment(t, text)
	case cqltype.KindTime:
		return parseClock(text)
	case cqltype.KindDuration:
		return parseInterval(text)
	case cqltype.KindUUID, cqltype.KindTimeUUID:
		value, err := hex.DecodeString(strings.ReplaceAll(strings.Trim(text, "{}"), "-", ""))
		return value, err == nil && len(value) == 16 && t.Validate(value) == nil
	case cqltype.KindInet:
		text = strings.TrimSuffix(text, map[bool]string{false: "/32", true: "/128"}[strings.Contains(text, ":")])
	case cqltype.KindFloat, cqltype.KindDouble:
		value, err := t.Parse(text)
		return value, err == nil && (!math.IsInf(cqltype.DecodeFloat(value), 0) || strings.ContainsAny(text, "iI"))
	case cqltype.KindTinyint, cqltype.KindSmallint, cqltype.KindInt, cqltype.KindBigint, cqltype.KindCounter, cqltype.KindVarint:
		// A data frame holds a column of integers with gaps as floats.
		if whole, fraction, found := strings.Cut(text, "."); found && strings.Trim(fraction, "0") == "" {
			text = whole
		}
	}
	value, err := t.Parse(text)
	return value, err == nil && len(value) > 0
}

// ParseBool reads Postgres's spellings of a boolean.
func ParseBool(text string) (truth, ok bool) {
	spellings := []string{"t", "true", "y", "yes", "on", "1", "f", "false", "n", "no", "off", "0"}
	i := slices.Index(spellings, strings.ToLower(text))
	return i >= 0 && i < len(spellings)/2, i >= 0
}

func parseBytes(text string) ([]byte, bool) {
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		value, err := hex.AppendDecode([]byte{}, []byte(digits))
		return value, err == nil
	}
	return []byte(sqltext.Unescape(text, false)), true
}

// typeMaps lends out pgtype's maps, which are not safe to share.
var typeMaps = sync.Pool{New: func() any { return pgtype.NewMap() }}

// SplitArray returns the elements of an array literal of one dimension; nil is null.
func SplitArray(text string) ([]*string, error) {
	types := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(types)
	var array pgtype.Array[*string]
	// Explicit bounds are refused, since the library would allocate by them.
	if !strings.HasPrefix(text, "{") || strings.HasPrefix(strings.TrimSpace(text[1:]), "{") ||
		types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &array) != nil || len(array.Dims) > 1 {
		return nil, cqlerr.Statef("22P02", `malformed array literal: "%.200s"`, text)
	}
	return array.Elements, nil
}

func (c Codec) parseArray(t *cqltype.Type, text string) ([]byte, error) {
	texts, err := SplitArray(text)
	parts := make([][]byte, len(texts))
	for i, element := range texts {
		if element != nil && err == nil {
			parts[i], err = c.ParseText(t.Elems[0], *element)
		}
	}
	if err != nil {
		return nil, err
	}
	if t.Kind == cqltype.KindVector && (len(parts) != t.Dimension || slices.Contains(texts, nil)) {
		return nil, cqlerr.Statef("22000", "a %s needs %d elements that are not null", t, t.Dimension)
	}
	return t.Pack(nil, t.Sort(parts)), nil
}

// Convert is sqltype.Convert, but reads text as Postgres spells it.
func (c Codec) Convert(from, to *cqltype.Type, value []byte) ([]byte, error) {
	if value != nil && from.IsString() {
		return c.ParseText(to, string(value))
	}
	return sqltype.Convert(value, from, to, c.Zone)
}
