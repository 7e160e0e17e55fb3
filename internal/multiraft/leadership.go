package multiraft

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.etcd.io/raft/v3"

	"github.com/mantodb/manto/internal/topology"
)

// TransferLeadership makes another voter the leader. Commands wait meanwhile, for about a second at most.
func (g *Group) TransferLeadership(ctx context.Context, to topology.NodeID) error {
	if !g.isVoter(uint64(to)) || !g.host.isUp(uint64(to)) {
		return fmt.Errorf("group %d: node %d is not a live voter", g.id, to)
	}
	// Catching up comes first, so that commands do not wait for it.
	commit := g.commit.Load()
	if err := g.awaitAsLeader(ctx, func() bool {
		if g.wake(); g.matches()[to] < commit {
			return false
		}
		g.raw.TransferLeader(uint64(to))
		g.advance()
		return true
	}); err != nil {
		return err
	}
	return g.await(ctx, func() (bool, error) {
		switch leader := g.Leader(); {
		case leader == to:
			return true, nil
		case leader == 0 || g.raw.BasicStatus().LeadTransferee != raft.None:
			return false, nil
		}
		return false, fmt.Errorf("group %d: node %d did not take over", g.id, to)
	})
}

// successor returns the live voter among the candidates, other than this leader, that has the longest log; or 0.
func (g *Group) successor(candidates []topology.NodeID) (best topology.NodeID) {
	matches := g.Status().Match
	for i := range candidates {
		// Groups start at different candidates, so that ties spread the leaders.
		node := candidates[(i+int(g.id))%len(candidates)]
		if node != g.host.Self() && g.isVoter(uint64(node)) && g.host.isUp(uint64(node)) && (best == 0 || matches[node] > matches[best]) {
			best = node
		}
	}
	return best
}

// HandOver passes the lead of every group to another node, where there is one, and declines to take it back.
// It comes before a graceful stop.
func (h *Host) HandOver(ctx context.Context) error {
	h.mu.Lock()
	h.leaving = true
	h.mu.Unlock()
	groups := h.all()
	failures := make([]error, len(groups))
	var transfers sync.WaitGroup
	for i, g := range groups {
		if to := g.successor(g.Members().Voters); g.IsLeader() && to != 0 && g.HasLiveMajority() {
			transfers.Go(func() {
				if err := g.TransferLeadership(ctx, to); g.IsLeader() {
					failures[i] = err
				}
			})
		}
	}
	transfers.Wait()
	return errors.Join(failures...)
}

func (h *Host) isLeaving() bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.leaving
}
