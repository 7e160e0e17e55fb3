package row

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
)

// Write is a list of mutations of one keyspace. Those that fall in one tablet apply together or not at all.
type Write struct {
	Keyspace  schema.KeyspaceID
	Mutations []Mutation
	// Conditions must all hold for the write to apply. They are about the partition of the first mutation,
	// which every other mutation must share.
	Conditions []Condition

	// Builder has the memory for Mutations: w.Add(w.Builder.Finish()).
	Builder Builder
}

// Reset empties the write and keeps its buffers.
func (w *Write) Reset() {
	w.Keyspace, w.Mutations, w.Conditions = 0, w.Mutations[:0], w.Conditions[:0]
	w.Builder.Reset()
}

// Add appends a mutation.
func (w *Write) Add(mutation Mutation) { w.Mutations = append(w.Mutations, mutation) }

// IsIdempotent reports whether applying the write twice is the same as applying it once.
func (w *Write) IsIdempotent() bool { return w.lacks(Positions | ReadsRow) }

// IsPlain reports whether the write can be accepted without a look at any row.
func (w *Write) IsPlain() bool { return w.lacks(ReadsRow) }

func (w *Write) lacks(traits Traits) bool {
	return len(w.Conditions) == 0 && !slices.ContainsFunc(w.Mutations, func(m Mutation) bool { return m.Traits()&traits != 0 })
}

// AppendWrite appends the encoding of mutations, which may be some of a Write's, and of their conditions.
func AppendWrite(dst []byte, mutations []Mutation, conditions []Condition) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(mutations)))
	for _, mutation := range mutations {
		dst = codec.AppendBytes(dst, mutation)
	}
	for i := range conditions {
		dst = conditions[i].appendTo(dst)
	}
	return dst
}

// DecodeWrite is the inverse of AppendWrite. It sets w's mutations and conditions, which point into data.
func DecodeWrite(w *Write, data []byte) error {
	w.Mutations, w.Conditions = w.Mutations[:0], w.Conditions[:0]
	d := codec.NewDecoder(data)
	for range d.Count() {
		mutation := Mutation(d.Bytes())
		if !mutation.isWellFormed() {
			return codec.ErrMalformed
		}
		w.Add(mutation)
	}
	for d.More() {
		w.Conditions = slices.Grow(w.Conditions, 1)[:len(w.Conditions)+1]
		w.Conditions[len(w.Conditions)-1].decode(&d)
	}
	return d.Err()
}

// Outcome is the answer to a write.
type Outcome struct {
	// Applied is false only if a condition did not hold.
	Applied bool
	// Current then has the rows that the conditions name and that exist, in clustering order, with their static cells.
	// If none does but the partition has static cells, it has those alone. A condition on static columns alone
	// names the first row of the partition.
	Current Page
}

// Completion hears the end of a submitted write, once, on any goroutine. It must not block.
type Completion interface {
	Complete(Outcome, error)
}

// Writer applies writes.
type Writer interface {
	// Write returns when the write has reached the level.
	Write(ctx context.Context, w *Write, level consistency.Level) (Outcome, error)
	// Submit is Write without waiting. It copies what it needs of w before it returns, and may call done before that.
	Submit(w *Write, level consistency.Level, done Completion)
	// Truncate removes every row of a table.
	Truncate(ctx context.Context, table *schema.Table) error
}
