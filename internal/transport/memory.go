package transport

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// partitionPoll is how often a stream that a partition has stalled looks whether it has healed.
const partitionPoll = 100 * time.Millisecond

// Faults is how badly a Memory network behaves.
type Faults struct {
	// MaxDelay bounds the time that each message takes.
	MaxDelay time.Duration
	// Loss and Replay are the odds that a batch of one-way messages vanishes, and that it comes again much later.
	// Streams stay reliable, as TCP's are.
	Loss, Replay float64
}

// Memory connects the nodes of a test within one process.
type Memory struct {
	// mu guards all fields, and those of the listeners.
	mu        sync.Mutex
	random    *rand.Rand
	faults    Faults
	blocked   map[[2]netip.Addr]bool
	listeners map[netip.AddrPort]*memoryNetwork
}

// NewMemory returns a network without faults.
func NewMemory(seed uint64) *Memory {
	return &Memory{
		random:    rand.New(rand.NewPCG(seed, 0)),
		blocked:   map[[2]netip.Addr]bool{},
		listeners: map[netip.AddrPort]*memoryNetwork{},
	}
}

// SetFaults changes how messages are treated from now on.
func (m *Memory) SetFaults(faults Faults) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.faults = faults
}

// Block silently stops all traffic in one direction, until Heal.
func (m *Memory) Block(from, to netip.Addr) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.blocked[[2]netip.Addr{from, to}] = true
}

// Heal lifts every Block.
func (m *Memory) Heal() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.blocked)
}

// Unplug cuts a node off at once and for good. Unlike Close, it may be called from one of the node's handlers.
func (m *Memory) Unplug(address netip.Addr) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for at, n := range m.listeners {
		if at.Addr() == address {
			n.stop()
		}
	}
}

// Listen returns the Network of the node at an address, in place of any earlier one.
func (m *Memory) Listen(address netip.AddrPort) Network {
	n := &memoryNetwork{memory: m, address: address}
	n.ctx, n.stop = context.WithCancel(context.Background())
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listeners[address] = n
	return n
}

type memoryNetwork struct {
	memory   *Memory
	address  netip.AddrPort
	ctx      context.Context
	stop     context.CancelFunc
	accept   func(context.Context, []byte, Stream) error
	handlers sync.WaitGroup
}

func (n *memoryNetwork) Addr() netip.AddrPort { return n.address }

func (n *memoryNetwork) Serve(accept func(context.Context, []byte, Stream) error) {
	n.memory.mu.Lock()
	defer n.memory.mu.Unlock()
	n.accept = accept
}

func (n *memoryNetwork) Close() {
	n.memory.mu.Lock()
	n.stop()
	n.memory.mu.Unlock()
	n.handlers.Wait()
}

func (n *memoryNetwork) Dial(ctx context.Context, to netip.AddrPort, encoded []byte) (Stream, error) {
	var hello greeting
	if err := json.Unmarshal(encoded, &hello); err != nil {
		return nil, err
	}
	m := n.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	target := m.listeners[to]
	route := &memoryRoute{memory: m, from: n, to: target, lossy: hello.Service == messageService}
	if target == nil || target.accept == nil || target.ctx.Err() != nil || n.ctx.Err() != nil || m.blocked[route.link(true)] {
		return nil, fmt.Errorf("connecting to %s: %w", to, ErrUnreachable)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	for _, end := range []*memoryNetwork{n, target} {
		release := context.AfterFunc(end.ctx, func() { cancel(errPipeBroken) })
		context.AfterFunc(ctx, func() { release() })
	}
	accept := target.accept
	stream := startPipe(ctx, route.carry, &target.handlers, func(ctx context.Context, stream Stream) error {
		return accept(ctx, encoded, stream)
	})
	return &peerStream{stream, ctx, func() { cancel(nil) }}, nil
}

// memoryRoute applies the faults to one stream.
type memoryRoute struct {
	memory   *Memory
	from, to *memoryNetwork
	lossy    bool
	// replay is an old batch that will be delivered again.
	replay []byte
}

func (r *memoryRoute) link(outbound bool) [2]netip.Addr {
	if outbound {
		return [2]netip.Addr{r.from.address.Addr(), r.to.address.Addr()}
	}
	return [2]netip.Addr{r.to.address.Addr(), r.from.address.Addr()}
}

func (r *memoryRoute) carry(ctx context.Context, outbound bool, message []byte) ([][]byte, time.Time) {
	m := r.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.blocked[r.link(outbound)] {
		if r.lossy || ctx.Err() != nil {
			return nil, time.Time{}
		}
		m.mu.Unlock()
		time.Sleep(partitionPoll)
		m.mu.Lock()
	}
	if r.from.ctx.Err() != nil || r.to.ctx.Err() != nil {
		return nil, time.Time{}
	}
	messages, due := [][]byte{message}, time.Now().Add(time.Duration(m.random.Float64()*float64(m.faults.MaxDelay)))
	if !r.lossy {
		return messages, due
	}
	if m.random.Float64() < m.faults.Loss {
		messages = nil
	}
	if m.random.Float64() < m.faults.Replay {
		messages, r.replay = append(messages, r.replay), slices.Clone(message)
	}
	return messages, due
}
