// Package pgserver speaks version 3.0 of Postgres's wire protocol, and leaves the meaning of statements to package session.
//
// Each connection has one goroutine, which reads a message, acts on it and writes the answer. A client that stops
// reading therefore stops its own query, and nothing queues.
package pgserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/session"
)

const (
	// MaxMessageBytes bounds one message from a client, and so a statement's text or its parameters.
	MaxMessageBytes = 32 << 20
	// DefaultMaxConnections bounds the sessions that are open at once.
	DefaultMaxConnections = 2000
	// acceptPause lets descriptors come free after a failed accept.
	acceptPause = 100 * time.Millisecond
)

// Config says how a Server admits clients.
type Config struct {
	Sessions *session.Service
	// TLS, if set, is required of every client.
	TLS *tls.Config
	// Authenticator, if set, decides who may connect.
	Authenticator Authenticator
	// MaxConnections is DefaultMaxConnections if zero.
	MaxConnections int
	// Memory pays for messages and results. It is unlimited if nil.
	Memory *budget.Pool
	Logger *slog.Logger
}

// Server serves the Postgres port.
type Server struct {
	config Config

	mutex sync.Mutex // guards the rest
	// admitted holds the open sessions by the process id that their clients were told.
	admitted map[uint32]admission
	lastID   uint32
}

type admission struct {
	secret  []byte
	session *session.Session
}

// New returns a server that is not yet listening.
func New(config Config) *Server {
	if config.MaxConnections == 0 {
		config.MaxConnections = DefaultMaxConnections
	}
	config.Logger, config.Memory = cmp.Or(config.Logger, slog.Default()), cmp.Or(config.Memory, budget.Unlimited())
	return &Server{config: config, admitted: map[uint32]admission{}}
}

// Serve accepts clients until ctx ends. It then closes the listener and all connections, and waits for them.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	var connections sync.WaitGroup
	defer connections.Wait()
	// Beyond the sessions there is room for sockets that are logging in, being refused or asking to cancel.
	sockets := make(chan struct{}, 2*s.config.MaxConnections)
	for {
		sockets <- struct{}{}
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.config.Logger.Warn("Postgres port cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
			<-sockets
			continue
		}
		connections.Go(func() {
			s.serve(ctx, socket)
			<-sockets
		})
	}
}

// admit registers a session, and returns the key with which its client can cancel a statement.
func (s *Server) admit(opened *session.Session) (*pgproto3.BackendKeyData, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.admitted) >= s.config.MaxConnections {
		return nil, cqlerr.Statef("53300", "sorry, too many clients already: the limit is %d", s.config.MaxConnections)
	}
	for taken := true; taken; _, taken = s.admitted[s.lastID] {
		s.lastID = s.lastID%(1<<31-1) + 1
	}
	key := &pgproto3.BackendKeyData{ProcessID: s.lastID, SecretKey: make([]byte, 4)}
	rand.Read(key.SecretKey)
	s.admitted[key.ProcessID] = admission{key.SecretKey, opened}
	return key, nil
}

func (s *Server) release(processID uint32) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.admitted, processID)
}

func (s *Server) cancel(request *pgproto3.CancelRequest) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if found, ok := s.admitted[request.ProcessID]; ok && subtle.ConstantTimeCompare(found.secret, request.SecretKey) == 1 {
		found.session.Cancel()
	}
}
