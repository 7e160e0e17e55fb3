package wire

import (
	"io"
	"sync"
)

// Sender gathers frames from many goroutines and writes all that have gathered with one call.
// Once a write fails it closes the sink and discards what follows.
type Sender struct {
	sink io.WriteCloser

	mu       sync.Mutex // guards the fields below
	progress sync.Cond  // signalled after each write
	framing  Framing
	queued   []byte
	writing  bool // a goroutine is in drain and owns spare and scratch
	failed   bool

	spare, scratch []byte
}

// NewSender returns a Sender that writes plain frames to sink.
func NewSender(sink io.WriteCloser) *Sender {
	s := &Sender{sink: sink}
	s.progress.L = &s.mu
	return s
}

// Queue adds whole frames, to be written by the next flush, and returns how many bytes wait.
func (s *Sender) Queue(appendFrames func(dst []byte) []byte) (waiting int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.failed {
		s.queued = appendFrames(s.queued)
	}
	return len(s.queued)
}

// Send adds whole frames and has them written soon. It never waits for the network.
func (s *Sender) Send(appendFrames func(dst []byte) []byte) (waiting int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failed {
		return 0
	}
	if s.queued = appendFrames(s.queued); !s.writing {
		s.writing = true
		go func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.drain()
		}()
	}
	return len(s.queued)
}

// Flush writes what is queued, unless another goroutine is already doing so.
func (s *Sender) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.writing && len(s.queued) > 0 {
		s.writing = true
		s.drain()
	}
}

// Wait returns when all that was queued has been written or discarded.
func (s *Sender) Wait() {
	s.Flush()
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.writing {
		s.progress.Wait()
	}
}

// SetFraming applies to the frames that are queued after it returns.
func (s *Sender) SetFraming(framing Framing) {
	s.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.framing = framing
}

// drain is called with mu held and writing set.
func (s *Sender) drain() {
	for len(s.queued) > 0 {
		frames, framing := s.queued, s.framing
		s.queued = s.spare[:0]
		s.mu.Unlock()
		_, err := s.sink.Write(framing.Wrap(&s.scratch, frames))
		if err != nil {
			_ = s.sink.Close() // the reading side reports the loss
		}
		if s.spare = frames; cap(frames) > 8*busyBuffer {
			s.spare, s.scratch = nil, nil
		}
		s.mu.Lock()
		if err != nil {
			s.failed, s.queued = true, nil
		}
	}
	s.writing = false
	s.progress.Broadcast()
}
