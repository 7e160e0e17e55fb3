package multiraft

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"github.com/mantodb/manto/internal/topology"
)

// Status is a member's view of its group. It is zero while the member waits for a snapshot or installs one.
type Status struct {
	Leader                topology.NodeID
	Term, Commit, Applied uint64
	LastIndex, LastTerm   uint64
	// While the voters change, Members has the new ones and Outgoing the old, and both need a majority.
	Members  topology.Members
	Outgoing []topology.NodeID
	// Match is, on the leader, the last entry that each member has synced.
	Match map[topology.NodeID]uint64
}

// Status returns this member's view.
func (g *Group) Status() Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.raw == nil {
		return Status{}
	}
	last := g.storage.Last()
	status := Status{
		Leader: g.Leader(), Term: g.term, Commit: g.commit.Load(), Applied: g.Applied(), LastIndex: last.Index, LastTerm: last.Term,
		Members: g.Members(), Outgoing: nodeIDs(g.members.Load().GetVotersOutgoing()),
	}
	if g.IsLeader() {
		status.Match = g.matches()
	}
	return status
}

// Members returns the members as of the last entry applied here, each list in ascending order.
func (g *Group) Members() topology.Members {
	nodes := g.members.Load()
	return topology.Members{Voters: nodeIDs(nodes.GetVoters()), Learners: nodeIDs(nodes.GetLearners())}
}

func nodeIDs(members []uint64) (nodes []topology.NodeID) {
	for _, member := range members {
		nodes = append(nodes, topology.NodeID(member))
	}
	slices.Sort(nodes)
	return nodes
}

// HasLiveMajority reports whether enough voters are up to commit. Learners do not count.
func (g *Group) HasLiveMajority() bool {
	nodes := g.members.Load()
	return g.isMajorityUp(nodes.GetVoters()) && (!g.isJoint() || g.isMajorityUp(nodes.GetVotersOutgoing()))
}

func (g *Group) isMajorityUp(voters []uint64) bool {
	up := 0
	for _, voter := range voters {
		if g.host.isUp(voter) {
			up++
		}
	}
	return up > len(voters)/2
}

func (g *Group) isJoint() bool { return len(g.members.Load().GetVotersOutgoing()) > 0 }

func (g *Group) isVoter(id uint64) bool {
	nodes := g.members.Load()
	return slices.Contains(nodes.GetVoters(), id) || slices.Contains(nodes.GetVotersOutgoing(), id)
}

func (g *Group) isMember(id uint64) bool {
	return g.isVoter(id) || slices.Contains(g.members.Load().GetLearners(), id)
}

func (g *Group) matches() map[topology.NodeID]uint64 {
	matches := map[topology.NodeID]uint64{}
	g.raw.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		matches[topology.NodeID(id)] = progress.Match
	})
	return matches
}

// awaitAsLeader is await for a settled leader, and fails on any other member.
func (g *Group) awaitAsLeader(ctx context.Context, check func() bool) error {
	return g.await(ctx, func() (bool, error) {
		if !g.IsLeader() && !g.sole.Load() {
			return false, ErrNotLeader
		}
		return g.settled.Load() && check(), nil
	})
}

// ChangeMembers brings the group to the given members, from wherever an earlier call left it. A new voter first
// catches up as a learner. A leader that is to stop voting hands over and returns ErrNotLeader: the next one finishes.
func (g *Group) ChangeMembers(ctx context.Context, target topology.Members) error {
	if len(target.Voters) == 0 {
		return errors.New("a group needs a voter")
	}
	if err := g.awaitAsLeader(ctx, func() bool { return !g.isJoint() }); err != nil {
		return err
	}
	widened := g.Members()
	widened.Learners = slices.DeleteFunc(target.All(), func(node topology.NodeID) bool { return slices.Contains(widened.Voters, node) })
	if err := g.setMembers(ctx, widened); err != nil {
		return err
	}
	commit := g.commit.Load()
	if err := g.awaitAsLeader(ctx, func() bool { return g.canTakeOver(target.Voters, commit) }); err != nil {
		return err
	}
	if slices.Contains(target.Voters, g.host.Self()) {
		return g.setMembers(ctx, target)
	}
	if g.successor(target.Voters) == 0 {
		both := topology.Members{Voters: slices.Concat(widened.Voters, target.Voters), Learners: target.Learners}
		if err := g.setMembers(ctx, both); err != nil {
			return err
		}
	}
	if err := g.TransferLeadership(ctx, g.successor(target.Voters)); err != nil {
		return err
	}
	return ErrNotLeader
}

// canTakeOver reports whether a majority of some voters-to-be have reached an index, among them all that are new.
func (g *Group) canTakeOver(voters []topology.NodeID, index uint64) bool {
	matches, ready := g.matches(), 0
	for _, node := range voters {
		if matches[node] >= index && g.host.isUp(uint64(node)) {
			ready++
		} else if !g.isVoter(uint64(node)) {
			return false
		}
	}
	return ready > len(voters)/2
}

// setMembers makes one change, through a joint configuration if it concerns several nodes.
func (g *Group) setMembers(ctx context.Context, target topology.Members) error {
	for {
		var index uint64
		if err := g.awaitAsLeader(ctx, func() bool {
			if g.isJoint() {
				return false
			}
			// Raft refuses a change while another is pending, or turns it into an empty entry. The loop sees to both.
			changes := changesBetween(g.Members(), target)
			if len(changes) > 0 && g.raw.ProposeConfChange(&raftpb.ConfChangeV2{Changes: changes}) != nil {
				return false
			}
			if len(changes) > 0 {
				g.wake()
				g.advance()
				index = g.storage.Last().Index
			}
			return true
		}); err != nil || index == 0 {
			return err
		}
		if err := g.awaitAsLeader(ctx, func() bool { return g.Applied() >= index }); err != nil {
			return err
		}
	}
}

// changesBetween takes a node that the target lists twice for a voter.
func changesBetween(current, target topology.Members) (changes []*raftpb.ConfChangeSingle) {
	for _, node := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(current.All(), target.All())))) {
		if wanted := roleOf(target, node); wanted != roleOf(current, node) {
			changes = append(changes, &raftpb.ConfChangeSingle{Type: wanted.Enum(), NodeId: new(uint64(node))})
		}
	}
	return changes
}

func roleOf(members topology.Members, node topology.NodeID) raftpb.ConfChangeType {
	switch {
	case slices.Contains(members.Voters, node):
		return raftpb.ConfChangeAddNode
	case slices.Contains(members.Learners, node):
		return raftpb.ConfChangeAddLearnerNode
	}
	return raftpb.ConfChangeRemoveNode
}

// applyMembersChange syncs the new members before the state machine moves on, because after a crash the entries that
// it has applied are not seen again.
func (g *Group) applyMembersChange(entry *raftpb.Entry) error {
	change := &raftpb.ConfChangeV2{}
	if err := proto.Unmarshal(entry.Data, change); err != nil {
		return err
	}
	forced := &raftpb.ConfState{}
	if err := proto.Unmarshal(change.Context, forced); err != nil {
		return err
	}
	g.mu.Lock()
	if entry.GetIndex() > g.storage.members.index {
		if len(forced.Voters) > 0 {
			g.imposeVoters(entry.GetIndex(), nodeIDs(forced.Voters))
		} else {
			g.saveMembers(membership{entry.GetIndex(), g.raw.ApplyConfChange(change)})
		}
	}
	g.mu.Unlock()
	return g.host.Sync()
}

func (g *Group) saveMembers(members membership) {
	g.saveCommit()
	g.storage.members = members
	g.storage.saveRecord()
	g.publishMembers()
	if !g.IsLeader() && !g.sole.Load() {
		g.abandonProposals(g.commit.Load())
	}
	g.wake()
	g.advance()
	g.host.Announce()
}

// imposeVoters sets the members on this node alone, with no regard for what they were.
func (g *Group) imposeVoters(index uint64, voters []topology.NodeID) {
	nodes, leave := g.storage.members.nodes, &raftpb.ConfChangeV2{}
	if g.isJoint() {
		nodes = g.raw.ApplyConfChange(leave)
	}
	current := topology.Members{Voters: nodeIDs(nodes.Voters), Learners: nodeIDs(nodes.Learners)}
	if changes := changesBetween(current, topology.Members{Voters: voters}); len(changes) > 0 {
		g.raw.ApplyConfChange(&raftpb.ConfChangeV2{Transition: raftpb.ConfChangeTransitionJointExplicit.Enum(), Changes: changes})
		nodes = g.raw.ApplyConfChange(leave)
	}
	g.saveMembers(membership{index, nodes})
}

// Force makes the survivors the only voters of a group whose majority is gone for good, and loses what only the
// others had. Call it on the survivor with the highest LastTerm and LastIndex, and again there if it fails.
// The others must never come back.
func (g *Group) Force(ctx context.Context, survivors []topology.NodeID) error {
	if !slices.Contains(survivors, g.host.Self()) {
		return fmt.Errorf("node %d is not among the survivors", g.host.Self())
	}
	g.mu.Lock()
	if g.raw == nil {
		g.mu.Unlock()
		return ErrBehind
	}
	g.imposeVoters(g.storage.Last().Index, survivors)
	// The other survivors learn of it from an entry, whose change is void and whose context names the voters.
	voters, err := proto.Marshal(g.storage.members.nodes)
	g.mu.Unlock()
	if err != nil {
		return err
	}
	notice := &raftpb.ConfChangeV2{Context: voters, Changes: []*raftpb.ConfChangeSingle{{NodeId: new(g.self())}}}
	var index, term uint64
	return g.await(ctx, func() (bool, error) {
		if index != 0 && g.storage.members.index >= index {
			return true, nil
		}
		if g.settled.Load() && (term != g.term || g.Applied() >= index) && g.raw.ProposeConfChange(notice) == nil {
			g.wake()
			g.advance()
			index, term = g.storage.Last().Index, g.term
		}
		return false, nil
	})
}
