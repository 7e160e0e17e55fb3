package multiraft

import (
	"errors"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/mantodb/manto/internal/raftlog"
)

// ErrForgotten says that the log no longer has an entry, or has another in its place.
var ErrForgotten = errors.New("the log does not reach back to that entry")

// retention asks for the entries after an index to be kept for a while.
type retention struct {
	after uint64
	until time.Time
}

// Retain keeps the entries after an index for History, as those after a snapshot in transit are kept. A later call replaces it.
func (g *Group) Retain(after uint64, duration time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.retention = retention{after, time.Now().Add(duration)}
}

// EntryID returns the id of an entry that has been applied lately.
func (g *Group) EntryID(index uint64) (raftlog.EntryID, error) {
	term, ok := g.host.log.Group(raftlog.GroupID(g.id)).Term(index)
	if !ok {
		return raftlog.EntryID{}, ErrForgotten
	}
	return raftlog.EntryID{Index: index, Term: term}, nil
}

// History returns the entries that follow one, up to an applied index or as many as fit in maxBytes, and the id of the last.
func (g *Group) History(after raftlog.EntryID, through, maxBytes uint64) (entries []Entry, last raftlog.EntryID, err error) {
	if known, err := g.EntryID(after.Index); err != nil || known != after || after.Index > through {
		return nil, after, ErrForgotten
	} else if after.Index == through {
		return nil, after, nil
	}
	stored, err := g.host.log.Group(raftlog.GroupID(g.id)).Entries(after.Index+1, through+1, maxBytes)
	if err != nil {
		return nil, after, err
	}
	if len(stored) == 0 || stored[0].Index != after.Index+1 {
		return nil, after, ErrForgotten
	}
	entries = make([]Entry, len(stored))
	for i, each := range stored {
		if entries[i].Index = each.Index; raftpb.EntryType(each.Type) == raftpb.EntryNormal && len(each.Data) > 0 {
			err = errors.Join(err, entries[i].decode(each.Data))
		}
	}
	return entries, stored[len(stored)-1].EntryID, err
}
