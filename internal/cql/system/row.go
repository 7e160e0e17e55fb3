package system

import (
	"bytes"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"time"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// Row holds values by column name. A column that is missing or nil is null, and a name that is no column is ignored.
//
// A value is a string, bool, integer, float64, time.Time, uuid.UUID or netip.Addr, a slice or map of these, or a []byte
// that is already encoded. It must suit the column's type.
type Row map[string]any

// with adds the values of another row.
func (r Row) with(more Row) Row {
	maps.Copy(r, more)
	return r
}

func (r Row) encode(table *schema.Table) [][]byte {
	values := make([][]byte, len(table.Columns))
	for i, column := range table.Columns {
		values[i] = encode(column.Type, r[column.Name])
	}
	return values
}

func encode(t *cqltype.Type, value any) []byte {
	switch value := value.(type) {
	case nil:
		return nil
	case []byte:
		return value
	case time.Time:
		return cqltype.EncodeTimestamp(value)
	case uuid.UUID:
		return value[:]
	case netip.Addr:
		return value.Unmap().AsSlice()
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.String:
		return append([]byte{}, v.String()...)
	case v.Kind() == reflect.Bool:
		return cqltype.EncodeBool(v.Bool())
	case v.CanInt():
		return cqltype.AppendInt(nil, v.Int(), t.FixedSize())
	case v.CanUint():
		return cqltype.AppendInt(nil, int64(v.Uint()), t.FixedSize())
	case v.CanFloat() && t.Kind == cqltype.KindDouble:
		return cqltype.EncodeDouble(v.Float())
	case (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && t.IsCollection():
		return encodeCollection(t, v)
	}
	panic(fmt.Sprintf("a system table cannot show a %T as %s", value, t))
}

func encodeCollection(t *cqltype.Type, collection reflect.Value) []byte {
	if collection.Len() == 0 && t.IsMultiCell() {
		return nil
	}
	var parts [][]byte
	for key, element := range collection.Seq2() {
		if t.Kind == cqltype.KindMap {
			parts = append(parts, encode(t.Elems[0], key.Interface()))
		}
		parts = append(parts, encode(t.Elems[len(t.Elems)-1], element.Interface()))
	}
	if t.Kind != cqltype.KindList {
		parts = t.Sort(parts)
	}
	return t.Pack(nil, parts)
}

// wanted returns the entries of a map that a key column can pick: only one, if its value is known.
func wanted[V any](named map[string]*V, name []byte) map[string]*V {
	if name == nil {
		return named
	}
	if found := named[string(name)]; found != nil {
		return map[string]*V{string(name): found}
	}
	return nil
}

// firstClustering returns the one value that a read allows for the first clustering column, or nil.
func firstClustering(read *row.Read) []byte {
	if len(read.Slices) != 1 {
		return nil
	}
	start, end := read.Slices[0].Start.Values, read.Slices[0].End.Values
	if len(start) == 0 || len(end) == 0 || !bytes.Equal(start[0], end[0]) {
		return nil
	}
	return start[0]
}
