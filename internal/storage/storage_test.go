package storage

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/mantodb/manto/internal/row"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func open(fs vfs.FS, memoryBytes int64) *Store {
	return must(Open(Options{Dir: "data/rows", FS: fs, MemoryBytes: memoryBytes, Logger: slog.New(slog.DiscardHandler)}))
}

func record(timestamp int64, slot, size int) []byte {
	stamp := row.Stamp{Timestamp: timestamp}
	return row.AppendRecord(nil, stamp, []row.Cell{{Slot: row.SlotOf(1) + row.Slot(slot), Stamp: stamp, Value: make([]byte, size)}})
}

type contents map[string][]byte

// compare checks lookups and walks of a random span against a map.
func (want contents) compare(t *testing.T, cursor *Cursor, randomKey func() []byte) {
	t.Helper()
	key := randomKey()
	if got, _ := cursor.Get(key); !bytes.Equal(got, want[string(key)]) {
		t.Fatalf("%q has %x, want %x", key, got, want[string(key)])
	}
	span := Span{randomKey(), randomKey()}
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(k string) bool { return k < string(span.Start) || k >= string(span.End) })
	for _, reverse := range []bool{false, true} {
		var got []string
		for ok := cursor.Seek(span, reverse); ok; ok = cursor.Next() {
			if got = append(got, string(cursor.Key())); !bytes.Equal(cursor.Value(), want[string(cursor.Key())]) {
				t.Fatalf("%q has %x in a walk, want %x", cursor.Key(), cursor.Value(), want[string(cursor.Key())])
			}
		}
		if !slices.Equal(got, keys) {
			t.Fatalf("%q, reverse %t: got %q, want %q", span, reverse, got, keys)
		}
		slices.Reverse(keys)
	}
}

func (want contents) writeAtRandom(random *rand.Rand, shard *Shard, key []byte) {
	value := record(random.Int64N(1000), random.IntN(20), random.IntN(2)*random.IntN(900))
	switch random.IntN(8) {
	case 0:
		shard.Delete(key)
		delete(want, string(key))
	case 1:
		shard.Set(key, value)
		want[string(key)] = value
	default:
		shard.Merge(key, value)
		want[string(key)] = must(row.Merge(nil, want[string(key)], value))
	}
}

func TestCursorsKeepTheirMoment(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, store := rand.New(rand.NewPCG(seed, 0)), open(vfs.NewMem(), 1<<20)
			randomKey := func() []byte { return fmt.Appendf(nil, "%012d%d", random.IntN(3), random.IntN(15)) }
			shard, now := store.NewShard(0, func() uint64 { return 0 }), contents{}
			old, then := must(shard.Open()), contents{}
			for step := range 300 {
				before := maps.Clone(now)
				check(shard.Begin())
				for range random.IntN(8) {
					now.writeAtRandom(random, shard, randomKey())
				}
				live, committed := must(shard.OpenLive()), must(shard.Open())
				now.compare(t, live, randomKey)
				check(errors.Join(live.Close(), shard.Commit()))
				before.compare(t, committed, randomKey)
				then.compare(t, old, randomKey)
				if step%40 == 0 {
					old, committed, then = committed, old, before
				}
				check(committed.Close())
				if random.IntN(30) == 0 {
					check(store.Flush())
				}
			}
			check(errors.Join(old.Close(), store.Close()))
		})
	}
}

// Each batch writes its number to all of a shard's keys, so any view in which they differ is torn.
func TestBatchesAreWholeToReadersAndAfterPowerLoss(t *testing.T) {
	const shards, keys, batches = 2, 20, 400
	fs := vfs.NewCrashableMem()
	store := open(fs, 1<<20)
	lastBatch := func(cursor *Cursor, shard int) uint64 {
		var seen []int64
		for ok := cursor.Seek(Span{[]byte{byte(shard)}, []byte{byte(shard + 1)}}, false); ok; ok = cursor.Next() {
			seen = append(seen, must(row.Summarize(cursor.Value())).Newest)
		}
		if check(cursor.Close()); len(seen) == 0 {
			return 0
		}
		if len(seen) != keys || slices.Min(seen) != slices.Max(seen) {
			t.Errorf("torn batch: %v", seen)
		}
		return uint64(seen[0])
	}
	var group sync.WaitGroup
	for id := range shards {
		var written uint64
		var done atomic.Bool
		shard := store.NewShard(0, func() uint64 { return written })
		group.Go(func() {
			for range batches {
				check(shard.Begin())
				written++
				for key := range keys {
					shard.Merge([]byte{byte(id), byte(key)}, record(int64(written), 0, 100))
				}
				check(shard.Commit())
			}
			done.Store(true)
		})
		group.Go(func() {
			for i := uint64(0); i < 100 && !done.Load(); i++ {
				lastBatch(must(shard.Open()), id)
				durable := shard.Durable()
				survivor := open(fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: rand.New(rand.NewPCG(i, 0))}), 1<<20)
				if got := lastBatch(must(survivor.Open()), id); got < durable {
					t.Errorf("batch %d was durable, but only %d survived", durable, got)
				}
				check(survivor.Close())
			}
		})
	}
	group.Wait()
	check(store.Close())
}

func TestFailedFlushLosesNothing(t *testing.T) {
	full := &errorfs.Toggle{Injector: errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite {
			return errors.New("no space left on device")
		}
		return nil
	})}
	store := open(errorfs.Wrap(vfs.NewMem(), full), 0)
	shard, key := store.NewShard(0, func() uint64 { return 7 }), []byte("key")
	check(shard.Begin())
	shard.Set(key, key)
	check(shard.Commit())
	full.On()
	if err := store.Flush(); err == nil || shard.Durable() != 0 {
		t.Fatalf("a flush to a full disk gave %v, and the mark %d", err, shard.Durable())
	}
	cursor := must(shard.Open())
	contents{"key": key}.compare(t, cursor, func() []byte { return key })
	full.Off()
	if check(errors.Join(cursor.Close(), store.Flush())); shard.Durable() != 7 {
		t.Fatalf("the mark is %d after the disk has room again", shard.Durable())
	}
	check(store.Close())
}

func TestOpenRefuses(t *testing.T) {
	busy := t.TempDir()
	defer must(Open(Options{Dir: busy})).Close()
	if _, err := Open(Options{Dir: busy}); err == nil || !strings.Contains(err.Error(), "lock") {
		t.Errorf("a directory in use: %v", err)
	}

	options := Options{Dir: "rows", FS: vfs.NewMem(), MemoryBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)}
	later := pebbleOptions(options)
	later.Comparer.Name = "manto.rows.2"
	check(must(pebble.Open(options.Dir, later)).Close())
	if _, err := Open(options); err == nil || !strings.Contains(err.Error(), "manto.rows.2") {
		t.Errorf("a later format: %v", err)
	}
}
