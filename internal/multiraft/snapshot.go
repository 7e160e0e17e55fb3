package multiraft

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"golang.org/x/time/rate"

	"github.com/mantodb/manto/internal/raftlog"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// A snapshot has a stream of its own. The leader sends an offer. The receiver answers with an index up to which its
// log is known to match, if that makes the snapshot needless, and otherwise with 0. Then come the chunks, an empty
// message, and the receiver's index.
const (
	snapshotService = "raft.snapshot"
	chunkBytes      = 256 << 10
	// maxOutgoingSnapshots bounds those that a node sends at once.
	maxOutgoingSnapshots = 4
	// transferPause follows a failed transfer. It also precedes one to a missing voter, which is most likely about to
	// create the group by itself.
	transferPause = 300 * time.Millisecond
)

// snapshots is a host's share in sending and receiving them.
type snapshots struct {
	host     *Host
	throttle *rate.Limiter
	slots    chan struct{}

	// mu guards what follows.
	mu        sync.Mutex
	receiver  Receiver
	receiving map[topology.TabletID]bool
}

// transfer is an attempt to send a snapshot to one member.
type transfer struct {
	// index is 0 until the snapshot is taken.
	index uint64
}

func newSnapshots(h *Host) *snapshots {
	limit := rate.Limit(cmp.Or(h.config.SnapshotBytesPerSecond, DefaultSnapshotBytesPerSecond))
	s := &snapshots{
		host: h, throttle: rate.NewLimiter(limit, chunkBytes), slots: make(chan struct{}, maxOutgoingSnapshots),
		receiving: map[topology.TabletID]bool{},
	}
	h.config.Transport.HandleStream(snapshotService, s.receive)
	return s
}

// mayTransfer lets a candidate send a snapshot too. A voter that missed the split that made the group cannot vote
// without one, and its vote may be needed. It has promised nothing yet, so any committed state will do.
func (g *Group) mayTransfer(member uint64) bool {
	return g.IsLeader() && g.isMember(member) || g.raw != nil && g.Leader() == 0 && g.isVoter(member)
}

func (g *Group) memberIsMissing(member uint64) {
	if g.mayTransfer(member) {
		g.wake()
		g.startTransfer(member)
	}
}

// startTransfer needs mu.
func (g *Group) startTransfer(member uint64) {
	if g.transfers[member] != nil {
		return
	}
	t, term := &transfer{}, g.term
	g.transfers[member] = t
	hesitate := g.isVoter(member) && g.storage.State().Cut.Term == firstTerm
	g.host.spawn(func() {
		if hesitate {
			_ = g.pause(g.ctx, transferPause) // If the group stops, the next step fails too.
		}
		index, err := g.host.snapshots.send(g, member, t)
		if err != nil {
			g.logger.Debug("could not send a snapshot", "node", member, "error", err)
			_ = g.pause(g.ctx, transferPause)
		}
		g.finishTransfer(member, term, index)
	})
}

// finishTransfer tells Raft how far the member has come, which is 0 after a failure.
func (g *Group) finishTransfer(member, term, index uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.transfers, member)
	if g.raw == nil {
		return
	}
	if index != 0 && term == g.term {
		g.step(&raftpb.Message{Type: raftpb.MsgAppResp.Enum(), From: &member, Term: &term, Index: new(min(index, g.commit.Load()))})
	}
	// If Raft still waits for a snapshot, this one failed or came too late.
	g.raw.ReportSnapshot(member, raft.SnapshotFailure)
	g.advance()
}

// takeSnapshot returns a snapshot and the offer of it.
func (g *Group) takeSnapshot(member uint64, t *transfer) (Snapshot, []byte, error) {
	g.applyMu.Lock()
	defer g.applyMu.Unlock()
	g.mu.Lock()
	id := snapshotID{raftlog.EntryID{Index: g.Applied(), Term: g.appliedTerm}, g.storage.members}
	wanted, cut := g.mayTransfer(member), g.storage.State().Cut.Index
	t.index = id.Index
	g.mu.Unlock()
	if !wanted {
		return nil, nil, ErrNotLeader
	}
	snapshot, err := g.machine.Snapshot()
	if err != nil {
		return nil, nil, err
	}
	return snapshot, append(id.append(codec.AppendUvarints(nil, uint64(g.id), cut)), snapshot.Header()...), nil
}

func (s *snapshots) send(g *Group, member uint64, t *transfer) (index uint64, err error) {
	ctx, cancel := context.WithCancel(g.ctx)
	defer cancel()
	// The small state of a resident group does not queue behind tablets.
	if !g.isResident() {
		select {
		case s.slots <- struct{}{}:
			defer func() { <-s.slots }()
		case <-ctx.Done():
			return 0, ErrStopped
		}
	}
	snapshot, offer, err := g.takeSnapshot(member, t)
	if err != nil {
		return 0, err
	}
	defer snapshot.Close()
	stream, err := s.host.config.Transport.Open(ctx, topology.NodeID(member), snapshotService)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	if err := stream.Send(offer); err != nil {
		return 0, err
	}
	if index, err = receiveIndex(stream); index != 0 || err != nil {
		return index, err
	}
	// The answer is awaited while sending, so that a receiver that fails stops the sender.
	var sending sync.WaitGroup
	var sendErr error
	sending.Go(func() {
		if sendErr = s.sendChunks(ctx, snapshot, stream); sendErr != nil {
			cancel()
		}
	})
	index, err = receiveIndex(stream)
	cancel()
	if sending.Wait(); err != nil {
		return 0, errors.Join(err, sendErr)
	}
	g.logger.Debug("sent a snapshot", "node", member, "index", index)
	return index, nil
}

func (s *snapshots) sendChunks(ctx context.Context, snapshot Snapshot, stream transport.Stream) error {
	chunks := bufio.NewWriterSize(chunkWriter{ctx, stream, s.throttle}, chunkBytes)
	if _, err := snapshot.WriteTo(chunks); err != nil {
		return err
	}
	if err := chunks.Flush(); err != nil {
		return err
	}
	return stream.Send(nil)
}

func receiveIndex(stream transport.Stream) (uint64, error) {
	answer, err := stream.Recv()
	r := codec.NewDecoder(answer)
	index := r.Uvarint()
	return index, cmp.Or(err, r.Err())
}

type chunkWriter struct {
	ctx      context.Context
	stream   transport.Stream
	throttle *rate.Limiter
}

func (w chunkWriter) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, chunkBytes) {
		if err := w.throttle.WaitN(w.ctx, len(chunk)); err != nil {
			return 0, err
		}
		if err := w.stream.Send(chunk); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
