package multiraft

import (
	"context"
	"io"
	"log"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/mantodb/manto/internal/raftlog"
	"github.com/mantodb/manto/internal/topology"
)

// Flow control, for each group.
const (
	maxMessageBytes     = 1 << 20
	maxInflightMessages = 256
	maxInflightBytes    = 16 << 20
	maxApplyingBytes    = 8 << 20
)

var silentLogger = &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)}

// Group is this node's member of one Raft group.
type Group struct {
	host    *Host
	id      topology.TabletID
	machine StateMachine
	logger  *slog.Logger
	// ctx ends when the group stops.
	ctx    context.Context
	cancel context.CancelFunc

	// These are written under mu, and read without it.
	leader, commit, applied atomic.Uint64
	// missed is an index that readers waited for in vain.
	missed atomic.Uint64
	// settled is set on a leader that has applied an entry of its own term, and so every acknowledged command.
	settled atomic.Bool
	// absent is set from a start, or a time without a majority, until a barrier shows that nothing was missed.
	absent atomic.Bool
	// sole is set while this node is the only voter.
	sole    atomic.Bool
	members atomic.Pointer[raftpb.ConfState]

	queue proposalQueue
	// applyMu is held while the state machine changes. It is taken before mu.
	applyMu sync.Mutex
	// applyReady wakes the applier.
	applyReady chan struct{}

	// mu guards what follows.
	mu sync.Mutex
	// raw is nil while the group waits for a snapshot or installs one, and after it has stopped.
	raw     *raft.RawNode
	storage *storage
	term    uint64
	// appliedTerm is the term of the last entry that was applied.
	appliedTerm uint64
	// unappliedBytes is the size of the entries that were appended and are not yet applied.
	unappliedBytes int
	toApply        []*raftpb.Message
	proposed       []*batch
	barriers       barriers
	timers         timers
	transfers      map[uint64]*transfer
	retention      retention
	changed        chan struct{}
	// summons is a leader's request to take over, which waits until all that is committed is applied.
	summons *raftpb.Message
}

func newGroup(h *Host, id topology.TabletID, machine StateMachine) *Group {
	g := &Group{
		host: h, id: id, machine: machine, logger: h.config.Logger.With("group", id), storage: h.storage(id),
		applyReady: make(chan struct{}, 1), transfers: map[uint64]*transfer{},
	}
	g.ctx, g.cancel = context.WithCancel(h.ctx)
	return g
}

func (g *Group) isResident() bool {
	_, ok := g.machine.(*resident)
	return ok
}

// ID returns the group's id.
func (g *Group) ID() topology.TabletID { return g.id }

// Leader returns the leader as far as this node knows, or 0.
func (g *Group) Leader() topology.NodeID { return topology.NodeID(g.leader.Load()) }

// IsLeader reports whether this node believes that it leads.
func (g *Group) IsLeader() bool { return g.leader.Load() == g.self() }

// Applied returns the index of the last entry that this node has applied.
func (g *Group) Applied() uint64 { return g.applied.Load() }

// Changed returns a channel that is closed when the group next applies an entry or otherwise moves.
func (g *Group) Changed() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.changedLocked()
}

func (g *Group) changedLocked() <-chan struct{} {
	if g.changed == nil {
		g.changed = make(chan struct{})
	}
	return g.changed
}

// await calls check, under mu, whenever the group moves, until it reports true or fails.
func (g *Group) await(ctx context.Context, check func() (bool, error)) error {
	for {
		g.mu.Lock()
		done, err := check()
		changed := g.changedLocked()
		g.mu.Unlock()
		if done || err != nil {
			return err
		}
		if err := g.wait(ctx, changed); err != nil {
			return err
		}
	}
}

func (g *Group) wait(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-g.ctx.Done():
		return ErrStopped
	}
}

func (g *Group) self() uint64 { return uint64(g.host.config.Self) }

// load starts Raft from the log and the state machine. The methods from here on need mu.
func (g *Group) load() error {
	applied := g.machine.Applied()
	if err := g.storage.reconcile(applied); err != nil || !g.storage.exists() {
		return err
	}
	g.applied.Store(applied)
	g.appliedTerm, _ = g.storage.Term(applied)
	raw, err := raft.NewRawNode(&raft.Config{
		ID: g.self(), Storage: raftStorage{g}, Applied: applied, Logger: silentLogger,
		ElectionTick: quorumCheckTicks, HeartbeatTick: 1,
		MaxSizePerMsg: maxMessageBytes, MaxCommittedSizePerReady: maxApplyingBytes,
		MaxInflightMsgs: maxInflightMessages, MaxInflightBytes: maxInflightBytes,
		AsyncStorageWrites: true, CheckQuorum: true, PreVote: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
	})
	if err != nil {
		return err
	}
	g.raw, g.term = raw, raw.BasicStatus().GetTerm()
	g.commit.Store(raw.BasicStatus().GetCommit())
	g.absent.Store(true)
	g.publishMembers()
	g.scheduleCampaign(startupGraceTicks)
	g.wake()
	if g.sole.Load() {
		_ = g.raw.Campaign() // It cannot fail on a voter.
	}
	return nil
}

// unload stops Raft, and gives up on what was waiting for it.
func (g *Group) unload() {
	if g.raw != nil {
		g.saveCommit()
	}
	g.raw, g.toApply, g.unappliedBytes = nil, nil, 0
	g.leader.Store(raft.None)
	g.settled.Store(false)
	g.abandonProposals(0)
}

func (g *Group) stop() {
	g.cancel()
	g.applyMu.Lock()
	defer g.applyMu.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unload()
	g.advance()
	g.sleep()
}

func (g *Group) publishMembers() {
	members := g.storage.members.nodes
	g.members.Store(members)
	g.sole.Store(slices.Equal(members.GetVoters(), []uint64{g.self()}) && len(members.GetVotersOutgoing()) == 0)
}

// advance carries out all that Raft asks for. It follows every call that may have changed Raft's state.
func (g *Group) advance() {
	for g.raw != nil && g.raw.HasReady() {
		ready := g.raw.Ready()
		g.observe(&ready)
		for _, message := range ready.Messages {
			switch {
			case message.GetTo() == raft.LocalAppendThread:
				g.store(message)
			case message.GetTo() == raft.LocalApplyThread:
				g.toApply = append(g.toApply, message)
				signal(g.applyReady)
			case message.GetType() == raftpb.MsgSnap:
				g.startTransfer(message.GetTo())
			default:
				g.send(raftMessage, message)
			}
		}
		g.confirmBarriers(ready.ReadStates)
	}
	if g.changed != nil {
		close(g.changed)
		g.changed = nil
	}
}

// observe publishes a change of term or leader. That must come before any message, such as a vote, that follows from it.
func (g *Group) observe(ready *raft.Ready) {
	leader, term := g.leader.Load(), g.term
	if ready.SoftState != nil {
		leader = ready.Lead
	}
	if !raft.IsEmptyHardState(ready.HardState) {
		term = ready.GetTerm()
		g.commit.Store(ready.GetCommit())
	}
	if leader == g.leader.Load() && term == g.term {
		return
	}
	wasLeader := g.IsLeader()
	g.settled.Store(false)
	g.leader.Store(leader)
	g.term = term
	if wasLeader || !g.IsLeader() && !g.sole.Load() {
		g.abandonProposals(g.commit.Load())
	}
	if g.IsLeader() {
		g.logger.Debug("became the leader", "term", term)
		g.host.writer.propose(g)
	}
	g.leaderChanged()
	g.requestBarrier()
	g.host.Announce()
}

// store puts entries and votes into the log's buffer, and holds their acknowledgements back until it is synced.
func (g *Group) store(message *raftpb.Message) {
	if message.Term != nil {
		if state := g.storage.State(); state.Term != message.GetTerm() || state.Vote != message.GetVote() {
			g.storage.Update(func(state *raftlog.State) { state.Term, state.Vote = message.GetTerm(), message.GetVote() })
		}
	}
	for _, entry := range message.Entries {
		id := raftlog.EntryID{Index: entry.GetIndex(), Term: entry.GetTerm()}
		g.storage.Append(raftlog.Entry{EntryID: id, Type: uint8(entry.GetType()), Data: entry.Data})
		g.unappliedBytes += len(entry.Data)
	}
	if len(message.Responses) > 0 {
		g.host.writer.afterSync(promise{g, g.raw, message.Responses})
	}
}

// SyncCommit makes sure that what this node has applied is applied again after a crash, even with no leader to say so.
func (g *Group) SyncCommit() error {
	g.mu.Lock()
	if g.raw != nil {
		g.saveCommit()
	}
	g.mu.Unlock()
	return g.host.Sync()
}

// saveCommit is called now and then rather than at each commit, which would double the syncs.
// A commit index that is too low costs nothing but freshness until a leader is heard.
func (g *Group) saveCommit() {
	if commit := g.commit.Load(); commit > g.storage.State().Commit {
		g.storage.Update(func(state *raftlog.State) { state.Commit = commit })
		g.host.writer.wake()
	}
}
