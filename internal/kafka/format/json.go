package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/mantodb/manto/internal/cqltype"
)

// decodeJSON takes objects one after another, or in an array.
func (d *Decoder) decodeJSON(rows [][][]byte, message []byte) ([][][]byte, error) {
	for d.scanner.InitBytes(message); d.scanner.Next(); {
		documents := []*fastjson.Value{d.scanner.Value()}
		if documents[0].Type() == fastjson.TypeArray {
			documents = documents[0].GetArray()
		}
		for _, document := range documents {
			values, err := d.object(document)
			if err != nil {
				return nil, err
			}
			rows = append(rows, values)
		}
	}
	if err := d.scanner.Error(); err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	return rows, nil
}

func (d *Decoder) object(document *fastjson.Value) ([][]byte, error) {
	object, err := document.Object()
	if err != nil {
		return nil, fmt.Errorf("a row must be a JSON object, not a %s", document.Type())
	}
	values := d.Blank()
	object.Visit(func(name []byte, value *fastjson.Value) {
		if place := d.fieldNamed(name); place != unknownField && err == nil && value.Type() != fastjson.TypeNull {
			f := &d.fields[place]
			if values[place], err = d.fromJSON(f, f.kind, value); err != nil {
				err = f.blame(err)
			}
		}
	})
	return values, err
}

func (d *Decoder) fromJSON(f *field, t *cqltype.Type, value *fastjson.Value) ([]byte, error) {
	switch kind := value.Type(); {
	case kind == fastjson.TypeNull:
		return nil, nil
	case !t.IsScalar():
		return d.composite(f, t, value)
	case kind == fastjson.TypeString:
		return d.scalar(f, t, value.GetStringBytes())
	}
	// A number is converted from its digits, so none is lost. A text column takes any value as it was written.
	d.text = value.MarshalTo(d.text[:0])
	return d.scalar(f, t, d.text)
}

func (d *Decoder) composite(f *field, t *cqltype.Type, value *fastjson.Value) (packed []byte, err error) {
	var parts [][]byte
	add := func(part []byte, partErr error) { parts, err = append(parts, part), errors.Join(err, partErr) }
	switch kind := value.Type(); {
	case kind == fastjson.TypeObject && t.Kind == cqltype.KindMap:
		value.GetObject().Visit(func(key []byte, element *fastjson.Value) {
			if err == nil {
				add(d.scalar(f, t.Elems[0], key))
				add(d.fromJSON(f, t.Elems[1], element))
			}
		})
	case kind == fastjson.TypeObject && t.Kind == cqltype.KindUser:
		parts = make([][]byte, len(t.Fields))
		value.GetObject().Visit(func(key []byte, element *fastjson.Value) {
			if at := slices.IndexFunc(t.Fields, func(name string) bool { return strings.EqualFold(name, string(key)) }); at >= 0 && err == nil {
				parts[at], err = d.fromJSON(f, t.Elems[at], element)
			}
		})
	case kind == fastjson.TypeArray && t.Kind != cqltype.KindMap && fitsLength(t, len(value.GetArray())):
		for i, elements := 0, value.GetArray(); i < len(elements) && err == nil; i++ {
			add(d.fromJSON(f, t.PartType(i), elements[i]))
		}
	default:
		return nil, fmt.Errorf("this JSON %s does not fit %s", kind, t)
	}
	if err != nil {
		return nil, err
	}
	if t.Kind != cqltype.KindUser && t.Kind != cqltype.KindTuple && slices.ContainsFunc(parts, func(part []byte) bool { return part == nil }) {
		return nil, fmt.Errorf("%s cannot hold null", t)
	}
	packed = t.Pack(nil, t.Sort(parts))
	return packed, t.Validate(packed)
}

func fitsLength(t *cqltype.Type, length int) bool {
	return t.IsCollection() || t.Kind == cqltype.KindVector && length == t.Dimension || t.Kind != cqltype.KindVector && length == len(t.Elems)
}
