//go:build suite

package cluster

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const itemsTable = "CREATE TABLE k.items (id bigint PRIMARY KEY, payload text)"

// payload is a row's value: it follows from the key, and does not compress away.
func payload(id int64) string {
	random := rand.New(rand.NewPCG(uint64(id), 0))
	return fmt.Sprintf("%016x%016x%016x", random.Uint64(), random.Uint64(), random.Uint64())
}

func insert(session *gocql.Session, id int64) error {
	return session.Query("INSERT INTO k.items (id, payload) VALUES (?, ?)", id, payload(id)).Idempotent(true).Exec()
}

func check(session *gocql.Session, id int64) error {
	var got string
	if err := session.Query("SELECT payload FROM k.items WHERE id = ?", id).Idempotent(true).Scan(&got); err != nil {
		return fmt.Errorf("reading %d: %w", id, err)
	}
	if got != payload(id) {
		return fmt.Errorf("row %d holds %q", id, got)
	}
	return nil
}

// fill inserts the rows from first up to, but not including, end.
func fill(t *testing.T, session *gocql.Session, first, end int64) {
	t.Helper()
	const batchRows = 100
	var next atomic.Int64
	var workers sync.WaitGroup
	next.Store(first)
	for range 8 {
		workers.Go(func() {
			for start := next.Add(batchRows) - batchRows; start < end && !t.Failed(); start = next.Add(batchRows) - batchRows {
				batch := session.Batch(gocql.UnloggedBatch)
				for id := start; id < min(start+batchRows, end); id++ {
					batch.Query("INSERT INTO k.items (id, payload) VALUES (?, ?)", id, payload(id))
				}
				if err := batch.Exec(); err != nil {
					t.Errorf("inserting from %d: %v", start, err)
				}
			}
		})
	}
	if workers.Wait(); t.Failed() {
		t.FailNow()
	}
}

// requireItems scans the table for exactly the rows below end.
func requireItems(t *testing.T, session *gocql.Session, end int64) {
	t.Helper()
	seen, count := make([]bool, end), int64(0)
	rows := session.Query("SELECT id, payload FROM k.items").Idempotent(true).Iter()
	var id int64
	for got := ""; rows.Scan(&id, &got); count++ {
		if id >= end || seen[id] || got != payload(id) {
			t.Fatalf("row %d holds %q, or is there twice, or should not be there", id, got)
		}
		seen[id] = true
	}
	must(t, rows.Close())
	if count != end {
		t.Fatalf("there are %d rows, want %d", count, end)
	}
}

// background repeats a step on several goroutines, with a pause after each, until stop is called.
func background(t *testing.T, clients int, pause time.Duration, step func(client int)) (stop func()) {
	var stopped atomic.Bool
	var workers sync.WaitGroup
	for client := range clients {
		workers.Go(func() {
			for ; !stopped.Load(); time.Sleep(pause) {
				step(client)
			}
		})
	}
	stop = func() { stopped.Store(true); workers.Wait() }
	t.Cleanup(stop)
	return stop
}

// traffic writes new rows, and reads rows back.
type traffic struct {
	stop func()
	next atomic.Int64

	mu       sync.Mutex
	failures []error
	slowest  time.Duration
}

// startTraffic begins at the key first, and follows each write with a read.
// A request that fails is counted and repeated, so that the keys have no gap.
func startTraffic(t *testing.T, session *gocql.Session, first int64, read func(*gocql.Session, int64) error) *traffic {
	tr := &traffic{}
	tr.next.Store(first)
	tr.stop = background(t, 4, 2*time.Millisecond, func(int) {
		id := tr.next.Add(1) - 1
		for _, request := range []func(*gocql.Session, int64) error{insert, read} {
			began := time.Now()
			for t.Context().Err() == nil && time.Since(began) < time.Minute {
				err := request(session, id)
				if err == nil {
					break
				}
				tr.record(func() { tr.failures = append(tr.failures, err) })
				time.Sleep(10 * time.Millisecond)
			}
			tr.record(func() { tr.slowest = max(tr.slowest, time.Since(began)) })
		}
	})
	return tr
}

func (tr *traffic) record(update func()) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	update()
}

// flow waits until some more rows have been written.
func (tr *traffic) flow(f *fleet) {
	f.t.Helper()
	goal := tr.next.Load() + 200
	f.await("traffic flows", func() error {
		if next := tr.next.Load(); next < goal {
			return fmt.Errorf("at row %d of %d", next, goal)
		}
		return nil
	})
}

// finish stops the traffic, which must have had no failure, and returns the end of its keys.
func (tr *traffic) finish(t *testing.T) int64 {
	t.Helper()
	tr.stop()
	if len(tr.failures) > 0 {
		t.Errorf("%d requests failed, the first with: %v", len(tr.failures), tr.failures[0])
	}
	t.Logf("the slowest request took %v", tr.slowest.Round(time.Millisecond))
	return tr.next.Load()
}
