package cqltype

import (
	"unicode/utf8"

	"github.com/mantodb/manto/internal/cqlerr"
)

// wrongSize holds the complaint about a value of the wrong size, for each type of fixed size.
var wrongSize = [...]string{
	KindBigint:    "Expected 8 or 0 byte long (%d)",
	KindBoolean:   "Expected 1 or 0 byte value (%d)",
	KindCounter:   "Expected 8 or 0 byte long (%d)",
	KindDate:      "Expected 4 byte long for date (%d)",
	KindDouble:    "Expected 8 or 0 byte value for a double (%d)",
	KindFloat:     "Expected 4 or 0 byte value for a float (%d)",
	KindInt:       "Expected 4 or 0 byte int (%d)",
	KindSmallint:  "Expected 2 bytes for a smallint (%d)",
	KindTime:      "Expected 8 byte long for time (%d)",
	KindTimestamp: "Expected 8 or 0 byte long for date (%d)",
	KindTimeUUID:  "UUID should be 16 or 0 bytes (%d)",
	KindTinyint:   "Expected 1 byte for a tinyint (%d)",
	KindUUID:      "UUID should be 16 or 0 bytes (%d)",
}

// ErrNullElement refuses a collection that holds null.
var ErrNullElement = cqlerr.Invalidf("Null value read when not allowed: null is not supported inside collections")

// AllowsEmpty reports whether a value of no bytes is valid.
func (t *Type) AllowsEmpty() bool {
	switch t.Kind {
	case KindTinyint, KindSmallint, KindDate, KindTime, KindDuration, KindList, KindSet, KindMap, KindVector:
		return false
	}
	return true
}

// Validate checks that value is null or a value of the type. All else in this package takes valid values.
func (t *Type) Validate(value []byte) error {
	if size := kinds[t.Kind].size; size == len(value) && size > 0 && t.Kind != KindTimeUUID {
		return nil
	}
	if value == nil || len(value) == 0 && t.AllowsEmpty() {
		return nil
	}
	if t.IsScalar() {
		return t.validateScalar(value)
	}
	return t.validateParts(value)
}

func (t *Type) validateScalar(value []byte) error {
	if size := t.FixedSize(); size > 0 && size != len(value) {
		return cqlerr.Invalidf(wrongSize[t.Kind], len(value))
	}
	switch t.Kind {
	case KindText:
		if !utf8.Valid(value) {
			return cqlerr.Invalidf("String didn't validate.")
		}
	case KindASCII:
		for _, b := range value {
			if b >= utf8.RuneSelf {
				return cqlerr.Invalidf("Invalid byte for ascii: %d", int8(b))
			}
		}
	case KindTimeUUID:
		if uuidVersion(value) != 1 {
			return cqlerr.Invalidf("Invalid version for TimeUUID type: %#x", uuidVersion(value))
		}
	case KindDecimal:
		if len(value) <= 4 {
			return cqlerr.Invalidf("Expected 0 or at least 4 bytes (%d)", len(value))
		}
	case KindInet:
		if len(value) != 4 && len(value) != 16 {
			return cqlerr.Invalidf("Expected 4 or 16 byte inetaddress; got %.64x", value)
		}
	case KindDuration:
		_, err := readDuration(value)
		return err
	}
	return nil
}

func (t *Type) validateParts(value []byte) error {
	if len(value) == 0 && t.Kind == KindVector {
		return cqlerr.Invalidf("Invalid empty vector value")
	}
	if t.IsCollection() && len(value) >= 4 && value[0] >= 0x80 {
		return cqlerr.Invalidf("The data cannot be deserialized as a %s", t.Kind)
	}
	reader := t.readParts(value)
	reader.truncated = reader.truncated || len(value) == 0
	for part, ok := reader.next(); ok; part, ok = reader.next() {
		if part == nil && !t.hasFields() {
			return ErrNullElement
		}
		i := reader.index - 1
		if err := t.PartType(i).Validate(part); err != nil && t.Kind == KindUser {
			return cqlerr.Invalidf("Failure validating the %dth field %s; %v", i, t.Fields[i], err)
		} else if err != nil {
			return err
		}
	}
	return reader.finish()
}

// Normalize validates a client's value and puts the sets and maps in it in order, which Compare and AppendKey rely on.
// It returns value itself if they already are. A vector stays as it was sent, as in Cassandra.
func (t *Type) Normalize(value []byte) ([]byte, error) {
	if err := t.Validate(value); err != nil || t.IsScalar() {
		return value, err
	}
	return t.sorted(value), nil
}

func (t *Type) sorted(value []byte) []byte {
	if t.isSorted(value) {
		return value
	}
	var parts [][]byte
	for part := range t.Elements(value) {
		parts = append(parts, t.PartType(len(parts)).sorted(part))
	}
	return t.Pack(nil, t.Sort(parts))
}

func (t *Type) isSorted(value []byte) bool {
	if t.IsScalar() || len(value) == 0 || t.Kind == KindVector {
		return true
	}
	var previousKey []byte
	reader := t.readParts(value)
	for part, ok := reader.next(); ok; part, ok = reader.next() {
		i := reader.index - 1
		if !t.PartType(i).isSorted(part) {
			return false
		}
		if t.Kind == KindSet || t.Kind == KindMap && i%2 == 0 {
			if t.Elems[0].Compare(previousKey, part) >= 0 {
				return false
			}
			previousKey = part
		}
	}
	return true
}
