package format

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// CheckWritable refuses the formats that can only be read.
func (o Options) CheckWritable() error {
	if o.Format == Avro || o.Format == AvroConfluent {
		return fmt.Errorf("messages can be written as JSONEachRow, CSV or TSV, but not as %s", o.Format)
	}
	return nil
}

// Encode returns the message for one row of a table's declared columns.
func (o Options) Encode(table *schema.Table, values [][]byte) ([]byte, error) {
	record := make([]string, len(table.Engine.Fields))
	for i, declared := range table.Engine.Fields {
		column, value := table.ColumnByID(declared.Column), values[i]
		if value == nil {
			value = zeroOf(declared, column.Type)
		}
		switch text := textOf(declared, column.Type, value); {
		case o.Format == JSON:
			record[i] = quote(column.Name) + ":" + jsonOf(column.Type, value, text)
		case value == nil:
			record[i] = nullField
		case o.Format == TSV && column.Type.IsScalar():
			record[i] = escapeTSV.Replace(text)
		default:
			record[i] = text
		}
	}
	switch o.Format {
	case JSON:
		return []byte("{" + strings.Join(record, ",") + "}\n"), nil
	case TSV:
		return []byte(strings.Join(record, "\t") + "\n"), nil
	}
	var message bytes.Buffer
	writer := csv.NewWriter(&message)
	writer.Comma = o.Delimiter
	if err := writer.WriteAll([][]string{record}); err != nil {
		return nil, err
	}
	return message.Bytes(), o.CheckWritable()
}

func textOf(declared schema.Field, t *cqltype.Type, value []byte) string {
	switch {
	case value == nil:
		return ""
	case !t.IsScalar():
		return string(t.AppendJSON(nil, value))
	case t.Kind == cqltype.KindTimestamp && len(value) > 0 && declared.TicksPerSecond > 0 && declared.Zone == "":
		return cqltype.DecodeTimestamp(value).UTC().Format(time.DateTime + ".999")
	case t.Kind == cqltype.KindTimestamp && len(value) > 0:
		return cqltype.DecodeTimestamp(value).UTC().Format(time.RFC3339Nano)
	}
	return t.Format(value)
}

func jsonOf(t *cqltype.Type, value []byte, text string) string {
	switch {
	case value == nil:
		return "null"
	case !t.IsScalar(), (t.IsNumeric() || t.Kind == cqltype.KindBoolean) && json.Valid([]byte(text)):
		return text
	}
	return quote(text)
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}
