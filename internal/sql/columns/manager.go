// Package columns keeps a node's column copies: DuckDB tables that mirror the rows of its own replicas.
//
// A copy knows nothing of tablets. It covers a set of tokens, and the row store's journal tells it which keys and spans have
// changed since; it reads those again. So a split is nothing to it, and a move, a snapshot or a TRUNCATE is a span that it stops
// covering and then loads. Every step may be repeated, which is all that a crash of the node or the worker asks of it.
//
// A Manager may be used concurrently.
package columns

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/panics"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/plan"
	"github.com/mantodb/manto/internal/sql/supervisor"
	"github.com/mantodb/manto/internal/storage"
)

// A small table is read in less time than DuckDB takes to commit a change.
const (
	fewRows  = 10_000
	fewBytes = 1 << 20
)

// Config configures a Manager.
type Config struct {
	Worker  *supervisor.Supervisor
	Cluster *cluster.Cluster
	Clock   func() time.Time
	Logger  *slog.Logger
}

// Manager keeps the copies of one node.
type Manager struct {
	config   Config
	journal  *storage.Journal
	replicas replicas
	ctx      context.Context
	stop     context.CancelFunc
	work     sync.WaitGroup
	wake     chan struct{}

	mutex  sync.Mutex // Guards what follows, and additions to work.
	copies map[schema.TableID]*tableCopy
	// swept says that the worker has no table that belongs to no copy.
	swept bool
	// reloadDue says that the worker has built a large copy since it started.
	reloadDue bool
}

// Open resumes the copies that the journal has notes of. It does not start the worker.
func Open(config Config) *Manager {
	m := &Manager{config: config, wake: make(chan struct{}, 1), copies: map[schema.TableID]*tableCopy{}}
	m.journal, m.replicas = config.Cluster.Store.Journal(), replicas{config.Cluster}
	m.ctx, m.stop = context.WithCancel(context.Background())
	for id, note := range m.journal.Notes() {
		m.add(id).layout.Store(decodeLayout(note))
	}
	config.Cluster.Transport.HandleCall(obeyService, m.obey)
	m.work.Go(m.maintain)
	return m
}

// Close returns when nothing is being read or written.
func (m *Manager) Close() {
	m.mutex.Lock()
	m.stop()
	m.mutex.Unlock()
	m.work.Wait()
}

func (m *Manager) find(id schema.TableID) *tableCopy {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.copies[id]
}

func (m *Manager) all() []*tableCopy {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.Collect(maps.Values(m.copies))
}

// add returns a table's copy, which may be new.
func (m *Manager) add(id schema.TableID) *tableCopy {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.copies[id] == nil {
		m.copies[id] = &tableCopy{Manager: m, id: id, turn: make(chan struct{}, 1)}
	}
	return m.copies[id]
}

func (m *Manager) wakeUp() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// take runs a step in the copy's turn. If ctx ends first, take returns, and a step that has begun goes on.
func (c *tableCopy) take(ctx context.Context, step func() error) error {
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	done := make(chan error, 1)
	c.mutex.Lock()
	if err := c.ctx.Err(); err != nil {
		<-c.turn
		done <- err
	} else {
		c.work.Go(func() {
			began := time.Now()
			err := func() (err error) {
				defer panics.Catch(&err, nil)
				return step()
			}()
			c.failure.Store(&err)
			c.rested.Store(new(began.Add(max(time.Since(began)*restFactor, inUseInterval))))
			c.verified = c.verified && err == nil
			<-c.turn
			done <- err
		})
	}
	c.mutex.Unlock()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Scanned says that a query has read all of a table's rows on this node.
func (m *Manager) Scanned(table *schema.Table) {
	if m.Policy(table) != Never && len(m.replicas.held(table.KeyspaceID)) > 0 {
		m.add(table.ID)
		m.wakeUp()
	}
}

// Has reports whether the node has a copy of a table or is making one, or users have asked for one.
func (m *Manager) Has(table *schema.Table) bool {
	return m.find(table.ID) != nil || m.Policy(table) == Always
}

// Holds reports whether the node has replicas of some tokens of a table.
func (m *Manager) Holds(table *schema.Table, tokens Ranges) bool {
	return m.replicas.held(table.KeyspaceID).covers(tokens)
}

// IsIntact reports whether a copy has lost nothing since Fresh returned it. A query asks once it has its snapshot.
func (m *Manager) IsIntact(table *schema.Table, source *plan.Copy) bool {
	if c := m.find(table.ID); c != nil {
		l := c.layout.Load()
		return l != nil && l.Name == source.Table && l.Losses == source.Losses
	}
	return false
}

// advance takes one step toward a complete and fresh copy, and reports whether more are needed.
func (c *tableCopy) advance(ctx context.Context, table *schema.Table) (bool, error) {
	var more bool
	err := c.take(ctx, func() (err error) {
		if current := c.config.Cluster.Schema().Table(table.Keyspace, table.Name); current != table {
			more = current != nil
			return nil // The table was altered or dropped meanwhile.
		}
		if err = c.prepare(table); err == nil {
			err = c.refresh(table, c.journal.Backlog(c.id).End)
		}
		if err == nil {
			err = c.uncover(table, nil)
		}
		if before := c.layout.Load(); err == nil {
			if more, err = c.load(table); !more && before != c.layout.Load() {
				_ = c.update("CHECKPOINT") // It compresses the last rows. If it cannot run now, a later one will.
				c.reload(c.rows.Load() >= rowsWorthReloading)
			}
		}
		return err
	})
	return err == nil && more, err
}

// Peek returns the copy of a table if it covers some tokens, fresh or not. Otherwise it returns nil.
func (m *Manager) Peek(table *schema.Table, tokens Ranges) *plan.Copy {
	if c := m.find(table.ID); c != nil {
		if l := c.layout.Load(); l.fits(table) && l.Covered.covers(tokens) {
			return l.source()
		}
		m.wakeUp()
	}
	return nil
}

// Fresh is Peek, after making the copy show all that the node had applied at the call. It does not wait for a copy to be built.
func (m *Manager) Fresh(ctx context.Context, table *schema.Table, tokens Ranges) *plan.Copy {
	c, end := m.find(table.ID), m.journal.Backlog(table.ID).End
	if c == nil || m.Peek(table, tokens) == nil {
		return nil
	}
	if !c.isInUse() {
		defer m.wakeUp()
	}
	c.queried.Store(new(time.Now()))
	var fresh *layout
	err := c.take(ctx, func() (err error) {
		if !c.layout.Load().fits(table) {
			return nil // The table was altered meanwhile.
		}
		if err = c.prepare(table); err == nil {
			err = c.refresh(table, end)
		}
		if err == nil && !c.layout.Load().Covered.covers(tokens) {
			_, err = c.load(table)
		}
		fresh = c.layout.Load()
		return err
	})
	if err != nil || fresh == nil || !fresh.Covered.covers(tokens) {
		m.wakeUp()
		return nil
	}
	return fresh.source()
}

// IsSlowerThanRows reports whether reading a table's rows is quicker than refreshing a copy that no one has asked for.
func (m *Manager) IsSlowerThanRows(table *schema.Table) bool {
	c, backlog := m.find(table.ID), m.journal.Backlog(table.ID)
	return c != nil && backlog.Start < backlog.End && c.rows.Load() < fewRows && m.Policy(table) != Always &&
		m.DiskBytes(table) < fewBytes
}

// drop removes a table's copy, if there is one.
func (m *Manager) drop(ctx context.Context, id schema.TableID) error {
	c := m.find(id)
	if c == nil {
		return nil
	}
	return c.take(ctx, func() (err error) {
		if !c.dropped {
			err = c.discard()
			m.mutex.Lock()
			delete(m.copies, id)
			m.mutex.Unlock()
		}
		return err
	})
}
