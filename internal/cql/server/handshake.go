package server

import (
	"slices"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/cql/wire"
	"github.com/mantodb/manto/internal/cqlerr"
)

// phase is how far a connection has come towards being able to run statements.
type phase uint8

const (
	awaitingStartup phase = iota
	awaitingPassword
	ready
)

// passwordAuthenticator is the name by which drivers know to send a user name and a password.
const passwordAuthenticator = "org.apache.cassandra.auth.PasswordAuthenticator"

var supported = wire.AppendMap(nil, map[string][]string{
	"CQL_VERSION":       {"3.4.7"},
	"COMPRESSION":       {string(wire.Snappy), string(wire.LZ4)},
	"PROTOCOL_VERSIONS": {"4/v4", "5/v5"},
}, wire.AppendStrings)

func isStatement(opcode wire.Opcode) bool {
	return opcode == wire.OpExecute || opcode == wire.OpQuery || opcode == wire.OpBatch || opcode == wire.OpPrepare
}

// handleControl handles the messages that are about the connection itself.
func (c *connection) handleControl(frame wire.Frame) error {
	body := wire.Decode(frame.Body)
	body.SkipPayload(frame.Header)
	switch {
	case frame.Opcode == wire.OpOptions:
		c.answer(frame.Header, wire.OpSupported, supported)
		return nil
	case frame.Opcode == wire.OpStartup && c.phase == awaitingStartup:
		return c.startup(frame.Header, &body)
	case frame.Opcode == wire.OpAuthResponse && c.phase == awaitingPassword:
		return c.login(frame.Header, &body)
	case frame.Opcode == wire.OpRegister && c.phase == ready:
		return c.register(frame.Header, &body)
	}
	expected := [...]string{"STARTUP or OPTIONS", "SASL_RESPONSE", "a request on an initialized connection"}[c.phase]
	return cqlerr.New(cqlerr.Protocol, "Unexpected message with opcode %d, expecting %s", frame.Opcode, expected)
}

func (c *connection) answer(request wire.Header, opcode wire.Opcode, body []byte) {
	c.queue(func(dst []byte) []byte { return wire.End(append(request.Reply(opcode).Begin(dst), body...), len(dst)) })
}

func (c *connection) startup(request wire.Header, body *wire.Decoder) error {
	options := body.Options()
	compression := wire.Compression(strings.ToLower(options["COMPRESSION"]))
	switch {
	case body.Err() != nil:
		return body.Err()
	case options["CQL_VERSION"] == "":
		return cqlerr.New(cqlerr.Protocol, "Missing value CQL_VERSION in STARTUP message")
	case compression == wire.Snappy && request.Version >= wire.V5:
		return cqlerr.New(cqlerr.Protocol, "Snappy compression is not supported in protocol V5")
	case compression != "" && compression != wire.Snappy && compression != wire.LZ4:
		return cqlerr.New(cqlerr.Protocol, "Unknown compression algorithm: %s", compression)
	}
	if c.version = request.Version; c.server.config.Login == nil {
		c.becomeReady()
		c.answer(request, wire.OpReady, nil)
	} else {
		c.phase = awaitingPassword
		c.answer(request, wire.OpAuthenticate, wire.AppendString(nil, passwordAuthenticator))
	}
	c.reader.Framing = wire.Framing{Segments: c.version >= wire.V5, Compression: compression}
	c.sender.SetFraming(c.reader.Framing)
	return nil
}

// login takes SASL PLAIN: an identity to act as, a name and a password, with a zero byte between them.
func (c *connection) login(request wire.Header, body *wire.Decoder) error {
	parts := strings.SplitN(string(body.Bytes()), "\x00", 3)
	if len(parts) != 3 || parts[1] == "" {
		return cqlerr.New(cqlerr.BadCredentials, "Authentication ID must not be null")
	}
	if err := c.server.config.Login(c.ctx, parts[1], parts[2], c.socket.RemoteAddr()); err != nil {
		return err
	}
	c.role = parts[1]
	c.becomeReady()
	c.answer(request, wire.OpAuthSuccess, wire.AppendBytes(nil, nil))
	return nil
}

func (c *connection) becomeReady() {
	c.phase, c.reader.MaxBody = ready, maxFrameBody
	c.setReadDeadline(time.Time{})
}

func (c *connection) register(request wire.Header, body *wire.Decoder) error {
	var kinds []string
	asked := body.Strings()
	for _, kind := range []string{wire.SchemaEvents, wire.StatusEvents, wire.TopologyEvents} {
		if c.wants(kind) || slices.Contains(asked, kind) {
			kinds = append(kinds, kind)
		}
	}
	if body.Err() != nil || slices.ContainsFunc(asked, func(kind string) bool { return !slices.Contains(kinds, kind) }) {
		return cqlerr.New(cqlerr.Protocol, "Invalid value for an event type in %q", asked)
	}
	c.registered.Store(&kinds)
	c.answer(request, wire.OpReady, nil)
	return nil
}

func (c *connection) wants(kind string) bool {
	registered := c.registered.Load()
	return registered != nil && slices.Contains(*registered, kind)
}
