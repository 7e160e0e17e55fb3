package main

import (
	"context"
	"log"
	"math"
	"os"
	"runtime"
	"time"

	"github.com/mantodb/manto/bench/load"
)

const (
	// A server with a JIT first gets gentleTime of slow requests and both cores, so that its compiler has one to itself.
	gentleTime      = 12 * time.Second
	gentlePerSecond = 8000
	// A step that loads no rows is the best of its rounds, each of which ends after roundTime or roundOperations.
	// They go on until idleRounds in a row have gained less than a fiftieth.
	maxRounds       = 10
	idleRounds      = 3
	roundTime       = 2 * time.Second
	roundOperations = 200_000
	// warmUpShare of a step's rows are loaded first and do not count.
	warmUpShare = 4
)

// A step is one workload of a CQL comparison.
type step struct {
	work, workload string
	// loads is how many rows the step writes for later ones, and rows how many it reads among.
	loads, rows   uint64
	target        float64
	throughDriver bool
}

func useCores(cores string, count int) {
	pin(os.Getpid(), cores)
	runtime.GOMAXPROCS(count)
}

// series makes one run after another of a workload, each going on where the last one ended.
type series struct {
	*bench
	load.Run
	measure func(*load.Run, context.Context) (load.Figures, error)
}

func (b *bench) newSeries(s step, nodes ...*server) *series {
	run := load.Run{Workload: load.Workloads(s.rows, uint64(time.Now().UnixNano()))[s.workload], Connections: 4, Depth: 64}
	for _, node := range nodes {
		run.Addresses, run.PIDs = append(run.Addresses, node.address()), append(run.PIDs, node.Process.Pid)
	}
	if len(nodes) > 1 {
		run.Connections, run.Depth = len(nodes), 256/len(nodes)
	}
	if s.throughDriver {
		return &series{b, run, (*load.Run).MeasureThroughDriver}
	}
	return &series{b, run, (*load.Run).Measure}
}

func (s *series) next(operations uint64, perSecond float64, duration time.Duration) load.Figures {
	s.Operations, s.PerSecond, s.Duration = operations, perSecond, duration
	figures := must(s.measure(&s.Run, s.ctx))
	s.First += figures.Operations
	log.Printf("  %+v", figures)
	return figures
}

// runStep returns no figures if the step fails.
func (b *bench) runStep(s step, nodes ...*server) (figures load.Figures) {
	b.attempt(s.work+" on "+nodes[0].product.name, 3*time.Minute, func() {
		runs := b.newSeries(s, nodes...)
		if nodes[0].product.hasJIT && !s.throughDriver {
			runs.warmCompilers(nodes)
		}
		if s.loads > 0 {
			figures = runs.fill(s.loads, nodes)
		} else {
			figures = runs.bestRound()
		}
	})
	return figures
}

func (s *series) warmCompilers(nodes []*server) {
	slower := 2.0 // for a cluster, whose nodes share the cores
	if len(nodes) == 1 {
		slower = 1
		pin(s.PIDs[0], bothCores)
		defer pin(s.PIDs[0], serverCore)
	}
	duration := s.scaledTime(gentleTime)
	s.next(uint64(gentlePerSecond*duration.Seconds()), gentlePerSecond/slower, duration*time.Duration(slower))
}

// fill counts the CPU until the nodes are idle again, so that it includes the compactions that the rows cause.
func (s *series) fill(rows uint64, nodes []*server) load.Figures {
	s.next(rows/warmUpShare, 0, 0)
	before := must(load.CPUTime(s.PIDs...))
	figures := s.next(rows-s.First, 0, 0)
	for _, node := range nodes {
		s.awaitIdle(node)
	}
	figures.CPUMicros = float64((must(load.CPUTime(s.PIDs...)) - before).Microseconds()) / float64(figures.Operations)
	return figures
}

func (s *series) bestRound() load.Figures {
	best := load.Figures{CPUMicros: math.Inf(1)}
	for round, idle := 0, 0; round < maxRounds && idle < idleRounds; round++ {
		// The kernel counts CPU in hundredths of a second, so a round has a least length.
		figures := s.next(max(s.scaled(roundOperations), 20_000), 0, max(s.scaledTime(roundTime), 200*time.Millisecond))
		if idle++; figures.CPUMicros < 0.98*best.CPUMicros {
			idle = 0
		}
		if figures.CPUMicros < best.CPUMicros {
			best = figures
		}
	}
	return best
}

// p99 returns milliseconds, or 0 if it fails or has no rate to go by.
func (b *bench) p99(node *server, s step, first uint64, perSecond float64, duration time.Duration) (millis float64) {
	b.attempt("p99 of "+s.workload+" on "+node.product.name, 2*duration+time.Minute, func() {
		runs := b.newSeries(s, node)
		runs.First = first
		millis = float64(runs.next(b.scaled(uint64(perSecond*duration.Seconds())), perSecond, 0).P99Micros) / 1000
	})
	return millis
}
