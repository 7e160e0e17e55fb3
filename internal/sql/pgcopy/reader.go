package pgcopy

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// MaxRowBytes bounds one row of a stream.
const MaxRowBytes = 32 << 20

// endMarker, alone on a line, ends the data.
const endMarker = `\.`

// Reader reads rows.
type Reader struct {
	// FollowHeader lets a header that names each column once give the order of the fields.
	FollowHeader bool
	// places holds the column of each field, if the header has given them.
	places []int

	in      *bufio.Reader
	options *Options
	codec   pgvalue.Codec
	columns []sqltype.Column

	// number counts the records begun, the header included.
	number int
	record []byte
	values [][]byte
	err    error
}

// NewReader reads a stream to its end.
func NewReader(in io.Reader, options *Options, codec pgvalue.Codec, columns []sqltype.Column) *Reader {
	return &Reader{
		in: bufio.NewReaderSize(in, 64<<10), options: options, codec: codec, columns: columns, values: make([][]byte, len(columns)),
	}
}

// Next moves to the next row. It returns false at the end of the stream, or at a row that is malformed.
func (r *Reader) Next() bool {
	if r.err != nil {
		return false
	}
	r.number++
	if r.options.Format == Binary {
		r.err = r.readTuple()
	} else {
		r.err = r.readLine()
	}
	if errors.Is(r.err, io.EOF) {
		// What follows an end marker is ignored, unless it is the news that the client has given up.
		if _, err := io.Copy(io.Discard, r.in); err != nil {
			r.err = err
		}
	}
	return r.err == nil
}

// Values returns the row, which is valid until the next call of Next.
func (r *Reader) Values() [][]byte { return r.values }

// Err says why Next returned false. It is nil at the end of the stream.
func (r *Reader) Err() error {
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

// Close does nothing: the stream is its owner's to close.
func (r *Reader) Close() {}

func (r *Reader) malformed(format string, args ...any) error {
	return cqlerr.Statef("22P04", "COPY line %d: %s", r.number, fmt.Sprintf(format, args...))
}

func (r *Reader) inColumn(i int, err error) error {
	located := *cqlerr.From(err)
	located.Message = fmt.Sprintf("COPY line %d, column %s: %s", r.number, r.columns[i].Name, located.Message)
	return &located
}

// readRecord reads up to a line break that is neither quoted nor escaped, and leaves it off.
func (r *Reader) readRecord() error {
	r.record = r.record[:0]
	for scanner := (scanner{options: r.options}); ; {
		piece, err := r.in.ReadSlice('\n')
		if r.record = append(r.record, piece...); len(r.record) > MaxRowBytes {
			return r.malformed("the row is longer than %d bytes", MaxRowBytes)
		}
		ended := false
		for _, c := range piece {
			ended = scanner.isBare(c) && c == '\n'
		}
		switch atEnd := errors.Is(err, io.EOF); {
		case atEnd && scanner.quoted:
			return r.malformed("unterminated CSV quoted field")
		case ended || atEnd && len(r.record) > 0:
			r.record = bytes.TrimSuffix(bytes.TrimSuffix(r.record, []byte("\n")), []byte("\r"))
			return nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}

// scanner follows quoting through a record.
type scanner struct {
	options         *Options
	quoted, escaped bool
}

// isBare takes the next byte, and reports whether it can be a delimiter or line break.
func (s *scanner) isBare(c byte) bool {
	switch options := s.options; {
	case s.escaped:
		s.escaped = false
	case options.Format == Text:
		s.escaped = c == '\\'
		return true
	case c == options.Quote:
		s.quoted = !s.quoted
	case s.quoted:
		s.escaped = c == options.Escape
	default:
		return true
	}
	return false
}

func (r *Reader) readLine() error {
	if r.number == 1 && r.options.Header {
		if err := r.readRecord(); err != nil {
			return err
		}
		if r.number++; r.FollowHeader {
			r.places = r.placesInHeader()
		}
	}
	if err := r.readRecord(); err != nil {
		return err
	} else if string(r.record) == endMarker {
		return io.EOF
	}
	record, scanner := string(r.record), scanner{options: r.options}
	column, start := 0, 0
	for i := 0; i <= len(record); i++ {
		if i < len(record) && (!scanner.isBare(record[i]) || record[i] != r.options.Delimiter) {
			continue
		}
		if column == len(r.columns) {
			return r.malformed("extra data after last expected column")
		} else if err := r.parseField(r.place(column), record[start:i]); err != nil {
			return r.inColumn(r.place(column), err)
		}
		column, start = column+1, i+1
	}
	if column < len(r.columns) {
		return r.malformed("missing data for column %q", r.columns[r.place(column)].Name)
	}
	return nil
}

// placesInHeader returns nil unless the record names each column once.
func (r *Reader) placesInHeader() (places []int) {
	for name := range strings.SplitSeq(strings.TrimPrefix(string(r.record), "\uFEFF"), string(r.options.Delimiter)) {
		name = strings.Trim(name, " "+string(r.options.Quote))
		place := slices.IndexFunc(r.columns, func(column sqltype.Column) bool { return strings.EqualFold(column.Name, name) })
		if place < 0 || slices.Contains(places, place) {
			return nil
		}
		places = append(places, place)
	}
	if len(places) < len(r.columns) {
		return nil
	}
	return places
}

func (r *Reader) place(field int) int {
	if r.places == nil {
		return field
	}
	return r.places[field]
}

func (r *Reader) parseField(column int, field string) (err error) {
	switch {
	case field == r.options.Null:
		r.values[column] = nil
		return nil
	case r.options.Format == Text && strings.Contains(field, `\`):
		field = sqltext.Unescape(field, false)
	case r.options.Format == CSV && strings.IndexByte(field, r.options.Quote) >= 0:
		field = r.unquote(field)
	}
	r.values[column], err = r.codec.ParseText(r.columns[column].Type, field)
	return err
}

func (r *Reader) unquote(field string) string {
	quote, escape := r.options.Quote, r.options.Escape
	plain, quoted := make([]byte, 0, len(field)), false
	for i := 0; i < len(field); i++ {
		switch c := field[i]; {
		case quoted && c == escape && i+1 < len(field) && (field[i+1] == quote || field[i+1] == escape):
			i++
			plain = append(plain, field[i])
		case c == quote:
			quoted = !quoted
		default:
			plain = append(plain, c)
		}
	}
	return string(plain)
}

// take reads the next bytes of a tuple.
func (r *Reader) take(size int64) ([]byte, error) {
	start := len(r.record)
	if size < 0 || int64(start)+size > MaxRowBytes {
		return nil, r.malformed("a field has an invalid length, or the row is longer than %d bytes", MaxRowBytes)
	}
	r.record = slices.Grow(r.record, int(size))[:start+int(size)]
	_, err := io.ReadFull(r.in, r.record[start:])
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) && start > 0 {
		return nil, r.malformed("unexpected end of data")
	}
	return slices.Clip(r.record[start:]), err
}

func (r *Reader) readSignature() error {
	header, err := r.take(int64(len(binarySignature) + 8))
	if err != nil {
		return err
	} else if !bytes.HasPrefix(header, []byte(binarySignature+"\x00\x00")) {
		return r.malformed("COPY file signature not recognized")
	}
	_, err = r.take(cqltype.DecodeInt(header[len(header)-4:]))
	return err
}

func (r *Reader) readTuple() error {
	if r.number == 1 {
		if err := r.readSignature(); err != nil {
			return err
		}
	}
	r.record = r.record[:0]
	switch count, err := r.take(2); {
	case err != nil:
		return err
	case cqltype.DecodeInt(count) == -1:
		return io.EOF
	case cqltype.DecodeInt(count) != int64(len(r.columns)):
		return r.malformed("row field count is %d, expected %d", cqltype.DecodeInt(count), len(r.columns))
	}
	for i, column := range r.columns {
		length, err := r.take(4)
		if r.values[i] = nil; err != nil {
			return err
		} else if cqltype.DecodeInt(length) == -1 {
			continue
		}
		data, err := r.take(cqltype.DecodeInt(length))
		if err != nil {
			return err
		}
		oid, _ := pgvalue.OID(column.Type)
		if r.values[i], err = r.codec.ParseBinary(column.Type, oid, data); err != nil {
			return r.inColumn(i, err)
		}
	}
	return nil
}
