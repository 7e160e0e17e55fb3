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

	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/cql/wire"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
)

// What a request counts against the budget, beside the copies of its body.
const (
	// goroutineWeight covers a stack and a small result.
	goroutineWeight = 64 << 10
	writeWeight     = 1 << 10
	// A frame above largeText that has to be parsed counts as treeFactor times its size.
	largeText  = 64 << 10
	treeFactor = 16
)

// connection is one client. Unless a field says otherwise, only the connection's goroutine changes it.
type connection struct {
	server  *Server
	socket  net.Conn
	reader  wire.Reader
	sender  *wire.Sender
	account *budget.Account
	// ctx ends when the client has gone.
	ctx    context.Context
	cancel context.CancelFunc

	phase   phase
	version wire.Version
	role    string
	// inline is the exchange of the connection's own goroutine, which has one only while it does not wait.
	inline *exchange

	keyspace   atomic.Pointer[string]
	registered atomic.Pointer[[]string]
	stopping   atomic.Bool
	inFlight   inFlight
	unsent     atomic.Bool // set when replies pile up
}

func newConnection(s *Server, socket net.Conn) *connection {
	c := &connection{server: s, socket: socket}
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	c.account = s.config.Memory.Open(c.ctx, c.cancel)
	c.reader = wire.Reader{Source: socket, MaxBody: maxLoginBody, Account: c.account}
	c.sender = wire.NewSender(timedWriter{socket, c.cancel}, c.account)
	c.inFlight.fell.L = &c.inFlight.mu
	c.keyspace.Store(new(string))
	return c
}

// timedWriter gives up on a client that does not read its replies.
type timedWriter struct {
	net.Conn
	hangUp context.CancelFunc
}

// Close also stops the requests that have been read, since nobody is left to answer.
func (w timedWriter) Close() error {
	w.hangUp()
	return nil
}

func (w timedWriter) Write(b []byte) (int, error) {
	if err := w.SetWriteDeadline(time.Now().Add(sendTimeout)); err != nil {
		return 0, err
	}
	return w.Conn.Write(b)
}

func (c *connection) serve() {
	defer c.server.forget(c)
	defer c.account.Close()
	defer c.cancel()
	context.AfterFunc(c.ctx, func() { _ = c.socket.Close() })
	c.setReadDeadline(time.Now().Add(loginTimeout))

	for c.handleArrived() {
		if c.pause() != nil || c.reader.Fill() != nil {
			if !c.stopping.Load() {
				c.cancel() // nobody is left to answer
			}
			break
		}
	}
	c.inFlight.waitBelow(1)
	c.sender.Wait()
}

// pause sends the replies so far, and waits until the client may be given more work.
func (c *connection) pause() error {
	if c.inline != nil {
		c.inline.release()
		c.inline = nil
	}
	if c.sender.Flush(); c.unsent.Load() {
		c.unsent.Store(false)
		c.sender.Wait()
	}
	c.inFlight.waitBelow(maxInFlight)
	return c.account.Await()
}

func (c *connection) mustPause() bool {
	return c.unsent.Load() || c.inFlight.count.Load() >= maxInFlight || c.account.IsOverShare()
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
	for c.ctx.Err() == nil && (!c.mustPause() || c.pause() == nil) {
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
			if err := c.handle(frame); err != nil {
				c.refuse(frame.Header, err)
			}
		}
	}
	return false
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
	if len(frame.Body) > largeText && frame.Opcode != wire.OpExecute {
		if err := c.account.Reserve(treeFactor * len(frame.Body)); err != nil {
			return err
		}
	}
	if c.inline == nil {
		c.inline = c.newExchange(true)
	}
	if err := c.inline.run(frame); !errors.Is(err, row.ErrWouldWait) {
		return err
	}
	c.runApart(frame)
	return nil
}

// runApart gives a request its own goroutine.
func (c *connection) runApart(frame wire.Frame) {
	weight := goroutineWeight + (1+wire.RequestCopies)*len(frame.Body)
	frame.Body = bytes.Clone(frame.Body)
	c.account.Hold(weight)
	c.inFlight.add()
	go func() {
		defer c.inFlight.done()
		defer c.account.Hold(-weight)
		defer c.survivePanic()
		x := c.newExchange(false)
		if err := x.run(frame); err != nil {
			x.send(func(dst []byte) []byte { return wire.AppendError(dst, frame.Header, cqlerr.From(err)) })
		}
		x.release()
	}()
}

// queue adds a reply from the connection's own goroutine.
func (c *connection) queue(appendFrame func([]byte) []byte) {
	c.noteUnsent(c.sender.Queue(appendFrame))
}

// noteUnsent makes the next request wait for a client that is slow to read. Those who reply never do.
func (c *connection) noteUnsent(bytes int) {
	if bytes > maxUnsent {
		c.unsent.Store(true)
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
