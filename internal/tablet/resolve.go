package tablet

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// resolver holds the buffers for turning mutations into plain cells.
type resolver struct {
	mutations []row.Mutation
	out       []byte
	cells     []row.Cell
	// held keeps the paths and values that resolving makes.
	held, encoded []byte
	list          list

	// loader shows the row at key, whose stored record and partition head are copied here.
	loader            row.Loader
	key, record, head []byte
	deleted           int64
}

func (r *resolver) hold(parts ...[]byte) []byte {
	start := len(r.held)
	for _, part := range parts {
		r.held = append(r.held, part...)
	}
	return r.held[start:]
}

// loadRow points the resolver's loader at a row, or at static cells, as of tablet time, and reports whether it is live.
func (m *machine) loadRow(t *table, prefix, suffix []byte) bool {
	r := &m.resolver
	r.key = append(append(r.key[:0], prefix...), suffix...)
	r.head, r.record = append(r.head[:0], m.headOf(t, prefix)...), r.record[:0]
	r.deleted = m.deletionOver(t, r.key)
	r.loader.Reset(t.Table, m.now())
	r.loader.Partition(r.key[:len(prefix)], r.head)
	if len(suffix) == 0 && t.ClusteringSize > 0 {
		return r.loader.LoadStatics()
	}
	r.record = append(r.record, m.get(r.key)...)
	live := r.loader.Load(r.key, r.record, r.deleted)
	m.out.Fail(r.loader.Err())
	return live
}

// resolve returns mutations of plain cells, which are valid until the next call. All of them are resolved against the
// rows as they are now. Unless timestamp is row.NoTimestamp, it takes the place of theirs. Deletions of partitions
// and ranges then come just before it, as in Cassandra, so that a conditional batch can clear rows and write new ones.
func (m *machine) resolve(mutations []row.Mutation, timestamp int64) ([]row.Mutation, error) {
	r := &m.resolver
	r.mutations, r.out, r.key = r.mutations[:0], r.out[:0], r.key[:0]
	for _, mutation := range mutations {
		t, prefix, start := m.catalog.tables[mutation.Table()], mutation.Partition(), len(r.out)
		r.out = append(append(r.out, prefix...), byte(mutation.Traits()))
		for suffix, value := range mutation.Parts() {
			if len(suffix) > 0 && suffix[0] == row.TagRange {
				tombstone, err := row.DecodeRangeTombstone(nil, value)
				if m.out.Fail(err); timestamp != row.NoTimestamp {
					tombstone.Timestamp = timestamp - 1
				}
				r.encoded = tombstone.AppendValue(r.encoded[:0])
			} else {
				if mutation.Traits()&row.ReadsRow != 0 {
					m.loadRow(t, prefix, suffix)
				}
				if err := m.resolveRecord(t, value, timestamp, len(suffix) == 0); err != nil {
					return nil, err
				}
			}
			r.out = row.AppendPart(r.out, suffix, r.encoded)
		}
		r.mutations = append(r.mutations, r.out[start:])
	}
	return r.mutations, nil
}

// resolveRecord leaves the resolved record in resolver.encoded.
func (m *machine) resolveRecord(t *table, record []byte, timestamp int64, isHead bool) error {
	r := &m.resolver
	r.cells, r.held = r.cells[:0], r.held[:0]
	r.list.column, r.list.removals = nil, r.list.removals[:0]
	var cells row.Cells
	cells.Reset(record, row.NoTimestamp)
	var shift int64
	if timestamp != row.NoTimestamp {
		shift = timestamp - cells.Base.Timestamp
	}
	position := m.tick()
	for cells.Next() {
		cell := cells.Cell
		cell.Timestamp += shift
		if isHead && cell.Slot == row.SlotDeletion && timestamp != row.NoTimestamp {
			cell.Timestamp--
		}
		switch cell.Kind {
		case row.Live, row.Tombstone:
			r.cells = append(r.cells, cell)
		case row.ListAppend:
			r.place(cell, 1<<63+uint64(position))
		case row.ListPrepend:
			r.place(cell, 1<<63-uint64(position))
		default:
			if err := r.resolveAgainstRow(t, cell); err != nil {
				return err
			}
		}
	}
	r.removeValues()
	m.out.Fail(cells.Err())
	cells.Base.Timestamp += shift
	r.encoded = row.AppendRecord(r.encoded[:0], cells.Base, r.cells)
	return nil
}

// place gives a list element its path: tablet time, counted down for a prepend, and then its place in the mutation.
func (r *resolver) place(cell row.Cell, position uint64) {
	var time [8]byte
	binary.BigEndian.PutUint64(time[:], position)
	cell.Kind, cell.Path = row.Live, r.hold(time[:], cell.Path)
	r.cells = append(r.cells, cell)
}

func (r *resolver) resolveAgainstRow(t *table, cell row.Cell) error {
	at := slices.IndexFunc(t.Columns, func(c *schema.Column) bool { return row.SlotOf(c.ID) == cell.Slot })
	if at < 0 || r.loader.Row.Table() != t.Table {
		return nil // the column has been dropped
	}
	column := t.Columns[at]
	switch {
	case cell.Kind == row.CounterAdd:
		return r.add(column, cell)
	case column.Type.Kind != cqltype.KindList:
		return cqlerr.Invalidf("Invalid operation for non list column %s", column.Name)
	case cell.Kind == row.ListRemoveValue:
		l := r.listOf(column)
		l.removals = append(l.removals, cell)
		return nil
	default:
		return r.setAt(column, cell)
	}
}

func (r *resolver) add(column *schema.Column, cell row.Cell) error {
	current := r.loader.Row.Value(column.Ordinal)
	if last := len(r.cells) - 1; last >= 0 && r.cells[last].Slot == cell.Slot && r.cells[last].Kind == row.Live {
		current, r.cells = r.cells[last].Value, r.cells[:last]
	}
	if current == nil && column.Type.Kind != cqltype.KindCounter {
		return nil
	}
	start := len(r.held)
	var err error
	r.held, err = appendSum(r.held, column.Type, current, cell.Value)
	cell.Kind, cell.Path, cell.Value = row.Live, nil, r.held[start:]
	r.cells = append(r.cells, cell)
	return err
}

// appendSum appends the sum of two numbers, which wraps if their type has a fixed size, or two texts joined.
func appendSum(dst []byte, t *cqltype.Type, a, b []byte) ([]byte, error) {
	if t.IsString() || len(a) == 0 || len(b) == 0 {
		return append(append(dst, a...), b...), nil
	}
	switch t.Kind {
	case cqltype.KindFloat:
		return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(cqltype.DecodeFloat(a)+cqltype.DecodeFloat(b)))), nil
	case cqltype.KindDouble:
		return append(dst, cqltype.EncodeDouble(cqltype.DecodeFloat(a)+cqltype.DecodeFloat(b))...), nil
	case cqltype.KindVarint:
		return append(dst, cqltype.EncodeVarint(new(big.Int).Add(cqltype.DecodeVarint(a), cqltype.DecodeVarint(b)))...), nil
	case cqltype.KindDecimal:
		terms := [2]cqltype.BigDecimal{cqltype.DecodeDecimal(a), cqltype.DecodeDecimal(b)}
		sum := cqltype.BigDecimal{Unscaled: new(big.Int), Scale: max(terms[0].Scale, terms[1].Scale)}
		for _, term := range terms {
			rescaled, err := term.Rescale(sum.Scale)
			if err != nil {
				return dst, err
			}
			sum.Unscaled.Add(sum.Unscaled, rescaled.Unscaled)
		}
		return append(dst, sum.Encode()...), nil
	default:
		return cqltype.AppendInt(dst, cqltype.DecodeInt(a)+cqltype.DecodeInt(b), len(b)), nil
	}
}
