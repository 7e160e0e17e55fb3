package budget

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// While it runs, a read has cursors, blocks and rows that nothing counts, and thousands of clients could be in the middle of one.
// So each counts as a guess, and once memory is short only a few run at a time.
const (
	shortReadBytes = 512 << 10
	// Reads that may wait mostly do, and hold little meanwhile.
	otherReadBytes = 64 << 10
	readersPerCore = 8
	// A read that takes longer than longestTurn gives up its place if there is one among the stragglers.
	longestTurn       = 250 * time.Millisecond
	stragglersPerCore = 16
)

// places are semaphores. Short reads have their own, so that they never wait for a long one.
type places struct{ short, other, stragglers chan struct{} }

func newPlaces() places {
	perCore := func(count int) chan struct{} { return make(chan struct{}, count*runtime.GOMAXPROCS(0)) }
	return places{perCore(readersPerCore), perCore(readersPerCore), perCore(stragglersPerCore)}
}

// Turn is the right to run a read.
type Turn struct {
	pool  *Pool
	bytes int64
	leave func()
}

// TakeTurn returns when a read may start. A short one is known not to wait, and to go through few rows.
func (g *Grant) TakeTurn(ctx context.Context, short bool) (Turn, error) {
	if g == nil || g.pool == nil {
		return Turn{}, nil
	}
	p := g.pool
	turn, place := Turn{pool: p, bytes: otherReadBytes}, p.places.other
	if short {
		turn.bytes, place = shortReadBytes, p.places.short
	}
	if p.isFrugal() {
		select {
		case place <- struct{}{}:
		case <-ctx.Done():
			return Turn{}, context.Cause(ctx)
		}
		turn.leave = p.places.occupy(place)
	}
	p.used.Add(turn.bytes)
	return turn, nil
}

func (p places) occupy(place chan struct{}) (leave func()) {
	if place == p.short {
		return func() { <-place }
	}
	var mu sync.Mutex // guards place, which is nil once it is left
	timer := time.AfterFunc(longestTurn, func() {
		mu.Lock()
		defer mu.Unlock()
		if place == nil {
			return
		}
		select {
		case p.stragglers <- struct{}{}:
			<-place
			place = p.stragglers
		default:
		}
	})
	return func() {
		timer.Stop()
		mu.Lock()
		defer mu.Unlock()
		<-place
		place = nil
	}
}

// End ends the turn.
func (t Turn) End() {
	if t.pool != nil {
		t.pool.Give(t.bytes)
	}
	if t.leave != nil {
		t.leave()
	}
}
