package record

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// tape keeps the text that a decoder reads until it is cut, so that a record can be quoted as the file has it.
type tape struct {
	source io.Reader
	// endsWithCR is set for a file whose lines end with a bare carriage return. They are read as line feeds.
	endsWithCR bool

	// text[start:] is what has not been cut. It begins at offset in the file, after lines line ends.
	text          []byte
	start         int
	offset, lines int64
}

func (t *tape) Read(buffer []byte) (int, error) {
	if len(t.text)-t.start > MaxBytes {
		return 0, fmt.Errorf("the record at line %d is longer than %d MB; a quote may be left open", t.lines+1, MaxBytes>>20)
	}
	if t.start > 0 {
		t.text, t.start = append(t.text[:0], t.text[t.start:]...), 0
	}
	n, err := t.source.Read(buffer)
	if t.endsWithCR {
		copy(buffer, bytes.ReplaceAll(buffer[:n], []byte("\r"), []byte("\n")))
	}
	t.text = append(t.text, buffer[:n]...)
	return n, err
}

// cut returns the text up to an offset, without the leading characters that are in skip, and the line where that starts.
// The text is valid until the next read.
func (t *tape) cut(offset int64, skip string) (text []byte, line int64) {
	whole := t.text[t.start : t.start+int(offset-t.offset)]
	text = bytes.TrimLeft(whole, skip)
	line = t.lines + 1 + int64(bytes.Count(whole[:len(whole)-len(text)], newline))
	t.start, t.offset, t.lines = t.start+len(whole), offset, line-1+int64(bytes.Count(text, newline))
	return text, line
}

var newline = []byte("\n")

// lineReader cuts a tape at the end of each line.
type lineReader struct {
	tape   *tape
	buffer *bufio.Reader
	offset int64
}

func (t *tape) byLine() *lineReader {
	return &lineReader{tape: t, buffer: bufio.NewReaderSize(t, readBytes)}
}

// next is cut for the next line that has more than the characters in skip. At the end it returns io.EOF.
func (r *lineReader) next(skip string) (text []byte, line int64, _ error) {
	for {
		part, err := r.buffer.ReadSlice('\n')
		if r.offset += int64(len(part)); errors.Is(err, bufio.ErrBufferFull) {
			continue
		} else if err != nil && err != io.EOF {
			return nil, 0, err
		}
		if text, line = r.tape.cut(r.offset, skip); len(text) > 0 {
			return text, line, nil
		} else if err != nil {
			return nil, 0, err
		}
	}
}
