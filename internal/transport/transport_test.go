package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/topology"
)

var errExample = NewError("example", "an example")

// pair starts nodes 1 and 2. Only the first is told of the other.
func pair(t *testing.T, networks ...Network) (first, second *Transport) {
	first, second = New(Config{Network: networks[0]}), New(Config{Network: networks[1]})
	for i, node := range []*Transport{first, second} {
		node.HandleCall("echo", func(_ context.Context, from topology.NodeID, request []byte) ([]byte, error) {
			return fmt.Appendf(request, " from %d", from), nil
		})
		node.HandleStream("count", func(_ context.Context, _ topology.NodeID, stream Stream) error {
			return errors.Join(stream.Send([]byte{1}), stream.Send(nil))
		})
		node.HandleCall("fail", func(context.Context, topology.NodeID, []byte) ([]byte, error) {
			return nil, fmt.Errorf("%w, with ü: %w", errExample, cqlerr.New(cqlerr.Overloaded, "busy"))
		})
		node.HandleCall("hang", func(ctx context.Context, _ topology.NodeID, _ []byte) ([]byte, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		node.Start(Identity{Node: topology.NodeID(i + 1), Address: networks[i].Addr()})
		t.Cleanup(node.Close)
	}
	first.SetPeers(map[topology.NodeID]netip.AddrPort{2: networks[1].Addr()})
	return first, second
}

func memoryPair(memory *Memory) []Network {
	return []Network{memory.Listen(netip.MustParseAddrPort("127.0.0.1:1")), memory.Listen(netip.MustParseAddrPort("127.0.0.2:1"))}
}

func onEachNetwork(t *testing.T, test func(t *testing.T, first, second *Transport)) {
	t.Run("memory", func(t *testing.T) {
		first, second := pair(t, memoryPair(NewMemory(1))...)
		test(t, first, second)
	})
	t.Run("grpc", func(t *testing.T) {
		var networks []Network
		for range 2 {
			network, err := ListenGRPC(netip.MustParseAddrPort("127.0.0.1:0"), nil)
			if err != nil {
				t.Fatal(err)
			}
			networks = append(networks, network)
		}
		first, second := pair(t, networks...)
		test(t, first, second)
	})
}

func TestCallsAndStreams(t *testing.T) {
	onEachNetwork(t, func(t *testing.T, first, _ *Transport) {
		large := bytes.Repeat([]byte("x"), 5<<20)
		for _, node := range []topology.NodeID{1, 2} {
			if reply, err := first.Call(t.Context(), node, "echo", large); err != nil || string(reply) != string(large)+" from 1" {
				t.Errorf("node %d: got %d bytes, %v", node, len(reply), err)
			}
			_, err := first.Call(t.Context(), node, "fail", nil)
			if !errors.Is(err, errExample) || !cqlerr.Is(err, cqlerr.Overloaded) || err.Error() != "an example, with ü: busy" {
				t.Errorf("node %d: got %v", node, err)
			}
			stream, err := first.Open(t.Context(), node, "count")
			if err != nil {
				t.Fatal(err)
			}
			one, _ := stream.Recv()
			empty, emptyErr := stream.Recv()
			if _, end := stream.Recv(); len(one) != 1 || len(empty) != 0 || emptyErr != nil || !errors.Is(end, io.EOF) {
				t.Errorf("node %d: got %v, %v, %v, %v", node, one, empty, emptyErr, end)
			}
			stream.Close()
		}
	})
}

func TestMessagesAreAnsweredToAnUnlistedNode(t *testing.T) {
	onEachNetwork(t, func(t *testing.T, first, second *Transport) {
		answers := make(chan string, 10)
		first.Mailbox(ReplyChannel, func(_ topology.NodeID, message []byte) { answers <- string(message) })
		replies := second.Mailbox(ReplyChannel, nil)
		second.Mailbox(RequestChannel, func(from topology.NodeID, message []byte) {
			replies.Send(from, func(buffer []byte) []byte { return append(buffer, message...) })
		})
		requests, padding := first.Mailbox(RequestChannel, nil), strings.Repeat("x", pieceBytes/3)
		for i := range cap(answers) {
			requests.Send(2, func(buffer []byte) []byte { return fmt.Append(buffer, i, padding) })
		}
		for i := range cap(answers) {
			if answer := <-answers; answer != fmt.Sprint(i, padding) {
				t.Errorf("answer %d is %.10q", i, answer)
			}
		}
	})
}

func TestStrangersAreTurnedAway(t *testing.T) {
	onEachNetwork(t, func(t *testing.T, first, second *Transport) {
		second.Admit(func(Identity) error { return errExample })
		if _, err := first.Call(t.Context(), 2, "echo", nil); !errors.Is(err, ErrRefused) || !errors.Is(err, errExample) {
			t.Errorf("a refused node got %v", err)
		}
		self := *first.identity.Load()
		for name, hello := range map[string]greeting{
			"version": {Version: protocolVersion + 1},
			"cluster": {Version: protocolVersion, From: Identity{Cluster: uuid.New(), Node: 2}},
			"node":    {Version: protocolVersion, From: self, To: 3},
		} {
			if first.checkGreeting(hello) == nil {
				t.Errorf("the wrong %s was accepted", name)
			}
		}
	})
}

func TestSilentNodeGoesDownAndComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := NewMemory(1)
		networks := memoryPair(memory)
		first, _ := pair(t, networks...)
		time.Sleep(time.Second)
		memory.Block(networks[1].Addr().Addr(), networks[0].Addr().Addr())
		if _, err := first.Call(t.Context(), 2, "hang", nil); !errors.Is(err, ErrUnreachable) || first.IsUp(2) {
			t.Errorf("got %v, and the node is up: %v", err, first.IsUp(2))
		}
		memory.Heal()
		if time.Sleep(2 * heartbeatInterval); !first.IsUp(2) {
			t.Error("the node is still down")
		}
	})
}

func FuzzDeliver(f *testing.F) {
	f.Add([]byte{0, 2, 0, 0, 0, 'h', 'i'})
	f.Fuzz(func(t *testing.T, batch []byte) {
		node, delivered := New(Config{}), 0
		for channel := range channelCount {
			node.Mailbox(channel, func(_ topology.NodeID, message []byte) { delivered += messageHeaderBytes + len(message) })
		}
		if err := node.deliver(1, batch); (err == nil) != (delivered == len(batch)) {
			t.Errorf("delivered %d of %d bytes, with error %v", delivered, len(batch), err)
		}
	})
}
