// Package system serves the tables in which drivers and tools read about the cluster and its schema.
//
// Nothing here is stored. A table is a CQL definition and a function that makes up its rows when they are read; the
// ordinary SELECT planner then filters, projects and pages them. Other packages add their own with Register.
package system

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/ddl"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

// Cluster is the metadata as one node sees it.
type Cluster interface {
	Self() *topology.Node
	Snapshot() *meta.Snapshot
	// SchemaVersion is the version that a node is known to have.
	SchemaVersion(topology.NodeID) uuid.UUID
}

// Source emits the rows of a table, in any order. It may use the read to leave out rows that are not wanted.
type Source func(ctx context.Context, read *row.Read, emit func(Row)) error

// Tables is the system keyspaces of one node. It is safe for concurrent use.
type Tables struct {
	// Traces is shown in system_traces.
	Traces Traces

	cluster Cluster
	user    row.Reader
	started time.Time
	// link and setAside are nil until ShareTraces and ShowSetAside.
	link     Link
	setAside SetAside

	// mu guards keyspaces, sources and the storing of merged.
	mu        sync.Mutex
	keyspaces map[string]*schema.Keyspace
	sources   map[schema.TableID]Source
	merged    atomic.Pointer[mergedSchema]
}

type mergedSchema struct{ user, all *schema.Schema }

// New returns the tables that Cassandra's clients expect. user reads the user's tables.
func New(cluster Cluster, user row.Reader) *Tables {
	t := &Tables{
		cluster: cluster, user: user, started: time.Now(),
		keyspaces: map[string]*schema.Keyspace{}, sources: map[schema.TableID]Source{},
	}
	t.registerNodes()
	t.registerSchema()
	t.registerBuilds()
	t.registerEstimates()
	t.registerTraces()
	return t
}

// Register adds a table to a system keyspace: system, system_views, system_auth or system_distributed.
// The definition is a CREATE TABLE statement; Register panics if it is wrong. A nil source has no rows.
func (t *Tables) Register(definition string, source Source) {
	table, err := define(definition)
	if err != nil {
		panic(fmt.Sprintf("system table %q: %v", definition, err))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, taken := t.sources[table.ID]; taken {
		panic(fmt.Sprintf("the id of system table %s is taken", table))
	}
	keyspace := cmp.Or(t.keyspaces[table.Keyspace], &schema.Keyspace{
		ID: table.KeyspaceID, Name: table.Keyspace, DurableWrites: true, System: true, Virtual: table.Virtual,
	})
	t.keyspaces[keyspace.Name], t.sources[table.ID] = keyspace.WithTable(table.Name, table), source
	t.merged.Store(nil)
}

func define(definition string) (*schema.Table, error) {
	parsed, err := parser.Parse(definition)
	create, ok := parsed.(*ast.CreateTable)
	if !ok {
		return nil, cmp.Or(err, fmt.Errorf("%T is not CREATE TABLE", parsed))
	}
	table, err := ddl.DefineTable(create, statement.Scope{Schema: &schema.Schema{}})
	if err != nil {
		return nil, err
	}
	// Ids follow from names, so that a paging state is good on every node. Those of users count up from 1.
	idOf := func(name string) uint32 { return 1<<31 | crc32.ChecksumIEEE([]byte(name)) }
	table.ID, table.KeyspaceID = schema.TableID(idOf(table.String())), schema.KeyspaceID(idOf(table.Keyspace))
	table.UUID, table.GCGraceSeconds = uuid.NewMD5(uuid.Nil, []byte(table.String())), 0
	table.System, table.Virtual = true, table.Keyspace == "system_views" || table.Keyspace == "system_virtual_schema"
	return table, nil
}

// Schema returns the user's keyspaces together with the system's. The pointer changes only when they do.
func (t *Tables) Schema() *schema.Schema {
	if merged := t.merged.Load(); merged != nil && merged.user == t.cluster.Snapshot().Schema {
		return merged.all
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	user := t.cluster.Snapshot().Schema
	if merged := t.merged.Load(); merged != nil && merged.user == user {
		return merged.all
	}
	all := *user
	all.Keyspaces = maps.Clone(t.keyspaces)
	maps.Copy(all.Keyspaces, user.Keyspaces)
	t.merged.Store(&mergedSchema{user, &all})
	return &all
}

// Read serves a system table, and passes any other read on to the reader of the user's tables.
func (t *Tables) Read(ctx context.Context, read *row.Read, level consistency.Level, visit func(*row.Row) bool) error {
	if !read.Table.System {
		return t.user.Read(ctx, read, level, visit)
	}
	if read.NoWait {
		return row.ErrWouldWait
	}
	t.mu.Lock()
	source := t.sources[read.Table.ID]
	t.mu.Unlock()
	var rows [][][]byte
	if source != nil {
		if err := source(ctx, read, func(each Row) { rows = append(rows, each.encode(read.Table)) }); err != nil {
			return err
		}
	}
	return row.Serve(read, rows, visit)
}
