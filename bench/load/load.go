// Package load sends a fixed number of prepared statements to any CQL server and checks every reply.
package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cql/wire"
)

// Run is one measurement.
type Run struct {
	// Addresses are the servers, as host:port; connections are spread over them.
	Addresses []string
	Workload  Workload
	// First is the number of the first operation, to go on from an earlier run.
	First, Operations uint64
	// Connections each carry up to Depth requests at once.
	Connections, Depth int
	// PerSecond, if set, paces the operations. Latency then counts from when each was due, so a stall cannot hide.
	PerSecond float64
	// Duration, if set, ends the run even if operations are left.
	Duration time.Duration
	// PIDs are the server's processes, whose CPU is measured.
	PIDs []int
}

// Figures are what a run measured.
type Figures struct {
	Operations uint64  `json:"operations"`
	PerSecond  float64 `json:"ops_per_s"`
	CPUMicros  float64 `json:"cpu_us_per_op"`
	P50Micros  int64   `json:"p50_us"`
	P99Micros  int64   `json:"p99_us"`
}

// progress is shared by the connections of a run.
type progress struct {
	next      atomic.Uint64
	began     time.Time
	latencies []time.Duration
}

// Measure runs all operations, or stops at the first wrong reply.
func (r *Run) Measure(ctx context.Context) (Figures, error) {
	lanes := make([]*lane, r.Connections)
	for i := range lanes {
		conn, err := client.Dial(ctx, r.Addresses[i%len(r.Addresses)], client.Options{Version: wire.V4})
		if err != nil {
			return Figures{}, err
		}
		defer conn.Close()
		prepared, err := conn.Prepare(ctx, r.Workload.CQL)
		if err != nil {
			return Figures{}, err
		}
		lanes[i] = &lane{run: r, conn: conn, query: client.Bind(prepared)}
		lanes[i].query.SkipMetadata = true
	}
	return r.measure(func(p *progress) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, lane := range lanes {
			group.Go(func() error { return lane.drive(ctx, p) })
		}
		return group.Wait()
	})
}

func (r *Run) measure(drive func(*progress) error) (Figures, error) {
	p := &progress{latencies: make([]time.Duration, r.Operations)}
	cpuBefore, err := CPUTime(r.PIDs...)
	if err != nil {
		return Figures{}, err
	}
	p.began = time.Now()
	if err := drive(p); err != nil {
		return Figures{}, err
	}
	elapsed := time.Since(p.began)
	cpuAfter, err := CPUTime(r.PIDs...)
	done := min(p.next.Load(), r.Operations)
	if done == 0 {
		return Figures{}, errors.New("no operation was made")
	}
	slices.Sort(p.latencies[:done])
	return Figures{
		Operations: done,
		PerSecond:  float64(int(float64(done) / elapsed.Seconds())),
		CPUMicros:  float64((cpuAfter-cpuBefore).Nanoseconds()/int64(done)) / 1000,
		P50Micros:  p.latencies[done/2].Microseconds(),
		P99Micros:  p.latencies[done*99/100].Microseconds(),
	}, err
}

// take returns the next operation once it is due, and the time from which its latency counts.
func (r *Run) take(p *progress) (operation uint64, since time.Time, ok bool) {
	if since = time.Now(); r.Duration > 0 && since.Sub(p.began) > r.Duration && p.next.Load() > 0 {
		return 0, since, false
	}
	if operation = p.next.Add(1) - 1; operation >= r.Operations || r.PerSecond == 0 {
		return operation, since, operation < r.Operations
	}
	due := p.began.Add(time.Duration(float64(operation) / r.PerSecond * float64(time.Second)))
	if early := time.Until(due); early > 0 {
		// Oversleeping is the generator's fault, and not the server's.
		time.Sleep(early)
		return operation, time.Now(), true
	}
	return operation, due, true
}

// lane is one connection of a run.
type lane struct {
	run   *Run
	conn  *client.Conn
	query *wire.Query
}

// slot is one request in flight.
type slot struct {
	operation uint64
	since     time.Time
	handle    client.Handler
}

func (l *lane) drive(ctx context.Context, p *progress) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var (
		free            = make(chan *slot, l.run.Depth)
		inFlight        sync.WaitGroup
		bound, expected Cells
		reply           wire.Reply
	)
	for range l.run.Depth {
		s := new(slot)
		s.handle = func(frame wire.Frame, err error) {
			p.latencies[s.operation] = time.Since(s.since)
			if err == nil {
				err = reply.Decode(frame)
			}
			if expected = l.run.Workload.Expect(expected[:0], l.run.First+s.operation); err != nil {
				fail(err)
			} else if !bytes.Equal(reply.Cells, expected) {
				fail(fmt.Errorf("wrong reply to operation %d: %q", l.run.First+s.operation, reply.Cells))
			}
			free <- s
			inFlight.Done()
		}
		free <- s
	}
	for s := range free {
		var ok bool
		if s.operation, s.since, ok = l.run.take(p); !ok || ctx.Err() != nil {
			break
		}
		bound = l.run.Workload.Bind(bound[:0], l.run.First+s.operation)
		l.query.Values = bound.Values(l.query.Values[:0])
		inFlight.Add(1)
		if err := l.conn.Start(context.Background(), l.query, s.handle); err != nil {
			return err
		}
	}
	inFlight.Wait()
	return context.Cause(ctx)
}
