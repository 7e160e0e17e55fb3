package node

import (
	"fmt"
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
)

const (
	minMemory = 256_000_000
	// gcPercent trades memory for CPU. The heap is small, since the caches live outside it, and the limit still holds.
	gcPercent = 400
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

// budget divides a node's memory. What is not handed out here is for connections and the Go runtime.
type budget struct {
	total, store, worker, requests int64
}

func (c *Config) budget() budget {
	total := int64(c.Memory)
	if total == 0 {
		machine, _ := memlimit.FromSystem() // if unknown, the minimum applies
		total = int64(machine / 2)
		if limit, err := memlimit.FromCgroup(); err == nil && limit < machine {
			total = int64(limit / 4 * 3)
		}
		total = max(total, minMemory)
	}
	return budget{total: total, store: total * 30 / 100, worker: total * 40 / 100, requests: total * 5 / 100}
}

// TuneRuntime fits the garbage collector to the budget. It is for a process that is one node and nothing else.
func (c *Config) TuneRuntime() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if memory := c.budget(); os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memory.total - memory.worker - memory.store/2)
	}
}
