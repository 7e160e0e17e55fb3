package storage

import (
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	maxIdleIterators = 64
	// iteratorLifetime bounds how long reuse keeps files that a compaction has replaced.
	iteratorLifetime = time.Second
)

// iteratorPool reuses Pebble iterators, which keep their files and index blocks open. That is sound because
// Pebble's contents change only by ingestion, after which the pool is refreshed.
type iteratorPool struct {
	db *pebble.DB

	mu         sync.Mutex // guards all below
	idle       []*pebble.Iterator
	generation uint64
	expiry     *time.Timer
	// users counts those that the database must stay open for.
	users    int
	lastLeft sync.Cond
	closed   bool
}

func (p *iteratorPool) init(db *pebble.DB) { p.db, p.lastLeft.L = db, &p.mu }

func (p *iteratorPool) enter() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return ErrClosed
	}
	p.users++
	return nil
}

func (p *iteratorPool) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users--; p.closed && p.users == 0 {
		p.lastLeft.Broadcast()
	}
}

// take returns an iterator over the present contents. The caller has entered the pool.
func (p *iteratorPool) take() (*pebble.Iterator, uint64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.expiry == nil {
		p.expiry = time.AfterFunc(iteratorLifetime, p.refresh)
	}
	if last := len(p.idle) - 1; last >= 0 {
		iterator := p.idle[last]
		p.idle = p.idle[:last]
		return iterator, p.generation, nil
	}
	iterator, err := p.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
	return iterator, p.generation, err
}

func (p *iteratorPool) giveBack(iterator *pebble.Iterator, generation uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if generation == p.generation && len(p.idle) < maxIdleIterators && iterator.Error() == nil {
		p.idle = append(p.idle, iterator)
		return
	}
	_ = iterator.Close() // only repeats an error that the cursor has reported
}

// refresh retires every iterator made so far.
func (p *iteratorPool) refresh() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, iterator := range p.idle {
		_ = iterator.Close() // idle iterators have no error
	}
	if p.expiry != nil {
		p.expiry.Stop()
	}
	p.idle, p.expiry = nil, nil
	p.generation++
}

func (p *iteratorPool) close() {
	p.mu.Lock()
	for p.closed = true; p.users > 0; {
		p.lastLeft.Wait()
	}
	p.mu.Unlock()
	p.refresh()
}
