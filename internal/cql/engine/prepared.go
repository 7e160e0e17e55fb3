package engine

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
)

const (
	// MaxPreparedText is the length of the longest statement that can be prepared.
	MaxPreparedText = 1 << 20
	// maxPreparedBytes bounds the cache. A statement counts as planWeight plus treeFactor times its text.
	maxPreparedBytes = 64 << 20
	planWeight       = 2 << 10
	treeFactor       = 16
)

// PreparedID names a prepared statement. It depends only on the text and keyspace, so every node gives the same one.
type PreparedID [16]byte

// Prepared is a plan that clients run by its id. Its parameters and columns never change: when the schema changes them,
// clients are told to prepare again.
type Prepared struct {
	ID PreparedID
	// Reshaped is set if an earlier statement with this id had other columns, which some clients may still hold.
	Reshaped bool
	// ResultID is for the port's use: it caches a digest of the columns.
	ResultID atomic.Pointer[[]byte]

	keyspace string
	plan     atomic.Pointer[Plan]
	used     atomic.Bool
}

// Prepare plans a statement and keeps it.
func (e *Engine) Prepare(ctx context.Context, text, keyspace string) (*Prepared, *Plan, error) {
	if len(text) > MaxPreparedText {
		return nil, nil, cqlerr.Invalidf("Prepared statement of size %d bytes is larger than allowed maximum of %d bytes", len(text), MaxPreparedText)
	}
	plan, err := e.Plan(ctx, text, keyspace, false)
	if err != nil {
		return nil, nil, err
	}
	if isQualified(plan.Tree) {
		keyspace = "" // a driver that has since sent USE must get the same id again
	}
	digest := sha256.Sum256([]byte(keyspace + "\x00" + text))
	prepared := &Prepared{ID: PreparedID(digest[:]), keyspace: keyspace}
	prepared.plan.Store(plan)
	e.prepared.add(prepared)
	return prepared, plan, nil
}

// Lookup returns a prepared statement and its plan for the current schema, or an Unprepared error.
func (e *Engine) Lookup(ctx context.Context, id []byte, noWait bool) (*Prepared, *Plan, error) {
	prepared := e.prepared.get(id)
	if prepared == nil {
		return nil, nil, unprepared(id)
	}
	plan := prepared.plan.Load()
	if plan.schema == e.config.Tables.Schema() {
		return prepared, plan, nil
	}
	if noWait && plan.Tree == nil {
		return nil, nil, row.ErrWouldWait
	}
	current, err := e.Plan(ctx, plan.Text, prepared.keyspace, noWait)
	if err != nil || !sameColumns(plan.Signature.Params, current.Signature.Params) ||
		!sameColumns(plan.Signature.Columns, current.Signature.Columns) {
		return nil, nil, unprepared(id)
	}
	prepared.plan.Store(current)
	return prepared, current, nil
}

func unprepared(id []byte) error {
	err := cqlerr.New(cqlerr.Unprepared, "Prepared query with ID %x not found (either the query was not prepared on this host, "+
		"or the schema has changed, or it has been evicted from the cache)", id)
	err.StatementID = slices.Clone(id)
	return err
}

func sameColumns(a, b []statement.Column) bool {
	return slices.EqualFunc(a, b, func(a, b statement.Column) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

// isQualified reports whether a statement means the same in any keyspace.
func isQualified(tree ast.Statement) bool {
	switch tree := tree.(type) {
	case *ast.Select:
		return tree.Table.Keyspace != ""
	case *ast.Insert:
		return tree.Table.Keyspace != ""
	case *ast.Update:
		return tree.Table.Keyspace != ""
	case *ast.Delete:
		return tree.Table.Keyspace != ""
	case *ast.Batch:
		return !slices.ContainsFunc(tree.Statements, func(s ast.Statement) bool { return !isQualified(s) })
	}
	return false
}

// preparedCache evicts by second chance, so that reading it takes no lock.
type preparedCache struct {
	capacity int
	entries  sync.Map // PreparedID to *Prepared

	mu     sync.Mutex // guards queue, weight and changes to entries
	queue  []PreparedID
	weight int
}

func (c *preparedCache) get(id []byte) *Prepared {
	if len(id) != len(PreparedID{}) {
		return nil
	}
	entry, found := c.entries.Load(PreparedID(id))
	if !found {
		return nil
	}
	prepared := entry.(*Prepared)
	if !prepared.used.Load() {
		prepared.used.Store(true)
	}
	return prepared
}

func (c *preparedCache) add(prepared *Prepared) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.get(prepared.ID[:]); old != nil {
		prepared.Reshaped = old.Reshaped || !sameColumns(old.plan.Load().Signature.Columns, prepared.plan.Load().Signature.Columns)
		prepared.used.Store(true)
	} else {
		for c.weight += prepared.weight(); c.weight > c.capacity && len(c.queue) > 0; {
			c.evictOrSpareOldest()
		}
		c.queue = append(c.queue, prepared.ID)
	}
	c.entries.Store(prepared.ID, prepared)
}

func (c *preparedCache) evictOrSpareOldest() {
	entry, _ := c.entries.Load(c.queue[0])
	oldest := entry.(*Prepared)
	if c.queue = c.queue[1:]; oldest.used.Swap(false) {
		c.queue = append(c.queue, oldest.ID)
		return
	}
	c.entries.Delete(oldest.ID)
	c.weight -= oldest.weight()
}

func (p *Prepared) weight() int { return planWeight + treeFactor*len(p.plan.Load().Text) }
