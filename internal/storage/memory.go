package storage

import (
	"sync"
	"sync/atomic"
)

// memory accounts for the write buffers of all shards.
type memory struct {
	// limit is how much the active buffers hold before a flush. Writers wait when all buffers hold twice that.
	limit         int64
	active, total atomic.Int64
	full          chan struct{}
	closed        atomic.Bool

	mu    sync.Mutex // orders waiters with release and close
	freed sync.Cond
}

func (m *memory) init(limit int64) {
	m.limit, m.full, m.freed.L = limit, make(chan struct{}, 1), &m.mu
}

func (m *memory) charge(bytes int64) {
	m.total.Add(bytes)
	if m.active.Add(bytes) >= m.limit {
		m.requestFlush()
	}
}

func (m *memory) requestFlush() {
	select {
	case m.full <- struct{}{}:
	default:
	}
}

func (m *memory) release(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total.Add(-bytes)
	m.freed.Broadcast()
}

func (m *memory) isExhausted() bool { return m.total.Load() >= 2*m.limit }

func (m *memory) waitForRoom() error {
	if m.isExhausted() {
		m.requestFlush()
		m.mu.Lock()
		for m.isExhausted() && !m.closed.Load() {
			m.freed.Wait()
		}
		m.mu.Unlock()
	}
	if m.closed.Load() {
		return ErrClosed
	}
	return nil
}

// close wakes all waiters, and reports whether it is the first to do so.
func (m *memory) close() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.freed.Broadcast()
	return !m.closed.Swap(true)
}
