package auth

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/schema"
)

const (
	recordKind = meta.Kind("auth")
	recordName = "roles"

	// Administrator is the superuser that a cluster starts with.
	Administrator = "admin"
)

// Metadata is the part of the cluster that keeps the roles.
type Metadata interface {
	Snapshot() *meta.Snapshot
	UpdateRecord(ctx context.Context, kind meta.Kind, name string, change func(old []byte) ([]byte, error)) error
}

// Config is what a Service works with.
type Config struct {
	Metadata Metadata
	// Schema returns the current schema, with the system keyspaces.
	Schema func() *schema.Schema
	// LDAP, if set, checks the users that have no role of their own.
	LDAP *LDAP
	// Audit receives logins, refusals and changes.
	Audit *slog.Logger
}

// Service answers for the roles on one node. It may be shared between goroutines.
type Service struct {
	config  Config
	latest  atomic.Pointer[view]
	shares  shares
	hashing chan struct{}
	// decoy makes the salts of unknown users look as real as those of known ones.
	decoy *Password
}

// view is one version of the directory, with the rights that have been worked out from it.
type view struct {
	record    *meta.Record
	directory *Directory
	err       error
	rights    sync.Map // role name to *Holder
}

// New returns a Service.
func New(config Config) *Service {
	return &Service{config: config, shares: newShares(), hashing: make(chan struct{}, maxHashing), decoy: decoyPassword()}
}

func (s *Service) current() *view {
	snapshot := s.config.Metadata.Snapshot()
	record := snapshot.Records(recordKind)[recordName]
	if latest := s.latest.Load(); latest != nil && latest.record == record {
		return latest
	}
	fresh := &view{record: record}
	if fresh.directory, fresh.err = decodeDirectory(snapshot.Record(recordKind, recordName)); fresh.err != nil {
		fresh.directory = &Directory{} // nobody may do anything
	}
	s.latest.Store(fresh)
	return fresh
}

// Directory returns the current roles, which the caller must not change.
func (s *Service) Directory() (*Directory, error) {
	current := s.current()
	return current.directory, current.err
}

// Holder is a role's rights as they apply to the current schema.
type Holder struct {
	*Rights
	// Allowed is Check for a question that is no attempt, and so leaves no trace in the audit log.
	Allowed func(schema.Access) bool
}

// Rights returns what a role may do now.
func (s *Service) Rights(role string) *Holder {
	current := s.current()
	rights, known := current.rights.Load(role)
	if !known {
		granted := current.directory.Rights(role)
		rights = &Holder{granted, func(need schema.Access) bool { return s.permits(granted, need) }}
		current.rights.Store(role, rights)
	}
	return rights.(*Holder)
}

// Update changes the roles atomically. change gets its own copy, and may be called more than once.
func (s *Service) Update(ctx context.Context, change func(*Directory) error) error {
	return s.config.Metadata.UpdateRecord(ctx, recordKind, recordName, func(old []byte) ([]byte, error) {
		directory, err := decodeDirectory(old)
		if err != nil {
			return nil, err
		}
		if err := change(directory); err != nil {
			return nil, err
		}
		return json.Marshal(directory)
	})
}

// Bootstrap creates the administrator if there is no role yet. It calls password only then.
func (s *Service) Bootstrap(ctx context.Context, password func() (string, error)) error {
	if directory, err := s.Directory(); err != nil || len(directory.Roles) > 0 {
		return err
	}
	return s.Update(ctx, func(directory *Directory) error {
		if len(directory.Roles) > 0 {
			return nil
		}
		plain, err := password()
		if err != nil {
			return err
		}
		hashed, err := NewPassword(plain)
		if err != nil {
			return err
		}
		return directory.Add(Administrator, &Role{Superuser: true, Login: true, Password: hashed})
	})
}

// Check is the one test of permissions on data, for every port.
func (s *Service) Check(role string, needs ...schema.Access) error {
	rights := s.Rights(role)
	for _, need := range needs {
		if !rights.Allowed(need) {
			return s.Refused(role, rights.Refusal(need.Permission, dataName(need.Keyspace, need.Table)))
		}
	}
	return nil
}

func (s *Service) permits(rights *Rights, need schema.Access) bool {
	if rights.Superuser || need.Permission == schema.Select && isPublic(need) {
		return true
	}
	current := s.config.Schema()
	if view := current.Table(need.Keyspace, need.Table); view != nil && view.View != nil {
		if base := current.BaseOf(view); s.permits(rights, schema.Access{Permission: need.Permission, Keyspace: base.Keyspace, Table: base.Name}) {
			return true
		}
	}
	resource, _ := OnData(current, need.Keyspace, need.Table)
	if resource.Kind == OneKeyspace && need.Permission == schema.Create {
		resource.Kind = AllTables // to create in a keyspace is to create a table
	}
	return rights.Has(need.Permission, resource)
}

var publicSystemTables = []string{"local", "peers", "peers_v2", "size_estimates", "table_estimates"}

// isPublic is true of the tables that drivers must read to connect. Traces hold no statement text when roles are on.
func isPublic(need schema.Access) bool {
	switch need.Keyspace {
	case "system_schema", "system_virtual_schema", "system_traces":
		return true
	case "system":
		return slices.Contains(publicSystemTables, need.Table)
	}
	return false
}

// Refused records err in the audit log if it is a refusal for lack of permission, and returns it.
func (s *Service) Refused(role string, err error) error {
	if cqlerr.Is(err, cqlerr.Unauthorized) {
		s.config.Audit.Warn("refused", "role", role, "reason", err)
	}
	return err
}

// Changed records a change to the schema or the roles. what must hold no secret.
func (s *Service) Changed(role, what string) {
	s.config.Audit.Info("changed", "role", role, "what", what)
}

// Adopt gives a role every permission on a keyspace or table that it has just created, as Cassandra does.
func (s *Service) Adopt(ctx context.Context, role, keyspace, table string) error {
	current := s.config.Schema()
	resource, exists := OnData(current, keyspace, table)
	// A view shows its base table's rows, which the role may have no right to read.
	if !exists || s.Rights(role).Superuser || table != "" && current.Table(keyspace, table).View != nil {
		return nil
	}
	return s.Update(ctx, func(directory *Directory) error {
		if creator := directory.Roles[role]; creator != nil {
			creator.Grants = slices.DeleteFunc(creator.Grants, func(g Grant) bool { return g.On.Name(s.config.Schema()) == "" })
			creator.Give(resource, resource.Permissions()...)
		}
		return nil
	})
}
