package cqltype

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
)

// AppendJSON appends a valid value as toJson writes it.
func (t *Type) AppendJSON(dst, value []byte) []byte {
	switch {
	case value == nil:
		return append(dst, "null"...)
	case !t.IsScalar():
		return t.appendPartsJSON(dst, value)
	case t.IsString():
		return AppendJSONString(dst, string(value))
	case len(value) == 0:
	case t.Kind == KindTimestamp:
		return AppendJSONString(dst, formatTimestamp(DecodeTimestamp(value), " "))
	case t.Kind == KindFloat || t.Kind == KindDouble:
		if f := DecodeFloat(value); math.IsNaN(f) || math.IsInf(f, 0) {
			return append(dst, "null"...)
		}
		fallthrough
	case t.IsNumeric() || t.Kind == KindBoolean:
		return append(dst, t.Format(value)...)
	}
	return AppendJSONString(dst, t.Format(value))
}

func (t *Type) appendPartsJSON(dst, value []byte) []byte {
	brackets := "[]"
	if t.Kind == KindMap || t.Kind == KindUser {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	i := 0
	for part := range t.Elements(value) {
		dst = append(dst, t.separatorBefore(i)...)
		if t.Kind == KindUser {
			dst = append(AppendJSONName(dst, t.Fields[i]), ": "...)
		}
		start := len(dst)
		dst = t.PartType(i).AppendJSON(dst, part)
		if t.Kind == KindMap && i%2 == 0 && dst[start] != '"' {
			dst = AppendJSONString(dst[:start], string(dst[start:]))
		}
		i++
	}
	return append(dst, brackets[1])
}

// AppendJSONName appends the key for a column or field. A name with capitals keeps its CQL quotes inside the string.
func AppendJSONName(dst []byte, name string) []byte {
	if name != strings.ToLower(name) {
		name = `"` + name + `"`
	}
	return AppendJSONString(dst, name)
}

// AppendJSONString appends a JSON string, escaping only what must be, as Cassandra does.
func AppendJSONString(dst []byte, text string) []byte {
	const escaped, letters = "\"\\\b\t\n\f\r", `"\btnfr`
	dst = append(dst, '"')
	for i := range len(text) {
		if c := text[i]; c >= ' ' && c != '"' && c != '\\' {
			dst = append(dst, c)
		} else if at := strings.IndexByte(escaped, c); at >= 0 {
			dst = append(dst, '\\', letters[at])
		} else {
			dst = fmt.Appendf(dst, `\u%04X`, c)
		}
	}
	return append(dst, '"')
}

// DecodeJSON reads the JSON document that opens text, and like Cassandra ignores the rest.
// Numbers stay json.Number, so that none loses digits.
func DecodeJSON(text []byte) (document any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err = decoder.Decode(&document); err != nil {
		return nil, cqlerr.Invalidf("Error decoding JSON string: %v", err)
	}
	return document, nil
}

// FoldJSONNames reads an object's keys as CQL names: in lower case, unless they are in double quotes.
func FoldJSONNames(object map[string]any) map[string]any {
	folded := make(map[string]any, len(object))
	// Of two spellings of a name, Cassandra takes the one that it has to fold, and those sort first.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(object))) {
		if len(name) >= 2 && name[0] == '"' && name[len(name)-1] == '"' {
			folded[name[1:len(name)-1]] = object[name]
		} else {
			folded[strings.ToLower(name)] = object[name]
		}
	}
	return folded
}

// FromJSON reads a value from a JSON document.
func (t *Type) FromJSON(text []byte) ([]byte, error) {
	document, err := DecodeJSON(text)
	if err != nil {
		return nil, err
	}
	return t.FromJSONValue(document)
}

// expectedJSON says what each kind must be in JSON.
var expectedJSON = [...]string{
	KindASCII:     "an ascii string",
	KindBigint:    "a bigint value",
	KindBoolean:   "a boolean value",
	KindCounter:   "a bigint value",
	KindDate:      "a string representation of a date value",
	KindDouble:    "a double value",
	KindDuration:  "a string representation of a duration",
	KindFloat:     "a float value",
	KindInet:      "a string representation of an inet value",
	KindInt:       "an int value",
	KindSmallint:  "a short value",
	KindText:      "a UTF-8 string",
	KindTime:      "a string representation of a time value",
	KindTimestamp: "a long or a datestring representation of a timestamp value",
	KindTimeUUID:  "a string representation of a timeuuid",
	KindTinyint:   "a byte value",
	KindUUID:      "a string representation of a uuid",
	KindList:      "a list",
	KindSet:       "a list (representing a set)",
	KindMap:       "a map",
	KindTuple:     "a list representation of a tuple",
	KindUser:      "a map",
	KindVector:    "a list",
}

// FromJSONValue converts what DecodeJSON returned, or a part of it. Any type may be given as a string.
func (t *Type) FromJSONValue(document any) ([]byte, error) {
	if document == nil {
		return nil, nil
	}
	if t.IsScalar() {
		return t.scalarFromJSON(document)
	}
	if text, ok := document.(string); ok {
		var err error
		if document, err = DecodeJSON([]byte(text)); err != nil {
			return nil, err
		}
	}
	documents, err := t.partsOfJSON(document)
	if err != nil {
		return nil, err
	}
	parts := make([][]byte, len(documents))
	for i, part := range documents {
		if part == nil && t.Kind == KindMap {
			return nil, cqlerr.Invalidf("Invalid null value in map")
		} else if part == nil && !t.hasFields() {
			return nil, cqlerr.Invalidf("Invalid null element in %s", strings.Replace(t.Kind.String(), "vector", "list", 1))
		}
		if parts[i], err = t.PartType(i).FromJSONValue(part); err != nil {
			return nil, err
		}
	}
	value := t.Pack(nil, t.Sort(parts))
	return value, t.Validate(value)
}

func (t *Type) scalarFromJSON(document any) ([]byte, error) {
	text, isString := document.(string)
	numeral, isNumber := document.(json.Number)
	switch t.Kind {
	case KindBlob:
		if digits, hasPrefix := strings.CutPrefix(text, "0x"); hasPrefix {
			value, err := parseBlob(digits)
			if err != nil {
				return nil, cqlerr.Invalidf("Value '%s' is not a valid blob representation: %v", abridge(text), err)
			}
			return value, nil
		} else if isString {
			return nil, unparsable("Value '%[1]s' is not a valid blob representation: String representation of blob is "+
				"missing 0x prefix: %[1]s", text)
		}
		return nil, unparsable("Value '%s' is not a valid blob representation", showJSON(document))
	case KindDecimal, KindVarint:
		value, err := t.Parse(fmt.Sprint(document))
		if err != nil || len(value) == 0 && t.Kind == KindVarint {
			return nil, unparsable("Value '%s' is not a valid representation of a "+t.String()+" value", showJSON(document))
		}
		return value, nil
	case KindBoolean:
		if truth, ok := document.(bool); ok || isString && text == "" {
			return EncodeBool(truth), nil
		}
	case KindTinyint, KindSmallint, KindFloat, KindDouble:
		if isNumber {
			return t.Parse(string(numeral))
		}
	case KindInt, KindBigint, KindCounter, KindTimestamp:
		if value, err := t.Parse(string(numeral)); isNumber && err == nil {
			return value, nil
		}
	}
	if isString {
		return t.Parse(text)
	}
	return nil, t.unexpectedJSON(document)
}

// unexpectedJSON names what it got by Java's class for it, which is part of the phrase that clients match.
func (t *Type) unexpectedJSON(document any) error {
	class := "String"
	switch document := document.(type) {
	case nil:
		class = "null"
	case bool:
		class = "Boolean"
	case []any:
		class = "ArrayList"
	case map[string]any:
		class = "LinkedHashMap"
	case json.Number:
		switch n, err := document.Int64(); {
		case !isInteger(string(document)):
			class = "Double"
		case err != nil:
			class = "BigInteger"
		case n != int64(int32(n)):
			class = "Long"
		default:
			class = "Integer"
		}
	}
	return cqlerr.Invalidf("Expected %s, but got a %s: %s", expectedJSON[t.Kind], class, showJSON(document))
}

// showJSON prints the start of a document as Java prints its lists and maps.
func showJSON(document any) string {
	var parts []string
	switch document := document.(type) {
	case nil:
		return "null"
	case []any:
		for _, element := range document[:min(len(document), maxQuoted)] {
			parts = append(parts, showJSON(element))
		}
		return abridge("[" + strings.Join(parts, ", ") + "]")
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(document)) {
			parts = append(parts, key+"="+showJSON(document[key]))
		}
		return abridge("{" + strings.Join(parts, ", ") + "}")
	case json.Number:
		if f, err := document.Float64(); err == nil && !isInteger(string(document)) {
			return FormatFloat(f, 64)
		}
	}
	return abridge(fmt.Sprint(document))
}

func (t *Type) partsOfJSON(document any) ([]any, error) {
	object, isObject := document.(map[string]any)
	array, isArray := document.([]any)
	switch {
	case t.Kind == KindMap && isObject:
		for _, key := range slices.Sorted(maps.Keys(object)) {
			array = append(array, key, object[key])
		}
	case t.Kind == KindUser && isObject:
		array = make([]any, len(t.Fields))
		for name, field := range FoldJSONNames(object) {
			if t.FieldIndex(name) < 0 {
				return nil, cqlerr.Invalidf("Unknown field '%s' in value of user defined type %s", abridge(name), t.Name)
			}
			array[t.FieldIndex(name)] = field
		}
	case !isArray || t.Kind == KindMap || t.Kind == KindUser:
		return nil, t.unexpectedJSON(document)
	case t.Kind == KindTuple && len(array) > len(t.Elems):
		return nil, cqlerr.Invalidf("Tuple contains extra items (expected %d): %s", len(t.Elems), showJSON(array))
	case t.Kind == KindTuple && len(array) < len(t.Elems):
		return nil, cqlerr.Invalidf("Tuple is missing items (expected %d): %s", len(t.Elems), showJSON(array))
	case t.Kind == KindVector && len(array) != t.Dimension:
		return nil, cqlerr.Invalidf("List had incorrect size: expected %d but given %d; %s", t.Dimension, len(array), showJSON(array))
	}
	return array, nil
}
