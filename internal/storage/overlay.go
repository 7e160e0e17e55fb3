package storage

import (
	"bytes"
	"cmp"
	"math"
	"slices"
)

const readAhead = 16

// layer is a buffer as it was at some moment.
type layer struct {
	buffer *buffer
	// end is above the refs that existed then.
	end ref
}

// source is what is left of one run during a walk.
type source struct {
	entries run
	arena   arena
	layer   int
	// key is that of the next entry, or nil at the end.
	key []byte
}

// overlay reads a stack of buffers as one.
type overlay struct {
	// layers and sources are newest first.
	layers  []layer
	sources []source
	reverse bool
	// key is the next key of the walk, or nil at the end.
	key []byte
	// touched keeps the compiler from dropping the reads ahead.
	touched byte

	// found, kind and value describe the versions of a key that have been folded so far.
	found  bool
	kind   kind
	value  []byte
	folded bool
	folder merger
	err    error
}

func (o *overlay) addSealed(sealed []*buffer) {
	for _, b := range slices.Backward(sealed) {
		o.layers = append(o.layers, layer{b, math.MaxUint64})
	}
}

// isSettled reports whether nothing older can change the result.
func (o *overlay) isSettled() bool { return o.found && o.kind != kindMerge }

// fold takes in an older version.
func (o *overlay) fold(k kind, value []byte) {
	if !o.found {
		o.found, o.kind, o.value, o.folded = true, k, value, false
		return
	}
	if o.kind = min(k, kindSet); k == kindDelete {
		return
	}
	if !o.folded {
		o.folder.reset(o.value)
	}
	o.err = cmp.Or(o.err, o.folder.MergeOlder(value))
	o.value, o.folded = o.folder.record, true
}

// foldLayer takes in what a layer has for the key whose latest version is at.
func (o *overlay) foldLayer(versions arena, at, end ref) {
	for at != 0 && at >= end {
		at = versions.at(at).previous()
	}
	for at != 0 && !o.isSettled() {
		v := versions.at(at)
		o.fold(v.kind(), v.value())
		at = v.below()
	}
}

// lookUp folds the versions of one key.
func (o *overlay) lookUp(key []byte) {
	o.found = false
	for _, l := range o.layers {
		if !o.isSettled() {
			at, versions := l.buffer.latest(key)
			o.foldLayer(versions, at, l.end)
		}
	}
}

// seek starts a walk over a span.
func (o *overlay) seek(span Span, reverse bool) {
	o.sources, o.reverse = o.sources[:0], reverse
	for i, l := range o.layers {
		runs, versions := l.buffer.sorted()
		for _, entries := range slices.Backward(runs) {
			entries = entries[versions.search(entries, span.Start):]
			if entries = entries[:versions.search(entries, span.End)]; len(entries) > 0 {
				o.sources = append(o.sources, source{entries: entries, arena: versions, layer: i})
				o.load(&o.sources[len(o.sources)-1])
			}
		}
	}
	o.findNext()
}

func (o *overlay) first(s *source) ref {
	if o.reverse {
		return s.entries[len(s.entries)-1].ref()
	}
	return s.entries[0].ref()
}

func (o *overlay) load(s *source) {
	if s.key = nil; len(s.entries) == 0 {
		return
	}
	// Versions lie in the order of their writing. Touching several in a row lets their cache misses overlap.
	if !o.reverse && len(s.entries)%readAhead == 0 {
		for _, e := range s.entries[:readAhead] {
			v := s.arena.at(e.ref())
			o.touched += v[0] + v[v.size()/2] + v[v.size()-1]
		}
	}
	s.key = s.arena.at(o.first(s)).key()
}

// compare orders keys in the direction of the walk.
func (o *overlay) compare(a, b []byte) int {
	if o.reverse {
		return bytes.Compare(b, a)
	}
	return bytes.Compare(a, b)
}

func (o *overlay) findNext() {
	o.key = nil
	for i := range o.sources {
		if key := o.sources[i].key; key != nil && (o.key == nil || o.compare(key, o.key) < 0) {
			o.key = key
		}
	}
}

// take folds the versions of the next key and moves past it. It finds none if all are newer than their layers.
func (o *overlay) take() (k kind, value []byte, found bool) {
	o.found = false
	lastLayer := -1
	for i := range o.sources {
		s := &o.sources[i]
		if !bytes.Equal(s.key, o.key) {
			continue
		}
		// A layer's newest run has the latest version, which leads to all the others.
		if s.layer != lastLayer {
			o.foldLayer(s.arena, o.first(s), o.layers[s.layer].end)
			lastLayer = s.layer
		}
		if o.reverse {
			s.entries = s.entries[:len(s.entries)-1]
		} else {
			s.entries = s.entries[1:]
		}
		o.load(s)
	}
	o.findNext()
	return o.kind, o.value, o.found
}
