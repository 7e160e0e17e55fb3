package transport

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mantodb/manto/internal/topology"
)

const (
	heartbeatInterval = 250 * time.Millisecond
	// missedHeartbeats make a node count as down. Beats are counted rather than timed, so that a node that was itself
	// paused does not blame the others.
	missedHeartbeats = 5
	redialInterval   = 200 * time.Millisecond
	// maxOutboxBytes bounds the messages that wait for one node.
	maxOutboxBytes = 64 << 20
	// keptOutboxBytes is the largest buffer that is kept for reuse.
	keptOutboxBytes = 4 << 20
)

// peer is another node: the messages that wait for it, and whether it is up.
type peer struct {
	transport *Transport
	id        topology.NodeID
	// ctx ends when the node is no longer a peer.
	ctx    context.Context
	remove context.CancelFunc
	// ready wakes the sender; reachable cuts short its pause after a failure.
	ready, reachable chan struct{}
	silentBeats      atomic.Int32
	up               atomic.Bool

	// mu guards what follows.
	mu     sync.Mutex
	outbox []byte
	addr   netip.AddrPort
	// listed is set once SetPeers has named the node. One that only introduced itself is newer than our metadata.
	listed bool
	// session counts the node's message streams to us, of which only the latest matters.
	session uint64
	// period ends when the node goes down.
	period    context.Context
	endPeriod context.CancelFunc
}

func (t *Transport) peer(node topology.NodeID) *peer { return (*t.peers.Load())[node] }

// IsUp reports whether a node has been heard from lately. A new peer has the benefit of the doubt.
func (t *Transport) IsUp(node topology.NodeID) bool {
	if node == t.Self() {
		return true
	}
	p := t.peer(node)
	return p != nil && p.up.Load()
}

// Watch registers a function that is told when a node goes down or comes up. Being told that it is up again, with no
// word that it was down, means that it may have restarted. The function must not block.
func (t *Transport) Watch(watcher func(node topology.NodeID, up bool)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watchers = append(t.watchers, watcher)
}

func (t *Transport) announce(node topology.NodeID) {
	t.mu.Lock()
	watchers := t.watchers
	t.mu.Unlock()
	for _, watcher := range watchers {
		watcher(node, t.IsUp(node))
	}
}

// SetPeers says where the cluster's nodes listen. It may include this node.
func (t *Transport) SetPeers(addresses map[topology.NodeID]netip.AddrPort) {
	var changed []topology.NodeID
	t.mu.Lock()
	t.replacePeers(func(peers map[topology.NodeID]*peer) {
		for id, address := range addresses {
			if peers[id] == nil && id != t.Self() {
				peers[id], changed = t.newPeer(id, address), append(changed, id)
			}
		}
		for id, p := range peers {
			if address, listed := addresses[id]; !p.relist(address, listed) {
				p.remove()
				delete(peers, id)
				changed = append(changed, id)
			}
		}
	})
	t.mu.Unlock()
	for _, id := range changed {
		t.announce(id)
	}
}

// relist records what the metadata says of the node, and reports whether it stays a peer.
func (p *peer) relist(address netip.AddrPort, listed bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !listed {
		return !p.listed && p.up.Load()
	}
	// A node that is talking to us knows its address better than metadata that may be old.
	if p.listed = true; p.session == 0 || !p.up.Load() {
		p.addr = address
	}
	return true
}

// learnPeer takes a node's address from its greeting.
func (t *Transport) learnPeer(identity Identity) *peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.peer(identity.Node)
	if p == nil {
		p = t.newPeer(identity.Node, identity.Address)
		t.replacePeers(func(peers map[topology.NodeID]*peer) { peers[p.id] = p })
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.addr = identity.Address
	return p
}

// replacePeers needs t.mu.
func (t *Transport) replacePeers(change func(map[topology.NodeID]*peer)) {
	peers := maps.Clone(*t.peers.Load())
	change(peers)
	t.peers.Store(&peers)
}

// newPeer needs t.mu.
func (t *Transport) newPeer(id topology.NodeID, address netip.AddrPort) *peer {
	p := &peer{transport: t, id: id, addr: address, ready: make(chan struct{}, 1), reachable: make(chan struct{}, 1)}
	p.ctx, p.remove = context.WithCancel(t.ctx)
	p.setUp(true)
	if t.Self() != 0 && t.ctx.Err() == nil {
		t.workers.Go(p.run)
	}
	return p
}

func (t *Transport) beat() {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-ticker.C:
		}
		for _, p := range *t.peers.Load() {
			p.flush()
			if p.silentBeats.Add(1) > missedHeartbeats && p.setUp(false) {
				t.config.Logger.Warn("node is down", "node", p.id, "cause", "no heartbeat")
				t.announce(p.id)
			}
		}
	}
}

func (p *peer) address() netip.AddrPort {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.addr
}

// setUp reports whether it changed anything.
func (p *peer) setUp(up bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.up.Swap(up) == up {
		return false
	}
	if up {
		p.period, p.endPeriod = context.WithCancel(p.ctx)
	} else {
		p.endPeriod()
	}
	return true
}

// whileUp returns a context that also ends when the node goes down.
func (p *peer) whileUp(ctx context.Context) (_ context.Context, release func()) {
	p.mu.Lock()
	period := p.period
	p.mu.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(period, func() { cancel(fmt.Errorf("node %d is down: %w", p.id, ErrUnreachable)) })
	return ctx, func() { stop(); cancel(nil) }
}

func (p *peer) heard() {
	p.silentBeats.Store(0)
	if !p.up.Load() && p.setUp(true) {
		p.cameUp()
	}
}

func (p *peer) cameUp() {
	p.transport.config.Logger.Info("node is up", "node", p.id)
	signal(p.reachable)
	p.transport.announce(p.id)
}

func (p *peer) connected() (session uint64) {
	p.mu.Lock()
	p.session++
	session = p.session
	p.mu.Unlock()
	p.silentBeats.Store(0)
	p.setUp(true)
	p.cameUp()
	return session
}

// disconnected spares the wait for heartbeats when a process dies, since its kernel closes the connection.
func (p *peer) disconnected(session uint64) {
	p.mu.Lock()
	latest := p.session == session
	p.mu.Unlock()
	if latest && p.ctx.Err() == nil && p.setUp(false) {
		p.transport.config.Logger.Warn("node is down", "node", p.id, "cause", "connection closed")
		p.transport.announce(p.id)
	}
}

func (p *peer) flush() { signal(p.ready) }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// run keeps a message stream open to the node. What is queued while there is none is dropped.
func (p *peer) run() {
	config := p.transport.config
	for {
		err := p.sendBatches()
		if errors.Is(err, ErrRefused) && config.OnRefused != nil {
			config.OnRefused(p.id, err)
		}
		config.Logger.Debug("lost the stream to a node", "node", p.id, "error", err)
		p.takeOutbox(nil)
		select {
		case <-p.ctx.Done():
			return
		case <-p.reachable:
		case <-time.After(redialInterval):
		}
	}
}

func (p *peer) sendBatches() error {
	stream, err := p.transport.dial(p.ctx, p.address(), p.id, messageService)
	if err != nil {
		return err
	}
	defer stream.Close()
	// Nothing comes back on this stream but its end.
	ended := make(chan error, 1)
	p.transport.workers.Go(func() {
		_, err := stream.Recv()
		ended <- err
	})
	for batch := []byte(nil); ; {
		batch = p.takeOutbox(batch)
		if sendInPieces(stream, batch) != nil {
			return <-ended
		}
		select {
		case <-p.ready:
		case err := <-ended:
			return err
		}
	}
}

func (p *peer) takeOutbox(spare []byte) []byte {
	if cap(spare) > keptOutboxBytes {
		spare = nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	batch := p.outbox
	p.outbox = spare[:0]
	return batch
}
