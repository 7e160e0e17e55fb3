// Package statement is the contract between CQL's planners and the ports that run their plans.
//
// A planner turns a syntax tree and one version of the schema into a Statement. Statements are immutable and run
// concurrently; the engine plans again when the schema has changed.
package statement

import (
	"context"
	"time"

	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// Statement is a planned statement.
type Statement interface {
	Signature() *Signature
	// Execute runs the statement and fills in out. It keeps no reference to either argument.
	Execute(ctx context.Context, req *Request, out *Result) error
}

// Scope is what a statement is planned against.
type Scope struct {
	// Schema includes the system keyspaces.
	Schema *schema.Schema
	// Keyspace qualifies bare table names. It may be empty.
	Keyspace string
	// Strict refuses all that Cassandra refuses.
	Strict bool
}

// Column describes a bind marker or a column of a result.
type Column struct {
	Keyspace, Table, Name string
	Type                  *cqltype.Type
}

// Signature is what is known of a statement before it runs.
type Signature struct {
	Params []Column
	// PartitionKeyParams lists the markers that make up the partition key, if markers give all of it.
	PartitionKeyParams []uint16
	// Columns is nil if the statement returns no rows, or if their shape depends on the outcome.
	Columns []Column
	// Needs lists the permissions without which it must not run.
	Needs []schema.Access
}

// Request is one execution of a statement. Its slices are only valid during Execute.
type Request struct {
	// Values has one entry for each marker; nil is null. The engine has checked their number, but not their encoding.
	Values [][]byte
	// Unset is nil, or marks the values that the client left unset.
	Unset []bool

	Consistency, SerialConsistency consistency.Level
	// PageSize is the most rows wanted in this result, or 0 for all.
	PageSize    int
	PagingState []byte
	// TimestampMicros stamps writes that name no timestamp. The client or else the engine sets it.
	TimestampMicros int64
	// Now decides what has expired.
	Now time.Time
	// Role is the user who asks; it is empty when authentication is off.
	Role string
	// Allowed reports whether the role has a permission beyond the signature's needs. It is nil when authentication is off.
	Allowed func(schema.Access) bool
	// Room pays for the result, and may be nil. A statement whose result can be large tells it of each row.
	Room *budget.Grant

	// NoWait is set when the request runs on its connection's goroutine. A statement that would have to wait, or to
	// read more than a few hundred rows, then fails with row.ErrWouldWait, having changed nothing, and is run again.
	NoWait bool
}

// IsUnset reports whether the client left a marker unset.
func (r *Request) IsUnset(marker int) bool { return r.Unset != nil && r.Unset[marker] }
