package node

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/storage"
)

const (
	minMemory   = 256_000_000
	maxOverhead = 256_000_000
	// gcPercent trades memory for CPU. The heap is small, since the caches live outside it, and the limit still holds.
	gcPercent = 400
	// By default a port takes one connection for each connectionBytes of memory, up to maxConnections.
	connectionBytes = 240_000
	maxConnections  = 4096
	// Each upload is read by a process of its own. A node with less memory than importBytes runs one at a time.
	importBytes = 2_000_000_000
	maxImports  = 2
)

// Size is a number of bytes, written like 512MB or 4GiB.
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 512MB or 4GiB", text)
	}
	*s = Size(bytes)
	return nil
}

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

// shares divides a node's memory. What is not handed out here is for connections and the Go runtime.
type shares struct {
	total, store, worker, clients, pending int64
	// overhead is for the code of each process, and for what their allocators waste.
	overhead int64
	// prepared is for the prepared statements of CQL, and as much again for those of SQL sessions.
	prepared int64
}

func (c *Config) shares() shares {
	total := int64(c.Memory)
	if total == 0 {
		machine, _ := memlimit.FromSystem() // if unknown, the minimum applies
		total = int64(machine / 2)
		if limit, err := memlimit.FromCgroup(); err == nil && limit < machine {
			total = int64(limit / 4 * 3)
		}
		total = max(total, minMemory)
	}
	overhead := min(total/4, maxOverhead)
	rest := total - overhead
	return shares{
		total: total, overhead: overhead, store: rest * 30 / 100, worker: rest * 40 / 100,
		clients: rest * 15 / 100, pending: rest * 5 / 100, prepared: rest * 4 / 100,
	}
}

// process is what the node's own process may take, beside its code.
func (s shares) process() int64 { return s.total - s.worker - s.overhead*2/3 }

func (s shares) connections() int { return int(min(s.total/connectionBytes, maxConnections)) }

func (s shares) imports() int { return int(min(1+s.total/importBytes, maxImports)) }

// TuneRuntime fits the garbage collector to the budget, and sets the default logger. It is for a process that is one node and
// nothing else.
func (c *Config) TuneRuntime() {
	slog.SetDefault(c.logger())
	// With one thread, each step of a write would wait out a time slice of any flush or compaction. The kernel is fairer.
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) == 1 {
		runtime.GOMAXPROCS(2)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if memory := c.shares(); os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memory.process() - storage.CacheBytes(memory.store))
	}
}

func (n *Node) shareMemory(context.Context) error {
	n.clients = budget.New(n.memory.clients)
	n.background(n.clients.Run)
	n.background(func(ctx context.Context) { trimAllocator(ctx, n.memory.process()+n.memory.overhead/3) })
	n.metrics.MustRegister(
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "manto_client_memory_bytes", Help: "What requests and replies hold."},
			func() float64 { return float64(n.clients.Used()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "manto_client_memory_limit_bytes", Help: "What they may hold."},
			func() float64 { return float64(n.clients.Limit()) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "manto_clients_dropped_total", Help: "Clients that stalled in a shortage."},
			func() float64 { return float64(n.clients.Dropped()) }),
	)
	return nil
}
