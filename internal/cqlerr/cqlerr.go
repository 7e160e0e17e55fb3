// Package cqlerr holds the errors that clients see, with Cassandra's codes.
//
// A message opens with the phrase that Cassandra uses for the same fault, because applications match on it;
// advice follows. Any other error that reaches a port is reported as a server error.
package cqlerr

import (
	"errors"
	"fmt"

	"github.com/mantodb/manto/internal/consistency"
)

// Code is an error code of the native protocol.
type Code uint32

// The codes in use.
const (
	Server          Code = 0x0000
	Protocol        Code = 0x000A
	BadCredentials  Code = 0x0100
	Unavailable     Code = 0x1000
	Overloaded      Code = 0x1001
	Truncate        Code = 0x1003
	WriteTimeout    Code = 0x1100
	ReadTimeout     Code = 0x1200
	FunctionFailure Code = 0x1400
	Syntax          Code = 0x2000
	Unauthorized    Code = 0x2100
	Invalid         Code = 0x2200
	Config          Code = 0x2300
	AlreadyExists   Code = 0x2400
	Unprepared      Code = 0x2500
)

// Error is a refusal or failure that is reported to the client as it stands.
type Error struct {
	Code    Code
	Message string
	// SQLState is what the Postgres port reports. If empty, it follows from Code.
	SQLState string

	// Level, Required and Available describe Unavailable and the timeouts.
	Level               consistency.Level
	Required, Available int
	// WriteType is SIMPLE, BATCH, UNLOGGED_BATCH, COUNTER or CAS, for WriteTimeout.
	WriteType string
	// Keyspace and Name identify the subject of AlreadyExists and FunctionFailure.
	Keyspace, Name string
	// ArgumentTypes belongs to FunctionFailure.
	ArgumentTypes []string
	// StatementID belongs to Unprepared.
	StatementID []byte
	// TrySQL marks a SELECT that CQL cannot express but SQL may.
	TrySQL bool
}

func (e *Error) Error() string { return e.Message }

// New returns an error with the given code.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalidf refuses a statement that parses but cannot be run.
func Invalidf(format string, args ...any) error { return New(Invalid, format, args...) }

// Syntaxf refuses a statement that does not parse.
func Syntaxf(format string, args ...any) error { return New(Syntax, format, args...) }

// Configf refuses an option of a schema statement.
func Configf(format string, args ...any) error { return New(Config, format, args...) }

// From returns the Error in err's chain, or else a server error with err's text.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return &Error{Code: Server, Message: err.Error()}
}

// Is reports whether err carries the given code.
func Is(err error, code Code) bool {
	known, ok := errors.AsType[*Error](err)
	return ok && known.Code == code
}
