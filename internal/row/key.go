package row

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

// A partition's keys share a prefix: table, token and partition key. The prefix alone is the key of the partition's
// head, which holds its tombstone and static cells, or the only row if the table has no clustering columns.
// The other keys go on with one of these tags.
const (
	// TagRow is followed by a clustering key.
	TagRow = 1
	// TagRange is followed by the bound at which a RangeTombstone starts.
	TagRange = 2
	// TagEnd sorts after every key of the partition.
	TagEnd = 3
)

const (
	// TableSize is the length of the table id that opens a key.
	TableSize = 4
	// TokenEnd is where the token that follows it ends.
	TokenEnd = TableSize + 8

	// afterAll sorts after any clustering component.
	afterAll = 0xff
	signBit  = 1 << 63
)

// AppendToken appends eight bytes that sort as tokens do.
func AppendToken(dst []byte, t token.Token) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(t)^signBit)
}

// DecodeToken reads the token that opens data.
func DecodeToken(data []byte) token.Token {
	return token.Token(binary.BigEndian.Uint64(data) ^ signBit)
}

// AppendPartition appends the prefix of a partition's keys, given its serialized partition key.
func AppendPartition(dst []byte, table schema.TableID, partitionKey []byte) []byte {
	dst = AppendToken(binary.BigEndian.AppendUint32(dst, uint32(table)), token.Of(partitionKey))
	return codec.AppendBytes(dst, partitionKey)
}

// PartitionSize returns the length of the partition prefix that opens key, or 0 if there is none.
func PartitionSize(key []byte) int {
	if len(key) <= TokenEnd {
		return 0
	}
	size, width := binary.Uvarint(key[TokenEnd:])
	if width <= 0 || size > uint64(len(key)-TokenEnd-width) {
		return 0
	}
	return TokenEnd + width + int(size)
}

// PartitionKeyOf returns the serialized partition key in a key.
func PartitionKeyOf(key []byte) []byte {
	d := codec.NewDecoder(key[TokenEnd:])
	return d.Bytes()
}

// AppendKey appends the key of the row whose primary key opens values.
func AppendKey(dst []byte, table *schema.Table, values [][]byte) []byte {
	dst = AppendPartition(dst, table.ID, token.AppendKey(nil, values[:table.PartitionKeySize]))
	return AppendRowSuffix(dst, table, values[table.PartitionKeySize:][:table.ClusteringSize])
}

// AppendClustering appends the order-preserving form of a clustering key, or of its first components.
func AppendClustering(dst []byte, table *schema.Table, values [][]byte) []byte {
	for i, column := range table.Clustering()[:len(values)] {
		dst = column.Type.AppendKey(dst, values[i], column.Descending)
	}
	return dst
}

// KeyKeepsValues reports whether a table's keys give back its clustering values exactly. If not, records hold them too.
func KeyKeepsValues(table *schema.Table) bool {
	return !slices.ContainsFunc(table.Clustering(), func(c *schema.Column) bool { return !c.Type.KeyKeepsValue() })
}

// AppendRowSuffix appends what follows the partition prefix in a row's key. Without clustering values that is nothing.
func AppendRowSuffix(dst []byte, table *schema.Table, clustering [][]byte) []byte {
	if len(clustering) == 0 {
		return dst
	}
	return AppendClustering(append(dst, TagRow), table, clustering)
}

// Bound is one end of a Slice: the first components of a clustering key. With no values it is open.
type Bound struct {
	Values [][]byte
	// Exclusive leaves out the rows whose clustering key begins with Values.
	Exclusive bool
}

// Slice is a run of rows in a partition. Start and End are in the table's clustering order, whatever the direction
// of the read: on a descending column, c > 5 is an End. The zero Slice holds every row.
type Slice struct {
	Start, End Bound
}

// AppendStart appends the least clustering key that is in the slice.
func (s *Slice) AppendStart(dst []byte, table *schema.Table) []byte {
	dst = AppendClustering(dst, table, s.Start.Values)
	if s.Start.Exclusive && len(s.Start.Values) > 0 {
		dst = append(dst, afterAll)
	}
	return dst
}

// AppendEnd appends the least clustering key that is past the slice.
func (s *Slice) AppendEnd(dst []byte, table *schema.Table) []byte {
	dst = AppendClustering(dst, table, s.End.Values)
	if !s.End.Exclusive || len(s.End.Values) == 0 {
		dst = append(dst, afterAll)
	}
	return dst
}

// RangeTombstone deletes the rows whose clustering keys are from Start up to, but not including, End.
type RangeTombstone struct {
	Start, End []byte
	Stamp
}

// Covers reports whether a clustering key is in the range.
func (r *RangeTombstone) Covers(clustering []byte) bool {
	return bytes.Compare(r.Start, clustering) <= 0 && bytes.Compare(clustering, r.End) < 0
}

// AppendValue appends all but Start, which is in the key.
func (r *RangeTombstone) AppendValue(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(r.Timestamp))
	return append(binary.AppendUvarint(dst, uint64(r.Expiry)), r.End...)
}

// DecodeRangeTombstone is the inverse of AppendValue.
func DecodeRangeTombstone(start, value []byte) (RangeTombstone, error) {
	d := codec.NewDecoder(value)
	stamp := Stamp{Timestamp: int64(d.Uint64()), Expiry: int64(d.Uvarint())}
	return RangeTombstone{Start: start, End: d.Rest(), Stamp: stamp}, d.Err()
}
