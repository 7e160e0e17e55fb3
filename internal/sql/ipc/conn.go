// Package ipc is the protocol between a node and its SQL worker.
//
// The two share one socket, the Link, and use it only to pass each other new sockets: one for each request and one for each
// scan. So there is nothing to multiplex. A full socket is back-pressure, a closed socket is a cancellation, and the end of the
// Link tells the worker that its node has gone. Both ends are the same binary, so the protocol has no version.
//
//	node:   Request                 worker: Reply, batches..., end or error
//	worker: Scan                    node:   batches..., end or error
package ipc

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/mantodb/manto/internal/cqlerr"
)

// A frame is its kind, four bytes of length, and that many bytes.
const (
	frameMessage byte = iota + 1
	frameBatch
	frameError
	frameEnd

	headerSize = 5
)

// MaxFrameBytes bounds a message or a batch, and so a row.
const MaxFrameBytes = 1 << 30

// ErrClosed reports that the other process closed the connection early, or died.
var ErrClosed = errors.New("the connection was closed")

// Conn carries one request or scan. One goroutine may send while another receives; any may close it.
type Conn struct {
	socket *net.UnixConn
	reader *bufio.Reader
}

// Close ends the exchange, and any call that is blocked on it.
func (c *Conn) Close() { _ = c.socket.Close() }

func (c *Conn) send(kind byte, payload []byte) error {
	if len(payload) > MaxFrameBytes {
		return cqlerr.Statef("54000", "a row or statement of %d bytes is over the limit of %d", len(payload), MaxFrameBytes)
	}
	frame := net.Buffers{binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(payload))), payload}
	if _, err := frame.WriteTo(c.socket); err != nil {
		return ErrClosed
	}
	return nil
}

// receive reads a frame of the wanted kind into buffer. It returns io.EOF or the other side's error if it meets those instead.
func (c *Conn) receive(want byte, buffer []byte) ([]byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(c.reader, header[:]); err != nil {
		return nil, ErrClosed
	}
	size := int(min(binary.BigEndian.Uint32(header[1:]), MaxFrameBytes))
	buffer = slices.Grow(buffer[:0], size)[:size]
	if _, err := io.ReadFull(c.reader, buffer); err != nil {
		return nil, ErrClosed
	}
	switch header[0] {
	case want:
		return buffer, nil
	case frameEnd:
		return nil, io.EOF
	case frameError:
		failure := new(cqlerr.Error)
		if err := json.Unmarshal(buffer, failure); err != nil {
			return nil, err
		}
		return nil, failure
	}
	return nil, fmt.Errorf("a frame of kind %d came in place of kind %d", header[0], want)
}

func (c *Conn) sendJSON(kind byte, message any) error {
	payload, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return c.send(kind, payload)
}

// Send sends a Request, Reply or Scan.
func (c *Conn) Send(message any) error { return c.sendJSON(frameMessage, message) }

// Receive is the counterpart of Send.
func (c *Conn) Receive(message any) error {
	payload, err := c.receive(frameMessage, nil)
	if err != nil {
		return err
	}
	return json.Unmarshal(payload, message)
}

// SendBatch sends rows.
func (c *Conn) SendBatch(batch Batch) error { return c.send(frameBatch, batch) }

// ReceiveBatch returns the next batch, in buffer's memory if it fits, or io.EOF after the last.
func (c *Conn) ReceiveBatch(buffer Batch) (Batch, error) { return c.receive(frameBatch, buffer) }

// Finish tells the other side that all went well, or what did not. If it has stopped listening, it no longer cares.
func (c *Conn) Finish(err error) {
	if err == nil {
		_ = c.send(frameEnd, nil)
	} else {
		_ = c.sendJSON(frameError, cqlerr.From(err))
	}
}

// AwaitClose returns when either side closes a connection on which no more is expected.
func (c *Conn) AwaitClose() { _, _ = c.reader.ReadByte() }
