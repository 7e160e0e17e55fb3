// Package render writes values and rows as text, JSON and CSV, in a way that package fit reads back exactly.
//
// It knows the types of both CQL and SQL. Unlike toJson, it loses nothing: NaN and the infinities become strings.
package render

import (
	"math"
	"strconv"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// AppendText appends a value that is not null: a scalar without quotes, anything else as JSON.
func AppendText(dst []byte, t *cqltype.Type, value []byte) []byte {
	switch t.Kind {
	case cqltype.KindText, cqltype.KindASCII, sqltype.KindJSON:
		return append(dst, value...)
	case sqltype.KindTimestamp, sqltype.KindTimestampTZ:
		return appendMicros(dst, t, value)
	case cqltype.KindTinyint, cqltype.KindSmallint, cqltype.KindInt, cqltype.KindBigint:
		if len(value) > 0 {
			return strconv.AppendInt(dst, cqltype.DecodeInt(value), 10)
		}
	}
	if len(t.Elems) > 0 {
		return AppendJSON(dst, t, value)
	}
	return append(dst, t.Format(value)...)
}

func appendMicros(dst []byte, t *cqltype.Type, value []byte) []byte {
	micros := cqltype.DecodeInt(value)
	if sqltype.IsInfinite(micros) {
		return append(dst, sqltype.Format(value, t, time.UTC)...)
	}
	at := time.UnixMicro(micros).UTC()
	if at.Year() > 9999 {
		dst = append(dst, '+')
	}
	if dst = at.AppendFormat(dst, "2006-01-02T15:04:05.999999"); t.Kind == sqltype.KindTimestampTZ {
		dst = append(dst, 'Z')
	}
	return dst
}

// AppendJSON appends a value or null.
func AppendJSON(dst []byte, t *cqltype.Type, value []byte) []byte {
	return Style{}.AppendJSON(dst, t, value)
}

// Style chooses how JSON is written.
type Style struct {
	// Strings writes every scalar as a string, for readers that would round a long number.
	Strings bool
}

// AppendJSON appends a value or null.
func (s Style) AppendJSON(dst []byte, t *cqltype.Type, value []byte) []byte {
	switch {
	case value == nil:
		return append(dst, "null"...)
	case len(t.Elems) > 0:
		return s.appendParts(dst, t, value)
	case !s.Strings && needsNoQuotes(t, value):
		return AppendText(dst, t, value)
	}
	return cqltype.AppendJSONString(dst, string(AppendText(nil, t, value)))
}

func needsNoQuotes(t *cqltype.Type, value []byte) bool {
	if t.Kind == cqltype.KindFloat || t.Kind == cqltype.KindDouble {
		f := cqltype.DecodeFloat(value)
		return len(value) > 0 && !math.IsNaN(f) && !math.IsInf(f, 0)
	}
	return len(value) > 0 && (t.IsNumeric() || t.Kind == cqltype.KindBoolean || t.Kind == sqltype.KindJSON)
}

func (s Style) appendParts(dst []byte, t *cqltype.Type, value []byte) []byte {
	opening, closing := byte('['), byte(']')
	if t.Kind == cqltype.KindMap || t.Kind == cqltype.KindUser {
		opening, closing = '{', '}'
	}
	dst = append(dst, opening)
	i := 0
	for part := range t.Elements(value) {
		isMapValue := t.Kind == cqltype.KindMap && i%2 == 1
		if i > 0 && !isMapValue {
			dst = append(dst, ',')
		}
		if t.Kind == cqltype.KindUser {
			dst = appendKey(dst, t.Fields[i])
		}
		if t.Kind == cqltype.KindMap && !isMapValue {
			dst = appendKey(dst, string(AppendText(nil, t.Elems[0], part)))
		} else {
			dst = s.AppendJSON(dst, t.PartType(i), part)
		}
		i++
	}
	return append(dst, closing)
}

func appendKey(dst []byte, name string) []byte {
	return append(cqltype.AppendJSONString(dst, name), ':')
}

// AppendObject appends a row as a JSON object.
func (s Style) AppendObject(dst []byte, columns []sqltype.Column, values [][]byte) []byte {
	dst = append(dst, '{')
	for i, column := range columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = s.AppendJSON(appendKey(dst, column.Name), column.Type, values[i])
	}
	return append(dst, '}')
}
