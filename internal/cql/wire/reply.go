package wire

import (
	"github.com/mantodb/manto/internal/cql/statement"
)

// Reply is a RESULT as a client reads it.
type Reply struct {
	statement.Result
	// Prepared answers PREPARE.
	Prepared *Prepared
	// NewResultID is set when a prepared statement's columns have changed.
	NewResultID []byte
	TraceID     []byte
}

// Decode reads a response. An ERROR comes back as a *cqlerr.Error; other messages but RESULT leave r empty.
// If the server skipped the metadata, Columns stays nil.
func (r *Reply) Decode(frame Frame) error {
	*r = Reply{}
	d := Decode(frame.Body)
	if frame.Flags&FlagTracing != 0 {
		r.TraceID = d.take(16)
	}
	if frame.Flags&FlagWarnings != 0 {
		r.Warnings = d.Strings()
	}
	d.SkipPayload(frame.Header)
	switch frame.Opcode {
	case OpError:
		return decodeError(&d)
	case OpResult:
		r.decodeResult(&d, frame.Version)
	}
	return d.err
}

func (r *Reply) decodeResult(d *Decoder, version Version) {
	switch kind := d.int(); kind {
	case resultVoid:
	case resultRows:
		width := r.decodeMetadata(d)
		r.RowCount, r.Cells = d.count(int(d.int())), d.rest
		for range d.count(r.RowCount * width) {
			d.Bytes()
		}
	case resultKeyspace:
		r.Keyspace = d.string()
	case resultPrepared:
		r.decodePrepared(d, version)
	case resultSchemaChange:
		r.Change = &statement.SchemaChange{Kind: d.string(), Target: d.string(), Keyspace: d.string()}
		if r.Change.Target != "KEYSPACE" {
			r.Change.Name = d.string()
		}
	default:
		d.fail("Unknown kind of result %d", kind)
	}
}

func (r *Reply) decodePrepared(d *Decoder, version Version) {
	p := &Prepared{ID: d.shortBytes()}
	if version >= V5 {
		p.ResultID = d.shortBytes()
	}
	flags, count := d.int(), int(d.int())
	for range d.count(int(d.int())) {
		p.PartitionKeyParams = append(p.PartitionKeyParams, d.short())
	}
	p.Params = decodeColumns(d, count, flags)
	r.decodeMetadata(d)
	p.Columns, r.Columns, r.Prepared = r.Columns, nil, p
}

func (r *Reply) decodeMetadata(d *Decoder) (width int) {
	flags, width := d.int(), int(d.int())
	if flags&morePages != 0 {
		r.PagingState = d.Bytes()
	}
	if flags&columnsChanged != 0 {
		r.NewResultID = d.shortBytes()
	}
	if flags&noColumns == 0 {
		r.Columns = decodeColumns(d, width, flags)
	}
	return width
}

func decodeColumns(d *Decoder, count int, flags int32) []statement.Column {
	var keyspace, table string
	if flags&oneTable != 0 {
		keyspace, table = d.string(), d.string()
	}
	columns := make([]statement.Column, d.count(count))
	for i := range columns {
		if flags&oneTable == 0 {
			keyspace, table = d.string(), d.string()
		}
		columns[i] = statement.Column{Keyspace: keyspace, Table: table, Name: d.string(), Type: decodeType(d, 0)}
	}
	return columns
}
