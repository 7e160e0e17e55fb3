package client

import (
	"bytes"
	"context"
	"iter"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/wire"
)

// DefaultPageSize is the number of rows that Text and Bind ask for at a time.
const DefaultPageSize = 5000

var defaultParams = wire.Params{Consistency: consistency.Quorum, PageSize: DefaultPageSize}

// Text returns a query at QUORUM.
func Text(cql string, values ...[]byte) *wire.Query {
	return &wire.Query{Call: wire.Call{Text: cql, Values: values}, Params: defaultParams}
}

// Bind returns an execution of a prepared statement at QUORUM.
func Bind(prepared *wire.Prepared, values ...[]byte) *wire.Query {
	return &wire.Query{Call: wire.Call{ID: prepared.ID, Values: values}, ResultID: prepared.ResultID, Params: defaultParams}
}

// Start sends a query without waiting for its response. It is done with query when it returns.
func (c *Conn) Start(ctx context.Context, query *wire.Query, handler Handler) error {
	return c.start(ctx, wire.Header{Opcode: query.Opcode()}, func(dst []byte) []byte { return query.Append(dst, c.options.Version) }, handler)
}

// StartBatch is Start for a batch.
func (c *Conn) StartBatch(ctx context.Context, batch *wire.Batch, handler Handler) error {
	return c.start(ctx, wire.Header{Opcode: wire.OpBatch}, func(dst []byte) []byte { return batch.Append(dst, c.options.Version) }, handler)
}

// Do runs a query and returns one page. A refusal is a *cqlerr.Error.
func (c *Conn) Do(ctx context.Context, query *wire.Query) (*wire.Reply, error) {
	return await(ctx, func(handler Handler) error { return c.Start(ctx, query, handler) })
}

// Exec runs CQL text at QUORUM and returns its first page.
func (c *Conn) Exec(ctx context.Context, cql string, values ...[]byte) (*wire.Reply, error) {
	return c.Do(ctx, Text(cql, values...))
}

// Batch runs a batch.
func (c *Conn) Batch(ctx context.Context, batch *wire.Batch) (*wire.Reply, error) {
	return await(ctx, func(handler Handler) error { return c.StartBatch(ctx, batch, handler) })
}

// Prepare prepares a statement in the connection's keyspace.
func (c *Conn) Prepare(ctx context.Context, cql string) (*wire.Prepared, error) {
	appendBody := func(dst []byte) []byte { return wire.AppendPrepare(dst, c.options.Version, cql) }
	reply, err := await(ctx, func(handler Handler) error {
		return c.start(ctx, wire.Header{Opcode: wire.OpPrepare}, appendBody, handler)
	})
	if err != nil {
		return nil, err
	}
	return reply.Prepared, nil
}

// Pages runs a query to its end. It stops after the first error.
func (c *Conn) Pages(ctx context.Context, query *wire.Query) iter.Seq2[*wire.Reply, error] {
	return func(yield func(*wire.Reply, error) bool) {
		for next := *query; ; {
			page, err := c.Do(ctx, &next)
			if !yield(page, err) || err != nil || page.PagingState == nil {
				return
			}
			next.PagingState = page.PagingState
		}
	}
}

func await(ctx context.Context, start func(Handler) error) (*wire.Reply, error) {
	reply, done := new(wire.Reply), make(chan error, 1)
	err := start(func(frame wire.Frame, err error) {
		if err == nil {
			frame.Body = bytes.Clone(frame.Body)
			err = reply.Decode(frame)
		}
		done <- err
	})
	if err == nil {
		select {
		case err = <-done:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return nil, err
	}
	return reply, nil
}
