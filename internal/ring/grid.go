package ring

import (
	"math"
	"math/bits"

	"github.com/mantodb/manto/internal/token"
)

// A grid cuts the ring into a power of two of equal slots. Each slot's last token is a vnode.
type grid int

const (
	minSlots        = 16
	minSlotsPerNode = 6
	// tolerance is how far from an equal share the grid's coarseness alone may put a node.
	tolerance = 0.10
)

// gridFor returns the coarsest grid on which so many nodes can be balanced. Coarse grids make few tablets.
func gridFor(nodes int) grid {
	for slots := minSlots; ; slots *= 2 {
		share := float64(slots) / float64(nodes)
		if share >= minSlotsPerNode && math.Ceil(share) <= share*(1+tolerance) && math.Floor(share) >= share*(1-tolerance) {
			return grid(slots)
		}
	}
}

// span returns the tokens of a slot.
func (g grid) span(slot int) token.Range {
	return token.Range{Start: g.line(slot), End: g.line(slot + 1)}
}

// line returns the token at which the given number of slots end.
func (g grid) line(slots int) token.Token {
	if slots == int(g) {
		return token.Max
	}
	return fromOffset(uint64(slots) << (64 - bits.TrailingZeros(uint(g))))
}

// offset counts the tokens up to t.
func offset(t token.Token) uint64          { return uint64(t) ^ 1<<63 }
func fromOffset(offset uint64) token.Token { return token.Token(offset ^ 1<<63) }

// Fraction returns the part of the ring that a range covers.
func Fraction(r token.Range) float64 {
	if r.IsEmpty() {
		return 0
	}
	return float64(offset(r.End)-offset(r.Start)) / (1 << 64)
}

// SplitPoint returns the token at which to cut a range in two: the line of the coarsest grid that crosses it near its middle.
// The range must hold at least four tokens.
func SplitPoint(r token.Range) token.Token {
	quarter := (offset(r.End) - offset(r.Start)) / 4
	low, high := offset(r.Start)+quarter, offset(r.End)-quarter
	return fromOffset(high &^ (1<<(bits.Len64(low^high)-1) - 1))
}
