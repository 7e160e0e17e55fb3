package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/mantodb/manto/internal/cqlerr"
)

const (
	backOff         = time.Second
	reportInterval  = time.Minute
	recoveryTimeout = 2 * time.Minute
)

// A kind is one way of using the node. Each of its clients has one connection at a time.
type kind struct {
	name string
	// weight is its part of the connections.
	weight int
	// connect returns a client's step, which is repeated, and a way to hang up.
	connect func(c *crowd, ctx context.Context) (step func() error, hangUp func() error, err error)
	// rude clients expect to be disconnected. Those with small requests must be served during the overload, and the others after it.
	rude, small bool
}

var kinds = []kind{
	{name: "CQL writes", weight: 20, connect: overCQL((*crowd).writeRows), small: true},
	{name: "CQL writes of 1 MB", weight: 1, connect: overCQL((*crowd).writeHugeRow)},
	{name: "CQL batches", weight: 5, connect: overCQL((*crowd).writeBatch)},
	{name: "CQL point reads", weight: 16, connect: overCQL((*crowd).readRow), small: true},
	{name: "CQL big pages", weight: 5, connect: overCQL((*crowd).readPages)},
	{name: "SQL over CQL, abandoned", weight: 3, connect: overCQL((*crowd).abandonQuery)},
	{name: "Postgres writes and lookups", weight: 11, connect: overPostgres((*crowd).insertAndSelect), small: true},
	{name: "Postgres aggregates and sorts", weight: 3, connect: overPostgres((*crowd).analyze)},
	{name: "Postgres cursors", weight: 2, connect: overPostgres((*crowd).holdCursor)},
	{name: "HTTP queries and imports", weight: 1, connect: (*crowd).overHTTP},
	{name: "CQL, never reading", weight: 20, connect: (*crowd).deafOnCQL, rude: true},
	{name: "CQL, half a frame", weight: 1, connect: (*crowd).halfAFrame, rude: true},
	{name: "Postgres, never reading", weight: 10, connect: (*crowd).deafOnPostgres, rude: true},
	{name: "HTTP, never reading", weight: 2, connect: (*crowd).deafOnHTTP, rude: true},
}

// crowd is what all clients share.
type crowd struct {
	*table
	started time.Time
	// Rows are small once the large ones are ahead of this pace, which bounds the disk that a long run takes.
	bytesPerSecond float64
	written        atomic.Int64
	hurried        bool
}

// tally is how the clients of one kind have fared.
type tally struct {
	clients                 int
	served, refused, failed atomic.Int64
	firstFailure            atomic.Pointer[error]
}

func newCrowd(rows *table, s settings) *crowd {
	return &crowd{table: rows, started: time.Now(), bytesPerSecond: float64(s.data) / 4 / s.duration.Seconds()}
}

func (c *crowd) overload(ctx context.Context, n *node, s settings) (failure error) {
	ctx, stop := context.WithCancel(ctx)
	defer time.AfterFunc(s.duration, stop).Stop()
	defer stop()
	tallies := make([]tally, len(kinds))
	var clients sync.WaitGroup
	for i := range s.connections {
		k := kindOf(i)
		tallies[k].clients++
		clients.Go(func() { c.visit(ctx, kinds[k], &tallies[k]) })
	}
	for pause(ctx, reportInterval); ctx.Err() == nil; pause(ctx, reportInterval) {
		log.Print(n.peak.Load())
	}
	clients.Wait()
	for i, k := range kinds {
		failure = errors.Join(failure, tallies[i].report(k))
	}
	return failure
}

// checkRecovery has the node serve one client of each kind that behaves, and then waits for it to hold nothing for clients.
func (c *crowd) checkRecovery(ctx context.Context, n *node) error {
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	c.hurried = true
	for _, k := range kinds {
		if k.rude {
			continue
		}
		step, hangUp, err := k.connect(c, ctx)
		if err == nil {
			for err = step(); isOverload(err); err = step() {
				pause(ctx, backOff)
			}
			_ = hangUp()
		}
		if err != nil {
			return fmt.Errorf("after the overload, %s: %w", k.name, err)
		}
	}
	for {
		if held, err := n.metric(ctx, "manto_client_memory_bytes"); err != nil {
			return fmt.Errorf("waiting for the clients' memory to be given back: %w", err)
		} else if held == "0" {
			return nil
		}
		pause(ctx, backOff)
	}
}

// idle is a client's time between two steps.
func (c *crowd) idle(ctx context.Context, longest time.Duration) {
	if !c.hurried {
		pause(ctx, longest)
	}
}

// kindOf gives each kind a client, and the rest by weight.
func kindOf(client int) int {
	if client < len(kinds) {
		return client
	}
	place := client % 100
	return slices.IndexFunc(kinds, func(k kind) bool {
		place -= k.weight
		return place < 0
	})
}

func (t *tally) report(k kind) error {
	if k.rude {
		log.Printf("%-30s %4d clients, disconnected %d times", k.name, t.clients, t.failed.Load())
		return nil
	}
	log.Printf("%-30s %4d clients, served %d times, refused %d", k.name, t.clients, t.served.Load(), t.refused.Load())
	switch {
	case t.failed.Load() > 0:
		return fmt.Errorf("%s failed %d times, first with: %w", k.name, t.failed.Load(), *t.firstFailure.Load())
	case k.small && t.served.Load() == 0:
		return fmt.Errorf("%s were never served", k.name)
	}
	return nil
}

// visit is the life of one client.
func (c *crowd) visit(ctx context.Context, k kind, t *tally) {
	for pause(ctx, backOff); ctx.Err() == nil; pause(ctx, backOff) {
		step, hangUp, err := k.connect(c, ctx)
		if err == nil {
			for err == nil && ctx.Err() == nil {
				if err = step(); err == nil {
					t.served.Add(1)
				} else if isOverload(err) {
					t.refused.Add(1)
					pause(ctx, backOff)
					err = nil
				}
			}
			_ = hangUp()
		}
		// A node that is this busy may take longer to greet a client than the client waits.
		if ctx.Err() == nil && !errors.Is(err, context.DeadlineExceeded) {
			t.failed.Add(1)
			t.firstFailure.CompareAndSwap(nil, &err)
		}
	}
}

// workerIsFull matches the errors of a query that the SQL worker has no memory for, which have no code of their own on the CQL port.
var workerIsFull = regexp.MustCompile(`out of memory|iB used\)`)

func isOverload(err error) bool {
	if err != nil && workerIsFull.MatchString(err.Error()) {
		return true
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return strings.HasPrefix(refusal.Code, "53") || strings.Contains(refusal.Message, "timed out")
	}
	return cqlerr.Is(err, cqlerr.Overloaded) || cqlerr.Is(err, cqlerr.WriteTimeout) || cqlerr.Is(err, cqlerr.ReadTimeout)
}

// pause takes between half of a time and all of it.
func pause(ctx context.Context, longest time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(longest - rand.N(longest/2)):
	}
}

func (c *crowd) pacedRow(size int) row {
	if float64(c.written.Load()) > c.bytesPerSecond*time.Since(c.started).Seconds() {
		return c.newRow(smallRowBytes)
	}
	c.written.Add(int64(size))
	return c.newRow(size)
}
