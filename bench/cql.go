package main

import (
	"fmt"
	"log"
	"runtime"
	"time"

	"github.com/mantodb/manto/bench/load"
)

const (
	storedTrips  = 2_000_000
	storedEvents = 2_000_000
	// warmUpShare of each workload's operations run first and do not count.
	warmUpShare = 4
)

// A step is one workload of the CQL comparison. The steps run in order, since reads need the rows of earlier writes.
type step struct {
	work, workload   string
	operations, rows uint64
	target           float64
	throughDriver    bool
}

var oneNodeSteps = []step{
	{work: "Write a trip", workload: "write", operations: storedTrips, target: 4},
	{work: "Read a trip by key", workload: "read", operations: 400_000, rows: storedTrips, target: 6},
	{work: "Write a trip through the Go driver", workload: "write", operations: 200_000, throughDriver: true},
	{work: "Read a trip through the Go driver", workload: "read", operations: 200_000, rows: storedTrips, throughDriver: true},
}

// laterSteps come after the latency and memory have been measured.
var laterSteps = []step{
	{work: "Append an event", workload: "append", operations: storedEvents, target: 2},
	{work: "Read a slice of 100 events", workload: "slice", operations: 120_000, rows: storedEvents, target: 5},
	{work: "Insert IF NOT EXISTS", workload: "lwt", operations: 100_000, target: 15},
	{work: "Update a counter", workload: "counter", operations: 400_000, target: 4},
}

// oneNode is what was measured of one product on one node.
type oneNode struct {
	steps                  []load.Figures
	readP99, writeP99      float64
	startup, memory, bytes float64
	scans                  scans
	importRate             float64
}

func (b *bench) compareOneNode() {
	peer := b.measureOneNode(cassandra, nil)
	ours := b.measureOneNode(manto, peer)
	for i, s := range append(oneNodeSteps, laterSteps...) {
		b.table.add(comparison{work: s.work + ": server CPU", peerName: "Cassandra, one core", unit: "µs", target: s.target},
			peer.steps[i].CPUMicros, ours.steps[i].CPUMicros)
	}
	add := func(work, unit string, target, peer, ours float64) {
		b.table.add(comparison{work: work, peerName: "Cassandra", unit: unit, target: target}, peer, ours)
	}
	add("p99 of reads at half of Cassandra's top rate", "ms", 3, peer.readP99, ours.readP99)
	add("p99 of writes at half of Cassandra's top rate", "ms", 3, peer.writeP99, ours.writeP99)
	add("Start to first query", "ms", 15, peer.startup, ours.startup)
	add("Resident memory under that load", "MB", 5, peer.memory, ours.memory)
	add("Disk for a trip", "bytes", 1, peer.bytes, ours.bytes)
	b.addScans(peer.scans, ours.scans)
	b.table.add(comparison{work: "Import a CSV file", peerName: "cqlsh COPY", unit: "rows/s", target: 10, moreIsBetter: true},
		peer.importRate, ours.importRate)
}

// measureOneNode paces the latency runs by the peer's top rates, which are the node's own if peer is nil.
func (b *bench) measureOneNode(p product, peer *oneNode) *oneNode {
	const ip = "127.0.30.1"
	m := new(oneNode)
	if peer == nil {
		peer = m
	}
	useCores(clientCore, 1)
	node := b.start(p, ip, "", serverCore)
	defer func() { node.discard() }()
	m.startup = milliseconds(node.startup)
	b.cql(node, load.Schema(1)...)
	m.steps = b.runSteps(oneNodeSteps[:1], node)
	node.stop()
	m.bytes = diskBytes(node.dir+"/"+p.rowsDir) / float64(b.scaled(storedTrips))

	useCores(bothCores, 2)
	node = b.start(p, ip, "", bothCores)
	m.scans = b.measureScans(p, node)
	node.stop()

	useCores(clientCore, 1)
	node = b.start(p, ip, "", serverCore)
	m.steps = append(m.steps, b.runSteps(oneNodeSteps[1:], node)...)
	m.readP99 = b.p99(node, "read", peer.steps[1].PerSecond/2, 8*time.Second)
	m.writeP99 = b.p99(node, "write", peer.steps[0].PerSecond/2, 15*time.Second)
	m.memory = float64(must(load.ResidentBytes(node.Process.Pid))) / 1e6
	m.steps = append(m.steps, b.runSteps(laterSteps, node)...)
	node.discard()

	useCores(bothCores, 2)
	node = b.start(p, ip, "", bothCores)
	m.importRate = b.measureImport(p, node)
	return m
}

func useCores(cores string, count int) {
	pinSelf(cores)
	runtime.GOMAXPROCS(count)
}

func (b *bench) newRun(workload string, rows uint64, nodes ...*server) *load.Run {
	run := &load.Run{Workload: load.Workloads(b.scaled(rows), uint64(time.Now().UnixNano()))[workload], Connections: 4, Depth: 64}
	for _, node := range nodes {
		run.Addresses, run.PIDs = append(run.Addresses, node.address()), append(run.PIDs, node.Process.Pid)
	}
	if len(nodes) > 1 {
		run.Connections, run.Depth = len(nodes), 256/len(nodes)
	}
	return run
}

func (b *bench) runSteps(steps []step, nodes ...*server) (figures []load.Figures) {
	for _, s := range steps {
		run := b.newRun(s.workload, s.rows, nodes...)
		measure := run.Measure
		if s.throughDriver {
			measure = run.MeasureThroughDriver
		}
		run.Operations = b.scaled(s.operations) / warmUpShare
		must(measure(b.ctx))
		run.First, run.Operations = run.Operations, b.scaled(s.operations)-run.Operations
		figures = append(figures, must(measure(b.ctx)))
		log.Printf("%s: %+v", s.work, figures[len(figures)-1])
	}
	return figures
}

func (b *bench) p99(node *server, workload string, perSecond float64, duration time.Duration) float64 {
	run := b.newRun(workload, storedTrips, node)
	run.First, run.PerSecond, run.Operations = b.scaled(storedTrips), perSecond, b.scaled(uint64(perSecond*duration.Seconds()))
	return float64(must(run.Measure(b.ctx)).P99Micros) / 1000
}

var threeNodeSteps = []step{
	{work: "Write a trip at QUORUM", workload: "write", operations: 400_000, target: 5},
	{work: "Read a trip at QUORUM", workload: "read", operations: 400_000, rows: 400_000, target: 5},
}

func (b *bench) compareThreeNodes() {
	peer, ours := b.measureThreeNodes(cassandra), b.measureThreeNodes(manto)
	for i, s := range threeNodeSteps {
		b.table.add(comparison{work: s.work + ", factor 3: CPU of all nodes", peerName: "Cassandra, three nodes", unit: "µs", target: s.target},
			peer[i].CPUMicros, ours[i].CPUMicros)
	}
}

func (b *bench) measureThreeNodes(p product) []load.Figures {
	useCores(bothCores, 2)
	var nodes []*server
	for i := range 3 {
		nodes = append(nodes, b.start(p, fmt.Sprint("127.0.31.", i+1), "127.0.31.1", bothCores))
		defer nodes[i].discard()
	}
	b.cql(nodes[0], load.Schema(3)...)
	time.Sleep(3 * time.Second) // for the schema, and the leaders, to spread
	return b.runSteps(threeNodeSteps, nodes...)
}
