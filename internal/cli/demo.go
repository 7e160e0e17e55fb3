package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/alecthomas/kong"

	"github.com/mantodb/manto/internal/demo"
	"github.com/mantodb/manto/internal/node"
	"github.com/mantodb/manto/internal/remote"
	"github.com/mantodb/manto/internal/shell"
)

const maxDemoNodes = 9

type demoCommand struct {
	Nodes  int        `help:"Nodes to start, on consecutive loopback addresses." default:"1" env:"-"`
	Trips  uint64     `help:"Bike trips to generate." default:"100000" env:"-"`
	Stream bool       `help:"Also feed a view from a live stream, through a Kafka broker that is built in." env:"-"`
	Listen netip.Addr `help:"Loopback address of the first node." default:"127.0.0.1" placeholder:"IP" env:"-"`
}

func (c *demoCommand) Run(ctx context.Context) (err error) {
	if c.Nodes < 1 || c.Nodes > maxDemoNodes || !c.Listen.IsLoopback() {
		return fmt.Errorf("a demo has 1 to %d nodes, on loopback addresses", maxDemoNodes)
	}
	scratch, err := os.MkdirTemp("", "manto-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	setup, stop := interruptible(ctx)
	defer stop()
	var first node.Config
	for i, address := 0, c.Listen; i < c.Nodes; i, address = i+1, address.Next() {
		running, err := c.startNode(setup, filepath.Join(scratch, address.String()), address)
		if err != nil {
			return err
		}
		defer running.Close()
		if i == 0 {
			first = running.Config()
		}
	}
	target := &remote.Node{Host: c.Listen.String(), CQLPort: first.CQLPort, PostgresPort: first.PostgresPort, HTTPPort: first.HTTPPort}
	session, err := shell.Open(ctx, target, shell.Options{Out: os.Stdout, Notes: os.Stderr})
	if err != nil {
		return err
	}
	defer session.Close()
	tour := demo.Tour{Node: target, Shell: session, Out: os.Stdout}
	if err := tour.Trips(setup, c.Trips, min(c.Nodes, 3)); err != nil {
		return err
	}
	if c.Stream {
		stream, err := demo.StartStream(c.Trips)
		if err != nil {
			return err
		}
		defer stream.Close()
		if err := tour.Stream(setup, stream); err != nil {
			return err
		}
	}
	if !isTerminal(os.Stdin) {
		return nil
	}
	stop()
	fmt.Printf("While this shell is open, cqlsh %[1]s, psql -h %[1]s -p %[2]d and http://%[1]s:%[3]d work too.\n",
		target.Host, target.PostgresPort, target.HTTPPort)
	return session.Interact(ctx)
}

func (c *demoCommand) startNode(ctx context.Context, dir string, address netip.Addr) (*node.Node, error) {
	var config node.Config
	if err := kong.ApplyDefaults(&config); err != nil {
		return nil, err
	}
	config.Data, config.Listen, config.LogLevel = dir, address, slog.LevelError
	if address == c.Listen {
		config.TuneRuntime()
	} else {
		config.Join = []string{c.Listen.String()}
	}
	return node.Start(ctx, config)
}
