package transport

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/mantodb/manto/internal/topology"
)

// messageService is the stream that carries all one-way messages from one node to another.
const messageService = "messages"

// Channel tells the users of one-way messages apart.
type Channel uint8

// The channels.
const (
	RaftChannel Channel = iota
	RequestChannel
	ReplyChannel
	channelCount
)

// A batch is a run of messages, each behind its channel (1 byte) and its length (4 bytes). An empty one is a heartbeat.
const messageHeaderBytes = 5

// pieceBytes is the size at which a batch takes no further message.
const pieceBytes = 512 << 10

var errBadBatch = errors.New("malformed batch of messages")

// MessageHandler receives one message, which it may keep. All later messages from that node wait for it to return.
type MessageHandler func(from topology.NodeID, message []byte)

// Mailbox sends one-way messages on a channel. They may be lost, repeated or reordered.
type Mailbox struct {
	transport *Transport
	channel   Channel
}

// Mailbox registers the receiver of a channel's messages, and returns the means to send them.
func (t *Transport) Mailbox(channel Channel, handler MessageHandler) Mailbox {
	t.mailboxes[channel].Store(&handler)
	return Mailbox{t, channel}
}

// Send queues the message that encode appends to its argument, and never blocks.
// It reports false if the message was dropped at once, because the node is unknown or its queue is full.
func (m Mailbox) Send(to topology.NodeID, encode func([]byte) []byte) bool {
	p := m.transport.peer(to)
	if p == nil {
		return false
	}
	p.mu.Lock()
	start := len(p.outbox)
	if start >= maxOutboxBytes {
		p.mu.Unlock()
		return false
	}
	p.outbox = encode(append(p.outbox, byte(m.channel), 0, 0, 0, 0))
	binary.LittleEndian.PutUint32(p.outbox[start+1:], uint32(len(p.outbox)-start-messageHeaderBytes))
	p.mu.Unlock()
	if start == 0 {
		p.flush()
	}
	return true
}

// sendInPieces divides a backlog, so that a node behind a slow link is heard from while it arrives.
func sendInPieces(stream Stream, batch []byte) error {
	for len(batch) > pieceBytes {
		end := 0
		for end < pieceBytes {
			end += messageBytes(batch[end:])
		}
		if err := stream.Send(batch[:end]); err != nil {
			return err
		}
		batch = batch[end:]
	}
	return stream.Send(batch)
}

// messageBytes returns the size of a batch's first message, with its header.
func messageBytes(batch []byte) int {
	return messageHeaderBytes + int(binary.LittleEndian.Uint32(batch[1:]))
}

// receiveMessages serves a peer's message stream, whose start and end are also news of that peer.
func (t *Transport) receiveMessages(from Identity, stream Stream) error {
	if from.Node == 0 || from.Node == t.Self() {
		return errors.New("only another node may send messages")
	}
	p := t.learnPeer(from)
	session := p.connected()
	defer p.disconnected(session)
	for {
		batch, err := stream.Recv()
		if err != nil {
			return err
		}
		if p.ctx.Err() != nil {
			return fmt.Errorf("node %d is no longer a peer: %w", from.Node, ErrUnreachable)
		}
		p.heard()
		if err := t.deliver(from.Node, batch); err != nil {
			return err
		}
	}
}

func (t *Transport) deliver(from topology.NodeID, batch []byte) error {
	for len(batch) > 0 {
		if len(batch) < messageHeaderBytes {
			return errBadBatch
		}
		channel, end := Channel(batch[0]), messageBytes(batch)
		if channel >= channelCount || end > len(batch) {
			return errBadBatch
		}
		if handler := t.mailboxes[channel].Load(); handler != nil {
			(*handler)(from, batch[messageHeaderBytes:end:end])
		}
		batch = batch[end:]
	}
	return nil
}
