// Package cluster assembles one node of a cluster, from the row store up to the coordinator, and manages its membership.
//
// A node on its own is a cluster of one, and runs the same code. Open returns once the node knows the metadata and can
// coordinate any request; its own replicas may still be arriving. A Cluster may be shared between goroutines.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/coordinator"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/raftlog"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// handOverTimeout is how long a node that stops waits for others to take over as leaders.
const handOverTimeout = 5 * time.Second

// Cluster is this node's part in its cluster.
type Cluster struct {
	Coordinator *coordinator.Coordinator
	Replicas    *replica.Manager
	Meta        *meta.Service
	Store       *storage.Store
	Transport   *transport.Transport

	config    Config
	identity  identity
	directory *directory
	host      *multiraft.Host
	metaGroup *multiraft.Group
	liveness  *liveness
	agreement *agreement
	surveyor  *surveyor
	damage    damage

	// alive ends, with the cause, when the node cannot go on.
	alive context.Context
	fail  context.CancelCauseFunc
	// closers undo the steps of Open, last first.
	closers   []func() error
	closeOnce sync.Once
}

// Open starts a node. ctx bounds the start only.
func Open(ctx context.Context, config Config) (*Cluster, error) {
	c := &Cluster{config: config.withDefaults()}
	c.alive, c.fail = context.WithCancelCause(context.Background())
	ctx, cancel := c.whileAlive(ctx)
	defer cancel()
	for _, step := range []func(context.Context) error{
		c.openNetwork, c.salvageRows, c.openData, c.serve, c.awaitMembership, c.finishRepair,
	} {
		if err := step(ctx); err != nil {
			if c.Err() != nil {
				err = c.Err()
			} else if errors.Is(err, raftlog.ErrCorrupt) && !errors.Is(err, replica.ErrPendingUnreadable) {
				err = c.standDown(ctx, err)
			}
			return nil, errors.Join(err, c.Abort())
		}
	}
	return c, nil
}

// whileAlive returns a context that also ends when the node cannot go on.
func (c *Cluster) whileAlive(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(c.alive, func() { cancel(c.Err()) })
	return ctx, func() { stop(); cancel(nil) }
}

func (c *Cluster) onClose(closer func() error) { c.closers = append(c.closers, closer) }

func infallible(closer func()) func() error {
	return func() error { closer(); return nil }
}

// openNetwork takes the data directory and the port, and learns who this node is.
func (c *Cluster) openNetwork(ctx context.Context) (err error) {
	config := &c.config
	if config.Network != nil {
		c.onClose(infallible(config.Network.Close))
	}
	if err := config.validate(); err != nil {
		return err
	}
	if c.directory, err = lockDirectory(config.FS, config.Dir); err != nil {
		return err
	}
	c.onClose(c.directory.lock.Close)
	if config.Network == nil {
		if config.Network, err = transport.ListenGRPC(netip.AddrPortFrom(config.Listen, config.Ports.Cluster), config.TLS); err != nil {
			return fmt.Errorf("opening the cluster port: %w", err)
		}
	}
	config.Ports.Cluster = config.Network.Addr().Port()
	c.Transport = transport.New(transport.Config{Network: config.Network, Logger: config.Logger, OnRefused: c.refused})
	c.onClose(infallible(c.Transport.Close))
	c.identity, err = applicant{config, c.directory, c.Transport}.identify(ctx)
	return err
}

// openData opens the layers that hold and route rows, lowest first.
func (c *Cluster) openData(context.Context) (err error) {
	config := &c.config
	if c.Store, err = storage.Open(storage.Options{
		Dir: c.directory.join(rowsDir), FS: config.FS, MemoryBytes: config.MemoryBytes, Logger: config.Logger, OnFailure: c.noteDamage,
	}); err != nil {
		return fmt.Errorf("opening the row store: %w", err)
	}
	c.onClose(c.Store.Close)
	if c.host, err = multiraft.Open(multiraft.Config{
		FS: config.FS, Dir: c.directory.join(logDir), Self: c.identity.Node, Transport: c.Transport,
		Clock: config.Clock, Logger: config.Logger, OnFailure: c.fail,
		SegmentBytes: config.SegmentBytes, SnapshotBytesPerSecond: config.SnapshotBytesPerSecond,
	}); err != nil {
		return fmt.Errorf("opening the log: %w", err)
	}
	c.onClose(c.host.Close)

	var founders []topology.NodeID
	if c.identity.Node == founder {
		founders = []topology.NodeID{founder}
	}
	machine := meta.NewMachine()
	if c.metaGroup, err = c.host.OpenResident(topology.MetaGroup, machine, founders); err != nil {
		return fmt.Errorf("opening the metadata: %w", err)
	}
	c.Meta = meta.NewService(machine, c.metaGroup)

	if err := c.discardLostLogs(); err != nil {
		return err
	}
	if c.Replicas, err = replica.Open(replica.Config{
		Host: c.host, Store: c.Store, FS: config.FS, Dir: c.directory.join(replicasDir), PendingBytes: config.PendingBytes,
		Clock: config.Clock, Logger: config.Logger,
	}); err != nil {
		return fmt.Errorf("opening the replicas: %w", err)
	}
	c.onClose(c.Replicas.Close)
	c.Coordinator = coordinator.New(coordinator.Config{
		Replicas: c.Replicas, Transport: c.Transport, Clock: config.Clock, Logger: config.Logger,
		Topology: func() *topology.Topology { return machine.Snapshot().Topology },
	})
	c.onClose(infallible(c.Coordinator.Close))
	return nil
}

// serve starts to talk to the other nodes, and starts the background work.
func (c *Cluster) serve(context.Context) error {
	self, logger := c.identity.Node, c.config.Logger
	c.liveness = newLiveness(c.Transport)
	c.agreement = newAgreement(c.Meta, c.Replicas, c.Transport, c.liveness)
	c.surveyor = newSurveyor(c.Meta, c.metaGroup, c.Replicas, c.Transport, c.liveness)
	c.handleMembership()
	c.offerChecks()
	if peers := c.Snapshot().Peers(); len(peers) > 0 {
		c.Transport.SetPeers(peers)
	}
	c.Transport.Start(transport.Identity{Cluster: c.identity.ClusterID, Node: self, Address: c.config.address()})
	// Handlers use all the layers, so they must end before any of those closes.
	c.onClose(infallible(c.Transport.Close))

	steward := &balancer.Steward{Self: self, Meta: c.Meta, Replicas: c.Replicas, IsUp: c.IsUp, Logger: logger}
	driver := &balancer.Driver{
		Meta: c.Meta, Host: c.host, Group: c.metaGroup, Health: c.surveyor.health, Policy: c.config.Policy, Logger: logger,
	}
	ctx, stop := context.WithCancel(c.alive)
	var workers sync.WaitGroup
	for _, run := range []func(context.Context){
		c.followNodes, c.announceAddress, c.agreement.run, c.surveyor.run, steward.Run, driver.Run,
	} {
		workers.Go(func() { run(ctx) })
	}
	c.onClose(infallible(func() { stop(); workers.Wait() }))
	return nil
}

// HandOver passes the leadership of this node's groups to other nodes, so that stopping it holds up no request.
// The node still coordinates afterwards.
func (c *Cluster) HandOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	if c.alive.Err() != nil {
		return
	}
	if err := c.host.HandOver(ctx); err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		c.config.Logger.Warn("some groups will have to elect a leader", "first", first)
	}
}

// Close stops the node gracefully: it hands over, for as long as ctx allows, and then releases everything.
func (c *Cluster) Close(ctx context.Context) error {
	c.HandOver(ctx)
	return c.Abort()
}

// Abort releases everything without a word to the other nodes. It loses nothing that was acknowledged.
func (c *Cluster) Abort() (err error) {
	c.closeOnce.Do(func() {
		c.fail(errClosed)
		if errors.Is(c.Err(), ErrRemoved) {
			c.config.Logger.Warn("stopping: " + ErrRemoved.Error())
			removed := c.identity
			removed.Removed = true
			err = c.directory.writeIdentity(removed)
		}
		for _, closer := range slices.Backward(c.closers) {
			err = errors.Join(err, closer())
		}
	})
	return err
}

var errClosed = errors.New("the node is stopping")

// Done is closed when the node cannot go on, or is closed. Its owner should then call Close.
func (c *Cluster) Done() <-chan struct{} { return c.alive.Done() }

// Err returns nil while the node runs and after a plain Close. Otherwise it is ErrRemoved or the failure that stopped it.
func (c *Cluster) Err() error {
	if err := context.Cause(c.alive); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}

// Snapshot returns the metadata as this node knows it.
func (c *Cluster) Snapshot() *meta.Snapshot { return c.Meta.Snapshot() }

// Schema returns the schema as this node knows it.
func (c *Cluster) Schema() *schema.Schema { return c.Meta.Snapshot().Schema }

// Changed returns a channel that is closed at the next change of the metadata. Take it before the snapshot.
func (c *Cluster) Changed() <-chan struct{} { return c.Meta.Changed() }

// Self describes this node, with the address that it has now, even if the cluster has yet to record that.
func (c *Cluster) Self() *topology.Node {
	self := c.config.node(c.identity)
	if recorded := c.Snapshot().Topology.Nodes[self.ID]; recorded != nil {
		self.State, self.Tokens = recorded.State, recorded.Tokens
	}
	return &self
}

// IsUp reports whether a node answers.
func (c *Cluster) IsUp(node topology.NodeID) bool { return c.Transport.IsUp(node) }

// IsMetaLeader reports whether this node leads the metadata group. For a moment two nodes may both think so.
func (c *Cluster) IsMetaLeader() bool { return c.metaGroup.IsLeader() }

// MetaVoters returns the nodes of which a majority must be up for the metadata to change, in the order of their ids.
func (c *Cluster) MetaVoters() []topology.NodeID { return c.metaGroup.Members().Voters }
