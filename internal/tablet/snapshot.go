package tablet

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"io"
	"math"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
)

const (
	snapshotMagic       = "manto.snapshot.1"
	snapshotBufferBytes = 256 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Snapshot is a tablet as it was at one log index. It keeps files and buffers alive, so close it soon.
type Snapshot struct {
	Descriptor
	Applied uint64

	state   []byte
	catalog *catalog
	cursor  *storage.Cursor
}

// Snapshot captures the tablet between two log entries.
func (t *Tablet) Snapshot() (snapshot *Snapshot, err error) {
	t.shard.Between(func() {
		m := &t.machine
		snapshot = &Snapshot{Descriptor: m.state.Descriptor, Applied: m.state.Applied, state: mustMarshal(m.state), catalog: m.catalog}
		if err = t.shard.Err(); m.catalog.destroyed {
			err = ErrDestroyed
		}
		if err == nil {
			snapshot.cursor, err = t.shard.Open()
		}
	})
	if err != nil {
		return nil, err
	}
	return snapshot, nil
}

// Close releases the snapshot. It may be called more than once.
func (s *Snapshot) Close() error {
	cursor := s.cursor
	if s.cursor = nil; cursor == nil {
		return nil
	}
	return cursor.Close()
}

// walk visits every shared key of the tablet but its state, in order.
func (s *Snapshot) walk(visit func(key, value []byte) error) (err error) {
	regions := append([]storage.Region{{Span: localSpan(s.ID, areaTables, areaUnshared)}}, s.catalog.regions()...)
	walkRegions(s.cursor, regions, func(key, value []byte, owned bool) bool {
		if owned {
			err = visit(key, value)
		}
		return err == nil
	})
	return cmp.Or(err, s.cursor.Err())
}

// WriteTo streams the snapshot, for Set.Stage.
func (s *Snapshot) WriteTo(w io.Writer) (written int64, err error) {
	pending, sum := []byte(snapshotMagic), uint32(0)
	flush := func() error {
		n, err := w.Write(pending)
		written, sum, pending = written+int64(n), crc32.Update(sum, castagnoli, pending), pending[:0]
		return err
	}
	pending = row.AppendPart(pending, localKey(s.ID, areaState), s.state)
	err = s.walk(func(key, value []byte) error {
		if pending = row.AppendPart(pending, key, value); len(pending) < snapshotBufferBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return written, err
	}
	pending = append(pending, 0)
	pending = binary.BigEndian.AppendUint32(pending, crc32.Update(sum, castagnoli, pending))
	err = flush()
	return written, err
}

// Checksum sums the tablet's tables, cells and index entries. Replicas at the same index have the same sum,
// however their records were merged.
func (s *Snapshot) Checksum() (sum uint64, err error) {
	polynomial := crc64.MakeTable(crc64.ECMA)
	var cleaned, part []byte
	err = s.walk(func(key, value []byte) (err error) {
		if s.catalog.tables[schema.TableID(binary.BigEndian.Uint32(key))] != nil && !isRangeTombstone(key) {
			cleaned, err = row.Clean(cleaned[:0], value, keeping(row.NoTimestamp))
			value = cleaned
		}
		part = row.AppendPart(part[:0], key, value)
		sum = crc64.Update(sum, polynomial, part)
		return err
	})
	return sum, err
}

// Checksum returns the sum of a snapshot taken now, and its index.
func (t *Tablet) Checksum() (index, sum uint64, err error) {
	s, err := t.Snapshot()
	if err != nil {
		return 0, 0, err
	}
	sum, err = s.Checksum()
	return s.Applied, sum, cmp.Or(err, s.Close())
}

// snapshotReader decodes a stream, and checks its order and its checksum.
type snapshotReader struct {
	in            *bufio.Reader
	sum           hash.Hash32
	key, previous bytes.Buffer
	value         bytes.Buffer
	scratch       []byte
}

func newSnapshotReader(r io.Reader) (*snapshotReader, error) {
	s := &snapshotReader{in: bufio.NewReaderSize(r, snapshotBufferBytes), sum: crc32.New(castagnoli)}
	if err := s.readExactly(&s.value, uint64(len(snapshotMagic))); err != nil {
		return nil, err
	}
	if s.value.String() != snapshotMagic {
		return nil, fmt.Errorf("the snapshot has format %q, and only %q is known", s.value.String(), snapshotMagic)
	}
	return s, nil
}

// readExactly takes memory only as bytes arrive, whatever size a damaged stream claims.
func (s *snapshotReader) readExactly(into *bytes.Buffer, size uint64) error {
	for into.Reset(); size > 0; {
		chunk, err := s.in.Peek(int(min(size, snapshotBufferBytes)))
		if err != nil {
			return cutShort(err)
		}
		into.Write(chunk)
		s.sum.Write(chunk)
		size -= uint64(len(chunk))
		_, _ = s.in.Discard(len(chunk)) // they are buffered
	}
	return nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (s *snapshotReader) readBytes(into *bytes.Buffer) error {
	size, err := binary.ReadUvarint(s.in)
	if err != nil {
		return cutShort(err)
	}
	s.scratch = binary.AppendUvarint(s.scratch[:0], size)
	s.sum.Write(s.scratch)
	return s.readExactly(into, size)
}

// next is a storage.Entries.
func (s *snapshotReader) next() (key, value []byte, err error) {
	s.key, s.previous = s.previous, s.key
	if err := s.readBytes(&s.key); err != nil {
		return nil, nil, err
	}
	if s.key.Len() == 0 {
		want := s.sum.Sum(nil)
		if err := s.readExactly(&s.value, crc32.Size); err != nil || !bytes.Equal(s.value.Bytes(), want) {
			return nil, nil, cmp.Or(err, errors.New("the snapshot's checksum is wrong"))
		}
		return nil, nil, io.EOF
	}
	if bytes.Compare(s.key.Bytes(), s.previous.Bytes()) <= 0 {
		return nil, nil, codec.ErrMalformed
	}
	err = s.readBytes(&s.value)
	return s.key.Bytes(), s.value.Bytes(), err
}

// Staged is a snapshot that has been received whole, and waits in a file.
type Staged struct {
	Descriptor
	Applied uint64

	tables  []schema.TableID
	file    io.ReaderAt
	discard func() error
}

// Discard removes the file. It may be called more than once, and after Install.
func (s *Staged) Discard() error {
	discard := s.discard
	if s.discard = nil; discard == nil {
		return nil
	}
	return discard()
}

// Stage receives and checks a snapshot. It changes no tablet.
func (s *Set) Stage(r io.Reader) (*Staged, error) {
	file, discard, err := s.store.CreateTemporary()
	if err != nil {
		return nil, err
	}
	// A file system may use what it is given to write as scratch space, so the file gets a copy.
	copied := bufio.NewWriterSize(file, 2*snapshotBufferBytes)
	staged, err := checkSnapshot(io.TeeReader(r, copied))
	if err = cmp.Or(err, copied.Flush()); err != nil {
		return nil, errors.Join(fmt.Errorf("receiving a snapshot: %w", err), discard())
	}
	staged.file, staged.discard = file, discard
	return staged, nil
}

func checkSnapshot(r io.Reader) (*Staged, error) {
	reader, err := newSnapshotReader(r)
	if err != nil {
		return nil, err
	}
	_, first, err := reader.next()
	if err != nil {
		return nil, cutShort(err)
	}
	saved, err := decodeState(first)
	if err != nil {
		return nil, err
	}
	staged, tables := &Staged{Descriptor: saved.Descriptor, Applied: saved.Applied}, localKey(saved.ID, areaTables)
	for {
		key, _, err := reader.next()
		if errors.Is(err, io.EOF) {
			return staged, nil
		} else if err != nil {
			return nil, err
		}
		if id, isTable := bytes.CutPrefix(key, tables); isTable && len(id) == row.TableSize {
			staged.tables = append(staged.tables, schema.TableID(binary.BigEndian.Uint32(id)))
		}
	}
}

// Install puts a staged snapshot in the place of the tablet with its id, or makes that tablet, durably and all at once.
// If it succeeds it discards the snapshot.
func (s *Set) Install(staged *Staged) (*Tablet, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	t, err := s.place(staged.Descriptor)
	if err != nil {
		return nil, err
	}
	reader, err := newSnapshotReader(io.NewSectionReader(staged.file, 0, math.MaxInt64))
	if err != nil {
		return nil, err
	}
	if t != nil {
		err = t.flushAnd(func() error { return t.install(staged, reader) })
	} else {
		// Nothing of the new tablet may be flushed before the snapshot is in place, so its shard commits no batch.
		t = newTablet(s, newState(staged.Descriptor), nil)
		if t.shard.Between(func() { err = t.install(staged, reader) }); err != nil {
			t.shard.Remove()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("installing a snapshot of tablet %d: %w", staged.ID, err)
	}
	s.add(t)
	return t, staged.Discard()
}

func (t *Tablet) install(staged *Staged, reader *snapshotReader) error {
	old := t.machine.catalog
	regions := append(old.regions(), wholeLocal(old.ID))
	// Tables that are new here have nothing to clear, but the store's journal must hear that their rows change.
	for _, id := range staged.tables {
		if old.tables[id] == nil {
			regions = append(regions, storage.Region{Span: tokenSpan(uint32(id), staged.Range)})
		}
	}
	return t.replace(sortRegions(regions), reader.next, func() error {
		cursor, err := t.set.store.Open()
		if err != nil {
			t.shard.Fail(err)
			return err
		}
		saved, tables, err := readTablet(cursor, old.ID)
		if err = cmp.Or(err, cursor.Close()); err != nil {
			t.shard.Fail(err)
			return err
		}
		t.machine.load(saved, tables)
		t.shard.SetDurable(saved.Applied)
		t.publish()
		return nil
	})
}
