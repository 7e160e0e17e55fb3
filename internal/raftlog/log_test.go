package raftlog

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

const testSegmentBytes = 16 << 10

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// contents describes all that a log holds.
func contents(l *Log) map[GroupID]string {
	all := map[GroupID]string{}
	for _, id := range l.Groups() {
		g := l.Group(id)
		state := g.State()
		text := fmt.Sprint(state.Term, state.Cut)
		for _, entry := range must(g.Entries(state.Cut.Index+1, math.MaxUint64, math.MaxUint64)) {
			text += fmt.Sprint(entry.EntryID, entry.Type, len(entry.Data), checksum(entry.Data))
		}
		if text != "0 {0 0}" {
			all[id] = text
		}
	}
	return all
}

func change(random *rand.Rand, l *Log) {
	g := l.Group(GroupID(random.IntN(4)))
	cut, last := g.State().Cut.Index, g.Last().Index
	inside := cut + random.Uint64N(last-cut+1)
	switch choice := random.IntN(20); choice {
	case 0, 1, 2:
		term, _ := g.Term(inside)
		g.Update(func(s *State) { s.Cut = EntryID{inside, term} })
	case 3:
		g.Reset(func(s *State) { s.Cut = EntryID{inside + 3, s.Term} })
	case 4:
		g.Update(func(s *State) { s.Term++ })
	case 5:
		if err := g.Relocate(math.MaxUint64); err != nil {
			panic(err)
		}
	default:
		if choice > 6 {
			inside = last
		}
		data := bytes.Repeat([]byte{byte(random.Uint32())}, random.IntN(3000))
		g.Append(Entry{EntryID{inside + 1, random.Uint64()}, uint8(random.IntN(3)), data})
	}
}

// TestPowerLoss cuts the power before a random file operation, on a disk that is full now and then.
// What is found must be the log as of the last sync, or of the one that was under way.
func TestPowerLoss(t *testing.T) {
	for seed := range uint64(40) {
		random, disk := rand.New(rand.NewPCG(seed, 0)), vfs.NewCrashableMem()
		var synced, syncing map[GroupID]string
		for range 8 {
			var wreck *vfs.MemFS
			fuse, opened := random.IntN(150), false
			l, err := Open(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
					if fuse--; fuse == -1 {
						wreck = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: random.IntN(101), RNG: random})
					}
					if opened && op.Kind != errorfs.OpFileSync && op.Kind != errorfs.OpFileClose && random.IntN(20) == 0 {
						return syscall.ENOSPC
					}
				}
				return nil
			})), "/a/log", testSegmentBytes)
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if found := contents(l); !maps.Equal(found, synced) && !maps.Equal(found, syncing) {
				t.Fatalf("seed %d: found\n%v\nwant\n%v\nor\n%v", seed, found, synced, syncing)
			}
			for opened, syncing = true, contents(l); wreck == nil; {
				synced = syncing
				for range random.IntN(6) {
					change(random, l)
				}
				syncing = contents(l)
				for err := error(syscall.ENOSPC); err != nil; err = cmp.Or(l.Sync(), l.Reclaim()) {
					if !errors.Is(err, syscall.ENOSPC) {
						t.Fatal(err)
					}
				}
				l.Group(GroupID(random.IntN(4))).Evict(math.MaxUint64)
			}
			disk = wreck
		}
	}
}

// filled returns a disk with a closed log of three segments.
func filled(t *testing.T) *vfs.MemFS {
	disk := vfs.NewMem()
	l := must(Open(disk, "log", testSegmentBytes))
	for index := uint64(1); l.Segments() < 3 || index%4 != 0; index++ {
		l.Group(1).Append(Entry{EntryID: EntryID{index, 1}, Data: bytes.Repeat([]byte("x"), 1000)})
		if err := l.Sync(); err != nil {
			t.Fatal(err)
		}
	}
	if err := l.Close(); err != nil {
		t.Fatal(err)
	}
	return disk
}

func rewrite(disk vfs.FS, name string, edit func([]byte) []byte) {
	data := must(io.ReadAll(must(disk.Open(name))))
	must(must(disk.Create(name, vfs.WriteCategoryUnspecified)).Write(edit(data)))
}

func TestDamageIsRefused(t *testing.T) {
	flipLast := func(data []byte) []byte { data[bytes.LastIndex(data, []byte("xxxxxxxx"))]++; return data }
	for name, damage := range map[string]func(*vfs.MemFS){
		"first frame": func(d *vfs.MemFS) { rewrite(d, "log/0000000003.log", func(b []byte) []byte { b[100]++; return b }) },
		"last write":  func(d *vfs.MemFS) { rewrite(d, "log/0000000003.log", flipLast) },
		"sealed end":  func(d *vfs.MemFS) { rewrite(d, "log/0000000001.log", flipLast) },
		"header":      func(d *vfs.MemFS) { rewrite(d, "log/0000000002.log", func(b []byte) []byte { b[22]++; return b }) },
		"short file":  func(d *vfs.MemFS) { rewrite(d, "log/0000000002.log", func(b []byte) []byte { return b[:5000] }) },
		"lost middle": func(d *vfs.MemFS) { _ = d.Remove("log/0000000002.log") },
		"lost start":  func(d *vfs.MemFS) { _ = d.Remove("log/0000000001.log") },
	} {
		disk := filled(t)
		damage(disk)
		if _, err := Open(disk, "log", testSegmentBytes); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestUnknownVersionIsRefused(t *testing.T) {
	disk := filled(t)
	rewrite(disk, "log/0000000001.log", func(data []byte) []byte { data[8] = 2; return data })
	if _, err := Open(disk, "log", testSegmentBytes); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("got %v", err)
	}
}

func TestRelocationFreesSegments(t *testing.T) {
	l := must(Open(filled(t), "log", testSegmentBytes))
	before := contents(l)
	if pins := l.Pins(1); !slices.Equal(pins, []Pin{{1, 16}}) {
		t.Errorf("the pins are %v", pins)
	}
	if err := errors.Join(l.Group(1).Relocate(math.MaxUint64), l.Reclaim()); err != nil {
		t.Fatal(err)
	}
	if l.Group(1).Evict(math.MaxUint64); l.Segments() != 1 || !maps.Equal(contents(l), before) {
		t.Errorf("%d segments hold %v", l.Segments(), contents(l))
	}
}

// TestDocumentedBytes pins the example in docs/log-format.md.
func TestDocumentedBytes(t *testing.T) {
	frame := appendState(make([]byte, frameHeaderBytes), 7, State{Term: 2, Vote: 3, Commit: 1, Cut: EntryID{1, 1}})
	frame = appendEntry(frame, 7, Entry{EntryID: EntryID{2, 2}, Data: []byte("hi")})
	segmentHeader{salt: [8]byte{1, 2, 3, 4, 5, 6, 7, 8}}.sealFrame(frame)
	const want = "0102030405060708" + "c34d08fc" + "10000000" + "0107020301010100" + "0207020200026869"
	if got := hex.EncodeToString(frame); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzReplayFrame(f *testing.F) {
	f.Add(appendClear(appendEntry(appendState(nil, 1, State{Term: 1}), 1, Entry{EntryID: EntryID{1, 1}, Data: []byte("a")}), 1))
	f.Fuzz(func(t *testing.T, payload []byte) {
		l := &Log{groups: map[GroupID]*Group{}}
		if err := l.replayFrame(payload, position{1, uint32(len(payload))}); err != nil && !errors.Is(err, ErrCorrupt) {
			t.Errorf("got %v", err)
		}
	})
}
