package pgcopy

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"

	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Writer writes rows, each with one call of the underlying writer.
type Writer struct {
	out     io.Writer
	options *Options
	codec   pgvalue.Codec
	columns []sqltype.Column
	// line holds what has not been written yet. field is scratch space.
	line, field []byte
	// special holds the bytes that text must escape, or that make CSV quote a field.
	special string
}

// NewWriter starts a stream.
func NewWriter(out io.Writer, options *Options, codec pgvalue.Codec, columns []sqltype.Column) (*Writer, error) {
	w := &Writer{out: out, options: options, codec: codec, columns: columns, special: "\b\f\n\r\t\v\\" + string(options.Delimiter)}
	if options.Format == CSV {
		w.special = string([]byte{'\n', '\r', options.Delimiter, options.Quote})
	}
	if options.Format == Binary {
		w.line = append([]byte(binarySignature), make([]byte, 8)...)
	} else if options.Header {
		for _, column := range columns {
			w.line = append(w.appendField(w.line, []byte(column.Name)), options.Delimiter)
		}
		return w, w.endLine()
	}
	return w, nil
}

// Write writes one row.
func (w *Writer) Write(values [][]byte) (err error) {
	if w.options.Format == Binary {
		w.line = binary.BigEndian.AppendUint16(w.line, uint16(len(values)))
		for i, value := range values {
			if w.line, err = w.codec.AppendField(w.line, w.columns[i].Type, value, true); err != nil {
				return err
			}
		}
		return w.flush()
	}
	for i, value := range values {
		if pgvalue.IsNull(w.columns[i].Type, value) {
			w.line = append(w.line, w.options.Null...)
		} else {
			w.field = w.codec.AppendText(w.field[:0], w.columns[i].Type, value)
			w.line = w.appendField(w.line, w.field)
		}
		w.line = append(w.line, w.options.Delimiter)
	}
	return w.endLine()
}

// Finish ends the stream.
func (w *Writer) Finish() error {
	if w.options.Format != Binary {
		return nil
	}
	w.line = append(w.line, 0xff, 0xff)
	return w.flush()
}

func (w *Writer) endLine() error {
	w.line[len(w.line)-1] = '\n'
	return w.flush()
}

func (w *Writer) flush() error {
	_, err := w.out.Write(w.line)
	w.line = w.line[:0]
	return err
}

func (w *Writer) appendField(dst, field []byte) []byte {
	options, plain := w.options, !bytes.ContainsAny(field, w.special)
	if options.Format == Text {
		return w.appendEscaped(dst, field, plain)
	}
	if plain && !options.QuoteAll && string(field) != options.Null && string(field) != endMarker {
		return append(dst, field...)
	}
	dst = append(dst, options.Quote)
	for _, c := range field {
		if c == options.Quote || c == options.Escape {
			dst = append(dst, options.Escape)
		}
		dst = append(dst, c)
	}
	return append(dst, options.Quote)
}

func (w *Writer) appendEscaped(dst, field []byte, plain bool) []byte {
	if plain {
		return append(dst, field...)
	}
	for _, c := range field {
		const letters = "bfnrtv"
		switch i := strings.IndexByte(w.special, c); {
		case i < 0:
			dst = append(dst, c)
		case i < len(letters):
			dst = append(dst, '\\', letters[i])
		default:
			dst = append(dst, '\\', c)
		}
	}
	return dst
}
