package kafka

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

// Dead letters are stored in an ordinary table of each keyspace that has a Kafka table. system.dead_letter_queue shows them all.
const (
	deadLetterTable = "kafka_dead_letters"
	// view_name is empty for a message that could not be decoded at all.
	deadLetterColumns = `table_name text, kafka_topic_name text, kafka_topic_id text, kafka_partition int, kafka_offset bigint, view_name text,
		event_time timestamp, error text, kafka_key blob, raw_message blob`
	deadLetterKey = `table_name, kafka_topic_name, kafka_topic_id, kafka_partition, kafka_offset, view_name`

	// DeadLetterDefinition creates that table in the current keyspace.
	DeadLetterDefinition = `CREATE TABLE IF NOT EXISTS ` + deadLetterTable + ` (` + deadLetterColumns + `, PRIMARY KEY ((` + deadLetterKey + `)))
		WITH comment = 'Kafka messages that could not be used'`
	deadLetterQueue = `CREATE TABLE system.dead_letter_queue (keyspace_name text, ` + deadLetterColumns + `,
		PRIMARY KEY (keyspace_name, ` + deadLetterKey + `)) WITH comment = 'Kafka messages that could not be used, of all keyspaces'`

	maxErrorLength = 1000
	// maxWriteBytes is how many bytes of letters go in one write, and maxShownBytes how many the system table can hold.
	maxWriteBytes = 4 << 20
	maxShownBytes = 128 << 20
	rowOverhead   = 1 << 10
)

type deadLetter struct {
	message *kgo.Record
	view    *schema.Table
	cause   error
}

func (b *block) setAside(ctx context.Context) error {
	if len(b.letters) == 0 {
		return nil
	}
	first, table := b.letters[0], b.config.Cluster.Schema().Table(b.queue.Keyspace, deadLetterTable)
	if b.settings.ErrorMode == Halt {
		return haltf("offset %d of partition %d of %s cannot be used, and kafka_handle_error_mode is 'default': %v",
			first.message.Offset, first.message.Partition, first.message.Topic, first.cause)
	}
	write, size := new(row.Write), 0
	for i, letter := range b.letters {
		if !b.add(write, table, letter) {
			return haltf("a bad message has nowhere to go; in keyspace %s, run: %s", b.queue.Keyspace, DeadLetterDefinition)
		}
		if size += rowOverhead + len(letter.message.Value); size > maxWriteBytes || i == len(b.letters)-1 {
			if _, err := b.config.Views.Write(ctx, write, consistency.Quorum); err != nil {
				return err
			}
			write, size = new(row.Write), 0
		}
	}
	return nil
}

// add reports false if the table has been dropped or no longer has its columns.
func (b *block) add(write *row.Write, table *schema.Table, letter deadLetter) bool {
	now, viewName, cause := time.Now(), []byte{}, letter.cause.Error()
	if letter.view != nil {
		viewName = []byte(letter.view.Name)
	}
	key := [][]byte{
		[]byte(b.queue.Name), []byte(b.lane.topic.name), []byte(b.lane.topic.id),
		cqltype.EncodeInt(letter.message.Partition), cqltype.EncodeBigint(letter.message.Offset), viewName,
	}
	cells := map[string][]byte{
		"event_time": cqltype.EncodeTimestamp(now), "error": asText(cause[:min(len(cause), maxErrorLength)]),
		"kafka_key": letter.message.Key, "raw_message": letter.message.Value,
	}
	if table == nil || table.PartitionKeySize != len(key) || table.ClusteringSize > 0 || table.Column("raw_message") == nil {
		return false
	}
	builder := &write.Builder
	builder.Begin(table, token.AppendKey(nil, key))
	builder.Stamp(now.UnixMicro(), table.DefaultTTL, now)
	builder.Row(nil)
	builder.Marker()
	for _, column := range table.Columns {
		if value := cells[column.Name]; value != nil {
			builder.Set(column, value)
		}
	}
	write.Keyspace = table.KeyspaceID
	write.Add(builder.Finish())
	return true
}

func (s *Service) deadLetters(ctx context.Context, shown *row.Read, emit func(system.Row)) error {
	size := 0
	for _, keyspace := range s.config.Cluster.Schema().Keyspaces {
		table := keyspace.Tables[deadLetterTable]
		if table == nil || shown.PartitionKey != nil && string(shown.PartitionKey) != keyspace.Name {
			continue
		}
		err := s.config.Views.Read(ctx, &row.Read{Table: table, Range: token.All, Now: shown.Now}, consistency.Quorum, func(r *row.Row) bool {
			letter := system.Row{"keyspace_name": keyspace.Name}
			for _, column := range table.Columns {
				if value := r.Value(column.Ordinal); value != nil && slices.ContainsFunc(shown.Table.Columns, sameAs(column)) {
					letter[column.Name], size = bytes.Clone(value), size+len(value)
				}
			}
			emit(letter)
			size += rowOverhead
			return size <= maxShownBytes
		})
		if err != nil {
			return err
		} else if size > maxShownBytes {
			return cqlerr.Invalidf("There are too many dead letters for system.dead_letter_queue to hold. Query %s instead", table)
		}
	}
	return nil
}

func sameAs(column *schema.Column) func(*schema.Column) bool {
	return func(other *schema.Column) bool { return other.Name == column.Name && other.Type.Equal(column.Type) }
}
