package tablet

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/tally"
	"github.com/mantodb/manto/internal/token"
)

// Stream is the flow from one ordered source into one table. Each receiving tablet keeps its position in it.
type Stream struct {
	// Target is the table that gets the rows, and View the one that makes them. Both are BatchLog for logged batches.
	Target, View schema.TableID
	// Generation is the target's, if it is a view.
	Generation uint32
	// Source names a tablet's outbox or a partition of a topic.
	Source string
}

// ItemKind says what an Item does. The numbers are stored.
type ItemKind byte

// The kinds.
const (
	// Write applies a mutation as a client's would be.
	Write ItemKind = iota + 1
	// WriteInOrder applies a mutation with a timestamp above that of all delivered before it.
	WriteInOrder
	// Replace makes a row consist of the cells of a mutation, whatever it had.
	Replace
	// Erase removes the row with a key, and leaves no tombstone.
	Erase
	// Tally applies a tally.Change to the group that has a key, and writes the group's row.
	Tally
)

// Item is one effect of a delivery.
type Item struct {
	Kind ItemKind
	// Key is a row's key or a mutation. Either starts with a table and a token.
	Key []byte
	// Change belongs to Tally. It is empty if the group ends as it began.
	Change []byte
}

// Token returns the token that the item belongs to.
func (i Item) Token() token.Token { return row.DecodeToken(i.Key[row.TableSize:]) }

// Delivery carries all that a run of a source's positions does to one range of tokens.
type Delivery struct {
	Stream
	Range token.Range
	// The run is after From, up to and including To. Everything up to From must have been delivered before.
	From, To uint64
	Items    []Item
}

// Command returns the command that applies the delivery, unless the tablet has another range or is past From.
// It yields a Receipt.
func (d *Delivery) Command() []byte {
	command := appendCommand(nil, commandDelivery, RetryID{})
	for _, n := range [...]uint64{uint64(d.Target), uint64(d.View), uint64(d.Generation), d.From, d.To} {
		command = binary.AppendUvarint(command, n)
	}
	command = appendRange(codec.AppendBytes(command, []byte(d.Source)), d.Range)
	size := 0
	for _, item := range d.Items {
		size += 1 + 2*binary.MaxVarintLen32 + len(item.Key) + len(item.Change)
	}
	command = slices.Grow(command, size)
	for _, item := range d.Items {
		command = row.AppendPart(append(command, byte(item.Kind)), item.Key, item.Change)
	}
	return command
}

func decodeDelivery(body []byte) (*Delivery, error) {
	d := codec.NewDecoder(body)
	delivery := &Delivery{
		Stream: Stream{Target: schema.TableID(d.Uvarint()), View: schema.TableID(d.Uvarint()), Generation: uint32(d.Uvarint())},
		From:   d.Uvarint(), To: d.Uvarint(),
	}
	delivery.Source, delivery.Range = string(d.Bytes()), decodeRange(&d)
	for d.More() {
		item := Item{Kind: ItemKind(d.Byte()), Key: d.Bytes(), Change: d.Bytes()}
		if item.Kind < Write || item.Kind > Tally || row.PartitionSize(item.Key) == 0 || !delivery.Range.Contains(item.Token()) {
			d.Fail()
		}
		delivery.Items = append(delivery.Items, item)
	}
	return delivery, d.Err()
}

func appendRange(dst []byte, tokens token.Range) []byte {
	return binary.AppendVarint(binary.AppendVarint(dst, int64(tokens.Start)), int64(tokens.End))
}

func decodeRange(d *codec.Decoder) token.Range {
	return token.Range{Start: token.Token(d.Varint()), End: token.Token(d.Varint())}
}

// Receipt tells a tablet's range, and a position that it has reached.
type Receipt struct {
	Range    token.Range
	Position uint64
}

func (m *machine) receipt(position uint64) Result {
	return Result{Data: binary.AppendUvarint(appendRange(nil, m.state.Range), position)}
}

// DecodeReceipt reads what a delivery or a logged batch has yielded.
func DecodeReceipt(data []byte) (Receipt, error) {
	d := codec.NewDecoder(data)
	receipt := Receipt{Range: decodeRange(&d), Position: d.Uvarint()}
	return receipt, d.Err()
}

func positionsPrefix(id ID) []byte { return append(localKey(id, areaDelivery), positionsPart) }

func (m *machine) targetPrefix(target schema.TableID) []byte {
	return binary.BigEndian.AppendUint32(positionsPrefix(m.state.ID), uint32(target))
}

func (m *machine) forgetPositions(target schema.TableID) {
	m.walk(prefixSpan(m.targetPrefix(target)), func(key, _ []byte) bool {
		m.out.Delete(key)
		return true
	})
}

// Invariant: a delivery's rows and its position share one batch. Otherwise a crash would skip or repeat part of the source.
func (m *machine) applyDelivery(body []byte) Result {
	d, err := decodeDelivery(body)
	if err != nil {
		return m.failed(err)
	}
	if !m.state.Range.Contains(d.Range.Start + 1) {
		return Result{Err: ErrWrongRange}
	}
	target := m.catalog.tables[d.Target]
	if d.Target != BatchLog && (target == nil || target.View != nil && target.View.Generation != d.Generation) {
		return Result{Err: row.ErrUnknownTable}
	}
	key := append(binary.BigEndian.AppendUint32(m.targetPrefix(d.Target), uint32(d.View)), d.Source...)
	position, _ := binary.Uvarint(m.get(key))
	if d.Range != m.state.Range || position > d.From || d.To <= d.From {
		return m.receipt(position)
	}
	if err := m.checkRoom(target); err != nil {
		return Result{Err: err}
	}
	m.dropStaleRows(d.Target)
	for _, item := range d.Items {
		m.applyItem(item)
	}
	m.out.Set(key, binary.AppendUvarint(nil, d.To))
	return m.receipt(d.To)
}

// applyItem cannot refuse, since the change has been acknowledged at its source, which has checked what it could.
func (m *machine) applyItem(item Item) {
	mutation := row.Mutation(item.Key)
	switch t := m.catalog.tables[mutation.Table()]; {
	case t == nil:
	case item.Kind == Write:
		// What can still fail is a change to a list by index, if the list has shrunk since the batch was checked.
		_, _ = m.applyWrite([]row.Mutation{mutation}, nil)
	case item.Kind == WriteInOrder:
		m.writeInOrder(t, mutation)
	case item.Kind == Replace:
		for suffix, record := range mutation.Parts() {
			m.overwrite(t, slices.Concat(mutation.Partition(), suffix), record)
		}
	case item.Kind == Erase:
		m.overwrite(t, item.Key, nil)
	case len(item.Change) > 0:
		m.applyTally(t, item)
	}
}

func (m *machine) writeInOrder(t *table, mutation row.Mutation) {
	if t.Engine != nil && t.Engine.Version != 0 && m.hasLaterVersion(t, mutation) {
		return
	}
	// Resolving advances tablet time to this very timestamp.
	resolved, err := m.resolve([]row.Mutation{mutation}, m.state.TimeMicros+1)
	if m.out.Fail(err); err == nil {
		m.store(t, resolved[0])
	}
}

// hasLaterVersion reports whether the stored row has a greater value in the table's version column than a mutation gives it.
func (m *machine) hasLaterVersion(t *table, mutation row.Mutation) bool {
	column := t.ColumnByID(t.Engine.Version)
	var cells row.Cells
	for suffix, record := range mutation.Parts() {
		for cells.Reset(record, row.NoTimestamp); column != nil && cells.Next(); {
			if cells.Slot == row.SlotOf(column.ID) && m.loadRow(t, mutation.Partition(), suffix) {
				return column.Type.Compare(m.resolver.loader.Row.Value(column.Ordinal), cells.Value) > 0
			}
		}
	}
	return false
}

// overwrite is for the tables of views, which have no partition or range tombstones.
func (m *machine) overwrite(t *table, key, record []byte) {
	var old []byte
	if t.isTracked() {
		old = bytes.Clone(m.get(key))
	}
	m.replaceRow(t, key, old, row.NoTimestamp, record, nil)
	m.dead.noteWrite(key, record)
}

func (m *machine) applyTally(t *table, item Item) {
	change, err := tally.DecodeChange(item.Change)
	if err != nil {
		m.out.Fail(err)
		return
	}
	b := &m.write.Builder
	b.Reset()
	b.Begin(t.Table, row.PartitionKeyOf(item.Key))
	b.Stamp(0, t.DefaultTTL, m.clock())
	b.Row(change.Key[t.PartitionKeySize:])
	state := groupStore{m, slices.Concat(spaceKey(sideSpace+uint32(t.ID)), item.Key[row.TableSize:])}
	exists, err := change.Apply(state, t.Table, b.Set)
	if m.out.Fail(err); exists {
		b.Marker()
	} else {
		b.DeleteRow()
	}
	m.writeInOrder(t, b.Finish())
}

// groupStore keeps a group's state beside its row, where it splits and moves with it.
type groupStore struct {
	*machine
	prefix []byte
}

func (s groupStore) Get(key []byte) []byte { return bytes.Clone(s.get(slices.Concat(s.prefix, key))) }

func (s groupStore) Set(key, value []byte) {
	if value == nil {
		s.out.Delete(slices.Concat(s.prefix, key))
	} else {
		s.out.Set(slices.Concat(s.prefix, key), value)
	}
}

func (s groupStore) Edge(start, end []byte, last bool) (value []byte) {
	s.with(func(cursor *storage.Cursor) {
		if cursor.Seek(storage.Span{Start: slices.Concat(s.prefix, start), End: slices.Concat(s.prefix, end)}, last) {
			value = bytes.Clone(cursor.Value())
		}
	})
	return value
}
