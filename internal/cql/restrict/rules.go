package restrict

import (
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/function"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// ErrNeedsFiltering refuses a read that would skip rows, unless it says ALLOW FILTERING.
var ErrNeedsFiltering = cqlerr.Invalidf("Cannot execute this query as it might involve data filtering and thus may have " +
	"unpredictable performance. If you want to execute this query despite the performance unpredictability, use ALLOW FILTERING")

// check applies the rules about a clause as a whole. Their order decides which error a client sees, so it is Cassandra's.
func (w *Where) check() error {
	indexed := slices.ContainsFunc(slices.Concat(w.partition, w.clustering, w.cells), w.isIndexed)
	if err := w.checkPartition(indexed); err != nil {
		return err
	}
	if w.usesIndex || w.partitionNeedsFilter() {
		w.unsought = append(w.unsought, w.partition)
	}
	if err := w.checkClustering(indexed); err != nil {
		return err
	}
	w.usesIndex = w.usesIndex || w.keyRange && slices.ContainsFunc(w.clustering, w.isIndexed)
	if w.usesIndex || w.clusteringNeedsFilter() {
		w.unsought = append(w.unsought, w.clustering)
		w.filtered = w.clusteringToFilter(w.isIndexed)
	}
	if len(w.cells) > 0 {
		if err := w.checkCells(indexed); err != nil {
			return err
		}
		w.unsought = append(w.unsought, w.cells)
	}
	if w.usesIndex && w.KeyHasIN() {
		return cqlerr.Invalidf("Select on indexed columns and with IN clause for the PRIMARY KEY are not supported")
	}
	return nil
}

func (w *Where) mayFilter() bool { return w.options.AllowFiltering || w.table.Virtual }

func (w *Where) partitionNeedsFilter() bool {
	return len(w.partition) > 0 &&
		(len(w.partition) < w.table.PartitionKeySize || w.partition.has(interval) || w.partition.has(membership))
}

// isOnToken reports whether the token bounds the read, as opposed to weeding a list of keys.
func (w *Where) isOnToken() bool {
	return w.token != nil && (len(w.partition) == 0 || w.partitionNeedsFilter())
}

func (w *Where) checkPartition(indexed bool) error {
	if use := w.options.Use; use.modifies() {
		switch missing := w.partition.missing(w.table.PartitionKey()); {
		case w.isOnToken():
			return cqlerr.Invalidf("The token function cannot be used in WHERE clauses for %s statements", use)
		case len(missing) > 0:
			return cqlerr.Invalidf("Some partition key parts are missing: %s", joinNames(missing))
		case w.partition.has(interval):
			return cqlerr.Invalidf("Only EQ and IN relation are supported on the partition key "+
				"(unless you use the token() function) for %s statements", use)
		}
		return nil
	}
	if w.partitionNeedsFilter() && !w.mayFilter() && !indexed {
		return ErrNeedsFiltering
	}
	open := !w.HasPartitionKey() || w.partitionNeedsFilter()
	w.keyRange, w.usesIndex = open || w.isOnToken(), open && indexed
	return nil
}

func (w *Where) clusteringNeedsFilter() bool {
	return len(w.clusteringToFilter(func(*restriction) bool { return false })) > 0
}

// clusteringToFilter returns the restrictions that do not extend a prefix of the clustering key, once some are left out.
func (w *Where) clusteringToFilter(leftOut func(*restriction) bool) (filtered restrictions) {
	next := w.table.PartitionKeySize
	for _, r := range w.clustering {
		if r.form == membership || r.first().Ordinal != next || leftOut(r) {
			filtered = append(filtered, r)
		} else if r.form != interval {
			next += len(r.columns)
		}
	}
	return filtered
}

func (w *Where) checkClustering(indexed bool) error {
	use := w.options.Use
	switch missing := w.clustering.missing(w.table.Clustering()); {
	case w.options.OnlyStatics && w.HasClustering() && use.modifies():
		return cqlerr.Invalidf("Invalid restrictions on clustering columns since the %s statement modifies only static columns", use)
	case w.options.OnlyStatics && w.HasClustering():
		return cqlerr.Invalidf("Cannot restrict clustering columns when selecting only static columns")
	case use == ForUpdate && w.clustering.has(interval):
		return cqlerr.Invalidf("Slice restrictions are not supported on the clustering columns in %s statements", use)
	case use == ForUpdate && !w.options.OnlyStatics && len(missing) > 0:
		return cqlerr.Invalidf("Some clustering keys are missing: %s", joinNames(missing))
	case !w.clusteringNeedsFilter():
	case indexed:
		w.usesIndex = true
	case w.options.AllowFiltering:
	case w.clustering.has(membership):
		return cqlerr.Invalidf("Clustering columns can only be restricted with CONTAINS with a secondary index or filtering")
	default:
		for i, restricted := range w.clustering.columns() {
			if expected := w.table.Clustering()[i]; restricted != expected {
				return cqlerr.Invalidf(`PRIMARY KEY column "%s" cannot be restricted as preceding column "%s" is not restricted`,
					restricted.Name, expected.Name)
			}
		}
	}
	return nil
}

func (w *Where) checkCells(indexed bool) error {
	if w.options.Use.modifies() {
		names := slices.Sorted(slices.Values(schema.ColumnNames(w.cells.columns())))
		return cqlerr.Invalidf("Non PRIMARY KEY columns found in where clause: %s ", strings.Join(names, ", "))
	}
	if w.options.Nearest != nil {
		if err := w.checkNearest(w.options.Nearest.Column); err != nil {
			return err
		}
	} else if slices.ContainsFunc(w.cells.columns(), w.isIndexedVector) {
		return cqlerr.Invalidf("Vector indexes only support ANN queries")
	}
	if !indexed && !w.mayFilter() {
		return ErrNeedsFiltering
	}
	w.usesIndex = w.usesIndex || indexed
	return nil
}

func (w *Where) isIndexedVector(column *schema.Column) bool {
	return column.Type.Kind == cqltype.KindVector && w.hasIndex(column)
}

func (w *Where) checkNearest(column *schema.Column) error {
	unindexed := func(column *schema.Column) bool { return !w.hasIndex(column) }
	clusteringIsSought := len(w.partition.missing(w.table.PartitionKey())) == 0 && !w.clusteringNeedsFilter()
	switch {
	case !function.IsFloatVector(column.Type):
		return cqlerr.Invalidf("ANN ordering is only supported on float vector indexes")
	case unindexed(column):
		return cqlerr.Invalidf("ANN ordering by vector requires the column to be indexed")
	case w.partitionNeedsFilter(), slices.ContainsFunc(w.cells.columns(), unindexed),
		!clusteringIsSought && slices.ContainsFunc(w.clustering.columns(), unindexed):
		return cqlerr.Invalidf("ANN ordering by vector requires all restricted column(s) to be indexed")
	}
	return nil
}

// CheckFiltering refuses a SELECT that lacks ALLOW FILTERING, if it scans and no one index settles all that it asks.
func (w *Where) CheckFiltering() error {
	if w.mayFilter() || !w.keyRange && !w.usesIndex {
		return nil
	}
	unsought := slices.Concat(w.unsought...)
	if len(unsought) == 0 && w.HasClustering() || len(unsought) > 0 && !w.oneGroupSettles(unsought) {
		return ErrNeedsFiltering
	}
	return nil
}
