// Package server serves the CQL port.
//
// Each connection has one goroutine, which handles all the requests that have arrived and then sends their replies
// with one write. It answers short reads itself and hands writes to the coordinator without waiting. Only a request
// that must wait for anything else gets a goroutine of its own.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/cql/engine"
	"github.com/mantodb/manto/internal/cql/wire"
)

// The limits of the port. A connection that reaches one of the first two is not read until it is below it again.
const (
	maxInFlight   = 1024
	maxUnsent     = 256 << 10
	maxFrameBody  = 16 << 20
	maxLoginBody  = 64 << 10
	loginTimeout  = 30 * time.Second
	sendTimeout   = time.Minute
	closeDeadline = 10 * time.Second
)

// Config is what a Server works with.
type Config struct {
	Engine *engine.Engine
	// Login checks a password. It is nil when authentication is off.
	Login func(ctx context.Context, role, password string, from net.Addr) error
	// Trace records a traced request and returns its id.
	Trace func(Trace) (id []byte)
	// Memory pays for requests and replies. It is unlimited if nil.
	Memory *budget.Pool
	Logger *slog.Logger
}

// Trace describes a request that a client asked to have traced.
type Trace struct {
	Client  net.Addr
	Request string
	Query   string
	Params  *wire.Params
	Started time.Time
	Planned time.Time
}

// Server accepts CQL connections.
type Server struct {
	config   Config
	listener net.Listener
	// ctx ends the requests that outlast Close's patience.
	ctx     context.Context
	abandon context.CancelFunc
	serving sync.WaitGroup

	mu          sync.Mutex // guards connections, which is nil once the server is closing
	connections map[*connection]struct{}
}

// Serve starts to accept connections. The server closes the listener.
func Serve(listener net.Listener, config Config) *Server {
	config.Memory = cmp.Or(config.Memory, budget.Unlimited())
	s := &Server{config: config, listener: listener, connections: map[*connection]struct{}{}}
	s.ctx, s.abandon = context.WithCancel(context.Background())
	s.serving.Go(s.accept)
	return s
}

func (s *Server) accept() {
	for {
		socket, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.config.Logger.Warn("cannot accept a CQL connection", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		s.mu.Lock()
		if s.connections == nil {
			_ = socket.Close()
		} else {
			c := newConnection(s, socket)
			s.connections[c] = struct{}{}
			s.serving.Go(c.serve)
		}
		s.mu.Unlock()
	}
}

func (s *Server) forget(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.connections, c)
}

// Announce sends the body of an event to each connection that has registered for its kind.
func (s *Server) Announce(kind string, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.connections {
		c.announce(kind, body)
	}
}

// Close stops reading requests, answers those already read and closes all connections.
func (s *Server) Close() error {
	err := s.listener.Close()
	s.mu.Lock()
	for c := range s.connections {
		c.stopReading()
	}
	s.connections = nil
	s.mu.Unlock()

	impatience := time.AfterFunc(closeDeadline, s.abandon)
	s.serving.Wait()
	impatience.Stop()
	s.abandon()
	return err
}
