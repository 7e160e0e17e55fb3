package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"sync"

	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// A service is a call between nodes whose request and reply travel as JSON.
type service[Request, Reply any] string

func (s service[Request, Reply]) handle(t *transport.Transport, answer func(context.Context, Request) (Reply, error)) {
	t.HandleCall(string(s), func(ctx context.Context, _ topology.NodeID, encoded []byte) ([]byte, error) {
		var request Request
		if err := json.Unmarshal(encoded, &request); err != nil {
			return nil, fmt.Errorf("reading a request for %s: %w", s, err)
		}
		reply, err := answer(ctx, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(reply)
	})
}

func (s service[Request, Reply]) call(
	ctx context.Context, t *transport.Transport, node topology.NodeID, request Request,
) (Reply, error) {
	return s.exchange(request, func(encoded []byte) ([]byte, error) { return t.Call(ctx, node, string(s), encoded) })
}

func (s service[Request, Reply]) callAddress(
	ctx context.Context, t *transport.Transport, to netip.AddrPort, request Request,
) (Reply, error) {
	return s.exchange(request, func(encoded []byte) ([]byte, error) { return t.CallAddress(ctx, to, string(s), encoded) })
}

// callAll calls several nodes at once, and returns the replies of those that gave one.
func (s service[Request, Reply]) callAll(
	ctx context.Context, t *transport.Transport, nodes []topology.NodeID, request Request,
) map[topology.NodeID]Reply {
	var (
		calls   sync.WaitGroup
		mu      sync.Mutex
		replies = make(map[topology.NodeID]Reply, len(nodes))
	)
	for _, node := range nodes {
		calls.Go(func() {
			if reply, err := s.call(ctx, t, node, request); err == nil {
				mu.Lock()
				defer mu.Unlock()
				replies[node] = reply
			}
		})
	}
	calls.Wait()
	return replies
}

func (service[Request, Reply]) exchange(request Request, send func([]byte) ([]byte, error)) (reply Reply, err error) {
	encoded, err := json.Marshal(request)
	if err == nil {
		encoded, err = send(encoded)
	}
	if err == nil {
		err = json.Unmarshal(encoded, &reply)
	}
	return reply, err
}
