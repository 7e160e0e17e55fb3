package transport

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

// pipeDepth is how many messages a pipe holds in each direction.
const pipeDepth = 64

var errPipeBroken = fmt.Errorf("the stream broke: %w", ErrUnreachable)

// parcel is a message in a pipe, or the end of the stream.
type parcel struct {
	message []byte
	err     error
	due     time.Time
}

// courier decides what becomes of a message: it returns those to deliver in its place, and when.
type courier func(ctx context.Context, outbound bool, message []byte) (messages [][]byte, due time.Time)

// pipeEnd is one end of a Stream within a process.
type pipeEnd struct {
	ctx    context.Context
	cancel context.CancelFunc
	// handled is closed when the handler has returned.
	handled  chan struct{}
	in, out  chan parcel
	outbound bool
	courier  courier
}

// startPipe runs a handler on one end of a new pipe and returns the other. The courier may be nil.
func startPipe(ctx context.Context, via courier, workers *sync.WaitGroup, handler func(context.Context, Stream) error) Stream {
	ctx, cancel := context.WithCancel(ctx)
	requests, replies, handled := make(chan parcel, pipeDepth), make(chan parcel, pipeDepth), make(chan struct{})
	server := &pipeEnd{ctx: ctx, cancel: cancel, in: requests, out: replies, courier: via}
	workers.Go(func() {
		end := parcel{err: io.EOF}
		if err := handler(ctx, server); err != nil {
			end.err = DecodeError(EncodeError(err))
		}
		close(handled)
		_ = server.put(end) // It fails only if nobody is left to tell.
	})
	return &pipeEnd{ctx: ctx, cancel: cancel, handled: handled, in: replies, out: requests, outbound: true, courier: via}
}

func (e *pipeEnd) Send(message []byte) error {
	messages, due := [][]byte{slices.Clone(message)}, time.Time{}
	if e.courier != nil {
		messages, due = e.courier(e.ctx, e.outbound, messages[0])
	}
	for _, message := range messages {
		if err := e.put(parcel{message: message, due: due}); err != nil {
			return err
		}
	}
	return e.failure()
}

func (e *pipeEnd) put(p parcel) error {
	select {
	case e.out <- p:
	case <-e.handled:
	case <-e.ctx.Done():
	}
	return e.failure()
}

func (e *pipeEnd) Recv() ([]byte, error) {
	select {
	case p := <-e.in:
		if wait := time.Until(p.due); wait > 0 {
			select {
			case <-time.After(wait):
			case <-e.ctx.Done():
				return nil, e.failure()
			}
		}
		return p.message, p.err
	case <-e.ctx.Done():
		return nil, e.failure()
	}
}

func (e *pipeEnd) failure() error {
	if e.ctx.Err() != nil && !e.outbound {
		return errPipeBroken
	}
	return context.Cause(e.ctx)
}

func (e *pipeEnd) Close() { e.cancel() }
