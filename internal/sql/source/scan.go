package source

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/scan"
)

const (
	// scanRanges is the number of pieces in a full scan.
	scanRanges = 64
	// maxPushedKeys is the most partitions, or clustering keys, that are asked for by name.
	maxPushedKeys = 1000
)

// request is the WHERE clause of one piece.
type request struct {
	where  string
	values [][]byte
}

// Scan implements scan.Source. It asks for partitions by key if the filters name them, and else for ranges of the ring.
func (r *Remote) Scan(ctx context.Context, columns []int, filters []scan.Filter) ([]scan.Piece, error) {
	cluster, err := r.pool.cluster(ctx, r.table.Options)
	if err != nil {
		return nil, err
	}
	table := r.table.Schema
	var selected []*schema.Column
	for _, ordinal := range columns {
		selected = append(selected, table.Columns[ordinal])
	}
	if !slices.ContainsFunc(selected, (*schema.Column).IsKey) {
		selected = append(selected, table.Columns[0])
	}
	if r.table.Options.NoPushdown {
		filters = nil
	}
	var pieces []scan.Piece
	for _, each := range requests(table, filters) {
		text := fmt.Sprintf("SELECT %s FROM %s WHERE %s", ColumnList(selected, ", "), table, each.where)
		pieces = append(pieces, func(ctx context.Context, emit func([][]byte) error) error {
			for values, err := range cluster.Rows(ctx, text, each.values...) {
				if err == nil {
					err = validate(selected, values)
				}
				if err == nil {
					err = emit(values[:len(columns)])
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return pieces, nil
}

// validate catches a column that has been made anew with another type since the table was described.
func validate(columns []*schema.Column, values [][]byte) error {
	for i, column := range columns {
		if err := column.Type.Validate(values[i]); err != nil {
			return fmt.Errorf("column %s is no longer of type %s; create the view again: %w", column.Name, column.Type, err)
		}
	}
	return nil
}

func requests(table *schema.Table, filters []scan.Filter) (all []request) {
	clustering := clusteringRequest(table, filters)
	keys, byKey := partitionKeys(table, filters)
	for _, key := range keys {
		where, values := Equal(table.PartitionKey(), key)
		all = append(all, request{where + clustering.where, append(values, clustering.values...)})
	}
	if byKey {
		return all
	}
	for _, within := range SplitRing(scanRanges) {
		where, bounds := InRange(table, within)
		all = append(all, request{where + clustering.where + " ALLOW FILTERING", append(bounds, clustering.values...)})
	}
	return all
}

// pushable reports whether Cassandra compares values of a type as SQL does.
func pushable(t *cqltype.Type, operator scan.Operator) bool {
	switch t.Kind {
	case cqltype.KindBlob, cqltype.KindBoolean, cqltype.KindDate, cqltype.KindTime, cqltype.KindTimestamp:
		return true
	case cqltype.KindUUID, cqltype.KindTimeUUID, cqltype.KindInet:
		return operator == scan.Equal
	}
	return t.IsString() || t.IsInteger()
}

// find returns the distinct values of the first filter on a column that has one of the operators.
func find(filters []scan.Filter, column *schema.Column, operators ...scan.Operator) (scan.Filter, bool) {
	for _, filter := range filters {
		if filter.Column == column.Ordinal && slices.Contains(operators, filter.Operator) && pushable(column.Type, filter.Operator) {
			filter.Values = slices.CompactFunc(slices.SortedFunc(slices.Values(filter.Values), bytes.Compare), bytes.Equal)
			return filter, true
		}
	}
	return scan.Filter{}, false
}

// partitionKeys lists the partitions that the filters name, if they do.
func partitionKeys(table *schema.Table, filters []scan.Filter) (keys [][][]byte, named bool) {
	keys = [][][]byte{nil}
	for _, column := range table.PartitionKey() {
		filter, found := find(filters, column, scan.Equal)
		if !found || len(keys)*len(filter.Values) > maxPushedKeys {
			return nil, false
		}
		var longer [][][]byte
		for _, key := range keys {
			for _, value := range filter.Values {
				// Cassandra refuses an empty key, so it holds none.
				if len(value) > 0 || table.PartitionKeySize > 1 {
					longer = append(longer, append(slices.Clip(key), value))
				}
			}
		}
		keys = longer
	}
	return keys, true
}

// clusteringRequest takes equalities on a prefix of the clustering key, and then a list or a range. Its clause opens with AND.
func clusteringRequest(table *schema.Table, filters []scan.Filter) (r request) {
	for _, column := range table.Clustering() {
		name := " AND " + cqltype.QuoteName(column.Name)
		filter, found := find(filters, column, scan.Equal)
		if found && len(filter.Values) == 1 {
			r.where, r.values = r.where+name+" = ?", append(r.values, filter.Values[0])
			continue
		} else if found && len(filter.Values) > 1 && len(filter.Values) <= maxPushedKeys {
			return request{r.where + name + " IN (?" + strings.Repeat(", ?", len(filter.Values)-1) + ")", append(r.values, filter.Values...)}
		}
		for _, side := range [][]scan.Operator{{scan.Greater, scan.GreaterEqual}, {scan.Less, scan.LessEqual}} {
			if bound, found := find(filters, column, side...); found {
				r.where, r.values = r.where+name+" "+string(bound.Operator)+" ?", append(r.values, bound.Values[0])
			}
		}
		break
	}
	return r
}
