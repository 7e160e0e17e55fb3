package parquet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// text is the type of whatever Parquet cannot hold exactly.
const text = "VARCHAR"

// The years 1 to 9999, in days since 1970.
const firstDay, lastDay = -719162, 2932896

var nativeTypes = map[cqltype.Kind]string{
	cqltype.KindBoolean: "BOOLEAN", cqltype.KindTinyint: "TINYINT", cqltype.KindSmallint: "SMALLINT", cqltype.KindInt: "INTEGER",
	cqltype.KindBigint: "BIGINT", cqltype.KindCounter: "BIGINT", cqltype.KindFloat: "FLOAT", cqltype.KindDouble: "DOUBLE",
	cqltype.KindDate: "DATE", cqltype.KindTime: "TIME", cqltype.KindUUID: "UUID", cqltype.KindTimeUUID: "UUID",
	cqltype.KindTimestamp: "TIMESTAMPTZ", sqltype.KindTimestampTZ: "TIMESTAMPTZ", sqltype.KindTimestamp: "TIMESTAMP",
}

// layout follows the values of a column, or of one part of it, to choose a Parquet type that holds them all exactly.
type layout struct {
	// isText is set once a value has not fitted.
	isText bool
	// scale is that of every number, and digits the most that one has, once there has been one.
	scale, digits int
	parts         []layout
}

func (l *layout) observe(t *cqltype.Type, value []byte) {
	if value == nil || l.isText {
		return
	}
	if len(t.Elems) > 0 {
		if l.parts == nil {
			l.parts = make([]layout, len(t.Elems))
		}
		i := 0
		for part := range t.Elements(value) {
			l.parts[i%len(l.parts)].observe(t.PartType(i), part)
			i++
		}
		return
	}
	const millisPerDay = 86_400_000
	switch n := cqltype.DecodeInt(value[:min(len(value), 8)]); {
	case len(value) == 0:
		l.isText = true
	case t.Kind == cqltype.KindDate:
		l.isText = cqltype.DecodeDate(value) < firstDay || cqltype.DecodeDate(value) > lastDay
	case t.Kind == cqltype.KindTimestamp:
		l.isText = n < firstDay*millisPerDay || n >= (lastDay+1)*millisPerDay
	case t.Kind == sqltype.KindTimestamp || t.Kind == sqltype.KindTimestampTZ:
		l.isText = n < firstDay*millisPerDay*1000 || n >= (lastDay+1)*millisPerDay*1000
	case t.Kind == cqltype.KindTime:
		l.isText = n%1000 != 0
	case t.Kind == cqltype.KindDecimal:
		l.observeNumber(cqltype.DecodeDecimal(value))
	case t.Kind == cqltype.KindVarint:
		l.observeNumber(cqltype.BigDecimal{Unscaled: cqltype.DecodeVarint(value)})
	}
}

// observeNumber gives up on mixed scales, since a DECIMAL would make 1.50 of 1.5.
func (l *layout) observeNumber(number cqltype.BigDecimal) {
	scale, digits := int(number.Scale), len(strings.TrimPrefix(number.Unscaled.String(), "-"))
	l.isText = scale < 0 || l.digits > 0 && scale != l.scale || max(digits, scale) > sqltype.MaxWidth
	l.scale, l.digits = scale, max(l.digits, digits, scale)
}

func (l *layout) sqlType(t *cqltype.Type) string {
	if len(t.Elems) > 0 {
		return l.nestedType(t)
	}
	switch native := nativeTypes[t.Kind]; {
	case l.isText:
	case native != "":
		return native
	case t.IsNumeric() && l.digits <= sqltype.NarrowWidth:
		return fmt.Sprintf("DECIMAL(%d, %d)", sqltype.NarrowWidth, l.scale)
	case t.IsNumeric():
		return fmt.Sprintf("DECIMAL(%d, %d)", sqltype.MaxWidth, l.scale)
	}
	return text
}

// nestedType leaves a tuple as JSON, since Parquet's fields have names, and a user type too if DuckDB would confuse them.
func (l *layout) nestedType(t *cqltype.Type) string {
	if l.parts == nil {
		l.parts = make([]layout, len(t.Elems))
	}
	switch t.Kind {
	case cqltype.KindTuple:
		return text
	case cqltype.KindMap:
		key := text
		if t.Elems[0].IsInteger() {
			key = l.parts[0].sqlType(t.Elems[0])
		}
		return fmt.Sprintf("MAP(%s, %s)", key, l.parts[1].sqlType(t.Elems[1]))
	case cqltype.KindUser:
		fields := make([]string, len(t.Fields))
		for i, name := range t.Fields {
			if slices.ContainsFunc(t.Fields[:i], func(other string) bool { return strings.EqualFold(other, name) }) {
				return text
			}
			fields[i] = sqltext.QuoteName(name) + " " + l.parts[i].sqlType(t.Elems[i])
		}
		return "STRUCT(" + strings.Join(fields, ", ") + ")"
	}
	return l.parts[0].sqlType(t.Elems[0]) + "[]"
}
