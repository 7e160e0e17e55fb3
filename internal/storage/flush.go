package storage

import (
	"bytes"
	"container/heap"
	"time"
)

const (
	flushRetryDelay    = time.Second
	compactionPollTime = 20 * time.Millisecond
)

// Flush makes every committed batch durable.
func (s *Store) Flush() error {
	if s.memory.closed.Load() {
		return ErrClosed
	}
	return s.flush()
}

func (s *Store) flush() error {
	for _, shard := range s.allShards() {
		shard.Between(shard.seal)
	}
	return s.ingestSealed()
}

// flushWhenFull runs until the store closes. A flush that fails, as on a full disk, keeps its buffers and is tried again.
func (s *Store) flushWhenFull() {
	for {
		select {
		case <-s.running.Done():
			return
		case <-s.memory.full:
		}
		for s.memory.total.Load() >= s.memory.limit && s.running.Err() == nil {
			if s.db.Metrics().Levels[0].Sublevels >= maxSublevels {
				s.pause(compactionPollTime)
				continue
			}
			for err := s.flush(); err != nil && s.pause(flushRetryDelay); err = s.ingestSealed() {
				s.logger.Error("row store: a flush failed and is being tried again", "error", err)
			}
		}
	}
}

// pause sleeps, and reports whether the store is still open.
func (s *Store) pause(delay time.Duration) bool {
	select {
	case <-s.running.Done():
		return false
	case <-time.After(delay):
		return true
	}
}

// ingestSealed moves the sealed buffers of all shards into Pebble, in one atomic step.
func (s *Store) ingestSealed() error {
	if err := s.iterators.enter(); err != nil {
		return err
	}
	defer s.iterators.leave()
	s.ingesting.Lock()
	defer s.ingesting.Unlock()
	flushed := map[*Shard][]*buffer{}
	var queue overlayQueue
	for _, shard := range s.allShards() {
		shard.mu.Lock()
		sealed := shard.sealed
		shard.mu.Unlock()
		flushed[shard] = sealed
		o := new(overlay)
		o.addSealed(sealed)
		if o.seek(Span{End: afterAllKeys}, false); o.key != nil {
			queue = append(queue, o)
		}
	}
	tables := s.newTableWriter()
	tables.fail(s.journal.save())
	for heap.Init(&queue); len(queue) > 0 && tables.err == nil; {
		o := queue[0]
		key := o.key
		if k, value, found := o.take(); found {
			tables.add(k, key, value)
		}
		tables.fail(o.err)
		if o.key == nil {
			heap.Pop(&queue)
		} else if len(queue) > 1 {
			heap.Fix(&queue, 0)
		}
	}
	if err := tables.ingest(); err != nil {
		return err
	}
	for shard, buffers := range flushed {
		shard.release(buffers)
	}
	return nil
}

// afterAllKeys is above any key, since no table has the highest id.
var afterAllKeys = []byte{0xff, 0xff, 0xff, 0xff}

// overlayQueue is a heap of the overlays of different shards, by their next key.
type overlayQueue []*overlay

func (q overlayQueue) Len() int           { return len(q) }
func (q overlayQueue) Less(i, j int) bool { return bytes.Compare(q[i].key, q[j].key) < 0 }
func (q overlayQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *overlayQueue) Push(x any)        { *q = append(*q, x.(*overlay)) }

func (q *overlayQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
