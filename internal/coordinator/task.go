package coordinator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// taskService takes a Job and its request, and answers with the span and then with each reply.
const taskService = "coordinator.task"

// Task is work that runs where a replica is, on a span of tokens that the replica held when the task began.
// If it fails before it emits anything, with an error such as tablet.ErrWrongRange or multiraft.ErrNotLeader,
// it is run again. emit blocks while the receiver lags, and does not keep its argument.
type Task func(ctx context.Context, local *replica.Replica, span token.Range, request []byte, emit func([]byte) error) error

// Job asks for a task to be run over a range.
type Job struct {
	Task     string
	Keyspace schema.KeyspaceID
	Range    token.Range
	// Level is what the replica must have seen, as for a read.
	Level consistency.Level
	// OnLeader asks for the leader in place of the nearest replica.
	OnLeader bool
	Request  []byte `json:"-"`
}

// Span is the part of a range that falls in one tablet.
type Span struct {
	token.Range
	// Node is the nearest replica that is up, or this node if there is none.
	Node topology.NodeID
}

// Register names a task. Every node must register the same ones.
func (c *Coordinator) Register(name string, task Task) { c.tasks.Store(name, task) }

// Spans divides a range by tablets, in order, so that jobs or reads can run side by side. It is only advice:
// they are right for any range.
func (c *Coordinator) Spans(keyspace schema.KeyspaceID, tokens token.Range) (spans []Span) {
	layout := c.config.Topology()
	for _, t := range layout.Keyspaces[keyspace].Overlapping(tokens) {
		r := route{c.router, layout, t, c.config.Replicas.Find(keyspace, t.Range.End)}
		spans = append(spans, Span{t.Range.Intersect(tokens), r.nearest(0)})
	}
	return spans
}

// Barrier waits until this node has all that a read of a range at a level must see.
// It fails if the node does not hold the whole range.
func (c *Coordinator) Barrier(ctx context.Context, keyspace schema.KeyspaceID, tokens token.Range, level consistency.Level) error {
	for !tokens.IsEmpty() {
		at := place{keyspace, tokens.Start + 1}
		if err := c.persist(ctx, at, level, func(r route, _ int) error {
			if r.local == nil && !r.tablet.Has(r.self()) {
				return fmt.Errorf("this node holds no replica of token %d", at.token)
			}
			span, err := prepare(ctx, r.local, tokens, level)
			if err == nil {
				tokens.Start = span.End
			}
			return err
		}); err != nil {
			return c.explain(err, at, level, cqlerr.ReadTimeout, "")
		}
	}
	return nil
}

// Run runs a job's task on one replica of each tablet in its range, one after another in token order.
// The spans cover the range exactly once. A reply is valid only until receive returns.
func (c *Coordinator) Run(ctx context.Context, job Job, receive func(span token.Range, reply []byte) error) error {
	for !job.Range.IsEmpty() {
		at := place{job.Keyspace, job.Range.Start + 1}
		if err := c.persist(ctx, at, job.Level, func(r route, attempt int) error {
			node := r.nearest(attempt)
			if job.OnLeader {
				node = r.leader(attempt)
			}
			var span token.Range
			received := false
			err := c.runOn(ctx, node, job, &span, func(reply []byte) error {
				received = true
				return receive(span, reply)
			})
			switch {
			case err != nil && received:
				return permanent{err}
			case err != nil:
				return err
			case job.OnLeader && attempt > 0:
				c.router.noteLeader(at, node)
			}
			job.Range.Start = span.End
			return nil
		}); err != nil {
			return c.explain(err, at, job.Level, cqlerr.ReadTimeout, "")
		}
	}
	return nil
}

// runOn sets span before it emits anything.
func (c *Coordinator) runOn(ctx context.Context, node topology.NodeID, job Job, span *token.Range, emit func([]byte) error) error {
	if node == c.config.Transport.Self() {
		return c.runHere(ctx, job, func(found token.Range) error { *span = found; return nil }, emit)
	}
	header, err := json.Marshal(job)
	if err != nil {
		return err
	}
	stream, err := c.config.Transport.Open(ctx, node, taskService)
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := stream.Send(append(codec.AppendBytes(nil, header), job.Request...)); err != nil {
		return err
	}
	message, err := stream.Recv()
	if err == nil {
		err = json.Unmarshal(message, span)
	}
	for err == nil {
		if message, err = stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = emit(message)
		}
	}
	return err
}

func (c *Coordinator) runHere(ctx context.Context, job Job, begin func(token.Range) error, emit func([]byte) error) error {
	task, ok := c.tasks.Load(job.Task)
	if !ok {
		// A node that is starting serves before its higher layers are up.
		return fmt.Errorf("task %q is not registered: %w", job.Task, errNoReplica)
	}
	local := c.config.Replicas.Find(job.Keyspace, job.Range.Start+1)
	if local != nil && job.OnLeader && local.Leader() != c.config.Transport.Self() {
		local.Wake()
		return multiraft.ErrNotLeader
	}
	span, err := prepare(ctx, local, job.Range, job.Level)
	if err == nil {
		err = begin(span)
	}
	if err != nil {
		return err
	}
	return task.(Task)(ctx, local, span, job.Request, emit)
}

func (c *Coordinator) serveTask(ctx context.Context, _ topology.NodeID, stream transport.Stream) error {
	message, err := stream.Recv()
	if err != nil {
		return err
	}
	d := codec.NewDecoder(message)
	header := d.Bytes()
	job := Job{Request: d.Rest()}
	if err := json.Unmarshal(header, &job); err != nil {
		return err
	}
	return c.runHere(ctx, job, func(span token.Range) error {
		encoded, err := json.Marshal(span)
		if err != nil {
			return err
		}
		return stream.Send(encoded)
	}, stream.Send)
}
