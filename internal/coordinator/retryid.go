package coordinator

import (
	"math/rand/v2"
	"sync"

	"github.com/mantodb/manto/internal/tablet"
)

// retryIDs numbers the commands that must not apply twice. Each id also tells its tablet which ones it may forget.
type retryIDs struct {
	origin uint64

	// mu guards what follows.
	mu sync.Mutex
	// floor is the lowest sequence number in use, and finished has an element for it and for each later one.
	floor    uint64
	finished []bool
}

func newRetryIDs() *retryIDs { return &retryIDs{origin: rand.Uint64() | 1, floor: 1} }

func (r *retryIDs) take() tablet.RetryID {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = append(r.finished, false)
	return tablet.RetryID{Origin: r.origin, Sequence: r.floor + uint64(len(r.finished)) - 1, Floor: r.floor}
}

// finish says that a command will not be sent again.
func (r *retryIDs) finish(id tablet.RetryID) {
	if id.Origin != r.origin {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.finished[id.Sequence-r.floor] = true; len(r.finished) > 0 && r.finished[0]; r.finished = r.finished[1:] {
		r.floor++
	}
}
