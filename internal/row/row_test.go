package row

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

var (
	// example is the table of docs/storage-format.md.
	example = (&schema.Table{ID: 7}).WithColumns([]*schema.Column{
		{Name: "k", Type: cqltype.Int},
		{Name: "c", Type: cqltype.Int, Kind: schema.Clustering},
		{Name: "tags", Type: cqltype.SetOf(cqltype.Text), Kind: schema.Regular},
		{Name: "v", Type: cqltype.Text, Kind: schema.Regular},
	})
	one = cqltype.EncodeInt(1)
)

func build(ttl int32, fill func(*Builder)) Mutation {
	var b Builder
	b.Begin(example, one)
	b.Stamp(1000, ttl, time.Unix(100, 0))
	b.Row([][]byte{cqltype.EncodeInt(-1)})
	fill(&b)
	return b.Finish()
}

func insert(b *Builder) {
	b.Marker()
	b.Set(example.Column("v"), []byte("hi"))
}

func TestDocumentedExamples(t *testing.T) {
	page, err := os.ReadFile("../../docs/storage-format.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := strings.ReplaceAll(string(page), " ", "")
	tags := example.Column("tags")
	for name, mutation := range map[string]Mutation{
		"insert": build(0, insert),
		"ttl":    build(5, insert),
		"delete": build(0, (*Builder).DeleteRow),
		"set":    build(0, func(b *Builder) { b.Set(tags, tags.Type.Pack(nil, [][]byte{[]byte("a")})) }),
		"range":  build(0, func(b *Builder) { b.DeleteRange(Slice{Start: Bound{Values: [][]byte{one}}}) }),
	} {
		for suffix, value := range mutation.Parts() {
			for _, part := range [][]byte{mutation.Partition(), suffix, value} {
				if !strings.Contains(documented, fmt.Sprintf("`%x`", part)) {
					t.Errorf("%s: the page lacks % x", name, part)
				}
			}
		}
	}
}

func TestBuilderDoesNotAllocate(t *testing.T) {
	var w Write
	clustering, value, now := [][]byte{one}, []byte("text"), time.Now()
	if allocations := testing.AllocsPerRun(10, func() {
		w.Reset()
		w.Builder.Begin(example, one)
		w.Builder.Stamp(1, 0, now)
		w.Builder.Row(clustering)
		w.Builder.Set(example.Columns[3], value)
		w.Builder.SetElement(example.Columns[2], value, value)
		w.Add(w.Builder.Finish())
	}); allocations != 0 {
		t.Errorf("%v allocations for each write", allocations)
	}
}

var records = rapid.Custom(func(t *rapid.T) []byte {
	small := func(limit int) int { return rapid.IntRange(0, limit).Draw(t, "n") }
	cells := make([]Cell, 1+small(4))
	for i := range cells {
		c := Cell{Slot: Slot(small(5)), Kind: CellKind(small(1)), Stamp: Stamp{Timestamp: int64(small(3))}}
		// The last two slots are multi-cell columns, where only a tombstone has no path.
		if c.Slot >= 4 {
			c.Path = bytes.Repeat([]byte{1}, small(2))
		}
		if c.Slot >= 4 && len(c.Path) == 0 {
			c.Kind = Tombstone
		}
		if c.Kind == Tombstone || c.Slot == SlotDeletion {
			c.Kind, c.Expiry = Tombstone, int64(1+small(1))
		} else if c.Value, c.TTL = []byte{byte(small(1))}, int32(small(2)); c.TTL != 0 {
			c.Expiry = int64(5 + small(1))
		}
		cells[i] = c
	}
	return AppendRecord(nil, Stamp{Timestamp: int64(small(3))}, cells)
})

func TestMergeOrderDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		merge := func(a, b []byte) []byte {
			merged, err := Merge(nil, a, b)
			if err != nil {
				t.Fatal(err)
			}
			return merged
		}
		all := rapid.SliceOfN(records, 2, 6).Draw(t, "records")
		var want []byte
		for _, record := range all {
			want = merge(want, record)
		}
		// Any order, any grouping, and one record twice.
		left := rapid.Permutation(append(slices.Clone(all), all[0])).Draw(t, "order")
		for len(left) > 1 {
			i := rapid.IntRange(0, len(left)-2).Draw(t, "pair")
			left = slices.Replace(left, i, i+2, merge(left[i], left[i+1]))
		}
		if !bytes.Equal(left[0], want) {
			t.Fatalf("got %x, want %x", left[0], want)
		}
	})
}

var fullRead = &Read{
	Table: example, PartitionKey: one, Range: token.Range{Start: -5, End: 9}, Reverse: true, StaticRows: true,
	Slices: []Slice{{Start: Bound{Values: [][]byte{one}, Exclusive: true}}}, After: []byte{1}, AfterPartition: true,
	Index:   &IndexLookup{ID: 9, Low: one, High: []byte{}, HighExclusive: true, KeysOnly: true},
	Columns: []int{3}, Limit: 10, Now: time.Unix(100, 0),
}

func lookupExample(schema.TableID) *schema.Table { return example }

func TestReadSurvivesEncoding(t *testing.T) {
	if got, err := DecodeRead(AppendRead(nil, fullRead), lookupExample); err != nil || !reflect.DeepEqual(got, fullRead) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestServeSortsSlicesAndResumes(t *testing.T) {
	var rows [][][]byte
	for _, c := range []int32{3, 1, 4, 2} {
		rows = append(rows, [][]byte{one, cqltype.EncodeInt(c), nil, nil})
	}
	read := Read{Table: example, PartitionKey: one, Reverse: true, Slices: []Slice{{Start: Bound{[][]byte{one}, true}}}}
	var got []int64
	for range 5 {
		err := Serve(&read, rows, func(r *Row) bool {
			got, read.After = append(got, cqltype.DecodeInt(r.Value(1))), bytes.Clone(r.Position())
			return false
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(got, []int64{4, 3, 2}) {
		t.Fatalf("got %v", got)
	}
}

// FuzzDecoders gives the same bytes to every decoder. None may panic, and what merges must decode.
func FuzzDecoders(f *testing.F) {
	mutation := build(5, insert)
	f.Add(AppendWrite(nil, []Mutation{mutation}, []Condition{{Operator: Equal, Column: 4, Values: [][]byte{one}}}))
	f.Add(AppendRead(nil, fullRead))
	for suffix, record := range mutation.Parts() {
		f.Add(record)
		f.Add(AppendPart(AppendPart([]byte{1}, mutation.Partition(), nil), suffix, record))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if w := new(Write); DecodeWrite(w, data) == nil {
			var again Write
			if err := DecodeWrite(&again, AppendWrite(nil, w.Mutations, w.Conditions)); err != nil || again.IsPlain() != w.IsPlain() {
				t.Fatalf("a decoded write does not encode: %v", err)
			}
		}
		_, _ = DecodeRead(data, lookupExample)
		_, _ = DecodeRangeTombstone(nil, data)
		_, _ = Clean(nil, data, Cleaning{Now: 200, PurgeBefore: 50})
		_ = Page(data).Visit(example, func(r *Row) bool { return len(r.Values()) > 0 && r.NextExpiry() >= r.Lifetime().Expiry })
		if read := (Read{Table: example, Range: token.All, After: data}); read.CheckPosition() == nil {
			read.Wants(mutation.Partition())
		}
		if merged, err := Merge(nil, data, data); err == nil {
			if _, err := Summarize(merged); err != nil {
				t.Fatalf("the merge of %x does not decode: %v", data, err)
			}
		}
	})
}
