package columns

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/scan"
	"github.com/mantodb/manto/internal/sql/supervisor"
	"github.com/mantodb/manto/internal/token"
)

const (
	// keysPerStep and rowsPerStep bound one transaction, and so how long a query can wait for its turn.
	keysPerStep = 200_000
	rowsPerStep = 1_000_000
	// keysPerPiece lets several cores share the reading of changed rows.
	keysPerPiece = 1000
)

// refresh applies the journal up to a position, and the expiries that are due.
func (c *tableCopy) refresh(table *schema.Table, end uint64) error {
	now := c.config.Clock()
	for backlog := c.journal.Backlog(c.id); backlog.Start < end; backlog = c.journal.Backlog(c.id) {
		keys, spans, next := backlog.Changes(keysPerStep)
		var replaced []token.Range
		for _, span := range spans {
			replaced = append(replaced, tokensIn(span, c.id))
		}
		if err := c.uncover(table, Union(replaced...)); err != nil {
			return err
		} else if err := c.reread(table, keys, now); err != nil {
			return err
		}
		c.journal.Consume(c.id, next)
	}
	for c.nextExpiry <= now.Unix() {
		if err := c.expire(table, now); err != nil {
			return err
		}
	}
	return nil
}

// uncover gives up some tokens, and any that the node no longer holds.
func (c *tableCopy) uncover(table *schema.Table, replaced Ranges) error {
	l := c.layout.Load()
	kept := l.Covered.without(replaced).Intersect(c.replicas.held(table.KeyspaceID))
	if slices.Equal(kept, l.Covered) {
		return nil
	} else if len(kept) == 0 {
		return c.startAgain(table, l.Shapes)
	}
	// The note comes first: it must never claim rows that are gone.
	if err := c.setLayout(l.covering(kept)); err != nil {
		return err
	}
	return c.update(l.Covered.without(kept).deletions(l.Name))
}

func (c *tableCopy) expire(table *schema.Table, now time.Time) error {
	if err := c.uncover(table, nil); err != nil {
		return err
	}
	due, err := c.query("SELECT %s FROM %s WHERE %s <= %d LIMIT %d", keyColumn, c.layout.Load().Name, expiryColumn, now.Unix(), keysPerStep)
	if err != nil {
		return err
	}
	keys := make([][]byte, len(due))
	for i := range due {
		keys[i] = due[i][0]
	}
	// A crash can leave rows outside what is covered, which reread would pass over.
	if l := c.layout.Load(); slices.ContainsFunc(keys, func(key []byte) bool { return !l.Covered.contains(tokenOf(key)) }) {
		err = c.update(l.Covered.complement().deletions(l.Name))
	}
	if err := cmp.Or(err, c.reread(table, keys, now)); err != nil {
		return err
	}
	return c.findNextExpiry()
}

func tokenOf(key []byte) token.Token { return row.DecodeToken(key[row.TableSize:]) }

// changes is what some changed keys ask to be read again.
type changes struct {
	table *schema.Table
	// rows holds stored keys in order. With static columns it also has the key of each one's partition, which is that of the
	// stand-in for a partition without rows.
	rows [][]byte
	// tokens are those of partitions that changed as a whole.
	tokens []token.Token
}

func sortChanges(table *schema.Table, keys [][]byte, covered Ranges) *changes {
	ch := &changes{table: table}
	hasStatics := slices.ContainsFunc(table.Columns, func(column *schema.Column) bool { return column.Kind == schema.Static })
	for _, key := range keys {
		switch size := row.PartitionSize(key); {
		case size == 0 || !covered.contains(tokenOf(key)):
		case table.ClusteringSize > 0 && (size == len(key) || key[size] != row.TagRow):
			ch.tokens = append(ch.tokens, tokenOf(key))
		case hasStatics:
			ch.rows = append(ch.rows, key, key[:size])
		default:
			ch.rows = append(ch.rows, key)
		}
	}
	slices.Sort(ch.tokens)
	slices.SortFunc(ch.rows, bytes.Compare)
	ch.tokens = slices.Compact(ch.tokens)
	ch.rows = slices.DeleteFunc(slices.CompactFunc(ch.rows, bytes.Equal), func(key []byte) bool {
		_, whole := slices.BinarySearch(ch.tokens, tokenOf(key))
		return whole
	})
	return ch
}

// reread replaces what the copy has of some stored keys with what the row store has now, in one transaction.
func (c *tableCopy) reread(table *schema.Table, keys [][]byte, now time.Time) error {
	l := c.layout.Load()
	ch := sortChanges(table, keys, l.Covered)
	if len(ch.rows)+len(ch.tokens) == 0 {
		return nil
	}
	var readers []*reader
	var pieces []scan.Piece
	add := func(read func(*reader) error) {
		r := c.newReader(table, now)
		readers, pieces = append(readers, r), append(pieces, r.piece(read))
	}
	sql := "BEGIN;"
	for keys := range slices.Chunk(ch.rows, keysPerPiece) {
		add(func(r *reader) error { return r.readKeys(keys) })
	}
	if len(ch.rows) > 0 {
		sql += fmt.Sprintf("DELETE FROM %s USING %s(1) changed WHERE %[1]s.%[3]s = changed.%[3]s AND %[1]s.%[4]s = changed.%[4]s;",
			l.Name, ipc.ScanFunction, tokenColumn, hashColumn)
	}
	for _, t := range ch.tokens {
		add(func(r *reader) error {
			return r.read(row.Read{Range: token.Range{Start: t - 1, End: t}, StaticRows: true}, nil)
		})
	}
	if len(ch.tokens) > 0 {
		sql += fmt.Sprintf("DELETE FROM %s WHERE %s IN (FROM %s(2));", l.Name, tokenColumn, ipc.ScanFunction)
	}
	input := newInput(l.inputColumns(), 0, pieces...)
	err := c.update(sql+insertion(l), input, ch.rowsInput(), ch.tokensInput())
	for _, r := range readers {
		c.nextExpiry = min(c.nextExpiry, r.nextExpiry)
	}
	return c.widen(table, input, err)
}

func insertion(l *layout) string {
	return fmt.Sprintf("INSERT INTO %s FROM %s(0); COMMIT", l.Name, ipc.ScanFunction)
}

// newInput returns an input whose pieces emit all its columns, as every statement here asks.
func newInput(columns []ipc.InputColumn, rows int, pieces ...scan.Piece) *supervisor.Input {
	return &supervisor.Input{
		Input: ipc.Input{Columns: columns, EstimatedRows: uint64(rows)},
		Scan: func(_ context.Context, wanted []int) ([]scan.Piece, error) {
			if len(wanted) != len(columns) || !slices.IsSorted(wanted) {
				return nil, fmt.Errorf("DuckDB asked for columns %v of %d", wanted, len(columns))
			}
			return pieces, nil
		},
	}
}

func (ch *changes) rowsInput() *supervisor.Input {
	return newInput(identityColumns, len(ch.rows), func(_ context.Context, emit func([][]byte) error) (err error) {
		var e encoder
		values := make([][]byte, len(identityColumns))
		for i := 0; i < len(ch.rows) && err == nil; i++ {
			values[0], values[1] = e.identity(ch.rows[i])
			err = emit(values)
		}
		return err
	})
}

func (ch *changes) tokensInput() *supervisor.Input {
	return newInput(identityColumns[:1], len(ch.tokens), func(_ context.Context, emit func([][]byte) error) (err error) {
		for i := 0; i < len(ch.tokens) && err == nil; i++ {
			err = emit([][]byte{cqltype.EncodeBigint(int64(ch.tokens[i]))})
		}
		return err
	})
}

// load copies the start of the tokens that the node holds and the copy lacks. It reports whether more are left.
func (c *tableCopy) load(table *schema.Table) (more bool, err error) {
	l := c.layout.Load()
	missing := c.replicas.held(table.KeyspaceID).without(l.Covered)
	if len(missing) == 0 {
		return false, nil
	}
	var loaded Ranges
	r := c.newReader(table, c.config.Clock())
	input := newInput(l.inputColumns(), 0, r.piece(func(r *reader) (err error) {
		loaded, err = r.readRanges(missing, rowsPerStep)
		return err
	}))
	input.Long = true
	// The rows of an earlier attempt may be there, if its note was never written.
	err = c.update("BEGIN;"+missing.deletions(l.Name)+insertion(l), input)
	if c.nextExpiry = min(c.nextExpiry, r.nextExpiry); err != nil {
		return true, c.widen(table, input, err)
	}
	return !loaded.covers(missing), c.setLayout(l.covering(Union(slices.Concat(l.Covered, loaded)...)))
}

// reader emits rows of the node's own replicas, in the layout of a copy.
type reader struct {
	encoder
	replicas replicas
	table    *schema.Table
	now      time.Time

	ctx  context.Context
	emit func([][]byte) error
}

func (c *tableCopy) newReader(table *schema.Table, now time.Time) *reader {
	return &reader{encoder: encoder{nextExpiry: row.Never}, replicas: c.replicas, table: table, now: now}
}

func (r *reader) piece(read func(*reader) error) scan.Piece {
	return func(ctx context.Context, emit func([][]byte) error) error {
		r.ctx, r.emit = ctx, emit
		return read(r)
	}
}

// read emits rows for as long as wanted, if it is set, takes them.
func (r *reader) read(read row.Read, wanted func(*row.Row) bool) (failure error) {
	read.Table, read.Now = r.table, r.now
	err := r.replicas.read(r.ctx, read, func(found *row.Row) bool {
		if wanted != nil && !wanted(found) {
			return false
		}
		failure = r.emit(r.encode(found))
		return failure == nil
	})
	return cmp.Or(failure, err)
}

func (r *reader) readKeys(keys [][]byte) (err error) {
	for _, key := range keys {
		read, suffix := row.Read{PartitionKey: row.PartitionKeyOf(key)}, key[row.PartitionSize(key):]
		var wanted func(*row.Row) bool
		if len(suffix) > 0 {
			exact := row.Bound{Values: make([][]byte, r.table.ClusteringSize)}
			rest := suffix[1:]
			for i, column := range r.table.Clustering() {
				if exact.Values[i], rest, err = column.Type.DecodeKey(nil, rest, column.Descending); err != nil {
					return err
				}
			}
			read.Slices = []row.Slice{{Start: exact, End: exact}}
		} else if r.table.ClusteringSize > 0 {
			read.StaticRows, wanted = true, (*row.Row).IsStaticOnly
		}
		if err := r.read(read, wanted); err != nil {
			return err
		}
	}
	return nil
}

// readRanges stops between two tokens once it has read enough rows, and returns the tokens that it has been through.
func (r *reader) readRanges(ranges Ranges, enough int) (done Ranges, err error) {
	for _, whole := range ranges {
		part, last := whole, whole.Start
		err := r.read(row.Read{Range: whole, StaticRows: true}, func(found *row.Row) bool {
			if enough--; enough < 0 && found.Token() != last {
				part.End = found.Token() - 1
				return false
			}
			last = found.Token()
			return true
		})
		if done = append(done, part); err != nil || part != whole {
			return Union(done...), err
		}
	}
	return done, nil
}
