package meta

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
)

// conflictResult is what Apply returns for a change that conflicts. Otherwise it returns nothing.
var conflictResult = []byte("conflict")

// Machine is this node's copy of the metadata. Its Raft group calls Apply, Marshal and Restore from one goroutine at a time;
// anyone may call the rest.
type Machine struct {
	current atomic.Pointer[version]
}

// version is a snapshot with the channel that is closed when the next one replaces it.
type version struct {
	snapshot *Snapshot
	replaced chan struct{}
}

// NewMachine returns a machine that holds the empty metadata.
func NewMachine() *Machine {
	m := &Machine{}
	m.current.Store(&version{Empty(), make(chan struct{})})
	return m
}

// Snapshot returns the latest metadata that this node has applied.
func (m *Machine) Snapshot() *Snapshot { return m.current.Load().snapshot }

// Changed returns a channel that is closed at the next change. Take it before the snapshot, or a change may go unseen.
func (m *Machine) Changed() <-chan struct{} { return m.current.Load().replaced }

// Await returns the first snapshot that passes a test.
func (m *Machine) Await(ctx context.Context, test func(*Snapshot) bool) (*Snapshot, error) {
	for {
		current := m.current.Load()
		if test(current.snapshot) {
			return current.snapshot, nil
		}
		select {
		case <-current.replaced:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Apply applies one entry of the log. An error means that this program cannot read it, and must stop.
func (m *Machine) Apply(index uint64, command []byte) ([]byte, error) {
	var change Change
	if err := decode(command, &change); err != nil {
		return nil, fmt.Errorf("entry %d: %w", index, err)
	}
	next, err := m.Snapshot().Apply(index, &change)
	if errors.Is(err, ErrConflict) {
		return conflictResult, nil
	}
	m.publish(next)
	return nil, nil
}

// Marshal returns all the metadata, as Restore takes it.
func (m *Machine) Marshal() ([]byte, error) { return m.Snapshot().Encode() }

// Restore replaces all the metadata.
func (m *Machine) Restore(_ uint64, data []byte) error {
	snapshot, err := Decode(data)
	if err == nil {
		m.publish(snapshot)
	}
	return err
}

func (m *Machine) publish(snapshot *Snapshot) {
	close(m.current.Swap(&version{snapshot, make(chan struct{})}).replaced)
}
