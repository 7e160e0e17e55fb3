package tablet

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/token"
)

// BatchLog stands in for a view's id, to name the outbox of logged batches.
const BatchLog schema.TableID = 0

// MaxOutboxBytes is how far one outbox of one tablet may fall behind. It is part of what commands mean: all replicas
// must agree on it, so only tests may change it.
var MaxOutboxBytes uint64 = 1 << 30

// Outbox is the queue of what a tablet has yet to deliver for one view.
//
// A position counts the bytes ever queued, and each entry is known by the position at its end. Positions never go back,
// not even when the view is rebuilt.
type Outbox struct {
	// The entries after Trimmed are stored, and those after Head have yet to be delivered. The last ends at Tail.
	Trimmed uint64 `json:"trimmed"`
	Head    uint64 `json:"head"`
	Tail    uint64 `json:"tail"`
	// Generation is the view's.
	Generation uint32 `json:"generation,omitempty"`
	// Parent is a token of the tablet that this one was split from, until the older changes there have been delivered.
	Parent *token.Token `json:"parent,omitempty"`
	// While Backfilling, the view knows nothing of the base rows from the key Next on, so their changes are not queued.
	Backfilling bool   `json:"backfilling,omitempty"`
	Next        []byte `json:"next,omitempty"`
	// NextExpiry is a second before which no cell of the base table expires.
	NextExpiry int64 `json:"next_expiry"`
	// Stale says that the view's rows in this tablet are of an earlier generation.
	Stale bool `json:"stale,omitempty"`
	// Lost says that changes are missing, because of a TRUNCATE or an overflow. The view needs a new generation.
	Lost bool `json:"lost,omitempty"`
	// Dropped says that the view is gone, and only trimming is left to do.
	Dropped bool `json:"dropped,omitempty"`
}

type outboxes map[schema.TableID]*Outbox

func (o *Outbox) isFull() bool { return o.Tail-o.Head > MaxOutboxBytes }

// Parts of areaDelivery.
const (
	entriesPart byte = iota + 1
	positionsPart
)

func entryKey(id ID, view schema.TableID, position uint64) []byte {
	key := binary.BigEndian.AppendUint32(append(localKey(id, areaDelivery), entriesPart), uint32(view))
	return binary.BigEndian.AppendUint64(key, position)
}

// entrySpan returns the keys of the entries after one position, up to and including another.
func entrySpan(id ID, view schema.TableID, after, last uint64) storage.Span {
	return storage.Span{Start: entryKey(id, view, after+1), End: entryKey(id, view, last+1)}
}

func positionOf(entryKey []byte) uint64 { return binary.BigEndian.Uint64(entryKey[len(entryKey)-8:]) }

func (m *machine) enqueue(view schema.TableID, o *Outbox, entry []byte) {
	o.Tail += uint64(len(entry))
	m.out.Set(entryKey(m.state.ID, view, o.Tail), entry)
}

// follower is a view as its base table sees it.
type follower struct {
	*schema.Table
	// before and after hold the ordinals of the base columns that the view needs of a row's two states; nil is all.
	before, after []int
}

// followersOf returns the views of each table that holds rows, in the order of their ids.
func followersOf(definitions []*schema.Table) map[schema.TableID][]follower {
	byID, followers := map[schema.TableID]*schema.Table{}, map[schema.TableID][]follower{}
	for _, definition := range definitions {
		byID[definition.ID] = definition
	}
	for _, id := range sortedKeys(byID) {
		view := byID[id]
		if view.View == nil || byID[view.View.Base] == nil || byID[view.View.Base].IsStream() {
			continue
		}
		f, query := follower{Table: view, before: []int{}}, view.View.Query
		for _, column := range byID[view.View.Base].Columns {
			if query != nil && slices.Contains(query.Inputs, column.ID) ||
				query == nil && slices.Contains(schema.ColumnNames(view.PrimaryKey()), column.Name) {
				f.before = append(f.before, column.Ordinal)
			}
		}
		if query != nil {
			f.after = f.before
		}
		followers[view.View.Base] = append(followers[view.View.Base], f)
	}
	return followers
}

// rowChanged hears of each change to a row of an observed table, in the batch that makes it. The rows are as stored:
// deletions apply, but a cell lasts until it is expired by a command. A row that is not live is nil.
// Static cells come as a row of their own, which views pass over.
func (m *machine) rowChanged(t *table, before, after *row.Row) {
	either := after
	if either == nil {
		either = before
	}
	if either.IsStaticOnly() {
		return
	}
	for _, view := range t.followers {
		switch o := m.state.Outboxes[view.ID]; {
		case o.Lost || o.Backfilling && bytes.Compare(either.Position(), o.Next) >= 0:
		case o.isFull() && !view.View.HasTarget():
			o.Lost, o.Head = true, o.Tail
		default:
			m.enqueueChange(view, o, before, after)
		}
	}
}

// enqueueChange queues a row's two states as pages, of which an empty one stands for no row. It returns their size.
func (m *machine) enqueueChange(view follower, o *Outbox, before, after *row.Row) int {
	k := &m.tracker
	k.change = k.change[:0]
	for i, state := range [...]*row.Row{before, after} {
		k.page.Reset()
		if k.page.Columns = [...][]int{view.before, view.after}[i]; state != nil {
			k.page.Add(state)
		}
		k.change = codec.AppendBytes(k.change, k.page.Page())
	}
	if after != nil {
		o.NextExpiry = min(o.NextExpiry, after.NextExpiry())
	}
	m.enqueue(view.ID, o, k.change)
	return len(k.change)
}

// checkOutboxes refuses a write that would add to a full outbox whose view cannot be rebuilt.
func (m *machine) checkOutboxes(mutations []row.Mutation) error {
	for i := 0; i < len(mutations) && len(m.state.Outboxes) > 0; i++ {
		if err := m.checkRoom(m.catalog.tables[mutations[i].Table()]); err != nil {
			return err
		}
	}
	return nil
}

func (m *machine) checkRoom(t *table) error {
	if t == nil {
		return nil
	}
	for _, view := range t.followers {
		if view.View.HasTarget() && m.state.Outboxes[view.ID].isFull() {
			return cqlerr.New(cqlerr.Overloaded, "Materialized view %s is too far behind for %s to take more writes. "+
				"Try again when its target has caught up, or drop the view", view.Table, t.Table)
		}
	}
	return nil
}

// schemaChanged opens an outbox for each new view or generation, and closes those of dropped views.
// It erases nothing in bulk, since that could flush a command that is half done.
func (m *machine) schemaChanged(old *catalog) {
	for _, t := range m.catalog.tables {
		for _, view := range t.followers {
			o := m.state.Outboxes[view.ID]
			if o == nil {
				m.state.Outboxes[view.ID] = &Outbox{Generation: view.View.Generation, Backfilling: true}
			} else if o.Generation != view.View.Generation {
				*o = Outbox{Trimmed: o.Trimmed, Head: o.Tail, Tail: o.Tail, Generation: view.View.Generation, Backfilling: true, Stale: true}
			}
		}
	}
	for id := range old.tables {
		if m.catalog.tables[id] != nil {
			continue
		}
		m.forgetPositions(id)
		if o := m.state.Outboxes[id]; o != nil {
			*o = Outbox{Trimmed: o.Trimmed, Head: o.Tail, Tail: o.Tail, NextExpiry: row.Never, Dropped: true}
		}
	}
}

// truncated has the views of a table rebuilt, since its rows have gone unseen. A target keeps what it has been sent.
func (m *machine) truncated(t *table) {
	for _, view := range t.followers {
		if o := m.state.Outboxes[view.ID]; !view.View.HasTarget() {
			o.Lost, o.Head = true, o.Tail
		}
	}
}

// splitting leaves the queued entries with the parent, for which the child then waits. Both have the positions.
func (m *machine) splitting(child *state) {
	for view, o := range child.Outboxes {
		if view == BatchLog || o.Dropped {
			delete(child.Outboxes, view)
		} else {
			o.Trimmed, o.Head, o.Tail, o.Parent = 0, 0, 0, new(m.state.Range.Start+1)
		}
	}
	inherited := positionsPrefix(child.ID)
	m.walk(prefixSpan(positionsPrefix(m.state.ID)), func(key, value []byte) bool {
		m.out.Set(slices.Concat(inherited, key[len(inherited):]), value)
		return true
	})
}

// prefixSpan returns the keys that go on from a prefix with any byte but 0xff.
func prefixSpan(prefix []byte) storage.Span {
	return storage.Span{Start: prefix, End: withTag(prefix, 0xff)}
}
