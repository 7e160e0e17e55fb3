package columns

import (
	"cmp"
	"context"
	"time"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/scan"
)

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
