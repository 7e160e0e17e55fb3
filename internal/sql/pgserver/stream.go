package pgserver

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/cqlerr"
)

const (
	// flushBytes is how much output gathers before it is written without being asked for. It is less when memory is short.
	flushBytes       = 64 << 10
	frugalFlushBytes = 8 << 10
	readBytes        = 4 << 10
	// A message counts as a multiple of its size: text becomes tokens and a plan, and values are copied.
	textFactor  = 16
	valueFactor = 4
	// watchAfter is how long a statement runs before its socket is watched for a hang-up.
	watchAfter = 250 * time.Millisecond
)

// stream reads and writes a socket's messages. Its first failure is final.
type stream struct {
	socket net.Conn
	reader *bufio.Reader
	// message lets backend read one message, so that the next can be paid for before it is read.
	message io.LimitedReader
	backend *pgproto3.Backend
	maxBody int
	// large is set if the last message has made backend grow.
	large   bool
	account *budget.Account
	out     []byte
	err     error

	// While watching, watcher may be reading the socket. It reports to watched when it has stopped.
	watching bool
	watcher  *time.Timer
	watched  chan struct{}
}

// newStream calls hangUp if the client leaves while a statement runs.
func newStream(socket net.Conn, account *budget.Account, hangUp func()) *stream {
	s := &stream{account: account, watched: make(chan struct{}, 1)}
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
	s.socket, s.reader = socket, bufio.NewReaderSize(socket, readBytes)
	s.allow(maxLoginBytes)
}

// allow starts afresh with a limit on the size of a message.
func (s *stream) allow(maxBody int) {
	s.message.R, s.maxBody, s.large = s.reader, maxBody, false
	s.backend = pgproto3.NewBackend(&s.message, nil)
	s.backend.SetMaxBodyLen(maxBody)
}

func (s *stream) receiveStartup() (pgproto3.FrontendMessage, error) {
	header, err := s.reader.Peek(4)
	if err != nil {
		return nil, s.failed(err)
	}
	s.message.N = max(4, int64(binary.BigEndian.Uint32(header)))
	message, err := s.backend.ReceiveStartupMessage()
	return message, s.failed(err)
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
	if s.large && s.maxBody == MaxMessageBytes {
		s.allow(s.maxBody)
	}
	if s.err = s.awaitMessage(); s.err != nil {
		return nil, s.err
	}
	if s.large {
		s.account.Receiving(int(s.message.N))
		defer s.account.Receiving(0)
	}
	message, err := s.backend.Receive()
	return message, s.failed(err)
}

// awaitMessage returns once a message has begun to arrive and there is memory for it.
func (s *stream) awaitMessage() error {
	_ = s.account.Reserve(0) // Shrinking cannot fail.
	if len(s.out) == 0 && cap(s.out) > frugalFlushBytes {
		s.out = nil
	}
	header, err := s.reader.Peek(5)
	if err != nil {
		return err
	}
	size := max(4, int(binary.BigEndian.Uint32(header[1:])))
	if s.message.N, s.large = int64(1+size), size > readBytes; !s.large || size-4 > s.maxBody {
		return nil
	}
	if header[0] == 'Q' || header[0] == 'P' {
		return s.account.Reserve(textFactor * size)
	}
	return s.account.Reserve(valueFactor * size)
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
	if len(s.out) < frugalFlushBytes || len(s.out) < flushBytes && !s.account.IsFrugal() {
		return s.err
	}
	return s.flush()
}

func (s *stream) flush() error {
	held := cap(s.out)
	s.account.Hold(held)
	s.account.Sending(len(s.out))
	if _, err := s.socket.Write(s.out); err != nil {
		s.err = err
	}
	s.account.Sending(0)
	s.account.Hold(-held)
	if s.out = s.out[:0]; held > 4*flushBytes || held > 2*frugalFlushBytes && s.account.IsFrugal() {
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
