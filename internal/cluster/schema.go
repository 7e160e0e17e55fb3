package cluster

import (
	"context"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

// UpdateSchema replaces the schema by what compute makes of it, under a new version. compute may run several times, and
// returns its argument to change nothing. When UpdateSchema returns, new keyspaces have their tablets, and every node
// that is up has the change in its metadata and its replicas.
func (c *Cluster) UpdateSchema(ctx context.Context, compute func(*schema.Schema) (*schema.Schema, error)) error {
	if err := c.requireMetaMajority(); err != nil {
		return err
	}
	var touched []schema.KeyspaceID
	snapshot, err := c.Meta.UpdateInTurn(ctx, func(snapshot *meta.Snapshot) (*meta.Change, error) {
		next, err := compute(snapshot.Schema)
		if touched = nil; err != nil || next == snapshot.Schema {
			return nil, err
		}
		change := &meta.Change{Schema: meta.DiffSchema(snapshot.Schema, next)}
		for _, keyspace := range schema.ByName(change.Schema.Keyspaces) {
			if keyspace == nil {
				continue
			}
			if touched = append(touched, keyspace.ID); snapshot.KeyspaceRevision(keyspace.ID) == 0 {
				change.Tablets = append(change.Tablets, balancer.FirstTablets(snapshot.Topology, keyspace)...)
			}
		}
		return change, nil
	})
	if err == nil {
		c.agreement.spread(ctx, snapshot, touched)
	}
	return err
}

// UpdateRecord sets a record to what compute makes of its value. For both, nil stands for no record, and compute may
// run several times. When UpdateRecord returns, every node that is up has the change.
func (c *Cluster) UpdateRecord(ctx context.Context, kind meta.Kind, name string, compute func(old []byte) ([]byte, error)) error {
	if err := c.requireMetaMajority(); err != nil {
		return err
	}
	snapshot, err := c.Meta.UpdateRecord(ctx, kind, name, compute)
	if err == nil {
		c.agreement.spread(ctx, snapshot, nil)
	}
	return err
}

// SchemaVersion returns the version of the schema that a node has. For one that is down it returns this node's,
// because some drivers would wait for it to agree, and it catches up as soon as it returns.
func (c *Cluster) SchemaVersion(node topology.NodeID) uuid.UUID { return c.agreement.versionOf(node) }

// requireMetaMajority spares a client the wait for a timeout.
func (c *Cluster) requireMetaMajority() error {
	voters, up := c.MetaVoters(), 0
	if balancer.HasMajority(voters, c.IsUp) {
		return nil
	}
	for _, voter := range voters {
		if c.IsUp(voter) {
			up++
		}
	}
	err := cqlerr.New(cqlerr.Unavailable, "Cannot achieve consistency level QUORUM for the cluster's metadata: %d of the %d nodes "+
		"that keep it are up. Start the others or, if they are gone for good, run `manto remove-node --force`.", up, len(voters))
	err.Level, err.Required, err.Available = consistency.Quorum, len(voters)/2+1, up
	return err
}
