package topology

import (
	"slices"
	"sort"

	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

// TabletID identifies a tablet and its Raft group. Ids are never reused.
type TabletID uint64

// MetaGroup is the id of the Raft group that holds the metadata. Tablets have higher ids.
const MetaGroup TabletID = 1

// Scrap and the ids above it are never in the metadata. A range that is split off under one of them gets deleted.
const Scrap TabletID = 1 << 62

// Members are the nodes of one Raft group, in the order of their ids.
//
// The group's own log is the authority, and this is a superset of it: a node is listed before the group adds it, and is
// dropped from the lists after the group has removed it. So a node may delete a replica for which it is not listed.
type Members struct {
	// Voters are the voters as of the last move that was finished.
	Voters []NodeID `json:"voters"`
	// Learners have been listed since, and may not hold the data yet.
	Learners []NodeID `json:"learners,omitempty"`
}

// Has reports whether the node is a voter or a learner.
func (m Members) Has(node NodeID) bool {
	return slices.Contains(m.Voters, node) || slices.Contains(m.Learners, node)
}

// IsOn reports whether the given nodes are the voters, and there is no other member.
func (m Members) IsOn(nodes []NodeID) bool {
	return len(m.Learners) == 0 && slices.Equal(m.Voters, nodes)
}

// All returns the voters and then the learners.
func (m Members) All() []NodeID { return slices.Concat(m.Voters, m.Learners) }

// Tablet is a token range of one keyspace, replicated by one Raft group.
// At most one of Split and Target is set, so that a split never races a change of members.
type Tablet struct {
	ID       TabletID          `json:"id"`
	Keyspace schema.KeyspaceID `json:"keyspace"`
	Range    token.Range       `json:"range"`
	Members
	// Founders is set while a tablet that was created empty still has its first voters and range: each of them starts
	// the group from that state. Every other replica comes from a split or a snapshot.
	Founders []NodeID `json:"founders,omitempty"`
	// Split is a split that is decided, and that the group may already have applied.
	Split *Split `json:"split,omitempty"`
	// Target is a move under way: the members that are to be the only ones, all as voters.
	Target []NodeID `json:"target,omitempty"`
	// Leader is the voter that should lead while it is up, or 0 if any may.
	Leader NodeID `json:"leader,omitempty"`
	// Revision is the position in the metadata log at which the tablet last changed.
	Revision uint64 `json:"revision"`
}

// Split gives the tokens above At to a new tablet with the same members.
type Split struct {
	At    token.Token `json:"at"`
	Right TabletID    `json:"right"`
}

// Busy reports whether a split or a move is under way.
func (t *Tablet) Busy() bool { return t.Split != nil || t.Target != nil }

// Goal returns the voters that the group has once any move under way is finished.
func (t *Tablet) Goal() []NodeID {
	if t.Target != nil {
		return t.Target
	}
	return t.Voters
}

// AfterMove returns the tablet as it is once the group consists of its goal.
func (t *Tablet) AfterMove() *Tablet {
	next := *t
	next.Members, next.Target, next.Founders = Members{Voters: t.Goal()}, nil, nil
	if !next.Has(t.Leader) {
		next.Leader = 0
	}
	return &next
}

// AfterSplit returns the two tablets that there are once the group has applied its split.
func (t *Tablet) AfterSplit() (left, right *Tablet) {
	left = &Tablet{ID: t.ID, Keyspace: t.Keyspace, Range: t.Range, Members: t.Members, Leader: t.Leader, Revision: t.Revision}
	right = &Tablet{ID: t.Split.Right, Keyspace: t.Keyspace, Range: t.Range, Members: t.Members}
	left.Range.End, right.Range.Start = t.Split.At, t.Split.At
	return left, right
}

// Tablets are the tablets of one keyspace, in token order. They cover the ring without gap or overlap.
type Tablets []*Tablet

// Find returns the tablet that holds a token. There must be at least one tablet.
func (ts Tablets) Find(t token.Token) *Tablet { return ts[ts.index(t)] }

// Overlapping returns the tablets that hold part of a range.
func (ts Tablets) Overlapping(r token.Range) Tablets {
	if len(ts) == 0 || r.IsEmpty() {
		return nil
	}
	return ts[ts.index(r.Start+1) : ts.index(r.End)+1]
}

func (ts Tablets) index(t token.Token) int {
	return sort.Search(len(ts)-1, func(i int) bool { return t <= ts[i].Range.End })
}
