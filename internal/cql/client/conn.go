// Package client talks to one CQL server over one pipelined connection, in raw values.
//
// It serves Manto's own commands and tests, which need exact metadata, error codes and little CPU more than they need
// routing or retries. A Conn may be shared between goroutines.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/mantodb/manto/internal/cql/wire"
)

const (
	// MaxInFlight is the number of requests that a connection carries at once; further ones wait.
	MaxInFlight = 1024

	maxReplySize = 1 << 30
)

// Options are the choices made when connecting. The zero value is version 5 with no compression, login or TLS.
type Options struct {
	Version        wire.Version
	Compression    wire.Compression
	User, Password string
	TLS            *tls.Config
	// OnEvent receives the body of each EVENT; setting it registers for all kinds.
	OnEvent func(body []byte)
}

// Handler receives a response, or the reason why none will come. It runs on the connection's reading goroutine, so
// it must not wait for another response. The frame is valid until it returns.
type Handler func(wire.Frame, error)

// Conn is a connection that is ready for requests.
type Conn struct {
	options Options
	socket  net.Conn
	reader  wire.Reader
	sender  *wire.Sender
	free    chan int16 // stream ids not in use
	stopped chan struct{}

	mu       sync.Mutex // guards handlers and err
	handlers [MaxInFlight]Handler
	err      error
}

// Dial connects to address, given as host:port.
func Dial(ctx context.Context, address string, options Options) (*Conn, error) {
	dial := new(net.Dialer).DialContext
	if options.TLS != nil {
		dial = (&tls.Dialer{Config: options.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if options.Version == 0 {
		options.Version = wire.V5
	}
	c := &Conn{
		options: options, socket: socket, sender: wire.NewSender(socket, nil),
		reader: wire.Reader{Source: socket, MaxBody: maxReplySize},
		free:   make(chan int16, MaxInFlight), stopped: make(chan struct{}),
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	if err := c.handshake(); err != nil {
		return nil, errors.Join(fmt.Errorf("connecting to %s: %w", address, err), socket.Close())
	}
	for stream := range int16(MaxInFlight) {
		c.free <- stream
	}
	go c.receive()
	return c, nil
}

// Close fails the requests in flight and waits for their handlers.
func (c *Conn) Close() error {
	err := c.socket.Close()
	<-c.stopped
	return err
}

func (c *Conn) handshake() error {
	startup := map[string]string{"CQL_VERSION": "3.0.0", "DRIVER_NAME": "manto"}
	if c.options.Compression != "" {
		startup["COMPRESSION"] = string(c.options.Compression)
	}
	answer, err := c.exchange(wire.OpStartup, wire.AppendMap(nil, startup, wire.AppendString))
	if err != nil {
		return err
	}
	c.reader.Framing = wire.Framing{Segments: c.options.Version >= wire.V5, Compression: c.options.Compression}
	c.sender.SetFraming(c.reader.Framing)
	if answer == wire.OpAuthenticate {
		if c.options.User == "" {
			return errors.New("the server wants a user name and a password")
		}
		_, err = c.exchange(wire.OpAuthResponse, wire.AppendBytes(nil, []byte("\x00"+c.options.User+"\x00"+c.options.Password)))
	}
	if err == nil && c.options.OnEvent != nil {
		_, err = c.exchange(wire.OpRegister, wire.AppendStrings(nil, []string{wire.SchemaEvents, wire.StatusEvents, wire.TopologyEvents}))
	}
	return err
}

// exchange makes one request before the reading goroutine has started.
func (c *Conn) exchange(opcode wire.Opcode, body []byte) (wire.Opcode, error) {
	c.send(wire.Header{Opcode: opcode}, func(dst []byte) []byte { return append(dst, body...) })
	frame, err := c.reader.Read()
	if err != nil {
		return 0, err
	}
	return frame.Opcode, new(wire.Reply).Decode(frame)
}

func (c *Conn) send(header wire.Header, appendBody func([]byte) []byte) {
	header.Version = c.options.Version
	c.sender.Send(func(dst []byte) []byte { return wire.End(appendBody(header.Begin(dst)), len(dst)) })
}

// start sends a request as soon as a stream is free. Unless it fails, handler is called exactly once.
func (c *Conn) start(ctx context.Context, header wire.Header, appendBody func([]byte) []byte, handler Handler) error {
	select {
	case header.Stream = <-c.free:
	case <-c.stopped:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
	c.mu.Lock()
	err := c.err
	if err == nil {
		c.handlers[header.Stream] = handler
	}
	c.mu.Unlock()
	if err == nil {
		c.send(header, appendBody)
	}
	return err
}

func (c *Conn) receive() {
	defer close(c.stopped)
	for {
		frame, err := c.reader.Read()
		if err == nil {
			err = c.dispatch(frame)
		}
		if err != nil {
			c.fail(fmt.Errorf("lost the connection to %s: %w", c.socket.RemoteAddr(), err))
			return
		}
	}
}

func (c *Conn) dispatch(frame wire.Frame) error {
	if frame.Opcode == wire.OpEvent && c.options.OnEvent != nil {
		c.options.OnEvent(frame.Body)
		return nil
	}
	var handler Handler
	if frame.Stream >= 0 && frame.Stream < MaxInFlight {
		c.mu.Lock()
		handler, c.handlers[frame.Stream] = c.handlers[frame.Stream], nil
		c.mu.Unlock()
	}
	if handler == nil {
		return errors.Join(fmt.Errorf("a response came on unused stream %d", frame.Stream), new(wire.Reply).Decode(frame))
	}
	c.free <- frame.Stream
	handler(frame, nil)
	return nil
}

func (c *Conn) fail(err error) {
	c.mu.Lock()
	c.err = err
	c.mu.Unlock()
	// With err set, nothing else touches handlers.
	for _, handler := range &c.handlers {
		if handler != nil {
			handler(wire.Frame{}, err)
		}
	}
}
