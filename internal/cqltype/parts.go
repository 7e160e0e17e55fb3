package cqltype

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/mantodb/manto/internal/cqlerr"
)

// The parts of a value are the elements of a list, set or vector, the keys and values of a map in turn, or the fields of a
// tuple or user type.

// PartType returns the type of a value's i-th part.
func (t *Type) PartType(i int) *Type { return t.Elems[i%len(t.Elems)] }

func (t *Type) hasFields() bool { return t.Kind == KindTuple || t.Kind == KindUser }

// packedSize is the size of a value inside a vector, or 0 if it needs a length. Some types of fixed size do.
func (t *Type) packedSize() int {
	switch t.Kind {
	case KindTinyint, KindSmallint, KindDate, KindTime, KindCounter:
		return 0
	case KindVector:
		return t.Dimension * t.Elems[0].packedSize()
	}
	return t.FixedSize()
}

// partReader walks over the parts of a value without allocating.
type partReader struct {
	of          *Type
	rest        []byte
	index, size int
	truncated   bool
	// lacksSize is set if the value ends within the size of a part.
	lacksSize bool
}

func (t *Type) readParts(value []byte) partReader {
	reader := partReader{of: t, rest: value}
	switch {
	case t.hasFields():
		reader.size = len(t.Elems)
	case len(value) == 0:
	case t.Kind == KindVector:
		reader.size = t.Dimension
	case len(value) < 4:
		reader.truncated = true
	default:
		reader.size, reader.rest = int(binary.BigEndian.Uint32(value))*len(t.Elems), value[4:]
	}
	return reader
}

// next returns the next part. Fields that a value leaves off its end are null.
func (r *partReader) next() (part []byte, ok bool) {
	if r.index == r.size || r.truncated {
		return nil, false
	}
	var size int64
	switch {
	case r.of.Kind == KindVector:
		if size = int64(r.of.Elems[0].packedSize()); size == 0 {
			var length uint64
			length, r.rest, ok = readUnsignedVint(r.rest)
			size, r.truncated = int64(min(length, 1<<32)), !ok
		}
	case len(r.rest) >= 4:
		size, r.rest = int64(int32(binary.BigEndian.Uint32(r.rest))), r.rest[4:]
	case len(r.rest) == 0 && r.of.hasFields():
		size = -1
	default:
		r.truncated, r.lacksSize = true, true
	}
	if r.truncated = r.truncated || size > int64(len(r.rest)); r.truncated {
		return nil, false
	}
	r.index++
	if size >= 0 {
		part, r.rest = r.rest[:size:size], r.rest[size:]
	}
	return part, true
}

// finish says what was wrong with the value's framing, once next has reported the end.
func (r *partReader) finish() error {
	t, lacking := r.of, ""
	if r.lacksSize {
		lacking = "size of "
	}
	switch {
	case !r.truncated && len(r.rest) == 0:
		return nil
	case r.truncated && t.Kind == KindTuple:
		return cqlerr.Invalidf("Not enough bytes to read %s%dth component", lacking, r.index)
	case r.truncated && t.Kind == KindUser:
		return cqlerr.Invalidf("Not enough bytes to read %s%dth field %s", lacking, r.index, t.Fields[r.index])
	case r.truncated && t.Kind == KindVector:
		return cqlerr.Invalidf("Not enough bytes to read a %s", t)
	case r.truncated:
		return cqlerr.Invalidf("Not enough bytes to read a %s", t.Kind)
	case t.Kind == KindTuple:
		return cqlerr.Invalidf("Invalid remaining data after end of tuple value")
	case t.Kind == KindUser:
		return cqlerr.Invalidf("Invalid remaining data after end of UDT value")
	case t.Kind == KindVector:
		return cqlerr.Invalidf("Unexpected %d extraneous bytes after %s value", len(r.rest), t)
	}
	return cqlerr.Invalidf("Unexpected extraneous bytes after %s value", t.Kind)
}

// Split appends the parts of a value to dst. They point into value.
func (t *Type) Split(dst [][]byte, value []byte) ([][]byte, error) {
	reader := t.readParts(value)
	for part, ok := reader.next(); ok; part, ok = reader.next() {
		dst = append(dst, part)
	}
	return dst, reader.finish()
}

// Elements yields the parts of a valid value.
func (t *Type) Elements(value []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		reader := t.readParts(value)
		for part, ok := reader.next(); ok && yield(part); {
			part, ok = reader.next()
		}
	}
}

// Entries yields the keys and values of a valid map.
func (t *Type) Entries(value []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		reader := t.readParts(value)
		for {
			key, _ := reader.next()
			if element, ok := reader.next(); !ok || !yield(key, element) {
				return
			}
		}
	}
}

// Len returns the number of elements, entries or fields in a valid value.
func (t *Type) Len(value []byte) int {
	size := t.readParts(value).size
	if t.Kind == KindMap {
		return size / 2
	}
	return size
}

// AppendElement appends a part of a collection, tuple or user type: its length, or -1 for null, and its bytes.
func AppendElement(dst, value []byte) []byte {
	if value == nil {
		return append(dst, 0xff, 0xff, 0xff, 0xff)
	}
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(value))), value...)
}

// Pack appends the value that has the given parts, in the order given.
func (t *Type) Pack(dst []byte, parts [][]byte) []byte {
	if dst == nil {
		dst = []byte{}
	}
	if t.IsCollection() {
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(parts)/len(t.Elems)))
	}
	for _, part := range parts {
		switch {
		case t.Kind != KindVector:
			dst = AppendElement(dst, part)
		case t.Elems[0].packedSize() == 0:
			dst = append(appendUnsignedVint(dst, uint64(len(part))), part...)
		default:
			dst = append(dst, part...)
		}
	}
	return dst
}

// Sort puts the parts of a set or map in order, in place. Of equal elements the first is kept,
// and of equal keys the last. Other types are left alone.
func (t *Type) Sort(parts [][]byte) [][]byte {
	if t.Kind != KindSet && t.Kind != KindMap {
		return parts
	}
	entries := slices.Collect(slices.Chunk(slices.Clone(parts), len(t.Elems)))
	byKey := func(a, b [][]byte) int { return t.Elems[0].Compare(a[0], b[0]) }
	slices.SortStableFunc(entries, byKey)
	parts = parts[:0]
	for i, entry := range entries {
		rival := i + 1
		if t.Kind == KindSet {
			rival = i - 1
		}
		if rival < 0 || rival == len(entries) || byKey(entry, entries[rival]) != 0 {
			parts = append(parts, entry...)
		}
	}
	return parts
}
