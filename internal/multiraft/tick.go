package multiraft

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/mantodb/manto/internal/topology"
)

// Only leaders pass ticks on to Raft. Followers decide here when to campaign, because they know which nodes are down.
const (
	tickInterval = 100 * time.Millisecond
	// quorumCheckTicks is how long a leader goes on without hearing from a majority.
	quorumCheckTicks = 12
	// A follower that is awake asks after a silent leader every nudgeTicks, and gives up on it after silenceTicks.
	nudgeTicks   = 4
	silenceTicks = 15
	// stallTicks without a commit make a leader give up on the commands that wait.
	stallTicks = 50
	// idleTicks without work send a group to sleep.
	idleTicks = 3
	// Voters take turns to campaign, turnTicks apart. A failed campaign is repeated after retryTicks or more.
	turnTicks         = 2
	retryTicks        = 3
	maxRetryDoublings = 2
	startupGraceTicks = 2
)

// timers is a group's sense of time, in ticks.
type timers struct {
	awake bool
	// dismissed is set on a follower whose leader has gone to sleep.
	dismissed bool
	// idle counts from the last work, and silence from the leader's last word.
	idle, silence int
	// stalled counts while proposals wait and none is applied.
	stalled int
	// campaignIn counts down while there is no leader, and campaigns counts the attempts since there was one.
	campaignIn, campaigns int
	// evictable is what was applied by the last tick. Other members have had time to fetch it from memory.
	evictable uint64
}

func (h *Host) runTicks() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	var awake []*Group
	for {
		select {
		case <-ticker.C:
		case <-h.ctx.Done():
			return
		}
		h.mu.RLock()
		awake = slices.AppendSeq(awake[:0], maps.Keys(h.awake))
		h.mu.RUnlock()
		for _, g := range awake {
			g.tick()
		}
		clear(awake)
	}
}

// nodeChanged stands in for the heartbeats that sleeping groups do not send.
func (h *Host) nodeChanged(node topology.NodeID, _ bool) {
	for _, g := range h.all() {
		g.mu.Lock()
		leader := g.Leader()
		if g.raw != nil && (leader == node || leader == 0 || g.IsLeader() && g.isMember(uint64(node))) {
			g.wake()
		}
		g.mu.Unlock()
	}
}

// Wake has a sleeping group check that it has a leader, and elect one if not.
func (g *Group) Wake() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.wake()
}

// Campaign starts an election now, if this node is a voter and knows of no leader.
func (g *Group) Campaign() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.raw != nil && g.Leader() == 0 && !g.sole.Load() {
		g.wake()
		g.campaign()
		g.advance()
	}
}

func (g *Group) wake() {
	g.timers.idle, g.timers.dismissed = 0, false
	if !g.timers.awake && g.ctx.Err() == nil {
		g.timers.awake, g.timers.silence = true, 0
		g.host.mu.Lock()
		g.host.awake[g] = struct{}{}
		g.host.mu.Unlock()
	}
}

func (g *Group) sleep() {
	g.timers.awake = false
	g.storage.Evict(g.Applied())
	g.host.mu.Lock()
	delete(g.host.awake, g)
	g.host.mu.Unlock()
}

func (g *Group) tick() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tickBarriers()
	tired := true
	if g.raw != nil {
		g.saveCommit()
		g.storage.Evict(g.timers.evictable)
		g.timers.evictable = g.Applied()
		g.timers.idle++
		switch {
		case g.IsLeader():
			tired = g.tickLeader()
		case g.Leader() != 0:
			tired = g.tickFollower()
		default:
			tired = g.tickLeaderless()
		}
	}
	g.advance()
	if tired && g.Applied() >= g.commit.Load() && g.barriers.isIdle() {
		g.sleep()
	}
}

// tickLeader, like the two below, reports whether the group may sleep.
func (g *Group) tickLeader() bool {
	if !g.isIdleLeader() {
		g.raw.Tick()
		if len(g.proposed) > 0 || !g.queue.isEmpty() {
			if g.timers.stalled++; g.timers.stalled%stallTicks == 0 {
				g.abandonProposals(g.commit.Load())
			}
		}
		if !g.queue.isEmpty() {
			g.host.writer.propose(g) // A transfer of leadership that held them back may have timed out.
		}
		return false
	}
	commit := g.commit.Load()
	g.raw.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if id != g.self() && progress.Match == commit {
			g.send(sleepMessage, &raftpb.Message{Type: raftpb.MsgHeartbeat.Enum(), To: &id, Term: new(g.term), Commit: &commit})
		}
	})
	return true
}

func (g *Group) isIdleLeader() bool {
	last := g.storage.Last().Index
	idle := g.timers.idle >= idleTicks && g.Applied() == last && g.queue.isEmpty() && g.barriers.isIdle() &&
		!g.isJoint() && g.HasLiveMajority() && g.raw.BasicStatus().LeadTransferee == raft.None
	if idle {
		g.raw.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
			idle = idle && (progress.Match == last || !g.host.isUp(id))
		})
	}
	return idle
}

func (g *Group) tickFollower() bool {
	leader := g.leader.Load()
	switch g.timers.silence++; {
	case !g.host.isUp(leader) || g.timers.silence > silenceTicks:
		_ = g.raw.ForgetLeader() // It cannot fail.
	case g.timers.dismissed:
		return true
	case g.timers.silence%nudgeTicks == 0:
		g.send(wakeMessage, &raftpb.Message{To: &leader})
	}
	return false
}

func (g *Group) tickLeaderless() bool {
	if !g.isVoter(g.self()) {
		for _, voter := range g.members.Load().GetVoters() {
			g.send(wakeMessage, &raftpb.Message{To: &voter})
		}
		return true
	}
	if !g.HasLiveMajority() {
		g.timers.campaigns = 0
		g.absent.Store(true)
		return true
	}
	if g.timers.campaignIn--; g.timers.campaignIn <= 0 {
		g.campaign()
	}
	return false
}

func (g *Group) campaign() {
	pause := retryTicks << min(g.timers.campaigns, maxRetryDoublings)
	g.timers.campaignIn = pause + rand.IntN(pause)
	g.timers.campaigns++
	_ = g.raw.Campaign() // A node that may not campaign just does not.
}

func (g *Group) leaderChanged() {
	g.wake()
	g.timers.silence = 0
	if g.Leader() != 0 {
		g.timers.campaigns, g.timers.campaignIn = 0, 0
	} else if g.timers.campaignIn == 0 && g.storage.Last().Term == g.term {
		g.scheduleCampaign(1)
	} else {
		// An election is under way, and is given time.
		g.timers.campaignIn = max(g.timers.campaignIn, retryTicks+1+rand.IntN(retryTicks))
	}
}

// scheduleCampaign gives the live voters different turns, in an order that varies by group so that leaders spread.
func (g *Group) scheduleCampaign(delay int) {
	live := slices.DeleteFunc(slices.Clone(g.members.Load().GetVoters()), func(id uint64) bool { return !g.host.isUp(id) })
	turn := len(live)
	if place := slices.Index(live, g.self()); place >= 0 && !g.host.isLeaving() {
		turn = (place + int(g.id)) % len(live)
	}
	g.timers.campaignIn = delay + turn*turnTicks
}
