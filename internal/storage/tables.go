package storage

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// incoming is the directory of files that are not part of the store yet. It is emptied at each start.
type incoming struct {
	fs   vfs.FS
	dir  string
	last atomic.Uint64
}

func (in *incoming) init(fs vfs.FS, storeDir string) error {
	in.fs, in.dir = fs, fs.PathJoin(storeDir, "incoming")
	if err := fs.RemoveAll(in.dir); err != nil {
		return err
	}
	return fs.MkdirAll(in.dir, 0o700)
}

func (in *incoming) create() (vfs.File, string, error) {
	path := in.fs.PathJoin(in.dir, fmt.Sprintf("%06d", in.last.Add(1)))
	file, err := in.fs.Create(path, vfs.WriteCategoryUnspecified)
	return file, path, err
}

// CreateTemporary makes a file beside the store's own, and returns it with a function that closes and removes it.
func (s *Store) CreateTemporary() (file vfs.File, discard func() error, err error) {
	file, path, err := s.incoming.create()
	return file, func() error { return cmp.Or(file.Close(), s.incoming.fs.Remove(path)) }, err
}

// tableWriter turns keys, in order, into tables for one ingestion. After a failure it does nothing.
type tableWriter struct {
	store   *Store
	current *sstable.Writer
	written int
	paths   []string
	// clearFrom is where the part of a cleared span starts that no table covers yet, or nil outside such a span.
	clearFrom []byte
	err       error
}

func (s *Store) newTableWriter() *tableWriter { return &tableWriter{store: s} }

func (w *tableWriter) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// ready opens a table if none is open, and reports whether all is well.
func (w *tableWriter) ready() bool {
	if w.current == nil && w.err == nil {
		file, path, err := w.store.incoming.create()
		if w.err = err; err == nil {
			options := w.store.config.MakeWriterOptions(0, w.store.db.TableFormat())
			options.DisableValueBlocks = true // as the span policy has it for compactions
			w.current, w.written = sstable.NewWriter(objstorageprovider.NewFileWritable(file), options), 0
			w.paths = append(w.paths, path)
		}
	}
	return w.err == nil
}

func (w *tableWriter) add(k kind, key, value []byte) {
	if w.written >= 2*tableBytes {
		if w.clearFrom != nil {
			w.endClear(key)
			w.beginClear(key)
		}
		w.closeTable()
	}
	if !w.ready() {
		return
	}
	w.written += len(key) + len(value)
	switch k {
	case kindMerge:
		w.err = w.current.Merge(key, value)
	case kindSet:
		w.err = w.current.Set(key, value)
	case kindDelete:
		w.err = w.current.Delete(key)
	}
}

// beginClear and endClear remove what the store had in a span. Keys added between them stay.
func (w *tableWriter) beginClear(start []byte) { w.clearFrom = bytes.Clone(start) }

func (w *tableWriter) endClear(end []byte) {
	if bytes.Compare(w.clearFrom, end) < 0 && w.ready() {
		w.err = w.current.DeleteRange(w.clearFrom, end)
	}
	w.clearFrom = nil
}

func (w *tableWriter) closeTable() {
	if w.current != nil {
		w.fail(w.current.Close())
		w.current, w.written = nil, 0
	}
}

// ingest makes the tables part of the store, durably and all at once.
func (w *tableWriter) ingest() error {
	if w.closeTable(); w.err == nil && len(w.paths) > 0 {
		w.err = w.store.db.Ingest(context.Background(), w.paths)
		w.store.iterators.refresh()
	}
	if w.err == nil {
		return nil
	}
	for _, path := range w.paths {
		_ = w.store.incoming.fs.Remove(path) // the next start removes it otherwise
	}
	return fmt.Errorf("writing to the row store: %w", w.err)
}
