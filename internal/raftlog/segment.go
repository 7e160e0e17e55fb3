package raftlog

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

const (
	segmentMagic       = "MantoLog"
	formatVersion      = 1
	segmentHeaderBytes = 32
	frameHeaderBytes   = 16
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// segmentHeader opens a segment file.
type segmentHeader struct {
	number uint32
	// previousEnd is where the previous segment's frames end, so that losing its last ones is noticed.
	previousEnd uint32
	// salt is random and opens every frame. It tells frames from what a recycled file held before, and from entry data.
	salt [8]byte
}

func (h segmentHeader) encode() []byte {
	encoded := binary.LittleEndian.AppendUint32([]byte(segmentMagic), formatVersion)
	encoded = binary.LittleEndian.AppendUint32(encoded, h.number)
	encoded = binary.LittleEndian.AppendUint32(encoded, h.previousEnd)
	encoded = append(encoded, h.salt[:]...)
	return binary.LittleEndian.AppendUint32(encoded, checksum(encoded))
}

func decodeSegmentHeader(data []byte) (segmentHeader, error) {
	if len(data) < segmentHeaderBytes || string(data[:8]) != segmentMagic {
		return segmentHeader{}, fmt.Errorf("%w: not a segment", ErrCorrupt)
	}
	if version := binary.LittleEndian.Uint32(data[8:]); version != formatVersion {
		return segmentHeader{}, fmt.Errorf("the segment has format version %d, and this program reads only %d", version, formatVersion)
	}
	if checksum(data[:28]) != binary.LittleEndian.Uint32(data[28:]) {
		return segmentHeader{}, fmt.Errorf("%w: bad segment header", ErrCorrupt)
	}
	return segmentHeader{binary.LittleEndian.Uint32(data[12:]), binary.LittleEndian.Uint32(data[16:]), [8]byte(data[20:])}, nil
}

// sealFrame fills in the header of a frame: salt, checksum of the rest, length of the payload.
func (h segmentHeader) sealFrame(frame []byte) {
	copy(frame, h.salt[:])
	binary.LittleEndian.PutUint32(frame[12:], uint32(len(frame)-frameHeaderBytes))
	binary.LittleEndian.PutUint32(frame[8:], checksum(frame[12:]))
}

// payloadAt returns the payload of the frame at the start of data, if there is a whole one.
func (h segmentHeader) payloadAt(data []byte) ([]byte, bool) {
	if len(data) < frameHeaderBytes || [8]byte(data) != h.salt {
		return nil, false
	}
	end := frameHeaderBytes + int(binary.LittleEndian.Uint32(data[12:]))
	if end > len(data) || checksum(data[12:end]) != binary.LittleEndian.Uint32(data[8:]) {
		return nil, false
	}
	return data[frameHeaderBytes:end], true
}

// replay visits a segment's frames, and returns where they end.
//
// A frame is written only after the one before it is synced. So a bad frame is a torn write if nothing follows it,
// and damage if a later frame was even begun.
func (h segmentHeader) replay(data []byte, visit func(payload []byte, end position) error) (uint32, error) {
	offset := segmentHeaderBytes
	for {
		payload, ok := h.payloadAt(data[offset:])
		if !ok {
			break
		}
		offset += frameHeaderBytes + len(payload)
		if err := visit(payload, position{h.number, uint32(offset)}); err != nil {
			return 0, err
		}
	}
	if offset < len(data) && bytes.Contains(data[offset+1:], h.salt[:]) {
		return 0, fmt.Errorf("%w: bad frame at offset %d, with others after it", ErrCorrupt, offset)
	}
	return uint32(offset), nil
}
