package format

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"time"

	"github.com/hamba/avro/v2"

	"github.com/mantodb/manto/internal/cqltype"
)

const (
	// confluentHeader is a zero byte and the id of the writer's schema.
	confluentHeader = 5
	// These bound what the few bytes of one message can claim to hold: values, their nesting, and bytes once decompressed.
	maxAvroItems = 1 << 20
	maxAvroDepth = 100
	maxAvroBytes = 16 << 20
)

var avroLimits = avro.Config{MaxByteSliceSize: maxAvroBytes, MaxSliceAllocSize: maxAvroItems}.Freeze()

func (d *Decoder) decodeConfluent(rows [][][]byte, message []byte) ([][][]byte, error) {
	if len(message) < confluentHeader || message[0] != 0 {
		return nil, errors.New("the message does not start with a zero byte and a schema id")
	}
	written, err := d.options.Registry.schema(binary.BigEndian.Uint32(message[1:]))
	if err != nil {
		return nil, err
	}
	return d.decodeData(rows, written, message[confluentHeader:], 1, &survey{left: maxAvroItems})
}

func readerOf(data []byte) *avro.Reader {
	return avro.NewReader(nil, 0, avro.WithReaderConfig(avroLimits)).Reset(data)
}

// decodeData reads count values, each of them a row.
func (d *Decoder) decodeData(rows [][][]byte, written avro.Schema, data []byte, count int64, s *survey) (_ [][][]byte, err error) {
	s.Reader = readerOf(data)
	for reader := readerOf(data); count > 0 && err == nil; count-- {
		var datum any
		if s.pass(written, 0); s.Error == nil {
			reader.ReadVal(written, &datum)
		}
		if err := cmp.Or(s.Error, reader.Error); err != nil {
			return nil, fmt.Errorf("the message does not match its Avro schema: %w", err)
		}
		rows, err = d.appendDatum(rows, written, datum)
	}
	return rows, err
}

// appendDatum goes by way of JSON, so that both formats match fields and convert values by the same rules.
func (d *Decoder) appendDatum(rows [][][]byte, written avro.Schema, datum any) ([][][]byte, error) {
	document := plain(written, datum)
	if record, ok := document.(map[string]any); ok {
		for name, value := range record {
			// Bytes go into a column of text as they are.
			raw, isBytes := value.(blob)
			if place := d.fieldNamed([]byte(name)); isBytes && place != unknownField && d.fields[place].kind.Kind == cqltype.KindText {
				record[name] = string(raw)
			}
		}
	}
	text, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	return d.decodeJSON(rows, text)
}

type blob []byte

func (b blob) MarshalText() ([]byte, error) { return hex.AppendEncode([]byte("0x"), b), nil }

// plain removes the wrappers of unions from a decoded value, and spells its logical types as their columns read them.
func plain(written avro.Schema, datum any) any {
	entries, _ := datum.(map[string]any)
	switch written := written.(type) {
	case *avro.RefSchema:
		return plain(written.Schema(), datum)
	case *avro.UnionSchema:
		return plainUnion(written, datum)
	case *avro.RecordSchema:
		for _, field := range written.Fields() {
			entries[field.Name()] = plain(field.Type(), entries[field.Name()])
		}
	case *avro.MapSchema:
		for key, value := range entries {
			entries[key] = plain(written.Values(), value)
		}
	case *avro.ArraySchema:
		items, _ := datum.([]any)
		list := make([]any, len(items))
		for i, item := range items {
			list[i] = plain(written.Items(), item)
		}
		return list
	default:
		return plainScalar(written, datum)
	}
	return entries
}

func plainUnion(union *avro.UnionSchema, datum any) any {
	wrapper, isWrapped := datum.(map[string]any)
	for _, member := range union.Types() {
		name := string(member.Type())
		if reference, ok := member.(*avro.RefSchema); ok {
			member = reference.Schema()
		}
		if named, ok := member.(avro.NamedSchema); ok {
			name = named.FullName()
		} else if logical := logicalType(member); logical != "" {
			name += "." + string(logical)
		}
		if value, chosen := wrapper[name]; chosen {
			return plain(member, value)
		} else if !isWrapped && datum != nil && union.Nullable() && member.Type() != avro.Null {
			return plain(member, datum)
		}
	}
	return plainScalar(union, datum)
}

func logicalType(written avro.Schema) avro.LogicalType {
	if typed, ok := written.(avro.LogicalTypeSchema); ok && typed.Logical() != nil {
		return typed.Logical().Type()
	}
	return ""
}

func plainScalar(written avro.Schema, datum any) any {
	switch value := datum.(type) {
	case []byte:
		return blob(value)
	case time.Time:
		if logicalType(written) == avro.Date {
			return value.UTC().Format(time.DateOnly)
		}
		return value.UTC()
	case time.Duration:
		return time.Time{}.Add(value).Format("15:04:05.999999")
	case *big.Rat:
		digits, _ := value.FloatPrec()
		return value.FloatString(digits)
	case float32, float64:
		if number := reflect.ValueOf(value).Float(); math.IsNaN(number) || math.IsInf(number, 0) {
			return cqltype.FormatFloat(number, 64)
		}
	}
	if fixed := reflect.ValueOf(datum); fixed.Kind() == reflect.Array {
		raw := make(blob, fixed.Len())
		reflect.Copy(reflect.ValueOf(raw), fixed)
		return raw
	}
	return datum
}
