package tablet

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/token"
)

// bench is a tablet on disk that takes writes in entries of a realistic size.
type bench struct {
	*node
	b         *testing.B
	tablet    *Tablet
	builder   row.Builder
	commands  [][]byte
	encoded   []byte
	results   []Result
	timestamp int64
	value     []byte
}

const writesPerEntry = 128

func newBench(b *testing.B, tables ...*schema.Table) *bench {
	n := openNode(b, storage.Options{Dir: b.TempDir(), MemoryBytes: 1 << 30}).withTables(tables...)
	return &bench{node: n, b: b, tablet: n.first(), timestamp: epoch.UnixMicro()}
}

// number returns an integer that is valid until the next call.
func (x *bench) number(n, size int) []byte {
	x.value = cqltype.AppendInt(x.value[:0], int64(n), size)
	return x.value
}

func (x *bench) add(table *schema.Table, key int, fill func(*row.Builder), conditions ...row.Condition) {
	x.timestamp += 3
	x.builder.Reset()
	x.builder.Begin(table, x.number(key, 4))
	x.builder.Stamp(x.timestamp, 0, x.now)
	fill(&x.builder)
	var id RetryID
	mutation, start := x.builder.Finish(), len(x.encoded)
	if len(conditions) > 0 || mutation.Traits()&^row.Garbage != 0 {
		id = RetryID{Origin: 1, Sequence: uint64(x.timestamp / 3), Floor: uint64(x.timestamp/3 - writesPerEntry)}
	}
	x.encoded = AppendWrite(x.encoded, id, []row.Mutation{mutation}, conditions)
	if x.commands = append(x.commands, x.encoded[start:]); len(x.commands) == writesPerEntry {
		x.commit()
	}
}

func (x *bench) commit() {
	x.results = must(x.tablet.Apply(x.tablet.Applied()+1, x.now.UnixMicro(), x.commands, x.results[:0]))
	x.commands, x.encoded = x.commands[:0], x.encoded[:0]
}

// settle flushes, and waits for the compactions that this starts.
func (x *bench) settle() {
	x.commit()
	x.check(x.store.Flush())
	for x.store.Metrics().Pebble.Compact.NumInProgress > 0 {
		time.Sleep(10 * time.Millisecond)
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// measure reports the process's CPU time for each step, with flushes, compactions and garbage collection.
func (x *bench) measure(step func(i int)) {
	x.commit()
	x.b.ReportAllocs()
	start, i := cpuTime(), 0
	for ; x.b.Loop(); i++ {
		step(i)
	}
	x.settle()
	x.b.ReportMetric(float64(cpuTime()-start)/float64(i), "cpu-ns/op")
}

// take reads all the columns of some rows.
func (x *bench) take(read *row.Read, count int) {
	read.Now = x.now
	err := x.tablet.Read(read, func(r *row.Row) bool {
		r.Values()
		count--
		return count > 0
	})
	if err != nil || count != 0 {
		x.b.Fatalf("%d rows short: %v", count, err)
	}
}

func trips() (*schema.Table, func(x *bench, id int)) {
	var columns []*schema.Column
	for i, t := range []*cqltype.Type{cqltype.Timestamp, cqltype.Timestamp, cqltype.Int, cqltype.Int, cqltype.Int, cqltype.Text,
		cqltype.Int, cqltype.Text, cqltype.Text, cqltype.Text, cqltype.Int} {
		columns = append(columns, column(string(rune('l'+i)), schema.Regular, t))
	}
	table, random := newTable(1, columns...), rand.New(rand.NewPCG(1, 1))
	var stations [600][]byte
	for i := range stations {
		stations[i] = fmt.Appendf(nil, "%X Street & %d Avenue", random.IntN(1<<24), i)
	}
	words, c := [...][]byte{[]byte("Subscriber"), []byte("Customer"), []byte("Male"), []byte("Female")}, table.Columns[1:]
	return table, func(x *bench, id int) {
		x.add(table, id, func(b *row.Builder) {
			start, seconds, from, to := 1_546_300_800_000+id*3000, 60+random.IntN(3600), random.IntN(600), random.IntN(600)
			b.Marker()
			b.Set(c[0], x.number(start, 8))
			b.Set(c[1], x.number(start+seconds*1000, 8))
			b.Set(c[2], x.number(random.IntN(6000), 4))
			b.Set(c[3], x.number(seconds, 4))
			b.Set(c[4], x.number(from, 4))
			b.Set(c[5], stations[from])
			b.Set(c[6], x.number(to, 4))
			b.Set(c[7], stations[to])
			b.Set(c[8], words[random.IntN(2)])
			b.Set(c[9], words[2+random.IntN(2)])
			b.Set(c[10], x.number(1950+random.IntN(55), 4))
		})
	}
}

func BenchmarkWriteTrips(b *testing.B) {
	table, add := trips()
	x := newBench(b, table)
	x.measure(func(i int) { add(x, i) })
	b.ReportMetric(float64(x.tablet.Size())/float64(b.N), "disk-B/op")
}

func BenchmarkReadTrips(b *testing.B) {
	const rows = 2_000_000
	table, add := trips()
	x := newBench(b, table)
	for i := range rows {
		add(x, i)
	}
	x.settle()
	b.Run("by key", func(b *testing.B) {
		x.b = b
		read := row.Read{Table: table}
		x.measure(func(int) {
			read.PartitionKey = x.number(rand.IntN(rows), 4)
			x.take(&read, 1)
		})
	})
	b.Run("scan of 2M", func(b *testing.B) {
		x.b = b
		x.measure(func(int) { x.take(&row.Read{Table: table, Range: token.All}, rows) })
	})
}

func (x *bench) enqueue(table *schema.Table, key, position int) {
	x.add(table, key, func(b *row.Builder) {
		b.Row([][]byte{x.number(position, 4)})
		b.Marker()
		b.Set(table.Columns[2], x.number(position*7919%100_000, 4))
	})
}

func BenchmarkAppend(b *testing.B) {
	table := newQueue(1)
	x := newBench(b, table)
	x.measure(func(i int) { x.enqueue(table, i%1000, i) })
}

func BenchmarkSliceOf100(b *testing.B) {
	for _, shape := range []struct{ partitions, rows int }{{1000, 2000}, {1, 100_000}, {1, 1_000_000}} {
		table := newQueue(1)
		x := newBench(b, table)
		for i := range shape.partitions * shape.rows {
			x.enqueue(table, i%shape.partitions, i/shape.partitions)
		}
		x.settle()
		for _, reverse := range []bool{false, true} {
			b.Run(fmt.Sprintf("%dx%d/reverse=%t", shape.partitions, shape.rows, reverse), func(b *testing.B) {
				x.b = b
				x.measure(func(i int) {
					bound := row.Bound{Values: integers(int32(100 + rand.IntN(shape.rows-200)))}
					read := row.Read{Table: table, PartitionKey: x.number(i%shape.partitions, 4), Slices: []row.Slice{{Start: bound}}}
					if reverse {
						read.Slices, read.Reverse = []row.Slice{{End: bound}}, true
					}
					x.take(&read, 100)
				})
			})
		}
	}
}

func BenchmarkInsertIfNotExists(b *testing.B) {
	table := newTable(1, column("v", schema.Regular, cqltype.Bigint))
	x := newBench(b, table)
	x.measure(func(i int) {
		x.add(table, i, func(b *row.Builder) {
			b.Marker()
			b.Set(table.Columns[1], x.number(i, 8))
		}, row.Condition{Operator: row.NotExists})
	})
}

func BenchmarkCounter(b *testing.B) {
	table := newTable(1, column("n", schema.Regular, cqltype.Counter))
	x := newBench(b, table)
	x.measure(func(int) { x.add(table, rand.IntN(100_000), func(b *row.Builder) { b.Increment(table.Columns[1], 1) }) })
}

func BenchmarkWriteWithIndex(b *testing.B) {
	table := withIndex(newQueue(1), 2, "v", schema.IndexWhole)
	x := newBench(b, table)
	x.measure(func(i int) { x.enqueue(table, i, i) })
}

// atTwoSizes shows how a cost grows.
func atTwoSizes(b *testing.B, size int, run func(b *testing.B, size int)) {
	for _, size := range []int{size / 10, size} {
		b.Run(fmt.Sprint(size), func(b *testing.B) { run(b, size) })
	}
}

func BenchmarkReadOverwrittenRow(b *testing.B) {
	atTwoSizes(b, 1_000_000, func(b *testing.B, size int) {
		table := newQueue(1)
		x := newBench(b, table)
		for range size {
			x.enqueue(table, 1, 1)
		}
		read := row.Read{Table: table, PartitionKey: integer(1)}
		x.measure(func(int) { x.take(&read, 1) })
	})
}

// BenchmarkQueue adds at the tail, reads the head and deletes it, behind many earlier deletes.
func BenchmarkQueue(b *testing.B) {
	for name, remove := range map[string]func(*row.Builder, row.Bound){
		"row deletes":    func(b *row.Builder, at row.Bound) { b.Row(at.Values); b.DeleteRow() },
		"range deletes":  func(b *row.Builder, at row.Bound) { b.DeleteRange(row.Slice{Start: at, End: at}) },
		"prefix deletes": func(b *row.Builder, at row.Bound) { b.DeleteRange(row.Slice{End: at}) },
	} {
		b.Run(name, func(b *testing.B) {
			atTwoSizes(b, 1_000_000, func(b *testing.B, size int) {
				table := newQueue(1)
				x := newBench(b, table)
				cycle := func(i int) {
					x.enqueue(table, 1, i+1)
					x.add(table, 1, func(b *row.Builder) { remove(b, row.Bound{Values: integers(int32(i))}) })
				}
				for i := range size {
					cycle(i)
				}
				// Otherwise the measure would include the flush and compaction of all that came before.
				x.settle()
				read := row.Read{Table: table, PartitionKey: integer(1)}
				x.take(&read, 1)
				x.take(&read, 1)
				x.measure(func(i int) {
					cycle(size + i)
					x.commit()
					x.take(&read, 1)
				})
			})
		})
	}
}

func BenchmarkAppendToList(b *testing.B) {
	atTwoSizes(b, 10_000, func(b *testing.B, size int) {
		list := cqltype.ListOf(cqltype.Int)
		table, one := newTable(1, column("l", schema.Regular, list)), list.Pack(nil, integers(1))
		x := newBench(b, table)
		x.measure(func(i int) { x.add(table, i/size, func(b *row.Builder) { b.Add(table.Columns[1], one) }) })
	})
}

func BenchmarkWriteToManyTables(b *testing.B) {
	atTwoSizes(b, 1000, func(b *testing.B, size int) {
		var tables []*schema.Table
		for i := range size {
			tables = append(tables, newQueue(schema.TableID(i+1)))
		}
		x := newBench(b, tables...)
		x.measure(func(i int) { x.enqueue(tables[i%size], i, i) })
	})
}
