package tablet

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/storage"
)

// ErrOverlap refuses a tablet that shares tokens with another on this node, which has yet to split or be destroyed.
var ErrOverlap = errors.New("the tablet overlaps another on this node")

// Set is the tablets of one store. No two of a keyspace overlap.
type Set struct {
	// BeforeSplit, if set, is called once a split is certain and before it is durable. After a crash it may be called
	// again for the same split. Its error fails the parent. Set it before the first Apply.
	BeforeSplit func(parent *Tablet, child Descriptor) error

	store *storage.Store
	// changing is held for the whole of Create, Install and Destroy, and taken before a tablet's locks.
	changing sync.Mutex

	mu      sync.Mutex // guards tablets
	tablets map[ID]*Tablet
}

// OpenSet loads the tablets that a store holds.
func OpenSet(store *storage.Store) (*Set, error) {
	cursor, err := store.Open()
	if err != nil {
		return nil, err
	}
	s := &Set{store: store, tablets: map[ID]*Tablet{}}
	for rest := wholeSpace(localSpace); cursor.Seek(rest, false); {
		id := ID(binary.BigEndian.Uint64(cursor.Key()[row.TableSize:]))
		saved, tables, err := readTablet(cursor, id)
		if err != nil {
			return nil, errors.Join(err, cursor.Close())
		}
		s.tablets[id], rest.Start = newTablet(s, saved, tables), localKey(id+1, 0)
	}
	return s, cursor.Close()
}

// All returns the tablets in the order of their ids.
func (s *Set) All() []*Tablet {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.tablets), func(a, b *Tablet) int {
		return cmp.Compare(a.Descriptor().ID, b.Descriptor().ID)
	})
}

func (s *Set) add(t *Tablet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tablets[t.Descriptor().ID] = t
}

// place returns the tablet that has this id already, if any, unless another is in the way.
func (s *Set) place(wanted Descriptor) (*Tablet, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, other := range s.tablets {
		if has := other.Descriptor(); id != wanted.ID && has.Keyspace == wanted.Keyspace && !has.Range.Intersect(wanted.Range).IsEmpty() {
			return nil, fmt.Errorf("tablet %d and tablet %d: %w", wanted.ID, id, ErrOverlap)
		}
	}
	return s.tablets[wanted.ID], nil
}

// Create makes an empty tablet, durably, whose Applied is 1.
func (s *Set) Create(descriptor Descriptor) (*Tablet, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	existing, err := s.place(descriptor)
	if err != nil {
		return nil, err
	}
	if existing != nil {
		return nil, fmt.Errorf("tablet %d exists already", descriptor.ID)
	}
	t := newTablet(s, newState(descriptor), nil)
	if err := t.flushAnd(func() error { return nil }); err != nil {
		t.shard.Remove()
		return nil, err
	}
	s.add(t)
	return t, nil
}

// Destroy removes a tablet and its data, durably.
func (s *Set) Destroy(t *Tablet) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if t.catalog.Load().destroyed {
		return nil
	}
	err := t.flushAnd(func() error {
		old := t.machine.catalog
		return t.replace(append([]storage.Region{wholeLocal(old.ID)}, old.regions()...), nil, func() error {
			t.machine.catalog = &catalog{Descriptor: old.Descriptor, destroyed: true}
			t.catalog.Store(t.machine.catalog)
			t.maintenanceDue.Store(row.Never)
			return nil
		})
	})
	if err != nil {
		return err
	}
	t.shard.Remove()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.tablets, t.Descriptor().ID)
	return nil
}

// flushAnd flushes the tablet, and runs a function before anything more is applied.
func (t *Tablet) flushAnd(run func() error) error {
	t.applying.Lock()
	defer t.applying.Unlock()
	if err := t.shard.Begin(); err != nil {
		return err
	}
	err := t.shard.Flush()
	if err == nil {
		err = run()
	}
	return cmp.Or(err, t.shard.Commit())
}

// replace is Shard.Replace. Readers see none of its effects until then has run.
func (t *Tablet) replace(regions []storage.Region, entries storage.Entries, then func() error) error {
	err := t.shard.Replace(regions, entries, func(ingest func() error) error {
		t.publishing.Lock()
		defer t.publishing.Unlock()
		if err := ingest(); err != nil {
			return err
		}
		return then()
	})
	for _, region := range regions {
		if err == nil && entries == nil {
			t.set.store.Reclaim(region.Span)
		}
	}
	return err
}
