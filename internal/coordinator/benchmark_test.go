package coordinator_test

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

const (
	inFlight      = 256
	benchmarkKeys = 10_000
)

// realCluster starts nodes on disks and sockets, each with a replica of everything.
func realCluster(b *testing.B, size int) (nodes []*cluster.Cluster, table events) {
	for range size {
		config := cluster.Config{Dir: b.TempDir()}
		if len(nodes) > 0 {
			config.Join = []string{nodes[0].Self().ClusterAddress().String()}
		}
		node, err := cluster.Open(b.Context(), config)
		check(b, err)
		b.Cleanup(func() { check(b, node.Abort()) })
		nodes = append(nodes, node)
	}
	table = createEvents(b, nodes[0], schema.Replication{Factor: size})
	for balancer.BacklogOf(nodes[0].Snapshot()).Tablets > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	return nodes, table
}

// measure reports the CPU time of the whole process, and so of all nodes and of the row store, for each operation.
func measure(b *testing.B, run func()) {
	cpuMicros := func() float64 {
		var usage syscall.Rusage
		check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e3
	}
	b.ReportAllocs()
	b.ResetTimer()
	began := cpuMicros()
	run()
	b.StopTimer()
	b.ReportMetric((cpuMicros()-began)/float64(b.N), "cpu-µs/op")
}

// window bounds the writes in flight.
type window chan error

func (w window) Complete(_ row.Outcome, err error) { w <- err }

func writeMany(b *testing.B, nodes []*cluster.Cluster, table events, count int) {
	ready := make([]*row.Write, benchmarkKeys)
	for key := range ready {
		ready[key] = table.add(&row.Write{}, key, 0, make([]byte, 120))
	}
	done := make(window, inFlight)
	for i := range count + inFlight {
		if i >= inFlight {
			if err := <-done; err != nil {
				b.Fatal(err)
			}
		}
		if i < count {
			nodes[i%len(nodes)].Coordinator.Submit(ready[i%benchmarkKeys], consistency.Quorum, done)
		}
	}
}

func benchmarkWrites(b *testing.B, size int) {
	nodes, table := realCluster(b, size)
	measure(b, func() { writeMany(b, nodes, table, b.N) })
}

func benchmarkReads(b *testing.B, size int) {
	nodes, table := realCluster(b, size)
	writeMany(b, nodes, table, benchmarkKeys)
	var issued atomic.Int64
	measure(b, func() {
		var readers sync.WaitGroup
		for reader := range inFlight {
			readers.Go(func() {
				node := nodes[reader%size].Coordinator
				read := &row.Read{Table: table.Table, PartitionKey: make([]byte, 4), Range: token.All, Now: time.Now()}
				for i := issued.Add(1); i <= int64(b.N); i = issued.Add(1) {
					binary.BigEndian.PutUint32(read.PartitionKey, uint32(i%benchmarkKeys))
					if err := node.Read(b.Context(), read, consistency.Quorum, func(*row.Row) bool { return true }); err != nil {
						b.Error(err)
					}
				}
			})
		}
		readers.Wait()
	})
}

func BenchmarkWriteOneNode(b *testing.B)    { benchmarkWrites(b, 1) }
func BenchmarkWriteThreeNodes(b *testing.B) { benchmarkWrites(b, 3) }
func BenchmarkReadOneNode(b *testing.B)     { benchmarkReads(b, 1) }
func BenchmarkReadThreeNodes(b *testing.B)  { benchmarkReads(b, 3) }
