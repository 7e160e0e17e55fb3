package pgserver

import (
	"context"
	"errors"
	"io"
	"net"
	"runtime/debug"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/session"
)

// farewellTimeout bounds the wait for a client to take a connection's last message.
const farewellTimeout = time.Second

// connection serves a client that has logged in.
type connection struct {
	stream  *stream
	session *session.Session
	output  output
	// reported holds the settings as the client last heard them.
	reported map[string]string
	// skipping is set from an error in the extended protocol until the next Sync.
	skipping bool
}

func (s *Server) serve(ctx context.Context, socket net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { socket.Close() })
	account := s.config.Memory.Open(ctx, hangUp)
	defer account.Close()
	stream := newStream(socket, account, hangUp)
	defer stream.stopWatching()
	if refusal, ok := errors.AsType[*cqlerr.Error](s.converse(account.Into(ctx), stream)); ok {
		stream.sendError("FATAL", refusal)
		// The connection ends whether or not the client hears why.
		_ = stream.socket.SetWriteDeadline(time.Now().Add(farewellTimeout))
		_ = stream.flush()
	}
}

// converse returns why the connection ended. A panic ends it too, since its state is then unknown.
func (s *Server) converse(ctx context.Context, stream *stream) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.config.Logger.Error("panic on the Postgres port", "cause", cause, "stack", string(debug.Stack()))
			stream.out, err = nil, cqlerr.New(cqlerr.Server, "internal error: %v", cause)
		}
	}()
	opened, err := s.logIn(ctx, stream)
	if err != nil {
		return err
	}
	defer opened.Close()
	key, err := s.admit(opened)
	if err != nil {
		return err
	}
	defer s.release(key.ProcessID)
	opened.ProcessID = key.ProcessID
	stream.send(key)
	c := &connection{stream: stream, session: opened, output: output{stream: stream}, reported: map[string]string{}}
	for err = c.ready(); err == nil; {
		err = c.step()
	}
	return err
}

// step serves one message. Its error ends the connection.
func (c *connection) step() error {
	message, err := c.stream.receive()
	if err != nil {
		return err
	}
	switch message.(type) {
	case *pgproto3.Terminate:
		return io.EOF
	case *pgproto3.Flush:
		return c.stream.flush()
	case *pgproto3.Sync:
		c.skipping = false
		return c.ready()
	case *pgproto3.CopyData, *pgproto3.CopyDone, *pgproto3.CopyFail:
		return nil // The rest of a COPY that failed.
	case *pgproto3.PasswordMessage, *pgproto3.SASLInitialResponse, *pgproto3.SASLResponse:
		return violation("unexpected message for authentication")
	}
	if c.skipping {
		return nil
	}
	switch message := message.(type) {
	case *pgproto3.Query:
		c.report(c.query(message.String))
		return c.ready()
	case *pgproto3.FunctionCall:
		c.report(cqlerr.Statef("0A000", "the function call interface is not supported"))
		return c.ready()
	}
	if c.skipping = c.report(c.extended(message)); c.skipping {
		return c.stream.flush()
	}
	return c.stream.flushIfFull()
}

// report tells the client of a request that failed.
func (c *connection) report(err error) (failed bool) {
	if err != nil && c.stream.err == nil {
		c.stream.sendError("ERROR", err)
	}
	return err != nil
}

func (c *connection) ready() error {
	c.session.Sync()
	for name, value := range c.session.ChangedSettings() {
		if old, ok := c.reported[name]; !ok || old != value {
			c.reported[name] = value
			c.stream.send(&pgproto3.ParameterStatus{Name: name, Value: value})
		}
	}
	status := byte('I')
	if c.session.InTransaction() {
		status = 'T'
	}
	c.stream.send(&pgproto3.ReadyForQuery{TxStatus: status})
	return c.stream.flush()
}

// query serves the simple protocol: it runs statements until one fails.
func (c *connection) query(script string) error {
	texts, err := session.Split(script)
	if err != nil {
		return err
	}
	if len(texts) == 0 {
		c.stream.send(&pgproto3.EmptyQueryResponse{})
	}
	c.stream.watch()
	defer c.session.CloseStatement("")
	for _, text := range texts {
		statement, err := c.session.Prepare("", text, nil)
		if err != nil {
			return err
		}
		portal, err := c.session.Bind("", statement, nil)
		if err != nil {
			return err
		}
		if portal.Columns != nil {
			c.output.describe(portal.Columns, nil)
		}
		if err := c.run(portal, 0); err != nil {
			return err
		}
	}
	return nil
}

// run sends a portal's rows, or at most limit if that is not zero, and then how the run ended.
func (c *connection) run(portal *session.Portal, limit int64) error {
	c.output.portal, c.output.codec = portal, c.session.Codec()
	c.stream.watch()
	outcome, err := portal.Run(&c.output, limit)
	switch {
	case err != nil:
		return err
	case outcome.Suspended:
		c.stream.send(&pgproto3.PortalSuspended{})
	case outcome.Command == "":
		c.stream.send(&pgproto3.EmptyQueryResponse{})
	default:
		c.stream.send(&pgproto3.CommandComplete{CommandTag: []byte(outcome.Tag())})
	}
	return c.stream.flushIfFull()
}
