package activity

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/panics"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

const (
	// OversizedBytes is the size of a partition from which writes to it draw a warning.
	OversizedBytes = 100_000_000

	// One request in sampleEvery is counted, and every write of largeWrite bytes or more.
	sampleEvery = 256
	largeWrite  = 16 << 10
	maxCounted  = 2048
	// A partition is measured once measureAfter bytes have been written to it, and again when it could be halfway to the limit.
	measureAfter   = 4 << 20
	measureTimeout = time.Minute
)

// HotPartition is an estimate of the requests that this node has coordinated for one partition.
type HotPartition struct {
	Table         schema.TableID
	Key           string
	Reads, Writes int64

	// unmeasured is how many more bytes may be written before the partition is measured.
	unmeasured int64
}

type partitionID struct {
	table schema.TableID
	key   string
}

// Hot finds the busiest partitions by sampling, and the oversized among them by reading them. It may be shared between goroutines.
type Hot struct {
	reader row.Reader
	schema func() *schema.Schema

	// oversized is nil unless there is one, so that a write pays one load.
	oversized atomic.Pointer[map[partitionID]bool]
	measuring atomic.Bool

	mu      sync.Mutex // guards counted
	counted map[partitionID]*HotPartition
}

// NewHot returns a Hot that measures partitions through reader.
func NewHot(reader row.Reader, current func() *schema.Schema) *Hot {
	return &Hot{reader: reader, schema: current, counted: map[partitionID]*HotPartition{}}
}

// Read implements row.Reader, counting the reads of one partition.
func (h *Hot) Read(ctx context.Context, read *row.Read, level consistency.Level, visit func(*row.Row) bool) error {
	err := h.reader.Read(ctx, read, level, visit)
	if err == nil && read.PartitionKey != nil && rand.N(sampleEvery) == 0 {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.entry(partitionID{read.Table.ID, string(read.PartitionKey)}).Reads += sampleEvery
	}
	return err
}

// NoteWrite counts a write, and reports whether it goes to a partition that is known to be oversized.
func (h *Hot) NoteWrite(write *row.Write) (oversized bool) {
	known := h.oversized.Load()
	for _, mutation := range write.Mutations {
		if len(mutation) >= largeWrite {
			h.count(write.Keyspace, mutation, 1)
		} else if rand.N(sampleEvery) == 0 {
			h.count(write.Keyspace, mutation, sampleEvery)
		}
		oversized = oversized || known != nil && (*known)[partitionID{mutation.Table(), string(row.PartitionKeyOf(mutation))}]
	}
	return oversized
}

func (h *Hot) count(keyspace schema.KeyspaceID, mutation row.Mutation, weight int64) {
	id := partitionID{mutation.Table(), string(row.PartitionKeyOf(mutation))}
	h.mu.Lock()
	defer h.mu.Unlock()
	entry := h.entry(id)
	entry.Writes += weight
	if entry.unmeasured -= weight * int64(len(mutation)); entry.unmeasured <= 0 && h.measuring.CompareAndSwap(false, true) {
		go h.measure(keyspace, id)
	}
}

// entry makes room by forgetting the quieter half.
func (h *Hot) entry(id partitionID) *HotPartition {
	if h.counted[id] != nil {
		return h.counted[id]
	}
	if len(h.counted) >= maxCounted {
		for _, quiet := range h.busiestFirst()[maxCounted/2:] {
			delete(h.counted, partitionID{quiet.Table, quiet.Key})
		}
	}
	h.counted[id] = &HotPartition{Table: id.table, Key: strings.Clone(id.key), unmeasured: measureAfter}
	return h.counted[id]
}

func (h *Hot) busiestFirst() []*HotPartition {
	return slices.SortedFunc(maps.Values(h.counted), func(a, b *HotPartition) int { return cmp.Compare(b.Reads+b.Writes, a.Reads+a.Writes) })
}

// Busiest returns the partitions that have been sampled more than once, busiest first.
func (h *Hot) Busiest() (partitions []HotPartition) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, partition := range h.busiestFirst() {
		if partition.Reads+partition.Writes > sampleEvery {
			partitions = append(partitions, *partition)
		}
	}
	return partitions
}

// measure reads a partition, no further than the limit. One that cannot be read counts as small.
func (h *Hot) measure(keyspaceID schema.KeyspaceID, id partitionID) {
	defer h.measuring.Store(false)
	defer panics.Catch(new(error), nil)
	ctx, cancel := context.WithTimeout(context.Background(), measureTimeout)
	defer cancel()
	size := 0
	for _, keyspace := range h.schema().Keyspaces {
		if keyspace.ID == keyspaceID && keyspace.TableByID(id.table) != nil {
			read := &row.Read{Table: keyspace.TableByID(id.table), PartitionKey: []byte(id.key), Now: time.Now()}
			_ = h.reader.Read(ctx, read, consistency.One, func(r *row.Row) bool {
				record, _ := r.Record()
				size += len(r.Position()) + len(record)
				return size <= OversizedBytes
			})
		}
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	h.entry(id).unmeasured = max(measureAfter, int64(OversizedBytes-size)/2)
	oversized := map[partitionID]bool{}
	if known := h.oversized.Load(); known != nil && len(*known) < maxCounted {
		oversized = maps.Clone(*known)
	}
	if delete(oversized, id); size > OversizedBytes {
		oversized[id], h.entry(id).unmeasured = true, OversizedBytes/2
	}
	if len(oversized) == 0 {
		h.oversized.Store(nil)
	} else {
		h.oversized.Store(&oversized)
	}
}
