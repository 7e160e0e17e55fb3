package tablet

import (
	"cmp"
	"io"
)

// Pipe returns when both ends have. A failure to write reaches the reader, and is what Pipe returns.
func Pipe(write func(io.Writer) error, read func(io.Reader) error) error {
	r, w := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		w.CloseWithError(write(w))
	}()
	err := cmp.Or(read(r), r.Close())
	<-written
	return err
}

// StreamTo gives the snapshot's stream to a function, and closes the snapshot.
func (s *Snapshot) StreamTo(read func(io.Reader) error) error {
	defer s.Close()
	return Pipe(func(w io.Writer) error {
		_, err := s.WriteTo(w)
		return err
	}, read)
}

// Receive stages a snapshot and installs it.
func (s *Set) Receive(r io.Reader) (*Tablet, error) {
	staged, err := s.Stage(r)
	if err != nil {
		return nil, err
	}
	t, err := s.Install(staged)
	return t, cmp.Or(err, staged.Discard())
}

// CopyTo copies the tablet into another store.
func (t *Tablet) CopyTo(other *Set) error {
	snapshot, err := t.Snapshot()
	if err != nil {
		return err
	}
	return snapshot.StreamTo(func(r io.Reader) error {
		_, err := other.Receive(r)
		return err
	})
}
