package wire

import (
	"io"
	"time"

	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/cqlerr"
)

// A connection's buffer starts small and doubles while reads fill it, up to busyBuffer; only a large frame takes it further.
const (
	idleBuffer = 2 << 10
	busyBuffer = 64 << 10
	// RequestCopies is how often a request is in memory once it is handled. A write is a command, part of a batch and an entry.
	RequestCopies = 3
)

// Reader cuts a byte stream into frames. It separates waiting (Fill) from parsing (Next), so that a server can
// answer all the requests that have arrived with a single write.
type Reader struct {
	Source  io.Reader
	Framing Framing
	// MaxBody is the size of the largest body accepted, compressed or not.
	MaxBody int
	// Account, if set, pays for the buffers. Fill waits for it before it reads a large frame.
	Account *budget.Account

	raw      window // bytes as they arrived
	plain    window // the contents of segments
	expanded []byte // the current frame's body, if it was compressed
	skipping int    // what is left of a refused frame's body
	// waited is the time spent on the frame that is incomplete, so that a byte now and then does not pass for progress.
	waited time.Duration
}

// window is a buffer of which data[start:] is unread.
type window struct {
	data  []byte
	start int
	// wanted is the size of the frame or segment at start, once that is known to be incomplete.
	wanted int
}

func (w *window) unread() []byte { return w.data[w.start:] }

// fit returns the capacity that the window should have, which lets go of the room that a large frame needed.
func (w *window) fit(usual int) int {
	needed := max(w.wanted, len(w.unread()))
	if cap(w.data) > max(needed, 4*usual) {
		return max(needed, usual)
	}
	return max(needed, cap(w.data))
}

// resize also moves the unread bytes to the front.
func (w *window) resize(capacity int) {
	if capacity != cap(w.data) {
		w.data = append(make([]byte, 0, capacity), w.unread()...)
	} else if w.start > 0 {
		w.data = w.data[:copy(w.data, w.unread())]
	}
	w.start = 0
}

// Fill waits for more bytes. It invalidates all frames returned so far.
func (r *Reader) Fill() error {
	if err := r.makeRoom(); err != nil {
		return err
	}
	if len(r.raw.data)+len(r.plain.data) > 0 {
		r.Account.StillReceiving(max(r.raw.wanted, r.plain.wanted), r.waited)
		defer func(began time.Time) {
			r.waited += time.Since(began)
			r.Account.Receiving(0)
		}(time.Now())
	}
	n, err := r.Source.Read(r.raw.data[len(r.raw.data):cap(r.raw.data)])
	if r.raw.data = r.raw.data[:len(r.raw.data)+n]; n > 0 {
		return nil
	}
	return err
}

func (r *Reader) makeRoom() error {
	usual := busyBuffer
	if r.Account.IsFrugal() {
		usual = idleBuffer
	}
	raw, plain := max(r.raw.fit(usual), len(r.raw.unread())+1, idleBuffer), r.plain.fit(usual)
	if wasFull := len(r.raw.data) == cap(r.raw.data); wasFull && len(r.raw.data) > 0 && raw < usual {
		raw *= 2
	}
	if cap(r.expanded) > usual {
		r.expanded = nil
	}
	if err := r.Account.Reserve(raw + plain + cap(r.expanded) + RequestCopies*max(r.raw.wanted, r.plain.wanted)); err != nil {
		return err
	}
	r.raw.resize(raw)
	r.plain.resize(plain)
	return nil
}

// Next returns the next frame if all of it has arrived; its body is valid until the next call.
// With an error comes the offending header, if there is one. After an error with the code Invalid, the frame is
// skipped and reading can go on; after any other, the stream is lost.
func (r *Reader) Next() (frame Frame, ok bool, err error) {
	if !r.Framing.Segments {
		return r.cutFrame(&r.raw)
	}
	for {
		if frame, ok, err = r.cutFrame(&r.plain); ok || err != nil {
			return frame, ok, err
		}
		r.plain.resize(cap(r.plain.data))
		var size int
		r.plain.data, size, err = unwrapSegment(r.plain.data, r.raw.unread(), r.Framing.Compression == LZ4)
		if r.raw.wanted = 0; err != nil || size > len(r.raw.unread()) {
			r.raw.wanted = size
			return Frame{}, false, err
		}
		r.raw.start += size
	}
}

// Read waits for the next frame.
func (r *Reader) Read() (Frame, error) {
	for {
		if frame, ok, err := r.Next(); ok || err != nil {
			return frame, err
		}
		if err := r.Fill(); err != nil {
			return Frame{}, err
		}
	}
}

func (r *Reader) cutFrame(w *window) (frame Frame, ok bool, err error) {
	skipped := min(r.skipping, len(w.unread()))
	w.start, w.wanted, r.skipping = w.start+skipped, 0, r.skipping-skipped
	unread := w.unread()
	if len(unread) < HeaderSize {
		return Frame{}, false, nil
	}
	header, size := parseHeader(unread)
	frame.Header = header
	switch {
	case header.Version != V4 && header.Version != V5:
		return frame, false, malformed("Invalid or unsupported protocol version (%d); supported versions are (4/v4, 5/v5)", header.Version)
	case size > r.MaxBody:
		w.start, r.skipping = w.start+HeaderSize, size
		return frame, false, cqlerr.Invalidf("Request is too big: length %d exceeds maximum allowed length %d.", size, r.MaxBody)
	case len(unread) < HeaderSize+size:
		w.wanted = HeaderSize + size
		return Frame{}, false, nil
	}
	w.start, r.waited = w.start+HeaderSize+size, 0
	frame.Body = unread[HeaderSize : HeaderSize+size : HeaderSize+size]
	if header.Flags&flagCompressed != 0 && header.Version == V4 {
		r.expanded, err = r.Framing.Compression.expand(r.expanded, frame.Body, r.MaxBody)
		frame.Body = r.expanded
	}
	return frame, err == nil, err
}
