package storage

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
)

// entry is a version with the start of its key, which settles most comparisons without a visit to the arena.
type entry struct {
	high uint64
	// low has the next 24 bits of the key above refBits, and the ref below.
	low uint64
}

func newEntry(key []byte, at ref) entry {
	var prefix [16]byte
	copy(prefix[:], key)
	return entry{binary.BigEndian.Uint64(prefix[:]), binary.BigEndian.Uint64(prefix[8:])&^refMask | uint64(at)}
}

func (e entry) ref() ref { return ref(e.low & refMask) }

func (e entry) comparePrefix(other entry) int {
	if e.high != other.high {
		return cmp.Compare(e.high, other.high)
	}
	return cmp.Compare(e.low>>refBits, other.low>>refBits)
}

func (a arena) compareKeys(x, y entry) int {
	if order := x.comparePrefix(y); order != 0 {
		return order
	}
	return bytes.Compare(a.at(x.ref()).key(), a.at(y.ref()).key())
}

// run is a sorted list of entries with distinct keys. It never changes, so cursors need no lock.
type run []entry

// runRatio is how much longer each run is, at least, than the next newer one.
const runRatio = 4

// sorted returns runs, oldest first, that cover every key so far, and an arena that holds them.
func (b *buffer) sorted() ([]run, arena) {
	b.sorting.Lock()
	defer b.sorting.Unlock()
	b.mu.Lock()
	unsorted, versions := b.unsorted, b.arena
	b.unsorted = nil
	b.mu.Unlock()
	if len(unsorted) > 0 {
		runs, newest := b.runs, versions.sort(unsorted)
		for len(runs) > 0 && len(runs[len(runs)-1]) < runRatio*len(newest) {
			runs, newest = runs[:len(runs)-1], versions.mergeRuns(runs[len(runs)-1], newest)
		}
		b.runs = append(slices.Clip(runs), newest)
	}
	return b.runs, versions
}

// sort first groups entries by prefix, in the order of their writing. The rows of a partition mostly arrive in
// clustering order or its reverse, and then ordering each group takes one pass.
func (a arena) sort(entries []entry) run {
	slices.SortFunc(entries, func(x, y entry) int {
		if x.high != y.high {
			return cmp.Compare(x.high, y.high)
		}
		return cmp.Compare(x.low, y.low)
	})
	sorted := entries[:0]
	for len(entries) > 0 {
		size := 1
		for size < len(entries) && entries[size].comparePrefix(entries[0]) == 0 {
			size++
		}
		group := entries[:size]
		if size > 1 {
			slices.SortFunc(group, func(x, y entry) int { return cmp.Or(a.compareKeys(x, y), cmp.Compare(x.low, y.low)) })
		}
		for i, e := range group {
			if i == size-1 || a.compareKeys(e, group[i+1]) != 0 {
				sorted = append(sorted, e)
			}
		}
		entries = entries[size:]
	}
	return sorted
}

func (a arena) mergeRuns(older, newer run) run {
	merged := make(run, 0, len(older)+len(newer))
	for len(older) > 0 && len(newer) > 0 {
		order := a.compareKeys(older[0], newer[0])
		if order < 0 {
			merged = append(merged, older[0])
		} else {
			merged, newer = append(merged, newer[0]), newer[1:]
		}
		if order <= 0 {
			older = older[1:]
		}
	}
	return append(append(merged, older...), newer...)
}

// search returns the index of the first entry whose key is not below key.
func (a arena) search(entries run, key []byte) int {
	target := newEntry(key, 0)
	return sort.Search(len(entries), func(i int) bool {
		if order := entries[i].comparePrefix(target); order != 0 {
			return order > 0
		}
		return bytes.Compare(a.at(entries[i].ref()).key(), key) >= 0
	})
}
