package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/mantodb/manto/bench/load"
	"github.com/mantodb/manto/internal/remote"
)

const (
	analysts       = 3
	readsPerSecond = 2000
	// endlessJoin keeps a core busy for much longer than a measurement takes.
	endlessJoin = `SELECT count(*) FROM bench.trips a JOIN bench.trips b ON a.usertype = b.usertype AND a.bikeid % 10 = b.bikeid % 10
		AND a.tripduration < b.tripduration + a.birthyear WHERE b.bikeid < 100`
	answerBudget = 500 * time.Millisecond
)

// fairness is how the application, and another analyst, fare beside heavy queries and writes.
type fairness struct {
	readsAlone, readsBeside load.Figures
	shortBeside, afterBurst answer
}

func (b *bench) measureFairness(node *server, sql engine) (f fairness) {
	span := b.scaledTime(10 * time.Second)
	reads := func(salt uint64) load.Figures {
		return must((&load.Run{
			Addresses: []string{node.address()}, Workload: load.Workloads(b.scaled(analysedTrips), salt)["read"],
			Operations: uint64(span.Seconds() * readsPerSecond), PerSecond: readsPerSecond, Connections: 1, Depth: 256,
		}).Measure(b.ctx))
	}
	f.readsAlone = reads(1)

	var joins sync.WaitGroup
	defer joins.Wait()
	ended := make(chan error, analysts)
	for range analysts {
		conn := must((&remote.Node{Host: node.ip, PostgresPort: 5433}).Postgres(b.ctx, func(string) {}))
		defer func() { check(conn.CancelRequest(b.ctx)) }()
		joins.Go(func() {
			_, err := conn.Exec(b.ctx, endlessJoin).ReadAll()
			ended <- err
		})
	}
	time.Sleep(span / 10)
	f.readsBeside = reads(2)
	f.shortBeside = median(7, func() answer { return sql.round([]string{meanByStation}, "bench.trips") })
	if len(ended) > 0 {
		panic(fmt.Sprint("an analyst's join ended early: ", <-ended))
	}
	return f
}

func (b *bench) addFairness(f fairness) {
	b.table.add(comparison{work: "p99 of 2,000 reads a second beside three endless joins", peerName: "Manto without the joins", unit: "ms", target: 0.5},
		float64(f.readsAlone.P99Micros)/1000, float64(f.readsBeside.P99Micros)/1000)
	withinBudget := func(work string, a answer) {
		b.table.add(comparison{work: work, peerName: "Half a second", unit: "ms", target: 1}, milliseconds(answerBudget), 1000*a.Seconds)
	}
	withinBudget("A GROUP BY beside those joins", f.shortBeside)
	withinBudget("A GROUP BY right after 10,000 updates", f.afterBurst)
}
