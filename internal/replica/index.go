package replica

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

// index is an immutable list of a node's replicas.
//
// It keeps each replica's range as it was when the index was made. A replica that has just split thus stands for
// both halves until its child is listed, and no snapshot can slip in between.
type index struct {
	byID       map[topology.TabletID]*Replica
	byKeyspace map[schema.KeyspaceID][]listing
}

type listing struct {
	token.Range
	replica *Replica
}

// with returns an index that lists some replicas anew.
func (x *index) with(replicas ...*Replica) *index {
	next := x.without(replicas...)
	for _, r := range replicas {
		listings := append(slices.Clone(next.byKeyspace[r.Keyspace()]), listing{r.Range(), r})
		slices.SortFunc(listings, func(a, b listing) int { return cmp.Compare(a.End, b.End) })
		next.byID[r.ID()], next.byKeyspace[r.Keyspace()] = r, listings
	}
	return next
}

func (x *index) without(replicas ...*Replica) *index {
	next := &index{maps.Clone(x.byID), maps.Clone(x.byKeyspace)}
	for _, r := range replicas {
		delete(next.byID, r.ID())
		listings := slices.DeleteFunc(slices.Clone(next.byKeyspace[r.Keyspace()]), func(l listing) bool { return l.replica == r })
		if next.byKeyspace[r.Keyspace()] = listings; len(listings) == 0 {
			delete(next.byKeyspace, r.Keyspace())
		}
	}
	return next
}

func (x *index) find(keyspace schema.KeyspaceID, t token.Token) *Replica {
	listings := x.byKeyspace[keyspace]
	if i := sort.Search(len(listings), func(i int) bool { return t <= listings[i].End }); i < len(listings) && listings[i].Start < t {
		return listings[i].replica
	}
	return nil
}

// overlaps reports whether the replica of another tablet holds some of these tokens.
func (x *index) overlaps(id topology.TabletID, keyspace schema.KeyspaceID, tokens token.Range) bool {
	return slices.ContainsFunc(x.byKeyspace[keyspace], func(l listing) bool {
		return l.replica.ID() != id && !l.Intersect(tokens).IsEmpty()
	})
}
