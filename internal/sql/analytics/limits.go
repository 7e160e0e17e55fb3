package analytics

import (
	"sync"

	"github.com/mantodb/manto/internal/cqlerr"
)

// Limits on the queries that are open on a node, running or suspended. Nothing is queued: the worker shares its threads among them.
const (
	MaxOpenQueries        = 512
	MaxOpenQueriesPerRole = MaxOpenQueries / 2
	// A worker with little memory takes one query for each queryBytes: batches on their way in and out cannot spill.
	queryBytes     = 4 << 20
	minOpenQueries = 32
)

func maxOpenQueries(workerBytes int64) int {
	return int(min(max(workerBytes/queryBytes, minOpenQueries), MaxOpenQueries))
}

type admission struct {
	limit int
	// onFull may be nil.
	onFull func()

	mutex  sync.Mutex
	total  int
	byRole map[string]int
}

func (a *admission) admit(role string) (release func(), err error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.total >= a.limit || a.byRole[role] >= a.limit/2 {
		if a.onFull != nil {
			a.onFull()
		}
		return nil, cqlerr.New(cqlerr.Overloaded, "Too many SQL queries are open: a node takes %d, and %d of one role", a.limit, a.limit/2)
	}
	if a.byRole == nil {
		a.byRole = map[string]int{}
	}
	a.total++
	a.byRole[role]++
	return sync.OnceFunc(func() {
		a.mutex.Lock()
		defer a.mutex.Unlock()
		a.total--
		if a.byRole[role]--; a.byRole[role] == 0 {
			delete(a.byRole, role)
		}
	}), nil
}

// cache remembers what is cheap to find out again, and forgets it all when it is full.
type cache[T any] struct {
	capacity int

	mutex   sync.Mutex
	entries map[string]T
	size    int
}

func newCache[T any](capacity int) *cache[T] {
	return &cache[T]{capacity: capacity, entries: map[string]T{}}
}

func (c *cache[T]) get(key string) (T, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	value, ok := c.entries[key]
	return value, ok
}

func (c *cache[T]) put(key string, value T, size int) {
	if size > c.capacity {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if _, replaces := c.entries[key]; !replaces {
		if c.size += size; c.size > c.capacity {
			c.entries, c.size = map[string]T{}, size
		}
	}
	c.entries[key] = value
}
