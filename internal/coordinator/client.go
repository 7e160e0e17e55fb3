package coordinator

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// Requests and replies are one-way messages, so that they travel in batches with each other and with Raft's.
// A reply is the request's id, whether it failed, and the error or the value.
const (
	expiryInterval = 500 * time.Millisecond
	// A request that is unanswered after so many intervals counts as lost. A page of a scan may take long.
	commandLifetime = 4
	readLifetime    = 20
	// countBits is the part of a request's id that counts.
	countBits = 36
)

type requestKind uint8

const (
	// proposeRequest has a tablet command for the leader.
	proposeRequest requestKind = iota
	// holdRequest has a write command that one replica is to hold pending.
	holdRequest
	// pageRequest has a read.
	pageRequest
	// barrierRequest is answered when the replica has applied all that is committed.
	barrierRequest
)

type request struct {
	kind requestKind
	place
	level consistency.Level
	body  []byte
}

func (r *request) append(buffer []byte, id uint64) []byte {
	return append(codec.AppendUvarints(buffer, id, uint64(r.kind), uint64(r.keyspace), uint64(r.token), uint64(r.level)), r.body...)
}

func decodeRequest(message []byte) (id uint64, r request, err error) {
	d := codec.NewDecoder(message)
	id = d.Uvarint()
	r = request{
		requestKind(d.Uvarint()), place{schema.KeyspaceID(d.Uvarint()), token.Token(d.Uvarint())}, consistency.Level(d.Uvarint()), d.Rest(),
	}
	return id, r, d.Err()
}

// client sends requests to other nodes, and matches the replies to them.
type client struct {
	requests transport.Mailbox

	// mu guards what follows.
	mu sync.Mutex
	// lastID counts up below a random prefix, so that a reply to an earlier run of this process matches nothing.
	lastID uint64
	// open is nil once the client has stopped.
	open map[uint64]openRequest
}

type openRequest struct {
	node       topology.NodeID
	lifetime   int
	completion multiraft.Completion
}

func connect(ctx context.Context, config Config) (*client, *server) {
	c := &client{lastID: rand.Uint64() << countBits, open: map[uint64]openRequest{}}
	s := &server{ctx: ctx, replicas: config.Replicas, lastIDs: map[topology.NodeID]uint64{}}
	c.requests = config.Transport.Mailbox(transport.RequestChannel, s.receive)
	s.replies = config.Transport.Mailbox(transport.ReplyChannel, c.receive)
	config.Transport.Watch(func(node topology.NodeID, _ bool) {
		// Whether it went down or connected anew, messages may have been lost.
		c.abandon(func(r *openRequest) bool { return r.node == node })
	})
	return c, s
}

// send never blocks. Unless it fails, the completion is called once.
func (c *client) send(node topology.NodeID, r *request, completion multiraft.Completion) error {
	lifetime := commandLifetime
	if r.kind == pageRequest {
		lifetime = readLifetime
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		return errStopping
	}
	c.lastID++
	// The lock keeps the request from being completed, and its body reused, while it is copied.
	if !c.requests.Send(node, func(buffer []byte) []byte { return r.append(buffer, c.lastID) }) {
		return errNoReplica
	}
	c.open[c.lastID] = openRequest{node, lifetime, completion}
	return nil
}

func (c *client) receive(_ topology.NodeID, reply []byte) {
	d := codec.NewDecoder(reply)
	id, failed, body := d.Uvarint(), d.Bool(), d.Rest()
	c.mu.Lock()
	r, ok := c.open[id]
	delete(c.open, id)
	c.mu.Unlock()
	switch {
	case !ok:
	case failed:
		r.completion.Applied(0, multiraft.Result{Err: transport.DecodeError(body)})
	default:
		r.completion.Applied(0, multiraft.Result{Value: body, Err: d.Err()})
	}
}

// abandon fails the requests that a function picks, which may also change them.
func (c *client) abandon(picks func(*openRequest) bool) {
	var lost []openRequest
	c.mu.Lock()
	for id, r := range c.open {
		if picks(&r) {
			lost = append(lost, r)
			delete(c.open, id)
		} else {
			c.open[id] = r
		}
	}
	c.mu.Unlock()
	failUnanswered(lost...)
}

func failUnanswered(requests ...openRequest) {
	for _, r := range requests {
		r.completion.Applied(0, multiraft.Result{Err: fmt.Errorf("no reply from node %d: %w", r.node, transport.ErrUnreachable)})
	}
}

func (c *client) expireRequests(ctx context.Context) {
	ticker := time.NewTicker(expiryInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.abandon(func(r *openRequest) bool { r.lifetime--; return r.lifetime == 0 })
		case <-ctx.Done():
			c.mu.Lock()
			open := c.open
			c.open = nil
			c.mu.Unlock()
			for _, r := range open {
				failUnanswered(r)
			}
			return
		}
	}
}

// send passes a request to a node, which may be this one.
func (c *Coordinator) send(node topology.NodeID, r *request, completion multiraft.Completion) error {
	if node == c.config.Transport.Self() {
		return c.server.start(r, completion)
	}
	return c.client.send(node, r, completion)
}

// future is a Completion to block on.
type future chan multiraft.Result

func (f future) Applied(_ uint64, result multiraft.Result) { f <- result }

// call is send for a caller that can block.
func (c *Coordinator) call(ctx context.Context, node topology.NodeID, r request) ([]byte, error) {
	reply := make(future, 1)
	if err := c.send(node, &r, reply); err != nil {
		return nil, err
	}
	select {
	case result := <-reply:
		return result.Value, result.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
