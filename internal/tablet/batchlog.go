package tablet

import (
	"encoding/binary"
	"iter"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
)

// BatchCommand returns the command that commits a logged batch. The tablet of the first mutation applies those that
// are its own and queues the others in its BatchLog.
// It yields a Receipt with the position of that entry, or 0 if none was needed.
func BatchCommand(id RetryID, writes []*row.Write) []byte {
	command := appendCommand(nil, commandBatch, id)
	for _, w := range writes {
		for _, mutation := range w.Mutations {
			command = appendBatched(command, w.Keyspace, mutation)
		}
	}
	return command
}

func appendBatched(dst []byte, keyspace schema.KeyspaceID, mutation row.Mutation) []byte {
	return codec.AppendBytes(binary.AppendUvarint(dst, uint64(keyspace)), mutation)
}

// Mutations yields those of an entry of the BatchLog, with their keyspaces.
func (e Entry) Mutations() iter.Seq2[schema.KeyspaceID, row.Mutation] {
	return func(yield func(schema.KeyspaceID, row.Mutation) bool) {
		for d := codec.NewDecoder(e.Data); d.More(); {
			if !yield(schema.KeyspaceID(d.Uvarint()), d.Bytes()) {
				return
			}
		}
	}
}

func (m *machine) applyBatch(body []byte) Result {
	var own []row.Mutation
	var others []byte
	for keyspace, mutation := range (Entry{Data: body}).Mutations() {
		switch {
		case row.PartitionSize(mutation) == 0:
			return m.failed(codec.ErrMalformed)
		case keyspace == m.state.Keyspace && m.state.Range.Contains(mutation.Token()):
			own = append(own, mutation)
		case len(own) == 0:
			// Only the holder of the first token logs a batch, or else both halves of a split could.
			return Result{Err: ErrWrongRange}
		default:
			others = appendBatched(others, keyspace, mutation)
		}
	}
	o := m.state.Outboxes[BatchLog]
	if o == nil {
		o = &Outbox{NextExpiry: row.Never}
	}
	if len(others) > 0 && o.isFull() {
		return Result{Err: cqlerr.New(cqlerr.Overloaded, "Too many logged batches are waiting for replicas that do not answer")}
	}
	if err := m.checkOutboxes(own); err != nil {
		return Result{Err: err}
	}
	if _, err := m.applyWrite(own, nil); err != nil {
		return Result{Err: err}
	}
	if len(others) == 0 {
		return m.receipt(0)
	}
	m.state.Outboxes[BatchLog] = o
	m.enqueue(BatchLog, o, others)
	return m.receipt(o.Tail)
}

// MayBeRefused reports whether a tablet could refuse a mutation for what it holds.
func MayBeRefused(mutation row.Mutation) bool {
	return mutation.Traits()&row.ReadsRow != 0 || len(mutation) > MaxIndexedValueBytes
}

// TrialCommand returns a command that changes no row, but is refused if the mutation would be.
func TrialCommand(mutation row.Mutation) []byte {
	return row.AppendWrite(appendCommand(nil, commandTrial, RetryID{}), []row.Mutation{mutation}, nil)
}

func (m *machine) applyTrial(body []byte) Result {
	if err := row.DecodeWrite(&m.write, body); err != nil || len(m.write.Mutations) != 1 {
		return m.failed(codec.ErrMalformed)
	}
	_, err := m.admit(m.write.Mutations[0])
	if err == nil {
		_, err = m.resolve(m.write.Mutations, row.NoTimestamp)
	}
	return Result{Err: err}
}
