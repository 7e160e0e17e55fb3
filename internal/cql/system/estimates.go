package system

import (
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/ring"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

// A sample ends at whichever of these it reaches first. 256 partitions give a count within about 6%.
const (
	sampledPartitions = 256
	sampledRows       = 20_000
)

func (t *Tables) registerEstimates() {
	t.Register(`CREATE TABLE system.size_estimates (keyspace_name text, table_name text, range_start text, range_end text,
		mean_partition_size bigint, partitions_count bigint, PRIMARY KEY (keyspace_name, table_name, range_start, range_end))
		WITH comment = 'sampled sizes of the ranges that end at the tokens of this node'`, t.estimates)
	t.Register(`CREATE TABLE system.table_estimates (keyspace_name text, table_name text, range_type text, range_start text,
		range_end text, mean_partition_size bigint, partitions_count bigint,
		PRIMARY KEY (keyspace_name, table_name, range_type, range_start, range_end))
		WITH comment = 'size_estimates under its newer name'`, t.estimates)
}

func (t *Tables) estimates(ctx context.Context, read *row.Read, emit func(Row)) error {
	ranges := t.primaryRanges()
	for _, keyspace := range wanted(t.cluster.Snapshot().Schema.Keyspaces, read.PartitionKey) {
		for _, table := range wanted(keyspace.Tables, firstClustering(read)) {
			if table.View != nil && table.View.HasTarget() {
				continue
			}
			partitions, meanSize, err := t.sample(ctx, table)
			if err != nil {
				return err
			}
			for _, tokens := range ranges {
				emit(Row{
					"keyspace_name": keyspace.Name, "table_name": table.Name, "range_type": "primary",
					"range_start": strconv.FormatInt(int64(tokens.Start), 10), "range_end": strconv.FormatInt(int64(tokens.End), 10),
					"partitions_count": int64(math.Round(partitions * ring.Fraction(tokens))), "mean_partition_size": meanSize,
				})
			}
		}
	}
	return nil
}

// primaryRanges returns the ranges that end at this node's tokens. One that wraps around the ring is cut in two.
func (t *Tables) primaryRanges() []token.Range {
	var all []token.Token
	for _, node := range t.cluster.Snapshot().Topology.Nodes {
		if node.TakesReplicas() {
			all = append(all, node.Tokens...)
		}
	}
	slices.Sort(all)
	var ranges []token.Range
	for _, end := range t.cluster.Self().Tokens {
		if at, found := slices.BinarySearch(all, end); found && at > 0 {
			ranges = append(ranges, token.Range{Start: all[at-1], End: end})
		} else if found {
			ranges = append(ranges, token.Range{Start: token.Min, End: end}, token.Range{Start: all[len(all)-1], End: token.Max})
		}
	}
	return slices.DeleteFunc(ranges, token.Range.IsEmpty)
}

// sample reads the start of a table. Tokens are uniform, so how far it gets tells how many partitions there are.
func (t *Tables) sample(ctx context.Context, table *schema.Table) (partitions float64, meanSize int64, err error) {
	var (
		seen, rows, size int64
		reached          = token.Max
	)
	read := &row.Read{Table: table, Range: token.All, Limit: sampledPartitions, Now: time.Now()}
	err = t.user.Read(ctx, read, consistency.One, func(each *row.Row) bool {
		if each.IsFirstInPartition() {
			seen++
		}
		for ordinal := range table.Columns {
			size += int64(len(each.Value(ordinal)))
		}
		if rows++; seen == sampledPartitions || rows == sampledRows {
			reached = each.Token()
		}
		return reached == token.Max
	})
	if seen == 0 {
		return 0, 0, err
	}
	return float64(seen) / ring.Fraction(token.Range{Start: token.Min, End: reached}), size / seen, err
}
