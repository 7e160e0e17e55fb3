package row

import (
	"bytes"
	"cmp"
	"slices"
)

// Serve answers a read from rows that are in memory, in any order, each with a value for every column of the table.
// It is for system tables: the rows have no stamps or cells, and Read.Index is not used.
func Serve(read *Read, rows [][][]byte, visit func(*Row) bool) error {
	if err := read.CheckPosition(); err != nil {
		return err
	}
	type keyed struct {
		key    []byte
		values [][]byte
	}
	var picked []keyed
	for _, values := range rows {
		if key := AppendKey(nil, read.Table, values); read.Wants(key) {
			picked = append(picked, keyed{key, values})
		}
	}
	slices.SortFunc(picked, func(a, b keyed) int { return read.Compare(a.key, b.key) })
	var loader Loader
	loader.Reset(read.Table, 0)
	for _, each := range picked {
		if partition := each.key[:PartitionSize(each.key)]; !bytes.Equal(partition, loader.Row.partition) {
			loader.Partition(partition, nil)
		}
		loader.Row.key = each.key
		copy(loader.Row.values, each.values)
		if !loader.Skipped() && !loader.Visit(visit) {
			break
		}
	}
	return nil
}

// Compare orders two keys of rows as the read visits them.
func (r *Read) Compare(a, b []byte) int {
	if !r.Reverse {
		return bytes.Compare(a, b)
	}
	return cmp.Or(bytes.Compare(a[:PartitionSize(a)], b[:PartitionSize(b)]), bytes.Compare(b, a))
}

// Wants reports whether a row's key is within the read's partitions and slices, and past its position.
func (r *Read) Wants(key []byte) bool {
	size := PartitionSize(key)
	if r.PartitionKey == nil && !r.Range.Contains(DecodeToken(key[TableSize:])) ||
		r.PartitionKey != nil && !bytes.Equal(PartitionKeyOf(key), r.PartitionKey) {
		return false
	}
	if r.After != nil && (r.Compare(key, r.After) <= 0 || r.SkipsPartition(key[:size])) {
		return false
	}
	return len(r.Slices) == 0 || size == len(key) || slices.ContainsFunc(r.Slices, func(s Slice) bool {
		bounds := RangeTombstone{Start: s.AppendStart(nil, r.Table), End: s.AppendEnd(nil, r.Table)}
		return bounds.Covers(key[size+1:])
	})
}

// SkipsPartition reports whether the read resumes just after the whole of the partition with this prefix.
func (r *Read) SkipsPartition(prefix []byte) bool {
	return bytes.HasPrefix(r.After, prefix) && (r.AfterPartition || len(r.After) == len(prefix))
}
