package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// settleTimeout is how long a change that is committed waits for slow nodes. They get it all the same.
const settleTimeout = 5 * time.Second

// settleService returns when a node has caught up with a change of the metadata.
var settleService = service[settleRequest, schemaPosition]("cluster.settle")

type settleRequest struct {
	Index uint64 `json:"index"`
	// Keyspaces are those whose replicas must have caught up too.
	Keyspaces []schema.KeyspaceID `json:"keyspaces,omitempty"`
}

// schemaPosition is the schema that a node has.
type schemaPosition struct {
	Revision uint64    `json:"revision"`
	Version  uuid.UUID `json:"version"`
}

// agreement waits for the nodes to apply changes of the metadata, and knows which schema each of them has.
type agreement struct {
	meta      *meta.Service
	replicas  *replica.Manager
	transport *transport.Transport
	liveness  *liveness

	mu    sync.Mutex
	peers map[topology.NodeID]schemaPosition
}

func newAgreement(metadata *meta.Service, replicas *replica.Manager, t *transport.Transport, l *liveness) *agreement {
	a := &agreement{meta: metadata, replicas: replicas, transport: t, liveness: l, peers: map[topology.NodeID]schemaPosition{}}
	settleService.handle(t, a.settle)
	return a
}

// spread waits until all nodes that are up have caught up with a snapshot.
func (a *agreement) spread(ctx context.Context, snapshot *meta.Snapshot, keyspaces []schema.KeyspaceID) {
	a.ask(ctx, a.liveness.up(snapshot.Topology), settleRequest{snapshot.Index, keyspaces})
}

func (a *agreement) ask(ctx context.Context, nodes []topology.NodeID, request settleRequest) {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	positions := settleService.callAll(ctx, a.transport, nodes, request)
	a.mu.Lock()
	defer a.mu.Unlock()
	for node, position := range positions {
		if position.Revision >= a.peers[node].Revision {
			a.peers[node] = position
		}
	}
}

func (a *agreement) settle(ctx context.Context, request settleRequest) (schemaPosition, error) {
	target, err := a.meta.Await(ctx, func(snapshot *meta.Snapshot) bool { return snapshot.Index >= request.Index })
	if err != nil {
		return schemaPosition{}, err
	}
	for _, keyspace := range request.Keyspaces {
		if err := a.awaitReplicas(ctx, keyspace, target.KeyspaceRevision(keyspace)); err != nil {
			return schemaPosition{}, err
		}
	}
	latest := a.meta.Snapshot()
	return schemaPosition{latest.SchemaRevision(), latest.Schema.Version}, nil
}

func (a *agreement) awaitReplicas(ctx context.Context, keyspace schema.KeyspaceID, revision uint64) error {
	for {
		metaChanged, replicasChanged, livenessChanged := a.meta.Changed(), a.replicas.Changed(), a.liveness.changed()
		progress, lags := a.laggard(keyspace, revision)
		if !lags {
			return nil
		}
		select {
		case <-progress:
		case <-metaChanged:
		case <-replicasChanged:
		case <-livenessChanged:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// laggard looks for a local replica that has yet to apply a revision of its keyspace, and is able to.
// Unless that replica is still to be created, progress is closed when it next moves.
func (a *agreement) laggard(keyspace schema.KeyspaceID, revision uint64) (progress <-chan struct{}, found bool) {
	self := a.transport.Self()
	for _, tablet := range a.meta.Snapshot().Topology.Keyspaces[keyspace] {
		stays := slices.Contains(tablet.Voters, self) && slices.Contains(tablet.Goal(), self)
		if !stays || !balancer.HasMajority(tablet.Voters, a.transport.IsUp) {
			continue
		}
		if r := a.replicas.Get(tablet.ID); r != nil {
			if progress = r.Changed(); r.Tablet().SchemaVersion() < revision {
				return progress, true
			}
		} else if slices.Contains(tablet.Founders, self) {
			return nil, true
		}
	}
	return nil, false
}

// run keeps asking the nodes that are not known to have this node's schema.
func (a *agreement) run(ctx context.Context) {
	for ctx.Err() == nil {
		metaChanged, livenessChanged := a.meta.Changed(), a.liveness.changed()
		snapshot := a.meta.Snapshot()
		var again <-chan time.Time
		if behind := a.behind(snapshot); len(behind) > 0 {
			a.ask(ctx, behind, settleRequest{Index: snapshot.SchemaRevision()})
			again = time.After(joinPause)
		}
		select {
		case <-metaChanged:
		case <-livenessChanged:
		case <-again:
		case <-ctx.Done():
		}
	}
}

func (a *agreement) behind(snapshot *meta.Snapshot) []topology.NodeID {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(a.liveness.up(snapshot.Topology), func(node topology.NodeID) bool {
		return node == a.transport.Self() || a.peers[node].Revision >= snapshot.SchemaRevision()
	})
}

func (a *agreement) versionOf(node topology.NodeID) uuid.UUID {
	a.mu.Lock()
	defer a.mu.Unlock()
	if position, known := a.peers[node]; known && node != a.transport.Self() && a.transport.IsUp(node) {
		return position.Version
	}
	return a.meta.Snapshot().Schema.Version
}
