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

// Members are the nodes of one Raft group.
//
// The group's own log is the authority, and this is a superset of it: a node is listed as a learner before the group
// adds it, and is dropped from the lists after the group has removed it. A node may delete a replica that is not listed.
type Members struct {
	Voters   []NodeID `json:"voters"`
	Learners []NodeID `json:"learners,omitempty"`
}

// Has reports whether the node is a voter or a learner.
func (m Members) Has(node NodeID) bool {
	return slices.Contains(m.Voters, node) || slices.Contains(m.Learners, node)
}

// All returns the voters and then the learners.
func (m Members) All() []NodeID { return slices.Concat(m.Voters, m.Learners) }

// Tablet is a token range of one keyspace, replicated by one Raft group.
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
	// Recovery is set once the group has been rebuilt without its majority.
	Recovery *Recovery `json:"recovery,omitempty"`
}

// Split gives the tokens above At to a new tablet with the same members.
type Split struct {
	At    token.Token `json:"at"`
	Right TabletID    `json:"right"`
}

// Recovery names the replica from which a group that lost its majority goes on.
type Recovery struct {
	Survivor NodeID `json:"survivor"`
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
