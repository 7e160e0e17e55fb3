package storage

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"sync"
)

// kind says what a write does to what lies below it.
type kind uint8

const (
	kindMerge kind = iota
	kindSet
	kindDelete
)

// ref locates a version in an arena: the chunk above offsetBits, the offset below. A later version has a greater ref.
type ref uint64

const (
	offsetBits    = 18
	maxChunkBytes = 1 << offsetBits
	minChunkBytes = 2 << 10
	// refBits leaves the rest of a hash slot for the hash.
	refBits = 40
	refMask = 1<<refBits - 1

	// A version opens with the refs previous and below, the sizes of its key and value, and its kind.
	versionHeaderSize = 5 + 5 + 4 + 4 + 1
	// foldBytes is the size up to which a record is always merged with a new one at once.
	foldBytes = 512
)

// arena holds versions in chunks of plain bytes, which the garbage collector need not scan. They never change or move.
type arena [][]byte

// version is one write to a key.
type version []byte

func (a arena) at(r ref) version { return a[r>>offsetBits][r&(maxChunkBytes-1):] }

// previous is the version that this one supersedes, for readers that began before it.
func (v version) previous() ref { return ref(binary.LittleEndian.Uint64(v) & refMask) }

// below is the version that this one has yet to be merged with.
func (v version) below() ref { return ref(binary.LittleEndian.Uint64(v[5:]) & refMask) }

func (v version) kind() kind { return kind(v[18]) }

func (v version) size() int {
	return versionHeaderSize + int(binary.LittleEndian.Uint32(v[10:])) + int(binary.LittleEndian.Uint32(v[14:]))
}

func (v version) key() []byte { return v[versionHeaderSize:][:binary.LittleEndian.Uint32(v[10:])] }

func (v version) value() []byte {
	size := binary.LittleEndian.Uint32(v[14:])
	return v[versionHeaderSize+binary.LittleEndian.Uint32(v[10:]):][:size:size]
}

var hashSeed = maphash.MakeSeed()

// buffer holds a shard's unflushed writes. It has one writer, which reads it without a lock, and many readers.
// Keys are found by hash, and put in order only when a cursor or a flush needs that.
type buffer struct {
	mu    sync.Mutex // guards the next three against readers
	arena arena
	// slots is an open-addressed table of the latest version of each key: hash above refBits, ref below.
	slots    []uint64
	unsorted []entry

	sorting sync.Mutex // guards runs; taken before mu
	runs    []run

	// Only the writer uses the rest.
	keys, chunkUsed int
	// end is above every ref so far.
	end   ref
	bytes int64
	// mark is what Shard.Durable becomes once the buffer is on disk.
	mark uint64
}

func newBuffer() *buffer {
	// Ref 0 means none, so the first chunk is empty.
	return &buffer{arena: arena{nil}, slots: make([]uint64, 16)}
}

// find returns the index of a key's slot, or of the free one where it belongs, and the hash to put there.
func (b *buffer) find(key []byte) (index, hash uint64) {
	hash = maphash.Bytes(hashSeed, key) >> refBits
	mask := uint64(len(b.slots) - 1)
	for index = hash & mask; b.slots[index] != 0; index = (index + 1) & mask {
		if slot := b.slots[index]; slot>>refBits == hash && bytes.Equal(b.arena.at(ref(slot&refMask)).key(), key) {
			break
		}
	}
	return index, hash
}

// latest returns the last version of a key, or 0, and an arena that holds it.
func (b *buffer) latest(key []byte) (ref, arena) {
	b.mu.Lock()
	defer b.mu.Unlock()
	index, _ := b.find(key)
	return ref(b.slots[index] & refMask), b.arena
}

// put adds a version. A record is merged with those below it while they are not much larger, so a hot row stays one
// record, while n additions to a large collection copy each element only log n times.
func (b *buffer) put(k kind, key, value []byte, folder *merger) error {
	index, hash := b.find(key)
	previous := ref(b.slots[index] & refMask)
	var below ref
	if k == kindMerge && previous != 0 {
		folder.reset(value)
		for below = previous; below != 0; below = b.arena.at(below).below() {
			old := b.arena.at(below)
			if len(old.value()) > 2*len(folder.record)+foldBytes {
				break
			}
			if k = min(old.kind(), kindSet); old.kind() != kindDelete {
				if err := folder.MergeOlder(old.value()); err != nil {
					return err
				}
			}
		}
		value = folder.record
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	at := b.appendVersion(k, previous, below, key, value)
	b.slots[index] = hash<<refBits | uint64(at)
	b.unsorted = append(b.unsorted, newEntry(key, at))
	if previous == 0 {
		if b.keys++; b.keys > len(b.slots)/2 {
			b.growSlots()
		}
	}
	return nil
}

func (b *buffer) appendVersion(k kind, previous, below ref, key, value []byte) ref {
	size := versionHeaderSize + len(key) + len(value)
	if last := b.arena[len(b.arena)-1]; b.chunkUsed+size > len(last) {
		b.arena = append(b.arena, make([]byte, max(size, min(2*len(last), maxChunkBytes), minChunkBytes)))
		b.chunkUsed = 0
	}
	at := ref(len(b.arena)-1)<<offsetBits | ref(b.chunkUsed)
	v := b.arena.at(at)
	binary.LittleEndian.PutUint64(v, uint64(previous))
	binary.LittleEndian.PutUint64(v[5:], uint64(below))
	binary.LittleEndian.PutUint32(v[10:], uint32(len(key)))
	binary.LittleEndian.PutUint32(v[14:], uint32(len(value)))
	v[18] = byte(k)
	copy(v[versionHeaderSize:], key)
	copy(v[versionHeaderSize+len(key):], value)
	b.chunkUsed += size
	b.end = at + 1
	b.bytes += int64(size + indexBytesPerVersion)
	return at
}

// indexBytesPerVersion is about what slots and entries take for each version.
const indexBytesPerVersion = 48

func (b *buffer) growSlots() {
	grown := make([]uint64, 2*len(b.slots))
	mask := uint64(len(grown) - 1)
	for _, slot := range b.slots {
		if slot == 0 {
			continue
		}
		index := slot >> refBits & mask
		for grown[index] != 0 {
			index = (index + 1) & mask
		}
		grown[index] = slot
	}
	b.slots = grown
}
