package wire

import (
	"encoding/binary"
	"hash/crc32"
)

// A segment is a little-endian header (payload length, then the plain length if compression is on, then a bit for
// "holds whole frames"), the header's CRC24, the payload and the payload's CRC32.
const (
	lengthBits = 17
	maxPayload = 1<<lengthBits - 1

	crc24Size, crc32Size = 3, 4
)

var payloadCRCSeed = crc32.ChecksumIEEE([]byte{0xfa, 0x2d, 0x55, 0xca})

func payloadCRC(payload []byte) uint32 { return crc32.Update(payloadCRCSeed, crc32.IEEETable, payload) }

func crc24(b []byte) uint64 {
	crc := uint64(0x875060)
	for _, next := range b {
		crc ^= uint64(next) << 16
		for range 8 {
			if crc <<= 1; crc&(1<<24) != 0 {
				crc ^= 0x1974f0b
			}
		}
	}
	return crc
}

func segmentHeaderSize(compressed bool) int {
	if compressed {
		return 5
	}
	return 3
}

// appendSegments packs as many whole frames into each segment as fit, and spreads a larger frame over several.
func appendSegments(dst, frames []byte, compressed bool) []byte {
	for len(frames) > 0 {
		size := frameSize(frames)
		whole := size <= maxPayload
		for whole && size < len(frames) && size+frameSize(frames[size:]) <= maxPayload {
			size += frameSize(frames[size:])
		}
		for rest := frames[:size]; len(rest) > 0; rest = rest[min(len(rest), maxPayload):] {
			dst = appendSegment(dst, rest[:min(len(rest), maxPayload)], whole, compressed)
		}
		frames = frames[size:]
	}
	return dst
}

func appendSegment(dst, plain []byte, whole, compressed bool) []byte {
	start, headerSize := len(dst), segmentHeaderSize(compressed)
	payloadStart := start + headerSize + crc24Size
	dst = append(dst, make([]byte, headerSize+crc24Size)...)

	var header uint64
	if compressed && len(plain) >= minCompressed {
		dst = appendLZ4(dst, plain)
	}
	if size := len(dst) - payloadStart; size > 0 && size < len(plain) {
		header = uint64(size) | uint64(len(plain))<<lengthBits
	} else {
		// A plain length of zero marks a payload that is not compressed.
		dst, header = append(dst[:payloadStart], plain...), uint64(len(plain))
	}
	if whole && compressed {
		header |= 1 << (2 * lengthBits)
	} else if whole {
		header |= 1 << lengthBits
	}
	putLittleEndian(dst[start:start+headerSize], header)
	putLittleEndian(dst[start+headerSize:payloadStart], crc24(dst[start:start+headerSize]))
	return binary.LittleEndian.AppendUint32(dst, payloadCRC(dst[payloadStart:]))
}

// unwrapSegment appends the contents of the segment that opens raw to plain, and returns the segment's size.
// If raw is shorter than that size, the segment is incomplete and nothing is appended.
func unwrapSegment(plain, raw []byte, compressed bool) (_ []byte, size int, err error) {
	headerSize := segmentHeaderSize(compressed)
	payloadStart := headerSize + crc24Size
	if len(raw) < payloadStart {
		return plain, payloadStart, nil
	}
	if crc24(raw[:headerSize]) != littleEndian(raw[headerSize:payloadStart]) {
		return nil, 0, malformed("CRC mismatch in the header of a segment")
	}
	header := littleEndian(raw[:headerSize])
	payloadEnd := payloadStart + int(header&maxPayload)
	if size = payloadEnd + crc32Size; len(raw) < size {
		return plain, size, nil
	}
	payload := raw[payloadStart:payloadEnd]
	if payloadCRC(payload) != binary.LittleEndian.Uint32(raw[payloadEnd:]) {
		return nil, 0, malformed("CRC mismatch in the payload of a segment")
	}
	if plainSize := int(header >> lengthBits & maxPayload); compressed && plainSize > 0 {
		plain, err = appendUnLZ4(plain, payload, plainSize)
		return plain, size, err
	}
	return append(plain, payload...), size, nil
}

func littleEndian(b []byte) (n uint64) {
	for i, next := range b {
		n |= uint64(next) << (8 * i)
	}
	return n
}

func putLittleEndian(b []byte, n uint64) {
	for i := range b {
		b[i] = byte(n >> (8 * i))
	}
}
