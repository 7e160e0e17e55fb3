package tablet

import (
	"context"
	"errors"
	"maps"
)

// ErrPassed says that a tablet is already beyond the index that was asked for.
var ErrPassed = errors.New("the replica has passed that entry")

type awaitedIndex struct {
	index    uint64
	done     chan struct{}
	snapshot *Snapshot
	err      error
}

// SnapshotAt waits until the tablet has applied an entry, and captures it before the next.
func (t *Tablet) SnapshotAt(ctx context.Context, index uint64) (*Snapshot, error) {
	a := &awaitedIndex{index: index, done: make(chan struct{})}
	t.applying.Lock()
	if t.awaited == nil {
		t.awaited = map[*awaitedIndex]struct{}{}
	}
	t.awaited[a] = struct{}{}
	t.serveAwaited()
	t.applying.Unlock()
	select {
	case <-a.done:
	case <-ctx.Done():
	}
	t.applying.Lock()
	defer t.applying.Unlock()
	if _, waits := t.awaited[a]; waits {
		delete(t.awaited, a)
		return nil, context.Cause(ctx)
	}
	return a.snapshot, a.err
}

func (t *Tablet) serveAwaited() {
	maps.DeleteFunc(t.awaited, func(a *awaitedIndex, _ struct{}) bool {
		if t.Applied() < a.index {
			return false
		}
		if a.err = ErrPassed; t.Applied() == a.index {
			a.snapshot, a.err = t.Snapshot()
		}
		close(a.done)
		return true
	})
}

// MaintenanceCommand returns the command that runs a step of maintenance, or does nothing if none is due.
func MaintenanceCommand() []byte { return appendCommand(nil, commandMaintain, RetryID{}) }

// Reshapes reports whether a command changes the tablet's tables or its range.
func Reshapes(command []byte) bool {
	kind, _, _, _ := decodeCommand(command)
	return kind == commandSchema || kind == commandSplit
}
