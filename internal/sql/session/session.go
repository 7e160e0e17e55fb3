package session

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/pgsetting"
	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Limits of one session.
const (
	MaxStatements     = 10_000
	MaxStatementBytes = 64 << 20 // the text of all its named statements
	MaxPortals        = 64       // cursors included
	MaxParameters     = 65_535
	MaxTemporaryViews = 1_000
	MaxSavepoints     = 10_000
)

// A statement counts as keptOverhead and planFactor times its text. A portal also holds a page of rows, however short memory is.
const (
	keptOverhead = 1 << 10
	pageOverhead = 32 << 10
	planFactor   = 16
)

// Session is one user's state.
type Session struct {
	// ProcessID is the number by which a port has told its client of the session, if it has.
	ProcessID uint32

	service  *Service
	ctx      context.Context
	identity Identity

	// initial is what RESET returns to. unreported is set when the client may not know the current settings.
	settings, initial pgsetting.Settings
	unreported        bool
	transaction       *transaction
	temporary         map[string]*view
	// temporaryKept is what each of those has taken of Config.Kept.
	temporaryKept map[string]int64
	// epoch counts the changes in this session that can alter what a name means.
	epoch uint64

	statements     map[string]*Statement
	statementBytes int
	portals        map[string]*Portal

	mutex sync.Mutex
	// interrupt, which mutex guards, stops the work in progress. It is nil when there is none.
	interrupt context.CancelCauseFunc
}

// Text is one statement as it was written. The zero Text is the empty statement.
type Text struct {
	source string
	tokens sqltext.Tokens
}

// Split cuts a script into its statements.
func Split(script string) ([]Text, error) {
	tokens, err := sqltext.Read(script)
	var texts []Text
	for _, statement := range tokens.Statements() {
		texts = append(texts, Text{script[statement[0].Start:statement[len(statement)-1].Stop], statement})
	}
	return texts, err
}

// Statement is a prepared statement.
type Statement struct {
	// ParameterOIDs are the Postgres types of $1, $2 and so on.
	ParameterOIDs []uint32
	// Columns is nil if the statement returns no rows.
	Columns []sqltype.Column

	text Text
	// declared holds the types that the client gave; 0 leaves a type open.
	declared []uint32
	plan     *plan
	version  version
	// kept is what it has taken of Config.Kept.
	kept int64
}

// version identifies all that a plan depends on.
type version struct{ metadata, session uint64 }

func (s *Session) version() version {
	return version{s.service.config.Metadata.Snapshot().Index, s.epoch}
}

// Prepare plans a statement and keeps it under a name. The empty name is replaced each time.
func (s *Session) Prepare(name string, text Text, declared []uint32) (*Statement, error) {
	switch {
	case name == "":
		s.CloseStatement("")
	case s.statements[name] != nil:
		return nil, cqlerr.Statef("42P05", "prepared statement %q already exists", name)
	case len(s.statements) >= MaxStatements || s.statementBytes+len(text.source) > MaxStatementBytes:
		return nil, cqlerr.Statef("54000", "too many prepared statements: the limits are %d, and %d bytes of text",
			MaxStatements, MaxStatementBytes)
	}
	prepared := &Statement{text: text, declared: declared}
	if err := s.replan(prepared); err != nil {
		return nil, err
	}
	var err error
	if prepared.kept, err = s.keep(name, planFactor*len(text.source)); err != nil {
		return nil, err
	}
	prepared.Columns = prepared.plan.columns
	prepared.ParameterOIDs = make([]uint32, len(prepared.plan.parameters))
	for i, inferred := range prepared.plan.parameters {
		switch {
		case i < len(declared) && declared[i] != 0 && declared[i] != pgtype.UnknownOID:
			prepared.ParameterOIDs[i] = declared[i]
		case inferred != nil:
			prepared.ParameterOIDs[i], _ = pgvalue.OID(inferred)
		default:
			prepared.ParameterOIDs[i] = pgtype.TextOID
		}
	}
	s.statements[name] = prepared
	s.statementBytes += len(text.source)
	return prepared, nil
}

// keep pays for a statement, portal or view. The unnamed ones are free, so that a client can always run a statement.
func (s *Session) keep(name string, bytes int) (kept int64, err error) {
	if name == "" {
		return 0, nil
	}
	if kept = int64(keptOverhead + bytes); !s.service.config.Kept.Take(kept) {
		return 0, cqlerr.Statef("53200", "out of memory for the prepared statements and cursors of all sessions: "+
			"close some, or raise --memory")
	}
	return kept, nil
}

// replan brings a statement's plan up to date. A client that has been told the columns must keep getting them.
func (s *Session) replan(prepared *Statement) error {
	current := s.version()
	if prepared.plan != nil && prepared.version == current && !prepared.plan.volatile {
		return nil
	}
	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(nil)
	defer s.interruptible(cancel)()
	planned, err := s.planStatement(ctx, prepared.text, prepared.declared)
	if err != nil {
		return explained(ctx, err)
	}
	if prepared.plan != nil && !planned.volatile && !sameOnTheWire(planned.columns, prepared.Columns) {
		return cqlerr.Statef("0A000", "cached plan must not change result type")
	}
	prepared.plan, prepared.version = planned, current
	return nil
}

func sameOnTheWire(a, b []sqltype.Column) bool {
	return slices.EqualFunc(a, b, func(a, b sqltype.Column) bool {
		first, _ := pgvalue.OID(a.Type)
		second, _ := pgvalue.OID(b.Type)
		return first == second && a.Name == b.Name
	})
}

// Statement finds a prepared statement.
func (s *Session) Statement(name string) (*Statement, error) {
	if prepared := s.statements[name]; prepared != nil {
		return prepared, nil
	}
	return nil, cqlerr.Statef("26000", "prepared statement %q does not exist", name)
}

// CloseStatement forgets a prepared statement, if there is one.
func (s *Session) CloseStatement(name string) {
	if prepared := s.statements[name]; prepared != nil {
		s.statementBytes -= len(prepared.text.source)
		s.service.config.Kept.Give(prepared.kept)
		delete(s.statements, name)
	}
}

// Sync ends a series of requests. Outside a transaction block, that ends their portals.
func (s *Session) Sync() {
	if s.transaction == nil {
		s.closePortals(false)
	}
}

// Close stops what is still open.
func (s *Session) Close() {
	s.closePortals(true)
	s.closeStatements()
	s.dropTemporaries()
}

// Cancel stops the statement that is running, if any.
func (s *Session) Cancel() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.interrupt != nil {
		s.interrupt(cqlerr.Statef("57014", "canceling statement due to user request"))
	}
}

// interruptible lets Cancel and the statement timeout call cancel, until done is called.
func (s *Session) interruptible(cancel context.CancelCauseFunc) (done func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	outer := s.interrupt
	s.interrupt = cancel
	var timer *time.Timer
	if s.settings.Timeout > 0 {
		timer = time.AfterFunc(s.settings.Timeout, func() { cancel(cqlerr.Statef("57014", "canceling statement due to statement timeout")) })
	}
	return func() {
		if timer != nil {
			timer.Stop()
		}
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.interrupt = outer
	}
}

// explained replaces the error of interrupted work with the reason for the interruption.
func explained(ctx context.Context, err error) error {
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
