package multiraft

import (
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/mantodb/manto/internal/raftlog"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/topology"
)

// firstTerm is the term of the entry that a new group's log starts behind.
const firstTerm = 1

// membership is a group's members as of an index. Changes up to that index are not applied again.
type membership struct {
	index uint64
	nodes *raftpb.ConfState
}

// snapshotID describes a snapshot.
type snapshotID struct {
	raftlog.EntryID
	members membership
}

// record is what a group keeps in its log's State.Extra.
type record struct {
	// members is empty before the group exists on this node, and after it is removed.
	members membership
	removed bool
	// incoming is set while a snapshot is installed. The state machine and the log cannot change atomically, so after
	// a crash the machine's applied index tells whether the log must follow.
	incoming snapshotID
}

func (m membership) append(buffer []byte) []byte {
	nodes, _ := proto.Marshal(m.nodes) // Lists of numbers always marshal.
	return codec.AppendBytes(codec.AppendUvarints(buffer, m.index), nodes)
}

func (s snapshotID) append(buffer []byte) []byte {
	return s.members.append(codec.AppendUvarints(buffer, s.Index, s.Term))
}

func readMembership(r *codec.Decoder) (membership, error) {
	m := membership{r.Uvarint(), &raftpb.ConfState{}}
	return m, errors.Join(proto.Unmarshal(r.Bytes(), m.nodes), r.Err())
}

func readSnapshotID(r *codec.Decoder) (s snapshotID, err error) {
	s.Index, s.Term = r.Uvarint(), r.Uvarint()
	s.members, err = readMembership(r)
	return s, err
}

func (r record) encode() []byte {
	var removed uint64
	if r.removed {
		removed = 1
	}
	return r.incoming.append(r.members.append(codec.AppendUvarints(nil, removed)))
}

func decodeRecord(encoded []byte) (record, error) {
	if len(encoded) == 0 {
		return record{}, nil
	}
	r := codec.NewDecoder(encoded)
	removed := r.Uvarint() == 1
	members, membersErr := readMembership(&r)
	incoming, incomingErr := readSnapshotID(&r)
	return record{members, removed, incoming}, errors.Join(membersErr, incomingErr)
}

// storage is one group's part of the log. While the group runs, its lock guards the record.
type storage struct {
	*raftlog.Group
	record
	// err says why the record could not be read.
	err error
}

func (h *Host) storage(id topology.TabletID) *storage {
	s := &storage{Group: h.log.Group(raftlog.GroupID(id))}
	s.record, s.err = decodeRecord(s.State().Extra)
	return s
}

func (s *storage) exists() bool { return len(s.members.nodes.GetVoters()) > 0 }

// found leaves an existing log alone, because a split is replayed after a crash, when the new group may have voted.
func (s *storage) found(members *raftpb.ConfState) error {
	if s.removed {
		return ErrRemoved
	}
	if s.err == nil && !s.exists() {
		s.adopt(snapshotID{raftlog.EntryID{Index: FirstIndex, Term: firstTerm}, membership{FirstIndex, members}})
	}
	return s.err
}

func (s *storage) saveRecord() {
	s.Update(func(state *raftlog.State) { state.Extra = s.encode() })
}

// adopt makes the log continue a state machine that was set to a snapshot. Entries that follow from it are kept,
// because the leader may count on them.
func (s *storage) adopt(snapshot snapshotID) {
	if snapshot.members.index >= s.members.index {
		s.members = snapshot.members
	}
	s.removed, s.incoming = false, snapshotID{}
	change := func(state *raftlog.State) {
		state.Cut, state.Commit, state.Extra = snapshot.EntryID, max(state.Commit, snapshot.Index), s.encode()
		if state.Term < snapshot.Term {
			state.Term, state.Vote = snapshot.Term, raft.None
		}
	}
	if term, ok := s.Term(snapshot.Index); ok && term == snapshot.Term {
		s.Update(change)
	} else {
		s.Reset(change)
	}
}

// remove keeps the term and the vote, so that a member that is added again cannot vote twice in a term,
// and the commit index for admit.
func (s *storage) remove() {
	s.record = record{removed: true}
	s.Reset(func(state *raftlog.State) {
		*state = raftlog.State{Term: state.Term, Vote: state.Vote, Commit: state.Commit, Extra: s.encode()}
	})
}

// admit lets a removed member come back only as a learner, and no older than it was. A stale sender could otherwise
// revive a voter that has forgotten what it acknowledged.
func (s *storage) admit(snapshot snapshotID, self uint64) error {
	if s.removed && (snapshot.Index < s.State().Commit || !slices.Contains(snapshot.members.nodes.GetLearners(), self)) {
		return ErrRemoved
	}
	return s.err
}

// reconcile settles what a crash left between the log and a state machine.
func (s *storage) reconcile(applied uint64) error {
	if s.err != nil {
		return s.err
	}
	if s.incoming.Index != 0 && s.incoming.Index == applied {
		s.adopt(s.incoming)
	} else if s.incoming.Index != 0 {
		s.incoming = snapshotID{}
		s.saveRecord()
	}
	if s.removed {
		return ErrRemoved
	}
	if cut, last := s.State().Cut.Index, s.Last().Index; applied < cut || applied > last {
		return fmt.Errorf("%w: the data is at entry %d, and the log covers %d to %d", raftlog.ErrCorrupt, applied, cut, last)
	}
	return nil
}

// raftStorage is the log as Raft reads it.
type raftStorage struct{ g *Group }

func (s raftStorage) InitialState() (*raftpb.HardState, *raftpb.ConfState, error) {
	state := s.g.storage.State()
	// The commit index is saved late, but what is applied was committed.
	hardState := &raftpb.HardState{Term: &state.Term, Vote: &state.Vote, Commit: new(max(state.Commit, s.g.Applied()))}
	return hardState, raftpb.EnsureConfState(proto.CloneOf(s.g.storage.members.nodes)), nil
}

func (s raftStorage) Entries(from, to, maxBytes uint64) ([]*raftpb.Entry, error) {
	stored, err := s.g.storage.Entries(from, to, maxBytes)
	if err != nil && from <= s.g.Applied() {
		// These are wanted for another member, and a snapshot will do in their place.
		if !errors.Is(err, raftlog.ErrCut) {
			s.g.logger.Error("cannot read the log", "error", err)
		}
		return nil, raft.ErrCompacted
	}
	entries := make([]*raftpb.Entry, len(stored))
	for i := range stored {
		e := &stored[i]
		entries[i] = &raftpb.Entry{Index: &e.Index, Term: &e.Term, Type: raftpb.EntryType(e.Type).Enum(), Data: e.Data}
	}
	return entries, err
}

func (s raftStorage) Term(index uint64) (uint64, error) {
	if term, ok := s.g.storage.Term(index); ok {
		return term, nil
	}
	if index > s.g.storage.Last().Index {
		return 0, raft.ErrUnavailable
	}
	return 0, raft.ErrCompacted
}

func (s raftStorage) LastIndex() (uint64, error) { return s.g.storage.Last().Index, nil }

func (s raftStorage) FirstIndex() (uint64, error) { return s.g.storage.State().Cut.Index + 1, nil }

// Snapshot only lets Raft say that one is needed. The real one is taken when its turn comes to be sent.
func (s raftStorage) Snapshot() (*raftpb.Snapshot, error) {
	return &raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{Index: new(s.g.storage.State().Cut.Index)}}, nil
}
