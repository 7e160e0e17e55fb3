package tablet

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/token"
)

// Every key opens with four bytes that name its space: that of a table's rows, of an index, or one of these.
const (
	// localSpace holds what belongs to a tablet rather than to a token: its id, an area and a suffix follow.
	localSpace = 0
	// expirySpace, added to a table's id, names the index of its rows by expiry.
	expirySpace = 1 << 30
	// sideSpace, added to a table's id, names keys that go on with a token, and so split and move with the rows.
	sideSpace = 2 << 30
)

// area is a part of a tablet's local keys.
type area byte

const (
	areaState area = iota + 1
	areaTables
	// areaDelivery holds outboxes and the positions of deliveries.
	areaDelivery
	// areaUnshared and those above it are the replica's own: they are in no snapshot or checksum.
	areaUnshared area = 0x80
)

func spaceKey(space uint32) []byte { return binary.BigEndian.AppendUint32(nil, space) }

func wholeSpace(space uint32) storage.Span {
	return storage.Span{Start: spaceKey(space), End: spaceKey(space + 1)}
}

// localKey returns the prefix of an area.
func localKey(id ID, a area) []byte {
	return append(binary.BigEndian.AppendUint64(spaceKey(localSpace), uint64(id)), byte(a))
}

// localSpan returns the areas from first up to, but not including, end.
func localSpan(id ID, first, end area) storage.Span {
	return storage.Span{Start: localKey(id, first), End: localKey(id, end)}
}

func wholeLocal(id ID) storage.Region { return storage.Region{Span: localSpan(id, 0, math.MaxUint8)} }

// tokenSpan returns the keys of some tokens, in a space that is ordered by token.
func tokenSpan(space uint32, tokens token.Range) storage.Span {
	after := func(t token.Token) []byte {
		if t == token.Max {
			return spaceKey(space + 1)
		}
		return row.AppendToken(spaceKey(space), t+1)
	}
	return storage.Span{Start: after(tokens.Start), End: after(tokens.End)}
}

// withTag returns a new key: a partition's prefix and a tag.
func withTag(prefix []byte, tag byte) []byte { return append(slices.Clip(prefix), tag) }

func sortRegions(regions []storage.Region) []storage.Region {
	slices.SortFunc(regions, func(a, b storage.Region) int { return bytes.Compare(a.Start, b.Start) })
	return regions
}

// walkRegions calls visit with each key of the regions until it returns false, and reports whether it never did.
func walkRegions(cursor *storage.Cursor, regions []storage.Region, visit func(key, value []byte, owned bool) bool) bool {
	for _, region := range regions {
		for ok := cursor.Seek(region.Span, false); ok; ok = cursor.Next() {
			key, value := cursor.Key(), cursor.Value()
			if !visit(key, value, region.Owns == nil || region.Owns(key, value)) {
				return false
			}
		}
	}
	return true
}
