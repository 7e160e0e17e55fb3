package httpapi

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/topology"
)

// RemovalRequest asks for nodes to be decommissioned or removed.
type RemovalRequest struct {
	// Nodes are addresses or host ids. A decommission takes one, or none for the node that is asked.
	Nodes []string `json:"nodes,omitempty"`
	Force bool     `json:"force,omitempty"`
}

// RemovalUpdate is one line of the answer. The last has either Done or Error.
type RemovalUpdate struct {
	cluster.Progress
	// Loss is set in the answer to a forced removal.
	Loss  *cluster.Loss `json:"loss,omitempty"`
	Error string        `json:"error,omitempty"`
}

// HandleCluster adds the routes that show and change the cluster's membership.
func (a *API) HandleCluster(c *cluster.Cluster) {
	a.HandleJSON("GET /api/cluster/status", Users, func(r *http.Request) (any, error) {
		return c.Status(r.Context(), r.URL.Query().Get("keyspace"))
	})
	a.HandleJSON("GET /api/cluster/ring", Users, func(*http.Request) (any, error) { return c.Ring(), nil })
	a.HandleJSON("GET /api/cluster/tablets", Users, func(r *http.Request) (any, error) {
		return c.Tablets(r.Context(), r.URL.Query().Get("keyspace"))
	})
	a.HandleJSON("GET /api/cluster/endpoints", Users, func(r *http.Request) (any, error) {
		query := r.URL.Query()
		return c.Endpoints(query.Get("keyspace"), query.Get("table"), query["key"])
	})
	a.Handle("POST /api/cluster/decommission", Superusers, removal(c, startDecommission))
	a.Handle("POST /api/cluster/remove", Superusers, removal(c, startRemoval))
}

// A starter begins to take nodes out of a cluster.
type starter func(ctx context.Context, c *cluster.Cluster, nodes []*topology.Node, force bool) (*cluster.Loss, error)

func startDecommission(ctx context.Context, c *cluster.Cluster, nodes []*topology.Node, force bool) (*cluster.Loss, error) {
	if len(nodes) > 1 {
		return nil, cqlerr.Invalidf("Decommission one node at a time")
	}
	return nil, c.Decommission(ctx, nodes[0], force)
}

func startRemoval(ctx context.Context, c *cluster.Cluster, nodes []*topology.Node, force bool) (*cluster.Loss, error) {
	if force {
		// Stopping halfway would leave the nodes fenced.
		return c.ForceRemove(context.WithoutCancel(ctx), nodes)
	}
	return nil, c.RemoveNodes(ctx, nodes)
}

// removal starts a removal and streams its progress as lines of JSON. It goes on if the client hangs up.
func removal(c *cluster.Cluster, start starter) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		nodes, force, err := readRemoval(c, r)
		var loss *cluster.Loss
		if err == nil {
			loss, err = start(r.Context(), c, nodes, force)
		}
		if err != nil {
			WriteError(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/x-ndjson")
		send := func(update RemovalUpdate) {
			if json.NewEncoder(w).Encode(update) == nil {
				_ = http.NewResponseController(w).Flush() // a client that has gone ends the request's context
			}
		}
		report := func(progress cluster.Progress) { send(RemovalUpdate{Progress: progress, Loss: loss}) }
		if err := c.AwaitRemoval(r.Context(), nodes, report); err != nil {
			send(RemovalUpdate{Error: err.Error()})
		}
	}
}

func readRemoval(c *cluster.Cluster, r *http.Request) (nodes []*topology.Node, force bool, err error) {
	var request RemovalRequest
	if err := ReadJSON(r, &request); err != nil {
		return nil, false, err
	}
	for _, name := range request.Nodes {
		node, err := c.FindNode(name)
		if err != nil {
			return nil, false, err
		}
		nodes = append(nodes, node)
	}
	if len(nodes) == 0 {
		nodes = append(nodes, c.Self())
	}
	return nodes, request.Force, nil
}
