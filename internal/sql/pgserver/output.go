package pgserver

import (
	"encoding/binary"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/session"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// output is the session.Client of the portal that is running.
type output struct {
	stream *stream
	portal *session.Portal
	codec  pgvalue.Codec
}

// printable makes text safe in a field that a zero byte ends.
func printable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

func (o *output) describe(columns []sqltype.Column, inBinary []bool) {
	if columns == nil {
		o.stream.send(&pgproto3.NoData{})
		return
	}
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, column := range columns {
		oid, size := pgvalue.OID(column.Type)
		fields[i] = pgproto3.FieldDescription{Name: []byte(printable(column.Name)), DataTypeOID: oid, DataTypeSize: size, TypeModifier: -1}
		if inBinary != nil && inBinary[i] {
			fields[i].Format = pgproto3.BinaryFormat
		}
	}
	o.stream.send(&pgproto3.RowDescription{Fields: fields})
}

// Row writes a DataRow straight into the stream's buffer.
func (o *output) Row(values [][]byte) (err error) {
	start := len(o.stream.out)
	out := binary.BigEndian.AppendUint16(append(o.stream.out, 'D', 0, 0, 0, 0), uint16(len(values)))
	for i, value := range values {
		if out, err = o.codec.AppendField(out, o.portal.Columns[i].Type, value, o.portal.Binary != nil && o.portal.Binary[i]); err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint32(out[start+1:], uint32(len(out)-start-1))
	o.stream.out = out
	return o.stream.flushIfFull()
}

func (o *output) Warn(message string) {
	o.stream.send(&pgproto3.NoticeResponse{
		Severity: "WARNING", SeverityUnlocalized: "WARNING", Code: "01000", Message: printable(message),
	})
}

func copyFormat(inBinary bool, columns int) (overall byte, each []uint16) {
	if inBinary {
		overall = pgproto3.BinaryFormat
	}
	return overall, slices.Repeat([]uint16{uint16(overall)}, columns)
}

func (o *output) CopyOut(inBinary bool, columns int) (io.WriteCloser, error) {
	overall, each := copyFormat(inBinary, columns)
	o.stream.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
	return copyWriter{o.stream}, nil
}

func (o *output) CopyIn(inBinary bool, columns int) (io.Reader, error) {
	overall, each := copyFormat(inBinary, columns)
	o.stream.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	return &copyReader{stream: o.stream}, o.stream.flush()
}

// copyWriter sends each write as one message.
type copyWriter struct{ stream *stream }

func (w copyWriter) Write(data []byte) (int, error) {
	w.stream.send(&pgproto3.CopyData{Data: data})
	return len(data), w.stream.flushIfFull()
}

func (w copyWriter) Close() error {
	w.stream.send(&pgproto3.CopyDone{})
	return nil
}

// copyReader joins the client's CopyData messages.
type copyReader struct {
	stream  *stream
	pending []byte
	err     error
}

func (r *copyReader) Read(buffer []byte) (int, error) {
	for len(r.pending) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.pending, r.err = r.next()
	}
	size := copy(buffer, r.pending)
	r.pending = r.pending[size:]
	return size, nil
}

func (r *copyReader) next() ([]byte, error) {
	message, err := r.stream.receive()
	if err != nil {
		return nil, violation("the connection failed during COPY: %v", err)
	}
	switch message := message.(type) {
	case *pgproto3.CopyData:
		return message.Data, nil
	case *pgproto3.CopyDone:
		return nil, io.EOF
	case *pgproto3.CopyFail:
		return nil, cqlerr.Statef("57014", "COPY from stdin failed: %s", message.Message)
	case *pgproto3.Flush, *pgproto3.Sync:
		return nil, nil // Sent before the client knew that the statement was a COPY.
	}
	return nil, violation("unexpected message %T during COPY", message)
}
