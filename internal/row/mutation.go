package row

import (
	"encoding/binary"
	"iter"

	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

// Mutation is an encoded change to one partition of one table: its prefix, a byte of Traits, and pairs of
// key suffix and value. Its methods expect one that a Builder made or that DecodeWrite returned.
type Mutation []byte

// Traits tell how a mutation must be applied, without a look at its cells.
type Traits uint8

// The traits.
const (
	// Positions marks list elements, whose places come from the log's order.
	Positions Traits = 1 << iota
	// ReadsRow marks counter updates, and list updates by index or by value.
	ReadsRow
	// Garbage marks tombstones and cells that expire.
	Garbage
)

// Partition returns the prefix of the partition's keys.
func (m Mutation) Partition() []byte { return m[:PartitionSize(m)] }

// Table returns the id of the table.
func (m Mutation) Table() schema.TableID { return schema.TableID(binary.BigEndian.Uint32(m)) }

// Token returns the partition's token.
func (m Mutation) Token() token.Token { return DecodeToken(m[TableSize:]) }

// Traits returns the mutation's traits.
func (m Mutation) Traits() Traits { return Traits(m[PartitionSize(m)]) }

// Parts yields what follows the partition prefix in each key that changes, with the record to merge there.
// After TagRange the value is that of a RangeTombstone instead.
func (m Mutation) Parts() iter.Seq2[[]byte, []byte] {
	return func(yield func(suffix, value []byte) bool) {
		for d := codec.NewDecoder(m[PartitionSize(m)+1:]); d.More(); {
			if !yield(d.Bytes(), d.Bytes()) {
				return
			}
		}
	}
}

// AppendPart adds a part to the mutation that ends dst.
func AppendPart(dst, suffix, value []byte) []byte {
	return codec.AppendBytes(codec.AppendBytes(dst, suffix), value)
}

func (m Mutation) isWellFormed() bool {
	size := PartitionSize(m)
	if size == 0 || size == len(m) {
		return false
	}
	d := codec.NewDecoder(m[size+1:])
	for d.More() {
		if suffix := d.Bytes(); len(suffix) > 0 && suffix[0] != TagRow && suffix[0] != TagRange {
			return false
		}
		d.Bytes()
	}
	return d.Err() == nil
}
