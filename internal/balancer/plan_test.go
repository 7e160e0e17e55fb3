package balancer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/ring"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

// model is a cluster that consists of its metadata alone, and in which intents are carried out at once.
type model struct {
	rapid.TB
	*meta.Snapshot
	health balancer.Health
	// bytesIn gives the size of a range, if tablets are to be measured.
	bytesIn func(token.Range) int64
}

var policy = balancer.Policy{SplitBytes: 1000, DeadAfter: time.Minute}

func newModel(t rapid.TB, nodes int) *model {
	m := &model{TB: t, Snapshot: meta.Empty()}
	m.health = balancer.Health{
		Down: map[topology.NodeID]time.Duration{}, Sizes: map[topology.TabletID]balancer.Size{}, Drained: map[topology.NodeID]bool{},
	}
	for range nodes {
		m.join("dc", "rack")
	}
	return m
}

func (m *model) apply(change *meta.Change) {
	m.Helper()
	change.Base = m.Index
	next, err := m.Apply(m.Index+1, change)
	if err != nil {
		m.Fatal(err)
	}
	m.Snapshot = next
}

func (m *model) join(datacenter, rack string) {
	m.apply(balancer.Admit(m.Snapshot, topology.Node{Datacenter: datacenter, Rack: rack}))
	m.health.Drained[m.LastNode] = true
}

func (m *model) setKeyspace(name string, replication schema.Replication) {
	keyspace, change := &schema.Keyspace{Name: name, Replication: replication}, &meta.Change{}
	if old := m.Schema.Keyspaces[name]; old != nil {
		keyspace.ID = old.ID
	} else {
		keyspace.ID = schema.KeyspaceID(len(m.Schema.Keyspaces) + 1)
		change.Tablets = balancer.FirstTablets(m.Topology, keyspace)
	}
	change.Schema = meta.DiffSchema(m.Schema, m.Schema.WithKeyspace(name, keyspace))
	m.apply(change)
}

// step plans once and finishes the intents that can be finished, and reports whether anything happened.
func (m *model) step() bool {
	before := m.Index
	for _, tablet := range m.Topology.Tablets {
		if m.bytesIn != nil {
			m.health.Sizes[tablet.ID] = balancer.Size{Range: tablet.Range, Bytes: m.bytesIn(tablet.Range)}
		}
	}
	if change := balancer.Plan(m.Snapshot, &m.health, policy); change != nil {
		m.apply(change)
	}
	for _, tablet := range m.Topology.SortedTablets() {
		if tablet.Split != nil {
			left, right := tablet.AfterSplit()
			m.apply(&meta.Change{Tablets: []*topology.Tablet{left, right}})
		} else if tablet.Target != nil {
			m.apply(&meta.Change{Tablets: []*topology.Tablet{tablet.AfterMove()}})
		}
	}
	return m.Index > before
}

func (m *model) settle() {
	for rounds := 0; m.step(); rounds++ {
		if rounds > 200 {
			m.Fatal("the planner does not come to rest")
		}
	}
}

func (m *model) requirePlaced() {
	m.Helper()
	r := ring.New(m.Topology.SortedNodes())
	for _, keyspace := range m.Schema.Keyspaces {
		start := token.Min
		for _, tablet := range m.Topology.Keyspaces[keyspace.ID] {
			for _, end := range []token.Token{tablet.Range.Start + 1, tablet.Range.End} {
				if want := r.Replicas(end, keyspace.Replication); len(want) > 0 && !slices.Equal(tablet.Voters, want) {
					m.Fatalf("tablet %+v should be on %v", tablet, want)
				}
			}
			if tablet.Range.Start != start || !slices.Contains(tablet.Voters, tablet.Leader) {
				m.Fatalf("tablet %+v follows token %d", tablet, start)
			}
			start = tablet.Range.End
		}
		if start != token.Max {
			m.Fatalf("the tablets of %s end at %d", keyspace.Name, start)
		}
	}
}

func TestAnyHistoryEndsWithTabletsWhereTheRingSays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t, 1)
		datacenters, factors := rapid.SampledFrom([]string{"dc", "far"}), rapid.IntRange(1, 3)
		for range 8 {
			name := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "keyspace")
			switch rapid.IntRange(0, 4).Draw(t, "action") {
			case 0, 1:
				m.join(datacenters.Draw(t, "datacenter"), fmt.Sprint(factors.Draw(t, "rack")))
			case 2:
				m.setKeyspace(name, schema.Replication{Factor: factors.Draw(t, "factor")})
			case 3:
				m.setKeyspace(name, schema.Replication{Datacenters: map[string]int{datacenters.Draw(t,
					"in"): factors.Draw(t, "factor")}})
			case 4:
				change, _ := balancer.Retire(m.Snapshot, rapid.SampledFrom(m.Topology.SortedNodes()).Draw(t, "node"), balancer.Insistent)
				if change != nil {
					m.apply(change)
				}
			}
			for range rapid.IntRange(0, 3).Draw(t, "steps") {
				m.step()
			}
		}
		m.settle()
		m.requirePlaced()
		for _, node := range m.Topology.Nodes {
			if node.State != topology.Normal {
				t.Fatalf("node %d is still %s", node.ID, node.State)
			}
		}
	})
}

func TestASmallKeyspaceOnAllNodesIsOneTablet(t *testing.T) {
	m := newModel(t, 1)
	for i := range 30 {
		m.setKeyspace(fmt.Sprint("k", i), schema.Replication{Factor: 3})
	}
	m.join("dc", "rack")
	m.join("dc", "rack")
	m.settle()
	m.requirePlaced()
	leads := map[topology.NodeID]int{}
	for _, tablet := range m.Topology.Tablets {
		leads[tablet.Leader]++
	}
	if leads[1] != 10 || leads[2] != 10 || leads[3] != 10 {
		t.Errorf("the nodes lead %v tablets", leads)
	}
}

func TestTabletsSplitAsTheyGrow(t *testing.T) {
	m := newModel(t, 1)
	m.setKeyspace("k", schema.Replication{Factor: 1})
	m.bytesIn = func(r token.Range) int64 { return int64(3000 * ring.Fraction(r)) }
	m.settle()
	if len(m.Topology.Tablets) != 4 {
		t.Errorf("3000 bytes are in %d tablets", len(m.Topology.Tablets))
	}
}

func TestLoadMovesAwayFromAHugePartition(t *testing.T) {
	m := newModel(t, 4)
	m.setKeyspace("k", schema.Replication{Factor: 1})
	m.bytesIn = func(r token.Range) (bytes int64) {
		if r.Contains(12345) {
			bytes = 4000
		}
		return bytes + int64(20000*ring.Fraction(r))
	}
	m.settle()
	m.apply(balancer.PlanLoad(m.Snapshot, &m.health, policy))
	m.settle()
	m.requirePlaced()
	loads := map[topology.NodeID]int64{}
	for _, tablet := range m.Topology.Tablets {
		if loads[tablet.Voters[0]] += m.bytesIn(tablet.Range); loads[tablet.Voters[0]] > 6900 {
			t.Fatalf("a node holds over 15%% more than the mean of 6000: %v", loads)
		}
	}
	if balancer.PlanLoad(m.Snapshot, &m.health, policy) != nil {
		t.Error("tokens move again")
	}
}

func TestADeadNodeIsReplacedOnlyWhereAnotherCanStandIn(t *testing.T) {
	m := newModel(t, 4)
	m.setKeyspace("three", schema.Replication{Factor: 3})
	m.setKeyspace("four", schema.Replication{Factor: 4})
	m.settle()
	held := len(balancer.TabletsOn(m.Topology, 2))
	for _, c := range []struct {
		silence time.Duration
		holds   int
	}{{time.Second, held}, {time.Hour, 1}} {
		m.health.Down[2] = c.silence
		m.settle()
		if holds := len(balancer.TabletsOn(m.Topology, 2)); holds != c.holds {
			t.Fatalf("after %v the node holds %d tablets, want %d", c.silence, holds, c.holds)
		}
	}
	delete(m.health.Down, 2)
	m.settle()
	m.requirePlaced()
	if state := m.Topology.Nodes[2].State; state != topology.Normal {
		t.Errorf("the node that returned is %s", state)
	}
}

func TestRetireKeepsReplicasUnlessForced(t *testing.T) {
	m := newModel(t, 3)
	m.setKeyspace("k", schema.Replication{Factor: 3})
	_, err := balancer.Retire(m.Snapshot, m.Topology.Nodes[1], balancer.Careful)
	if err == nil || !strings.Contains(err.Error(), "from 3 replicas to 2") {
		t.Errorf("got %v", err)
	}
	alone := newModel(t, 1)
	if _, err := balancer.Retire(alone.Snapshot, alone.Topology.Nodes[1], balancer.Insistent); err == nil {
		t.Error("the last node may leave")
	}
}

func TestALeavingNodeThatIsDownIsAwaitedUnlessGivenUp(t *testing.T) {
	m := newModel(t, 3)
	m.health.Down[3], m.health.Drained[3] = time.Hour, false
	for _, how := range []balancer.Departure{balancer.Careful, balancer.Posthumous} {
		change, err := balancer.Retire(m.Snapshot, m.Topology.Nodes[3], how)
		if err != nil {
			t.Fatal(err)
		}
		m.apply(change)
		m.settle()
		if removed := m.IsRemoved(3); removed != (how == balancer.Posthumous) {
			t.Errorf("departure %d: removed is %t", how, removed)
		}
	}
}

func TestMetaVotersSpreadOverDatacenters(t *testing.T) {
	m := newModel(t, 4)
	m.health.MetaVoters = []topology.NodeID{2, 3, 4}
	if voters := balancer.MetaVoters(m.Topology, &m.health); !slices.Equal(voters, m.health.MetaVoters) {
		t.Errorf("the voters change to %v for no reason", voters)
	}
	m.join("b", "rack")
	m.join("c", "rack")
	if voters := balancer.MetaVoters(m.Topology, &m.health); !slices.Equal(voters, []topology.NodeID{2, 3, 4, 5, 6}) {
		t.Errorf("the voters are %v", voters)
	}
}
