package delivery

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/coordinator"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
)

// pollInterval is how long changes gather in an outbox that no one waits for.
const pollInterval = 100 * time.Millisecond

// Changes is a run of changes to the rows of a view's base table, from one tablet.
type Changes struct {
	tablet.Backlog
	// Source names the tablet. The run is after From, and ends with its last entry.
	Source string
	From   uint64
}

// To returns the position at which the run ends.
func (c Changes) To() uint64 { return c.Entries[len(c.Entries)-1].Position }

// After returns the entries after a position.
func (c Changes) After(position uint64) []tablet.Entry {
	entries := c.Entries
	for len(entries) > 0 && entries[0].Position <= position {
		entries = entries[1:]
	}
	return entries
}

// Consumer keeps views up to date.
type Consumer interface {
	// Consume makes the changes take effect exactly once, though they may be offered again, in runs of any length.
	Consume(ctx context.Context, changes Changes) error
	// Rebuild gives a view its next generation, unless it has a later one already.
	Rebuild(ctx context.Context, view *schema.Table) error
	// IsDropped reports whether a keyspace has existed and no longer does.
	IsDropped(keyspace schema.KeyspaceID) bool
}

// Service sends outboxes. It is also a row.Writer that can log batches.
type Service struct {
	*coordinator.Coordinator
	Courier Courier

	replicas *replica.Manager
	consumer Consumer
	logger   *slog.Logger

	mu      sync.Mutex // guards senders
	senders map[senderKey]*sender
}

type senderKey struct {
	replica *replica.Replica
	view    schema.TableID
}

// New returns a service, which answers other nodes at once and sends by itself while Run does.
func New(routing *coordinator.Coordinator, replicas *replica.Manager, consumer Consumer, logger *slog.Logger) *Service {
	s := &Service{
		Coordinator: routing, Courier: Courier{routing}, replicas: replicas, consumer: consumer, logger: logger,
		senders: map[senderKey]*sender{},
	}
	routing.Register(flushTask, s.serveFlush)
	return s
}

// Run sends the outboxes of the tablets that this node leads, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var working sync.WaitGroup
	defer working.Wait()
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		s.forgetSenders()
		for _, local := range s.replicas.All() {
			if !local.IsLeader() {
				continue
			}
			for view, outbox := range local.Tablet().Outboxes() {
				if !hasWork(outbox, time.Now()) {
					continue
				}
				if sender := s.senderOf(local, view); sender.tending.CompareAndSwap(false, true) {
					working.Go(func() { sender.tend(ctx) })
				}
			}
		}
	}
}

func hasWork(o tablet.Outbox, now time.Time) bool {
	return o.Trimmed < o.Tail || o.Parent != nil || o.Backfilling || o.Lost || o.Dropped || o.NextExpiry <= now.Unix()
}

func (s *Service) senderOf(local *replica.Replica, view schema.TableID) *sender {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := senderKey{local, view}
	if s.senders[key] == nil {
		s.senders[key] = &sender{Service: s, local: local, view: view, turn: make(chan struct{}, 1)}
	}
	return s.senders[key]
}

func (s *Service) forgetSenders() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.senders {
		if s.replicas.Get(key.replica.ID()) != key.replica || key.view != tablet.BatchLog && key.replica.Tablet().Table(key.view) == nil {
			if !s.senders[key].tending.Load() {
				delete(s.senders, key)
			}
		}
	}
}

// Status describes the outbox of a view in one tablet.
type Status struct {
	View   *schema.Table
	Tablet tablet.ID
	// BacklogBytes is what has yet to be delivered.
	BacklogBytes uint64
	Building     bool
	// LastError is why the last attempt to deliver failed, or nil if it did not.
	LastError error
}

// Statuses describes the outboxes of views in the tablets that this node leads.
func (s *Service) Statuses() (statuses []Status) {
	for _, local := range s.replicas.All() {
		for id, outbox := range local.Tablet().Outboxes() {
			if view := local.Tablet().Table(id); view != nil && local.IsLeader() {
				status := Status{view, local.Tablet().Descriptor().ID, outbox.Tail - outbox.Head, outbox.Backfilling || outbox.Lost, nil}
				if failure := s.senderOf(local, id).failure.Load(); failure != nil {
					status.LastError = *failure
				}
				statuses = append(statuses, status)
			}
		}
	}
	return statuses
}
