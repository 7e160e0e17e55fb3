package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mantodb/manto/internal/delivery"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/view/sqlview"
)

// Send implements view.Sink: it produces the changes to a table, or to a view's totals.
func (s *Service) Send(ctx context.Context, program *sqlview.Program, changes delivery.Changes, rows func(after uint64) ([]sqlview.Result, error)) error {
	return s.sendOn(ctx, program, delivery.StreamInto(program.Holder, changes.View, changes.Source), changes.From, changes.To(), rows)
}

// sendOn produces the rows of a run of a stream whose target is a Kafka table, but for those that the topic has already.
func (s *Service) sendOn(ctx context.Context, program *sqlview.Program, stream tablet.Stream, from, to uint64,
	rows func(after uint64) ([]sqlview.Result, error),
) error {
	p, err := s.producers.get(s.transactionalID(program.Holder, fmt.Sprint(stream.View, " ", stream.Source)), program.Holder)
	if err != nil {
		return err
	}
	return p.transact(ctx, to, func(reached uint64) (messages []*kgo.Record, err error) {
		// Kafka forgets the offsets of an idle group, but by then the source has moved past them too.
		results, err := rows(max(from, reached))
		if err != nil {
			return nil, err
		}
		for _, result := range results {
			// A row that no broker would take must not hold up the outbox, and in the end its table's writers.
			if message, err := p.compose(program.Holder, program.Columns, result.Values); errors.Is(err, errTooLarge) {
				s.config.Logger.Warn("a view has left out a row", "topic", p.settings.Topics[0], "cause", err)
			} else if err != nil {
				return nil, err
			} else {
				messages = append(messages, message)
			}
		}
		return messages, nil
	})
}

// transactionalID includes the cluster's id, since the tablets of a restored cluster count their positions anew.
func (s *Service) transactionalID(queue *schema.Table, source string) string {
	return fmt.Sprintf("manto-%s-%d-%s", s.config.Cluster.Snapshot().ClusterID, queue.ID, strings.ReplaceAll(source, " ", "-"))
}

// compose makes the message of one row. Its key is the _key column, or else the first declared one, so that the changes
// to one thing stay in one partition, in order.
func (p *producer) compose(queue *schema.Table, columns []*schema.Column, values [][]byte) (message *kgo.Record, err error) {
	message = new(kgo.Record)
	declared := make([][]byte, len(queue.Engine.Fields))
	for i, column := range columns {
		switch {
		case column.Ordinal < len(declared):
			declared[column.Ordinal] = values[i]
		case column.Name == "_key":
			message.Key = values[i]
		default:
			return nil, errNotWritable(column)
		}
	}
	if message.Key == nil && declared[0] != nil {
		message.Key = []byte(queue.Columns[0].Type.Format(declared[0]))
	}
	if message.Value, err = p.settings.Encode(queue, declared); len(message.Key)+len(message.Value) > maxMessageBytes {
		return nil, errTooLarge
	}
	return message, err
}
