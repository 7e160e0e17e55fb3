package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mantodb/manto/internal/durable"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/topology"
)

// A file of the row store holds parts of many tablets, and nothing can be deleted from a damaged one. So the node stops,
// and at its next start copies each tablet that can still be read into a new store. It then leaves the groups of the
// others, and the balancer gives it new replicas of them.

// ErrDamaged ends a node that repairs its data when it is next started.
var ErrDamaged = errors.New("the node's data is damaged, and is repaired at the next start")

const (
	damageFile        = "damage.json"
	newRowsDir        = "rows.new"
	repairMemoryBytes = 64 << 20
)

// repairPlan is the state of a repair. It is on disk from the moment that damage is found until the repair is over.
type repairPlan struct {
	// Expendable lists the tablets whose groups have a majority without this node.
	Expendable []topology.TabletID `json:"expendable"`
	// Copied is set once the new store is complete, but for the tablets that are Lost. Discarded is set once their logs are gone.
	Copied    bool                `json:"copied,omitempty"`
	Lost      []topology.TabletID `json:"lost,omitempty"`
	Discarded bool                `json:"discarded,omitempty"`
}

type damage struct {
	plan *repairPlan
	// armed says that the node knows its metadata, and that a repair might help.
	armed  atomic.Bool
	futile bool
	once   sync.Once
}

// noteDamage stops the node for a repair if it has a replica that others can replace. Otherwise it goes on, and only the
// requests that need the damaged part fail.
func (c *Cluster) noteDamage(cause error) {
	if !c.damage.armed.Load() {
		return
	}
	c.damage.once.Do(func() {
		plan := new(repairPlan)
		for _, t := range c.Snapshot().Topology.Tablets {
			if others := len(without(t.Voters, c.identity.Node)); t.Has(c.identity.Node) && 2*others > len(t.Voters) {
				plan.Expendable = append(plan.Expendable, t.ID)
			}
		}
		if len(plan.Expendable) > 0 {
			c.fail(errors.Join(ErrDamaged, cause, c.directory.writeJSON(damageFile, plan)))
		}
	})
}

func without(nodes []topology.NodeID, node topology.NodeID) []topology.NodeID {
	return slices.DeleteFunc(slices.Clone(nodes), func(other topology.NodeID) bool { return other == node })
}

// salvageRows carries a repair on until the new store has taken the place of the old.
func (c *Cluster) salvageRows(context.Context) error {
	d, plan := c.directory, new(repairPlan)
	file, err := d.fs.Open(d.join(damageFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := errors.Join(json.NewDecoder(file).Decode(plan), file.Close()); err != nil {
		return fmt.Errorf("reading %s: %w", d.join(damageFile), err)
	}
	if !plan.Copied {
		c.config.Logger.Warn("repairing the row store: copying all that can be read")
		if err := d.fs.RemoveAll(d.join(newRowsDir)); err != nil {
			return err
		}
		if err := c.copyReadable(plan); err != nil {
			c.config.Logger.Error("cannot repair the row store; replace this node, or restore from a backup", "error", err)
			c.damage.futile = true
			return errors.Join(d.fs.RemoveAll(d.join(newRowsDir)), d.fs.Remove(d.join(damageFile)))
		}
		plan.Copied = true
		if err := d.writeJSON(damageFile, plan); err != nil {
			return err
		}
	}
	c.damage.plan = plan
	if _, err := d.fs.Stat(d.join(newRowsDir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := d.fs.RemoveAll(d.join(rowsDir)); err != nil {
		return err
	}
	return errors.Join(d.fs.Rename(d.join(newRowsDir), d.join(rowsDir)), durable.SyncDirectory(d.fs, d.path))
}

func (c *Cluster) copyReadable(plan *repairPlan) (err error) {
	var sets [2]*tablet.Set
	for i, name := range []string{rowsDir, newRowsDir} {
		store, openErr := storage.Open(storage.Options{Dir: c.directory.join(name), FS: c.config.FS, MemoryBytes: repairMemoryBytes, Logger: c.config.Logger})
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, store.Close()) }()
		if sets[i], err = tablet.OpenSet(store); err != nil {
			return err
		}
	}
	for _, t := range sets[0].All() {
		id := topology.TabletID(t.Descriptor().ID)
		if err := t.CopyTo(sets[1]); storage.IsDamage(err) && slices.Contains(plan.Expendable, id) {
			plan.Lost = append(plan.Lost, id)
		} else if err != nil {
			return fmt.Errorf("tablet %d: %w", id, err)
		}
	}
	return nil
}

// discardLostLogs runs before any replica starts.
func (c *Cluster) discardLostLogs() error {
	plan := c.damage.plan
	if c.damage.armed.Store(plan == nil && !c.damage.futile); plan == nil || plan.Discarded {
		return nil
	}
	if err := c.host.Discard(plan.Lost...); err != nil {
		return err
	}
	plan.Discarded = true
	return c.directory.writeJSON(damageFile, plan)
}

// finishRepair takes this node out of the groups of the tablets that it has lost, in the background.
func (c *Cluster) finishRepair(context.Context) error {
	plan := c.damage.plan
	if plan == nil {
		return nil
	}
	c.config.Logger.Warn("repaired the row store; other nodes will send the tablets that were damaged", "tablets", plan.Lost)
	ctx, stop := context.WithCancel(c.alive)
	var worker sync.WaitGroup
	worker.Go(func() {
		for changed := c.Changed(); !c.leaveGroups(ctx, plan.Lost); changed = c.Changed() {
			select {
			case <-ctx.Done():
				return
			case <-changed:
			case <-time.After(time.Second):
			}
		}
		if err := c.directory.fs.Remove(c.directory.join(damageFile)); err != nil {
			c.fail(err)
		}
		c.damage.armed.Store(true)
	})
	c.onClose(infallible(func() { stop(); worker.Wait() }))
	return nil
}

// leaveGroups reports whether this node no longer votes in any of the groups without having a replica.
func (c *Cluster) leaveGroups(ctx context.Context, lost []topology.TabletID) (done bool) {
	self := c.identity.Node
	_, err := c.Meta.Update(ctx, func(snapshot *meta.Snapshot) (*meta.Change, error) {
		var change meta.Change
		done = true
		for _, id := range lost {
			t := snapshot.Topology.Tablets[id]
			if t == nil || !slices.Contains(t.Voters, self) || c.Replicas.Get(id) != nil {
				continue
			}
			if done = false; t.Split == nil && slices.Contains(t.Goal(), self) {
				moved := *t
				moved.Target, moved.Founders = without(t.Goal(), self), nil
				change.Tablets = append(change.Tablets, &moved)
			}
		}
		if len(change.Tablets) == 0 {
			return nil, nil
		}
		return &change, nil
	})
	return done && err == nil
}
