package tablet

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

var seeds = flag.Uint64("seeds", 12, "how many seeds the model test runs")

// trial is one seeded run of random commands against tablets and the naive model.
type trial struct {
	*node
	random *rand.Rand
	table  *schema.Table
	model  naive
	// floor is the least timestamp that may be written. It rises before a purge, as gc_grace_seconds demands.
	floor                 int64
	partitions, clustered int32
	lastTablet            ID
}

// indexed lists the indexes that a trial may create, with the values under which each holds a row.
var indexed = []struct {
	column string
	target schema.IndexTarget
	terms  func(r *naiveRow) []int32
}{
	{"v", schema.IndexWhole, func(r *naiveRow) []int32 { return []int32{r.v} }},
	{"s", schema.IndexWhole, func(r *naiveRow) []int32 { return []int32{r.s} }},
	{"d", schema.IndexWhole, func(r *naiveRow) []int32 { return []int32{r.d} }},
	{"k", schema.IndexWhole, func(r *naiveRow) []int32 { return []int32{r.k} }},
	{"m", schema.IndexKeys, func(r *naiveRow) []int32 { return slices.Collect(maps.Keys(r.m)) }},
	{"m", schema.IndexValues, func(r *naiveRow) []int32 { return slices.Collect(maps.Values(r.m)) }},
	{"m", schema.IndexEntries, func(r *naiveRow) []int32 {
		if value, ok := r.m[1]; ok {
			return []int32{value}
		}
		return nil
	}},
}

const firstIndexID = 100

func TestTabletsAgreeWithNaiveModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			descending := column("d", schema.Clustering, cqltype.Int)
			descending.Descending = true
			table := newTable(1, column("c", schema.Clustering, cqltype.Int), descending, column("s", schema.Static, cqltype.Int),
				column("m", schema.Regular, cqltype.MapOf(cqltype.Int, cqltype.Int)), column("v", schema.Regular, cqltype.Int))
			x := &trial{node: newNode(t, table), random: rand.New(rand.NewPCG(seed, 0)), table: table, lastTablet: 1,
				model: naive{cells: map[place][]fact{}}, partitions: 6, clustered: 4}
			if seed%3 == 0 {
				x.partitions, x.clustered = 1, 60 // long runs of dead rows
			}
			for range 150 {
				x.disturb(seed%2 == 1)
				for range x.pick(2 + x.clustered/3) {
					x.writeAtRandom()
				}
				x.compareReads()
			}
			x.checkReplicaFromLog()
			x.checkEverythingIsPurged()
		})
	}
}

func (x *trial) pick(n int32) int32 { return x.random.Int32N(n) }

func (x *trial) oneIn(n int32) bool { return x.pick(n) == 0 }

func (x *trial) disturb(withIndexes bool) {
	switch x.pick(60) {
	case 0, 1, 2, 3, 4:
		x.check(x.store.Flush())
	case 5:
		x.crash()
	case 6, 7, 8, 9, 10, 11:
		x.now = x.now.Add(4 * time.Second)
	case 12:
		// An expired cell becomes a tombstone, which wins ties that the cell would have lost.
		x.floor += 100
		x.now = x.now.Add(time.Duration(x.pick(2)*2000) * time.Second)
		x.maintain()
	case 13:
		parent := x.set.All()[x.pick(int32(x.lastTablet))]
		x.lastTablet++
		x.check(x.apply(parent, SplitCommand(parent.SplitPoint(), x.lastTablet))[0].Err)
	case 14:
		x.check(x.first().CopyTo(x.set))
	case 15, 16, 17, 18, 19, 20:
		i := x.pick(int32(len(indexed)))
		if id := schema.IndexID(firstIndexID + i); withIndexes && !slices.ContainsFunc(x.table.Indexes, func(x *schema.Index) bool { return x.ID == id }) {
			x.table = withIndex(x.table, id, indexed[i].column, indexed[i].target)
			x.put(x.table)
		}
	case 21, 22, 23, 24:
		for _, t := range x.set.All() {
			if len(t.machine.state.Builds) > 0 {
				x.apply(t, t.NextMaintenance(x.now))
			}
		}
	}
}

func (x *trial) randomSlice() (naiveSlice, row.Slice) {
	bound := func() []int32 { return []int32{x.pick(x.clustered), x.pick(3)}[:x.pick(3)] }
	s := naiveSlice{bound(), bound(), x.oneIn(2), x.oneIn(2)}
	if x.oneIn(4) {
		s = naiveSlice{start: s.start, end: s.start}
	}
	return s, row.Slice{
		Start: row.Bound{Values: integers(s.start...), Exclusive: s.startExclusive},
		End:   row.Bound{Values: integers(s.end...), Exclusive: s.endExclusive},
	}
}

func (x *trial) writeAtRandom() {
	k := x.pick(x.partitions)
	x.floor += int64(x.pick(2))
	x.check(x.write(x.mutation(x.table, k, 0, 0, func(b *row.Builder) {
		for range 1 + x.pick(3) {
			written := fact{timestamp: x.floor + int64(x.pick(8)), value: x.pick(4)}
			if x.oneIn(4) {
				written.ttl = 1 + x.pick(20)
				written.expiry = x.now.Unix() + int64(written.ttl)
			}
			b.Stamp(written.timestamp, written.ttl, x.now)
			x.change(b, place{k: k, c: x.pick(x.clustered), d: x.pick(3)}, written)
		}
	})).Err)
}

// change makes one random change to both the builder and the model.
func (x *trial) change(b *row.Builder, at place, written fact) {
	set := func(column string, element int32) []byte {
		p := place{at.k, at.c, at.d, column, element}
		if column == "s" {
			p.c, p.d = -1, -1
		}
		f := written
		f.deleted = column != "marker" && x.oneIn(4)
		if x.model.cells[p] = append(x.model.cells[p], f); f.deleted {
			return nil
		}
		return integer(f.value)
	}
	remove := func(timestamp int64, covers func(place) bool) {
		x.model.deletions = append(x.model.deletions, deletion{timestamp, func(p place) bool { return p.k == at.k && covers(p) }})
	}
	b.Row(integers(at.c, at.d))
	switch choice := x.pick(100); {
	case choice < 15:
		set("marker", 0)
		b.Marker()
	case choice < 40:
		b.Set(x.table.Column("v"), set("v", 0))
	case choice < 48:
		b.Set(x.table.Column("s"), set("s", 0))
	case choice < 70:
		element := x.pick(3)
		b.SetElement(x.table.Column("m"), integer(element), set("m", element))
	case choice < 76:
		b.Set(x.table.Column("m"), nil)
		remove(written.timestamp-1, func(p place) bool { return p.c == at.c && p.d == at.d && p.column == "m" })
	case choice < 90:
		b.DeleteRow()
		remove(written.timestamp, func(p place) bool { return p.c == at.c && p.d == at.d })
	case choice < 99:
		model, slice := x.randomSlice()
		b.DeleteRange(slice)
		remove(written.timestamp, func(p place) bool { return model.contains(p.c, p.d) })
	default:
		b.DeletePartition()
		remove(written.timestamp, func(place) bool { return true })
	}
}

func (x *trial) compareReads() {
	all := x.model.rows(x.now.Unix())
	for range 4 {
		read, keeps := x.randomRead()
		perPartition := []int{1, 2, 1000, 1000}[x.pick(4)]
		want := expected(all, read, keeps, perPartition)
		if got := x.readInPages(read, 1+int(x.pick(8)), perPartition); !slices.Equal(got, want) {
			x.t.Fatalf("read %+v, index %+v, %d a partition:\n got %q\nwant %q", read, read.Index, perPartition, got, want)
		}
	}
}

func (x *trial) randomRead() (read row.Read, keeps func(*naiveRow) bool) {
	read = row.Read{Table: x.table, Reverse: x.oneIn(3), StaticRows: x.oneIn(2)}
	var tests []func(*naiveRow) bool
	if k := x.pick(x.partitions); x.oneIn(2) {
		read.PartitionKey = integer(k)
		tests = append(tests, func(r *naiveRow) bool { return r.k == k })
	}
	if model, slice := x.randomSlice(); x.oneIn(3) {
		read.Slices, read.StaticRows = []row.Slice{slice}, false
		tests = append(tests, func(r *naiveRow) bool { return model.contains(r.c, r.d) })
	} else if c := x.pick(x.clustered); x.oneIn(4) {
		bound := row.Bound{Values: integers(c), Exclusive: true}
		read.Slices, read.StaticRows = []row.Slice{{End: bound}, {Start: bound}}, false
		tests = append(tests, func(r *naiveRow) bool { return r.c != c })
	}
	if count := int32(len(x.table.Indexes)); count > 0 && !x.oneIn(3) {
		index, low := x.table.Indexes[x.pick(count)], x.pick(4)
		high := low + x.pick(2)*x.pick(3)
		read.Index = &row.IndexLookup{ID: index.ID, Low: integer(low), High: integer(high), HighExclusive: x.oneIn(4)}
		if index.Target == schema.IndexEntries {
			read.Index.MapKey = integer(1)
		}
		tests = append(tests, func(r *naiveRow) bool {
			return slices.ContainsFunc(indexed[index.ID-firstIndexID].terms(r), func(term int32) bool {
				return low <= term && (term < high || term == high && !read.Index.HighExclusive)
			})
		})
	}
	return read, func(r *naiveRow) bool {
		return !slices.ContainsFunc(tests, func(test func(*naiveRow) bool) bool { return !test(r) })
	}
}

func expected(all []*naiveRow, read row.Read, keeps func(*naiveRow) bool, perPartition int) (want []string) {
	for len(all) > 0 {
		size := 1
		for size < len(all) && all[size].k == all[0].k {
			size++
		}
		var rows []string
		for _, r := range all[:size] {
			if keeps(r) && (r.c >= 0 || read.StaticRows && size == 1) {
				rows = append(rows, r.String())
			}
		}
		if read.Reverse {
			slices.Reverse(rows)
		}
		want, all = append(want, rows[:min(len(rows), perPartition)]...), all[size:]
	}
	return want
}

// readInPages reads as a remote coordinator does: the read and its pages go through their encodings.
func (x *trial) readInPages(read row.Read, pageSize, perPartition int) (got []string) {
	var pages row.PageReader
	var inPartition int
	visit := func(r *row.Row) bool {
		if r.IsFirstInPartition() {
			inPartition = 0
		}
		if inPartition++; inPartition == perPartition {
			r.SkipPartition()
		}
		got = append(got, format(r))
		return true
	}
	if x.oneIn(2) {
		x.visit(read, visit)
		return got
	}
	for size := pageSize; size == pageSize; pages.Resume(&read) {
		var page row.PageBuilder
		size = 0
		x.visit(*must(row.DecodeRead(row.AppendRead(nil, &read), x.first().Table)), func(r *row.Row) bool {
			page.Add(r)
			size++
			return size < pageSize
		})
		must(pages.Visit(page.Page(), x.table, visit))
	}
	return got
}

// checkReplicaFromLog replays the logs on a node that never flushes or crashes, and moves snapshots to another.
func (x *trial) checkReplicaFromLog() {
	replayed, copied := newEmptyNode(x.t), newEmptyNode(x.t)
	must(replayed.set.Create(Descriptor{ID: 1, Range: token.All}))
	for i, t := range x.set.All() {
		replica := replayed.set.All()[i]
		for _, entry := range x.logs[t.Descriptor().ID] {
			must(replica.Apply(replica.Applied()+1, entry.clockMicros, entry.commands, nil))
		}
		x.check(t.CopyTo(copied.set))
		if a, b, c := checksum(t), checksum(replica), checksum(copied.set.All()[i]); a != b || a != c {
			x.t.Fatalf("tablet %d has checksum %s, %s from its log and %s from its snapshot", i+1, a, b, c)
		}
	}
	for _, t := range copied.set.All() {
		x.check(copied.set.Destroy(t))
	}
	if left := copied.storedKeys(); left != 0 {
		x.t.Fatalf("%d keys are left after every tablet was destroyed", left)
	}
}

func checksum(t *Tablet) string { return fmt.Sprint(t.Checksum()) }

func (x *trial) checkEverythingIsPurged() {
	for k := range x.partitions {
		x.write(x.mutation(x.table, k, x.floor+100, 0, (*row.Builder).DeletePartition))
	}
	x.now = x.now.Add(time.Hour)
	if x.maintain(); x.storedKeys() != 0 {
		x.t.Fatalf("%d keys are left after everything was deleted and purged", x.storedKeys())
	}
}
