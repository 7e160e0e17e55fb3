package multiraft

import "github.com/mantodb/manto/internal/topology"

// Discard is Remove for groups that do not run, because their state machines are lost. This node counts as down in each
// until the group has removed it and added it again.
func (h *Host) Discard(ids ...topology.TabletID) error {
	for _, id := range ids {
		h.storage(id).remove()
	}
	return h.log.Sync()
}

// LogSegments returns how many files the log takes.
func (h *Host) LogSegments() int { return h.log.Segments() }
