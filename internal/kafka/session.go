package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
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

// lane is one partition on its way into one view.
type lane struct {
	topic     topic
	partition int32
	// place numbers the partitions of all the table's topics.
	place   int
	stream  tablet.Stream
	decoder *format.Decoder
	// block holds the messages up to fetched that have yet to be delivered.
	block   []*kgo.Record
	fetched position
	rewinds int
	progress
}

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
	starts := map[string]map[int32]kgo.Offset{}
	for _, t := range s.topics {
		starts[t.name] = map[int32]kgo.Offset{}
	}
	for _, l := range s.share() {
		known := r.Topics[l.topic.name]
		l.rewinds = known.Rewinds[l.partition]
		source := fmt.Sprintf("kafka %s %s %s %d %d", s.settings.Group, l.topic.name, l.topic.id, l.partition, l.rewinds)
		l.stream = delivery.StreamInto(s.program.Holder, s.view, source)
		l.stream.View = schema.TableID(r.Slots[s.view.ID])
		if l.decoder, err = format.NewDecoder(s.queue, s.settings.Options); err != nil {
			return halt{err}
		}
		if starts[l.topic.name][l.partition], err = s.resume(ctx, l, known, earliest[l.topic.name][l.partition]); err != nil {
			return err
		}
		s.mine = append(s.mine, l)
	}
	s.client.AddConsumePartitions(starts)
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
					r.Topics[t.name] = s.newTopicRecord(t, committed[t.name])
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

// newTopicRecord takes over the origins of another table of the same group, if there is one. The group's offsets are then that
// table's progress, and starting there would skip whatever it happened to read first.
func (s *session) newTopicRecord(t topic, committed map[int32]int64) *topicRecord {
	for _, other := range queuesOf(s.config.Cluster.Schema()) {
		r, err := s.recordOf(other)
		if err == nil && other.Engine.Settings["kafka_group_name"] == s.settings.Group && r.Topics[t.name] != nil && r.Topics[t.name].ID == t.id {
			return &topicRecord{ID: t.id, Origins: r.Topics[t.name].Origins, Rewinds: r.Topics[t.name].Rewinds}
		}
	}
	return &topicRecord{ID: t.id, Origins: committed}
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

func (s *session) laneOf(topic string, partition int32) *lane {
	return s.mine[slices.IndexFunc(s.mine, func(l *lane) bool { return l.topic.name == topic && l.partition == partition })]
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
		for _, failure := range fetches.Errors() {
			if err := s.fetchError(ctx, failure); err != nil {
				return errors.Join(err, ctx.Err())
			}
		}
		if fetches.NumRecords() == 0 {
			return ctx.Err()
		}
		if count == 0 {
			deadline = time.Now().Add(s.settings.FlushInterval)
		}
		var err error
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			if err == nil && len(fetched.Records) > 0 {
				err = s.admit(ctx, s.laneOf(fetched.Topic, fetched.Partition), fetched.Records)
			}
			for _, message := range fetched.Records {
				count, size = count+1, size+len(message.Value)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
