package cqltype

import (
	"bytes"
	"cmp"
)

// Compare orders two valid values as Cassandra does. Null comes first, then the empty value.
func (t *Type) Compare(a, b []byte) int {
	if len(a) == 0 || len(b) == 0 {
		return cmp.Compare(presence(a), presence(b))
	}
	switch t.Kind {
	case KindTinyint, KindSmallint, KindInt, KindBigint, KindCounter, KindTimestamp:
		return cmp.Compare(DecodeInt(a), DecodeInt(b))
	case KindBoolean, KindFloat, KindDouble, KindUUID, KindTimeUUID:
		var left, right [16]byte
		return bytes.Compare(t.appendFixedKey(left[:0], a), t.appendFixedKey(right[:0], b))
	case KindVarint:
		return compareVarints(trimVarint(a), trimVarint(b))
	case KindDecimal:
		if bytes.Equal(a[:4], b[:4]) {
			return compareVarints(trimVarint(a[4:]), trimVarint(b[4:]))
		}
		return DecodeDecimal(a).Cmp(DecodeDecimal(b))
	}
	if t.IsScalar() {
		return bytes.Compare(a, b)
	}
	return t.compareParts(a, b)
}

func (t *Type) compareParts(a, b []byte) int {
	left, right := t.readParts(a), t.readParts(b)
	for i := range min(left.size, right.size) {
		x, _ := left.next()
		y, _ := right.next()
		if order := t.PartType(i).Compare(x, y); order != 0 {
			return order
		}
	}
	return cmp.Compare(left.size, right.size)
}

func compareVarints(a, b []byte) int {
	return cmp.Or(cmp.Compare(signedLength(a), signedLength(b)), bytes.Compare(a, b))
}

func signedLength(varint []byte) int {
	if varint[0] >= 0x80 {
		return -len(varint)
	}
	return len(varint)
}
