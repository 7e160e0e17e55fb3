package tablet

import (
	"bytes"
	"cmp"
	"math"

	"github.com/mantodb/manto/internal/row"
)

// Indexes and views follow rows as they are stored: for them a cell lasts until a command has expired it.
// That makes each change a pair of rows that every replica sees alike, whatever its clock says.
const beforeAnyExpiry = math.MinInt64

// keeping cleans a record of what a tombstone has deleted, and of nothing else.
func keeping(deleted int64) row.Cleaning {
	return row.Cleaning{Deleted: deleted, Now: beforeAnyExpiry, PurgeBefore: math.MinInt64}
}

// tracker holds the buffers of track.
type tracker struct {
	old, merged, cleaned []byte
	key, value           []byte
	before, after        row.Loader
	entries              [2]indexEntries
	page                 row.PageBuilder
	change               []byte
}

// track replaces a row's record, old, over which deleted was the latest tombstone, by its merge with change, cleaned.
// It keeps indexes and views in step, and returns the new record, which is valid until the next call.
func (m *machine) track(t *table, key, old []byte, deleted int64, change []byte, how row.Cleaning) []byte {
	k := &m.tracker
	k.old = append(k.old[:0], old...)
	merged := k.old
	var mergeErr, cleanErr error
	if len(change) > 0 {
		k.merged, mergeErr = row.Merge(k.merged[:0], k.old, change)
		merged = k.merged
	}
	k.cleaned, cleanErr = row.Clean(k.cleaned[:0], merged, how)
	m.out.Fail(cmp.Or(mergeErr, cleanErr))
	if !bytes.Equal(k.cleaned, k.old) {
		m.replaceRow(t, key, k.old, deleted, k.cleaned, change)
	}
	return k.cleaned
}

// replaceRow sets a row's record, or with none removes the row and leaves no tombstone.
// The new record must hold nothing that a partition or range tombstone has deleted. change, unless it is nil, is all that is new in it.
func (m *machine) replaceRow(t *table, key, old []byte, deleted int64, record, change []byte) {
	if len(record) == 0 {
		m.out.Delete(key)
	} else {
		m.out.Update(key, record, change)
	}
	if !t.isTracked() {
		return
	}
	k := &m.tracker
	before, after := loadStored(&k.before, t, key, old, deleted), loadStored(&k.after, t, key, record, row.NoTimestamp)
	for _, each := range t.indexes {
		m.updateIndex(each, before, after)
	}
	if t.observed && (before != nil || after != nil) {
		m.rowChanged(t, before, after)
	}
	m.out.Fail(cmp.Or(k.before.Err(), k.after.Err()))
}

// loadStored returns a row or a partition's static cells, as stored, or nil if nothing there is live.
func loadStored(loader *row.Loader, t *table, key, record []byte, deleted int64) *row.Row {
	loader.Reset(t.Table, beforeAnyExpiry)
	size := row.PartitionSize(key)
	var live bool
	if size == len(key) && t.ClusteringSize > 0 {
		loader.Partition(key, record)
		live = loader.LoadStatics()
	} else {
		loader.Partition(key[:size], nil)
		live = loader.Load(key, record, deleted)
	}
	if !live {
		return nil
	}
	return &loader.Row
}
