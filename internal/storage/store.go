// Package storage keeps sorted keys and values in Pebble. It knows how records merge, and nothing of tablets or Raft.
//
// Writers own Shards, whose keys are disjoint. A shard collects writes in a hash-indexed buffer, and the store ingests
// the buffers of all shards as sorted tables, atomically, when they fill their share of memory. Pebble's own log and
// memtable are never used: the caller has a log, and replays it from the mark that Shard.Durable reports.
//
// A Store may be shared between goroutines; a Cursor may not.
package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// DefaultMemoryBytes is the budget of a store that is given none.
const DefaultMemoryBytes = 512 << 20

// ErrClosed refuses the use of a store after Close.
var ErrClosed = errors.New("the row store is closed")

// Options configure a Store.
type Options struct {
	Dir string
	// FS is the operating system's if nil.
	FS vfs.FS
	// MemoryBytes covers the block cache and the write buffers. Neither takes memory until it is used.
	MemoryBytes int64
	Logger      *slog.Logger
	// OnFailure, if set, hears of damaged files, from the goroutine that has read one.
	OnFailure func(error)
}

// Store is a node's row store.
type Store struct {
	db        *pebble.DB
	dir       string
	config    *pebble.Options
	logger    *slog.Logger
	iterators iteratorPool
	memory    memory
	incoming  incoming
	journal   Journal

	// ingesting orders flushes and replacements. It is taken after a shard's writer lock, never before.
	ingesting sync.Mutex

	mu     sync.Mutex // guards shards
	shards map[*Shard]struct{}

	running  context.Context
	stop     context.CancelFunc
	reclaims chan Span
	workers  sync.WaitGroup
}

// Open opens or creates a store. It refuses a directory that is in use, or that has another format.
func Open(options Options) (*Store, error) {
	options.FS = cmp.Or(options.FS, vfs.Default)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	options.MemoryBytes = cmp.Or(options.MemoryBytes, DefaultMemoryBytes)
	config := pebbleOptions(options)
	db, err := pebble.Open(options.Dir, config)
	if err != nil {
		return nil, fmt.Errorf("opening the row store in %s, which must have format %s and no other user: %w",
			options.Dir, formatName, err)
	}
	s := &Store{db: db, dir: options.Dir, config: config, logger: options.Logger, shards: map[*Shard]struct{}{}}
	s.iterators.init(db)
	s.memory.init(bufferBytes(options.MemoryBytes))
	if err := cmp.Or(s.incoming.init(options.FS, options.Dir), s.journal.load(s, options.FS, options.Dir)); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.running, s.stop = context.WithCancel(context.Background())
	s.reclaims = make(chan Span, maxReclaims)
	s.workers.Go(s.flushWhenFull)
	s.workers.Go(s.reclaimSpans)
	return s, nil
}

// Close flushes the store and closes it, once every open Cursor has been closed.
func (s *Store) Close() error {
	if !s.memory.close() {
		return ErrClosed
	}
	s.stop()
	s.workers.Wait()
	err := s.flush()
	s.iterators.close()
	s.ingesting.Lock()
	defer s.ingesting.Unlock()
	return errors.Join(err, s.db.Close())
}

// Span holds the keys from Start up to, but not including, End.
type Span struct {
	Start, End []byte
}

// DiskUsage estimates the bytes that a span takes on disk.
func (s *Store) DiskUsage(span Span) (int64, error) {
	if err := s.iterators.enter(); err != nil {
		return 0, err
	}
	defer s.iterators.leave()
	size, err := s.db.EstimateDiskUsage(span.Start, span.End)
	return int64(size), err
}

// Metrics describes the store at one moment.
type Metrics struct {
	// BufferedBytes is the memory that holds unflushed writes.
	BufferedBytes int64
	Pebble        *pebble.Metrics
}

// Metrics returns the store's metrics. The store must be open.
func (s *Store) Metrics() Metrics {
	return Metrics{BufferedBytes: s.memory.total.Load(), Pebble: s.db.Metrics()}
}
