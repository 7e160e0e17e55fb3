package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// position is a place in a partition: the leader epoch of the last message read, and the offset that comes next.
//
// Offsets alone will not do. A leader that lacks the last messages hands their offsets out again, and the tablets would take
// the new messages for repeats. It does so in a later epoch, so positions still grow.
type position uint64

// A position fits in a Kafka offset, as which a view into Kafka stores it.
const (
	offsetBits = 44
	maxOffset  = 1<<offsetBits - 3
	maxEpoch   = 1<<(63-offsetBits) - 2
	noEpoch    = -1
)

// positionAt adds one to each part, so that 0 can mean that a lane has never started.
func positionAt(epoch int32, next int64) position {
	return position(epoch+1)<<offsetBits | position(next+1)
}

func positionAfter(message *kgo.Record) position {
	return positionAt(message.LeaderEpoch, message.Offset+1)
}

func (p position) epoch() int32  { return int32(p>>offsetBits) - 1 }
func (p position) offset() int64 { return int64(p&(1<<offsetBits-1)) - 1 }

// resume finds where a lane goes on. Given the epoch, the client asks the leader whether its log still agrees with what was read.
func (s *session) resume(ctx context.Context, l *lane, known *topicRecord, earliest int64) (start kgo.Offset, err error) {
	if known.Overrun[l.partition] {
		return start, haltf("partition %d of %s has gone back to offsets that were read, and no leader epoch tells its new messages "+
			"from the old; %s", l.partition, l.topic.name, s.howToResume())
	}
	if l.saved, err = s.checkpoint(ctx, l, 0); err == nil && l.saved == 0 {
		l.saved, err = s.checkpoint(ctx, l, positionAt(noEpoch, min(max(known.Origins[l.partition], earliest), maxOffset)))
	}
	l.delivered, l.fetched, l.next = l.saved, l.saved, l.saved.offset()
	switch {
	case err != nil || l.next >= earliest:
		return kgo.NoResetOffset().At(l.next).WithEpoch(l.saved.epoch()), err
	case known.Floors[l.partition] < earliest:
		return start, haltf("Kafka has deleted offsets %d to %d of partition %d of %s before they were read; %s",
			max(l.next, known.Floors[l.partition]), earliest-1, l.partition, l.topic.name, s.howToResume())
	}
	l.next = earliest
	return kgo.NoResetOffset().At(earliest), nil
}

func (s *session) checkpoint(ctx context.Context, l *lane, delivered position) (position, error) {
	highest, err := s.config.Views.Courier.Checkpoint(ctx, s.program.Holder.KeyspaceID, l.stream, uint64(delivered))
	return position(highest), err
}

// admit adds fetched messages to a lane's block, and sees to it that their positions grow.
func (s *session) admit(ctx context.Context, l *lane, messages []*kgo.Record) error {
	for _, message := range messages {
		// Epochs never fall within a log, but they may when a topic is moved to another cluster.
		message.LeaderEpoch = max(message.LeaderEpoch, l.fetched.epoch())
		if message.LeaderEpoch > maxEpoch || message.Offset > maxOffset {
			return haltf("partition %d of %s is past offset %d or leader epoch %d, which are the limits", l.partition, l.topic.name, maxOffset, maxEpoch)
		} else if positionAfter(message) <= l.fetched {
			return s.noteOverrun(ctx, l)
		}
		l.fetched = positionAfter(message)
	}
	l.block = append(l.block, messages...)
	return nil
}

// fetchError returns nil for a failure that the client gets over by itself.
func (s *session) fetchError(ctx context.Context, failure kgo.FetchError) error {
	if loss, truncated := errors.AsType[*kgo.ErrDataLoss](failure.Err); truncated {
		s.report(Running, fmt.Errorf("Kafka has lost offsets %d to %d of partition %d of %s after they were read. Their rows stay, "+ //nolint:staticcheck // a name
			"and the messages that take their place are read too", loss.ResetTo, loss.ConsumedTo-1, loss.Partition, loss.Topic))
		return nil
	} else if errors.Is(failure.Err, context.DeadlineExceeded) {
		return nil
	}
	if errors.Is(failure.Err, kerr.OffsetOutOfRange) {
		l := s.laneOf(failure.Topic, failure.Partition)
		ends, err := listOffsets(ctx, kadm.NewClient(s.client).ListEndOffsets, s.settings.Topics)
		if err == nil && ends[l.topic.name][l.partition] < l.fetched.offset() {
			return s.noteOverrun(ctx, l)
		}
		// Otherwise retention has passed the lane, which the next session finds.
	}
	return fmt.Errorf("reading partition %d of %s: %w", failure.Partition, failure.Topic, failure.Err)
}

// noteOverrun stops a partition for good. The note is stored, since once the log has grown again nothing else would show the fault.
func (s *session) noteOverrun(ctx context.Context, l *lane) error {
	err := s.updateRecord(ctx, s.queue, func(r *record) {
		if known := r.Topics[l.topic.name]; known != nil && known.ID == l.topic.id && known.Rewinds[l.partition] == l.rewinds {
			overrun := map[int32]bool{l.partition: true}
			maps.Copy(overrun, known.Overrun)
			known.Overrun = overrun
		}
	})
	if err != nil {
		return err
	}
	return errChanged
}
