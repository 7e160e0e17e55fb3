// Package transport connects the nodes of a cluster.
//
// Higher layers register named services and reach each other's in three ways: a Stream, a Call, or one-way messages
// through a Mailbox. Messages to one node share one stream and are sent in batches; their arrival, or that of a
// heartbeat, is what makes a node count as up. Underneath is a Network: gRPC, or in tests a faulty one in memory.
//
// A Transport may be shared between goroutines. A Stream allows one sender and one receiver at a time.
package transport

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/panics"
	"github.com/mantodb/manto/internal/topology"
)

// MaxMessageBytes bounds one message of a stream, and so a request or a reply.
const MaxMessageBytes = 256 << 20

// protocolVersion covers everything that nodes say to each other.
const protocolVersion = 1

// Stream carries messages both ways, in order.
type Stream interface {
	// Send blocks while the other side lags. The caller may reuse the message afterwards.
	Send(message []byte) error
	// Recv returns a message that is the caller's to keep. Once the handler has returned, its caller receives the
	// handler's error, or io.EOF.
	Recv() ([]byte, error)
	// Close abandons the stream. Whoever opened it must call it.
	Close()
}

// Network makes streams between addresses.
type Network interface {
	// Addr is where the network listens.
	Addr() netip.AddrPort
	// Dial opens a stream that lasts until ctx ends. Its greeting is given to the other side's accept function.
	Dial(ctx context.Context, to netip.AddrPort, greeting []byte) (Stream, error)
	// Serve starts to accept streams, each on a goroutine of its own.
	Serve(accept func(ctx context.Context, greeting []byte, stream Stream) error)
	// Close breaks all streams and waits for the accept functions.
	Close()
}

// Identity says who is calling. It is zero for a caller that is not yet, or not at all, a node.
type Identity struct {
	Cluster uuid.UUID       `json:"cluster"`
	Node    topology.NodeID `json:"node"`
	Address netip.AddrPort  `json:"address"`
}

// greeting opens every stream.
type greeting struct {
	Version int             `json:"version"`
	From    Identity        `json:"from"`
	To      topology.NodeID `json:"to"`
	Service string          `json:"service"`
}

// StreamHandler serves one stream. Its context ends when the stream does.
type StreamHandler func(ctx context.Context, from topology.NodeID, stream Stream) error

// CallHandler answers one request.
type CallHandler func(ctx context.Context, from topology.NodeID, request []byte) ([]byte, error)

// Config is what a Transport is made of. Only Network is required.
type Config struct {
	Network Network
	Logger  *slog.Logger
	// OnRefused hears that a peer's Admit function turned this node away.
	OnRefused func(by topology.NodeID, err error)
}

// Transport is one node's end of the cluster's network.
type Transport struct {
	config   Config
	identity atomic.Pointer[Identity]
	peers    atomic.Pointer[map[topology.NodeID]*peer]
	// mailboxes is indexed by Channel.
	mailboxes [channelCount]atomic.Pointer[MessageHandler]

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	// mu guards what follows, and orders changes to peers.
	mu       sync.Mutex
	streams  map[string]StreamHandler
	calls    map[string]CallHandler
	admit    func(Identity) error
	watchers []func(topology.NodeID, bool)
}

// New returns a transport that can call out. It owns the network, and serves nothing before Start.
func New(config Config) *Transport {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	t := &Transport{config: config, streams: map[string]StreamHandler{}, calls: map[string]CallHandler{}}
	t.ctx, t.stop = context.WithCancel(context.Background())
	t.identity.Store(&Identity{})
	t.peers.Store(&map[topology.NodeID]*peer{})
	return t
}

// Start begins to serve, and to exchange messages with the peers.
func (t *Transport) Start(identity Identity) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.identity.Store(&identity)
	t.config.Network.Serve(t.accept)
	t.replacePeers(func(peers map[topology.NodeID]*peer) { delete(peers, identity.Node) })
	for _, p := range *t.peers.Load() {
		t.workers.Go(p.run)
	}
	t.workers.Go(t.beat)
}

// Close breaks all streams and waits for their handlers.
func (t *Transport) Close() {
	t.mu.Lock()
	t.stop()
	t.mu.Unlock()
	t.config.Network.Close()
	t.workers.Wait()
}

// Self returns this node's id, which is 0 before Start.
func (t *Transport) Self() topology.NodeID { return t.identity.Load().Node }

// Admit sets the check that every caller must pass. Its error is sent to the caller.
func (t *Transport) Admit(check func(Identity) error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.admit = check
}

// HandleStream registers the service that Open reaches.
func (t *Transport) HandleStream(service string, handler StreamHandler) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.streams[service] = handler
}

// HandleCall registers the service that Call reaches.
func (t *Transport) HandleCall(service string, handler CallHandler) {
	t.HandleStream(service, func(ctx context.Context, from topology.NodeID, stream Stream) error {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		reply, err := handler(ctx, from, request)
		if err != nil {
			return err
		}
		return stream.Send(reply)
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls[service] = handler
}

// Open starts a stream to a service on a node. It breaks when ctx ends or the node goes down.
func (t *Transport) Open(ctx context.Context, node topology.NodeID, service string) (Stream, error) {
	if node == t.Self() {
		return startPipe(ctx, nil, &t.workers, func(ctx context.Context, stream Stream) error {
			defer context.AfterFunc(t.ctx, stream.Close)()
			return t.serve(ctx, node, service, stream)
		}), nil
	}
	p := t.peer(node)
	if p == nil {
		return nil, fmt.Errorf("node %d has no known address: %w", node, ErrUnreachable)
	}
	ctx, release := p.whileUp(ctx)
	stream, err := t.dial(ctx, p.address(), node, service)
	if err != nil {
		release()
		return nil, err
	}
	return &peerStream{stream, ctx, release}, nil
}

// OpenAddress starts a stream to a service on whichever node listens at an address.
func (t *Transport) OpenAddress(ctx context.Context, address netip.AddrPort, service string) (Stream, error) {
	return t.dial(ctx, address, 0, service)
}

// Call sends a request to a node, which may be this one, and waits for the reply.
func (t *Transport) Call(ctx context.Context, node topology.NodeID, service string, request []byte) (_ []byte, err error) {
	t.mu.Lock()
	handler := t.calls[service]
	t.mu.Unlock()
	if node == t.Self() && handler != nil {
		defer panics.Catch(&err, t.config.Logger)
		return handler(ctx, node, request)
	}
	stream, err := t.Open(ctx, node, service)
	if err != nil {
		return nil, err
	}
	return exchange(stream, request)
}

// CallAddress is Call for a caller that does not know the node's id.
func (t *Transport) CallAddress(ctx context.Context, address netip.AddrPort, service string, request []byte) ([]byte, error) {
	stream, err := t.OpenAddress(ctx, address, service)
	if err != nil {
		return nil, err
	}
	return exchange(stream, request)
}

func exchange(stream Stream, request []byte) ([]byte, error) {
	defer stream.Close()
	if err := stream.Send(request); err != nil {
		return nil, err
	}
	return stream.Recv()
}

func (t *Transport) dial(ctx context.Context, address netip.AddrPort, node topology.NodeID, service string) (Stream, error) {
	hello, err := json.Marshal(greeting{protocolVersion, *t.identity.Load(), node, service})
	if err != nil {
		return nil, err
	}
	return t.config.Network.Dial(ctx, address, hello)
}

func (t *Transport) accept(ctx context.Context, encoded []byte, stream Stream) error {
	var hello greeting
	if err := json.Unmarshal(encoded, &hello); err != nil {
		return fmt.Errorf("reading the greeting: %w", err)
	}
	if err := t.checkGreeting(hello); err != nil {
		return err
	}
	if hello.Service == messageService {
		return t.receiveMessages(hello.From, stream)
	}
	return t.serve(ctx, hello.From.Node, hello.Service, stream)
}

func (t *Transport) checkGreeting(hello greeting) error {
	self := t.identity.Load()
	switch {
	case hello.Version != protocolVersion:
		return fmt.Errorf("the caller speaks cluster protocol %d and this node %d", hello.Version, protocolVersion)
	case hello.From.Node != 0 && hello.From.Cluster != self.Cluster:
		return fmt.Errorf("%s belongs to another cluster: %w", self.Address, ErrUnreachable)
	case hello.To != 0 && hello.To != self.Node:
		return fmt.Errorf("%s is now node %d, not node %d: %w", self.Address, self.Node, hello.To, ErrUnreachable)
	}
	return t.checkAdmitted(hello.From)
}

func (t *Transport) checkAdmitted(caller Identity) error {
	t.mu.Lock()
	admit := t.admit
	t.mu.Unlock()
	if admit == nil {
		return nil
	}
	if err := admit(caller); err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return nil
}

func (t *Transport) serve(ctx context.Context, from topology.NodeID, service string, stream Stream) (err error) {
	defer panics.Catch(&err, t.config.Logger)
	t.mu.Lock()
	handler := t.streams[service]
	t.mu.Unlock()
	if handler == nil {
		return fmt.Errorf("node %d does not offer %q: %w", t.Self(), service, ErrUnreachable)
	}
	return handler(ctx, from, stream)
}

// peerStream reports the loss of its peer as ErrUnreachable, not as the cancellation by which it learns of it.
type peerStream struct {
	Stream
	ctx     context.Context
	release func()
}

func (s *peerStream) Send(message []byte) error { return s.explain(s.Stream.Send(message)) }

func (s *peerStream) Recv() ([]byte, error) {
	message, err := s.Stream.Recv()
	return message, s.explain(err)
}

func (s *peerStream) explain(err error) error {
	if err != nil && s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	return err
}

func (s *peerStream) Close() {
	s.Stream.Close()
	s.release()
}
