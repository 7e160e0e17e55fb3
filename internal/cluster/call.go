package cluster

import (
	"context"

	"github.com/mantodb/manto/internal/topology"
)

// Call asks a node, which may be this one, to run a function that it has offered.
type Call[Request, Reply any] func(ctx context.Context, node topology.NodeID, request Request) (Reply, error)

// Offer lets all nodes run a function on this one, under a name that every node must give to the same function.
// Requests and replies travel as JSON.
func Offer[Request, Reply any](c *Cluster, name string, answer func(context.Context, Request) (Reply, error)) Call[Request, Reply] {
	s := service[Request, Reply](name)
	s.handle(c.Transport, answer)
	return func(ctx context.Context, node topology.NodeID, request Request) (Reply, error) {
		return s.call(ctx, c.Transport, node, request)
	}
}
