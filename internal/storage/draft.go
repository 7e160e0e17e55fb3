package storage

import (
	"cmp"
	"math"
	"slices"
)

// Draft takes writes that only one cursor and its clones see, and that go away with them.
type Draft struct {
	cursor *Cursor
	buffer *buffer
	folder merger
}

// Draft lays an empty draft over the cursor.
func (c *Cursor) Draft() *Draft {
	d := &Draft{cursor: c, buffer: newBuffer()}
	c.overlay.layers = slices.Insert(c.overlay.layers, 0, layer{d.buffer, math.MaxUint64})
	return d
}

// Set replaces a key's value.
func (d *Draft) Set(key, value []byte) { d.Fail(d.buffer.put(kindSet, key, value, &d.folder)) }

// Update is Set: no journal hears of a draft.
func (d *Draft) Update(key, record, _ []byte) { d.Set(key, record) }

// Merge merges a record into a key's.
func (d *Draft) Merge(key, record []byte) { d.Fail(d.buffer.put(kindMerge, key, record, &d.folder)) }

// Delete removes a key.
func (d *Draft) Delete(key []byte) { d.Fail(d.buffer.put(kindDelete, key, nil, &d.folder)) }

// Fail makes the cursor report err, unless that is nil.
func (d *Draft) Fail(err error) { d.cursor.overlay.err = cmp.Or(d.cursor.overlay.err, err) }
