// Package codec reads and writes the few primitives that rows, commands and snapshots are made of.
// Fixed-size integers are big-endian; varints are those of encoding/binary.
package codec

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports bytes that do not follow their format.
var ErrMalformed = errors.New("malformed data")

// AppendBytes appends data after its length.
func AppendBytes(dst, data []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

// AppendValue appends a value that may be null: its length plus one, or zero for null, and then its bytes.
func AppendValue(dst, value []byte) []byte {
	if value == nil {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(value))+1), value...)
}

// AppendValues appends a count and that many values.
func AppendValues(dst []byte, values [][]byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(values)))
	for _, value := range values {
		dst = AppendValue(dst, value)
	}
	return dst
}

// AppendBool appends one byte.
func AppendBool(dst []byte, value bool) []byte {
	if value {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// Decoder consumes bytes. After the first fault every method returns zero, so callers check Err once, at the end.
// The slices that it returns point into its input.
type Decoder struct {
	data   []byte
	failed bool
}

// NewDecoder returns a decoder at the start of data.
func NewDecoder(data []byte) Decoder { return Decoder{data: data} }

// More reports whether any input is left.
func (d *Decoder) More() bool { return len(d.data) > 0 }

// Fail marks the input as malformed.
func (d *Decoder) Fail() { d.data, d.failed = nil, true }

// Err returns ErrMalformed if anything could not be read.
func (d *Decoder) Err() error {
	if d.failed {
		return ErrMalformed
	}
	return nil
}

// Take reads size bytes.
func (d *Decoder) Take(size uint64) []byte {
	if size > uint64(len(d.data)) {
		d.Fail()
		return nil
	}
	taken := d.data[:size:size]
	d.data = d.data[size:]
	return taken
}

// Rest reads all that is left.
func (d *Decoder) Rest() []byte { return d.Take(uint64(len(d.data))) }

// Byte reads one byte.
func (d *Decoder) Byte() byte {
	if taken := d.Take(1); len(taken) == 1 {
		return taken[0]
	}
	return 0
}

// Bool reads what AppendBool wrote.
func (d *Decoder) Bool() bool { return d.Byte() != 0 }

// Uint64 reads eight bytes.
func (d *Decoder) Uint64() uint64 {
	if taken := d.Take(8); len(taken) == 8 {
		return binary.BigEndian.Uint64(taken)
	}
	return 0
}

// Uvarint reads an unsigned varint.
func (d *Decoder) Uvarint() uint64 {
	n, size := binary.Uvarint(d.data)
	if size <= 0 {
		d.Fail()
		return 0
	}
	d.data = d.data[size:]
	return n
}

// Varint reads a signed varint.
func (d *Decoder) Varint() int64 {
	zigzag := d.Uvarint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Count reads the number of items that follow. Each takes a byte at least, so the count is safe to allocate by.
func (d *Decoder) Count() int {
	count := d.Uvarint()
	if count > uint64(len(d.data)) {
		d.Fail()
		return 0
	}
	return int(count)
}

// Bytes reads what AppendBytes wrote.
func (d *Decoder) Bytes() []byte { return d.Take(d.Uvarint()) }

// Value reads what AppendValue wrote.
func (d *Decoder) Value() []byte {
	if size := d.Uvarint(); size > 0 {
		return d.Take(size - 1)
	}
	return nil
}

// Values reads what AppendValues wrote, and appends it to dst.
func (d *Decoder) Values(dst [][]byte) [][]byte {
	for range d.Count() {
		dst = append(dst, d.Value())
	}
	return dst
}
