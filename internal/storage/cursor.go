package storage

import (
	"bytes"
	"cmp"
	"math"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// Cursor reads a shard as it was when the cursor was opened. What it returns is valid until it next moves.
type Cursor struct {
	store      *Store
	iterator   *pebble.Iterator
	generation uint64
	overlay    overlay

	span    Span
	reverse bool
	// bounded says that the iterator has bounds; otherwise it runs to the end of a prefix and span.End is checked here.
	bounded bool
	// onDisk says that the iterator is at a key of the span, and consumed that this key has been returned.
	onDisk, consumed bool
	key, value       []byte
}

var cursors = sync.Pool{New: func() any { return new(Cursor) }}

// Open returns a cursor over the committed batches.
func (s *Shard) Open() (*Cursor, error) { return s.open(false) }

// OpenLive returns a cursor for the writer, within a batch. Get sees each write at once, and a walk those before its Seek.
// It must be closed before Flush or Replace.
func (s *Shard) OpenLive() (*Cursor, error) { return s.open(true) }

func (s *Shard) open(live bool) (*Cursor, error) {
	// While the lock is held the active buffer cannot be sealed, so Pebble has nothing newer than the layers.
	// It may already have the sealed ones, which is harmless: writing a buffer twice is the same as writing it once.
	s.mu.Lock()
	defer s.mu.Unlock()
	c, err := s.store.Open()
	if err != nil {
		return nil, err
	}
	if live {
		c.overlay.layers = append(c.overlay.layers, layer{s.active, math.MaxUint64})
	} else if s.committed != 0 {
		c.overlay.layers = append(c.overlay.layers, layer{s.active, s.committed})
	}
	c.overlay.addSealed(s.sealed)
	return c, nil
}

// Open returns a cursor over what is durable.
func (s *Store) Open() (*Cursor, error) {
	if err := s.iterators.enter(); err != nil {
		return nil, err
	}
	iterator, generation, err := s.iterators.take()
	if err != nil {
		s.iterators.leave()
		return nil, err
	}
	return s.newCursor(iterator, generation), nil
}

func (s *Store) newCursor(iterator *pebble.Iterator, generation uint64) *Cursor {
	c := cursors.Get().(*Cursor)
	c.store, c.iterator, c.generation = s, iterator, generation
	return c
}

// Clone returns another cursor over the same contents.
func (c *Cursor) Clone() (*Cursor, error) {
	if err := c.store.iterators.enter(); err != nil {
		return nil, err
	}
	iterator, err := c.iterator.Clone(pebble.CloneOptions{})
	if err != nil {
		c.store.iterators.leave()
		return nil, err
	}
	clone := c.store.newCursor(iterator, c.generation)
	clone.overlay.layers, clone.bounded = append(clone.overlay.layers, c.overlay.layers...), c.bounded
	return clone, nil
}

// Close releases the cursor, and returns Err.
func (c *Cursor) Close() error {
	err := c.Err()
	c.unbound()
	c.store.iterators.giveBack(c.iterator, c.generation)
	c.store.iterators.leave()
	o := &c.overlay
	o.folder.trim()
	clear(o.layers)
	clear(o.sources[:cap(o.sources)])
	o.layers, o.key, o.value, o.err = o.layers[:0], nil, nil, nil
	c.store, c.iterator, c.key, c.value = nil, nil, nil, nil
	cursors.Put(c)
	return err
}

// Err returns the first failure. After one, the cursor may have missed keys.
func (c *Cursor) Err() error { return c.overlay.err }

func (c *Cursor) unbound() {
	if c.bounded {
		c.iterator.SetBounds(nil, nil)
		c.bounded = false
	}
}

// check notes why the iterator has no key, before its next move forgets.
func (c *Cursor) check(valid bool) bool {
	if !valid {
		c.overlay.err = cmp.Or(c.overlay.err, c.iterator.Error())
	}
	return valid
}

func (c *Cursor) diskValue() []byte {
	value, err := c.iterator.ValueAndErr()
	if err != nil {
		c.overlay.err = err
	}
	return value
}

// Get returns a key's value. It ends any walk.
func (c *Cursor) Get(key []byte) (value []byte, found bool) {
	o := &c.overlay
	if o.lookUp(key); !o.isSettled() {
		c.unbound()
		if c.check(c.iterator.SeekPrefixGE(key)) && bytes.Equal(c.iterator.Key(), key) {
			o.fold(kindSet, c.diskValue())
		}
	}
	if !o.found || o.kind == kindDelete {
		return nil, false
	}
	return o.value, true
}

// Seek starts a walk over a span, from its start or else from its end, and reports whether there is a key.
func (c *Cursor) Seek(span Span, reverse bool) bool {
	if bytes.Compare(span.Start, span.End) >= 0 {
		c.onDisk, c.consumed, c.overlay.key = false, false, nil
		return false
	}
	// The bounds may point into what the cursor last returned.
	c.span.Start, c.span.End = append(c.span.Start[:0], span.Start...), append(c.span.End[:0], span.End...)
	c.reverse, c.consumed = reverse, false
	c.overlay.seek(c.span, reverse)
	switch start, end := c.span.Start, c.span.End; {
	case reverse:
		c.iterator.SetBounds(start, end)
		c.bounded = true
		c.settle(c.iterator.Last())
	case len(start) >= prefixSize && bytes.HasPrefix(end, start[:prefixSize]):
		c.unbound()
		c.settle(c.iterator.SeekPrefixGE(start))
	default:
		c.iterator.SetBounds(nil, end)
		c.bounded = true
		c.settle(c.iterator.SeekGE(start))
	}
	return c.Next()
}

func (c *Cursor) settle(valid bool) {
	c.onDisk = c.check(valid) && (c.bounded || bytes.Compare(c.iterator.Key(), c.span.End) < 0)
}

// Next moves on in the direction of the walk, and reports whether there is a key.
func (c *Cursor) Next() bool {
	for o := &c.overlay; o.err == nil; {
		if c.consumed && c.reverse {
			c.settle(c.iterator.Prev())
		} else if c.consumed {
			c.settle(c.iterator.Next())
		}
		order := 1
		if c.onDisk && o.key == nil {
			order = -1
		} else if c.onDisk {
			order = o.compare(c.iterator.Key(), o.key)
		}
		if c.consumed = order <= 0; order < 0 {
			c.key, c.value = c.iterator.Key(), c.diskValue()
			return true
		}
		if o.key == nil {
			break
		}
		c.key = o.key
		if o.take(); order == 0 && !o.isSettled() {
			o.fold(kindSet, c.diskValue())
		}
		if c.value = o.value; o.found && o.kind != kindDelete {
			return true
		}
	}
	return false
}

// Key returns the key that the walk is at.
func (c *Cursor) Key() []byte { return c.key }

// Value returns its value.
func (c *Cursor) Value() []byte { return c.value }
