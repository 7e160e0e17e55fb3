// Package kafka moves messages from topics into views, and rows from views and INSERTs into topics, exactly once.
//
// Coming in, each partition is a source of deliveries: the tablets store its offset with the rows. So nothing here
// needs to be fenced or handed over. Any node may read any partition from its last checkpoint at any time, and two that
// overlap only waste effort. Going out, a source's position is committed in the transaction that holds its messages.
//
// In this package a partition is always Kafka's.
package kafka

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/view"
	"github.com/mantodb/manto/internal/view/sqlview"
)

// reviewInterval is how often the pipelines are compared with the schema, besides at each change to it.
const reviewInterval = 5 * time.Second

// Config is what a Service works with.
type Config struct {
	Cluster  *cluster.Cluster
	Views    *view.Service
	Compiler *sqlview.Compiler
	Logger   *slog.Logger
}

// Service runs a node's share of all pipelines. It may be shared between goroutines.
type Service struct {
	config    Config
	producers producers

	mu        sync.Mutex // guards pipelines
	pipelines map[schema.TableID]*pipeline
}

// New returns a service, which consumes while Run does.
func New(config Config) *Service {
	s := &Service{config: config, pipelines: map[schema.TableID]*pipeline{}, producers: producers{byID: map[string]*producer{}}}
	config.Cluster.Transport.HandleCall(statusCall, s.serveStatus)
	return s
}

// Run keeps one pipeline going for each view that reads a Kafka table, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer s.producers.closeIdle(0)
	defer running.Wait()
	ticker := time.NewTicker(reviewInterval)
	defer ticker.Stop()
	for reviewed := (*schema.Schema)(nil); ctx.Err() == nil; {
		changed, current := s.config.Cluster.Changed(), s.config.Cluster.Schema()
		if current != reviewed {
			s.review(ctx, current, &running)
			reviewed = current
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-ticker.C:
			s.producers.closeIdle(producerIdleTime)
			s.forgetDropped(ctx)
		}
	}
}

func (s *Service) review(ctx context.Context, current *schema.Schema, running *sync.WaitGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.pipelines, func(_ schema.TableID, p *pipeline) bool {
		dropped := current.Resolve(p.view.Ref()) == nil
		if dropped {
			p.stop()
		}
		return dropped
	})
	for _, queue := range queuesOf(current) {
		for _, reader := range current.Keyspaces[queue.Keyspace].ViewsOf(queue.ID) {
			if s.pipelines[reader.ID] == nil {
				p := &pipeline{Service: s, queue: queue, view: reader}
				lifetime, stop := context.WithCancel(ctx)
				p.stop, s.pipelines[reader.ID] = stop, p
				running.Go(func() { p.run(lifetime) })
			}
		}
	}
}

// queuesOf returns the Kafka tables.
func queuesOf(current *schema.Schema) (queues []*schema.Table) {
	for _, keyspace := range current.Keyspaces {
		for _, table := range keyspace.Tables {
			if table.HasEngine(schema.Kafka) {
				queues = append(queues, table)
			}
		}
	}
	return queues
}

func (s *Service) allPipelines() []*pipeline {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.pipelines))
}

// isMine deals a table's partitions out to the nodes that this one sees up.
func (s *Service) isMine(queue *schema.Table, place int) bool {
	members := s.config.Cluster
	var up []topology.NodeID
	for _, node := range members.Snapshot().Topology.SortedNodes() {
		if members.IsUp(node.ID) && node.State != topology.Leaving {
			up = append(up, node.ID)
		}
	}
	return len(up) > 0 && up[(int(queue.ID)+place)%len(up)] == members.Self().ID
}
