package columns

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/token"
)

// Ranges is a set of tokens: ranges in order, none empty and no two touching.
type Ranges []token.Range

// Union returns the tokens that are in any of the ranges.
func Union(ranges ...token.Range) (merged Ranges) {
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b token.Range) int { return cmp.Compare(a.Start, b.Start) }) {
		if last := len(merged) - 1; last >= 0 && r.Start <= merged[last].End {
			merged[last].End = max(merged[last].End, r.End)
		} else if !r.IsEmpty() {
			merged = append(merged, r)
		}
	}
	return merged
}

func (rs Ranges) complement() (gaps Ranges) {
	start := token.Min
	for _, r := range rs {
		gaps, start = append(gaps, token.Range{Start: start, End: r.Start}), r.End
	}
	return Union(append(gaps, token.Range{Start: start, End: token.Max})...)
}

func (rs Ranges) without(other Ranges) Ranges {
	return Union(slices.Concat(rs.complement(), other)...).complement()
}

// Intersect returns the tokens that are in both.
func (rs Ranges) Intersect(other Ranges) Ranges { return rs.without(other.complement()) }

// Fraction returns the share of the ring that the ranges make up.
func (rs Ranges) Fraction() (fraction float64) {
	for _, r := range rs {
		fraction += float64(uint64(r.End-r.Start)) / (1 << 64)
	}
	return fraction
}

func (rs Ranges) covers(other Ranges) bool { return len(other.without(rs)) == 0 }

func (rs Ranges) contains(t token.Token) bool {
	i := sort.Search(len(rs), func(i int) bool { return t <= rs[i].End })
	return i < len(rs) && rs[i].Contains(t)
}

// deletions returns the statements that remove these tokens' rows from a copy.
func (rs Ranges) deletions(table string) string {
	var sql strings.Builder
	for _, r := range rs {
		fmt.Fprintf(&sql, "DELETE FROM %s WHERE %s > %d AND %[2]s <= %[4]d;\n", table, tokenColumn, r.Start, r.End)
	}
	return sql.String()
}

// tokensIn returns the tokens that may have keys in a span that overlaps a table.
func tokensIn(span storage.Span, table schema.TableID) token.Range {
	tokens := token.All
	bound := func(key []byte) (token.Token, bool) {
		if len(key) < row.TokenEnd || schema.TableID(binary.BigEndian.Uint32(key)) != table {
			return 0, false
		}
		return row.DecodeToken(key[row.TableSize:]), true
	}
	if start, ok := bound(span.Start); ok {
		tokens.Start = max(start, token.Min+1) - 1
	}
	if end, ok := bound(span.End); ok && len(span.End) == row.TokenEnd {
		tokens.End = max(end, token.Min+1) - 1
	} else if ok {
		tokens.End = end
	}
	return tokens
}
