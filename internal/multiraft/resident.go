package multiraft

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mantodb/manto/internal/durable"
	"github.com/mantodb/manto/internal/raftlog"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/topology"
)

// An image is a format version, the applied index, the marshalled state, and a CRC-32 of all that (4 bytes).
const imageVersion = 1

// Resident is a small state machine that lives in memory. The host stores its image. No two calls overlap.
// A restart never takes it back to an earlier state.
type Resident interface {
	// Apply must be deterministic. A refusal belongs in the result: an error stops the node.
	Apply(index uint64, command []byte) (result []byte, err error)
	Marshal() ([]byte, error)
	// Restore replaces the state with one that Marshal returned.
	Restore(index uint64, state []byte) error
}

// OpenResident starts a group, and returns when the machine has what this node knows to be committed.
// If the node never had the group, it founds it from the machine's state, or with no founders waits for a snapshot.
func (h *Host) OpenResident(id topology.TabletID, machine Resident, founders []topology.NodeID) (*Group, error) {
	r := &resident{fs: h.config.FS, path: h.config.FS.PathJoin(h.config.Dir, fmt.Sprintf("group-%d.image", id)), machine: machine}
	if err := r.load(); err != nil {
		return nil, fmt.Errorf("%s: %w", r.path, err)
	}
	if r.applied == 0 && len(founders) > 0 {
		r.applied = FirstIndex
		if err := errors.Join(h.Found(id, founders), h.Sync(), r.Persist(FirstIndex)); err != nil {
			return nil, err
		}
	}
	g, err := h.Start(id, r)
	if err != nil {
		return nil, err
	}
	return g, g.replay(context.Background())
}

// resident adapts a Resident to StateMachine.
type resident struct {
	fs   vfs.FS
	path string

	// mu guards what follows, and the file.
	mu               sync.Mutex
	machine          Resident
	applied, durable uint64
}

func (r *resident) Applied() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.applied
}

func (r *resident) Apply(entry *Entry) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, command := range entry.Commands {
		var err error
		if entry.Results[i].Value, err = r.machine.Apply(entry.Index, command); err != nil {
			return err
		}
	}
	r.applied = entry.Index
	return nil
}

func (r *resident) Persist(index uint64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if index <= r.durable {
		return nil
	}
	image, err := r.image()
	if err != nil {
		return err
	}
	return r.save(image)
}

func (r *resident) Snapshot() (Snapshot, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	image, err := r.image()
	return imageSnapshot{bytes.NewReader(image)}, err
}

func (r *resident) image() ([]byte, error) {
	state, err := r.machine.Marshal()
	image := append(codec.AppendUvarints(nil, imageVersion, r.applied), state...)
	return binary.LittleEndian.AppendUint32(image, crc32.ChecksumIEEE(image)), err
}

func (r *resident) restore(image []byte) error {
	end := len(image) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(image[:end]) != binary.LittleEndian.Uint32(image[end:]) {
		return fmt.Errorf("%w: bad checksum", raftlog.ErrCorrupt)
	}
	content := codec.NewDecoder(image[:end])
	if version := content.Uvarint(); version != imageVersion {
		return fmt.Errorf("the image has format version %d, and this program reads only %d", version, imageVersion)
	}
	r.applied = content.Uvarint()
	return r.machine.Restore(r.applied, content.Rest())
}

func (r *resident) load() error {
	file, err := r.fs.Open(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	image, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	err = r.restore(image)
	r.durable = r.applied
	return err
}

// save replaces the file with the image of the current state.
func (r *resident) save(image []byte) error {
	if err := durable.WriteFile(r.fs, r.path, image); err != nil {
		return err
	}
	r.durable = r.applied
	return nil
}

type imageSnapshot struct{ io.WriterTo }

func (imageSnapshot) Header() []byte { return nil }
func (imageSnapshot) Close() error   { return nil }

type incomingImage struct {
	resident *resident
	image    []byte
}

func (r *resident) receive(topology.TabletID, []byte) (Incoming, error) {
	return &incomingImage{resident: r}, nil
}

func (i *incomingImage) Stage(data io.Reader) (err error) {
	i.image, err = io.ReadAll(data)
	return err
}

func (i *incomingImage) Install(replace func(func() error) error) error {
	return replace(func() error {
		r := i.resident
		r.mu.Lock()
		defer r.mu.Unlock()
		if err := r.restore(i.image); err != nil {
			return err
		}
		return r.save(i.image)
	})
}

func (i *incomingImage) Close() error { return nil }
