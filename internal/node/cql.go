package node

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/auth"
	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/cql/ddl"
	"github.com/mantodb/manto/internal/cql/server"
	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/cql/wire"
)

func (n *Node) serveCQL(context.Context) error {
	config := server.Config{Engine: n.engine, Trace: n.recordTrace, Memory: n.clients, Logger: n.logger}
	if n.auth != nil {
		config.Login = func(ctx context.Context, role, password string, from net.Addr) error {
			return n.auth.Login(ctx, role, password, auth.Client{Port: "cql", Address: from.String()})
		}
	}
	listener := n.listeners.cql
	if n.clientTLS != nil {
		listener = tls.NewListener(listener, n.clientTLS)
	}
	port := server.Serve(listener, config)
	n.closers = append(n.closers, port.Close)
	n.background(func(ctx context.Context) { n.announceSchemaChanges(ctx, port) })
	n.background(func(ctx context.Context) { n.announceNodes(ctx, port) })
	return nil
}

func (n *Node) announceSchemaChanges(ctx context.Context, port *server.Server) {
	for announced := n.cluster.Schema(); ctx.Err() == nil; {
		changed, current := n.cluster.Changed(), n.cluster.Schema()
		for _, change := range ddl.Changes(announced, current) {
			port.Announce(wire.SchemaEvents, wire.SchemaEvent(&change))
		}
		announced = current
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (n *Node) announceNodes(ctx context.Context, port *server.Server) {
	for event := range n.cluster.NodeEvents(ctx) {
		kind := wire.TopologyEvents
		if event.Kind == cluster.NodeUp || event.Kind == cluster.NodeDown {
			kind = wire.StatusEvents
		}
		port.Announce(kind, wire.NodeEvent(kind, string(event.Kind), netip.AddrPortFrom(event.Node.Address, event.Node.Ports.CQL)))
	}
}

func (n *Node) recordTrace(request server.Trace) []byte {
	client, _ := netip.ParseAddrPort(request.Client.String())
	trace := &system.Trace{
		ID: uuid.Must(uuid.NewUUID()), Client: client.Addr().Unmap(), Request: request.Request, Parameters: map[string]string{},
		Start: request.Started, Duration: time.Since(request.Started),
	}
	// Every role can read the traces, so with roles they must not hold another's values.
	if n.auth == nil && request.Query != "" {
		trace.Parameters["query"] = request.Query
	}
	if params := request.Params; params != nil {
		trace.Parameters["consistency_level"] = params.Consistency.String()
		trace.Parameters["serial_consistency_level"] = params.SerialConsistency.String()
		if params.PageSize > 0 {
			trace.Parameters["page_size"] = strconv.Itoa(params.PageSize)
		}
	}
	trace.Events = []system.TraceEvent{
		{Activity: "Parsed and planned the request", Elapsed: request.Planned.Sub(request.Started)},
		{Activity: "Ran the request", Elapsed: trace.Duration},
	}
	n.system.Traces.Record(trace)
	return trace.ID[:]
}
