package ipc

import (
	"encoding/json"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// WorkerVariable, in the environment of a process, makes it a worker. It holds the Settings as JSON.
const WorkerVariable = "MANTO_SQL_WORKER"

// LinkDescriptor is where a worker finds its end of the Link.
const LinkDescriptor = 3

// Settings configure a worker.
type Settings struct {
	// Dir holds the column copies, and what queries spill.
	Dir         string
	MemoryBytes int64
}

// The functions that the worker adds for the node's own use.
const (
	// ScanFunction is the table function by which a statement reads its n-th Input: manto_scan(n).
	ScanFunction = "manto_scan"
	// ToUTCFunction and FromUTCFunction cast between TIMESTAMPTZ and TIMESTAMP in UTC, without the cost of a calendar.
	ToUTCFunction   = "manto_to_utc"
	FromUTCFunction = "manto_from_utc"
)

// Operation is what a Request asks for.
type Operation string

// The operations.
const (
	// Ping only replies.
	Ping Operation = "ping"
	// Parse replies with the Tree of SQL.
	Parse Operation = "parse"
	// Format replies with the SQL of Tree.
	Format Operation = "format"
	// Describe replies with the Params and Columns of Tree.
	Describe Operation = "describe"
	// Select replies with the Columns of Tree, or else of SQL, once it has a snapshot of the column copies. Rows follow.
	Select Operation = "select"
	// Update runs the statements of SQL, which the node wrote itself. It replies when what they commit is durable.
	Update Operation = "update"
)

// Request opens a connection from the node.
type Request struct {
	ID        uint64
	Operation Operation
	SQL       string          `json:",omitempty"`
	Tree      json.RawMessage `json:",omitempty"`
	TimeZone  string          `json:",omitempty"`
	// CopyRows estimates the rows of the largest column copy that the statement reads.
	CopyRows int64   `json:",omitempty"`
	Inputs   []Input `json:",omitempty"`
}

// Key is the same for requests that DuckDB would describe alike.
func (r Request) Key() string {
	key := append([]byte(r.TimeZone+"\x00"), r.Tree...)
	for _, input := range r.Inputs {
		columns, _ := json.Marshal(input.Columns) // They have no value that JSON cannot hold.
		key = append(key, columns...)
	}
	return string(key)
}

// Input describes rows that the node supplies on demand.
type Input struct {
	Columns []InputColumn
	// EstimatedRows guides the order of joins. 0 is unknown.
	EstimatedRows uint64
}

// InputColumn is a column of an Input. The node sees to it that the shape holds every value.
type InputColumn struct {
	sqltype.Column
	Shape sqltype.Shape
}

// Reply answers a Request.
type Reply struct {
	SQL  string          `json:",omitempty"`
	Tree json.RawMessage `json:",omitempty"`
	// Params has the type of each marker that DuckDB could infer, by the marker's name.
	Params map[string]*cqltype.Type `json:",omitempty"`
	// Columns is nil if there are markers.
	Columns []sqltype.Column `json:",omitempty"`
}

// Scan opens a connection from the worker, and asks for some columns of one Input of a Request.
type Scan struct {
	Request uint64
	Input   int
	Columns []int
}
