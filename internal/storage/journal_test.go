package storage

import (
	"fmt"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

func TestTheJournalKeepsWhatWasFlushedAndNotConsumed(t *testing.T) {
	const watched, other = 7, 8
	succeed := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	open := func(files vfs.FS) *Store {
		store, err := Open(Options{Dir: "rows", FS: files})
		succeed(err)
		t.Cleanup(func() { succeed(store.Close()) })
		return store
	}
	files := vfs.NewCrashableMem()
	store := open(files)
	journal, shard := store.Journal(), store.NewShard(0, func() uint64 { return 0 })
	write := func(table schema.TableID, key string) {
		succeed(shard.Begin())
		shard.Set(row.AppendPartition(nil, table, []byte(key)), nil)
		succeed(shard.Commit())
	}
	expect := func(journal *Journal, want ...string) {
		t.Helper()
		writes, spans, _ := journal.Backlog(watched).Changes(100)
		var got []string
		for _, write := range writes {
			got = append(got, string(row.PartitionKeyOf(write.Key)))
		}
		for _, span := range spans {
			got = append(got, fmt.Sprintf("%x", span))
		}
		if !slices.Equal(got, want) {
			t.Errorf("the backlog is %q, and not %q", got, want)
		}
	}

	write(watched, "before")
	journal.Watch(watched)
	succeed(journal.SetNote(watched, []byte("note")))
	write(watched, "consumed")
	write(other, "other")
	write(watched, "flushed")
	_, _, end := journal.Backlog(watched).Changes(1)
	journal.Consume(watched, end)
	succeed(store.Flush())
	write(watched, "replayed")
	expect(journal, "flushed", "replayed")

	recovered := open(files.CrashClone(vfs.CrashCloneCfg{})).Journal()
	expect(recovered, "flushed")
	if notes := recovered.Notes(); len(notes) != 1 || string(notes[watched]) != "note" {
		t.Errorf("the notes are %v", notes)
	}

	for range MaxJournalBytes>>20 + 1 {
		write(watched, string(make([]byte, 1<<20)))
	}
	expect(journal, "{00000007 00000008}")
}
