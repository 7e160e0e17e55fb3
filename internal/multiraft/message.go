package multiraft

import (
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/topology"
)

// messageKind says what a message between two members is for. The kind and the group precede Raft's own encoding.
type messageKind uint64

const (
	raftMessage messageKind = iota
	// sleepMessage is the last heartbeat of a leader that goes to sleep.
	sleepMessage
	// wakeMessage asks a leader, if it is one, to show itself.
	wakeMessage
	// missingMessage tells a leader or a candidate that the node has no member of the group.
	missingMessage
	// declineMessage tells a leader that the node is about to stop, and will not take over.
	declineMessage
)

const (
	maxEarlyVotes = 4096
	// maxFollowerLagBytes is how much a follower holds unapplied before it takes no more entries.
	maxFollowerLagBytes = 64 << 20
)

func (g *Group) send(kind messageKind, message *raftpb.Message) { g.host.send(g.id, kind, message) }

// send may lose the message, which Raft makes up for.
func (h *Host) send(id topology.TabletID, kind messageKind, message *raftpb.Message) {
	h.mailbox.Send(topology.NodeID(message.GetTo()), func(buffer []byte) []byte {
		buffer = codec.AppendUvarints(buffer, uint64(kind), uint64(id))
		buffer, _ = proto.MarshalOptions{}.MarshalAppend(buffer, message) // Numbers and bytes always marshal.
		return buffer
	})
}

func (h *Host) receive(from topology.NodeID, encoded []byte) {
	r := codec.NewDecoder(encoded)
	kind, id, message := messageKind(r.Uvarint()), topology.TabletID(r.Uvarint()), &raftpb.Message{}
	if err := proto.Unmarshal(r.Rest(), message); err != nil || r.Err() != nil {
		h.config.Logger.Error("dropped a malformed Raft message", "node", from)
		return
	}
	message.From = new(uint64(from))
	g := h.group(id)
	if g == nil && message.GetType() == raftpb.MsgPreVote {
		g = h.holdVote(id, message)
	}
	if g != nil && g.receive(kind, message) {
		return
	}
	// A node without state takes no part in a group. It neither votes nor stores a term that a split could overwrite.
	if kind := message.GetType(); kind == raftpb.MsgHeartbeat || kind == raftpb.MsgApp || kind == raftpb.MsgPreVote {
		h.send(id, missingMessage, &raftpb.Message{To: message.From})
	}
}

// holdVote keeps a request for a group that is about to start, or returns the group if it just has.
func (h *Host) holdVote(id topology.TabletID, request *raftpb.Message) *Group {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.earlyVotes) == maxEarlyVotes {
		clear(h.earlyVotes)
	}
	h.earlyVotes[id] = request
	return h.groups[id]
}

// receive reports false if the group has no state to receive anything with.
func (g *Group) receive(kind messageKind, message *raftpb.Message) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.raw == nil {
		return g.storage.exists()
	}
	switch kind {
	case raftMessage:
		g.step(message)
	case sleepMessage:
		g.step(message)
		g.advance()
		g.timers.dismissed = message.GetTerm() == g.term && message.GetCommit() == g.storage.Last().Index
	case wakeMessage:
		if g.IsLeader() {
			g.wake()
		}
	case missingMessage:
		g.memberIsMissing(message.GetFrom())
	case declineMessage:
		if g.IsLeader() && g.raw.BasicStatus().LeadTransferee == message.GetFrom() {
			g.raw.TransferLeader(g.self())
			g.host.writer.propose(g)
		}
	}
	g.advance()
	return true
}

func (g *Group) step(message *raftpb.Message) {
	if message.GetType() != raftpb.MsgHeartbeatResp {
		g.wake()
	}
	fromLeader := message.GetFrom() == g.leader.Load()
	switch message.GetType() {
	case raftpb.MsgHeartbeat, raftpb.MsgApp:
		if fromLeader {
			g.timers.silence = 0
		}
		if len(message.Entries) > 0 && g.unappliedBytes > maxFollowerLagBytes && g.Applied() < g.commit.Load() {
			return
		}
		if message.GetType() == raftpb.MsgHeartbeat && message.GetCommit() > g.storage.Last().Index {
			return // It was meant for a member that this node has deleted since.
		}
	case raftpb.MsgPreVote:
		if fromLeader && message.GetTerm() > g.term {
			_ = g.raw.ForgetLeader() // It cannot fail.
		}
	case raftpb.MsgReadIndex:
		if g.sole.Load() && !g.settled.Load() {
			return // See requestBarrier.
		}
	case raftpb.MsgTimeoutNow:
		if g.host.isLeaving() {
			g.send(declineMessage, &raftpb.Message{To: message.From})
			return
		}
		// Raft ignores it while a change of members is unapplied, which is just when a leader that leaves sends it.
		if status := g.raw.BasicStatus(); status.Applied < status.GetCommit() {
			g.summons = message
			return
		}
	}
	_ = g.raw.Step(message) // It fails only for a sender that is no member.
}
