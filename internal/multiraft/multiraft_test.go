package multiraft

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mantodb/manto/internal/topology"
)

func TestSoleVoterNeedsNoElectionAndForgetsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		c := newTestCluster(t, 1, 1)
		c.propose(1, "a")
		c.crash(1)
		c.start(1)
		c.expect("a", 1)
		if waited := time.Since(began); waited != 0 {
			t.Errorf("waited %v for a timer", waited)
		}
	})
}

func TestIdleGroupSleepsAndStillFailsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, 3, 1, 2, 3)
		c.propose(1, "a")
		leader, second, third := c.roles()
		time.Sleep(time.Second)
		for id, n := range c.nodes {
			n.host.mu.RLock()
			if len(n.host.awake) > 0 {
				t.Errorf("node %d is awake", id)
			}
			n.host.mu.RUnlock()
		}
		c.isolate(leader)
		time.Sleep(2500 * time.Millisecond)
		if now := c.nodes[second].Leader(); now != second && now != third {
			t.Fatalf("the leader is node %d", now)
		}
		c.propose(second, "b")
		c.network.Heal()
		c.expect("ab", 1, 2, 3)
	})
}

func TestDeposedLeaderNeitherReadsNorCommits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, 3, 1, 2, 3)
		leader, second, _ := c.roles()
		c.isolate(leader)
		if _, _, err := c.nodes[leader].SubmitAndWait(t.Context(), []byte("x")); !errors.Is(err, ErrOutcomeUnknown) {
			t.Errorf("a command ended with %v", err)
		}
		if err := c.nodes[leader].TryBarrier(t.Context()); !errors.Is(err, ErrBehind) {
			t.Errorf("a barrier ended with %v", err)
		}
		c.propose(second, "a")
		c.network.Heal()
		c.expect("a", 1, 2, 3)
	})
}

func TestAbsentMemberDoesNotPinTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, 3, 1, 2, 3)
		leader, _, absent := c.roles()
		c.crash(absent)
		const count = 3 * laggardSegments
		for range count {
			c.propose(leader, "a "+strings.Repeat("-", 1<<10))
		}
		synctest.Wait()
		if segments := c.nodes[leader].host.log.Segments(); segments > laggardSegments+1 {
			t.Errorf("the log has %d segments", segments)
		}
		c.start(absent)
		c.expect(strings.Repeat("a", count), 1, 2, 3)
		time.Sleep(2 * compactionInterval)
		if segments := c.nodes[leader].host.log.Segments(); segments > keptSegments+1 {
			t.Errorf("the log still has %d segments", segments)
		}
		c.crash(absent)
		c.start(absent)
		c.expect(strings.Repeat("a", count), absent)
	})
}

func TestAllMembersAreReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, 5, 1)
		c.propose(1, "a")
		target := topology.Members{Voters: []topology.NodeID{2, 3, 4}, Learners: []topology.NodeID{5}}
		if err := c.nodes[1].ChangeMembers(c.within(time.Second), target); !errors.Is(err, ErrNotLeader) {
			t.Fatalf("the old leader ended with %v", err)
		}
		leader := c.nodes[c.nodes[1].Leader()]
		c.check(leader.ChangeMembers(c.within(time.Second), target))
		if got := leader.Members(); !slices.Equal(got.Voters, target.Voters) || !slices.Equal(got.Learners, target.Learners) {
			t.Fatalf("the members are %v", got)
		}
		c.crash(1)
		c.propose(5, "b")
		c.expect("ab", 2, 3, 4, 5)
	})
}

func TestLearnerDoesNotCountTowardAMajority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, 3, 1)
		c.check(c.nodes[1].ChangeMembers(t.Context(), topology.Members{Voters: []topology.NodeID{1, 2}, Learners: []topology.NodeID{3}}))
		c.crash(2)
		if _, err := c.nodes[1].Propose(c.within(time.Second), []byte("a")); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a command ended with %v", err)
		}
	})
}

func TestHandOverIsNotUndone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, 3, 1, 2, 3)
		leaving, _, _ := c.roles()
		c.check(c.nodes[leaving].host.HandOver(c.within(100 * time.Millisecond)))
		next := c.nodes[c.nodes[leaving].Leader()]
		if err := next.TransferLeadership(c.within(100*time.Millisecond), leaving); err == nil || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("handing back ended with %v", err)
		}
		c.propose(leaving, "a")
	})
}

func TestSurvivorsAreForcedIntoAGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, 5, 1, 2, 3, 4, 5)
		c.propose(1, "a")
		c.expect("a", 1, 2)
		for _, lost := range []topology.NodeID{3, 4, 5} {
			c.crash(lost)
		}
		time.Sleep(5 * time.Second)
		c.check(c.nodes[1].Force(c.within(5*time.Second), []topology.NodeID{1, 2}))
		c.propose(2, "b")
		for _, id := range []topology.NodeID{1, 2} {
			c.crash(id)
			c.start(id)
			if voters := c.nodes[id].Members().Voters; len(voters) != 2 {
				t.Errorf("node %d has the voters %v", id, voters)
			}
		}
		c.expect("ab", 1, 2)
	})
}

func TestForkKeepsTheVoteOfAReplayedSplit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, 1, 1)
		const child = testGroup + 1
		c.check(c.nodes[1].Fork(child))
		g, err := c.nodes[1].host.OpenResident(child, &journal{}, c.founders)
		c.check(err)
		term := g.Status().Term
		c.crash(1)
		c.start(1)
		c.check(c.nodes[1].Fork(child))
		if state := c.nodes[1].host.storage(child).State(); state.Term != term || state.Vote != 1 {
			t.Errorf("the state is %+v, want term %d and a vote for node 1", state, term)
		}
	})
}
