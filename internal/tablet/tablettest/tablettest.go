// Package tablettest gives planners' tests a real tablet in memory, with no log or coordinator around it.
package tablettest

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/token"
)

// Store is a row.Reader and a row.Writer over one tablet that holds the whole ring. It may be shared.
type Store struct {
	// Clock is the proposer's clock.
	Clock  func() time.Time
	Tablet *tablet.Tablet

	t        testing.TB
	mu       sync.Mutex // orders commands, as a log would
	keyspace schema.Keyspace
}

// New returns an empty store with some tables, which may be of any keyspaces. It is closed when the test ends.
func New(t testing.TB, tables ...*schema.Table) *Store {
	t.Helper()
	s := &Store{Clock: time.Now, t: t, keyspace: schema.Keyspace{Tables: map[string]*schema.Table{}}}
	store, err := storage.Open(storage.Options{Dir: "rows", FS: vfs.NewMem(), MemoryBytes: 64 << 20, Logger: slog.New(slog.DiscardHandler)})
	s.must(err)
	t.Cleanup(func() { s.must(store.Close()) })
	set, err := tablet.OpenSet(store)
	s.must(err)
	s.Tablet, err = set.Create(tablet.Descriptor{ID: 1, Range: token.All})
	s.must(err)
	s.Put(tables...)
	return s
}

func (s *Store) must(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatal(err)
	}
}

// Put adds tables or replaces those of the same names, and builds their indexes.
func (s *Store) Put(tables ...*schema.Table) {
	s.t.Helper()
	for _, table := range tables {
		s.keyspace.Tables[table.String()] = table
	}
	s.must(s.Apply(s.Tablet.SchemaCommand(&s.keyspace, s.Tablet.SchemaVersion()+1)).Err)
	for command := s.Tablet.NextMaintenance(s.Clock()); command != nil; command = s.Tablet.NextMaintenance(s.Clock()) {
		s.must(s.Apply(command).Err)
	}
}

// Apply runs a command as the next entry of the log.
func (s *Store) Apply(command []byte) tablet.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	results, err := s.Tablet.Apply(s.Tablet.Applied()+1, s.Clock().UnixMicro(), [][]byte{command}, nil)
	if err != nil {
		return tablet.Result{Err: err}
	}
	return results[0]
}

// Read implements row.Reader.
func (s *Store) Read(_ context.Context, read *row.Read, _ consistency.Level, visit func(*row.Row) bool) error {
	return s.Tablet.Read(read, visit)
}

// Write implements row.Writer.
func (s *Store) Write(_ context.Context, w *row.Write, _ consistency.Level) (row.Outcome, error) {
	result := s.Apply(tablet.AppendWrite(nil, tablet.RetryID{}, w.Mutations, w.Conditions))
	return result.Outcome, result.Err
}

// Submit implements row.Writer.
func (s *Store) Submit(w *row.Write, level consistency.Level, done row.Completion) {
	done.Complete(s.Write(context.Background(), w, level))
}

// Truncate implements row.Writer.
func (s *Store) Truncate(_ context.Context, table *schema.Table) error {
	return s.Apply(tablet.TruncateCommand(tablet.RetryID{}, table.ID)).Err
}
