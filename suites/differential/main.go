// Command differential holds Manto to real Cassandra: it runs the same statements on both and reports where results,
// metadata, error codes or the opening phrases of errors differ.
//
//	differential -cassandra HOST:PORT -manto BINARY [-seed N] [-schemas N] [-statements N]
//	differential -cassandra HOST:PORT -manto BINARY SCRIPT...
//
// The first form generates a schema and statements from each seed, and prints a difference shrunk to a golden script
// for internal/cqltest. The second replays such scripts. Cassandra loses the keyspace ks, those named ks_SEED_N, and
// any that a script creates.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

var (
	cassandraAddress = flag.String("cassandra", "", "HOST:PORT of a Cassandra 5.0 that holds nothing of value")
	mantoBinary      = flag.String("manto", "", "the manto executable")
	listen           = flag.String("listen", "127.0.0.77", "the loopback address for Manto")
	firstSeed        = flag.Uint64("seed", 1, "the seed of the first schema")
	schemas          = flag.Uint64("schemas", 10, "how many schemas to generate")
	statements       = flag.Int("statements", 1000, "how many statements to run on each schema")
	workers          = flag.Int("workers", 4, "how many schemas to test at once")
	shrinkReplays    = flag.Int("shrink", 80, "how many replays to spend on shrinking each difference; with 0, reads go on after one")
)

func main() {
	log.SetFlags(0)
	if flag.Parse(); *cassandraAddress == "" || *mantoBinary == "" {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	manto, err := startNode(ctx, *mantoBinary, *listen)
	if err != nil {
		return err
	}
	defer manto.close()
	totals, began := newTally(), time.Now()
	if flag.NArg() > 0 {
		err = replayScripts(ctx, manto, totals, flag.Args())
	} else {
		err = generateAll(ctx, manto, totals)
	}
	fmt.Printf("%s, %d restarts, %s: %d differences\n", totals, manto.restarts, time.Since(began).Round(time.Second), totals.differences)
	if err == nil && totals.differences > 0 {
		err = errors.New("the servers differ")
	}
	return err
}

func generateAll(ctx context.Context, manto *node, totals *tally) error {
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Uint64
	for worker := range *workers {
		group.Go(func() error {
			p, err := connectPair(ctx, manto, fmt.Sprint("ks_", *firstSeed, "_", worker))
			if err != nil {
				return err
			}
			defer p.close()
			for n := taken.Add(1); n <= *schemas && err == nil; n = taken.Add(1) {
				err = testSeed(ctx, p, totals, *firstSeed+n-1)
			}
			return err
		})
	}
	return group.Wait()
}

// testSeed runs one generated story, until its end or until the servers may no longer hold the same rows.
func testSeed(ctx context.Context, p *pair, totals *tally, seed uint64) error {
	if err := p.reset(ctx); err != nil {
		return err
	}
	totals.countSchema()
	var history []step
	g := newGenerator(seed)
	for compared := 0; compared < *statements; {
		s := g.next()
		v, err := p.run(ctx, s)
		if err != nil {
			return fmt.Errorf("seed %d: %s: %w", seed, s.text, err)
		}
		compared += totals.count(v)
		if v.accepted && s.onSuccess != nil {
			s.onSuccess()
		}
		switch {
		case v.outcomeUnknown:
			return nil
		case v.difference == "" && v.accepted && !s.isRead() || s.restart:
			history = append(history, s)
		case v.differs() && *shrinkReplays > 0:
			shrunk, err := shrink(ctx, p, append(history, s))
			totals.report(v, fmt.Sprintf("# seed %d\n%s\n%s", seed, v.difference, formatScript(shrunk)))
			return err
		case v.difference != "":
			totals.report(v, fmt.Sprintf("# seed %d: %s\n%s", seed, s, v.difference))
			if !s.isRead() && !v.bothRefused {
				return nil
			}
		}
	}
	return nil
}
