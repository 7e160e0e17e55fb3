//go:build suite

package cluster

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/proctest"
)

var rows = flag.Int64("rows", 200_000, "rows with which the cluster grows and shrinks")

func TestGrowingAndShrinkingUnderLoad(t *testing.T) {
	f := newFleet(t, local(1))
	session := f.connect(gocql.Quorum)
	execute(t, session, simpleKeyspace("k", 3), itemsTable)
	fill(t, session, 0, *rows)

	load := startTraffic(t, session, *rows, check)
	for _, step := range []func(){
		func() { f.grow(local(2)...) },
		func() { f.grow(local(2)...) },
		func() { f.decommission(f.nodes[0]) },
	} {
		began := time.Now()
		step()
		t.Logf("at rest with %d nodes and %d tablets after %v",
			len(f.nodes), f.settle().Tablets, time.Since(began).Round(time.Millisecond))
		f.awaitDriver(session)
		load.flow(f)
	}
	requireItems(t, session, load.finish(t))

	f.await("every node is within 15% of the mean size", func() error {
		if spread := spreadOf(f.settle()); spread > 0.15 {
			return fmt.Errorf("one is %.0f%% off:\n%s", 100*spread, f.nodes[0].Manto("status"))
		}
		return nil
	})
	t.Logf("within %.1f%% of the mean:\n%s", 100*spreadOf(f.settle()), f.nodes[0].Manto("status"))
	f.await("no stale copy is left on disk", func() error {
		for _, node := range f.settle().Nodes {
			if used := rowBytes(t, f.byAddress(node.Address)); float64(used) > 1.25*float64(node.LoadBytes)+1<<20 {
				return fmt.Errorf("%s holds %d bytes in files of %d", node.Address, node.LoadBytes, used)
			}
		}
		return nil
	})
}

// rowBytes returns the size of the files of a node's row store.
func rowBytes(t *testing.T, node *proctest.Node) (bytes int64) {
	files, err := os.ReadDir(filepath.Join(node.Dir, "rows"))
	must(t, err)
	for _, file := range files {
		if info, err := file.Info(); err == nil { // Compaction may just have deleted it.
			bytes += info.Size()
		}
	}
	return bytes
}

func spreadOf(status cluster.Status) (spread float64) {
	var mean float64
	for _, node := range status.Nodes {
		mean += float64(node.LoadBytes) / float64(len(status.Nodes))
	}
	for _, node := range status.Nodes {
		spread = max(spread, math.Abs(float64(node.LoadBytes)/max(mean, 1)-1))
	}
	return spread
}

func TestARollingRestartFailsNoRequest(t *testing.T) {
	f := newFleet(t, local(3))
	session := f.connect(gocql.Quorum)
	execute(t, session, simpleKeyspace("k", 3), itemsTable)
	load := startTraffic(t, session, 0, check)
	for _, node := range f.nodes {
		load.flow(f)
		node.Stop()
		load.flow(f)
		node.Restart()
		f.settle()
		time.Sleep(time.Second) // The driver reconnects.
	}
	requireItems(t, session, load.finish(t))
}
