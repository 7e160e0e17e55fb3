package replica

import (
	"errors"
	"io"

	"github.com/mantodb/manto/internal/topology"
)

// Seed founds a tablet's group, with this node as its only member, from a snapshot that tablet.Transplant has made.
func (m *Manager) Seed(snapshot io.Reader) (err error) {
	staged, err := m.tablets.Stage(snapshot)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, staged.Discard()) }()
	m.lifecycle.Lock()
	defer m.lifecycle.Unlock()
	host, id := m.config.Host, topology.TabletID(staged.ID)
	if m.Get(id) != nil {
		return nil
	}
	if err := errors.Join(host.Found(id, []topology.NodeID{host.Self()}), host.Sync()); err != nil {
		return err
	}
	state, err := m.tablets.Install(staged)
	if err != nil {
		return err
	}
	started, err := m.start(state)
	for _, r := range started {
		r.Campaign()
	}
	return err
}

// AwaitDeletions returns when the data of every replica that is no longer listed is gone.
func (m *Manager) AwaitDeletions() {
	m.lifecycle.Lock()
	defer m.lifecycle.Unlock()
}
