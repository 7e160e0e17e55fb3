// Package session runs SQL statements for one user at a time, whatever carries them.
//
// It reads the frame of each statement and decides who runs it: the SQL engine for queries, the CQL engine for schema
// changes, writes and lookups by key, and this package for the rest. A Session holds what a Postgres connection does:
// settings, prepared statements, portals and temporary views. It belongs to one goroutine; only Cancel may be called
// from another.
//
// There are no transactions. Every write takes effect when it is acknowledged, and a rollback that would have to undo
// one fails.
package session

import (
	"cmp"
	"context"

	"github.com/mantodb/manto/internal/activity"
	"github.com/mantodb/manto/internal/auth"
	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/cql/engine"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/source"
)

// Metadata is the cluster's schema and records.
type Metadata interface {
	Snapshot() *meta.Snapshot
	UpdateSchema(ctx context.Context, change func(*schema.Schema) (*schema.Schema, error)) error
	UpdateRecord(ctx context.Context, kind meta.Kind, name string, change func(old []byte) ([]byte, error)) error
}

// Config holds what all sessions of a node share.
type Config struct {
	Metadata Metadata
	CQL      *engine.Engine
	SQL      *analytics.Engine
	// Auth is nil when authentication is off.
	Auth     *auth.Service
	Activity *activity.Tracker
	// Kept pays for what sessions keep between requests: named statements and portals. It is unlimited if nil.
	Kept *budget.Pool
}

// Service opens sessions. It is safe to share.
type Service struct {
	config  Config
	sources source.Pool
}

// NewService returns a service, which must be closed.
func NewService(config Config) *Service {
	config.Kept = cmp.Or(config.Kept, budget.Unlimited())
	return &Service{config: config}
}

// Close drops the connections to other clusters.
func (s *Service) Close() { s.sources.Close() }

// Identity says whom a session serves.
type Identity struct {
	// User is the name that the client gave. Role is what it has proved, and is empty when authentication is off.
	User, Role string
	// Database is any name. If a keyspace has it, that keyspace becomes the search path.
	Database string

	// stateless marks a session that serves one statement of the CQL port, and planning one that will not run it.
	stateless, planning bool
}

// Open starts a session, which must be closed. All its work stops when ctx ends.
func (s *Service) Open(ctx context.Context, identity Identity, settings map[string]string) (*Session, error) {
	opened := &Session{
		service: s, ctx: ctx, identity: identity,
		statements: map[string]*Statement{}, portals: map[string]*Portal{},
		temporary: map[string]*view{}, temporaryKept: map[string]int64{},
	}
	if err := opened.initSettings(settings); err != nil {
		return nil, err
	}
	return opened, nil
}
