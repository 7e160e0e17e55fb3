package balancer

import (
	"time"

	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

// Policy holds the thresholds of the planner.
type Policy struct {
	// SplitBytes is the size above which a tablet splits.
	SplitBytes int64
	// DeadAfter is how long a node may be down before its replicas are rebuilt elsewhere.
	DeadAfter time.Duration
}

// DefaultPolicy suits most clusters.
var DefaultPolicy = Policy{SplitBytes: 256 << 20, DeadAfter: 15 * time.Minute}

// Health is what the planner knows beyond the metadata.
type Health struct {
	// Down says for how long each node that does not answer has been silent.
	Down map[topology.NodeID]time.Duration
	// Sizes has an entry for each tablet that has been measured.
	Sizes map[topology.TabletID]Size
	// Drained marks the nodes that are known to hold no pending write.
	Drained map[topology.NodeID]bool
	// MetaVoters are the voters of the metadata group.
	MetaVoters []topology.NodeID
}

// Size is how much one replica of a tablet held while the tablet had the given range.
type Size struct {
	Range token.Range `json:"range"`
	Bytes int64       `json:"bytes"`
}

// IsUp reports whether a node answers.
func (h *Health) IsUp(node topology.NodeID) bool {
	_, down := h.Down[node]
	return !down
}

// bytes returns a tablet's size, or 0 if it has not been measured since it last split.
func (h *Health) bytes(tablet *topology.Tablet) int64 {
	if size := h.Sizes[tablet.ID]; size.Range == tablet.Range {
		return size.Bytes
	}
	return 0
}

// HasMajority reports whether more than half of the voters pass a test.
func HasMajority(voters []topology.NodeID, test func(topology.NodeID) bool) bool {
	passed := 0
	for _, voter := range voters {
		if test(voter) {
			passed++
		}
	}
	return 2*passed > len(voters)
}

// Plan returns the next change towards a balanced cluster, or nil if there is nothing to do for now.
func Plan(snapshot *meta.Snapshot, health *Health, policy Policy) *meta.Change {
	if change := planNodes(snapshot, health, policy); change != nil {
		return change
	}
	if tablets := planTablets(snapshot, health, policy); len(tablets) > 0 {
		return &meta.Change{Tablets: tablets}
	}
	if tablets := planLeaders(snapshot.Topology); len(tablets) > 0 {
		return &meta.Change{Tablets: tablets}
	}
	return nil
}
