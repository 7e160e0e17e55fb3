package replica

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/topology"
)

// incoming is a snapshot of a tablet on its way in.
type incoming struct {
	manager    *Manager
	descriptor tablet.Descriptor
	// existing is the replica that it is to replace, or nil.
	existing *Replica
	staged   *tablet.Staged
}

func (m *Manager) receive(id topology.TabletID, header []byte) (multiraft.Incoming, error) {
	in := &incoming{manager: m, existing: m.Get(id)}
	if err := json.Unmarshal(header, &in.descriptor); err != nil {
		return nil, err
	}
	return in, cmp.Or(m.CheckSpace(), in.check())
}

// check declines tokens that another replica holds. That one has yet to apply the split that gives them up,
// or is about to be deleted.
func (in *incoming) check() error {
	id, x := topology.TabletID(in.descriptor.ID), in.manager.index.Load()
	if x.overlaps(id, in.descriptor.Keyspace, in.descriptor.Range) {
		return fmt.Errorf("tablet %d: %w", id, tablet.ErrOverlap)
	}
	if x.byID[id] != in.existing {
		return fmt.Errorf("tablet %d was created or deleted while its snapshot came in", id)
	}
	return nil
}

func (in *incoming) Stage(data io.Reader) (err error) {
	in.staged, err = in.manager.tablets.Stage(data)
	return err
}

func (in *incoming) Install(replace func(swap func() error) error) error {
	m := in.manager
	m.lifecycle.Lock()
	defer m.lifecycle.Unlock()
	if err := in.check(); err != nil {
		return err
	}
	return replace(func() error {
		state, err := m.tablets.Install(in.staged)
		if err != nil {
			return err
		}
		if in.staged = nil; in.existing == nil {
			_, err = m.start(state)
			return err
		}
		m.publish(func(x *index) *index { return x.with(in.existing) })
		return nil
	})
}

func (in *incoming) Close() error {
	if in.staged != nil {
		return in.staged.Discard()
	}
	return nil
}
