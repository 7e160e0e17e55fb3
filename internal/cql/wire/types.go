package wire

import (
	"slices"

	"github.com/mantodb/manto/internal/cqltype"
)

const (
	// customType is followed by the name of the Java class that implements the type in Cassandra.
	customType = 0
	// maxTypeDepth bounds recursion on a hostile reply.
	maxTypeDepth = 256
)

// kinds is indexed by the protocol's type ids.
var kinds = [...]cqltype.Kind{
	0x01: cqltype.KindASCII, 0x02: cqltype.KindBigint, 0x03: cqltype.KindBlob, 0x04: cqltype.KindBoolean,
	0x05: cqltype.KindCounter, 0x06: cqltype.KindDecimal, 0x07: cqltype.KindDouble, 0x08: cqltype.KindFloat,
	0x09: cqltype.KindInt, 0x0B: cqltype.KindTimestamp, 0x0C: cqltype.KindUUID, 0x0D: cqltype.KindText,
	0x0E: cqltype.KindVarint, 0x0F: cqltype.KindTimeUUID, 0x10: cqltype.KindInet, 0x11: cqltype.KindDate,
	0x12: cqltype.KindTime, 0x13: cqltype.KindSmallint, 0x14: cqltype.KindTinyint, 0x15: cqltype.KindDuration,
	0x20: cqltype.KindList, 0x21: cqltype.KindMap, 0x22: cqltype.KindSet, 0x30: cqltype.KindUser, 0x31: cqltype.KindTuple,
}

func appendType(dst []byte, version Version, t *cqltype.Type) []byte {
	if t.Kind == cqltype.KindVector || t.Kind == cqltype.KindDuration && version < V5 {
		return AppendString(appendShort(dst, customType), t.JavaName())
	}
	dst = appendShort(dst, slices.Index(kinds[:], t.Kind))
	switch t.Kind {
	case cqltype.KindUser:
		dst = appendShort(AppendString(AppendString(dst, t.Keyspace), t.Name), len(t.Elems))
	case cqltype.KindTuple:
		dst = appendShort(dst, len(t.Elems))
	}
	for i, elem := range t.Elems {
		if t.Kind == cqltype.KindUser {
			dst = AppendString(dst, t.Fields[i])
		}
		dst = appendType(dst, version, elem)
	}
	return dst
}

// decodeType cannot tell what is frozen, for the protocol does not say. A class that it does not know reads as blob.
func decodeType(d *Decoder, depth int) *cqltype.Type {
	id := int(d.short())
	if id == customType {
		if t := parseClass(d.string(), depth); t != nil {
			return t
		}
		return cqltype.Blob
	}
	if id >= len(kinds) || kinds[id] == 0 || depth > maxTypeDepth {
		d.fail("Unknown type id %d, or types nested too deeply", id)
		return cqltype.Blob
	}
	t, count := &cqltype.Type{Kind: kinds[id]}, 0
	switch t.Kind {
	case cqltype.KindList, cqltype.KindSet:
		count = 1
	case cqltype.KindMap:
		count = 2
	case cqltype.KindUser:
		t.Keyspace, t.Name, count = d.string(), d.string(), int(d.short())
	case cqltype.KindTuple:
		count = int(d.short())
	}
	for i := 0; i < count && d.err == nil; i++ {
		if t.Kind == cqltype.KindUser {
			t.Fields = append(t.Fields, d.string())
		}
		t.Elems = append(t.Elems, decodeType(d, depth+1))
	}
	return t
}
