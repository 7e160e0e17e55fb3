// Command bench compares Manto with Cassandra, Spark and ClickHouse. Start it through bench/run, which installs them.
//
// Each comparison runs the peer and Manto one after the other, checks that their answers agree, and adds lines to
// the table. What fails or runs out of time is named below the table, and the rest goes on.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type bench struct {
	Only      []string      `enum:"cql,cluster,clickhouse,kafka,statements" help:"Run only these of ${enum}, and leave the docs alone. The last runs only if named."`
	Scale     float64       `default:"1" help:"Multiply all sizes and durations; at any scale but 1 the docs are left alone."`
	Limit     time.Duration `default:"30m" help:"Give up what is left after this long, and write the table as it stands."`
	Statement string        `help:"Of the statements, time only those whose name contains this."`
	Scratch   string        `required:"" help:"Directory for all data."`

	// ctx belongs to the current attempt. Its end kills the processes that were started under it.
	ctx   context.Context
	table table
}

func main() {
	log.SetFlags(log.Ltime)
	b := new(bench)
	kong.Parse(b)
	if b.run(); len(b.table.failures) > 0 {
		os.Exit(1)
	}
}

func (b *bench) run() {
	interruptible, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b.ctx, stop = context.WithTimeout(interruptible, b.Limit)
	defer stop()

	for _, part := range []struct {
		name  string
		limit time.Duration
		run   func()
	}{
		{"cql", 13 * time.Minute, b.compareOneNode},
		{"clickhouse", 6 * time.Minute, b.compareClickHouse},
		{"kafka", 3 * time.Minute, b.compareKafka},
		{"cluster", 4 * time.Minute, b.compareThreeNodes},
	} {
		if b.Only == nil || slices.Contains(b.Only, part.name) {
			b.attempt(part.name, part.limit, part.run)
		}
	}
	if slices.Contains(b.Only, "statements") {
		b.attempt("statements", 10*time.Minute, b.timeStatements)
	}
	if len(b.table.lines) > 0 {
		fmt.Print(b.table.String())
	}
	if b.Only == nil && b.Scale == 1 && interruptible.Err() == nil {
		check(b.table.writeInto("docs/benchmarks.md"))
	}
}

// attempt runs a piece of work for at most some time, and survives its failure. Attempts may nest.
func (b *bench) attempt(name string, limit time.Duration, work func()) {
	outer, began := b.ctx, time.Now()
	var cancel context.CancelFunc
	b.ctx, cancel = context.WithTimeout(outer, time.Duration(float64(limit)*max(b.Scale, 1)))
	defer func() {
		if cause := recover(); cause != nil && b.ctx.Err() != nil {
			b.fail(name, fmt.Sprint("out of time: ", cause))
		} else if cause != nil {
			b.fail(name, fmt.Sprintf("%v\n%s", cause, debug.Stack()))
		}
		cancel()
		b.ctx = outer
		log.Printf("%s: took %s", name, time.Since(began).Round(time.Second))
	}()
	check(b.ctx.Err())
	work()
}

func (b *bench) fail(name, cause string) {
	log.Printf("FAILED: %s: %s", name, cause)
	b.table.failures = append(b.table.failures, name)
}

func (b *bench) scaled(count uint64) uint64 { return uint64(float64(count) * b.Scale) }

func (b *bench) scaledTime(d time.Duration) time.Duration { return time.Duration(float64(d) * b.Scale) }

// check panics, so that the deferred stops of the servers run and the attempt ends.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
