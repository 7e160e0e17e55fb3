package pgserver

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/mantodb/manto/internal/cqlerr"
)

const (
	// flushBytes is how much output gathers before it is written without being asked for.
	flushBytes = 64 << 10
	// watchAfter is how long a statement runs before its socket is watched for a hang-up.
	watchAfter = 250 * time.Millisecond
)

// stream reads and writes a socket's messages. Its first failure is final.
type stream struct {
	socket  net.Conn
	reader  *bufio.Reader
	backend *pgproto3.Backend
	out     []byte
	err     error

	// While watching, watcher may be reading the socket. It reports to watched when it has stopped.
	watching bool
	watcher  *time.Timer
	watched  chan struct{}
}

// newStream calls hangUp if the client leaves while a statement runs.
func newStream(socket net.Conn, hangUp func()) *stream {
	s := &stream{watched: make(chan struct{}, 1)}
	s.use(socket)
	s.watcher = time.AfterFunc(time.Hour, func() {
		if _, err := s.reader.Peek(1); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			hangUp()
		}
		s.watched <- struct{}{}
	})
	s.watcher.Stop()
	return s
}

// use moves to another socket. What was read ahead is dropped, so that plain text cannot pass for part of a TLS session.
func (s *stream) use(socket net.Conn) {
	s.socket, s.reader = socket, bufio.NewReaderSize(socket, 0)
	s.backend = pgproto3.NewBackend(s.reader, nil)
	s.backend.SetMaxBodyLen(maxLoginBytes)
}

// watch notices a hang-up until the next read.
func (s *stream) watch() {
	if !s.watching {
		s.watching = true
		s.watcher.Reset(watchAfter)
	}
}

func (s *stream) stopWatching() {
	if s.watching && !s.watcher.Stop() {
		_ = s.socket.SetReadDeadline(time.Unix(1, 0)) // It fails only on a closed socket, whose reads fail too.
		<-s.watched
		_ = s.socket.SetReadDeadline(time.Time{})
	}
	s.watching = false
}

// receive returns the next message, which is valid until the one after.
func (s *stream) receive() (pgproto3.FrontendMessage, error) {
	if s.stopWatching(); s.err != nil {
		return nil, s.err
	}
	message, err := s.backend.Receive()
	return message, s.failed(err)
}

// failed records an error in reading. Unless the socket is at fault, the client has broken the protocol.
func (s *stream) failed(err error) error {
	if _, onSocket := errors.AsType[net.Error](err); onSocket || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		s.err = err
	} else if tooLong, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		s.err = cqlerr.Statef("54000", "a message of %d bytes exceeds the limit of %d", tooLong.ActualBodyLen, tooLong.MaxExpectedBodyLen)
	} else if err != nil {
		s.err = violation("%v", err)
	}
	return s.err
}

func violation(format string, args ...any) error { return cqlerr.New(cqlerr.Protocol, format, args...) }

// send queues a message. A failure shows at the next flush or receive.
func (s *stream) send(message pgproto3.BackendMessage) {
	if out, err := message.Encode(s.out); err != nil {
		s.err = cqlerr.Statef("54000", "cannot send the answer: %v", err)
	} else {
		s.out = out
	}
}

func (s *stream) flushIfFull() error {
	if len(s.out) < flushBytes {
		return s.err
	}
	return s.flush()
}

func (s *stream) flush() error {
	if _, err := s.socket.Write(s.out); err != nil {
		s.err = err
	}
	if s.out = s.out[:0]; cap(s.out) > 4*flushBytes {
		s.out = nil
	}
	return s.err
}

func (s *stream) sendError(severity string, err error) {
	known := cqlerr.From(err)
	s.send(&pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: known.State(), Message: printable(known.Message),
	})
}
