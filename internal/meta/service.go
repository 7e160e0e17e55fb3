package meta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
)

const (
	// UpdateTimeout is how long a change waits for a majority of the metadata group.
	UpdateTimeout = 10 * time.Second
	// MaxChangeBytes bounds one entry of the log, and so a table's definition or a record.
	MaxChangeBytes = 8 << 20
	// attemptTimeout is when a proposal that may have been lost is made again.
	attemptTimeout = 2 * time.Second
	retryPause     = 20 * time.Millisecond
)

// Log is the metadata's Raft group, as seen from any member.
type Log interface {
	// Propose returns the machine's result once this node has applied the command.
	Propose(ctx context.Context, command []byte) ([]byte, error)
	// Barrier returns once this node has applied all that was committed when it was called.
	Barrier(ctx context.Context) error
}

// Service reads and changes the metadata. It may be shared between goroutines.
type Service struct {
	*Machine
	log Log
	// turn is held by UpdateInTurn.
	turn chan struct{}
}

// NewService returns the service for a machine that follows the given log.
func NewService(machine *Machine, log Log) *Service {
	return &Service{Machine: machine, log: log, turn: make(chan struct{}, 1)}
}

// Latest returns a snapshot that has every change that was finished, on any node, before the call.
func (s *Service) Latest(ctx context.Context) (*Snapshot, error) {
	if err := persist(ctx, s.log.Barrier); err != nil {
		return nil, unavailable(cqlerr.Unavailable, "", err)
	}
	return s.Snapshot(), nil
}

// Update commits the change that compute returns for the latest metadata, and calls it again whenever another change
// gets in first. A nil change is no change. The snapshot returned has the change, and perhaps later ones.
func (s *Service) Update(ctx context.Context, compute func(*Snapshot) (*Change, error)) (*Snapshot, error) {
	for {
		snapshot, err := s.Latest(ctx)
		if err != nil {
			return nil, err
		}
		change, err := compute(snapshot)
		if change == nil || err != nil {
			return snapshot, err
		}
		if err := s.Commit(ctx, snapshot, change); !errors.Is(err, ErrConflict) {
			return s.Snapshot(), err
		}
	}
}

// UpdateInTurn is Update for changes that are likely to conflict with each other: on this node they run one at a time.
func (s *Service) UpdateInTurn(ctx context.Context, compute func(*Snapshot) (*Change, error)) (*Snapshot, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		return s.Update(ctx, compute)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// UpdateRecord sets a record to what compute makes of its value. For both, nil stands for no record.
func (s *Service) UpdateRecord(
	ctx context.Context, kind Kind, name string, compute func(old []byte) ([]byte, error),
) (*Snapshot, error) {
	return s.UpdateInTurn(ctx, func(snapshot *Snapshot) (*Change, error) {
		old := snapshot.Record(kind, name)
		value, err := compute(old)
		if err != nil || bytes.Equal(old, value) && (old == nil) == (value == nil) {
			return nil, err
		}
		return &Change{Records: []RecordChange{snapshot.SetRecord(kind, name, value)}}, nil
	})
}

// Commit proposes a change that was computed from base, and returns ErrConflict if it did not apply.
func (s *Service) Commit(ctx context.Context, base *Snapshot, change *Change) error {
	change.ID, change.Base = rand.Uint64(), base.Index
	command, err := encode(change)
	if err != nil {
		return err
	}
	if len(command) > MaxChangeBytes {
		return cqlerr.Invalidf("The change takes %d bytes of metadata, and the limit is %d", len(command), MaxChangeBytes)
	}
	var result []byte
	// Proposing twice is safe: the second copy is either recognized by its id or conflicts with the first.
	if err := persist(ctx, func(ctx context.Context) (err error) {
		result, err = s.log.Propose(ctx, command)
		return err
	}); err != nil {
		return unavailable(cqlerr.WriteTimeout, " The change may still take effect.", err)
	}
	if len(result) > 0 {
		return ErrConflict
	}
	return nil
}

// persist repeats an operation until it succeeds, for at most UpdateTimeout.
func persist(ctx context.Context, operation func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, UpdateTimeout)
	defer cancel()
	for {
		attempt, cancelAttempt := context.WithTimeout(ctx, attemptTimeout)
		err := operation(attempt)
		cancelAttempt()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(retryPause):
		}
	}
}

func unavailable(code cqlerr.Code, outcome string, cause error) error {
	return &cqlerr.Error{
		Code: code, Level: consistency.Quorum, Required: 1, WriteType: "SIMPLE",
		Message: fmt.Sprintf("Cannot reach a majority of the nodes that keep the cluster's metadata (%v).%s See `manto status`.",
			cause, outcome),
	}
}
