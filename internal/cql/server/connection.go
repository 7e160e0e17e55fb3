package server

import (
	"bytes"
	"context"
	"errors"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mantodb/manto/internal/cql/wire"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
)

// goroutineWeight is what a request with its own goroutine counts against the budget, beside its body.
const goroutineWeight = 32 << 10

// connection is one client. Unless a field says otherwise, only the connection's goroutine changes it.
type connection struct {
	server *Server
	socket net.Conn
	reader wire.Reader
	sender *wire.Sender
	// ctx ends when the client has gone.
	ctx    context.Context
	cancel context.CancelFunc

	phase   phase
	version wire.Version
	role    string
	inline  exchange

	keyspace   atomic.Pointer[string]
	registered atomic.Pointer[[]string]
	stopping   atomic.Bool
	inFlight   inFlight
	unsent     atomic.Int64 // set when the replies to writes pile up
}

func newConnection(s *Server, socket net.Conn) *connection {
	c := &connection{
		server: s, socket: socket, reader: wire.Reader{Source: socket, MaxBody: maxLoginBody},
		sender: wire.NewSender(timedWriter{socket}),
	}
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	c.inline = exchange{connection: c, noWait: true}
	c.inFlight.fell.L = &c.inFlight.mu
	c.keyspace.Store(new(string))
	return c
}

// timedWriter gives up on a client that does not read its replies.
type timedWriter struct{ net.Conn }

func (w timedWriter) Write(b []byte) (int, error) {
	if err := w.SetWriteDeadline(time.Now().Add(sendTimeout)); err != nil {
		return 0, err
	}
	return w.Conn.Write(b)
}

func (c *connection) serve() {
	defer c.server.forget(c)
	defer c.cancel()
	context.AfterFunc(c.ctx, func() { _ = c.socket.Close() })
	c.setReadDeadline(time.Now().Add(loginTimeout))

	for c.handleArrived() {
		c.sender.Flush()
		if c.reader.Fill() != nil {
			if !c.stopping.Load() {
				c.cancel() // nobody is left to answer
			}
			break
		}
	}
	c.inFlight.waitBelow(1)
	c.sender.Wait()
}

// setReadDeadline never undoes stopReading.
func (c *connection) setReadDeadline(deadline time.Time) {
	if _ = c.socket.SetReadDeadline(deadline); c.stopping.Load() {
		c.stopReading()
	}
}

func (c *connection) stopReading() {
	c.stopping.Store(true)
	_ = c.socket.SetReadDeadline(time.Unix(1, 0)) // fails only if the socket is closed already
}

// handleArrived handles each frame that has arrived whole, and reports whether the connection can go on.
func (c *connection) handleArrived() (alive bool) {
	defer c.survivePanic()
	for {
		frame, ok, err := c.reader.Next()
		switch {
		case err != nil:
			c.refuse(frame.Header, err)
			if !cqlerr.Is(err, cqlerr.Invalid) {
				return false
			}
		case !ok:
			return true
		default:
			c.inFlight.waitBelow(maxInFlight)
			if err := c.handle(frame); err != nil {
				c.refuse(frame.Header, err)
			}
		}
	}
}

// survivePanic costs a faulty request its connection, and not the node its life.
func (c *connection) survivePanic() {
	if cause := recover(); cause != nil {
		c.server.config.Logger.Error("a CQL request panicked", "cause", cause, "stack", string(debug.Stack()))
		c.cancel()
	}
}

func (c *connection) handle(frame wire.Frame) error {
	switch {
	case frame.Response:
		return cqlerr.New(cqlerr.Protocol, "Wrong protocol direction (expected REQUEST, got RESPONSE)")
	case c.phase != awaitingStartup && frame.Version != c.version:
		return cqlerr.New(cqlerr.Protocol, "Invalid message version. Got %d but previous messages on this connection had version %d",
			frame.Version, c.version)
	case c.phase != ready || !isStatement(frame.Opcode):
		return c.handleControl(frame)
	}
	if err := c.inline.run(frame); !errors.Is(err, row.ErrWouldWait) {
		return err
	}
	return c.runApart(frame)
}

// runApart gives a request its own goroutine, once the server has memory for it.
func (c *connection) runApart(frame wire.Frame) error {
	budget, weight := c.server.budget, int64(goroutineWeight+len(frame.Body))
	if !budget.TryAcquire(weight) {
		c.sender.Flush()
		if err := budget.Acquire(c.ctx, weight); err != nil {
			return err
		}
	}
	frame.Body = bytes.Clone(frame.Body)
	c.inFlight.add()
	go func() {
		defer c.inFlight.done()
		defer budget.Release(weight)
		defer c.survivePanic()
		x := exchanges.Get().(*exchange)
		x.connection = c
		if err := x.run(frame); err != nil {
			c.sender.Send(func(dst []byte) []byte { return wire.AppendError(dst, frame.Header, cqlerr.From(err)) })
		}
		x.release()
	}()
	return nil
}

// queue adds a reply from the connection's own goroutine, which waits here for a client that is slow to read.
func (c *connection) queue(appendFrame func([]byte) []byte) {
	if c.sender.Queue(appendFrame) > maxUnsent {
		c.sender.Wait()
	}
}

func (c *connection) refuse(request wire.Header, err error) {
	if c.phase != awaitingStartup {
		request.Version = c.version
	} else if request.Version != wire.V4 {
		request.Version = nearestVersion(request.Version)
	}
	c.queue(func(dst []byte) []byte { return wire.AppendError(dst, request, cqlerr.From(err)) })
}

// nearestVersion is the version in which a client can read that its own is refused. Version 3 has the same header.
func nearestVersion(asked wire.Version) wire.Version {
	if asked == 3 {
		return asked
	}
	return wire.V5
}

func (c *connection) announce(kind string, body []byte) {
	if !c.wants(kind) {
		return
	}
	header := wire.Header{Version: c.version, Stream: wire.EventStream}.Reply(wire.OpEvent)
	c.sender.Send(func(dst []byte) []byte { return wire.End(append(header.Begin(dst), body...), len(dst)) })
}

// inFlight counts a connection's unanswered requests. Only the connection's goroutine adds and waits.
type inFlight struct {
	count   atomic.Int32
	waiting atomic.Bool
	mu      sync.Mutex
	fell    sync.Cond
}

func (f *inFlight) add() { f.count.Add(1) }

func (f *inFlight) done() {
	if f.count.Add(-1); f.waiting.Load() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.fell.Signal()
	}
}

func (f *inFlight) waitBelow(limit int32) {
	if f.count.Load() < limit {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.waiting.Store(true); f.count.Load() >= limit; {
		f.fell.Wait()
	}
	f.waiting.Store(false)
}
