package wire

import (
	"io"
	"sync"

	"github.com/mantodb/manto/internal/budget"
)

// maxSharedBuffer is the largest buffer that is kept for reuse.
const maxSharedBuffer = 8 * busyBuffer

// sharedBuffers serves all senders, so that an idle connection holds none.
var sharedBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Sender gathers frames from many goroutines and writes all that have gathered with one call.
// Once a write fails it closes the sink and discards what follows.
type Sender struct {
	sink    io.WriteCloser
	account *budget.Account

	mu       sync.Mutex // guards the fields below
	progress sync.Cond  // signalled after each write
	framing  Framing
	queued   *[]byte // nil if nothing is
	writing  bool    // a goroutine is in drain
	failed   bool
}

// NewSender returns a Sender that writes plain frames to sink. The account, which may be nil, pays for what is unsent.
func NewSender(sink io.WriteCloser, account *budget.Account) *Sender {
	s := &Sender{sink: sink, account: account}
	s.progress.L = &s.mu
	return s
}

// borrow passes over the shared buffers when memory is short, since a client that does not read would pin a large one.
func (s *Sender) borrow() *[]byte {
	if s.account.IsFrugal() {
		return new([]byte)
	}
	buffer := sharedBuffers.Get().(*[]byte)
	s.account.Hold(cap(*buffer))
	return buffer
}

func (s *Sender) giveBack(buffer *[]byte) {
	if s.account.Hold(-cap(*buffer)); cap(*buffer) <= maxSharedBuffer && !s.account.IsFrugal() {
		*buffer = (*buffer)[:0]
		sharedBuffers.Put(buffer)
	}
}

// add needs mu.
func (s *Sender) add(appendFrames func(dst []byte) []byte) (waiting int) {
	if s.failed {
		return 0
	}
	if s.queued == nil {
		s.queued = s.borrow()
	}
	before := cap(*s.queued)
	*s.queued = appendFrames(*s.queued)
	s.account.Hold(cap(*s.queued) - before)
	return len(*s.queued)
}

// Queue adds whole frames, to be written by the next flush, and returns how many bytes wait.
func (s *Sender) Queue(appendFrames func(dst []byte) []byte) (waiting int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.add(appendFrames)
}

// Send adds whole frames and has them written soon. It never waits for the network.
func (s *Sender) Send(appendFrames func(dst []byte) []byte) (waiting int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiting = s.add(appendFrames); waiting > 0 && !s.writing {
		s.writing = true
		go func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.drain()
		}()
	}
	return waiting
}

// Flush writes what is queued, unless another goroutine is already doing so.
func (s *Sender) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.writing && s.queued != nil {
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
	for s.queued != nil {
		frames, framing, failed := s.queued, s.framing, s.failed
		s.queued = nil
		s.mu.Unlock()
		if !failed && s.write(framing, *frames) != nil {
			failed, _ = true, s.sink.Close() // the reading side reports the loss
		}
		s.giveBack(frames)
		s.mu.Lock()
		s.failed = failed
	}
	s.writing = false
	s.progress.Broadcast()
}

func (s *Sender) write(framing Framing, frames []byte) error {
	if framing != (Framing{}) {
		scratch := s.borrow()
		defer s.giveBack(scratch)
		before := cap(*scratch)
		frames = framing.Wrap(scratch, frames)
		s.account.Hold(cap(*scratch) - before)
	}
	s.account.Sending(len(frames))
	defer s.account.Sending(0)
	_, err := s.sink.Write(frames)
	return err
}
