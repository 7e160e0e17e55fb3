package tablet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

func TestListsChangeInLogOrder(t *testing.T) {
	list := cqltype.ListOf(cqltype.Int)
	table := newTable(1, column("l", schema.Regular, list))
	n, l := newNode(t, table), table.Column("l")
	of := func(numbers ...int32) []byte { return list.Pack(nil, integers(numbers...)) }
	for i, step := range []struct {
		change func(*row.Builder)
		want   string
	}{
		{func(b *row.Builder) { b.SetAt(l, 0, integer(1)) }, "Attempted to set an element on a list which is null"},
		{func(b *row.Builder) { b.Set(l, of(3, 4)) }, "1 [3, 4]"},
		{func(b *row.Builder) { b.Add(l, of(5, 3)) }, "1 [3, 4, 5, 3]"},
		{func(b *row.Builder) { b.Prepend(l, of(1, 2)) }, "1 [1, 2, 3, 4, 5, 3]"},
		{func(b *row.Builder) { b.Prepend(l, of(0)) }, "1 [0, 1, 2, 3, 4, 5, 3]"},
		{func(b *row.Builder) { b.Remove(l, integer(3)) }, "1 [0, 1, 2, 4, 5]"},
		{func(b *row.Builder) { b.SetAt(l, 0, nil); b.SetAt(l, 1, integer(9)) }, "1 [9, 2, 4, 5]"},
		{func(b *row.Builder) { b.Add(l, of(8)); b.SetAt(l, 4, nil) }, "List index 4 out of bound, list has size 4"},
		{func(b *row.Builder) { b.Add(l, of(6)) }, "1 [9, 2, 4, 5, 6]"},
		{func(b *row.Builder) { b.Set(l, of(7)) }, "1 [7]"},
	} {
		result := n.write(n.mutation(table, 1, int64(10*i), 0, step.change))
		if result.Err == nil {
			n.expect(row.Read{Table: table}, step.want)
		} else if result.Err.Error() != step.want {
			t.Fatalf("step %d: %v", i, result.Err)
		}
	}
}

func TestRetriedCounterAppliesOnce(t *testing.T) {
	table := newTable(1, column("n", schema.Regular, cqltype.Counter))
	n := newNode(t, table)
	add := n.mutation(table, 3, 0, 0, func(b *row.Builder) { b.Increment(table.Column("n"), 5) })
	propose := func(sequence, floor uint64) error {
		command := AppendWrite(nil, RetryID{Origin: 1, Sequence: sequence, Floor: floor}, []row.Mutation{add, add}, nil)
		return n.apply(n.owner(add.Token()), command)[0].Err
	}
	n.check(errors.Join(propose(1, 1), propose(1, 1), propose(2, 1), n.store.Flush()))
	n.crash()
	n.check(propose(1, 1))
	if child := n.apply(n.first(), SplitCommand(add.Token()-1, 2))[0].Child; child != n.owner(add.Token()) {
		t.Fatal("the counter did not go to the child")
	}
	n.check(errors.Join(propose(2, 1), propose(3, 3)))
	if err := propose(2, 1); !errors.Is(err, ErrStaleRetry) {
		t.Fatalf("a command below the floor gave %v", err)
	}
	n.expect(row.Read{Table: table}, "3 30")

	n.write(n.mutation(table, 3, 0, 0, (*row.Builder).DeleteRow))
	n.expect(row.Read{Table: table})
	n.check(propose(4, 4))
	n.expect(row.Read{Table: table}, "3 10")
}

func TestConditions(t *testing.T) {
	counts := cqltype.MapOf(cqltype.Int, cqltype.Int)
	table := newTable(1, column("c", schema.Clustering, cqltype.Int), column("s", schema.Static, cqltype.Int),
		column("m", schema.Regular, counts), column("v", schema.Regular, cqltype.Int))
	n := newNode(t, table)
	n.write(n.mutation(table, 1, 1, 0, func(b *row.Builder) {
		insert(table, 1, 10)(b)
		b.SetElement(table.Column("m"), integer(2), integer(3))
		insert(table, 2, 20)(b)
		b.Set(table.Column("s"), integer(7))
	}))
	on := func(name string, operator row.Operator, values [][]byte, clustering ...int32) row.Condition {
		return row.Condition{Clustering: integers(clustering...), Column: table.Column(name).ID, Operator: operator, Values: values}
	}
	element := on("m", row.Greater, integers(2), 1)
	element.Element = integer(2)
	null, statics, first, second := [][]byte{nil}, "1 null 7 null null", "1 1 7 {2: 3} 10", "1 2 7 null 20"
	for i, test := range []struct {
		conditions []row.Condition
		want       string
	}{
		{[]row.Condition{on("v", row.Exists, nil, 1), on("v", row.NotExists, nil, 3), on("s", row.Exists, nil)}, "applied"},
		{[]row.Condition{on("v", row.NotExists, nil, 1)}, first},
		{[]row.Condition{on("v", row.Exists, nil, 3)}, statics},
		{[]row.Condition{on("v", row.Equal, null, 3), on("v", row.NotEqual, null, 1), on("v", row.In, integers(9, 10), 1)}, "applied"},
		{[]row.Condition{on("v", row.Less, integers(5), 3)}, statics},
		{[]row.Condition{on("v", row.Less, null, 1)}, `Invalid comparison with null for operator "<"`},
		{[]row.Condition{on("v", row.GreaterOrEqual, integers(20), 2), on("v", row.Equal, integers(0), 1)}, first + "; " + second},
		{[]row.Condition{on("s", row.Equal, integers(8))}, first},
		{[]row.Condition{on("s", row.Equal, integers(8)), on("v", row.Exists, nil, 3)}, statics},
		{[]row.Condition{element, on("m", row.Contains, integers(3), 1), on("m", row.ContainsKey, integers(2), 1)}, "applied"},
		{[]row.Condition{on("m", row.Contains, integers(2), 1)}, first},
		{[]row.Condition{on("m", row.Equal, [][]byte{counts.Pack(nil, nil)}, 2)}, "applied"},
	} {
		result := n.write(n.mutation(table, 1, 0, 0, insert(table, 9, int32(i))), test.conditions...)
		var got []string
		n.check(result.Outcome.Current.Visit(table, func(r *row.Row) bool {
			got = append(got, format(r))
			return true
		}))
		if result.Outcome.Applied {
			got = append(got, "applied")
		} else if result.Err != nil {
			got = append(got, result.Err.Error())
		}
		if strings.Join(got, "; ") != test.want {
			t.Errorf("case %d: got %q, want %q", i, got, test.want)
		}
		if written := slices.Contains(n.rows(row.Read{Table: table}), fmt.Sprint("1 9 7 null ", i)); written != result.Outcome.Applied {
			t.Errorf("case %d: applied is %t, but written is %t", i, result.Outcome.Applied, written)
		}
	}
}

func TestConditionalWriteBeatsWhatItRead(t *testing.T) {
	table := newQueue(1)
	n, future := newNode(t, table), epoch.Add(time.Hour).UnixMicro()
	n.write(n.mutation(table, 1, future, 0, func(b *row.Builder) { b.DeleteRange(row.Slice{}) }))
	claim := AppendWrite(nil, RetryID{Origin: 1}, []row.Mutation{n.mutation(table, 1, 0, 0, insert(table, 1, 5))},
		[]row.Condition{{Clustering: integers(1), Operator: row.NotExists}})
	for _, result := range n.apply(n.first(), claim, claim) {
		if !result.Outcome.Applied {
			t.Fatalf("a claim, or its repeat, gave %+v", result)
		}
	}
	n.expect(row.Read{Table: table}, "1 1 5")
}

func TestDecimalKeysKeepTheirScale(t *testing.T) {
	decimals := cqltype.SetOf(cqltype.Decimal)
	table := newTable(1, column("c", schema.Clustering, cqltype.Decimal), column("v", schema.Regular, decimals))
	n := newNode(t, table)
	for i, text := range []string{"1.5", "1.50"} {
		value := must(cqltype.Decimal.Parse(text))
		n.write(n.mutation(table, 1, int64(i), 0, func(b *row.Builder) {
			b.Row([][]byte{value})
			b.SetElement(table.Column("v"), value, value)
		}))
	}
	n.expect(row.Read{Table: table}, "1 1.50 {1.50}")
}

func TestRefusedWriteChangesNothing(t *testing.T) {
	table := withIndex(newTable(1, column("v", schema.Regular, cqltype.Blob)), 2, "v", schema.IndexWhole)
	n := newNode(t, table)
	set := func(size int) func(*row.Builder) {
		return func(b *row.Builder) { b.Set(table.Column("v"), make([]byte, size)) }
	}
	good, far := n.mutation(table, 1, 1, 0, set(1)), n.mutation(table, 3, 1, 0, set(1))
	n.apply(n.first(), SplitCommand(far.Token()-1, 2))
	for want, bad := range map[string]row.Mutation{
		ErrWrongRange.Error(): far,
		"unconfigured table":  n.mutation(newQueue(5), 1, 1, 0, (*row.Builder).DeletePartition),
		"Cannot index value":  n.mutation(table, 1, 1, 0, set(MaxIndexedValueBytes+1)),
	} {
		err := n.apply(n.first(), AppendWrite(nil, RetryID{}, []row.Mutation{good, bad}, nil))[0].Err
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	n.expect(row.Read{Table: table})
}

func TestStorageAttachedIndexFindsAValueTooLargeForAnEntry(t *testing.T) {
	table := withIndex(newTable(1, column("v", schema.Regular, cqltype.Text)), 2, "v", schema.IndexWhole)
	table.Indexes[0].SAI = true
	n, small, large := newNode(t, table), []byte("a"), []byte(strings.Repeat("a", 2*MaxIndexedValueBytes))
	for i, value := range [][]byte{small, large, small} {
		n.write(n.mutation(table, 1, int64(i+1), 0, func(b *row.Builder) { b.Set(table.Column("v"), value) }))
		for _, sought := range [][]byte{small, large} {
			want := map[bool]int{true: 1}[len(sought) == len(value)]
			n.expectCount(row.Read{Table: table, Index: &row.IndexLookup{ID: 2, Low: sought, High: sought}}, want)
		}
	}
}

func TestPendingWritesShowOnlyWhereTheyAreGiven(t *testing.T) {
	table := withIndex(newQueue(1), 2, "v", schema.IndexWhole)
	n := newNode(t, table)
	n.write(n.mutation(table, 1, 1, 0, insert(table, 1, 5)))
	pending := AppendWrite(nil, RetryID{}, []row.Mutation{
		n.mutation(table, 1, 2, 0, func(b *row.Builder) { b.DeleteRange(row.Slice{}) }),
		n.mutation(table, 1, 3, 0, insert(table, 2, 5)),
	}, nil)
	for _, lookup := range []*row.IndexLookup{nil, {ID: 2, Low: integer(5), High: integer(5)}} {
		read := row.Read{Table: table, PartitionKey: integer(1), Index: lookup, Now: n.now}
		var got []string
		n.check(n.first().ReadPending(&read, [][]byte{pending}, func(r *row.Row) bool {
			got = append(got, format(r))
			return true
		}))
		if !slices.Equal(got, []string{"1 2 5"}) {
			t.Errorf("got %q", got)
		}
		n.expect(read, "1 1 5")
	}
}
