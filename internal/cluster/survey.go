package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mantodb/manto/internal/balancer"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

const (
	// surveyInterval is how often the metadata leader asks the nodes for their sizes.
	surveyInterval = 2 * time.Second
	surveyTimeout  = 2 * time.Second
	// remeasureInterval is how long the size of a replica that applies nothing is trusted. Compaction still changes it.
	remeasureInterval = 30 * time.Second
)

// reportService says what a node holds.
var reportService = service[struct{}, report]("cluster.report")

type report struct {
	Sizes         map[topology.TabletID]balancer.Size `json:"sizes"`
	Leads         []topology.TabletID                 `json:"leads"`
	PendingWrites int                                 `json:"pending_writes"`
	// SetAside counts the pending writes that wait for the operator instead.
	SetAside int `json:"set_aside"`
	// Leaving is set if the node knew that it is leaving when it counted its pending writes.
	Leaving bool `json:"leaving"`
}

// surveyor reports on this node, and on the metadata leader gathers the reports of all.
type surveyor struct {
	meta      *meta.Service
	metaGroup *multiraft.Group
	replicas  *replica.Manager
	transport *transport.Transport
	liveness  *liveness
	latest    atomic.Pointer[map[topology.NodeID]report]

	mu       sync.Mutex
	measured map[topology.TabletID]measurement
}

type measurement struct {
	size    balancer.Size
	applied uint64
	at      time.Time
}

func newSurveyor(
	metadata *meta.Service, group *multiraft.Group, replicas *replica.Manager, t *transport.Transport, l *liveness,
) *surveyor {
	s := &surveyor{meta: metadata, metaGroup: group, replicas: replicas, transport: t, liveness: l}
	s.latest.Store(new(map[topology.NodeID]report))
	reportService.handle(t, s.report)
	return s
}

func (s *surveyor) report(context.Context, struct{}) (report, error) {
	self := s.meta.Snapshot().Topology.Nodes[s.transport.Self()]
	r := report{Sizes: map[topology.TabletID]balancer.Size{}, Leaving: self != nil && self.State == topology.Leaving}
	s.mu.Lock()
	defer s.mu.Unlock()
	measured := make(map[topology.TabletID]measurement, len(s.measured))
	for _, local := range s.replicas.All() {
		m, tablet := s.measured[local.ID()], local.Tablet()
		if applied := tablet.Applied(); applied != m.applied || time.Since(m.at) > remeasureInterval {
			m = measurement{balancer.Size{Range: local.Range(), Bytes: tablet.Size()}, applied, time.Now()}
		}
		measured[local.ID()], r.Sizes[local.ID()] = m, m.size
		if local.IsLeader() {
			r.Leads = append(r.Leads, local.ID())
		}
	}
	s.measured = measured
	// This comes last, because a write can be held for as long as there is a replica.
	r.PendingWrites, r.SetAside = s.replicas.PendingWrites(), len(s.replicas.Pending.SetAside())
	return r, nil
}

// survey returns the reports of the nodes that answer.
func (s *surveyor) survey(ctx context.Context) map[topology.NodeID]report {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	return reportService.callAll(ctx, s.transport, s.liveness.up(s.meta.Snapshot().Topology), struct{}{})
}

func (s *surveyor) run(ctx context.Context) {
	ticker := time.NewTicker(surveyInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		var reports map[topology.NodeID]report
		if s.metaGroup.IsLeader() {
			reports = s.survey(ctx)
		}
		s.latest.Store(&reports)
	}
}

// health takes each tablet's size to be that of its smallest voter, since compaction has removed most from that one.
func (s *surveyor) health() *balancer.Health {
	snapshot := s.meta.Snapshot()
	health := &balancer.Health{
		Down: s.liveness.down(snapshot), Sizes: map[topology.TabletID]balancer.Size{}, Drained: map[topology.NodeID]bool{},
	}
	reports := *s.latest.Load()
	for node, r := range reports {
		health.Drained[node] = r.Leaving && r.PendingWrites == 0 && len(r.Sizes) == 0
	}
	for id, tablet := range snapshot.Topology.Tablets {
		for _, voter := range tablet.Voters {
			size, known := reports[voter].Sizes[id], health.Sizes[id]
			if size.Range == tablet.Range && (known.Range != tablet.Range || size.Bytes < known.Bytes) {
				health.Sizes[id] = size
			}
		}
	}
	return health
}
