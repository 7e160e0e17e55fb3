package columns

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/token"
)

// Between the two steps of a split, some tokens are in neither half. A follower also takes a moment to learn of a new table.
const (
	splitPause    = 10 * time.Millisecond
	splitAttempts = 100
)

// replicas is the node's own share of the rows.
type replicas struct{ cluster *cluster.Cluster }

// held returns the tokens of which the node is a voter. Unlike the ranges of the replicas themselves, a split leaves no gap in them.
func (r replicas) held(keyspace schema.KeyspaceID) Ranges {
	var ranges []token.Range
	for _, t := range r.cluster.Snapshot().Topology.Keyspaces[keyspace] {
		if slices.Contains(t.Voters, r.cluster.Transport.Self()) {
			ranges = append(ranges, t.Range)
		}
	}
	return Union(ranges...)
}

// DiskBytes estimates the size of a table's rows on disk, in one replica of each tablet, from those that the node has.
func (m *Manager) DiskBytes(table *schema.Table) int64 {
	var size int64
	var ranges Ranges
	for _, local := range m.config.Cluster.Replicas.All() {
		if local.Keyspace() == table.KeyspaceID {
			size, ranges = size+local.Tablet().TableSize(table.ID), append(ranges, local.Range())
		}
	}
	if size == 0 {
		return 0
	}
	return int64(float64(size) / ranges.Fraction())
}

// read reads what the replicas have applied, and no pending write. It fails for tokens that the node does not have.
func (r replicas) read(ctx context.Context, read row.Read, visit func(*row.Row) bool) error {
	left, wanted, attempts := read.Tokens(), true, 0
	for wanted && !left.IsEmpty() {
		err := tablet.ErrWrongRange
		if local := r.cluster.Replicas.Find(read.Table.KeyspaceID, left.Start+1); local != nil {
			if read.Range = left.Intersect(local.Range()); read.Range.Start == left.Start && !read.Range.IsEmpty() {
				err = local.Tablet().Read(&read, func(found *row.Row) bool {
					wanted = visit(found)
					return wanted
				})
			}
		}
		if attempts++; err == nil {
			left.Start, attempts = read.Range.End, 0
		} else if !errors.Is(err, tablet.ErrWrongRange) && !errors.Is(err, row.ErrUnknownTable) || attempts == splitAttempts || ctx.Err() != nil {
			return err
		} else {
			time.Sleep(splitPause)
		}
	}
	return nil
}
