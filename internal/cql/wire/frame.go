// Package wire encodes and decodes Cassandra's native protocol, versions 4 and 5, for servers and clients alike.
//
// It opens no connections. Decoded byte slices point into the frame that they came from.
package wire

import (
	"encoding/binary"

	"github.com/mantodb/manto/internal/cqlerr"
)

// Version is a protocol version.
type Version byte

// The supported versions.
const (
	V4 Version = 4
	V5 Version = 5
)

// Opcode is the kind of a message.
type Opcode byte

// The messages.
const (
	OpError        Opcode = 0x00
	OpStartup      Opcode = 0x01
	OpReady        Opcode = 0x02
	OpAuthenticate Opcode = 0x03
	OpOptions      Opcode = 0x05
	OpSupported    Opcode = 0x06
	OpQuery        Opcode = 0x07
	OpResult       Opcode = 0x08
	OpPrepare      Opcode = 0x09
	OpExecute      Opcode = 0x0A
	OpRegister     Opcode = 0x0B
	OpEvent        Opcode = 0x0C
	OpBatch        Opcode = 0x0D
	OpAuthResponse Opcode = 0x0F
	OpAuthSuccess  Opcode = 0x10
)

// The flags of a frame.
const (
	flagCompressed byte = 1 << iota
	FlagTracing
	FlagCustomPayload
	FlagWarnings
)

const (
	// HeaderSize is the length of a frame before its body.
	HeaderSize = 9
	// EventStream carries frames that answer no request.
	EventStream int16 = -1

	responseBit = 0x80
)

var be = binary.BigEndian

// Header opens each frame.
type Header struct {
	Version  Version
	Response bool
	Flags    byte
	Stream   int16
	Opcode   Opcode
}

// Frame is one message, uncompressed.
type Frame struct {
	Header
	Body []byte
}

// Begin appends the header. Once the body follows it, End sets its length.
func (h Header) Begin(dst []byte) []byte {
	first := byte(h.Version)
	if h.Response {
		first |= responseBit
	}
	return append(dst, first, h.Flags, byte(h.Stream>>8), byte(h.Stream), byte(h.Opcode), 0, 0, 0, 0)
}

// End completes the frame that starts at frames[start] and runs to the end of frames.
func End(frames []byte, start int) []byte {
	be.PutUint32(frames[start+5:], uint32(len(frames)-start-HeaderSize))
	return frames
}

// Reply returns the header of a response to h.
func (h Header) Reply(opcode Opcode) Header {
	return Header{Version: h.Version, Response: true, Stream: h.Stream, Opcode: opcode}
}

func parseHeader(b []byte) (h Header, bodySize int) {
	return Header{
		Version:  Version(b[0] &^ responseBit),
		Response: b[0]&responseBit != 0,
		Flags:    b[1],
		Stream:   int16(be.Uint16(b[2:])),
		Opcode:   Opcode(b[4]),
	}, int(be.Uint32(b[5:]))
}

func malformed(format string, args ...any) error { return cqlerr.New(cqlerr.Protocol, format, args...) }
