package backup

import (
	"context"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/topology"
)

const (
	// maxGap is the longest stretch between two complete rounds into which a restore follows the logs.
	// Over a longer one, tablets that split or change their schema would stop at moments too far apart.
	maxGap        = 30 * time.Second
	vacateTimeout = 30 * time.Second
	seedsPerNode  = 2
)

// Restore fills a cluster that has no keyspace from the archive at a location, as it was at a time or, if that is zero,
// at its last point. It returns when every tablet has all its replicas.
func (s *Service) Restore(ctx context.Context, location string, at time.Time) (*Summary, error) {
	a, err := openExisting(ctx, location)
	if err != nil {
		return nil, err
	}
	p, cut, err := a.choose(ctx, at)
	if err != nil {
		return nil, err
	}
	encoded, err := a.get(ctx, fmt.Sprintf(metadataFormat, p.Metadata))
	if err != nil {
		return nil, err
	}
	saved, err := meta.Decode(encoded)
	if err != nil {
		return nil, err
	}
	if err := s.vacateAll(ctx); err != nil {
		return nil, err
	}
	// From here on, stopping would leave tablets without data, so only the end of the node stops the restore.
	ctx = context.WithoutCancel(ctx)
	restored, err := s.cluster.Meta.UpdateInTurn(ctx, func(current *meta.Snapshot) (*meta.Change, error) { return transplant(current, saved) })
	if err != nil {
		return nil, err
	}
	if err := s.seedAll(ctx, restored.Topology, seedRequest{URL: location, Cut: cut, Beyond: cut > p.Time}, p.Chains); err != nil {
		return nil, fmt.Errorf("the restore has failed; drop its keyspaces before you try again: %w", err)
	}
	return &Summary{Time: time.UnixMicro(cut), Keyspaces: len(saved.Schema.Keyspaces), Tablets: len(p.Chains)}, s.awaitReplicas()
}

// choose returns the point to restore from, and the time up to which entries are replayed.
func (a *archive) choose(ctx context.Context, at time.Time) (p *point, cut int64, err error) {
	if cut = at.UnixMicro(); at.IsZero() {
		cut = math.MaxInt64
	}
	p, nextTime, err := a.pointAt(ctx, cut)
	switch {
	case err != nil:
		return nil, 0, err
	case p == nil && nextTime == 0:
		return nil, 0, cqlerr.Invalidf("No backup in %s is complete", a.url)
	case p == nil:
		return nil, 0, cqlerr.Invalidf("The earliest moment in %s is %s", a.url, time.UnixMicro(nextTime).UTC().Format(time.RFC3339Nano))
	case nextTime == 0:
		return p, p.Time, nil
	}
	var next point
	if err = a.getJSON(ctx, pointName(nextTime), &next); next.Time-next.Since > maxGap.Microseconds() {
		cut = p.Time
	}
	return p, cut, err
}

func requireEmpty(current *meta.Snapshot) error {
	for _, keyspace := range schema.ByName(current.Schema.Keyspaces) {
		return cqlerr.Invalidf("A restore needs a cluster without keyspaces, and this one has %s. Start a new cluster for it", keyspace.Name)
	}
	return nil
}

// vacateAll waits until no node has a replica of a dropped keyspace, whose tables may have had the ids of restored ones.
func (s *Service) vacateAll(ctx context.Context) error {
	current, err := s.cluster.Meta.Latest(ctx)
	if err != nil {
		return err
	}
	if err := requireEmpty(current); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, vacateTimeout)
	defer cancel()
	for _, node := range current.Topology.SortedNodes() {
		if _, err := s.vacate(ctx, node.ID, struct{}{}); err != nil {
			return cqlerr.Invalidf("A restore needs every node, and %s is not ready: %v", node.Address, err)
		}
	}
	return nil
}

func (s *Service) vacateHere(ctx context.Context, _ struct{}) (struct{}, error) {
	for changed := s.cluster.Replicas.Changed(); len(s.cluster.Replicas.All()) > 0; changed = s.cluster.Replicas.Changed() {
		select {
		case <-changed:
		case <-ctx.Done():
			return struct{}{}, ctx.Err()
		}
	}
	s.cluster.Replicas.AwaitDeletions()
	return struct{}{}, nil
}

// transplant returns the change that brings in a saved schema, its records and its tablets. Each tablet starts on one node,
// where the ring puts it; the balancer adds the other replicas.
func transplant(current, saved *meta.Snapshot) (*meta.Change, error) {
	if err := requireEmpty(current); err != nil {
		return nil, err
	}
	change := &meta.Change{Schema: meta.DiffSchema(current.Schema, saved.Schema), Records: current.CopyRecords(saved)}
	change.Schema.LastID = max(current.Schema.LastID, saved.Schema.LastID)
	for _, keyspace := range schema.ByName(saved.Schema.Keyspaces) {
		placed := topology.Tablets(balancer.FirstTablets(current.Topology, keyspace))
		for i, old := range saved.Topology.Keyspaces[keyspace.ID] {
			nodes := placed.Find(old.Range.End).Voters
			change.Tablets = append(change.Tablets, &topology.Tablet{
				Keyspace: keyspace.ID, Range: old.Range, Members: topology.Members{Voters: []topology.NodeID{nodes[i%len(nodes)]}},
			})
		}
	}
	return change, nil
}

func (s *Service) seedAll(ctx context.Context, layout *topology.Topology, request seedRequest, chains []*chain) error {
	request.Renamed = map[tablet.ID]tablet.ID{}
	byNode := map[topology.NodeID][]*chain{}
	for _, c := range chains {
		if len(layout.Keyspaces[c.Keyspace]) == 0 {
			return fmt.Errorf("keyspace %d has been dropped", c.Keyspace)
		}
		t := layout.Keyspaces[c.Keyspace].Find(c.Range.End)
		request.Renamed[c.ID], byNode[t.Voters[0]] = tablet.ID(t.ID), append(byNode[t.Voters[0]], c)
	}
	nodes, ctx := errgroup.WithContext(ctx)
	for node, chains := range byNode {
		nodes.Go(func() error {
			seeds, ctx := errgroup.WithContext(ctx)
			seeds.SetLimit(seedsPerNode)
			for _, c := range chains {
				request := request
				request.Chain = *c
				seeds.Go(func() error {
					_, err := s.seed(ctx, node, request)
					return err
				})
			}
			return seeds.Wait()
		})
	}
	return nodes.Wait()
}

func (s *Service) awaitReplicas() error {
	for changed := s.cluster.Changed(); balancer.BacklogOf(s.cluster.Snapshot()).Tablets > 0; changed = s.cluster.Changed() {
		select {
		case <-changed:
		case <-s.cluster.Done():
			return cqlerr.Invalidf("The node is stopping. The data is restored, and its replicas are completed after the restart")
		}
	}
	return nil
}
