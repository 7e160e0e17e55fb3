package codec

import "encoding/binary"

// AppendUvarints appends unsigned varints, with no count before them.
func AppendUvarints(dst []byte, numbers ...uint64) []byte {
	for _, number := range numbers {
		dst = binary.AppendUvarint(dst, number)
	}
	return dst
}

// Len returns how many bytes are left.
func (d *Decoder) Len() int { return len(d.data) }
