package cluster

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// What a new node is called if it is told nothing else. The last two are Cassandra's, which examples for drivers assume.
const (
	DefaultClusterName = "Manto"
	DefaultDatacenter  = "datacenter1"
	DefaultRack        = "rack1"
)

// Config describes one node. Only Dir is required.
type Config struct {
	// Dir is the data directory. It is created if need be.
	Dir string
	// Listen is the address to bind, 127.0.0.1 by default. Advertise is what others are told, if that differs.
	Listen, Advertise netip.Addr
	// Ports.Cluster is bound here, and 0 picks a free port. The others are only passed on to drivers and commands.
	Ports topology.Ports
	// Join lists members of the cluster to join, as host or host:port. A new node without any founds a cluster.
	Join []string
	// ClusterName, Datacenter and Rack are fixed at a node's first start. If they are set later, they must be the same.
	// A node that joins with no ClusterName takes the cluster's.
	ClusterName, Datacenter, Rack string

	// Policy's zero fields take their values from balancer.DefaultPolicy. That of the metadata leader counts.
	Policy balancer.Policy
	// MemoryBytes is the row store's budget, or 0 for its default.
	MemoryBytes int64
	// PendingBytes bounds the writes that wait for a majority, or is 0 for the most that is allowed.
	PendingBytes int
	// SnapshotBytesPerSecond throttles moves, and SegmentBytes sizes the log's files. 0 stands for multiraft's defaults.
	SnapshotBytesPerSecond int
	SegmentBytes           int64
	// TLS secures the links between nodes, if set.
	TLS *transport.TLS

	// FS, Clock and Network stand in for the real ones in tests. Open takes over the Network.
	FS      vfs.FS
	Clock   func() time.Time
	Network transport.Network
	Logger  *slog.Logger
}

func (c Config) withDefaults() Config {
	if c.Network != nil && !c.Listen.IsValid() {
		c.Listen = c.Network.Addr().Addr()
	}
	c.Listen = cmp.Or(c.Listen, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	c.Advertise = cmp.Or(c.Advertise, c.Listen)
	c.Policy.SplitBytes = cmp.Or(c.Policy.SplitBytes, balancer.DefaultPolicy.SplitBytes)
	c.Policy.DeadAfter = cmp.Or(c.Policy.DeadAfter, balancer.DefaultPolicy.DeadAfter)
	c.FS = cmp.Or(c.FS, vfs.Default)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Clock == nil {
		c.Clock = time.Now
	}
	return c
}

const (
	// maxNameBytes bounds the name of a cluster, a datacenter or a rack.
	maxNameBytes = 128
	// minSplitBytes keeps clear of the error in the row store's estimates, which would make tablets split without end.
	minSplitBytes = 256 << 10
)

func (c *Config) validate() error {
	for _, name := range []string{c.ClusterName, c.Datacenter, c.Rack} {
		if len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			return fmt.Errorf("%q cannot name a cluster, datacenter or rack: it must be printable text of at most %d bytes",
				name, maxNameBytes)
		}
	}
	switch {
	case c.Advertise.IsUnspecified():
		return fmt.Errorf("others cannot connect to %s; say with --advertise at which address they reach this node", c.Advertise)
	case c.Policy.DeadAfter < time.Second:
		return fmt.Errorf("--dead-after is %v, and must be at least a second", c.Policy.DeadAfter)
	case c.Policy.SplitBytes < minSplitBytes && c.FS == vfs.Default:
		return fmt.Errorf("--tablet-size is %d bytes, and must be at least %d KiB", c.Policy.SplitBytes, minSplitBytes>>10)
	}
	return nil
}

// address is where other nodes reach this one.
func (c *Config) address() netip.AddrPort { return netip.AddrPortFrom(c.Advertise, c.Ports.Cluster) }
