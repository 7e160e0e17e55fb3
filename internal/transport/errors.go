package transport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mantodb/manto/internal/cqlerr"
)

// sentinels holds, by code, the errors that keep their identity between nodes. It is filled at initialization.
var sentinels = map[string]error{"deadline": context.DeadlineExceeded}

var (
	// ErrUnreachable means that a node could not be reached or stopped answering. A request may still have arrived.
	ErrUnreachable = NewError("unreachable", "the node is unreachable")
	// ErrRefused means that the other node's Admit function turned the caller away.
	ErrRefused = NewError("refused", "refused")
)

// NewError declares a package-level error that errors.Is recognizes on other nodes too.
func NewError(code, message string) error { return RegisterError(code, errors.New(message)) }

// RegisterError does the same for an error that a lower package declares. Call it only during initialization.
func RegisterError(code string, err error) error {
	if _, taken := sentinels[code]; taken {
		panic("transport: two errors have the code " + code)
	}
	sentinels[code] = err
	return err
}

// remoteError is an error that happened on another node.
type remoteError struct {
	Message string        `json:"message"`
	Codes   []string      `json:"codes,omitempty"`
	Client  *cqlerr.Error `json:"client,omitempty"`
}

func (e *remoteError) Error() string { return e.Message }

func (e *remoteError) Unwrap() []error {
	var causes []error
	for _, code := range e.Codes {
		if cause, ok := sentinels[code]; ok {
			causes = append(causes, cause)
		}
	}
	if e.Client != nil {
		causes = append(causes, e.Client)
	}
	return causes
}

// EncodeError returns an error's text, with the declared errors and the client error in its chain.
func EncodeError(err error) []byte {
	remote := remoteError{Message: err.Error()}
	for _, code := range slices.Sorted(maps.Keys(sentinels)) {
		if errors.Is(err, sentinels[code]) {
			remote.Codes = append(remote.Codes, code)
		}
	}
	if errors.Is(err, context.Canceled) {
		// A handler is cancelled when its node stops or its stream breaks.
		remote.Codes = append(remote.Codes, "unreachable")
	}
	remote.Client, _ = errors.AsType[*cqlerr.Error](err)
	encoded, _ := json.Marshal(remote) // Strings and numbers always marshal.
	return encoded
}

// DecodeError reverses EncodeError.
func DecodeError(encoded []byte) error {
	remote := new(remoteError)
	if err := json.Unmarshal(encoded, remote); err != nil {
		return fmt.Errorf("reading another node's error: %w", err)
	}
	return remote
}
