// Command bench compares Manto with Cassandra, Spark and ClickHouse. Start it through bench/run, which installs them.
//
// Each comparison runs the peer and Manto one after the other, checks that their answers agree, and adds lines to
// the table. A failure anywhere ends the run: a benchmark with a hole is not worth keeping.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/alecthomas/kong"
)

type bench struct {
	Only    []string `enum:"cql,cluster,clickhouse,kafka" help:"Run only these of ${enum}, and leave the docs alone."`
	Scale   float64  `default:"1" help:"Multiply all sizes; at any scale but 1 the docs are left alone."`
	Scratch string   `required:"" help:"Directory for all data."`

	ctx   context.Context
	table table
}

func main() {
	log.SetFlags(log.Ltime)
	b := new(bench)
	kong.Parse(b)
	var stop context.CancelFunc
	b.ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	for _, part := range []struct {
		name string
		run  func()
	}{{"cql", b.compareOneNode}, {"cluster", b.compareThreeNodes}, {"clickhouse", b.compareClickHouse}, {"kafka", b.compareKafka}} {
		if b.Only == nil || slices.Contains(b.Only, part.name) {
			log.Println("comparing:", part.name)
			part.run()
		}
	}
	fmt.Print(b.table.String())
	if b.Only == nil && b.Scale == 1 {
		check(b.table.writeInto("docs/benchmarks.md"))
	}
}

func (b *bench) scaled(count uint64) uint64 { return uint64(float64(count) * b.Scale) }

// check panics, so that the deferred stops of the servers run.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
