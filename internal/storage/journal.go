package storage

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
)

const (
	// MaxJournalBytes bounds the changes kept for one table. Past it they become one span that covers the table.
	MaxJournalBytes = 32 << 20

	journalFile    = "journal"
	journalVersion = 1
)

// Journal remembers which keys of some tables have changed, for whoever keeps a copy of them. It may be used concurrently.
//
// Invariant: a change is in the journal by the time that readers can see it, and in the journal's file before it is in Pebble.
// The rest is noted again when the log is replayed. So a change may be reported twice, but is never missed.
type Journal struct {
	store *Store
	fs    vfs.FS
	dir   string

	// watched is nil if no table is, so that other stores pay one load for each write.
	watched atomic.Pointer[[]schema.TableID]

	mutex  sync.Mutex // guards tables and dirty; taken after any lock of a shard
	tables map[schema.TableID]*tableJournal
	dirty  bool

	saving sync.Mutex // taken before mutex
}

type tableJournal struct {
	note []byte
	// pending holds a start, an end and the slots of each change. The end of a single key is empty.
	pending []byte
	// consumed counts the bytes that came before pending.
	consumed uint64
	since    time.Time
}

// Change is a write to one key.
type Change struct {
	Key   []byte
	Slots row.Slots
}

// Backlog is what has changed in a table, and has not been consumed.
type Backlog struct {
	// Start and End are positions in the table's journal.
	Start, End uint64
	// Since is no later than the first change.
	Since   time.Time
	changes []byte
}

// Journal returns the store's journal.
func (s *Store) Journal() *Journal { return &s.journal }

// Watch starts noting the changes to a table. A read that begins afterwards sees all that is not noted.
func (j *Journal) Watch(table schema.TableID) {
	j.mutex.Lock()
	j.tables[table] = cmp.Or(j.tables[table], new(tableJournal))
	j.publishWatched()
	j.mutex.Unlock()
	for _, shard := range j.store.allShards() {
		shard.Between(func() {})
	}
}

// Unwatch forgets a table, durably.
func (j *Journal) Unwatch(table schema.TableID) error {
	j.mutex.Lock()
	delete(j.tables, table)
	j.publishWatched()
	j.mutex.Unlock()
	return j.save()
}

func (j *Journal) publishWatched() {
	tables := slices.Sorted(maps.Keys(j.tables))
	if j.dirty = true; len(tables) == 0 {
		j.watched.Store(nil)
	} else {
		j.watched.Store(&tables)
	}
}

// SetNote durably keeps some bytes of the watcher's own with a watched table.
func (j *Journal) SetNote(table schema.TableID, note []byte) error {
	j.mutex.Lock()
	j.tables[table].note, j.dirty = note, true
	j.mutex.Unlock()
	return j.save()
}

// Notes returns the note of each watched table.
func (j *Journal) Notes() map[schema.TableID][]byte {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	notes := map[schema.TableID][]byte{}
	for id, table := range j.tables {
		notes[id] = table.note
	}
	return notes
}

// Backlog returns a table's changes so far.
func (j *Journal) Backlog(table schema.TableID) Backlog {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	t := cmp.Or(j.tables[table], new(tableJournal))
	return Backlog{t.consumed, t.consumed + uint64(len(t.pending)), t.since, slices.Clip(t.pending)}
}

// Changes returns up to limit writes, the spans that were replaced among them, and the position after those.
func (b Backlog) Changes(limit int) (writes []Change, spans []Span, end uint64) {
	d := codec.NewDecoder(b.changes)
	for d.More() && len(writes) < limit {
		if change, slots := (Span{d.Bytes(), d.Bytes()}), row.Slots(d.Uvarint()); len(change.End) == 0 {
			writes = append(writes, Change{change.Start, slots})
		} else {
			spans = append(spans, change)
		}
	}
	return writes, spans, b.End - uint64(len(d.Rest()))
}

// Consume forgets the changes before a position. The caller has durably dealt with them.
func (j *Journal) Consume(table schema.TableID, end uint64) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if t := j.tables[table]; t != nil && end > t.consumed {
		if t.pending, t.consumed, j.dirty = t.pending[end-t.consumed:], end, true; len(t.pending) == 0 {
			t.pending = nil
		}
	}
}

// gather adds a key to a shard's list if its table is watched. change is the record that was merged into the key's, or nil.
func (j *Journal) gather(keys, key, change []byte) []byte {
	watched := j.watched.Load()
	if watched == nil || len(key) <= row.TokenEnd {
		return keys
	}
	if _, found := slices.BinarySearch(*watched, schema.TableID(binary.BigEndian.Uint32(key))); found {
		return binary.AppendUvarint(codec.AppendBytes(keys, key), uint64(row.ChangedBy(change)))
	}
	return keys
}

// noteKeys takes what gather has listed, and returns the empty list.
func (j *Journal) noteKeys(keys []byte) []byte {
	if len(keys) == 0 {
		return keys
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	for d := codec.NewDecoder(keys); d.More(); {
		key := d.Bytes()
		j.add(schema.TableID(binary.BigEndian.Uint32(key)), Span{Start: key}, row.Slots(d.Uvarint()))
	}
	return keys[:0]
}

// replacing runs the step that replaces some regions. They are noted on disk before it, and again after it for whoever has read the
// old keys meanwhile. In between the file cannot lose the first note.
func (j *Journal) replacing(regions []Region, ingest func() error) error {
	j.saving.Lock()
	defer j.saving.Unlock()
	j.noteRegions(regions)
	if err := j.write(); err != nil {
		return err
	}
	defer j.noteRegions(regions)
	return ingest()
}

func (j *Journal) noteRegions(regions []Region) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	for id := range j.tables {
		whole := tableSpan(id)
		for _, region := range regions {
			if bytes.Compare(region.Start, whole.End) < 0 && bytes.Compare(whole.Start, region.End) < 0 {
				j.add(id, region.Span, row.WholeRow)
			}
		}
	}
}

func tableSpan(table schema.TableID) Span {
	return Span{binary.BigEndian.AppendUint32(nil, uint32(table)), binary.BigEndian.AppendUint32(nil, uint32(table)+1)}
}

func (j *Journal) add(table schema.TableID, change Span, slots row.Slots) {
	t := j.tables[table]
	if t == nil {
		return
	} else if len(t.pending) == 0 {
		t.since = time.Now()
	} else if len(t.pending) > MaxJournalBytes {
		t.pending, t.consumed, change = nil, t.consumed+uint64(len(t.pending)), tableSpan(table)
	}
	t.pending = codec.AppendBytes(codec.AppendBytes(t.pending, change.Start), change.End)
	t.pending, j.dirty = binary.AppendUvarint(t.pending, uint64(slots)), true
}

// load starts empty if the file is damaged or has another version: copies are derived, and are then made again.
func (j *Journal) load(store *Store, fs vfs.FS, dir string) error {
	j.store, j.fs, j.dir, j.tables = store, fs, dir, map[schema.TableID]*tableJournal{}
	file, err := fs.Open(fs.PathJoin(dir, journalFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if len(data) < 5 || data[4] != journalVersion || binary.BigEndian.Uint32(data) != crc32.ChecksumIEEE(data[4:]) {
		j.dirty = true
		return err
	}
	for d := codec.NewDecoder(data[5:]); d.More(); {
		id := schema.TableID(d.Uvarint())
		j.tables[id] = &tableJournal{note: d.Bytes(), pending: slices.Clip(d.Bytes()), since: time.Now()}
	}
	j.publishWatched()
	return err
}

func (j *Journal) save() error {
	j.saving.Lock()
	defer j.saving.Unlock()
	return j.write()
}

func (j *Journal) write() (err error) {
	j.mutex.Lock()
	dirty, tables := j.dirty, map[schema.TableID]tableJournal{}
	for id, table := range j.tables {
		tables[id] = *table
	}
	j.dirty = false
	j.mutex.Unlock()
	if !dirty {
		return nil
	}
	data := []byte{4: journalVersion}
	for id, table := range tables {
		data = codec.AppendBytes(codec.AppendBytes(binary.AppendUvarint(data, uint64(id)), table.note), table.pending)
	}
	binary.BigEndian.PutUint32(data, crc32.ChecksumIEEE(data[4:]))
	if err = j.replaceFile(data); err != nil {
		j.mutex.Lock()
		defer j.mutex.Unlock()
		j.dirty = true
	}
	return err
}

func (j *Journal) replaceFile(data []byte) error {
	path := j.fs.PathJoin(j.dir, journalFile)
	file, err := j.fs.Create(path+".new", vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	dir, err := j.fs.OpenDir(j.dir)
	if err != nil {
		return err
	}
	return cmp.Or(j.fs.Rename(path+".new", path), dir.Sync(), dir.Close())
}
