package load

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
)

const (
	// keysInMemory is how many keys a keyLog holds before it sends further ones to disk.
	keysInMemory = 1 << 16
	bucketBits   = 6
	sightingSize = 32

	// A sighting has a bit for each regular column. Those from lastFilledBit on share it, and wideGap says that one of them is empty.
	lastFilledBit = 62
	wideGap       = 1 << 63
)

// fingerprint stands for a key. With 128 bits, no two keys of a file share one.
type fingerprint [2]uint64

// sighting is a row as the keyLog sees it.
type sighting struct {
	key    fingerprint
	row    int64
	filled uint64
}

// history is what the rows of one key come to.
type history struct {
	lastRow       int64
	last, earlier uint64
}

// keyLog finds the rows that repeat a key, in fixed memory. It follows the first keys itself and deals the others' rows into files by
// their fingerprints; each file is then read by a keyLog of its own.
type keyLog struct {
	dir      string
	capacity int
	depth    int
	known    map[fingerprint]history
	repeated int64
	buckets  [1 << bucketBits]*bucket
}

type bucket struct {
	file *os.File
	*bufio.Writer
}

func newKeyLog(dir string) *keyLog {
	return &keyLog{dir: dir, capacity: keysInMemory, known: map[fingerprint]history{}}
}

// add takes the rows in order.
func (l *keyLog) add(s sighting) error {
	if before, seen := l.known[s.key]; seen || len(l.known) < l.capacity {
		if l.known[s.key] = (history{s.row, s.filled, before.earlier | before.last}); seen {
			l.repeated++
		}
		return nil
	}
	i := s.key[0] >> (l.depth * bucketBits) % uint64(len(l.buckets))
	if l.buckets[i] == nil {
		file, err := os.CreateTemp(l.dir, "keys")
		if err != nil {
			return err
		}
		l.buckets[i] = &bucket{file, bufio.NewWriterSize(file, 32<<10)}
		if err := os.Remove(file.Name()); err != nil { // so that a crash leaves nothing behind
			return err
		}
	}
	encoded := l.buckets[i].AvailableBuffer()
	for _, word := range [...]uint64{s.key[0], s.key[1], uint64(s.row), s.filled} {
		encoded = binary.LittleEndian.AppendUint64(encoded, word)
	}
	_, err := l.buckets[i].Write(encoded)
	return err
}

// finish counts the rows that repeated a key. It also returns the last row of each key that leaves empty what an earlier row filled.
func (l *keyLog) finish() (repeated int64, incomplete rowSet, err error) {
	err = l.drain(&incomplete)
	return l.repeated, incomplete, err
}

func (l *keyLog) drain(incomplete *rowSet) error {
	for _, h := range l.known {
		if h.earlier&^h.last&^wideGap != 0 || h.last&wideGap != 0 && h.earlier>>lastFilledBit&1 != 0 {
			incomplete.add(h.lastRow)
		}
	}
	for _, b := range l.buckets {
		if b == nil {
			continue
		}
		clear(l.known)
		next := &keyLog{dir: l.dir, capacity: l.capacity, depth: l.depth + 1, known: l.known}
		err := errors.Join(b.replay(next), next.drain(incomplete))
		if next.close(); err != nil {
			return err
		}
		l.repeated += next.repeated
	}
	return nil
}

func (b *bucket) replay(into *keyLog) error {
	if err := b.Flush(); err != nil {
		return err
	} else if _, err := b.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	reader, encoded := bufio.NewReaderSize(b.file, b.Size()), make([]byte, sightingSize)
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(encoded[8*i:]) }
	for {
		if _, err := io.ReadFull(reader, encoded); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := into.add(sighting{fingerprint{word(0), word(1)}, int64(word(2)), word(3)}); err != nil {
			return err
		}
	}
}

func (l *keyLog) close() {
	for _, b := range l.buckets {
		if b != nil {
			_ = b.file.Close() // Nothing reads it again.
		}
	}
}

// rowSet has a bit for each row, up to the highest that it holds.
type rowSet []byte

func (s *rowSet) add(row int64) {
	if missing := int(row/8) + 1 - len(*s); missing > 0 {
		*s = append(*s, make([]byte, missing)...)
	}
	(*s)[row/8] |= 1 << (row % 8)
}

func (s rowSet) has(row int64) bool { return row/8 < int64(len(s)) && s[row/8]&(1<<(row%8)) != 0 }
