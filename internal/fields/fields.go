// Package fields writes and reads the runs of varints and counted byte strings that log records and messages between
// nodes are made of.
package fields

import (
	"encoding/binary"
	"errors"
)

// ErrTruncated means that the input ended inside a field.
var ErrTruncated = errors.New("truncated field")

// AppendNumbers appends unsigned varints.
func AppendNumbers(buffer []byte, numbers ...uint64) []byte {
	for _, number := range numbers {
		buffer = binary.AppendUvarint(buffer, number)
	}
	return buffer
}

// AppendBytes appends a byte string behind its length.
func AppendBytes(buffer, value []byte) []byte {
	return append(binary.AppendUvarint(buffer, uint64(len(value))), value...)
}

// Reader takes fields from the front of its input. After an error it is empty and returns zeros, so one check of Err
// at the end is enough. What it returns shares the input's memory.
type Reader struct {
	rest []byte
	err  error
}

// NewReader returns a reader of input.
func NewReader(input []byte) Reader { return Reader{rest: input} }

// Err returns the first error.
func (r *Reader) Err() error { return r.err }

// Rest returns what has not been read.
func (r *Reader) Rest() []byte { return r.rest }

// Number reads an unsigned varint.
func (r *Reader) Number() uint64 {
	number, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.rest, r.err = nil, ErrTruncated
		return 0
	}
	r.rest = r.rest[size:]
	return number
}

// Bytes reads a byte string. An empty one is nil.
func (r *Reader) Bytes() []byte {
	length := r.Number()
	if length > uint64(len(r.rest)) {
		r.rest, r.err = nil, ErrTruncated
		return nil
	}
	if length == 0 {
		return nil
	}
	value := r.rest[:length:length]
	r.rest = r.rest[length:]
	return value
}
