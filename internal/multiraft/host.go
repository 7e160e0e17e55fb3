// Package multiraft runs many etcd Raft groups on one node, over one log and one transport.
//
// Whichever goroutine feeds an event to a group also carries out what Raft then asks for, none of which blocks:
// messages go to the transport's queues, entries to the log's buffer, committed entries to the group's applier. One
// goroutine syncs the log for all groups, and only then lets out the answers that promise durability. Commands that
// arrive meanwhile share the next entry.
//
// An idle group sleeps and costs nothing. It is woken by a request, a message, or news that a member's node went down
// or came up. Clocks decide only when to hold an election, never what a read may see.
//
// Everything here may be shared between goroutines.
package multiraft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/mantodb/manto/internal/raftlog"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// DefaultSnapshotBytesPerSecond is how fast a node sends snapshots, all together.
const DefaultSnapshotBytesPerSecond = 128 << 20

const (
	fullDiskPause = time.Second
	slowSync      = time.Second
)

// Config is what a Host is made of. The fields from Clock on have defaults.
type Config struct {
	FS        vfs.FS
	Dir       string
	Self      topology.NodeID
	Transport *transport.Transport
	// OnFailure is called once if the log or a state machine fails. The node must then stop.
	OnFailure func(error)

	Clock                  func() time.Time
	Logger                 *slog.Logger
	SegmentBytes           int64
	SnapshotBytesPerSecond int
}

// Host holds a node's groups.
type Host struct {
	config    Config
	log       *raftlog.Log
	mailbox   transport.Mailbox
	writer    *writer
	snapshots *snapshots

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	failure sync.Once

	// mu guards what follows. No other lock is taken under it.
	mu     sync.RWMutex
	groups map[topology.TabletID]*Group
	awake  map[*Group]struct{}
	// earlyVotes holds requests for groups that a split or a creation is about to start here.
	earlyVotes map[topology.TabletID]*raftpb.Message
	changed    chan struct{}
	leaving    bool
}

// Open reads the log. No group runs until it is started.
func Open(config Config) (*Host, error) {
	if config.Clock == nil {
		config.Clock = time.Now
	}
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	log, err := raftlog.Open(config.FS, config.Dir, cmp.Or(config.SegmentBytes, raftlog.DefaultSegmentBytes))
	if err != nil {
		return nil, err
	}
	h := &Host{
		config: config, log: log, changed: make(chan struct{}),
		groups: map[topology.TabletID]*Group{}, awake: map[*Group]struct{}{}, earlyVotes: map[topology.TabletID]*raftpb.Message{},
	}
	h.ctx, h.stop = context.WithCancel(context.Background())
	h.writer, h.snapshots = newWriter(h), newSnapshots(h)
	h.mailbox = config.Transport.Mailbox(transport.RaftChannel, h.receive)
	config.Transport.HandleCall(proposeService, h.serveProposal)
	config.Transport.Watch(h.nodeChanged)
	h.workers.Go(h.writer.run)
	h.workers.Go(h.runCompactions)
	h.workers.Go(h.runTicks)
	return h, nil
}

// Close stops all groups and persists their state machines, so that the next start has nothing to replay.
func (h *Host) Close() error {
	h.mu.Lock()
	h.stop()
	h.mu.Unlock()
	groups := h.all()
	for _, g := range groups {
		g.stop()
	}
	h.workers.Wait()
	var err error
	for _, g := range groups {
		err = errors.Join(err, g.machine.Persist(g.Applied()))
	}
	return errors.Join(err, h.log.Close())
}

// Self returns this node's id.
func (h *Host) Self() topology.NodeID { return h.config.Self }

// Fail reports a local failure after which the node must stop.
func (h *Host) Fail(err error) {
	if errors.Is(err, ErrStopped) {
		return
	}
	h.failure.Do(func() {
		h.config.Logger.Error("replication has failed", "error", err)
		go h.config.OnFailure(err)
	})
}

// Found writes the first state of a group whose state machine starts at FirstIndex, unless this node has ever had
// the group. It fails with ErrRemoved if it has since deleted it. Call Sync before storing the state machine.
func (h *Host) Found(id topology.TabletID, founders []topology.NodeID) error {
	members := &raftpb.ConfState{}
	for _, node := range founders {
		members.Voters = append(members.Voters, uint64(node))
	}
	return h.storage(id).found(members)
}

// Sync makes the log durable. On a full disk it waits for space.
func (h *Host) Sync() error {
	for attempt := 0; ; attempt++ {
		began := time.Now()
		err := h.log.Sync()
		if took := time.Since(began); took > slowSync {
			h.config.Logger.Warn("the disk is slow, and writes wait for it", "sync", took)
		}
		if !errors.Is(err, syscall.ENOSPC) {
			return err
		}
		if attempt == 0 {
			h.config.Logger.Error("the disk is full, and nothing is written until there is space", "error", err)
		}
		select {
		case <-time.After(fullDiskPause):
		case <-h.ctx.Done():
			return ErrStopped
		}
	}
}

// Start runs a group from what the log holds of it. If that is nothing, the group waits for a snapshot.
// It fails with ErrRemoved if the state machine is a leftover that should be deleted.
func (h *Host) Start(id topology.TabletID, machine StateMachine) (*Group, error) {
	g := newGroup(h, id, machine)
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.load(); err != nil {
		return nil, fmt.Errorf("starting group %d: %w", id, err)
	}
	h.mu.Lock()
	if h.ctx.Err() != nil {
		h.mu.Unlock()
		return nil, ErrStopped
	}
	h.groups[id] = g
	vote := h.earlyVotes[id]
	delete(h.earlyVotes, id)
	h.workers.Go(g.runApplier)
	h.mu.Unlock()
	if vote != nil && g.raw != nil {
		g.step(vote)
	}
	g.advance()
	h.Announce()
	return g, nil
}

// Remove stops a group and durably deletes its log, all but its term and vote. The caller then deletes the state machine.
func (h *Host) Remove(g *Group) error {
	g.stop()
	// The state machine may have created others, by splitting, or have been created by another. That must not be replayed.
	if err := g.machine.Persist(g.Applied()); err != nil {
		return err
	}
	g.mu.Lock()
	g.storage.remove()
	g.mu.Unlock()
	h.mu.Lock()
	delete(h.groups, g.id)
	h.mu.Unlock()
	return h.Sync()
}

// Changed returns a channel that is closed when a group next starts, or changes its leader or its members.
func (h *Host) Changed() <-chan struct{} {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.changed
}

// Announce closes the channel that Changed returned.
func (h *Host) Announce() {
	h.mu.Lock()
	defer h.mu.Unlock()
	close(h.changed)
	h.changed = make(chan struct{})
}

func (h *Host) group(id topology.TabletID) *Group {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.groups[id]
}

func (h *Host) all() []*Group {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.Collect(maps.Values(h.groups))
}

// spawn runs a task that Close waits for, unless the host is closing.
func (h *Host) spawn(task func()) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if h.ctx.Err() == nil {
		h.workers.Go(task)
	}
}

// isUp does not ask the transport about this node, since groups may start before it does.
func (h *Host) isUp(member uint64) bool {
	return member == uint64(h.config.Self) || h.config.Transport.IsUp(topology.NodeID(member))
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
