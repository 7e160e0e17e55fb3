package kafka

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/kafka/format"
	"github.com/mantodb/manto/internal/schema"
)

// VirtualColumns declares the columns that every Kafka table has after its own.
const VirtualColumns = `"_topic" text, "_key" text, "_partition" int, "_offset" bigint, "_timestamp" timestamp, "_timestamp_ms" timestamp,
	"_headers.name" frozen<list<text>>, "_headers.value" frozen<list<text>>, "_error" text, "_raw_message" text`

// decode appends the rows of a message. A transaction's marker and a tombstone have none.
// fault says why the message is bad, and err that it could not be judged.
func decode(decoder *format.Decoder, rows [][][]byte, message *kgo.Record) (_ [][][]byte, fault, err error) {
	if message.Attrs.IsControl() || len(message.Value) == 0 {
		return rows, nil, nil
	}
	defer func() {
		if cause := recover(); cause != nil {
			fault = fmt.Errorf("the decoder failed: %v", cause)
		}
	}()
	if rows, fault = decoder.Decode(rows, message.Value); errors.Is(fault, format.ErrRegistry) {
		return rows, nil, fault
	}
	return rows, fault, nil
}

// valueOf returns one column of a row. The declared columns come first in a Kafka table, and the rest are virtual.
func valueOf(column *schema.Column, declared [][]byte, message *kgo.Record, fault error) []byte {
	if column.Ordinal < len(declared) {
		return declared[column.Ordinal]
	}
	switch column.Name {
	case "_topic":
		return []byte(message.Topic)
	case "_key":
		return asText(string(message.Key))
	case "_partition":
		return cqltype.EncodeInt(message.Partition)
	case "_offset":
		return cqltype.EncodeBigint(message.Offset)
	case "_timestamp":
		return cqltype.EncodeBigint(message.Timestamp.Unix() * 1000)
	case "_timestamp_ms":
		return cqltype.EncodeTimestamp(message.Timestamp)
	case "_headers.name", "_headers.value":
		parts := make([][]byte, len(message.Headers))
		for i, header := range message.Headers {
			if parts[i] = asText(header.Key); column.Name == "_headers.value" {
				parts[i] = asText(string(header.Value))
			}
		}
		return column.Type.Pack(nil, parts)
	}
	switch {
	case fault == nil:
		return []byte{}
	case column.Name == "_error":
		return asText(fault.Error())
	}
	return asText(string(message.Value))
}

func asText(text string) []byte { return append([]byte{}, strings.ToValidUTF8(text, "\uFFFD")...) }
