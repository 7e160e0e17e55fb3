package tablet

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

// manyRows takes more than one step of maintenance, and is too many to erase one by one.
const manyRows = 2*maxStepKeys + 500

// fill writes manyRows rows, with v = c % 10, over some partitions.
func (n *node) fill(table *schema.Table, partitions, ttl int32) {
	var commands [][]byte
	for c := range int32(manyRows) {
		mutation := n.mutation(table, c%partitions, 1, ttl, insert(table, c, c%10))
		commands = append(commands, AppendWrite(nil, RetryID{}, []row.Mutation{mutation}, nil))
	}
	n.apply(n.first(), commands...)
}

func (n *node) expectCount(read row.Read, want int) {
	n.t.Helper()
	var got int
	n.visit(read, func(*row.Row) bool {
		got++
		return true
	})
	if got != want {
		n.t.Fatalf("got %d rows, want %d", got, want)
	}
}

func TestIndexIsBuiltOnlineThroughASplitAndACrash(t *testing.T) {
	table := newQueue(1)
	n := newNode(t, table)
	n.fill(table, 100, 0)
	table = withIndex(table, 2, "v", schema.IndexWhole)
	n.put(table)
	threes := row.Read{Table: table, Index: &row.IndexLookup{ID: 2, Low: integer(3), High: integer(3), KeysOnly: true}}
	n.apply(n.first(), n.first().NextMaintenance(n.now))
	n.write(n.mutation(table, 3, 2, 0, (*row.Builder).DeletePartition))
	n.apply(n.first(), SplitCommand(0, 2))
	n.crash()
	want := manyRows/10 - manyRows/100
	n.expectCount(threes, want)
	n.maintain()
	threes.NoWait = true // which a scan of this many rows would refuse
	n.expectCount(threes, want)

	n.put(newQueue(1))
	if left := n.storedKeys(); left != manyRows-manyRows/100+1 {
		t.Fatalf("%d keys are left after the index was dropped", left)
	}
}

func TestTruncateAndDropSpareTheOtherTablet(t *testing.T) {
	table := withIndex(newQueue(1), 2, "v", schema.IndexWhole)
	n := newNode(t, table)
	n.fill(table, manyRows, 0)
	n.apply(n.first(), SplitCommand(0, 2))
	upper := len(n.rows(row.Read{Table: table, Range: token.Range{End: token.Max}}))
	write := AppendWrite(nil, RetryID{}, []row.Mutation{n.mutation(table, 1, 0, 0, insert(table, 1, 1))}, nil)
	n.apply(n.first(), write, TruncateCommand(RetryID{}, table.ID), write)
	n.crash()
	n.expectCount(row.Read{Table: table}, upper+1)
	n.expectCount(row.Read{Table: table, Index: &row.IndexLookup{ID: 2}}, upper+1)

	clear(n.keyspace.Tables)
	n.put()
	n.crash()
	if err := n.first().Read(&row.Read{Table: table, PartitionKey: integer(1)}, nil); n.storedKeys() != 0 || !errors.Is(err, row.ErrUnknownTable) {
		t.Fatalf("a dropped table has %d keys, and a read gives %v", n.storedKeys(), err)
	}
}

func TestTombstoneOutlivesRowsThatTheSweepHasPassed(t *testing.T) {
	table := newQueue(1)
	table.GCGraceSeconds = 0
	n := newNode(t, table)
	n.fill(table, 1, 0)
	n.write(n.mutation(table, 1, 1, 1, insert(table, 0, 0)))
	n.now = n.now.Add(time.Minute)
	n.apply(n.first(), n.first().NextMaintenance(n.now))
	n.write(n.mutation(table, 0, 2, 0, (*row.Builder).DeletePartition))
	for range 2 {
		n.now = n.now.Add(time.Minute)
		n.maintain()
		n.expectCount(row.Read{Table: table}, 0)
	}
	if left := n.storedKeys(); left != 0 {
		t.Fatalf("%d keys are left", left)
	}
}

func TestDiskUseFallsOnceRowsExpire(t *testing.T) {
	table := newTable(1, column("v", schema.Regular, cqltype.Blob))
	n, noise := newNode(t, table), rand.NewChaCha8([32]byte{})
	for k := range int32(500) {
		value := make([]byte, 4000)
		must(noise.Read(value))
		n.write(n.mutation(table, k, 1, 30, func(b *row.Builder) { b.Set(table.Column("v"), value) }))
	}
	n.check(n.store.Flush())
	full := n.first().Size()
	n.now = n.now.Add(time.Minute)
	n.maintain()
	for deadline := time.Now().Add(time.Minute); n.first().Size() > full/10; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d of %d bytes are still used", n.first().Size(), full)
		}
	}
	t.Logf("%d bytes before expiry, %d after", full, n.first().Size())
}

func TestQueueIsNotReadThroughItsTombstones(t *testing.T) {
	for _, reverse := range []bool{false, true} {
		table := newQueue(1)
		n := newNode(t, table)
		n.fill(table, 1, 0)
		head := row.Read{Table: table, PartitionKey: integer(0), Reverse: reverse}
		at := func(i int32) int32 {
			if reverse {
				return manyRows - 1 - i
			}
			return i
		}
		expectHead := func(want int32) {
			var got int64
			n.visit(head, func(r *row.Row) bool {
				got = cqltype.DecodeInt(r.Value(1))
				return false
			})
			if got != int64(want) {
				t.Fatalf("the head is %d, want %d", got, want)
			}
		}
		head.NoWait = true
		for i := range int32(2 * maxNoWaitRows) {
			expectHead(at(i))
			n.write(n.mutation(table, 0, 2, 0, func(b *row.Builder) { b.Row(integers(at(i))); b.DeleteRow() }))
		}
		n.write(n.mutation(table, 0, 3, 0, insert(table, at(100), 0)))
		head.NoWait = false
		expectHead(at(100))
	}
}

// Each write deletes the only live row and adds one somewhere else, so a reader must always find exactly one.
func TestDeadSpansHideNoLiveRow(t *testing.T) {
	table := newQueue(1)
	n := newNode(t, table)
	n.write(n.mutation(table, 1, 0, 0, insert(table, 0, 0)))
	var readers sync.WaitGroup
	tablet := n.first()
	for _, reverse := range []bool{false, true} {
		readers.Go(func() {
			for range 3000 {
				var rows int
				err := tablet.Read(&row.Read{Table: table, PartitionKey: integer(1), Reverse: reverse, Now: epoch}, func(*row.Row) bool {
					rows++
					return true
				})
				if err != nil || rows != 1 {
					t.Errorf("%d rows, %v", rows, err)
					return
				}
			}
		})
	}
	random, live := rand.New(rand.NewPCG(1, 1)), int32(0)
	for i := int64(1); i < 20_000; i++ {
		next := (live + 1 + random.Int32N(199)) % 200
		n.write(n.mutation(table, 1, i, 0, func(b *row.Builder) { b.Row(integers(live)); b.DeleteRow(); insert(table, next, 0)(b) }))
		live = next
	}
	readers.Wait()
}

func TestSnapshotReplacesAReplicaThatMissedASplit(t *testing.T) {
	table := withIndex(newQueue(1), 2, "v", schema.IndexWhole)
	leader, follower := newNode(t, table), newNode(t, table)
	leader.fill(table, 50, 0)
	follower.fill(table, 70, 0)
	child := leader.apply(leader.first(), SplitCommand(0, 2))[0].Child
	if err := child.CopyTo(follower.set); !errors.Is(err, ErrOverlap) {
		t.Fatalf("a child beside its unsplit parent gave %v", err)
	}
	leader.check(errors.Join(leader.first().CopyTo(follower.set), child.CopyTo(follower.set)))
	follower.logs = leader.logs
	follower.crash()
	if all := (row.Read{Table: table}); !slices.Equal(follower.rows(all), leader.rows(all)) || follower.storedKeys() != 2*manyRows {
		t.Fatalf("the follower has %d keys", follower.storedKeys())
	}
}

func TestUnknownCommandStopsTheReplica(t *testing.T) {
	n := newNode(t)
	if _, err := n.first().Apply(3, 0, [][]byte{{commandVersion + 1, 1, 0}}, nil); !errors.Is(err, errUnknownCommand) {
		t.Fatalf("got %v", err)
	}
	if n.check(n.store.Flush()); n.first().Applied() != 2 || n.first().Durable() > 2 {
		t.Fatal("the entry counts as applied")
	}
}

func FuzzSnapshot(f *testing.F) {
	table := newQueue(1)
	n := newNode(f, table)
	n.write(n.mutation(table, 1, 1, 0, insert(table, 1, 1)))
	var stream bytes.Buffer
	snapshot := must(n.first().Snapshot())
	must(snapshot.WriteTo(&stream))
	n.check(snapshot.Close())
	whole := stream.Bytes()
	f.Add(whole)
	f.Add(whole[:len(whole)-1])
	f.Add(bytes.Replace(whole, []byte("applied"), []byte("applies"), 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := checkSnapshot(bytes.NewReader(data)); (err == nil) != bytes.HasPrefix(data, whole) {
			t.Fatalf("a stream was judged wrongly: %v", err)
		}
	})
}
