package row

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

// ErrWouldWait ends a NoWait read that would have to wait or to work for long. Rows may have been visited before it.
var ErrWouldWait = errors.New("the read would wait")

// ErrBadPosition refuses a Read whose After did not come from the table.
var ErrBadPosition = cqlerr.New(cqlerr.Protocol, "Invalid value for the paging state")

// Reader serves reads.
type Reader interface {
	// Read calls visit with each live row, in token and then clustering order, until it returns false.
	// The Row and its bytes are valid only during the call.
	Read(ctx context.Context, read *Read, level consistency.Level, visit func(*Row) bool) error
}

// Read describes the rows wanted from one table.
type Read struct {
	Table *schema.Table
	// PartitionKey is the serialized key of the one partition to read. If it is nil, all those in Range are read.
	PartitionKey []byte
	Range        token.Range
	// Slices, in clustering order and without overlap, pick rows in each partition. With none, all rows are read.
	Slices []Slice
	// Reverse reads each partition from its end.
	Reverse bool
	// After is nil, or the Position of the row after which to resume. With AfterPartition the rest of that
	// row's partition is passed over too. A position may come from a client: it is checked.
	After          []byte
	AfterPartition bool
	// StaticRows asks for one row, with null clustering and regular columns, from each partition that has live
	// static cells but no live row in the slices.
	StaticRows bool
	// Index, if set, picks the rows.
	Index *IndexLookup

	// Columns lists the ordinals of the columns that will be looked at, or is nil for all. Keys are always there.
	Columns []int
	// Limit is how many rows the visitor expects to take, or 0. It only sizes the pages of a remote read.
	Limit int
	// Now decides what has expired.
	Now time.Time
	// NoWait asks for ErrWouldWait instead of waiting, or of going through more than a few hundred rows.
	NoWait bool
}

// IndexLookup picks the rows that an index holds under one value, or under a range of values.
// While the index is being built the same rows come from a scan.
type IndexLookup struct {
	ID schema.IndexID
	// Low and High bound the value, in its type's own order; nil is open. For equality both are that value.
	Low, High                   []byte
	LowExclusive, HighExclusive bool
	// MapKey is the key of the entry, for an index on a map's entries.
	MapKey []byte
	// KeysOnly says that only the primary key will be looked at, so that the index alone can answer.
	KeysOnly bool
}

// Tokens returns the tokens that are left to read.
func (r *Read) Tokens() token.Range {
	if r.PartitionKey != nil {
		t := token.Of(r.PartitionKey)
		return token.Range{Start: t - 1, End: t}
	}
	tokens := r.Range
	if len(r.After) >= TokenEnd {
		if t := DecodeToken(r.After[TableSize:]); t > tokens.Start {
			tokens.Start = t - 1
		}
	}
	return tokens
}

// CheckPosition returns ErrBadPosition unless After is nil or could be a position in the table.
func (r *Read) CheckPosition() error {
	if r.After == nil {
		return nil
	}
	size := PartitionSize(r.After)
	if size == 0 || binary.BigEndian.Uint32(r.After) != uint32(r.Table.ID) || size < len(r.After) && r.After[size] != TagRow {
		return ErrBadPosition
	}
	return nil
}

// AppendRead appends the encoding of a read, for another node to serve. NoWait is left out.
func AppendRead(dst []byte, r *Read) []byte {
	dst = binary.AppendUvarint(dst, uint64(r.Table.ID))
	dst = codec.AppendValue(codec.AppendValue(dst, r.PartitionKey), r.After)
	for _, n := range [...]int64{int64(r.Range.Start), int64(r.Range.End), int64(r.Limit), r.Now.Unix()} {
		dst = binary.AppendVarint(dst, n)
	}
	for _, flag := range [...]bool{r.Reverse, r.AfterPartition, r.StaticRows} {
		dst = codec.AppendBool(dst, flag)
	}
	dst = binary.AppendUvarint(dst, uint64(len(r.Slices)))
	for _, slice := range r.Slices {
		for _, bound := range [...]Bound{slice.Start, slice.End} {
			dst = codec.AppendBool(codec.AppendValues(dst, bound.Values), bound.Exclusive)
		}
	}
	// Columns go by id, since the other node's version of the table may number them differently.
	if dst = codec.AppendBool(dst, r.Columns != nil); r.Columns != nil {
		dst = binary.AppendUvarint(dst, uint64(len(r.Columns)))
		for _, ordinal := range r.Columns {
			dst = binary.AppendUvarint(dst, uint64(r.Table.Columns[ordinal].ID))
		}
	}
	if index := r.Index; index != nil {
		dst = binary.AppendUvarint(dst, uint64(index.ID))
		dst = codec.AppendValue(codec.AppendValue(codec.AppendValue(dst, index.Low), index.High), index.MapKey)
		dst = codec.AppendBool(codec.AppendBool(codec.AppendBool(dst, index.LowExclusive), index.HighExclusive), index.KeysOnly)
	}
	return dst
}

// ErrUnknownTable refuses a read or write of a table that has been dropped, or that is not known here yet.
var ErrUnknownTable = cqlerr.New(cqlerr.Invalid, "unconfigured table: it has been dropped, or is still being created")

// DecodeRead is the inverse of AppendRead. lookup returns nil for a table that it does not know.
func DecodeRead(data []byte, lookup func(schema.TableID) *schema.Table) (*Read, error) {
	d := codec.NewDecoder(data)
	r := &Read{Table: lookup(schema.TableID(d.Uvarint())), PartitionKey: d.Value(), After: d.Value()}
	if r.Table == nil {
		return nil, ErrUnknownTable
	}
	r.Range = token.Range{Start: token.Token(d.Varint()), End: token.Token(d.Varint())}
	r.Limit, r.Now = int(d.Varint()), time.Unix(d.Varint(), 0)
	r.Reverse, r.AfterPartition, r.StaticRows = d.Bool(), d.Bool(), d.Bool()
	for range d.Count() {
		slice := Slice{Bound{d.Values(nil), d.Bool()}, Bound{d.Values(nil), d.Bool()}}
		if max(len(slice.Start.Values), len(slice.End.Values)) > r.Table.ClusteringSize {
			d.Fail()
		}
		r.Slices = append(r.Slices, slice)
	}
	if d.Bool() {
		r.Columns = []int{}
		for range d.Count() {
			if column := r.Table.ColumnByID(schema.ColumnID(d.Uvarint())); column != nil {
				r.Columns = append(r.Columns, column.Ordinal)
			}
		}
	}
	if d.More() {
		r.Index = &IndexLookup{ID: schema.IndexID(d.Uvarint()), Low: d.Value(), High: d.Value(), MapKey: d.Value(),
			LowExclusive: d.Bool(), HighExclusive: d.Bool(), KeysOnly: d.Bool()}
	}
	return r, d.Err()
}
