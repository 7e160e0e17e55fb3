package multiraft

import (
	"io"

	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// FirstIndex is the applied index of a state machine that has applied nothing. The log starts behind it, so that a
// member that joins later is always sent a snapshot.
const FirstIndex = 1

var (
	// ErrNotLeader means that nothing was proposed, and that the request belongs on another node or at a later time.
	ErrNotLeader = transport.NewError("not-leader", "this node does not lead the group")
	// ErrOutcomeUnknown means that the command may still be applied, so repeating it is safe only if it is idempotent.
	ErrOutcomeUnknown = transport.NewError("outcome-unknown", "the leader changed before the command was applied")
	// ErrBehind means that this member could not catch up with the group in time.
	ErrBehind = transport.NewError("behind", "the replica could not catch up with its group")
	// ErrStopped means that the group no longer runs on this node.
	ErrStopped = transport.NewError("stopped", "the replica has stopped")
	// ErrOverloaded means that nothing was proposed, because too much is waiting already.
	ErrOverloaded = transport.NewError("overloaded", "too many commands are waiting for the log")
	// ErrRemoved means that this node has deleted its member of the group. Only a snapshot brings it back.
	ErrRemoved = transport.NewError("removed", "the replica was removed from this node")
)

// StateMachine is what a group replicates. Apply and Snapshot are never called at the same time.
type StateMachine interface {
	// Applied returns the index of the last entry that was applied.
	Applied() uint64
	// Apply is called for every entry, in order, and must be deterministic. A refusal belongs in the results: an error
	// is a local failure, and stops the node.
	Apply(entry *Entry) error
	// Persist returns once the entries up to an index, which is applied, would survive a crash without the log.
	Persist(index uint64) error
	// Snapshot captures the state as it is.
	Snapshot() (Snapshot, error)
}

// Entry is a run of commands that share a place in the log. It is valid until Apply returns.
type Entry struct {
	Index uint64
	// TimeMicros is the leader's clock when it proposed the entry. It is 0 in Raft's own entries, which have no commands.
	TimeMicros int64
	Commands   [][]byte
	// Results has a zero element for each command, for Apply to fill.
	Results []Result
}

// Result is what became of a command.
type Result struct {
	Value []byte
	Err   error
}

// Completion receives the result of a command, and the index of its entry if it was applied. It must not block.
type Completion interface {
	Applied(index uint64, result Result)
}

// Snapshot is a state machine's state at one index.
type Snapshot interface {
	// Header is what the receiver needs in order to accept or decline the rest.
	Header() []byte
	io.WriterTo
	io.Closer
}

// Receiver accepts a snapshot of a group, which need not run on this node yet, or declines it with an error.
type Receiver func(group topology.TabletID, header []byte) (Incoming, error)

// Incoming is a snapshot that is being received.
type Incoming interface {
	// Stage reads the snapshot to its end, and changes nothing that is visible.
	Stage(data io.Reader) error
	// Install calls replace, unless the snapshot is no longer wanted, with a function that atomically and durably
	// replaces the state. If the group does not run on this node, Install then starts it.
	Install(replace func(swap func() error) error) error
	// Close frees what is left.
	io.Closer
}
