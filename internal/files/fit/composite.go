package fit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mantodb/manto/internal/cqltype"
)

// appendComposite reads a collection, tuple, vector or user type from JSON.
func (p *Parser) appendComposite(dst []byte, t *cqltype.Type, text string) ([]byte, error) {
	if text == "null" || !json.Valid([]byte(text)) {
		return dst, fmt.Errorf("it is not JSON for type %s", t)
	}
	parts, err := p.parts(t, gjson.Parse(text))
	hasNull := slices.ContainsFunc(parts, func(part []byte) bool { return part == nil })
	switch {
	case err != nil:
		return dst, err
	case t.Kind == cqltype.KindTuple && len(parts) != len(t.Elems), t.Kind == cqltype.KindVector && len(parts) != t.Dimension:
		return dst, fmt.Errorf("it has the wrong number of elements for type %s", t)
	case t.Kind != cqltype.KindTuple && t.Kind != cqltype.KindUser && hasNull:
		return dst, fmt.Errorf("a %s cannot hold null", t.Kind)
	}
	packed := t.Pack(dst, t.Sort(parts))
	return packed, t.Validate(packed[len(dst):])
}

func (p *Parser) parts(t *cqltype.Type, document gjson.Result) (parts [][]byte, err error) {
	wantsObject := t.Kind == cqltype.KindMap || t.Kind == cqltype.KindUser
	// Parquet has only structs for tuples.
	if wantsObject && !document.IsObject() || !wantsObject && !document.IsArray() && (t.Kind != cqltype.KindTuple || !document.IsObject()) {
		return nil, notA(t)
	}
	if t.Kind == cqltype.KindUser {
		parts = make([][]byte, len(t.Elems))
	}
	add := func(element gjson.Result) {
		part, partErr := p.part(t.PartType(len(parts)), element)
		parts, err = append(parts, part), errors.Join(err, partErr)
	}
	document.ForEach(func(key, element gjson.Result) bool {
		if t.Kind == cqltype.KindMap {
			add(key)
		}
		if t.Kind != cqltype.KindUser {
			add(element)
		} else if field := Match(t.Fields, key.Str); field >= 0 {
			parts[field], err = p.part(t.Elems[field], element)
		} else {
			err = fmt.Errorf("type %s has no field %.64q", t, key.Str)
		}
		return err == nil
	})
	return parts, err
}

func (p *Parser) part(t *cqltype.Type, element gjson.Result) (part []byte, err error) {
	switch element.Type {
	case gjson.Null:
		return nil, nil
	case gjson.String:
		part, err = p.AppendExact([]byte{}, t, element.Str)
	default:
		part, err = p.AppendExact([]byte{}, t, element.Raw)
	}
	if errors.Is(err, ErrMissing) {
		return nil, nil
	}
	return part, err
}
