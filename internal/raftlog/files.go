package raftlog

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	segmentSuffix = ".log"
	spareSuffix   = ".spare"
	// maxSpares bounds the freed segments that are kept. Overwriting a file's blocks spares fdatasync a journal commit.
	maxSpares = 4
	// A new file is extended with zeros, in steps of this part of a segment, for the same reason.
	extensionsPerSegment = 64
)

type segment struct {
	segmentHeader
	file vfs.File
}

// files is the directory of a log. One goroutine at a time may write to it.
type files struct {
	fs        vfs.FS
	dir       string
	directory vfs.File
	extension int64
	spares    []string
	// offset is where the last segment's frames end, and size how long its file is.
	offset uint32
	size   int64

	// mu guards segments, whose numbers are consecutive, against readers.
	mu       sync.RWMutex
	segments []segment
}

func openFiles(fs vfs.FS, dir string, segmentBytes int64, visit func([]byte, position) error) (*files, error) {
	directory, err := makeDirectory(fs, dir)
	if err != nil {
		return nil, err
	}
	f := &files{fs: fs, dir: dir, directory: directory, extension: segmentBytes / extensionsPerSegment}
	if err := f.load(visit); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

// makeDirectory opens a directory, after making sure that it survives a crash.
func makeDirectory(fs vfs.FS, dir string) (vfs.File, error) {
	if _, err := fs.Stat(dir); err != nil && fs.PathDir(dir) != dir {
		parent, err := makeDirectory(fs, fs.PathDir(dir))
		if err != nil {
			return nil, err
		}
		if err := errors.Join(fs.MkdirAll(dir, 0o700), parent.Sync(), parent.Close()); err != nil {
			return nil, err
		}
	}
	return fs.OpenDir(dir)
}

func (f *files) load(visit func([]byte, position) error) error {
	names, err := f.fs.List(f.dir)
	if err != nil {
		return err
	}
	slices.Sort(names)
	var buffer []byte
	for _, name := range names {
		if strings.HasSuffix(name, spareSuffix) {
			f.spares = append(f.spares, f.fs.PathJoin(f.dir, name))
		} else if digits, ok := strings.CutSuffix(name, segmentSuffix); ok {
			number, err := strconv.ParseUint(digits, 10, 32)
			if err == nil {
				buffer, err = f.loadSegment(uint32(number), buffer, visit)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	if len(f.segments) == 0 {
		return f.startSegment(1)
	}
	// What a killed process wrote can be read without being on disk, and from now on it is relied upon.
	return errors.Join(f.last().file.SyncData(), f.directory.Sync())
}

func (f *files) loadSegment(number uint32, buffer []byte, visit func([]byte, position) error) ([]byte, error) {
	file, err := f.fs.OpenReadWrite(f.path(number, segmentSuffix), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	f.segments = append(f.segments, segment{file: file})
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	f.size = info.Size()
	buffer = slices.Grow(buffer[:0], int(f.size))[:f.size]
	if _, err := io.ReadFull(file, buffer); err != nil {
		return nil, err
	}
	header, err := decodeSegmentHeader(buffer)
	if err != nil {
		return nil, err
	}
	f.last().segmentHeader = header
	if earlier := len(f.segments) - 1; header.number != number ||
		earlier > 0 && (f.segments[earlier-1].number != number-1 || header.previousEnd != f.offset) {
		return nil, fmt.Errorf("%w: the segment does not continue the one before it", ErrCorrupt)
	}
	f.offset, err = header.replay(buffer, visit)
	return buffer, err
}

func (f *files) path(number uint32, suffix string) string {
	return f.fs.PathJoin(f.dir, fmt.Sprintf("%010d%s", number, suffix))
}

func (f *files) last() *segment { return &f.segments[len(f.segments)-1] }

func (f *files) end() position { return position{f.last().number, f.offset} }

func (f *files) oldest() uint32 {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.segments[0].number
}

func (f *files) count() int {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return len(f.segments)
}

// startSegment gives a file its name only once its header is on disk, so every segment has one.
func (f *files) startSegment(number uint32) error {
	path := f.path(number, spareSuffix)
	if count := len(f.spares); count > 0 {
		path, f.spares = f.spares[count-1], f.spares[:count-1]
	}
	file, err := f.fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	header := segmentHeader{number: number, previousEnd: f.offset}
	rand.Read(header.salt[:])
	size, err := f.nameSegment(file, path, header)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	f.offset, f.size = segmentHeaderBytes, size
	f.mu.Lock()
	defer f.mu.Unlock()
	f.segments = append(f.segments, segment{header, file})
	return nil
}

func (f *files) nameSegment(file vfs.File, path string, header segmentHeader) (size int64, err error) {
	if _, err := file.WriteAt(header.encode(), 0); err != nil {
		return 0, err
	}
	if err := file.SyncData(); err != nil {
		return 0, err
	}
	if err := f.fs.Rename(path, f.path(header.number, segmentSuffix)); err != nil {
		return 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), f.directory.Sync()
}

// write appends one frame and syncs it. After a failure it can be repeated with the same frame.
func (f *files) write(at position, frame []byte) error {
	if at.segment != f.last().number {
		if err := f.startSegment(at.segment); err != nil {
			return err
		}
	}
	last := f.last()
	last.sealFrame(frame)
	end := at.offset + uint32(len(frame))
	if int64(end) > f.size {
		frame = append(frame, make([]byte, f.extension)...)
	}
	if _, err := last.file.WriteAt(frame, int64(at.offset)); err != nil {
		return err
	}
	if err := last.file.SyncData(); err != nil {
		return err
	}
	f.offset, f.size = end, max(f.size, int64(at.offset)+int64(len(frame)))
	return nil
}

// read needs mu.
func (f *files) read(s slot) ([]byte, error) {
	if s.length == 0 {
		return nil, nil
	}
	data := make([]byte, s.length)
	if _, err := f.segments[s.segment-f.segments[0].number].file.ReadAt(data, int64(s.offset)); err != nil {
		return nil, err
	}
	if checksum(data) != s.checksum {
		return nil, fmt.Errorf("%w: bad checksum in segment %d at offset %d", ErrCorrupt, s.segment, s.offset)
	}
	return data, nil
}

// dropBefore frees segments oldest first, each durably, so that a crash leaves no hole.
func (f *files) dropBefore(bound uint32) error {
	for f.segments[0].number < bound {
		oldest := f.segments[0]
		path, spare := f.path(oldest.number, segmentSuffix), f.path(oldest.number, spareSuffix)
		if len(f.spares) < maxSpares {
			if err := f.fs.Rename(path, spare); err != nil {
				return err
			}
			f.spares = append(f.spares, spare)
		} else if err := f.fs.Remove(path); err != nil {
			return err
		}
		f.mu.Lock()
		f.segments = f.segments[1:]
		f.mu.Unlock()
		if err := errors.Join(oldest.file.Close(), f.directory.Sync()); err != nil {
			return err
		}
	}
	return nil
}

func (f *files) close() error {
	err := f.directory.Close()
	for _, s := range f.segments {
		err = errors.Join(err, s.file.Close())
	}
	return err
}
