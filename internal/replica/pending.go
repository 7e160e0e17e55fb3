package replica

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/raftlog"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

const (
	// MaxPendingBytes bounds the memory of the writes that a node holds, pending or set aside.
	MaxPendingBytes = 256 << 20
	// heldOverheadBytes is what a held write costs beyond its own bytes.
	heldOverheadBytes   = 256
	pendingSegmentBytes = 4 << 20
	// minGraceSeconds is the least gc_grace_seconds at which a pending write stands a chance to be committed in time.
	minGraceSeconds = 60
	// asideQueue holds the writes that are too old to propose. Every other queue has the id of a tablet.
	asideQueue topology.TabletID = 0
)

// ErrTooManyPending refuses a write that would exceed Config.PendingBytes.
var ErrTooManyPending = cqlerr.New(cqlerr.Overloaded,
	"Too many writes are waiting for a majority of their replicas; bring the missing nodes back, or remove them")

// ErrPendingUnreadable marks a failure to open the pending writes, of which no other node has a copy.
var ErrPendingUnreadable = errors.New("cannot read the pending writes")

var errShortGrace = &cqlerr.Error{
	Code: cqlerr.Unavailable, Level: consistency.Quorum, Required: 2, Available: 1,
	Message: fmt.Sprintf("Cannot achieve consistency level QUORUM, which every write needs if gc_grace_seconds is below %d",
		minGraceSeconds),
}

// Held is a write to one token that a single replica has accepted.
type Held struct {
	Keyspace schema.KeyspaceID
	Token    token.Token
	Accepted time.Time
	// Horizon is when a tombstone that is newer than the write may have been purged, so that it would revive a row.
	Horizon time.Time
	// Command is a tablet's write command, with no retry id.
	Command []byte
	// Retry makes it safe to propose the write more than once, even after a restart.
	Retry tablet.RetryID
}

// Pending holds writes until their tablets have a majority again. It has a log of its own, with a queue in place of
// each group. The writes are also in memory, where reads find them.
type Pending struct {
	log   *raftlog.Log
	clock func() time.Time
	// count leaves out what is set aside.
	count atomic.Int64

	// mu guards what follows.
	mu      sync.RWMutex
	queues  map[topology.TabletID][]*Held
	byToken map[token.Token][]*Held
	bytes   int
}

func openPending(config Config) (*Pending, error) {
	log, err := raftlog.Open(config.FS, config.Dir, pendingSegmentBytes)
	if err != nil {
		return nil, err
	}
	p := &Pending{log: log, clock: config.Clock, queues: map[topology.TabletID][]*Held{}, byToken: map[token.Token][]*Held{}}
	for _, id := range log.Groups() {
		if err := p.load(topology.TabletID(id)); err != nil {
			return nil, errors.Join(err, log.Close())
		}
	}
	return p, nil
}

func (p *Pending) load(queue topology.TabletID) error {
	log := p.log.Group(raftlog.GroupID(queue))
	entries, err := log.Entries(log.State().Cut.Index+1, math.MaxUint64, math.MaxUint64)
	for _, entry := range entries {
		d := codec.NewDecoder(entry.Data)
		p.remember(queue, &Held{
			Keyspace: schema.KeyspaceID(d.Uvarint()), Token: token.Token(d.Uvarint()),
			Accepted: time.UnixMicro(int64(d.Uvarint())), Horizon: time.UnixMicro(int64(d.Uvarint())),
			Command: d.Rest(), Retry: tablet.RetryID{Origin: entry.Term, Sequence: entry.Index},
		})
		err = errors.Join(err, d.Err())
	}
	return err
}

// Len returns how many writes are pending.
func (p *Pending) Len() int { return int(p.count.Load()) }

// Hold durably accepts the command of a plain write to the replica's tokens, for a coordinator to propose later.
func (r *Replica) Hold(command []byte) error {
	var w row.Write
	if _, err := tablet.DecodeWrite(&w, command); err != nil || r.manager.full.Load() {
		return cmp.Or[error](err, ErrDiskFull)
	}
	p, byToken := r.manager.Pending, map[token.Token][]row.Mutation{}
	grace := int32(math.MaxInt32)
	for _, mutation := range w.Mutations {
		table := r.tablet.Table(mutation.Table())
		if table == nil {
			return row.ErrUnknownTable
		}
		if !r.Range().Contains(mutation.Token()) {
			return tablet.ErrWrongRange
		}
		grace, byToken[mutation.Token()] = min(grace, table.GCGraceSeconds), append(byToken[mutation.Token()], mutation)
	}
	if grace < minGraceSeconds {
		return errShortGrace
	}
	now := p.clock()
	p.mu.Lock()
	if p.bytes > r.manager.config.PendingBytes {
		p.mu.Unlock()
		return ErrTooManyPending
	}
	for t, mutations := range byToken {
		p.append(r.ID(), Held{
			Keyspace: r.Keyspace(), Token: t, Accepted: now, Horizon: now.Add(time.Duration(grace) * time.Second),
			Command: tablet.AppendWrite(nil, tablet.RetryID{}, mutations, nil),
		})
	}
	p.mu.Unlock()
	return p.log.Sync()
}

// append keeps the origin of a queue's retry ids in the place of the term.
func (p *Pending) append(queue topology.TabletID, held Held) {
	log := p.log.Group(raftlog.GroupID(queue))
	id := log.Last()
	if id.Index++; id.Term == 0 {
		id.Term = rand.Uint64() | 1
	}
	data := codec.AppendUvarints(nil,
		uint64(held.Keyspace), uint64(held.Token), uint64(held.Accepted.UnixMicro()), uint64(held.Horizon.UnixMicro()))
	header := len(data)
	data = append(data, held.Command...)
	held.Command, held.Retry = data[header:], tablet.RetryID{Origin: id.Term, Sequence: id.Index}
	log.Append(raftlog.Entry{EntryID: id, Data: data})
	p.remember(queue, &held)
}

func (p *Pending) remember(queue topology.TabletID, held *Held) {
	p.queues[queue] = append(p.queues[queue], held)
	p.bytes += len(held.Command) + heldOverheadBytes
	if queue != asideQueue {
		p.byToken[held.Token] = append(p.byToken[held.Token], held)
		p.count.Add(1)
	}
}

// commands returns the pending writes to some tokens.
func (p *Pending) commands(keyspace schema.KeyspaceID, tokens token.Range) (commands [][]byte) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	collect := func(writes []*Held) {
		for _, held := range writes {
			if held.Keyspace == keyspace && tokens.Contains(held.Token) {
				commands = append(commands, held.Command)
			}
		}
	}
	if tokens.Start+1 == tokens.End {
		collect(p.byToken[tokens.End])
		return commands
	}
	for queue, writes := range p.queues {
		if queue != asideQueue {
			collect(writes)
		}
	}
	return commands
}

// Queues returns the ids of the queues that have pending writes.
func (p *Pending) Queues() []topology.TabletID {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.queues)), func(id topology.TabletID) bool { return id == asideQueue })
}

// Oldest returns the first writes of a queue, up to a count.
func (p *Pending) Oldest(queue topology.TabletID, count int) ([]*Held, error) {
	p.mu.RLock()
	writes := slices.Clone(p.queues[queue][:min(count, len(p.queues[queue]))])
	p.mu.RUnlock()
	// After a crash, the retry id of a write that was not durable would be given to another.
	return writes, p.log.Sync()
}

// SetAside returns the writes that were too old to propose when their majority returned.
func (p *Pending) SetAside() []*Held {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return slices.Clone(p.queues[asideQueue])
}

// DiscardSetAside deletes those writes.
func (p *Pending) DiscardSetAside() error { return p.Settle(asideQueue, p.SetAside(), nil) }

// Settle removes the first writes of a queue, and sets some of them aside.
func (p *Pending) Settle(queue topology.TabletID, settled, aside []*Held) error {
	if len(settled) == 0 {
		return nil
	}
	p.mu.Lock()
	for _, held := range aside {
		p.append(asideQueue, *held)
	}
	last := settled[len(settled)-1].Retry
	p.forget(queue, last.Sequence)
	p.log.Group(raftlog.GroupID(queue)).Update(func(state *raftlog.State) {
		state.Cut = raftlog.EntryID{Index: max(state.Cut.Index, last.Sequence), Term: last.Origin}
	})
	crowded := int64(p.log.Segments()-2)*pendingSegmentBytes > 2*int64(p.bytes)
	p.mu.Unlock()
	if crowded {
		for _, pin := range p.log.Pins(1) {
			if err := p.log.Group(pin.Group).Relocate(math.MaxUint64); err != nil {
				return fmt.Errorf("compacting the pending writes: %w", err)
			}
		}
	}
	return errors.Join(p.log.Sync(), p.log.Reclaim())
}

func (p *Pending) forget(queue topology.TabletID, through uint64) {
	writes := p.queues[queue]
	for ; len(writes) > 0 && writes[0].Retry.Sequence <= through; writes = writes[1:] {
		held := writes[0]
		writes[0], p.bytes = nil, p.bytes-len(held.Command)-heldOverheadBytes
		if queue == asideQueue {
			continue
		}
		p.count.Add(-1)
		if same := p.byToken[held.Token]; len(same) == 1 {
			delete(p.byToken, held.Token)
		} else if same[0] == held {
			p.byToken[held.Token] = same[1:]
		} else {
			p.byToken[held.Token] = slices.DeleteFunc(same, func(other *Held) bool { return other == held })
		}
	}
	if p.queues[queue] = writes; len(writes) == 0 {
		delete(p.queues, queue)
	}
}
