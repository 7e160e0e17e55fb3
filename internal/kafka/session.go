package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/delivery"
	"github.com/mantodb/manto/internal/kafka/format"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/view/sqlview"
)

const (
	// upkeepInterval is how often a session saves its progress and looks for changes.
	upkeepInterval = 500 * time.Millisecond
	// maxBlockBytes ends a block of large messages early.
	maxBlockBytes = 4 << 20
	// parallelLanes lets one partition be decoded while another waits for the log.
	parallelLanes = 4
)

// session reads a fixed set of partitions under one version of the view and of the table's record.
type session struct {
	*pipeline
	settings *Settings
	client   *kgo.Client
	program  *sqlview.Program
	topics   []topic
	stored   []byte
	mine     []*lane
}

// lane is one partition on its way into one view. Its position in the stream is one more than the offset that comes
// next, so that 0 can mean that it has never started.
type lane struct {
	topic     topic
	partition int32
	// place numbers the partitions of all the table's topics.
	place   int
	stream  tablet.Stream
	decoder *format.Decoder
	block   []*kgo.Record
	progress
}

func positionOf(offset int64) uint64 { return uint64(offset) + 1 }

func (p *pipeline) openSession(ctx context.Context) (_ *session, err error) {
	s := &session{pipeline: p}
	if s.settings, err = ParseSettings(p.queue.Engine.Settings); err != nil {
		return nil, halt{err}
	}
	if s.program, err = p.config.Compiler.Compile(p.config.Cluster.Schema(), p.queue, p.view); err != nil {
		return nil, halt{err}
	}
	if s.client, err = s.settings.connect(consuming...); err != nil {
		return nil, err
	}
	if s.topics, err = describeTopics(ctx, s.client, s.settings.Topics); err == nil {
		err = s.start(ctx)
	}
	if err != nil {
		s.client.Close()
		return nil, err
	}
	return s, nil
}

// start finds where each of this node's partitions goes on.
func (s *session) start(ctx context.Context) error {
	r, err := s.enroll(ctx)
	if err != nil {
		return err
	}
	earliest, err := listOffsets(ctx, kadm.NewClient(s.client).ListStartOffsets, s.settings.Topics)
	if err != nil {
		return err
	}
	starts := offsets{}
	for _, l := range s.share() {
		l.stream = delivery.StreamInto(s.program.Holder, s.view, fmt.Sprintf("kafka %s %s %s %d", s.settings.Group, l.topic.name, l.topic.id, l.partition))
		l.stream.View = schema.TableID(r.Slots[s.view.ID])
		if l.decoder, err = format.NewDecoder(s.queue, s.settings.Options); err != nil {
			return halt{err}
		}
		if err := s.resume(ctx, l, r.Topics[l.topic.name], earliest[l.topic.name][l.partition]); err != nil {
			return err
		}
		s.mine = append(s.mine, l)
		starts.set(l.topic.name, l.partition, l.next)
	}
	s.client.AddConsumePartitions(starts.toConsume())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lanes = s.mine
	return nil
}

// enroll records the view and the topics at their first sight, and checks that the topics are still those recorded.
func (s *session) enroll(ctx context.Context) (*record, error) {
	s.stored = s.storedRecord()
	r, err := decodeRecord(s.stored)
	if err != nil {
		return nil, err
	}
	if r.Slots[s.view.ID] == 0 || slices.ContainsFunc(s.topics, func(t topic) bool { return r.Topics[t.name] == nil }) {
		committed, err := committedOffsets(ctx, s.client, s.settings.Group)
		if err != nil {
			return nil, err
		}
		if err := s.updateRecord(ctx, s.queue, func(r *record) {
			r.assignSlots(s.config.Cluster.Schema().Keyspaces[s.queue.Keyspace], s.queue)
			for _, t := range s.topics {
				if r.Topics[t.name] == nil {
					r.Topics[t.name] = &topicRecord{ID: t.id, Origins: s.originsOf(t, committed[t.name])}
				}
			}
		}); err != nil {
			return nil, err
		}
		return nil, errChanged
	}
	for _, t := range s.topics {
		if r.Topics[t.name].ID != t.id {
			return nil, haltf("topic %s has been deleted and created again; %s", t.name, s.howToResume())
		}
	}
	return r, nil
}

// originsOf takes over the origins of another table of the same group, if there is one. The group's offsets are then that
// table's progress, and starting there would skip whatever it happened to read first.
func (s *session) originsOf(t topic, committed map[int32]int64) map[int32]int64 {
	for _, other := range queuesOf(s.config.Cluster.Schema()) {
		r, err := s.recordOf(other)
		if err == nil && other.Engine.Settings["kafka_group_name"] == s.settings.Group && r.Topics[t.name] != nil && r.Topics[t.name].ID == t.id {
			return r.Topics[t.name].Origins
		}
	}
	return committed
}

func (s *session) howToResume() string {
	return fmt.Sprintf("to go on with what it holds now, run ATTACH TABLE %s FROM EARLIEST", s.queue)
}

// share returns a bare lane for each partition that is this node's.
func (s *session) share() (lanes []*lane) {
	place := 0
	for _, t := range s.topics {
		for partition := range t.partitions {
			if place++; s.isMine(s.queue, place) {
				lanes = append(lanes, &lane{topic: t, partition: partition, place: place})
			}
		}
	}
	return lanes
}

func (s *session) resume(ctx context.Context, l *lane, known *topicRecord, earliest int64) error {
	position, err := s.checkpoint(ctx, l, 0)
	if err == nil && position == 0 {
		position, err = s.checkpoint(ctx, l, positionOf(max(known.Origins[l.partition], earliest)))
	}
	if err != nil {
		return err
	}
	l.saved = int64(position) - 1
	if l.next = max(l.saved, known.Floors[l.partition]); l.next < earliest {
		return haltf("Kafka has deleted offsets %d to %d of partition %d of %s before they were read; %s",
			l.next, earliest-1, l.partition, l.topic.name, s.howToResume())
	}
	return nil
}

func (s *session) checkpoint(ctx context.Context, l *lane, position uint64) (uint64, error) {
	return s.config.Views.Courier.Checkpoint(ctx, s.program.Holder.KeyspaceID, l.stream, position)
}

// consume returns only with an error.
func (s *session) consume(ctx context.Context) error {
	for upkept := (time.Time{}); ; {
		if time.Since(upkept) >= upkeepInterval || s.isOutdated() {
			if err := s.upkeep(ctx); err != nil {
				return err
			}
			upkept = time.Now()
		}
		if err := s.gather(ctx, upkept.Add(upkeepInterval)); err != nil {
			return err
		}
		if s.isOutdated() {
			return errors.Join(s.save(ctx), errChanged) // so that nothing is delivered that arrived after a DETACH
		}
		var sending errgroup.Group
		sending.SetLimit(parallelLanes)
		for _, l := range s.mine {
			if len(l.block) > 0 {
				sending.Go(func() error { return s.sendBlock(ctx, l) })
			}
		}
		if err := sending.Wait(); err != nil {
			return err
		}
	}
}

func (s *session) isOutdated() bool {
	return !bytes.Equal(s.stored, s.storedRecord()) || s.config.Cluster.Schema().Resolve(s.program.Holder.Ref()) != s.program.Holder
}

// gather fills the lanes' blocks. If no message comes, it gives up at the deadline.
func (s *session) gather(ctx context.Context, deadline time.Time) error {
	for count, size := 0, 0; count < s.settings.BlockSize && size < maxBlockBytes; {
		polling, cancel := context.WithDeadline(ctx, deadline)
		fetches := s.client.PollRecords(polling, s.settings.BlockSize-count)
		cancel()
		if err := s.fetchError(fetches); err != nil || fetches.NumRecords() == 0 {
			return errors.Join(err, ctx.Err())
		}
		if count == 0 {
			deadline = time.Now().Add(s.settings.FlushInterval)
		}
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			at := slices.IndexFunc(s.mine, func(l *lane) bool { return l.topic.name == fetched.Topic && l.partition == fetched.Partition })
			s.mine[at].block, count = append(s.mine[at].block, fetched.Records...), count+len(fetched.Records)
			for _, message := range fetched.Records {
				size += len(message.Value)
			}
		})
	}
	return nil
}

func (s *session) fetchError(fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
		_, truncated := errors.AsType[*kgo.ErrDataLoss](failure.Err)
		switch {
		case errors.Is(failure.Err, context.DeadlineExceeded):
		case errors.Is(failure.Err, kerr.OffsetOutOfRange) || truncated:
			return haltf("partition %d of %s no longer has the offset that comes next (%v); %s",
				failure.Partition, failure.Topic, failure.Err, s.howToResume())
		default:
			return fmt.Errorf("reading partition %d of %s: %w", failure.Partition, failure.Topic, failure.Err)
		}
	}
	return nil
}
