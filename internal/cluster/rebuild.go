package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/durable"
	"github.com/mantodb/manto/internal/topology"
)

// The log holds the terms and votes of all groups, and a member that has forgotten those could elect a second leader. So a node
// whose log is damaged never takes part again under its name. It has the others remove it, which they do only if each of its
// tablets has a majority without it. Then it deletes its rows and log, and joins as a new node. It keeps its pending writes.

const (
	// peersFile lists the other nodes, since the metadata is in the log.
	peersFile     = "peers.json"
	standDownPoll = time.Second
)

// standDownService starts to remove the caller, and answers whether it is gone.
var standDownService = service[identity, bool]("cluster.stand-down")

func (c *Cluster) removeDamaged(ctx context.Context, damaged identity) (gone bool, _ error) {
	snapshot, err := c.Meta.Latest(ctx)
	if err != nil {
		return false, err
	} else if snapshot.ClusterID != damaged.ClusterID {
		return false, errors.New("that address belongs to another cluster now")
	}
	node := snapshot.Topology.NodeByHostID(damaged.HostID)
	if node == nil {
		return true, nil
	}
	return false, c.RemoveNodes(ctx, []*topology.Node{node})
}

func (c *Cluster) rememberPeers(peers map[topology.NodeID]netip.AddrPort) {
	others := []string{}
	for node, address := range peers {
		if node != c.identity.Node {
			others = append(others, address.String())
		}
	}
	if err := c.directory.writeJSON(peersFile, others); err != nil {
		c.config.Logger.Warn("cannot record the addresses of the other nodes", "error", err)
	}
}

// knownPeers returns none if the file cannot be read, and then the node has only those of Config.Join.
func (d *directory) knownPeers() (peers []string) {
	if file, err := d.fs.Open(d.join(peersFile)); err == nil {
		defer file.Close()
		_ = json.NewDecoder(file).Decode(&peers)
	}
	return peers
}

// standDown returns ErrDamaged once the node has been removed, and is to join again at its next start.
func (c *Cluster) standDown(ctx context.Context, damage error) error {
	peers, _ := applicant{&c.config, c.directory, c.Transport}.resolve(ctx, append(c.directory.knownPeers(), c.config.Join...))
	if len(peers) == 0 {
		return fmt.Errorf("%w; restore from a backup", damage)
	}
	c.config.Logger.Error("asking the other nodes to rebuild this one from their replicas", "error", damage)
	if err := c.awaitOwnRemoval(ctx, peers); err != nil {
		return fmt.Errorf("%w; nothing was deleted, since the other nodes cannot make up for it: %w", damage, err)
	}
	old := c.identity
	successor := identity{Version: identityVersion, HostID: uuid.New(), Datacenter: old.Datacenter, Rack: old.Rack, Rebuilt: true}
	if err := c.directory.writeIdentity(successor); err != nil {
		return err
	}
	return errors.Join(ErrDamaged, damage)
}

// awaitOwnRemoval waits for as long as the removal is under way, and otherwise for as long as a node that joins.
func (c *Cluster) awaitOwnRemoval(ctx context.Context, peers []netip.AddrPort) error {
	var refusal error
	for attempt, heard := 0, time.Now(); time.Since(heard) < joinTimeout; attempt++ {
		call, cancel := context.WithTimeout(ctx, joinTimeout/10)
		gone, err := standDownService.callAddress(call, c.Transport, peers[attempt%len(peers)], c.identity)
		switch cancel(); {
		case gone && c.identity.StandingDown:
			return nil
		case gone:
			return ErrRemoved // An operator did it, perhaps by force: the rows here may be the only ones.
		case err == nil:
			if heard = time.Now(); !c.identity.StandingDown {
				c.identity.StandingDown = true
				if err := c.directory.writeIdentity(c.identity); err != nil {
					return err
				}
			}
		case refusal == nil || errors.As(err, new(*cqlerr.Error)):
			refusal = err
		}
		select {
		case <-time.After(standDownPoll):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return cmp.Or(refusal, errors.New("the removal did not finish"))
}

// clearForRebuild runs before each attempt of a successor to join, so a crash cannot leave it with its predecessor's data.
func (a applicant) clearForRebuild() error {
	d := a.directory
	a.config.Join = append(d.knownPeers(), a.config.Join...)
	for _, name := range []string{logDir, rowsDir, newRowsDir, damageFile} {
		if err := d.fs.RemoveAll(d.join(name)); err != nil {
			return err
		}
	}
	return durable.SyncDirectory(d.fs, d.path)
}
