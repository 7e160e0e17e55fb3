// Package tablet is the state machine of a tablet: the rows of one keyspace in one token range.
//
// A tablet changes only by Apply, which sees nothing but the log: commands, and the clock of whoever proposed them.
// Replicas that apply the same log therefore hold the same cells and give the same results. The package knows nothing
// of Raft; its caller replays the log from Applied after a restart, and may cut it up to Durable.
//
// All the tablets of a node share one store. Keys start with table and token, so a split moves no data.
// A Tablet may be shared between goroutines.
package tablet

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/token"
)

// ID identifies a tablet. Ids are never reused.
type ID uint64

// Descriptor says what a tablet holds.
type Descriptor struct {
	ID       ID                `json:"id"`
	Keyspace schema.KeyspaceID `json:"keyspace"`
	Range    token.Range       `json:"range"`
}

var (
	// ErrWrongRange refuses a read or command about tokens that the tablet does not hold, or no longer does.
	ErrWrongRange = errors.New("the tablet does not hold that token")
	// ErrDestroyed refuses the use of a tablet after Set.Destroy.
	ErrDestroyed = errors.New("the tablet has been destroyed")
)

// Result is the answer to one command.
type Result struct {
	// Outcome answers a write.
	Outcome row.Outcome
	// Data answers other commands.
	Data []byte
	// Child is the tablet that a split has made.
	Child *Tablet
	// Err is a refusal, which every replica reaches alike. The command has then changed nothing.
	Err error
}

// Tablet is one replica of a tablet.
type Tablet struct {
	set     *Set
	shard   *storage.Shard
	applied atomic.Uint64

	// publishing is held to change catalog along with the rows that it describes, and read-held to open a cursor.
	publishing sync.RWMutex
	catalog    atomic.Pointer[catalog]

	// applying is held for the whole of Apply, Install and Destroy. It is taken before the shard's writer lock.
	applying sync.Mutex
	// awaited holds what SnapshotAt wants run as soon as an index has been applied. applying guards it.
	awaited map[*awaitedIndex]struct{}
	// machine is used only under the shard's writer lock.
	machine machine
	dead    deadSpans
	// maintenanceDue is the second from which NextMaintenance has work.
	maintenanceDue atomic.Int64
}

func newTablet(set *Set, saved *state, tables []*schema.Table) *Tablet {
	t := &Tablet{set: set}
	t.shard = set.store.NewShard(saved.Applied, t.machine.checkpoint)
	t.machine.tablet, t.machine.out, t.machine.dead = t, t.shard, &t.dead
	t.machine.load(saved, tables)
	t.publish()
	return t
}

// publish shows the machine's state to readers.
func (t *Tablet) publish() {
	t.catalog.Store(t.machine.catalog)
	t.applied.Store(t.machine.state.Applied)
	t.maintenanceDue.Store(t.machine.state.maintenanceDue())
}

// Descriptor returns what the tablet holds now.
func (t *Tablet) Descriptor() Descriptor { return t.catalog.Load().Descriptor }

// Applied returns the index of the last entry that reads see.
func (t *Tablet) Applied() uint64 { return t.applied.Load() }

// Durable returns the index of the last entry that a crash cannot undo.
func (t *Tablet) Durable() uint64 { return t.shard.Durable() }

// SchemaVersion returns the version of the last schema command.
func (t *Tablet) SchemaVersion() uint64 { return t.catalog.Load().schemaVersion }

// Table returns the tablet's version of a table, or nil.
func (t *Tablet) Table(id schema.TableID) *schema.Table {
	if known := t.catalog.Load().tables[id]; known != nil {
		return known.Table
	}
	return nil
}

// Apply runs the commands of the log entry at index, which may have none, and appends a Result for each.
// An error means that this replica has failed, and must apply no more.
func (t *Tablet) Apply(index uint64, clockMicros int64, commands [][]byte, results []Result) ([]Result, error) {
	t.applying.Lock()
	defer t.applying.Unlock()
	if t.catalog.Load().destroyed {
		return results, ErrDestroyed
	}
	if len(t.awaited) > 0 {
		defer t.serveAwaited()
	}
	if err := t.shard.Begin(); err != nil {
		return results, err
	}
	m := &t.machine
	results = m.applyEntry(index, clockMicros, commands, results)
	next, due := m.catalog, m.state.maintenanceDue()
	if next != t.catalog.Load() {
		t.publishing.Lock()
		defer t.publishing.Unlock()
	}
	if err := t.shard.Commit(); err != nil {
		return results, err
	}
	t.catalog.Store(next)
	t.maintenanceDue.Store(due)
	t.applied.Store(index)
	return results, nil
}

// open returns a cursor, and the catalog that goes with it.
func (t *Tablet) open() (*storage.Cursor, *catalog, error) {
	t.publishing.RLock()
	defer t.publishing.RUnlock()
	cursor, err := t.shard.Open()
	return cursor, t.catalog.Load(), err
}

// TableSize estimates the bytes on disk of the tablet's rows of one table.
func (t *Tablet) TableSize(id schema.TableID) int64 {
	size, err := t.set.store.DiskUsage(tokenSpan(uint32(id), t.Descriptor().Range))
	if err != nil {
		return 0 // reads and writes report what is wrong with the store
	}
	return size
}

// bufferInflation is about how many bytes of write buffer make one on disk.
const bufferInflation = 3

// Size estimates the bytes of the tablet's rows once they are all on disk.
func (t *Tablet) Size() int64 {
	size := t.shard.BufferedBytes() / bufferInflation
	for id := range t.catalog.Load().tables {
		size += t.TableSize(id)
	}
	return size
}

// SplitPoint returns the token that halves the tablet. Tokens are hashes, so that halves its partitions too.
func (t *Tablet) SplitPoint() token.Token {
	tokens := t.Descriptor().Range
	width := uint64(tokens.End) - uint64(tokens.Start)
	return token.Token(uint64(tokens.Start) + width/2 + width%2)
}
