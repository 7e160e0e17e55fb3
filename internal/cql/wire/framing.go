package wire

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/klauspost/compress/snappy"
	"github.com/pierrec/lz4/v4"
)

// Compression is the algorithm agreed in STARTUP, or empty for none.
type Compression string

// The algorithms. Version 5 allows only LZ4.
const (
	LZ4    Compression = "lz4"
	Snappy Compression = "snappy"
)

// minCompressed is the size below which compressing costs more than it saves.
const minCompressed = 256

// Framing is how frames travel once STARTUP has been answered. The zero value sends them as they are.
type Framing struct {
	// Segments wraps frames in the checksummed segments of version 5, which are then what gets compressed.
	Segments    bool
	Compression Compression
}

// Wrap returns a run of whole frames as it goes on the wire. It builds the result in scratch if it differs from frames.
func (f Framing) Wrap(scratch *[]byte, frames []byte) []byte {
	switch {
	case f.Segments:
		*scratch = appendSegments(slices.Grow((*scratch)[:0], len(frames)+len(frames)/1024+16), frames, f.Compression == LZ4)
	case f.Compression != "":
		*scratch = f.Compression.appendFrames((*scratch)[:0], frames)
	default:
		return frames
	}
	return *scratch
}

func frameSize(frames []byte) int { return HeaderSize + int(be.Uint32(frames[5:])) }

func (c Compression) appendFrames(dst, frames []byte) []byte {
	for len(frames) > 0 {
		frame := frames[:frameSize(frames)]
		frames = frames[len(frame):]
		header, size := parseHeader(frame)
		if size < minCompressed {
			dst = append(dst, frame...)
			continue
		}
		start := len(dst)
		header.Flags |= flagCompressed
		dst = header.Begin(dst)
		if c == LZ4 {
			dst = appendLZ4(be.AppendUint32(dst, uint32(size)), frame[HeaderSize:])
		} else {
			dst = slices.Grow(dst, snappy.MaxEncodedLen(size))
			dst = append(dst, snappy.Encode(dst[len(dst):cap(dst)], frame[HeaderSize:])...)
		}
		dst = End(dst, start)
	}
	return dst
}

// expand returns a version 4 body uncompressed, reusing scratch.
func (c Compression) expand(scratch, body []byte, maxSize int) ([]byte, error) {
	var size uint64
	switch {
	case c == LZ4 && len(body) >= 4:
		size = uint64(be.Uint32(body))
	case c == Snappy:
		size, _ = binary.Uvarint(body)
	default:
		return nil, malformed("Received a compressed frame that the connection's compression cannot read")
	}
	if size > uint64(maxSize) {
		return nil, malformed("Request is too big: length %d exceeds maximum allowed length %d.", size, maxSize)
	}
	if c == LZ4 {
		return appendUnLZ4(scratch[:0], body[4:], int(size))
	}
	plain, err := snappy.Decode(scratch[:cap(scratch)], body)
	if err != nil {
		return nil, malformed("Provided frame does not appear to be Snappy compressed: %v", err)
	}
	return plain, nil
}

var lz4Compressors = sync.Pool{New: func() any { return new(lz4.Compressor) }}

func appendLZ4(dst, plain []byte) []byte {
	compressor := lz4Compressors.Get().(*lz4.Compressor)
	defer lz4Compressors.Put(compressor)
	dst = slices.Grow(dst, lz4.CompressBlockBound(len(plain)))
	// Given room for the bound, compression always succeeds.
	n, _ := compressor.CompressBlock(plain, dst[len(dst):cap(dst)])
	return dst[:len(dst)+n]
}

func appendUnLZ4(dst, block []byte, size int) ([]byte, error) {
	if size == 0 {
		return dst, nil
	}
	dst = slices.Grow(dst, size)
	if n, err := lz4.UncompressBlock(block, dst[len(dst):len(dst)+size]); err != nil || n != size {
		return nil, malformed("Provided frame does not appear to be LZ4 compressed")
	}
	return dst[:len(dst)+size], nil
}
