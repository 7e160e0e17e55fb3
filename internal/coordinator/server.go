package coordinator

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/panics"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// maxBlockingRequests bounds the requests that each take a goroutine of a replica's node.
const maxBlockingRequests = 16384

var errBusy = cqlerr.New(cqlerr.Overloaded, "Too many requests are waiting for a replica; slow down and try again")

// server carries out requests on this node's replicas.
type server struct {
	ctx      context.Context
	replicas *replica.Manager
	replies  transport.Mailbox
	blocking atomic.Int32
	handlers sync.WaitGroup

	// mu is held to start a handler, and guards lastIDs, which has the latest request from each node.
	mu      sync.Mutex
	lastIDs map[topology.NodeID]uint64
}

// isNew keeps a request from being served twice. Otherwise one that was refused, and so sent elsewhere or reported
// as not applied, could still take effect.
func (s *server) isNew(from topology.NodeID, id uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := s.lastIDs[from]; id>>countBits == last>>countBits && id <= last {
		return false
	}
	s.lastIDs[from] = id
	return true
}

// replier is the Completion of another node's request.
type replier struct {
	server *server
	node   topology.NodeID
	id     uint64
}

var repliers = sync.Pool{New: func() any { return new(replier) }}

func (r *replier) Applied(_ uint64, result multiraft.Result) {
	body := result.Value
	if result.Err != nil {
		body = transport.EncodeError(result.Err)
	}
	r.server.replies.Send(r.node, func(buffer []byte) []byte {
		return append(codec.AppendBool(codec.AppendUvarints(buffer, r.id), result.Err != nil), body...)
	})
	repliers.Put(r)
}

func (s *server) receive(from topology.NodeID, message []byte) {
	id, r, err := decodeRequest(message)
	if !s.isNew(from, id) {
		return
	}
	reply := repliers.Get().(*replier)
	*reply = replier{s, from, id}
	if err == nil {
		err = s.start(&r, reply)
	}
	if err != nil {
		reply.Applied(0, multiraft.Result{Err: err})
	}
}

// start never blocks. Unless it fails, the completion is called once, and until then the request's body must not change.
func (s *server) start(r *request, completion multiraft.Completion) error {
	local := s.replicas.Find(r.keyspace, r.token)
	switch {
	case local == nil:
		return errNoReplica
	case r.kind == proposeRequest:
		if err := s.replicas.CheckSpace(); err != nil && local.IsLeader() {
			return err
		}
		return local.Submit(r.body, completion)
	case s.blocking.Load() >= maxBlockingRequests:
		return errBusy
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return errStopping
	}
	s.blocking.Add(1)
	blocking := *r
	s.handlers.Go(func() {
		value, err := s.serve(local, blocking)
		s.blocking.Add(-1)
		completion.Applied(0, multiraft.Result{Value: value, Err: err})
	})
	return nil
}

func (s *server) serve(local *replica.Replica, r request) (_ []byte, err error) {
	defer panics.Catch(&err, nil)
	switch r.kind {
	case holdRequest:
		return nil, local.Hold(r.body)
	case barrierRequest:
		return nil, local.Prepare(s.ctx, consistency.Quorum)
	case pageRequest:
		if err := local.Prepare(s.ctx, r.level); err != nil {
			return nil, err
		}
		return servePage(local, r)
	}
	return nil, fmt.Errorf("unknown kind of request %d", r.kind)
}
