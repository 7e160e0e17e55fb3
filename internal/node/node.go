// Package node assembles one Manto node from the packages below it and runs it. It holds wiring and no logic:
// each file sets up one part.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/topology"
)

// Start returns once the node serves clients. ctx bounds the start only.
func Start(ctx context.Context, config Config) (*Node, error) {
	n := &Node{config: config, memory: config.shares(), logger: config.logger(), metrics: prometheus.NewRegistry()}
	if n.memory.total < minMemory {
		return nil, fmt.Errorf("--memory must be at least %s", Size(minMemory))
	}
	n.config.MaxConnections = cmp.Or(config.MaxConnections, n.memory.connections())
	for _, step := range n.steps() {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, n.Close())
		}
	}
	n.ready.Store(true)
	n.logger.Info("ready", "cql", n.CQLAddress(), "postgres", n.PostgresAddress(), "http", n.HTTPAddress(),
		"data", config.Data, "memory", Size(n.memory.total))
	return n, nil
}

func (n *Node) openCluster(ctx context.Context) error {
	c := &n.config
	advertised, err := c.advertised()
	if err != nil {
		return err
	}
	peerTLS, err := n.peerTLS()
	if err != nil {
		return err
	}
	n.cluster, err = cluster.Open(ctx, cluster.Config{
		Dir: c.Data, Listen: c.Listen, Advertise: advertised, Join: c.Join,
		Ports:       topology.Ports{CQL: c.CQLPort, Postgres: c.PostgresPort, HTTP: c.HTTPPort, Cluster: c.ClusterPort},
		ClusterName: c.ClusterName, Datacenter: c.Datacenter, Rack: c.Rack,
		Policy:      balancer.Policy{SplitBytes: int64(c.TabletSize), DeadAfter: c.DeadAfter},
		MemoryBytes: n.memory.store, PendingBytes: int(n.memory.pending), SnapshotBytesPerSecond: int(c.MoveRate),
		TLS: peerTLS, Logger: n.logger,
	})
	if err != nil {
		return err
	}
	c.ClusterPort = n.cluster.Self().Ports.Cluster
	n.closers = append(n.closers, func() error { return n.cluster.Close(context.Background()) })
	return nil
}

// onClose adds a step to Close, ahead of those added before it.
func (n *Node) onClose(step func()) {
	n.closers = append(n.closers, func() error {
		step()
		return nil
	})
}

// background runs work until Close, which waits for it.
func (n *Node) background(work func(context.Context)) {
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	running.Go(func() { work(ctx) })
	n.onClose(func() {
		stop()
		running.Wait()
	})
}

// Wait returns when ctx ends or the node cannot go on, with the reason if that is a fault.
func (n *Node) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-n.cluster.Done():
		if err := n.cluster.Err(); !errors.Is(err, cluster.ErrRemoved) {
			return err
		}
		return nil
	}
}

// Close hands leadership to other nodes, answers the requests in flight and stops.
func (n *Node) Close() (err error) {
	n.closeOnce.Do(func() {
		if n.ready.Swap(false) {
			n.logger.Info("stopping")
			n.cluster.HandOver(context.Background())
		}
		for _, closer := range slices.Backward(n.closers) {
			err = errors.Join(err, closer())
		}
	})
	return err
}

// Config returns the node's settings, with the ports that it got in place of any that were 0.
func (n *Node) Config() Config { return n.config }

// CQLAddress returns where the CQL port listens.
func (n *Node) CQLAddress() netip.AddrPort {
	return netip.AddrPortFrom(n.config.Listen, n.config.CQLPort)
}

// PostgresAddress returns where the Postgres port listens.
func (n *Node) PostgresAddress() netip.AddrPort {
	return netip.AddrPortFrom(n.config.Listen, n.config.PostgresPort)
}

// HTTPAddress returns where the HTTP port listens.
func (n *Node) HTTPAddress() netip.AddrPort {
	return netip.AddrPortFrom(n.config.Listen, n.config.HTTPPort)
}
