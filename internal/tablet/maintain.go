package tablet

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/token"
)

// Maintenance runs in the log, in steps that hold up other commands for a few milliseconds at most.
const (
	maxStepKeys  = 2000
	maxStepBytes = 4 << 20

	// Between two sweeps a table rests for minSweepRestSeconds, and a second more for every keysPerRestSecond that it has.
	// That keeps sweeping under a hundredth of a core.
	minSweepRestSeconds = 10
	keysPerRestSecond   = 10_000
)

// NextMaintenance returns a command for the leader to propose, or nil if nothing is due. Each one runs a step of
// an index build, or of a sweep that expires cells and purges tombstones.
func (t *Tablet) NextMaintenance(now time.Time) []byte {
	if now.Unix() < t.maintenanceDue.Load() {
		return nil
	}
	return MaintenanceCommand()
}

func (m *machine) maintain() {
	if spaces := sortedKeys(m.state.Builds); len(spaces) > 0 {
		m.buildStep(spaces[0])
		return
	}
	for _, id := range sortedKeys(m.state.Sweeps) {
		if m.state.Sweeps[id].nextStep() <= m.now() {
			m.sweepStep(m.catalog.tables[id], m.state.Sweeps[id])
			return
		}
	}
}

// step walks a table from a key, which may be nil, for as long as a step may, and returns where to go on, or nil at the end.
// visit returns the size of what it has kept or written.
func (m *machine) step(t *table, from []byte, visit func(key, value []byte, deleted int64) int) (next []byte) {
	span := tokenSpan(uint32(t.ID), m.state.Range)
	span.Start = slices.MaxFunc([][]byte{span.Start, from}, bytes.Compare)
	var keys, size int
	m.walkRows(t, span, func(key, value []byte, deleted int64) bool {
		if keys >= maxStepKeys || size >= maxStepBytes {
			next = bytes.Clone(key)
			return false
		}
		keys, size = keys+1, size+visit(key, value, deleted)
		return true
	})
	return next
}

func isRangeTombstone(key []byte) bool {
	size := row.PartitionSize(key)
	return size < len(key) && key[size] == row.TagRange
}

// build is an index that lacks the rows from Next on, unless they have been written since it was created.
type build struct {
	Table schema.TableID `json:"table"`
	Next  []byte         `json:"next,omitempty"`
}

func (m *machine) buildStep(space uint32) {
	b := m.state.Builds[space]
	t := m.catalog.tables[b.Table]
	b.Next = m.step(t, b.Next, func(key, record []byte, deleted int64) int {
		if isRangeTombstone(key) {
			return 0
		}
		m.updateIndex(t.index(space), nil, loadStored(&m.tracker.after, t, key, record, deleted))
		return len(m.tracker.entries[1].terms)
	})
	if b.Next == nil {
		delete(m.state.Builds, space)
		m.catalog = newCatalog(m.state, m.catalog.definitions(), m.catalog)
	}
}

// sweep is the cleaning of one table. Times are in seconds.
type sweep struct {
	// Due is when there is next something to clean, and RestUntil when another pass may start.
	Due       int64 `json:"due"`
	RestUntil int64 `json:"rest_until,omitempty"`
	// Next is where the pass goes on, or nil between passes.
	Next []byte `json:"next,omitempty"`
	// Disturbed says that the partition at Next has got a tombstone over rows that the pass may have left behind.
	Disturbed bool `json:"disturbed,omitempty"`
	// Examined and Shrunk count the keys of this pass.
	Examined int64 `json:"examined,omitempty"`
	Shrunk   int64 `json:"shrunk,omitempty"`
}

func (s *sweep) nextStep() int64 {
	if s.Next != nil {
		return 0
	}
	return max(s.Due, s.RestUntil)
}

func (s *sweep) disturb(prefix []byte) { s.Disturbed = s.Disturbed || bytes.HasPrefix(s.Next, prefix) }

// sweepAt makes sure that a table is swept at some time, or as soon after it as it has rested.
func (m *machine) sweepAt(t *table, due int64) *sweep {
	s := m.state.Sweeps[t.ID]
	if s == nil {
		s = &sweep{Due: row.Never, RestUntil: m.now() + minSweepRestSeconds}
		m.state.Sweeps[t.ID] = s
	}
	s.Due = min(s.Due, due)
	return s
}

func purgeTime(t *table, deletion int64) int64 { return deletion + int64(t.GCGraceSeconds) + 1 }

// noteGarbage plans the sweep for what a record will leave behind.
func (m *machine) noteGarbage(t *table, record []byte) {
	summary := m.summarize(record)
	if summary.FirstDeletion != row.Never {
		m.sweepAt(t, purgeTime(t, summary.FirstDeletion))
	}
	if summary.FirstExpiry != row.Never {
		m.sweepAt(t, summary.FirstExpiry)
	}
}

// sweeper runs one step of a sweep. A partition's rows come first, then its range tombstones and last its head,
// so that a tombstone goes only after all that it has deleted.
type sweeper struct {
	*machine
	table *table
	sweep *sweep
	// partition is the prefix of the one whose head is still to be cleaned.
	partition []byte
	inUse     map[row.Slot]bool
}

func (m *machine) sweepStep(t *table, s *sweep) {
	if s.Next == nil {
		*s = sweep{Due: row.Never}
	}
	w := sweeper{machine: m, table: t, sweep: s, partition: bytes.Clone(s.Next[:row.PartitionSize(s.Next)])}
	if len(w.partition) > 0 && !m.state.Range.Contains(row.DecodeToken(w.partition[row.TableSize:])) {
		w.partition, s.Disturbed = nil, false // it went to the other half of a split
	}
	w.inUse = map[row.Slot]bool{row.SlotDeletion: true, row.SlotMarker: true, row.SlotClustering: true}
	for _, column := range t.Columns {
		w.inUse[row.SlotOf(column.ID)] = true
	}
	s.Next = m.step(t, s.Next, w.visit)
	if !bytes.HasPrefix(s.Next, w.partition) {
		w.leavePartition()
	}
	if s.Next != nil {
		return
	}
	if 4*s.Shrunk > s.Examined {
		for _, region := range t.regions(m.state.Range) {
			m.tablet.set.store.Reclaim(region.Span)
		}
	}
	if *s = (sweep{Due: s.Due, RestUntil: m.now() + minSweepRestSeconds + s.Examined/keysPerRestSecond}); s.Due == row.Never {
		delete(m.state.Sweeps, t.ID)
	}
}

func (w *sweeper) visit(key, value []byte, deleted int64) int {
	w.sweep.Examined++
	size := row.PartitionSize(key)
	if w.table.ClusteringSize > 0 && !bytes.Equal(w.partition, key[:size]) {
		w.leavePartition()
		w.partition = append(w.partition, key[:size]...)
	}
	switch {
	case isRangeTombstone(key):
		tombstone, err := row.DecodeRangeTombstone(nil, value)
		w.out.Fail(err)
		if due := purgeTime(w.table, tombstone.Expiry); tombstone.Timestamp > deleted && (w.sweep.Disturbed || due > w.now()) {
			w.sweepAt(w.table, due)
		} else {
			w.out.Delete(key)
			w.sweep.Shrunk++
		}
	case size < len(key) || w.table.ClusteringSize == 0:
		return w.clean(key, value, deleted, true)
	}
	return 0
}

func (w *sweeper) clean(key, record []byte, deleted int64, purge bool) int {
	how := row.Cleaning{Deleted: deleted, Now: w.now(), PurgeBefore: math.MinInt64, Keep: func(slot row.Slot) bool { return w.inUse[slot] }}
	if purge {
		how.PurgeBefore = w.now() - int64(w.table.GCGraceSeconds)
	}
	before := w.summarize(record)
	cleaned := w.track(w.table, key, record, deleted, nil, how)
	if len(cleaned) == 0 || before.FirstExpiry <= w.now() {
		w.sweep.Shrunk++
	}
	w.noteGarbage(w.table, cleaned)
	return len(cleaned)
}

func (w *sweeper) leavePartition() {
	if len(w.partition) > 0 && w.headOf(w.table, w.partition) != nil {
		// In a head the marker stays only while there are range tombstones.
		w.inUse[row.SlotMarker] = false
		w.walk(storage.Span{Start: rangeKey(w.partition, nil), End: withTag(w.partition, row.TagEnd)}, func(_, _ []byte) bool {
			w.inUse[row.SlotMarker] = true
			return false
		})
		w.clean(w.partition, w.get(w.partition), row.NoTimestamp, !w.sweep.Disturbed)
		w.inUse[row.SlotMarker] = true
	}
	w.partition, w.sweep.Disturbed = w.partition[:0], false
}

// walkExpiries calls visit with the key of each of an observed table's rows in a range of tokens that has a cell with a TTL,
// in the order in which they first expire, until it returns false.
func walkExpiries(cursor *storage.Cursor, t *table, tokens token.Range, visit func(key []byte, expiry int64) bool) {
	key := spaceKey(uint32(t.ID))
	for ok := cursor.Seek(wholeSpace(expirySpace+uint32(t.ID)), false); ok; ok = cursor.Next() {
		if entry, valid := decodeEntry(cursor.Key(), cursor.Value()); valid && tokens.Contains(entry.token()) {
			if key = append(key[:row.TableSize], entry.rowKey...); !visit(key, int64(binary.BigEndian.Uint64(entry.term))) {
				return
			}
		}
	}
}

// expireDue runs a step that turns an observed table's expired cells into tombstones, and reports whether none is left.
func (m *machine) expireDue(t *table) (done bool) {
	left := maxStepKeys
	m.with(func(cursor *storage.Cursor) {
		walkExpiries(cursor, t, m.state.Range, func(key []byte, expiry int64) bool {
			if expiry > m.now() {
				return false
			}
			how := keeping(m.deletionOver(t, key))
			how.Now = m.now()
			m.track(t, key, m.get(key), how.Deleted, nil, how)
			left--
			return left > 0
		})
	})
	return left > 0 && m.state.Builds[expirySpace+uint32(t.ID)] == nil
}
