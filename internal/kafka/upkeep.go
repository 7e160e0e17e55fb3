package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// progress is how far a lane has come. Its session changes it under the pipeline's lock, and reads it without.
type progress struct {
	// saved is what the checkpoint says of delivered.
	delivered, saved position
	// next is the offset to deliver next, and committed is what the group says of it.
	next, committed int64
	// end is the partition's last stable offset.
	end int64
	// rate is offsets a second between the last two measurements.
	rate       float64
	measured   int64
	measuredAt time.Time
}

// upkeep saves the progress, measures the lag, and returns errChanged if the session should start afresh.
func (s *session) upkeep(ctx context.Context) error {
	if err := s.save(ctx); err != nil {
		return err
	}
	topics, err := describeTopics(ctx, s.client, s.settings.Topics)
	if err != nil {
		return err
	}
	samePlace := func(a, b *lane) bool { return a.place == b.place }
	if s.isOutdated() || !slices.Equal(topics, s.topics) || !slices.EqualFunc(s.share(), s.mine, samePlace) {
		return errChanged
	}
	ends, err := listOffsets(ctx, kadm.NewClient(s.client).ListCommittedOffsets, s.settings.Topics)
	if err != nil {
		return err
	}
	s.mu.Lock()
	for _, l := range s.mine {
		if l.end = ends[l.topic.name][l.partition]; !l.measuredAt.IsZero() {
			l.rate = float64(max(0, l.next-l.measured)) / time.Since(l.measuredAt).Seconds()
		}
		l.measured, l.measuredAt = l.next, time.Now()
	}
	s.mu.Unlock()
	// The group's offsets serve only Kafka's own tools, so the pipeline goes on without them.
	s.report(Running, s.commit(ctx))
	return nil
}

func (s *session) save(ctx context.Context) error {
	for _, l := range s.mine {
		if l.saved == l.delivered {
			continue
		}
		if _, err := s.checkpoint(ctx, l, l.delivered); err != nil {
			return err
		}
		s.mu.Lock()
		l.saved = l.delivered
		s.mu.Unlock()
	}
	return nil
}

// commit tells the group how far the slowest of the table's views has come. They all read a partition on the same node.
func (s *session) commit(ctx context.Context) error {
	due, slowest := kadm.Offsets{}, map[*lane]int64{}
	for _, l := range s.mine {
		slowest[l] = l.saved.offset()
		for _, other := range s.allPipelines() {
			if other.queue.ID == s.queue.ID {
				slowest[l] = min(slowest[l], other.savedOffset(l))
			}
		}
		if slowest[l] > 0 && slowest[l] != l.committed {
			due.AddOffset(l.topic.name, l.partition, slowest[l], -1)
		}
	}
	if len(due) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	responses, err := kadm.NewClient(s.client).CommitOffsets(ctx, s.settings.Group, due)
	if err = cmp.Or(err, responses.Error()); err != nil {
		return fmt.Errorf("cannot commit offsets to group %s, which may have other members: %w", s.settings.Group, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for l, offset := range slowest {
		l.committed = offset
	}
	return nil
}

// savedOffset returns 0 if the pipeline has not yet started on the partition of the given lane.
func (p *pipeline) savedOffset(like *lane) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if at := slices.IndexFunc(p.lanes, func(l *lane) bool { return l.topic == like.topic && l.partition == like.partition }); at >= 0 {
		return p.lanes[at].saved.offset()
	}
	return 0
}
