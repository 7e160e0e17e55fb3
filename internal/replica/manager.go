package replica

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

// Config is what a Manager is made of. Clock and Logger have defaults.
type Config struct {
	Host  *multiraft.Host
	Store *storage.Store
	// FS and Dir hold the pending writes.
	FS  vfs.FS
	Dir string
	// PendingBytes bounds their memory. 0 stands for MaxPendingBytes, as does anything above it.
	PendingBytes int
	Clock        func() time.Time
	Logger       *slog.Logger
}

// Manager holds a node's replicas.
type Manager struct {
	Pending *Pending

	config  Config
	tablets *tablet.Set
	upkeep  *upkeep
	index   atomic.Pointer[index]
	full    atomic.Bool

	// lifecycle is held to create, install or destroy a replica, which may wait for one that is applying a split.
	lifecycle sync.Mutex
	// publishing is held to start a replica and to change the index. Nothing waits under it.
	publishing sync.Mutex
}

// Open starts the replicas that the store holds.
func Open(config Config) (_ *Manager, err error) {
	if config.Clock == nil {
		config.Clock = time.Now
	}
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.PendingBytes = min(cmp.Or(config.PendingBytes, MaxPendingBytes), MaxPendingBytes)
	m := &Manager{config: config}
	m.index.Store(&index{map[topology.TabletID]*Replica{}, map[schema.KeyspaceID][]listing{}})
	if m.tablets, err = tablet.OpenSet(config.Store); err != nil {
		return nil, err
	}
	m.tablets.BeforeSplit = m.forkLog
	if _, err := m.start(m.tablets.All()...); err != nil {
		return nil, err
	}
	if m.Pending, err = openPending(config); err != nil {
		return nil, fmt.Errorf("%w in %s: %w", ErrPendingUnreadable, config.Dir, err)
	}
	m.measureDisk()
	m.upkeep = startUpkeep(m)
	config.Host.SetReceiver(m.receive)
	return m, nil
}

// Close ends the manager's own work. The replicas stop with the host.
func (m *Manager) Close() error {
	m.config.Host.SetReceiver(nil)
	m.upkeep.stop()
	return m.Pending.log.Close()
}

// Get returns the replica of a tablet, or nil.
func (m *Manager) Get(id topology.TabletID) *Replica { return m.index.Load().byID[id] }

// Find returns the replica that holds a token, or nil. It may have split that token off a moment ago.
func (m *Manager) Find(keyspace schema.KeyspaceID, t token.Token) *Replica {
	return m.index.Load().find(keyspace, t)
}

// All returns the replicas, in no order.
func (m *Manager) All() []*Replica { return slices.Collect(maps.Values(m.index.Load().byID)) }

// Changed returns a channel that is closed when a replica next comes, goes, or changes its leader or its members.
func (m *Manager) Changed() <-chan struct{} { return m.config.Host.Changed() }

// PendingWrites returns how many writes wait on this node for a majority.
func (m *Manager) PendingWrites() int { return m.Pending.Len() }

// Create starts empty replicas of tablets that this node is a founder of. It passes over one that the node has or
// has had, or whose tokens it already holds under another id: a snapshot brings that one if it is needed.
func (m *Manager) Create(tablets ...*topology.Tablet) error {
	m.lifecycle.Lock()
	defer m.lifecycle.Unlock()
	var wanted []*topology.Tablet
	for _, t := range tablets {
		if m.Get(t.ID) != nil || m.index.Load().overlaps(t.ID, t.Keyspace, t.Range) {
			continue
		}
		if err := m.config.Host.Found(t.ID, t.Founders); err == nil {
			wanted = append(wanted, t)
		} else if !errors.Is(err, multiraft.ErrRemoved) {
			return err
		}
	}
	if err := m.config.Host.Sync(); err != nil {
		return err
	}
	for _, t := range wanted {
		state, err := m.tablets.Create(tablet.Descriptor{ID: tablet.ID(t.ID), Keyspace: t.Keyspace, Range: t.Range})
		if err != nil {
			return err
		}
		started, err := m.start(state)
		if err != nil {
			return err
		}
		if cmp.Or(t.Leader, t.Founders[int(t.ID)%len(t.Founders)]) == m.config.Host.Self() {
			started[0].Campaign()
		}
	}
	return nil
}

// Destroy deletes a replica, if there is one.
func (m *Manager) Destroy(id topology.TabletID) error {
	m.lifecycle.Lock()
	defer m.lifecycle.Unlock()
	r := m.Get(id)
	if r == nil {
		return nil
	}
	if err := m.config.Host.Remove(r.Group); err != nil {
		return err
	}
	m.publish(func(x *index) *index { return x.without(r) })
	return m.tablets.Destroy(r.tablet)
}

func (m *Manager) publish(change func(*index) *index) {
	m.publishing.Lock()
	defer m.publishing.Unlock()
	m.index.Store(change(m.index.Load()))
	m.config.Host.Announce()
}

// start runs and lists tablets, but for those whose deletion a crash interrupted.
func (m *Manager) start(tablets ...*tablet.Tablet) (started []*Replica, err error) {
	m.publish(func(x *index) *index {
		started, err = m.run(tablets)
		return x.with(started...)
	})
	return started, err
}

func (m *Manager) run(tablets []*tablet.Tablet) (started []*Replica, err error) {
	for _, t := range tablets {
		group, err := m.config.Host.Start(idOf(t), &machine{manager: m, tablet: t})
		if errors.Is(err, multiraft.ErrRemoved) {
			err = m.tablets.Destroy(t)
		} else if err == nil {
			m.config.Logger.Debug("started a replica", "tablet", idOf(t), "applied", t.Applied())
			started = append(started, &Replica{group, m, t})
		}
		if err != nil {
			return started, err
		}
	}
	return started, nil
}

// listed is Get for a replica's own applier, which may be running before the replica is listed.
func (m *Manager) listed(id topology.TabletID) *Replica {
	m.publishing.Lock()
	defer m.publishing.Unlock()
	return m.Get(id)
}

// forkLog gives a split's new tablet its log before it is stored.
func (m *Manager) forkLog(parent *tablet.Tablet, child tablet.Descriptor) error {
	if err := m.listed(idOf(parent)).Fork(topology.TabletID(child.ID)); !errors.Is(err, multiraft.ErrRemoved) {
		return err
	}
	return nil
}

// startChild lists both halves of a split in one step. The parent's leader stands for election in the new one at once.
func (m *Manager) startChild(parentID topology.TabletID, child *tablet.Tablet) (err error) {
	var started []*Replica
	parent := m.listed(parentID)
	m.publish(func(x *index) *index {
		started, err = m.run([]*tablet.Tablet{child})
		return x.with(append(started, parent)...)
	})
	if len(started) > 0 && parent.IsLeader() {
		started[0].Campaign()
	}
	return err
}
