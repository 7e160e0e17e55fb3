package view_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/delivery"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/tally"
	"github.com/mantodb/manto/internal/view/sqlview"
)

func onOneNode(t *testing.T, scenario func(*fixture)) {
	engine := newOutsideEngine(t)
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, engine)
		f.grow(1)
		f.createKeyspace("ks", 1)
		scenario(f)
	})
}

func (f *fixture) expect(query string, want ...string) {
	f.t.Helper()
	if got := lines(f.must("%s", query)); !slices.Equal(got, want) {
		f.t.Errorf("%s gave %q, want %q", query, got, want)
	}
}

// Time stands still between the statements, so nothing is delivered until a read asks for it.
func TestFullOutboxRebuildsItsViewOrRefusesWrites(t *testing.T) {
	defer func(usual uint64) { tablet.MaxOutboxBytes = usual }(tablet.MaxOutboxBytes)
	tablet.MaxOutboxBytes = 500
	onOneNode(t, func(f *fixture) {
		f.must("CREATE TABLE base (k int PRIMARY KEY)")
		f.must("CREATE MATERIALIZED VIEW counted AS SELECT count(*) AS n FROM base")
		f.expect("SELECT n FROM counted")
		for k := range 100 {
			f.must("INSERT INTO base (k) VALUES (%d)", k)
		}
		f.expect("SELECT n FROM counted", "100")
		if generation := f.Nodes[0].Schema().Table("ks", "counted").View.Generation; generation == 0 {
			f.t.Error("the view has not been rebuilt")
		}

		f.must("CREATE TABLE copies (k int PRIMARY KEY)")
		f.must("CREATE MATERIALIZED VIEW copier TO copies AS SELECT k FROM base")
		f.expect("SELECT count(*) FROM copies", "100")
		time.Sleep(time.Second)
		k, err := 100, error(nil)
		for ; err == nil && k < 200; k++ {
			_, err = f.try(f.Nodes[0], fmt.Sprintf("INSERT INTO base (k) VALUES (%d)", k))
		}
		if !cqlerr.Is(err, cqlerr.Overloaded) {
			f.t.Fatalf("a full outbox gave %v", err)
		}
		time.Sleep(time.Second)
		f.must("INSERT INTO base (k) VALUES (-1)")
		f.expect("SELECT count(*) FROM copies", fmt.Sprint(k))
	})
}

func TestDeliveredAndDroppedOutboxesTakeNoRoom(t *testing.T) {
	onOneNode(t, func(f *fixture) {
		f.must("CREATE TABLE base (k int PRIMARY KEY, v int)")
		f.must("CREATE GLOBAL INDEX kept ON base (v)")
		f.must("CREATE MATERIALIZED VIEW gone AS SELECT * FROM base PRIMARY KEY (v)")
		f.expect("SELECT k FROM gone")
		f.must("INSERT INTO base (k, v) VALUES (1, 2)")
		f.must("DROP MATERIALIZED VIEW gone")
		time.Sleep(time.Second)
		for _, local := range f.Nodes[0].Replicas.All() {
			for id, outbox := range local.Tablet().Outboxes() {
				if outbox.Trimmed != outbox.Tail || local.Tablet().Table(id) == nil {
					f.t.Errorf("view %d has left %+v", id, outbox)
				}
			}
		}
		f.expect("SELECT k FROM base WHERE v = 2", "1")
	})
}

func TestVersionColumnKeepsTheGreaterRow(t *testing.T) {
	onOneNode(t, func(f *fixture) {
		f.must("CREATE TABLE base (id int PRIMARY KEY, version int)")
		f.must("CREATE TABLE latest (k int PRIMARY KEY, id int, version int)")
		f.putTable("latest", func(table *schema.Table, _ schema.TableID) *schema.Table {
			table.Engine = &schema.Engine{Name: schema.ReplacingMergeTree, Version: table.Column("version").ID}
			return table
		})
		f.must("CREATE MATERIALIZED VIEW load TO latest AS SELECT 0 AS k, id, version FROM base")
		f.expect("SELECT id FROM latest")
		for id, version := range []int{5, 7, 7, 6} {
			f.must("INSERT INTO base (id, version) VALUES (%d, %d)", id, version)
		}
		f.expect("SELECT id, version FROM latest", "2 7")
	})
}

// putTable changes a table in a way that CQL cannot. edit gets a copy, or nil, and an unused id.
func (f *fixture) putTable(name string, edit func(*schema.Table, schema.TableID) *schema.Table) {
	err := f.Nodes[0].UpdateSchema(f.t.Context(), func(current *schema.Schema) (*schema.Schema, error) {
		table := current.Table("ks", name)
		if table != nil {
			table = new(*table)
		}
		next := current.WithKeyspace("ks", current.Keyspaces["ks"].WithTable(name, edit(table, schema.TableID(current.LastID+1))))
		next.LastID++
		return next, nil
	})
	if err != nil {
		f.t.Fatal(err)
	}
}

// The source holds the numbers from 1 up, each at its own position. Senders start from the checkpoint, and so repeat each other.
func TestOutsideSourceCountsOnceHoweverItIsRepeated(t *testing.T) {
	const last = 600
	eachSeed(t, func(f *fixture, random *rand.Rand) {
		f.putTable("numbers", func(_ *schema.Table, id schema.TableID) *schema.Table {
			stream := &schema.Table{ID: id, Keyspace: "ks", KeyspaceID: f.Nodes[0].Schema().Keyspaces["ks"].ID, Name: "numbers"}
			return stream.WithColumns([]*schema.Column{{Name: "n", Type: cqltype.Bigint, Kind: schema.Regular}})
		})
		f.must("CREATE MATERIALIZED VIEW sums AS SELECT n %% 300 AS k, sum(n) AS total, min(n) AS low FROM numbers GROUP BY k")
		for reached := uint64(0); reached < last; time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond) {
			switch random.IntN(12) {
			case 0:
				f.bounce(pick(random, f.Nodes...), time.Second)
			case 1, 2, 3:
				f.split(random)
			}
			var err error
			if reached, err = f.server(pick(random, f.Nodes...)).sendNumbers(random, last); err != nil {
				f.t.Log(err)
			}
		}
		f.expect("SELECT count(*), sum(total), sum(low) FROM sums", fmt.Sprint(300, last*(last+1)/2, 300*301/2))
	})
}

// sendNumbers delivers a run, and half of the time records that. It returns the checkpoint.
func (s *server) sendNumbers(random *rand.Rand, last uint64) (uint64, error) {
	current, courier := s.cluster.Schema(), s.views.Courier
	view := current.Table("ks", "sums")
	if view == nil {
		return 0, row.ErrUnknownTable
	}
	program, err := s.compiler.Compile(current, current.BaseOf(view), view)
	if err != nil {
		return 0, err
	}
	run := delivery.Run{Stream: delivery.StreamInto(view, view, "numbers"), Keyspace: view.KeyspaceID}
	if run.From, err = courier.Checkpoint(s.ctx, run.Keyspace, run.Stream, 0); err != nil {
		return 0, err
	}
	run.To = min(last, run.From+1+random.Uint64N(80))
	run.Pack = func(after uint64) ([]tablet.Item, error) {
		var inputs []sqlview.Input
		for n := after + 1; n <= run.To; n++ {
			inputs = append(inputs, sqlview.Input{Values: [][]byte{cqltype.EncodeBigint(int64(n))}, Weight: tally.JoinsForGood})
		}
		return program.Pack(s.ctx, inputs, func(int, error) {})
	}
	if err := courier.Deliver(s.ctx, run); err != nil || random.IntN(2) == 0 {
		return run.From, err
	}
	return courier.Checkpoint(s.ctx, run.Keyspace, run.Stream, run.To)
}

// A first sender delivers a row's coming. The next starts from the same place, with a run in which the row also goes.
func TestRepeatedRunMayCancelOut(t *testing.T) {
	onOneNode(t, func(f *fixture) {
		f.must("CREATE TABLE base (k int PRIMARY KEY)")
		f.must("CREATE MATERIALIZED VIEW counted AS SELECT count(*) AS n FROM base")
		s := f.server(f.Nodes[0])
		current := s.cluster.Schema()
		view := current.Table("ks", "counted")
		program, err := s.compiler.Compile(current, current.BaseOf(view), view)
		if err != nil {
			f.t.Fatal(err)
		}
		source := []sqlview.Input{{Weight: tally.Joins}, {Weight: tally.Leaves}}
		for to, want := range [][]string{nil, {"1"}, nil} {
			run := delivery.Run{Stream: delivery.StreamInto(view, view, "test"), Keyspace: view.KeyspaceID, To: uint64(to)}
			run.Pack = func(after uint64) ([]tablet.Item, error) { return program.Pack(s.ctx, source[after:to], nil) }
			if err := s.views.Courier.Deliver(s.ctx, run); err != nil {
				f.t.Fatal(err)
			}
			f.expect("SELECT n FROM counted", want...)
		}
	})
}
