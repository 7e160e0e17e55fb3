package supervisor

import (
	"context"
	"runtime"
	"sync"
	"time"
)

const (
	// A node is busy if it has run busyStatements within a sampleInterval or, at that rate, within a longer time.
	sampleInterval = 100 * time.Millisecond
	busyStatements = 10
)

// gate keeps long scans to half of the cores while the node has other work. They run in the node's own process, where nothing has a
// priority, and Go looks for network traffic only every 10 ms unless a core is idle. A core is given up after each batch, so scans
// also take turns.
type gate struct {
	// statements counts what the node has run. If it is nil, the node is never busy.
	statements func() int64
	cores      chan struct{}

	mutex   sync.Mutex // Guards what follows.
	sampled time.Time
	count   int64
	busy    bool
}

func newGate(statements func() int64) *gate {
	return &gate{statements: statements, cores: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))}
}

func (g *gate) isBusy() bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if elapsed := time.Since(g.sampled); g.statements != nil && elapsed >= sampleInterval {
		count := g.statements()
		g.busy, g.sampled, g.count = count-g.count >= busyStatements*int64(elapsed/sampleInterval), time.Now(), count
	}
	return g.busy
}

// enter reports whether the caller holds a core, which it must leave before it waits for anything that a scan may be holding up.
func (g *gate) enter(ctx context.Context) bool {
	if !g.isBusy() {
		return false
	}
	select {
	case g.cores <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (g *gate) leave() { <-g.cores }
