package storage

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Shard is one writer's part of a store. No two shards may hold unflushed writes to the same key.
//
// Writes go between Begin and Commit. Readers see all of them or none, and so does a restart after a crash.
type Shard struct {
	store      *Store
	checkpoint func() uint64
	durable    atomic.Uint64

	writer sync.Mutex // held from Begin to Commit; guards the next six
	folder merger
	// changed lists the open batch's keys that the journal wants.
	changed []byte
	// dirty says that there has been a Commit since the last checkpoint.
	dirty bool
	// charged is how much of the active buffer the store's memory has been charged for.
	charged atomic.Int64
	err     error
	active  *buffer // also guarded by mu, for readers

	mu sync.Mutex // guards the rest
	// committed is above the refs of the active buffer that readers may see.
	committed ref
	// sealed are the buffers that wait for a flush, oldest first.
	sealed []*buffer
}

// NewShard adds a shard. Before each flush, between batches, the store calls checkpoint. That may write what the owner
// has kept in memory, and returns the mark that Durable reports after the flush.
func (s *Store) NewShard(durable uint64, checkpoint func() uint64) *Shard {
	shard := &Shard{store: s, checkpoint: checkpoint, active: newBuffer()}
	shard.durable.Store(durable)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shards[shard] = struct{}{}
	return shard
}

// Remove takes a flushed shard out of its store.
func (s *Shard) Remove() {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	delete(s.store.shards, s)
}

func (s *Store) allShards() []*Shard {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.shards))
}

// Durable returns the mark of the last checkpoint that is on disk.
func (s *Shard) Durable() uint64 { return s.durable.Load() }

// SetDurable moves the mark, after a Replace that has taken the owner to another state.
func (s *Shard) SetDurable(mark uint64) { s.durable.Store(mark) }

// BufferedBytes returns about how much the shard has written since its last flush began.
func (s *Shard) BufferedBytes() int64 { return s.charged.Load() }

// Begin starts a batch. It waits while the store's buffers are full.
func (s *Shard) Begin() error {
	if err := s.store.memory.waitForRoom(); err != nil {
		return err
	}
	s.writer.Lock()
	return nil
}

// Between runs a function while no batch is open.
func (s *Shard) Between(run func()) {
	s.writer.Lock()
	defer s.writer.Unlock()
	run()
}

// Set replaces a key's value.
func (s *Shard) Set(key, value []byte) { s.put(kindSet, key, value, nil) }

// Update is Set for a record that is the key's own, merged with change.
func (s *Shard) Update(key, record, change []byte) { s.put(kindSet, key, record, change) }

// Merge merges a record into a key's, without reading that from disk.
func (s *Shard) Merge(key, record []byte) { s.put(kindMerge, key, record, record) }

// Delete removes a key.
func (s *Shard) Delete(key []byte) { s.put(kindDelete, key, nil, nil) }

func (s *Shard) put(k kind, key, value, change []byte) {
	s.changed = s.store.journal.gather(s.changed, key, change)
	if err := s.active.put(k, key, value, &s.folder); err != nil {
		s.Fail(err)
	}
}

// Fail spoils the open batch. Nothing more of the shard becomes visible or durable.
func (s *Shard) Fail(err error) { s.err = cmp.Or(s.err, err) }

// Err returns the first failure. It may be called only within a batch.
func (s *Shard) Err() error { return s.err }

// Commit ends the batch and shows it to readers, unless the shard has failed.
func (s *Shard) Commit() error {
	defer s.writer.Unlock()
	if s.err != nil {
		return s.err
	}
	s.dirty = true
	s.mu.Lock()
	s.committed, s.changed = s.active.end, s.store.journal.noteKeys(s.changed)
	s.mu.Unlock()
	s.charge()
	return nil
}

func (s *Shard) charge() { s.store.memory.charge(s.active.bytes - s.charged.Swap(s.active.bytes)) }

// Flush, within a batch, commits what has been written so far and makes it durable.
func (s *Shard) Flush() error {
	s.dirty = true
	s.seal()
	if s.err != nil {
		return s.err
	}
	return s.store.ingestSealed()
}

// seal queues the active buffer for the next flush. The caller holds the writer lock.
func (s *Shard) seal() {
	if !s.dirty || s.err != nil {
		return
	}
	s.active.mark = s.checkpoint()
	if s.err != nil {
		return
	}
	s.charge()
	s.store.memory.active.Add(-s.charged.Swap(0))
	s.dirty = false
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changed = s.store.journal.noteKeys(s.changed)
	s.sealed, s.active, s.committed = append(s.sealed, s.active), newBuffer(), 0
}

// release forgets the oldest sealed buffers, which Pebble now has.
func (s *Shard) release(flushed []*buffer) {
	s.mu.Lock()
	s.sealed = slices.Clone(s.sealed[len(flushed):])
	s.mu.Unlock()
	for _, b := range flushed {
		s.durable.Store(b.mark)
		s.store.memory.release(b.bytes)
	}
}
