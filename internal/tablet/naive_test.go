package tablet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/token"
)

// naive models the table
//
//	(k int, c int, d int, s int STATIC, m map<int, int>, v int, PRIMARY KEY (k, c, d)) WITH CLUSTERING ORDER BY (c ASC, d DESC)
//
// by keeping every fact that was ever written, and working each answer out from them all.
type naive struct {
	cells     map[place][]fact
	deletions []deletion
}

// place is a cell. A static one has c and d of -1.
type place struct {
	k, c, d int32
	// column is "marker", "s", "v" or "m", whose cells also have an element.
	column  string
	element int32
}

type fact struct {
	timestamp, expiry int64
	ttl, value        int32
	deleted           bool
}

type deletion struct {
	timestamp int64
	covers    func(place) bool
}

func (f fact) rank() []int64 {
	var deleted int64
	if f.deleted {
		deleted = 1
	}
	return []int64{f.timestamp, deleted, f.expiry, -int64(f.ttl), int64(f.value)}
}

func (n *naive) value(p place, now int64) (int32, bool) {
	winner := slices.MaxFunc(n.cells[p], func(a, b fact) int { return slices.Compare(a.rank(), b.rank()) })
	deleted := slices.ContainsFunc(n.deletions, func(d deletion) bool { return d.timestamp >= winner.timestamp && d.covers(p) })
	return winner.value, !deleted && !winner.deleted && (winner.ttl == 0 || now < winner.expiry)
}

// naiveRow has -1 for null.
type naiveRow struct {
	k, c, d, s, v int32
	m             map[int32]int32
}

func (r *naiveRow) String() string {
	entries := "null"
	if len(r.m) > 0 {
		var parts []string
		for _, key := range slices.Sorted(maps.Keys(r.m)) {
			parts = append(parts, fmt.Sprintf("%d: %d", key, r.m[key]))
		}
		entries = "{" + strings.Join(parts, ", ") + "}"
	}
	return strings.ReplaceAll(fmt.Sprint(r.k, r.c, r.d, r.s, " ", entries, " ", r.v), "-1", "null")
}

// rows returns the live rows in order, with one for the static cell before those of each partition that has one.
func (n *naive) rows(now int64) []*naiveRow {
	byKey := map[[3]int32]*naiveRow{}
	for p := range n.cells {
		value, live := n.value(p, now)
		if !live {
			continue
		}
		key := [3]int32{p.k, p.c, p.d}
		r := cmp.Or(byKey[key], &naiveRow{k: p.k, c: p.c, d: p.d, s: -1, v: -1, m: map[int32]int32{}})
		switch byKey[key] = r; p.column {
		case "s":
			r.s = value
		case "v":
			r.v = value
		case "m":
			r.m[p.element] = value
		}
	}
	for _, r := range byKey {
		if static := byKey[[3]int32{r.k, -1, -1}]; static != nil {
			r.s = static.s
		}
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b *naiveRow) int {
		return cmp.Or(cmp.Compare(token.Of(integer(a.k)), token.Of(integer(b.k))), cmp.Compare(a.c, b.c), cmp.Compare(b.d, a.d))
	})
}

// naiveSlice is a slice with bounds of up to two components.
type naiveSlice struct {
	start, end                   []int32
	startExclusive, endExclusive bool
}

func (s naiveSlice) contains(c, d int32) bool {
	compare := func(bound []int32) int {
		if len(bound) == 1 {
			return cmp.Compare(c, bound[0])
		}
		return cmp.Or(cmp.Compare(c, bound[0]), cmp.Compare(bound[1], d))
	}
	return c >= 0 && (len(s.start) == 0 || compare(s.start) > 0 || compare(s.start) == 0 && !s.startExclusive) &&
		(len(s.end) == 0 || compare(s.end) < 0 || compare(s.end) == 0 && !s.endExclusive)
}
