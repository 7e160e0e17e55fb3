package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	grpcMethod     = "/manto.Cluster/Stream"
	greetingHeader = "manto-greeting-bin"
	// Fixed windows turn off gRPC's bandwidth probing, which costs a ping for every batch.
	streamWindowBytes     = 4 << 20
	connectionWindowBytes = 64 << 20
	socketBufferBytes     = 256 << 10
	keepaliveInterval     = 10 * time.Second
	keepaliveTimeout      = 5 * time.Second
)

// TLS secures the links between nodes.
type TLS struct {
	Server, Client *tls.Config
}

// GRPC is the real Network. It has one method, a stream of raw messages.
type GRPC struct {
	listener net.Listener
	server   *grpc.Server
	client   credentials.TransportCredentials

	// mu guards connections, which is nil after Close.
	mu          sync.Mutex
	connections map[netip.AddrPort]*grpc.ClientConn
}

// DialGRPC returns a network that only calls out. With a nil security the links are in the clear.
func DialGRPC(security *TLS) *GRPC {
	network := &GRPC{client: insecure.NewCredentials(), connections: map[netip.AddrPort]*grpc.ClientConn{}}
	if security != nil {
		network.client = credentials.NewTLS(security.Client)
	}
	return network
}

// ListenGRPC returns a network that also listens.
func ListenGRPC(address netip.AddrPort, security *TLS) (*GRPC, error) {
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, err
	}
	options := []grpc.ServerOption{
		grpc.ForceServerCodecV2(rawCodec{}), grpc.MaxRecvMsgSize(MaxMessageBytes), grpc.WaitForHandlers(true),
		grpc.StaticStreamWindowSize(streamWindowBytes), grpc.StaticConnWindowSize(connectionWindowBytes),
		grpc.ReadBufferSize(socketBufferBytes), grpc.WriteBufferSize(socketBufferBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: keepaliveInterval, Timeout: keepaliveTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: keepaliveInterval / 2}),
	}
	if security != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(security.Server)))
	}
	network := DialGRPC(security)
	network.listener, network.server = listener, grpc.NewServer(options...)
	return network, nil
}

// Addr implements Network.
func (n *GRPC) Addr() netip.AddrPort {
	address := n.listener.Addr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

// Serve implements Network.
func (n *GRPC) Serve(accept func(context.Context, []byte, Stream) error) {
	description := streamDescription
	description.Handler = func(_ any, stream grpc.ServerStream) error {
		greetings := metadata.ValueFromIncomingContext(stream.Context(), greetingHeader)
		if len(greetings) != 1 {
			return status.Error(codes.InvalidArgument, "a stream needs one greeting")
		}
		if err := accept(stream.Context(), []byte(greetings[0]), &grpcStream{stream, stream.Context(), func() {}}); err != nil {
			return status.Error(codes.Aborted, string(EncodeError(err)))
		}
		return nil
	}
	n.server.RegisterService(&grpc.ServiceDesc{ServiceName: "manto.Cluster", Streams: []grpc.StreamDesc{description}}, nil)
	go n.server.Serve(n.listener) //nolint:errcheck // It retries what it can, and otherwise ends with the listener.
}

var streamDescription = grpc.StreamDesc{StreamName: "Stream", ServerStreams: true, ClientStreams: true}

// Dial implements Network.
func (n *GRPC) Dial(ctx context.Context, to netip.AddrPort, greeting []byte) (Stream, error) {
	connection, err := n.connect(to)
	if err != nil {
		return nil, err
	}
	streamContext, cancel := context.WithCancel(metadata.AppendToOutgoingContext(ctx, greetingHeader, string(greeting)))
	stream, err := connection.NewStream(streamContext, &streamDescription, grpcMethod)
	if err != nil {
		cancel()
		return nil, fromGRPC(ctx, err)
	}
	return &grpcStream{stream, ctx, cancel}, nil
}

func (n *GRPC) connect(to netip.AddrPort) (*grpc.ClientConn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.connections == nil {
		return nil, fmt.Errorf("this node is stopping: %w", ErrUnreachable)
	}
	if connection := n.connections[to]; connection != nil {
		return connection, nil
	}
	retry := backoff.Config{BaseDelay: redialInterval / 4, Multiplier: 1.5, Jitter: 0.2, MaxDelay: redialInterval}
	connection, err := grpc.NewClient("passthrough:///"+to.String(),
		grpc.WithTransportCredentials(n.client), grpc.WithNoProxy(), grpc.WithDisableRetry(),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{}), grpc.MaxCallRecvMsgSize(MaxMessageBytes)),
		grpc.WithStaticStreamWindowSize(streamWindowBytes), grpc.WithStaticConnWindowSize(connectionWindowBytes),
		grpc.WithReadBufferSize(socketBufferBytes), grpc.WithWriteBufferSize(socketBufferBytes),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: keepaliveInterval, Timeout: keepaliveTimeout}),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: keepaliveTimeout}))
	if err == nil {
		n.connections[to] = connection
	}
	return connection, err
}

// Close implements Network.
func (n *GRPC) Close() {
	n.mu.Lock()
	connections := n.connections
	n.connections = nil
	n.mu.Unlock()
	for _, connection := range connections {
		connection.Close()
	}
	if n.server != nil {
		n.server.Stop()
		n.listener.Close()
	}
}

type grpcStream struct {
	messages interface {
		SendMsg(any) error
		RecvMsg(any) error
	}
	ctx    context.Context
	cancel context.CancelFunc
}

func (s *grpcStream) Send(message []byte) error {
	err := s.messages.SendMsg(&message)
	if errors.Is(err, io.EOF) {
		return nil // The other side has ended the stream, and Recv says why.
	}
	return fromGRPC(s.ctx, err)
}

func (s *grpcStream) Recv() ([]byte, error) {
	var message []byte
	err := s.messages.RecvMsg(&message)
	return message, fromGRPC(s.ctx, err)
}

func (s *grpcStream) Close() { s.cancel() }

func fromGRPC(ctx context.Context, err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	switch failure := status.Convert(err); failure.Code() {
	case codes.Aborted:
		return DecodeError([]byte(failure.Message()))
	case codes.DeadlineExceeded:
		return context.DeadlineExceeded
	case codes.ResourceExhausted:
		return errors.New(failure.Message())
	default:
		return fmt.Errorf("%w: %s", ErrUnreachable, failure.Message())
	}
}

// rawCodec passes a *[]byte through.
type rawCodec struct{}

func (rawCodec) Name() string { return "raw" }

func (rawCodec) Marshal(message any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.Copy(*message.(*[]byte), mem.DefaultBufferPool())}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, message any) error {
	*message.(*[]byte) = data.Materialize()
	return nil
}
