package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

const (
	// reachTimeout is how long a replica is given to apply the entry at which it is to be compared.
	reachTimeout = 20 * time.Second
	// armingPause lets the replicas hear which entry that is, before the log is padded up to it.
	armingPause    = 50 * time.Millisecond
	maxComparisons = 2
)

var (
	verifyService   = service[struct{}, storage.Verification]("cluster.verify")
	checksumService = service[checksumRequest, uint64]("cluster.checksum")

	_ = transport.RegisterError("passed", tablet.ErrPassed)
)

// checksumRequest asks for the sum of a replica as of an index or, with an index of 0, for the last that is committed.
type checksumRequest struct {
	Tablet topology.TabletID `json:"tablet"`
	Index  uint64            `json:"index"`
}

// CheckReport is the outcome of Check.
type CheckReport struct {
	Files    int    `json:"files"`
	Bytes    uint64 `json:"bytes"`
	Tablets  int    `json:"tablets"`
	Replicas int    `json:"replicas"`
	// Problems has a line for each thing that is wrong or could not be checked.
	Problems []string `json:"problems"`
}

func (c *Cluster) offerChecks() {
	verifyService.handle(c.Transport, func(ctx context.Context, _ struct{}) (storage.Verification, error) {
		found, err := c.Store.Verify(ctx)
		if len(found.Damaged) > 0 {
			// The answer leaves before the node stops for its repair.
			time.AfterFunc(time.Second, func() { c.noteDamage(errors.New(found.Damaged[0])) })
		}
		return found, err
	})
	checksumService.handle(c.Transport, c.checksum)
}

func (c *Cluster) checksum(ctx context.Context, request checksumRequest) (uint64, error) {
	r := c.Replicas.Get(request.Tablet)
	if r == nil {
		return 0, errors.New("the node has no replica of it")
	}
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	if request.Index == 0 {
		err := r.Barrier(ctx)
		return r.Applied(), err
	}
	snapshot, err := r.Tablet().SnapshotAt(ctx, request.Index)
	if err != nil {
		return 0, err
	}
	defer snapshot.Close()
	return snapshot.Checksum()
}

// Check has every node verify its files, and then compares the replicas of each tablet at one log index.
func (c *Cluster) Check(ctx context.Context) (*CheckReport, error) {
	snapshot, err := c.Meta.Latest(ctx)
	if err != nil {
		return nil, err
	}
	layout, report := snapshot.Topology, &CheckReport{Problems: []string{}}
	verified := verifyService.callAll(ctx, c.Transport, slices.Collect(maps.Keys(layout.Nodes)), struct{}{})
	for _, node := range layout.SortedNodes() {
		found, answered := verified[node.ID]
		if !answered {
			found.Damaged = []string{"does not answer"}
		}
		for _, problem := range found.Damaged {
			report.Problems = append(report.Problems, fmt.Sprintf("node %s: %s", node.Address, problem))
		}
		report.Files, report.Bytes = report.Files+found.Files, report.Bytes+found.Bytes
	}
	var mu sync.Mutex
	var comparisons errgroup.Group
	comparisons.SetLimit(maxComparisons * len(layout.Nodes))
	for _, t := range layout.SortedTablets() {
		comparisons.Go(func() error {
			voters := slices.DeleteFunc(slices.Clone(t.Voters), func(node topology.NodeID) bool { return !c.IsUp(node) })
			err := c.compareReplicas(ctx, layout, t, voters)
			mu.Lock()
			defer mu.Unlock()
			if report.Tablets, report.Replicas = report.Tablets+1, report.Replicas+len(voters); err != nil {
				report.Problems = append(report.Problems, fmt.Sprintf("tablet %d: %v", t.ID, err))
			}
			return ctx.Err()
		})
	}
	return report, comparisons.Wait()
}

// compareReplicas picks an index that no replica has passed. On a busy tablet that takes a lead, and to be sure that the
// log gets there it is padded with commands that change nothing.
func (c *Cluster) compareReplicas(ctx context.Context, layout *topology.Topology, t *topology.Tablet, voters []topology.NodeID) error {
	if len(voters) == 0 {
		return errors.New("no replica is up")
	}
	for lead := uint64(0); ; lead = max(16, 4*lead) {
		index, err := checksumService.call(ctx, c.Transport, voters[0], checksumRequest{Tablet: t.ID})
		if err != nil {
			return err
		}
		sums, failures := make([]uint64, len(voters)), make([]error, len(voters))
		var calls sync.WaitGroup
		for i, node := range voters {
			calls.Go(func() {
				if sums[i], failures[i] = checksumService.call(ctx, c.Transport, node, checksumRequest{t.ID, index + lead}); failures[i] != nil {
					failures[i] = fmt.Errorf("on %s: %w", layout.Nodes[node].Address, failures[i])
				}
			})
		}
		c.pad(ctx, t, lead)
		calls.Wait()
		if err = errors.Join(failures...); errors.Is(err, tablet.ErrPassed) && lead < 1024 {
			continue
		} else if err != nil || slices.Min(sums) == slices.Max(sums) {
			return err
		}
		described := ""
		for i, node := range voters {
			described += fmt.Sprintf(" %s=%016x", layout.Nodes[node].Address, sums[i])
		}
		return fmt.Errorf("its replicas differ at entry %d:%s", index+lead, described)
	}
}

// pad leaves a failure for the replicas to report, when they do not reach their index.
func (c *Cluster) pad(ctx context.Context, t *topology.Tablet, entries uint64) {
	for i := range entries {
		if i == 0 {
			time.Sleep(armingPause)
		}
		if _, err := c.Coordinator.Execute(ctx, t.Keyspace, t.Range.Start+1, tablet.MaintenanceCommand()); err != nil {
			return
		}
	}
}

// LogSegments returns how many files this node's log takes.
func (c *Cluster) LogSegments() int { return c.host.LogSegments() }
