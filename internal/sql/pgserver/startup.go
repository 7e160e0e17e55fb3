package pgserver

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/session"
)

// What a client may use before it has logged in.
const (
	maxLoginBytes = 10_000
	loginTimeout  = 30 * time.Second
)

// Authenticator decides who may connect.
type Authenticator interface {
	// Authenticate questions the client through login, and returns the role that it has proved to hold.
	Authenticate(ctx context.Context, login *Login) (role string, err error)
}

// Login is the exchange with a client that is logging in.
type Login struct {
	User    string
	Address net.Addr
	// Encrypted tells whether TLS protects the exchange.
	Encrypted bool

	stream *stream
}

// AskPassword asks for the password in clear text.
func (l *Login) AskPassword() (string, error) {
	answer, err := ask[*pgproto3.PasswordMessage](l, &pgproto3.AuthenticationCleartextPassword{}, pgproto3.AuthTypeCleartextPassword)
	if err != nil {
		return "", err
	}
	return answer.Password, nil
}

// BeginSASL offers one mechanism, and returns the client's first message.
func (l *Login) BeginSASL(mechanism string) (string, error) {
	answer, err := ask[*pgproto3.SASLInitialResponse](l, &pgproto3.AuthenticationSASL{AuthMechanisms: []string{mechanism}},
		pgproto3.AuthTypeSASL)
	if err != nil {
		return "", err
	}
	if answer.AuthMechanism != mechanism {
		return "", violation("the client chose a SASL mechanism that was not offered")
	}
	return string(answer.Data), nil
}

// ContinueSASL sends a challenge and returns the answer.
func (l *Login) ContinueSASL(challenge string) (string, error) {
	answer, err := ask[*pgproto3.SASLResponse](l, &pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)},
		pgproto3.AuthTypeSASLContinue)
	if err != nil {
		return "", err
	}
	return string(answer.Data), nil
}

// FinishSASL sends the server's last message.
func (l *Login) FinishSASL(outcome string) {
	l.stream.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(outcome)})
}

func ask[Answer pgproto3.FrontendMessage](l *Login, question pgproto3.BackendMessage, kind uint32) (answer Answer, err error) {
	if err := l.stream.backend.SetAuthType(kind); err != nil {
		return answer, err
	}
	l.stream.send(question)
	if err := l.stream.flush(); err != nil {
		return answer, err
	}
	message, err := l.stream.receive()
	answer, ok := message.(Answer)
	if err == nil && !ok {
		err = violation("expected an answer to the request for authentication")
	}
	return answer, err
}

// negotiate settles encryption and returns the startup message. A request to cancel is served, and ends the connection.
func (s *Server) negotiate(stream *stream) (*pgproto3.StartupMessage, error) {
	// A client may ask once for each of the two kinds of encryption.
	for range 3 {
		message, err := stream.receiveStartup()
		if err != nil {
			return nil, err
		}
		_, encrypted := stream.socket.(*tls.Conn)
		answer := byte('N')
		switch message := message.(type) {
		case *pgproto3.CancelRequest:
			s.cancel(message)
			return nil, io.EOF
		case *pgproto3.StartupMessage:
			if s.config.TLS != nil && !encrypted {
				return nil, cqlerr.Statef("28000", "this node requires TLS: connect with sslmode=require or stricter")
			}
			return message, nil
		case *pgproto3.SSLRequest:
			if s.config.TLS != nil && !encrypted {
				answer = 'S'
			}
		}
		stream.out = append(stream.out, answer)
		if err := stream.flush(); err != nil {
			return nil, err
		}
		if answer == 'S' {
			stream.use(tls.Server(stream.socket, s.config.TLS))
		}
	}
	return nil, violation("expected a startup message")
}

// logIn takes a client from its first byte to an open session.
func (s *Server) logIn(ctx context.Context, stream *stream) (*session.Session, error) {
	if err := stream.socket.SetDeadline(time.Now().Add(loginTimeout)); err != nil {
		return nil, err
	}
	startup, err := s.negotiate(stream)
	if err != nil {
		return nil, err
	}
	identity := session.Identity{User: startup.Parameters["user"], Database: startup.Parameters["database"]}
	if identity.User == "" {
		return nil, cqlerr.Statef("28000", "no user name specified in the startup message")
	}
	settings, extensions := startupSettings(startup.Parameters)
	if startup.ProtocolVersion != pgproto3.ProtocolVersion30 || len(extensions) > 0 {
		stream.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: extensions})
	}
	if s.config.Authenticator != nil {
		login := &Login{User: identity.User, Address: stream.socket.RemoteAddr(), Encrypted: s.config.TLS != nil, stream: stream}
		if identity.Role, err = s.config.Authenticator.Authenticate(ctx, login); err != nil {
			return nil, err
		}
	}
	stream.send(&pgproto3.AuthenticationOk{})
	stream.allow(MaxMessageBytes)
	if err := stream.socket.SetDeadline(time.Time{}); err != nil {
		return nil, err
	}
	return s.config.Sessions.Open(ctx, identity, settings)
}

// startupSettings separates settings, also those given as "-c name=value" under options, from extensions of the protocol.
func startupSettings(parameters map[string]string) (settings map[string]string, extensions []string) {
	settings = map[string]string{}
	for option := range strings.FieldsSeq(strings.ReplaceAll(parameters["options"], `\ `, "\x00")) {
		option = strings.TrimPrefix(strings.TrimPrefix(option, "-c"), "--")
		if name, value, _ := strings.Cut(option, "="); name != "" {
			settings[strings.ReplaceAll(name, "-", "_")] = strings.ReplaceAll(value, "\x00", " ")
		}
	}
	for name, value := range parameters {
		switch {
		case strings.HasPrefix(name, "_pq_."):
			extensions = append(extensions, name)
		case name != "user" && name != "database" && name != "options":
			settings[name] = value
		}
	}
	return settings, extensions
}
