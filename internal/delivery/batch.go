package delivery

import (
	"context"
	"errors"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/token"
)

// WriteAtomically applies writes without conditions so that all of them happen or none, whatever crashes.
//
// One tablet commits the whole batch: it applies its own part and queues the rest, which is then delivered. So a batch
// needs majorities at any level, and one that falls in a single tablet costs no more than an unlogged one.
func (s *Service) WriteAtomically(ctx context.Context, writes []*row.Write, level consistency.Level) error {
	if level.NeedsOneReplica() {
		level = consistency.Quorum
	}
	if err := eachMutation(writes, func(keyspace schema.KeyspaceID, mutation row.Mutation) error {
		err := s.CheckAvailable(keyspace, mutation.Token(), level)
		if err == nil && tablet.MayBeRefused(mutation) {
			_, err = s.Execute(ctx, keyspace, mutation.Token(), tablet.TrialCommand(mutation))
		}
		return err
	}); err != nil {
		return asLogTimeout(err)
	}
	first := writes[0]
	data, err := s.ExecuteOnce(ctx, first.Keyspace, first.Mutations[0].Token(), func(id tablet.RetryID) []byte {
		return tablet.BatchCommand(id, writes)
	})
	if err != nil {
		return asLogTimeout(err)
	}
	receipt, err := tablet.DecodeReceipt(data)
	if err == nil && receipt.Position > 0 {
		_, err = s.flush(ctx, first.Keyspace, around(receipt.Range.Start+1), tablet.BatchLog)
	}
	if err == nil {
		err = s.confirm(ctx, writes, level)
	}
	if err != nil {
		return &cqlerr.Error{
			Code: cqlerr.WriteTimeout, WriteType: "BATCH", Level: level, Required: 1,
			Message: "Operation timed out - the batch is logged and will be applied in full, but has not been yet: " + err.Error(),
		}
	}
	return nil
}

func (s *Service) confirm(ctx context.Context, writes []*row.Write, level consistency.Level) error {
	if level == consistency.Quorum || level == consistency.LocalQuorum {
		return nil
	}
	for _, w := range writes {
		for _, span := range s.Spans(w.Keyspace, token.All) {
			for _, mutation := range w.Mutations {
				if !span.Contains(mutation.Token()) {
					continue
				}
				if err := s.Confirm(ctx, w.Keyspace, mutation.Token(), level); err != nil {
					return err
				}
				break
			}
		}
	}
	return nil
}

func eachMutation(writes []*row.Write, visit func(schema.KeyspaceID, row.Mutation) error) error {
	for _, w := range writes {
		for _, mutation := range w.Mutations {
			if err := visit(w.Keyspace, mutation); err != nil {
				return err
			}
		}
	}
	return nil
}

// asLogTimeout tells drivers that a timeout came before the batch was known to be logged.
func asLogTimeout(err error) error {
	if timeout, ok := errors.AsType[*cqlerr.Error](err); ok && timeout.Code == cqlerr.WriteTimeout {
		renamed := *timeout
		renamed.WriteType = "BATCH_LOG"
		return &renamed
	}
	return err
}

// finishBatches delivers a run of the batch log, to one keyspace after another.
func (s *Service) finishBatches(ctx context.Context, batches Changes) error {
	itemsAfter := func(position uint64) map[schema.KeyspaceID][]tablet.Item {
		items := map[schema.KeyspaceID][]tablet.Item{}
		for _, entry := range batches.After(position) {
			for keyspace, mutation := range entry.Mutations() {
				items[keyspace] = append(items[keyspace], tablet.Item{Kind: tablet.Write, Key: mutation})
			}
		}
		return items
	}
	for keyspace := range itemsAfter(batches.From) {
		err := s.Courier.Deliver(ctx, Run{
			Stream: tablet.Stream{Source: batches.Source}, Keyspace: keyspace, From: batches.From, To: batches.To(),
			Pack: func(after uint64) ([]tablet.Item, error) { return itemsAfter(after)[keyspace], nil },
		})
		if err != nil && !s.consumer.IsDropped(keyspace) {
			return err
		}
	}
	return nil
}
