package coordinator_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/cluster/clustertest"
	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/coordinator"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/transport"
)

var everything = row.Read{Range: token.All}

func TestLevelsAsReplicasGoDown(t *testing.T) {
	replication := schema.Replication{Datacenters: map[string]int{"east": 2, "west": 1}}
	simulate(t, []string{"east", "east", "west"}, replication, func(t *testing.T, c *clustertest.Cluster, table events) {
		// The number of replicas that must be up, when they go down from the last to the first.
		needs := map[consistency.Level]int{
			consistency.Any: 1, consistency.One: 1, consistency.LocalOne: 1, consistency.Two: 2, consistency.Quorum: 2,
			consistency.LocalQuorum: 2, consistency.Serial: 2, consistency.Three: 3, consistency.All: 3, consistency.EachQuorum: 3,
		}
		for up := 3; up > 0; up-- {
			for level, needed := range needs {
				writeErr := table.put(c.Nodes[0], int(level), level)
				_, readErr := table.count(c.Nodes[0], everything, level)
				for _, err := range []error{writeErr, readErr} {
					if up >= needed {
						check(t, err)
					} else if e := expectCode(t, err, cqlerr.Unavailable); e.Level != level || e.Available >= e.Required {
						t.Errorf("at %v with %d up: %+v", level, up, e)
					}
				}
			}
			c.Nodes[up-1].Crash()
			time.Sleep(time.Millisecond)
		}
	})
}

func TestWriteAtAllIsOnEveryReplica(t *testing.T) {
	simulate(t, nodes(3), schema.Replication{Factor: 3}, func(t *testing.T, c *clustertest.Cluster, table events) {
		c.Network.Block(c.Nodes[0].Config.Listen, c.Nodes[2].Config.Listen)
		c.Network.Block(c.Nodes[1].Config.Listen, c.Nodes[2].Config.Listen)
		if e := expectCode(t, table.put(c.Nodes[0], 1, consistency.All), cqlerr.WriteTimeout); e.Required != 3 || e.WriteType != "SIMPLE" {
			t.Errorf("got %+v", e)
		}
		c.Network.Heal()
		time.Sleep(time.Second)
		c.Network.SetFaults(transport.Faults{MaxDelay: 20 * time.Millisecond})
		table.fill(t, c.Nodes[0], 20, 1)
		for _, node := range c.Nodes {
			rows := 0
			for _, local := range node.Replicas.All() {
				read := &row.Read{Table: table.Table, Range: local.Range(), Now: time.Now()}
				check(t, local.Tablet().Read(read, func(*row.Row) bool { rows++; return true }))
			}
			if rows != 20 {
				t.Errorf("%s has %d rows", node.Config.Listen, rows)
			}
		}
	})
}

func TestFailoverTakesUnderThreeSeconds(t *testing.T) {
	simulate(t, nodes(3), schema.Replication{Factor: 3}, func(t *testing.T, c *clustertest.Cluster, table events) {
		time.Sleep(time.Minute)
		for _, other := range c.Nodes[1:] {
			c.Network.Block(c.Nodes[0].Config.Listen, other.Config.Listen)
		}
		began := time.Now()
		for key := range 30 {
			check(t, table.put(c.Nodes[1+key%2], key, consistency.Quorum))
		}
		table.expectRows(t, c.Nodes[1], everything, consistency.Quorum, 30)
		if took := time.Since(began); took >= 3*time.Second {
			t.Errorf("it took %v of virtual time", took)
		}
	})
}

func TestRestartedReplicaIsNotReadStale(t *testing.T) {
	simulate(t, nodes(3), schema.Replication{Factor: 3}, func(t *testing.T, c *clustertest.Cluster, table events) {
		c.Nodes[2].Crash()
		for key := range 30 {
			check(t, table.put(c.Nodes[0], key, consistency.One))
		}
		c.Network.SetFaults(transport.Faults{MaxDelay: 20 * time.Millisecond})
		c.Nodes[2].Start()
		table.expectRows(t, c.Nodes[2], everything, consistency.LocalOne, 30)
	})
}

func TestPendingWritesSurviveACrashAndConverge(t *testing.T) {
	simulate(t, nodes(2), schema.Replication{Factor: 2}, func(t *testing.T, c *clustertest.Cluster, table events) {
		holder, absent := c.Nodes[0], c.Nodes[1]
		absent.Crash()
		for key := range 10 {
			check(t, table.put(holder, key, consistency.One))
		}
		conditional := table.add(&row.Write{}, 1, 0, nil)
		conditional.Conditions = []row.Condition{{Operator: row.NotExists}}
		_, err := holder.Coordinator.Write(t.Context(), conditional, consistency.One)
		expectCode(t, err, cqlerr.Unavailable)
		expectCode(t, holder.Coordinator.Truncate(t.Context(), table.Table), cqlerr.Unavailable)

		holder.Crash()
		holder.Start()
		table.expectRows(t, holder, everything, consistency.One, 10)
		table.expectRows(t, holder, row.Read{PartitionKey: cqltype.EncodeInt(3)}, consistency.One, 1)

		absent.Start()
		c.Await("nothing is pending", func() bool { return holder.Replicas.PendingWrites() == 0 })
		table.expectRows(t, absent, everything, consistency.Quorum, 10)
	})
}

func TestOldPendingWriteIsSetAside(t *testing.T) {
	simulate(t, nodes(2), schema.Replication{Factor: 2}, func(t *testing.T, c *clustertest.Cluster, table events) {
		holder, absent := c.Nodes[0], c.Nodes[1]
		absent.Crash()
		check(t, table.put(holder, 1, consistency.One))
		time.Sleep(graceSeconds * time.Second)
		check(t, table.put(holder, 2, consistency.One))
		absent.Start()
		c.Await("nothing is pending", func() bool { return holder.Replicas.PendingWrites() == 0 })

		holder.Crash()
		holder.Start()
		table.expectRows(t, holder, everything, consistency.Quorum, 1)
		if aside := holder.Replicas.Pending.SetAside(); len(aside) != 1 || aside[0].Token != token.Of(cqltype.EncodeInt(1)) {
			t.Errorf("set aside: %v", aside)
		}
		check(t, holder.Replicas.Pending.DiscardSetAside())
		if aside := holder.Replicas.Pending.SetAside(); len(aside) != 0 {
			t.Errorf("still set aside: %v", aside)
		}
	})
}

func TestRemoteReadsArePagedInOrder(t *testing.T) {
	simulate(t, nodes(3), schema.Replication{Factor: 1}, func(t *testing.T, c *clustertest.Cluster, table events) {
		table.fill(t, c.Nodes[0], 40, 25)
		for _, node := range c.Nodes {
			var positions []string
			firsts, read := 0, &row.Read{Table: table.Table, Range: token.All, Limit: 2, Now: time.Now()}
			check(t, node.Coordinator.Read(t.Context(), read, consistency.Quorum, func(r *row.Row) bool {
				if positions = append(positions, string(r.Position())); r.IsFirstInPartition() {
					firsts++
				}
				return true
			}))
			if !slices.IsSorted(positions) || len(slices.Compact(positions)) != 1000 || firsts != 40 {
				t.Fatalf("%d rows in %d partitions", len(positions), firsts)
			}
			table.expectRows(t, node, row.Read{Range: token.All, After: []byte(positions[309])}, consistency.One, 690)
			table.expectRows(t, node, row.Read{PartitionKey: cqltype.EncodeInt(7), Reverse: true, Limit: 3}, consistency.One, 25)
			if _, err := table.count(node, row.Read{Range: token.All, NoWait: true}, consistency.One); !errors.Is(err, row.ErrWouldWait) {
				t.Errorf("a remote read that may not wait ended with %v", err)
			}
		}
		check(t, c.Nodes[1].Coordinator.Truncate(t.Context(), table.Table))
		table.expectRows(t, c.Nodes[2], everything, consistency.One, 0)
	})
}

func TestTaskSpansTileTheRingWhileItChanges(t *testing.T) {
	simulate(t, nodes(2), schema.Replication{Factor: 1}, func(t *testing.T, c *clustertest.Cluster, table events) {
		echo := func(_ context.Context, local *replica.Replica, span token.Range, request []byte, emit func([]byte) error) error {
			if local.Range().Intersect(span) != span {
				t.Errorf("the replica of %v was given %v", local.Range(), span)
			}
			return emit(request)
		}
		for _, node := range c.Nodes {
			node.Coordinator.Register("echo", echo)
		}
		reached := token.Min
		job := coordinator.Job{Task: "echo", Keyspace: table.KeyspaceID, Range: token.All, OnLeader: true, Request: []byte("hello")}
		check(t, c.Nodes[0].Coordinator.Run(t.Context(), job, func(span token.Range, reply []byte) error {
			if span.Start != reached || string(reply) != "hello" {
				t.Errorf("after token %d came %v with %q", reached, span, reply)
			}
			if reached = span.End; span.Start == token.Min {
				c.Add("", "").Coordinator.Register("echo", echo)
				c.Settle()
			}
			return nil
		}))
		if reached != token.Max {
			t.Errorf("the spans end at %d", reached)
		}
	})
}
