package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mantodb/manto/internal/kafka/format"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/scan"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// preview reads what a table's topics hold when the query starts, and commits nothing.
type preview struct{ queue *schema.Table }

// Preview returns what SQL reads for a Kafka table. A bad message is a row with _error set.
func (*Service) Preview(queue *schema.Table) scan.Source { return preview{queue} }

func (p preview) Columns() (columns []sqltype.Column) {
	for _, column := range p.queue.Columns {
		columns = append(columns, sqltype.Column{Name: column.Name, Type: column.Type})
	}
	return columns
}

func (p preview) Scan(_ context.Context, wanted []int, _ []scan.Filter) ([]scan.Piece, error) {
	settings, err := ParseSettings(p.queue.Engine.Settings)
	if err != nil {
		return nil, err
	}
	decoder, err := format.NewDecoder(p.queue, settings.Options)
	return []scan.Piece{func(ctx context.Context, emit func([][]byte) error) error {
		values := make([][]byte, len(wanted))
		return readToEnd(ctx, settings, func(message *kgo.Record) error {
			rows, fault, err := decode(decoder, nil, message)
			if fault != nil {
				rows = [][][]byte{make([][]byte, len(p.queue.Engine.Fields))}
			}
			for i := 0; i < len(rows) && err == nil; i++ {
				for place, ordinal := range wanted {
					values[place] = valueOf(p.queue.Columns[ordinal], rows[i], message, fault)
				}
				err = emit(values)
			}
			return err
		})
	}}, err
}

func readToEnd(ctx context.Context, settings *Settings, visit func(*kgo.Record) error) error {
	client, err := settings.connect(consuming...)
	if err != nil {
		return err
	}
	defer client.Close()
	starts, err := listOffsets(ctx, kadm.NewClient(client).ListStartOffsets, settings.Topics)
	if err != nil {
		return err
	}
	ends, err := listOffsets(ctx, kadm.NewClient(client).ListCommittedOffsets, settings.Topics)
	if err != nil {
		return err
	}
	client.AddConsumePartitions(starts.toConsume())
	for next := starts; !next.reach(ends); {
		polling, cancel := context.WithTimeout(ctx, brokerTimeout)
		fetches := client.PollFetches(polling)
		cancel()
		if err := fetches.Err(); err != nil {
			return err
		}
		for message := range fetches.RecordsAll() {
			if next.set(message.Topic, message.Partition, message.Offset+1); message.Offset >= ends[message.Topic][message.Partition] {
				continue
			}
			if err := visit(message); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o offsets) reach(ends offsets) bool {
	for topic, partitions := range o {
		for partition, offset := range partitions {
			if offset < ends[topic][partition] {
				return false
			}
		}
	}
	return true
}
