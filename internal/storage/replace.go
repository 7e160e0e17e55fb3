package storage

import (
	"bytes"
	"errors"
	"io"
)

// Region is a span whose keys are to be removed: all of them, or if Owns is set those for which it reports true.
type Region struct {
	Span
	Owns func(key, value []byte) bool
}

// Entries returns the next key and value, which are valid until the next call, or io.EOF after the last.
type Entries func() (key, value []byte, err error)

// Replace removes the keys of some regions and sets others, durably and all at once.
// Regions and entries, which may be nil, must be in order. It runs within a batch, straight after Flush. publish is called with the step
// that makes the change visible, so that the caller can hold a lock around it.
func (s *Shard) Replace(regions []Region, entries Entries, publish func(ingest func() error) error) error {
	old, err := s.store.Open()
	if err != nil {
		return err
	}
	defer old.Close()
	r := replacement{tables: s.store.newTableWriter(), entries: entries}
	if entries != nil {
		r.advance()
	}
	for _, region := range regions {
		r.copyUntil(region.Start)
		if region.Owns != nil {
			r.deleteOwned(old, region)
		} else if old.Seek(region.Span, false) {
			r.tables.beginClear(region.Start)
			r.copyUntil(region.End)
			r.tables.endClear(region.End)
		}
	}
	r.copyUntil(afterAllKeys)
	r.tables.fail(old.Err())
	r.tables.closeTable()
	s.store.ingesting.Lock()
	defer s.store.ingesting.Unlock()
	return publish(func() error { return s.store.journal.replacing(regions, r.tables.ingest) })
}

type replacement struct {
	tables  *tableWriter
	entries Entries
	// key is nil after the last entry.
	key, value []byte
}

func (r *replacement) advance() {
	var err error
	if r.key, r.value, err = r.entries(); err != nil {
		if r.key = nil; !errors.Is(err, io.EOF) {
			r.tables.fail(err)
		}
	}
}

func (r *replacement) copyUntil(end []byte) {
	for r.key != nil && r.tables.err == nil && bytes.Compare(r.key, end) < 0 {
		r.tables.add(kindSet, r.key, r.value)
		r.advance()
	}
}

func (r *replacement) deleteOwned(old *Cursor, region Region) {
	for ok := old.Seek(region.Span, false); ok; ok = old.Next() {
		if key := old.Key(); region.Owns(key, old.Value()) {
			if r.copyUntil(key); !bytes.Equal(r.key, key) {
				r.tables.add(kindDelete, key, nil)
			}
		}
	}
}
