// Package raftlog keeps the logs of all of a node's Raft groups in one series of files, so that one fdatasync serves
// them all. docs/log-format.md describes the bytes.
//
// A change to a Group is visible at once and durable after the next Sync. Changes become durable in the order in which
// they were made. Everything here may be shared between goroutines. Entry data is shared, and must not be changed.
package raftlog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// DefaultSegmentBytes is the size past which the log moves on to a new file.
const DefaultSegmentBytes = 16 << 20

// keptBufferBytes is the largest write buffer that is kept for reuse.
const keptBufferBytes = 4 << 20

// ErrCorrupt means that something which had been synced is damaged or missing.
var ErrCorrupt = errors.New("the Raft log is damaged")

var errClosed = errors.New("the Raft log is closed")

// GroupID identifies one group's log.
type GroupID uint64

// Log is a directory of segments.
type Log struct {
	segmentBytes int64

	// syncMu is held while writing to the files, and guards the fields up to mu. It is taken before mu.
	syncMu sync.Mutex
	files  *files
	// sealed is the frame that is being written, or that waits for space on the disk.
	sealed, spare []byte
	sealedAt      position
	// err is the first failed write. After one, nothing is known about the file's tail, so none may follow.
	err error

	// mu guards what follows, and all groups.
	mu     sync.Mutex
	groups map[GroupID]*Group
	// frame is what the next Sync will write at position, beginning with room for its header.
	frame    []byte
	position position
}

// position is a place in the log.
type position struct {
	segment uint32
	offset  uint32
}

// Open reads the log in a directory, which it creates if need be. It drops a last write that a crash cut short, and
// fails with ErrCorrupt on any other damage.
func Open(fs vfs.FS, dir string, segmentBytes int64) (*Log, error) {
	l := &Log{segmentBytes: segmentBytes, groups: map[GroupID]*Group{}, frame: make([]byte, frameHeaderBytes)}
	var err error
	if l.files, err = openFiles(fs, dir, segmentBytes, l.replayFrame); err != nil {
		return nil, fmt.Errorf("opening the Raft log in %s: %w", dir, err)
	}
	for _, g := range l.groups {
		if len(g.slots) > 0 && g.first != g.state.Cut.Index+1 {
			l.files.close()
			return nil, fmt.Errorf("%w: group %d lacks entries %d to %d", ErrCorrupt, g.id, g.state.Cut.Index+1, g.first-1)
		}
	}
	l.position = l.files.end()
	return l, nil
}

// Close syncs the log, and marks its end so that damage to the last write cannot pass for a crash.
func (l *Log) Close() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	if errors.Is(l.err, errClosed) {
		return nil
	}
	err := errors.Join(l.sync(false), l.sync(true), l.files.close())
	l.err = errClosed
	return err
}

// Group returns a group's log, which is empty if nothing was ever written to it.
func (l *Log) Group(id GroupID) *Group {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.group(id)
}

// Groups returns the ids of all groups, in order.
func (l *Log) Groups() []GroupID {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.groups))
}

func (l *Log) group(id GroupID) *Group {
	g := l.groups[id]
	if g == nil {
		g = &Group{log: l, id: id}
		l.groups[id] = g
	}
	return g
}

// Sync makes all changes durable. If it fails with syscall.ENOSPC it may be called again; any other failure is final.
func (l *Log) Sync() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	return l.sync(false)
}

func (l *Log) sync(evenIfEmpty bool) error {
	if err := l.writeSealed(); err != nil {
		return err
	}
	l.mu.Lock()
	if len(l.frame) > frameHeaderBytes || evenIfEmpty {
		l.sealed, l.sealedAt = l.frame, l.position
		l.frame = append(l.spare[:0], make([]byte, frameHeaderBytes)...)
		if l.position.offset += uint32(len(l.sealed)); int64(l.position.offset) >= l.segmentBytes {
			l.position = position{l.position.segment + 1, segmentHeaderBytes}
		}
	}
	l.mu.Unlock()
	return l.writeSealed()
}

func (l *Log) writeSealed() error {
	if l.err != nil || l.sealed == nil {
		return l.err
	}
	if err := l.files.write(l.sealedAt, l.sealed); err != nil {
		if err = fmt.Errorf("writing the Raft log: %w", err); !errors.Is(err, syscall.ENOSPC) {
			l.err = err
		}
		return err
	}
	if l.spare, l.sealed = l.sealed, nil; cap(l.spare) > keptBufferBytes {
		l.spare = nil
	}
	return nil
}

// Segments returns how many files the log takes.
func (l *Log) Segments() int { return l.files.count() }

// Pin is a group's hold on old segments.
type Pin struct {
	Group GroupID
	// Through is the group's last entry in those segments.
	Through uint64
}

// Pins lists the groups that have entries in the oldest segments. Each must Cut or Relocate before those can go.
func (l *Log) Pins(segments int) []Pin {
	bound := l.files.oldest() + uint32(segments)
	l.mu.Lock()
	defer l.mu.Unlock()
	var pins []Pin
	for _, id := range slices.Sorted(maps.Keys(l.groups)) {
		g := l.groups[id]
		count, _ := slices.BinarySearchFunc(g.slots, bound, func(s slot, bound uint32) int { return int(s.segment) - int(bound) })
		if count > 0 {
			pins = append(pins, Pin{id, g.first + uint64(count) - 1})
		}
	}
	return pins
}

// Reclaim frees the oldest segments as far as they hold no live entry.
func (l *Log) Reclaim() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	bound := l.carryStatesForward(l.files.end().segment)
	if bound <= l.files.oldest() {
		return nil
	}
	// The cuts and the carried states must be durable before what they replace is gone.
	if err := l.sync(false); err != nil {
		return err
	}
	return l.files.dropBefore(bound)
}

// carryStatesForward finds the oldest segment with a live entry, and writes again the states that lie before it.
func (l *Log) carryStatesForward(bound uint32) uint32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, g := range l.groups {
		if len(g.slots) > 0 {
			bound = min(bound, g.slots[0].segment)
		}
	}
	for _, g := range l.groups {
		if g.stateSegment != 0 && g.stateSegment < bound {
			g.writeState()
		}
	}
	return bound
}
