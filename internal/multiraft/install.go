package multiraft

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

var errNeedless = errors.New("the snapshot is no longer needed")

// SetReceiver says who takes the snapshots of all groups but resident ones.
func (h *Host) SetReceiver(receiver Receiver) {
	h.snapshots.mu.Lock()
	defer h.snapshots.mu.Unlock()
	h.snapshots.receiver = receiver
}

// reserve admits one snapshot of a group at a time.
func (s *snapshots) reserve(id topology.TabletID) (Receiver, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	receiver := s.receiver
	if g := s.host.group(id); g != nil {
		if machine, ok := g.machine.(*resident); ok {
			receiver = machine.receive
		}
	}
	if s.receiving[id] || receiver == nil || s.host.ctx.Err() != nil {
		return nil, fmt.Errorf("node %d cannot take a snapshot of group %d now", s.host.Self(), id)
	}
	s.receiving[id] = true
	return receiver, nil
}

func (s *snapshots) unreserve(id topology.TabletID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.receiving, id)
}

func (s *snapshots) receive(_ context.Context, _ topology.NodeID, stream transport.Stream) error {
	offer, err := stream.Recv()
	if err != nil {
		return err
	}
	r := codec.NewDecoder(offer)
	id, leaderCut := topology.TabletID(r.Uvarint()), r.Uvarint()
	snapshot, err := readSnapshotID(&r)
	if err != nil {
		return err
	}
	if g := s.host.group(id); g != nil && g.Applied() >= leaderCut {
		return stream.Send(codec.AppendUvarints(nil, g.Applied()))
	}
	if err := s.host.storage(id).admit(snapshot, uint64(s.host.Self())); err != nil {
		return err
	}
	receiver, err := s.reserve(id)
	if err != nil {
		return err
	}
	defer s.unreserve(id)
	incoming, err := receiver(id, r.Rest())
	if err != nil {
		return err
	}
	defer incoming.Close()
	if err := stream.Send(codec.AppendUvarints(nil, 0)); err != nil {
		return err
	}
	if err := incoming.Stage(&chunkReader{stream: stream}); err != nil {
		return err
	}
	if err := incoming.Install(func(swap func() error) error { return s.host.install(id, snapshot, swap) }); err != nil {
		return err
	}
	if err := s.host.Sync(); err != nil {
		return err
	}
	return stream.Send(codec.AppendUvarints(nil, snapshot.Index))
}

// install replaces a group's state machine. The log follows when the group is loaded, now or after a crash.
func (h *Host) install(id topology.TabletID, snapshot snapshotID, swap func() error) error {
	g := h.group(id)
	if g == nil {
		storage := h.storage(id)
		if err := storage.admit(snapshot, uint64(h.Self())); err != nil {
			return err
		}
		storage.incoming = snapshot
		storage.saveRecord()
		return h.swapAfterSync(swap)
	}
	g.applyMu.Lock()
	defer g.applyMu.Unlock()
	g.mu.Lock()
	if g.Applied() >= snapshot.Index || g.IsLeader() || g.ctx.Err() != nil {
		g.mu.Unlock()
		return errNeedless
	}
	g.unload()
	g.storage.incoming = snapshot
	g.storage.saveRecord()
	g.mu.Unlock()

	if err := h.swapAfterSync(swap); err != nil {
		return err
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.load(); err != nil {
		h.Fail(err)
		return err
	}
	g.releaseBarriers()
	g.advance()
	h.Announce()
	return nil
}

func (h *Host) swapAfterSync(swap func() error) error {
	err := h.Sync()
	if err == nil {
		err = swap()
	}
	if err != nil && h.ctx.Err() == nil {
		h.Fail(fmt.Errorf("installing a snapshot: %w", err))
	}
	return err
}

// chunkReader ends only at the empty message, so that a stream that breaks cannot pass for a whole snapshot.
type chunkReader struct {
	stream transport.Stream
	chunk  []byte
	ended  bool
}

func (r *chunkReader) Read(buffer []byte) (int, error) {
	for len(r.chunk) == 0 {
		if r.ended {
			return 0, io.EOF
		}
		var err error
		if r.chunk, err = r.stream.Recv(); errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
		r.ended = len(r.chunk) == 0
	}
	count := copy(buffer, r.chunk)
	r.chunk = r.chunk[count:]
	return count, nil
}
