package budget

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// smallBytes of buffers are reserved without waiting, so that small requests get through a full pool.
	smallBytes = 32 << 10
	// Room that others free wakes nobody, which keeps locks off the path of every request. Those who wait look again this often.
	firstInLineInterval = 2 * time.Millisecond
	overShareInterval   = 250 * time.Millisecond
)

// Account is one client's part of a pool. Reserve, Await and Close belong to the goroutine that reads from the client; any may
// call the rest. A nil Account counts nothing and never waits.
type Account struct {
	pool *Pool
	ctx  context.Context
	drop func()
	// dropped is guarded by the pool's lock.
	dropped bool

	reserved  int64
	overdrawn bool
	held      atomic.Int64
	waiting   atomic.Bool
	fell      chan struct{}

	inputDue, outputDue atomic.Int64
}

// Open returns an account, which must be closed. Its waits end with ctx. drop must disconnect the client without blocking,
// and is not called after Close.
func (p *Pool) Open(ctx context.Context, drop func()) *Account {
	a := &Account{pool: p, ctx: ctx, drop: drop, fell: make(chan struct{}, 1)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.accounts[a] = struct{}{}
	p.clients.Add(1)
	return a
}

// Close gives back what is reserved. What is held may be given back later.
func (a *Account) Close() {
	_ = a.Reserve(0) // Shrinking cannot fail.
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	delete(a.pool.accounts, a)
	a.pool.clients.Add(-1)
}

// IsFrugal reports whether buffers should be no larger than they have to be.
func (a *Account) IsFrugal() bool { return a != nil && a.pool.isFrugal() }

// Reserve sets the memory that the client's input takes, waiting for room if it grows. Nothing counts as more than half the pool.
func (a *Account) Reserve(bytes int) error {
	if a == nil {
		return nil
	}
	p := a.pool
	total := min(int64(bytes), p.limit/2)
	switch more := total - a.reserved; {
	case more == 0:
	case more < 0 || total <= smallBytes || a.overdrawn:
		p.used.Add(more)
	case !p.Take(more):
		if err := a.waitForRoom(more); err != nil {
			return err
		}
	}
	if a.reserved = total; a.overdrawn && (total <= smallBytes || p.used.Load() <= p.limit) {
		a.overdrawn = false
		<-p.overdraft
	}
	return nil
}

// waitForRoom lets one account at a time overdraw. Otherwise requests that have half arrived could fill the pool, and wait for ever.
func (a *Account) waitForRoom(bytes int64) error {
	p := a.pool
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-a.ctx.Done():
		return context.Cause(a.ctx)
	}
	for !p.Take(bytes) {
		select {
		case p.overdraft <- struct{}{}:
			a.overdrawn = true
			p.used.Add(bytes)
			return nil
		case <-time.After(firstInLineInterval):
		case <-a.ctx.Done():
			return context.Cause(a.ctx)
		}
	}
	return nil
}

// Hold counts memory that is freed without any more input from the client, such as a write in flight or an unsent reply.
// A negative number gives it back.
func (a *Account) Hold(bytes int) {
	if a == nil || bytes == 0 {
		return
	}
	a.pool.used.Add(int64(bytes))
	if a.held.Add(int64(bytes)); bytes < 0 && a.waiting.Load() {
		select {
		case a.fell <- struct{}{}:
		default:
		}
	}
}

// IsOverShare reports whether the client should be given no more work for now.
func (a *Account) IsOverShare() bool {
	return a != nil && a.pool.isTight() && a.held.Load() > a.pool.limit/2/max(1, a.pool.clients.Load())
}

// Await returns once the client is not over its share.
func (a *Account) Await() error {
	if !a.IsOverShare() {
		return nil
	}
	a.pool.NoteShortage()
	defer a.waiting.Store(false)
	for a.waiting.Store(true); a.IsOverShare(); {
		select {
		case <-a.fell:
		case <-time.After(overShareInterval):
		case <-a.ctx.Done():
			return context.Cause(a.ctx)
		}
	}
	return nil
}

// Receiving says that the node now waits for the client to send so many bytes, or with 0 that it no longer does.
func (a *Account) Receiving(bytes int) { a.StillReceiving(bytes, 0) }

// StillReceiving is Receiving for bytes that the node has already spent some time waiting for.
func (a *Account) StillReceiving(bytes int, waited time.Duration) {
	if a != nil {
		a.inputDue.Store(a.pool.due(bytes, waited))
	}
}

// Sending says that the node now waits for the client to take so many bytes, or with 0 that it no longer does.
func (a *Account) Sending(bytes int) {
	if a != nil {
		a.outputDue.Store(a.pool.due(bytes, 0))
	}
}

type accountKey struct{}

// Into returns a context that carries the account.
func (a *Account) Into(ctx context.Context) context.Context {
	return context.WithValue(ctx, accountKey{}, a)
}

// From returns the account of the client that a context works for, or nil.
func From(ctx context.Context) *Account {
	account, _ := ctx.Value(accountKey{}).(*Account)
	return account
}
