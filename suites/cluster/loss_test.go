//go:build suite

package cluster

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/proctest"
)

var maxOutage = flag.Duration("max-outage", time.Minute, "longest stall allowed after a node is lost; use 3s on a quiet machine")

func TestQuorumTrafficOutlivesALeader(t *testing.T) {
	threeDatacenters := []place{{"a", "r"}, {"a", "r"}, {"b", "r"}, {"b", "r"}, {"c", "r"}, {"c", "r"}}
	for _, c := range []struct {
		name     string
		places   []place
		keyspace string
		// group is how many neighbors in places fail together.
		group  int
		signal syscall.Signal
	}{
		{"node killed", local(3), simpleKeyspace("k", 3), 1, syscall.SIGKILL},
		{"node frozen", local(3), simpleKeyspace("k", 3), 1, syscall.SIGSTOP},
		{"datacenter killed", threeDatacenters, networkKeyspace("k", "'a': 2, 'b': 2, 'c': 2"), 2, syscall.SIGKILL},
		{"datacenter frozen", threeDatacenters, networkKeyspace("k", "'a': 1, 'b': 1, 'c': 1"), 2, syscall.SIGSTOP},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFleet(t, c.places)
			setup := f.connect(gocql.Quorum)
			execute(t, setup, c.keyspace, itemsTable)
			setup.Close()
			first := slices.Index(f.nodes, f.leaderOf("k")) / c.group * c.group
			victims := f.nodes[first : first+c.group]
			f.forget(victims...)
			session := f.connect(gocql.Quorum, f.nodes...)

			load := startTraffic(t, session, 0, check)
			load.flow(f)
			for _, victim := range victims {
				victim.Signal(c.signal)
			}
			load.flow(f)
			load.stop()
			t.Logf("traffic stalled for %v, and %d requests failed", load.slowest.Round(time.Millisecond), len(load.failures))
			if load.slowest > *maxOutage {
				t.Errorf("that is longer than %v", *maxOutage)
			}
			requireItems(t, session, load.next.Load())
			execute(t, session, "ALTER TABLE k.items ADD note text")
		})
	}
}

func TestLosingHalfAndRemovingItByForce(t *testing.T) {
	for _, c := range []struct {
		name     string
		places   []place
		keyspace string
	}{
		{"two nodes", local(2), simpleKeyspace("k", 2)},
		{"two datacenters", []place{{"a", "r"}, {"a", "r"}, {"b", "r"}, {"b", "r"}}, networkKeyspace("k", "'a': 2, 'b': 2")},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFleet(t, c.places)
			victims, survivors := f.nodes[:len(f.nodes)/2], f.nodes[len(f.nodes)/2:]
			one, quorum := f.connect(gocql.One, survivors[0]), f.connect(gocql.Quorum, survivors...)
			execute(t, quorum, c.keyspace, itemsTable)
			fill(t, quorum, 0, 1000)

			// A read at ONE need not see the latest write, so it asks for an old row.
			load := startTraffic(t, one, 1000, func(session *gocql.Session, id int64) error { return check(session, id%500) })
			load.flow(f)
			for _, victim := range victims {
				victim.Kill()
			}
			f.forget(victims...)
			load.flow(f)
			if _, unavailable := errors.AsType[*gocql.RequestErrUnavailable](insert(quorum, 0)); !unavailable {
				t.Errorf("without a majority a write at QUORUM gives %v", insert(quorum, 0))
			}
			pending := load.next.Add(1) - 1
			must(t, errors.Join(insert(one, pending), check(one, pending)))

			removal := append([]string{"remove-node", "--host", survivors[0].Host}, hosts(victims)...)
			if _, err := proctest.Run(t, removal...); err == nil || !strings.Contains(err.Error(), "--force") {
				t.Errorf("a plain removal gives %v", err)
			}
			out, err := proctest.Run(t, append(removal, "--force")...)
			must(t, err)
			t.Log(out)
			load.flow(f)
			end := load.finish(t)
			f.settle()
			requireItems(t, quorum, end)
			execute(t, quorum, "ALTER TABLE k.items ADD note text", "UPDATE k.items SET note = 'x' WHERE id = 1 IF EXISTS")

			victims[0].Launch()
			if victims[0].Wait(); !strings.Contains(victims[0].Log(), cluster.ErrRemoved.Error()) {
				t.Error("the removed node does not say why it stops")
			}
			f.grow(c.places[0])
			requireItems(t, f.connect(gocql.All), end)
		})
	}
}

func TestADeadNodesReplicasAreRebuilt(t *testing.T) {
	f := newFleet(t, local(4), "--dead-after", "2s")
	session := f.connect(gocql.All, f.nodes[:3]...)
	execute(t, session, simpleKeyspace("k", 3), itemsTable)
	fill(t, session, 0, 5000)
	dead := f.nodes[3]
	dead.Kill()
	f.await("the dead node has no replicas", func() error {
		for _, node := range ask[cluster.Status](f, "status").Nodes {
			if f.byAddress(node.Address) == dead && node.Replicas > 0 {
				return fmt.Errorf("%+v", node)
			}
		}
		return nil
	})
	fill(t, session, 5000, 6000)
	dead.Restart()
	f.settle()
	requireItems(t, session, 6000)

	dead.Kill()
	f.await("it is removed", func() error {
		_, err := proctest.Run(t, "remove-node", "--host", f.nodes[0].Host, dead.Host)
		return err
	})
	f.forget(dead)
	f.settle()
	requireItems(t, session, 6000)
}
