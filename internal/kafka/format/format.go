// Package format turns the bytes of messages into rows of a table's declared columns, and rows into messages.
//
// Fields match columns by name in any letter case, and a field that matches none is passed over, as in ClickHouse.
// A message may hold several rows. It is taken whole or not at all.
package format

import (
	"fmt"
	"strings"
	"time"

	"github.com/valyala/fastjson"

	"github.com/mantodb/manto/internal/schema"
)

// Name is a format, as ClickHouse calls it.
type Name string

// The formats.
const (
	JSON          Name = "JSONEachRow"
	CSV           Name = "CSV"
	TSV           Name = "TSV"
	Avro          Name = "Avro"
	AvroConfluent Name = "AvroConfluent"
)

// Lookup finds a format by any of its names.
func Lookup(name string) (Name, error) {
	switch strings.ToLower(name) {
	case "jsoneachrow", "jsonlines", "ndjson":
		return JSON, nil
	case "csv":
		return CSV, nil
	case "tsv", "tabseparated":
		return TSV, nil
	case "avro":
		return Avro, nil
	case "avroconfluent":
		return AvroConfluent, nil
	}
	return "", fmt.Errorf("unknown format %q: the formats are JSONEachRow, CSV, TSV, Avro and AvroConfluent", name)
}

// Options say how a table's messages are written.
type Options struct {
	Format Name
	// Delimiter separates the fields of CSV.
	Delimiter rune
	// Registry serves the schemas of AvroConfluent.
	Registry *Registry
}

// Decoder reads messages. It is for one goroutine; the rows that it returns stay valid.
type Decoder struct {
	options Options
	fields  []field
	// byName holds each spelling of a column's name that has been met, up to maxSpellings.
	byName  map[string]int
	scanner fastjson.Scanner
	values  arena
	cells   [][]byte
	text    []byte
}

const (
	maxSpellings = 4096
	unknownField = -1
)

// NewDecoder returns a decoder for a table that was created with an engine.
func NewDecoder(table *schema.Table, options Options) (*Decoder, error) {
	d := &Decoder{options: options, byName: map[string]int{}}
	for _, declared := range table.Engine.Fields {
		zone, err := time.LoadLocation(declared.Zone)
		if err != nil {
			return nil, err
		}
		column := table.ColumnByID(declared.Column)
		d.fields = append(d.fields, field{Field: declared, name: column.Name, kind: column.Type, zone: zone, missing: zeroOf(declared, column.Type)})
	}
	return d, nil
}

// Decode appends the rows of a message to rows. After an error it returns rows as they were.
// The error is the message's fault unless it is an ErrRegistry.
func (d *Decoder) Decode(rows [][][]byte, message []byte) ([][][]byte, error) {
	var more [][][]byte
	var err error
	switch d.options.Format {
	case JSON:
		more, err = d.decodeJSON(rows, message)
	case CSV:
		more, err = d.decodeCSV(rows, message)
	case TSV:
		more, err = d.decodeTSV(rows, message)
	case Avro:
		more, err = d.decodeContainer(rows, message)
	default:
		more, err = d.decodeConfluent(rows, message)
	}
	if err != nil {
		return rows, err
	}
	return more, nil
}

// Blank returns a row in which every field is missing.
func (d *Decoder) Blank() [][]byte {
	if len(d.cells) < len(d.fields) {
		d.cells = make([][]byte, 256*len(d.fields))
	}
	values := d.cells[:len(d.fields):len(d.fields)]
	d.cells = d.cells[len(d.fields):]
	for i := range d.fields {
		values[i] = d.fields[i].missing
	}
	return values
}

func (d *Decoder) fieldNamed(name []byte) int {
	place, known := d.byName[string(name)]
	if known {
		return place
	}
	place = unknownField
	for i := range d.fields {
		if d.fields[i].name == string(name) || place == unknownField && strings.EqualFold(d.fields[i].name, string(name)) {
			place = i
		}
	}
	if len(d.byName) < maxSpellings && len(name) < maxSpellings/16 {
		d.byName[string(name)] = place
	}
	return place
}

// arena hands out small slices from larger allocations.
type arena []byte

const arenaSize = 32 << 10

// room returns an empty slice with room for size bytes.
func (a *arena) room(size int) []byte {
	if len(*a) <= size {
		*a = make([]byte, size+arenaSize)
	}
	taken := (*a)[:0:size]
	*a = (*a)[size:]
	return taken
}
