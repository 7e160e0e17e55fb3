package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/mantodb/manto/bench/load"
)

const (
	oneNodeIP       = "127.0.30.1"
	storedTrips     = 2_000_000
	storedEvents    = 2_000_000
	replicatedTrips = 400_000
	// leastEvents gives each sensor enough for a slice, at any scale.
	leastEvents = 100_000
)

// oneNodeSteps are the steps of the comparison on one core.
type oneNodeSteps struct{ write, read, readUncached, driverWrite, driverRead, append, slice, claim, count step }

func (b *bench) oneNodeSteps() oneNodeSteps {
	trips, events := b.scaled(storedTrips), max(b.scaled(storedEvents), leastEvents)
	return oneNodeSteps{
		write:        step{work: "Write a trip", workload: "write", loads: trips, target: 4},
		read:         step{work: "Read a trip by key", workload: "read", rows: trips, target: 6},
		readUncached: step{work: "Read a trip by key, with more data than cache", workload: "read", rows: trips},
		driverWrite:  step{work: "Write a trip through the Go driver", workload: "write-more", throughDriver: true},
		driverRead:   step{work: "Read a trip through the Go driver", workload: "read", rows: trips, throughDriver: true},
		append:       step{work: "Append an event", workload: "append", loads: events, target: 2},
		slice:        step{work: "Read a slice of 100 events", workload: "slice", rows: events, target: 5},
		claim:        step{work: "Insert IF NOT EXISTS", workload: "lwt", target: 15},
		count:        step{work: "Update a counter", workload: "counter", target: 4},
	}
}

// oneNode is what was measured of one product on one node.
type oneNode struct {
	steps                  map[step]load.Figures
	readP99, writeP99      float64
	startup, memory, bytes float64
	scans                  scans
	importRate             float64
}

func (b *bench) compareOneNode() {
	peer := b.measureOneNode(cassandra, nil)
	ours := b.measureOneNode(manto, peer)
	all := b.oneNodeSteps()
	for _, s := range []step{all.write, all.read, all.readUncached, all.driverWrite, all.driverRead, all.append, all.slice, all.claim, all.count} {
		b.table.add(comparison{work: s.work + ": server CPU", peerName: "Cassandra, one core", unit: "µs", target: s.target},
			peer.steps[s].CPUMicros, ours.steps[s].CPUMicros)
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

// measureOneNode starts a node three times on the same data. The peer is nil while the peer itself is measured.
func (b *bench) measureOneNode(p product, peer *oneNode) *oneNode {
	defer os.RemoveAll(b.dirOf(p, oneNodeIP))
	m := &oneNode{steps: map[step]load.Figures{}}
	if peer == nil {
		peer = m
	}
	useCores(clientCore, 1)
	b.attempt(p.name+" on one core", 8*time.Minute, func() { b.measureOneCore(p, m, peer) })
	b.attempt(p.name+" with little memory", 2*time.Minute, func() {
		node, read := b.start(p.withLittleMemory(), oneNodeIP, "", serverCore), b.oneNodeSteps().readUncached
		defer node.stop()
		b.awaitIdle(node)
		m.steps[read] = b.runStep(read, node)
	})
	useCores(bothCores, 2)
	b.attempt(p.name+" on two cores", 5*time.Minute, func() {
		node := b.start(p, oneNodeIP, "", bothCores)
		defer node.discard()
		b.attempt("whole-table queries on "+p.name, 3*time.Minute, func() { m.scans = b.measureScans(p, node) })
		b.attempt("import into "+p.name, 2*time.Minute, func() { m.importRate = b.measureImport(p, node) })
	})
	return m
}

// measureOneCore keeps one process for all steps, so that what a JIT has compiled for one serves the next.
func (b *bench) measureOneCore(p product, m, peer *oneNode) {
	node, all := b.start(p, oneNodeIP, "", serverCore), b.oneNodeSteps()
	defer node.stop()
	run := func(steps ...step) {
		for _, s := range steps {
			m.steps[s] = b.runStep(s, node)
		}
	}
	m.startup = milliseconds(node.startup)
	b.cql(node, load.Schema(1)...)
	run(all.write)
	b.settle(node, "trips")
	m.bytes = diskBytes(filepath.Join(node.dir, p.rowsDir)) / float64(all.write.loads)

	run(all.read, all.driverRead)
	m.readP99 = b.p99(node, all.read, 0, peer.steps[all.read].PerSecond/2, 8*time.Second)
	run(all.driverWrite)
	m.writeP99 = b.p99(node, step{workload: "write-more"}, storedTrips, peer.steps[all.write].PerSecond/2, 25*time.Second)
	m.memory = float64(must(load.ResidentBytes(node.Process.Pid))) / 1e6
	b.cql(node, "TRUNCATE bench.more_trips")

	run(all.append)
	b.settle(node, "events")
	run(all.slice, all.claim, all.count)
}

func (b *bench) compareThreeNodes() {
	steps := []step{
		{work: "Write a trip at QUORUM, factor 3", workload: "write", loads: b.scaled(replicatedTrips), target: 5},
		{work: "Read a trip at QUORUM, factor 3", workload: "read", rows: b.scaled(replicatedTrips), target: 5},
	}
	peer, ours := b.measureThreeNodes(cassandra, steps), b.measureThreeNodes(manto, steps)
	for i, s := range steps {
		b.table.add(comparison{work: s.work + ": CPU of all nodes", peerName: "Cassandra, three nodes", unit: "µs", target: s.target},
			peer[i].CPUMicros, ours[i].CPUMicros)
	}
}

func (b *bench) measureThreeNodes(p product, steps []step) (figures []load.Figures) {
	useCores(bothCores, 2)
	var nodes []*server
	for i := range 3 {
		nodes = append(nodes, b.start(p, fmt.Sprint("127.0.31.", i+1), "127.0.31.1", bothCores))
		defer nodes[i].discard()
	}
	b.cql(nodes[0], load.Schema(3)...)
	for _, node := range nodes {
		b.awaitIdle(node) // for the schema, and the leaders, to spread
	}
	for _, s := range steps {
		figures = append(figures, b.runStep(s, nodes...))
	}
	return figures
}
