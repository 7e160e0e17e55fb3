// Package token maps partition keys to positions on the ring, exactly as Cassandra's Murmur3Partitioner does.
package token

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Token is a position on the ring. No key has the token Min.
type Token int64

// The ends of the ring.
const (
	Min Token = math.MinInt64
	Max Token = math.MaxInt64
)

// Range holds the tokens above Start, up to and including End. It never wraps around the ring.
type Range struct {
	Start Token `json:"start"`
	End   Token `json:"end"`
}

// All is the whole ring.
var All = Range{Min, Max}

// Contains reports whether t is in the range.
func (r Range) Contains(t Token) bool { return r.Start < t && t <= r.End }

// IsEmpty reports whether the range holds no token.
func (r Range) IsEmpty() bool { return r.Start >= r.End }

// Intersect returns the tokens that are in both ranges.
func (r Range) Intersect(other Range) Range {
	return Range{max(r.Start, other.Start), min(r.End, other.End)}
}

const (
	murmurC1 = 0x87c37b91114253d5
	murmurC2 = 0x4cf5ad432745937f
)

// Of returns the token of a serialized partition key: the first half of its 128-bit MurmurHash3.
// Cassandra sign-extends the bytes of the last block, so a stock library would disagree with the drivers.
func Of(key []byte) Token {
	var h1, h2 uint64
	length := uint64(len(key))
	for ; len(key) >= 16; key = key[16:] {
		h1 = (bits.RotateLeft64(h1^mixLow(binary.LittleEndian.Uint64(key)), 27)+h2)*5 + 0x52dce729
		h2 = (bits.RotateLeft64(h2^mixHigh(binary.LittleEndian.Uint64(key[8:])), 31)+h1)*5 + 0x38495ab5
	}
	var tail [2]uint64
	for i, b := range key {
		tail[i/8] ^= uint64(int8(b)) << (8 * (i % 8))
	}
	h1 ^= mixLow(tail[0]) ^ length
	h2 ^= mixHigh(tail[1]) ^ length
	h1 += h2
	h2 += h1
	if t := Token(avalanche(h1) + avalanche(h2)); t != Min {
		return t
	}
	return Max
}

func mixLow(k uint64) uint64  { return bits.RotateLeft64(k*murmurC1, 31) * murmurC2 }
func mixHigh(k uint64) uint64 { return bits.RotateLeft64(k*murmurC2, 33) * murmurC1 }

func avalanche(h uint64) uint64 {
	h = (h ^ h>>33) * 0xff51afd7ed558ccd
	h = (h ^ h>>33) * 0xc4ceb9fe1a85ec53
	return h ^ h>>33
}
