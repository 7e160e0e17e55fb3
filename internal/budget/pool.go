// Package budget shares a fixed amount of memory among a node's clients.
//
// A Pool counts the bytes of requests, results and unsent replies on all ports. As it fills, the node gives way in steps:
//
//	a quarter   connections keep no spare buffers, and reads take turns
//	a half      pages end early; a connection is read only while it holds less than an equal share; stalled clients are dropped
//	all of it   large requests wait, and large results are refused
//
// Small requests are never refused, and wait only for their own connection's earlier ones. So a client that does not read its
// replies slows down nobody else for long, and what it can hold is bounded however many there are.
package budget

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A client has stalled if a transfer takes longer than patience and a second for each slowestBytesPerSecond.
	patience              = 5 * time.Second
	slowestBytesPerSecond = 1 << 20
	sweepInterval         = 500 * time.Millisecond
)

// Pool is the memory of all clients. It may be used concurrently.
type Pool struct {
	limit int64
	epoch time.Time
	used  atomic.Int64
	// clients is the size of accounts, and dropped counts those that stalled.
	clients, dropped atomic.Int64
	short            atomic.Bool
	// turn is held by the first of those who wait for room, and overdraft by the one account that may pass the limit.
	turn, overdraft chan struct{}
	places          places

	mu       sync.Mutex // guards accounts
	accounts map[*Account]struct{}
}

// New returns a pool of so many bytes.
func New(limit int64) *Pool {
	return &Pool{
		limit: limit, epoch: time.Now(), accounts: map[*Account]struct{}{},
		turn: make(chan struct{}, 1), overdraft: make(chan struct{}, 1), places: newPlaces(),
	}
}

// Unlimited returns a pool that never fills.
func Unlimited() *Pool { return New(1 << 60) }

// Limit returns the pool's size.
func (p *Pool) Limit() int64 { return p.limit }

// Used returns the bytes that clients hold.
func (p *Pool) Used() int64 { return p.used.Load() }

// Dropped returns how many stalled clients have been dropped.
func (p *Pool) Dropped() int64 { return p.dropped.Load() }

// Take reports whether there is room for some bytes, which must then be given back.
func (p *Pool) Take(bytes int64) bool {
	for {
		used := p.used.Load()
		if used+bytes > p.limit {
			return false
		} else if p.used.CompareAndSwap(used, used+bytes) {
			return true
		}
	}
}

// Give undoes Take.
func (p *Pool) Give(bytes int64) { p.used.Add(-bytes) }

func (p *Pool) isFrugal() bool { return p.used.Load() > p.limit/4 }

func (p *Pool) isTight() bool { return p.used.Load() > p.limit/2 }

// NoteShortage says that something other than memory, which stalled clients may hold, has run out.
func (p *Pool) NoteShortage() { p.short.Store(true) }

// Run drops stalled clients whenever there is a shortage, until ctx ends.
func (p *Pool) Run(ctx context.Context) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if p.short.Swap(false) || p.isTight() {
				p.dropStalled()
			}
		}
	}
}

func (p *Pool) dropStalled() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := int64(time.Since(p.epoch))
	for account := range p.accounts {
		if in, out := account.inputDue.Load(), account.outputDue.Load(); in != 0 && in < now || out != 0 && out < now {
			account.drop()
			if !account.dropped {
				account.dropped = true
				p.dropped.Add(1)
			}
		}
	}
}

// due returns when a transfer that starts now counts as stalled, or 0 if it is of no bytes.
func (p *Pool) due(bytes int, waited time.Duration) int64 {
	if bytes == 0 {
		return 0
	}
	return int64(time.Since(p.epoch) - waited + patience + time.Duration(bytes)*(time.Second/slowestBytesPerSecond))
}
