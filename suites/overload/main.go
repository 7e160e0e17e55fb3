// Command overload fills a node, sets more clients on it than it can serve, kills it, and reads everything back.
//
// It fails if the node and its child processes together outgrow 1.3 times their budget in resident memory, if an acknowledged
// write is missing, if a client gets an error other than for overload, if small requests starve, or if the node does not recover.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/netip"
	"time"

	"github.com/dustin/go-humanize"
)

const allowedExcess = 1.3

type settings struct {
	host, dir    string
	memory, data uint64
	connections  int
	duration     time.Duration
}

func main() {
	s := settings{memory: 1e9, data: 200e6}
	size := func(into *uint64) func(string) error {
		return func(text string) (err error) {
			*into, err = humanize.ParseBytes(text)
			return err
		}
	}
	flag.StringVar(&s.host, "host", "127.0.9.21", "loopback address for the node")
	flag.StringVar(&s.dir, "dir", "", "directory for the node's data and log")
	flag.Func("memory", "the node's budget (default 1GB)", size(&s.memory))
	flag.Func("data", "what is loaded first; the overload adds up to a quarter as much in large rows (default 200MB)", size(&s.data))
	flag.IntVar(&s.connections, "connections", 2000, "clients, on all ports together")
	flag.DurationVar(&s.duration, "duration", 20*time.Second, "length of the overload")
	flag.Parse()
	log.SetFlags(log.Ltime)
	if address, err := netip.ParseAddr(s.host); err != nil || !address.IsLoopback() || s.dir == "" || s.connections < len(kinds) {
		log.Fatalf("give a loopback -host, a -dir and at least %d -connections", len(kinds))
	}
	if err := run(context.Background(), s); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s settings) error {
	n := newNode(s)
	if err := n.start(ctx); err != nil {
		return err
	}
	defer n.kill()
	rows := newTable(&n.Node, s.data)
	if err := rows.load(ctx); err != nil {
		return fmt.Errorf("loading: %w", err)
	}
	log.Printf("loaded %s; %v", humanize.Bytes(s.data), n.peak.Load())

	clients := newCrowd(rows, s)
	failure := errors.Join(clients.overload(ctx, n, s), clients.checkRecovery(ctx, n))
	if n.hasExited() {
		return errors.Join(errors.New("the node has stopped"), failure)
	}
	n.kill()
	if err := n.start(ctx); err != nil {
		return errors.Join(err, failure)
	}
	failure = errors.Join(failure, rows.verify(ctx))

	peak := n.peak.Load()
	excess := float64(peak.total()) / float64(s.memory)
	log.Printf("%v, which is %.2f times the budget", peak, excess)
	if excess > allowedExcess {
		failure = errors.Join(failure, fmt.Errorf("that is over %v times", allowedExcess))
	}
	return failure
}
