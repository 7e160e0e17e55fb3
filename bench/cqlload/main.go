// Command cqlload loads a CQL server on loopback, checks every reply, and prints the rate, the latency and the
// server's CPU time per operation as JSON.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"os"
	"time"

	"github.com/alecthomas/kong"

	"github.com/mantodb/manto/bench/load"
	"github.com/mantodb/manto/internal/cql/client"
)

type command struct {
	Workload    string        `arg:"" enum:"write,read,update,append,slice,lwt,counter" help:"One of ${enum}."`
	Hosts       []netip.Addr  `default:"127.0.0.1" help:"Loopback addresses of the servers."`
	Operations  uint64        `short:"n" default:"1000000" help:"How many requests to make."`
	From        uint64        `help:"Number of the first operation, to go on from an earlier run."`
	Rows        uint64        `default:"1000000" help:"Rows loaded before: by write for read and update, by append for slice."`
	Connections int           `default:"4" help:"Connections in all."`
	Depth       int           `default:"64" help:"Requests in flight on each connection."`
	Rate        float64       `help:"Operations a second; as fast as possible if not given."`
	Duration    time.Duration `help:"End after this long, even if operations are left."`
	Factor      int           `default:"1" help:"Replication factor of the keyspace, if it has to be created."`
	PIDs        []int         `name:"pids" help:"The servers' process ids, to measure their CPU."`
}

func main() {
	parsed := kong.Parse(&command{})
	parsed.FatalIfErrorf(parsed.Run())
}

func (c *command) Run() error {
	if c.Operations == 0 || c.Connections < 1 || c.Depth < 1 {
		return errors.New("operations, connections and depth must be positive")
	}
	ctx := context.Background()
	run := load.Run{
		Workload: load.Workloads(c.Rows, uint64(time.Now().UnixNano()))[c.Workload],
		First:    c.From, Operations: c.Operations, Connections: c.Connections, Depth: c.Depth, PerSecond: c.Rate,
		Duration: c.Duration, PIDs: c.PIDs,
	}
	for _, host := range c.Hosts {
		if !host.IsLoopback() {
			return errors.New("hosts must be loopback addresses")
		}
		run.Addresses = append(run.Addresses, netip.AddrPortFrom(host, 9042).String())
	}
	conn, err := client.Dial(ctx, run.Addresses[0], client.Options{})
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, statement := range load.Schema(c.Factor) {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	figures, err := run.Measure(ctx)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(figures)
}
