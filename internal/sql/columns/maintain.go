package columns

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

const (
	maintenanceInterval = time.Second
	// A copy that no one is querying is refreshed when its backlog is this large or this old, so that the next query has little to do.
	backlogBytes = 1 << 20
	backlogAge   = 10 * time.Second
	// One that was queried within inUseTime is kept closer, for up to one part in restFactor of the time.
	inUseTime     = time.Minute
	inUseInterval = 100 * time.Millisecond
	restFactor    = 4
	// rowsWorthReloading is the size of a copy for which reload is.
	rowsWorthReloading = 1_000_000
	// retryDelay follows a failure.
	retryDelay = 5 * time.Second
)

// maintain builds, refreshes and drops copies in the background, one step of each in turn.
func (m *Manager) maintain() {
	for {
		delay, wake := maintenanceInterval, m.wake
		m.reload(false)
		if more, err := m.maintainAll(); err != nil && m.ctx.Err() == nil {
			m.config.Logger.Warn("a column copy is behind; queries read rows meanwhile", "error", err)
			delay, wake = retryDelay, nil
		} else if more {
			delay = 0
		} else if slices.ContainsFunc(m.all(), (*tableCopy).isInUse) {
			delay = inUseInterval
		}
		select {
		case <-m.ctx.Done():
			return
		case <-wake:
		case <-time.After(delay):
		}
	}
}

func tablesByID(current *schema.Schema) map[schema.TableID]*schema.Table {
	tables := map[schema.TableID]*schema.Table{}
	for _, keyspace := range current.Keyspaces {
		for _, table := range keyspace.Tables {
			tables[table.ID] = table
		}
	}
	return tables
}

func (m *Manager) maintainAll() (more bool, failure error) {
	// The copies are listed first: the schema then knows the table of each.
	copies := m.all()
	snapshot := m.config.Cluster.Snapshot()
	if len(copies)+len(snapshot.Records(policyKind)) == 0 {
		return false, m.sweep()
	}
	tables := tablesByID(snapshot.Schema)
	for id, table := range tables {
		if policyOf(snapshot, id) == Always && m.find(id) == nil && len(m.replicas.held(table.KeyspaceID)) > 0 {
			copies = append(copies, m.add(id))
		}
	}
	for _, c := range copies {
		var err error
		if table := tables[c.id]; table == nil || m.Policy(table) == Never {
			err = m.drop(m.ctx, c.id)
		} else if c.isDue(table) {
			var unfinished bool
			unfinished, err = c.advance(m.ctx, table)
			more = more || unfinished
		}
		if !errors.Is(err, errDropped) {
			failure = errors.Join(failure, err)
		}
	}
	return more, errors.Join(failure, m.sweep(), m.forgetDroppedTables(snapshot, tables))
}

func (c *tableCopy) isComplete(table *schema.Table) bool {
	l := c.layout.Load()
	return l.fits(table) && slices.Equal(l.Covered, c.replicas.held(table.KeyspaceID))
}

func (c *tableCopy) isDue(table *schema.Table) bool {
	backlog := c.journal.Backlog(c.id)
	size := backlog.End - backlog.Start
	rested := c.rested.Load()
	return !c.isComplete(table) || size >= backlogBytes ||
		size > 0 && (time.Since(backlog.Since) >= backlogAge || c.isInUse() && rested != nil && time.Now().After(*rested))
}

func (c *tableCopy) isInUse() bool {
	queried := c.queried.Load()
	return queried != nil && time.Since(*queried) < inUseTime
}

// reload has the worker start again, as soon as it is idle after a build. DuckDB 2.0 filters on runs and dictionaries, rather than row
// by row, only in columns that it has read from its file. The memory that the build took comes back too.
func (m *Manager) reload(built bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.reloadDue = (m.reloadDue || built) && !m.config.Worker.Dismiss()
}

func (m *Manager) askForSweep() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.swept = false
}

// sweep drops the DuckDB tables that no copy owns. It leaves that for later rather than start the worker.
func (m *Manager) sweep() (err error) {
	m.mutex.Lock()
	due := !m.swept && m.config.Worker.ProcessID() != 0
	m.swept = m.swept || due
	m.mutex.Unlock()
	if !due {
		return nil
	}
	// A table is created after its layout is set, so one that is listed here and has no layout below will never have one.
	names, err := m.query("SELECT table_name FROM duckdb_tables()")
	for _, name := range names {
		if !slices.ContainsFunc(m.all(), func(c *tableCopy) bool { l := c.layout.Load(); return l != nil && l.Name == string(name[0]) }) {
			err = errors.Join(err, m.update("DROP TABLE IF EXISTS "+string(name[0])))
		}
	}
	if err != nil {
		m.askForSweep()
	}
	return err
}

// Status describes a copy.
type Status struct {
	Table  *schema.Table
	Policy Policy
	// Complete says that the copy covers all that the node holds.
	Complete    bool
	Rows, Bytes int64
	// PendingChanges have not been applied yet; the first of them is at most Lag old. A query applies them before it reads.
	PendingChanges int64
	Lag            time.Duration
	// Failure is why the last step failed, or nil.
	Failure error
}

// Statuses describes the node's copies. Sizes are 0 if the worker cannot tell them.
func (m *Manager) Statuses(ctx context.Context) (statuses []Status) {
	tables := tablesByID(m.config.Cluster.Schema())
	for _, c := range m.all() {
		table, backlog := tables[c.id], m.journal.Backlog(c.id)
		if table == nil {
			continue
		}
		status := Status{Table: table, Policy: m.Policy(table), Complete: c.isComplete(table)}
		if keys, spans, _ := backlog.Changes(int(backlog.End - backlog.Start)); len(keys)+len(spans) > 0 {
			status.PendingChanges, status.Lag = int64(len(keys)+len(spans)), time.Since(backlog.Since)
		}
		if failure := c.failure.Load(); failure != nil {
			status.Failure = *failure
		}
		if l := c.layout.Load(); l != nil {
			if sizes, err := m.config.Worker.Query(ctx, fmt.Sprintf(sizeQuery, l.Name)); err == nil {
				status.Rows, status.Bytes = cqltype.DecodeInt(sizes[0][0]), cqltype.DecodeInt(sizes[0][1])
			}
		}
		statuses = append(statuses, status)
	}
	return statuses
}

const sizeQuery = `SELECT
	(SELECT count(*) FROM %[1]s),
	(SELECT count(DISTINCT block_id) FROM pragma_storage_info('%[1]s') WHERE persistent) * current_setting('default_block_size')::BIGINT`
