package worker

import (
	"slices"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/sql/ipc"
)

// A prepared query keeps the memory of its last run, so only short and quick ones are shelved. They gain the most too.
const (
	shelfSize           = 16
	maxShelvedTreeBytes = 64 << 10
	maxShelvedTime      = 10 * time.Millisecond
)

// shelf keeps the sessions of recent queries, prepared, for a dashboard that sends the same ones again.
type shelf struct {
	mutex sync.Mutex
	// entries has the oldest first.
	entries []shelved
}

type shelved struct {
	key     string
	session *session
}

// shelfKey returns "" for a request that is not to be shelved. A plan over a column copy rests on its statistics at the time.
func shelfKey(request ipc.Request) string {
	if request.Operation != ipc.Select || request.Tree == nil || len(request.Tree) > maxShelvedTreeBytes || request.CopyRows > 0 {
		return ""
	}
	return request.Key()
}

// take returns nil if there is no session for the key.
func (s *shelf) take(key string) *session {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	i := slices.IndexFunc(s.entries, func(entry shelved) bool { return entry.key == key })
	if i < 0 {
		return nil
	}
	found := s.entries[i].session
	s.entries = slices.Delete(s.entries, i, i+1)
	return found
}

// put returns the session that has lost its place, or nil.
func (s *shelf) put(key string, idle *session) (evicted *session) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.entries) == shelfSize {
		evicted, s.entries = s.entries[0].session, slices.Delete(s.entries, 0, 1)
	}
	s.entries = append(s.entries, shelved{key, idle})
	return evicted
}
