package coordinator_test

import (
	"net/netip"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/cluster/clustertest"
	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/transport"
)

// smallDisk reports the free space that it is told to.
type smallDisk struct {
	vfs.FS
	freePercent atomic.Uint64
}

func (d *smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{TotalBytes: 100 << 20, AvailBytes: d.freePercent.Load() << 20}, nil
}

func TestNearlyFullDiskRefusesOnlyWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, network := &smallDisk{FS: vfs.NewMem()}, transport.NewMemory(1).Listen(netip.MustParseAddrPort("127.0.0.1:7042"))
		disk.freePercent.Store(50)
		opened, err := cluster.Open(t.Context(), cluster.Config{Dir: "/data", FS: disk, Network: network})
		check(t, err)
		defer func() { check(t, opened.Abort()) }()
		node, table := &clustertest.Node{Cluster: opened}, createEvents(t, opened, schema.Replication{Factor: 1})
		check(t, table.put(node, 1, consistency.One))

		disk.freePercent.Store(4)
		time.Sleep(2 * time.Second)
		expectCode(t, table.put(node, 2, consistency.One), cqlerr.Overloaded)
		table.expectRows(t, node, everything, consistency.Quorum, 1)
		check(t, node.Coordinator.Truncate(t.Context(), table.Table))

		disk.freePercent.Store(6)
		time.Sleep(2 * time.Second)
		check(t, table.put(node, 3, consistency.One))
	})
}

func TestNodeOutlivesAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var full atomic.Bool
		node := clustertest.New(t, 0).Prepare("", "")
		node.Inject = errorfs.InjectorFunc(func(op errorfs.Op) error {
			if full.Load() && (op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpFileWriteAt) {
				return syscall.ENOSPC
			}
			return nil
		})
		node.Start()
		table := createEvents(t, node.Cluster, schema.Replication{Factor: 1})
		check(t, table.put(node, 1, consistency.One))

		full.Store(true)
		expectCode(t, table.put(node, 2, consistency.One), cqlerr.WriteTimeout)
		table.expectRows(t, node, everything, consistency.Quorum, 1)

		full.Store(false)
		check(t, table.put(node, 2, consistency.One))
		node.Crash()
		node.Start()
		table.expectRows(t, node, everything, consistency.Quorum, 2)
	})
}
