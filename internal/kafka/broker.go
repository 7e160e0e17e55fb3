package kafka

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// brokerTimeout bounds each question to the brokers.
const brokerTimeout = 10 * time.Second

type topic struct {
	name, id   string
	partitions int32
}

// offsets are by topic and partition.
type offsets map[string]map[int32]int64

// describeTopics asks a broker, and not the client's cache, which would hide a recreated topic. The result is by name.
func describeTopics(ctx context.Context, client *kgo.Client, names []string) (topics []topic, _ error) {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the brokers: %w", err)
	}
	for _, described := range response.Topics {
		if err := kerr.ErrorForCode(described.ErrorCode); err != nil {
			return nil, fmt.Errorf("topic %s: %w", *described.Topic, err)
		}
		topics = append(topics, topic{*described.Topic, hex.EncodeToString(described.TopicID[:]), int32(len(described.Partitions))})
	}
	slices.SortFunc(topics, func(a, b topic) int { return cmp.Compare(a.name, b.name) })
	return topics, nil
}

func listOffsets(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), topics []string) (offsets, error) {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	listed, err := list(ctx, topics...)
	if err = cmp.Or(err, listed.Error()); err != nil {
		return nil, fmt.Errorf("listing offsets: %w", err)
	}
	found := offsets{}
	listed.Each(func(offset kadm.ListedOffset) { found.set(offset.Topic, offset.Partition, offset.Offset) })
	return found, nil
}

// committedOffsets waits out any transaction that is committing offsets for the group.
func committedOffsets(ctx context.Context, client *kgo.Client, group string) (offsets, error) {
	ctx, cancel := context.WithTimeout(kadm.RequireStable(ctx), brokerTimeout)
	defer cancel()
	fetched, err := kadm.NewClient(client).FetchOffsets(ctx, group)
	if err = cmp.Or(err, fetched.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("reading the offsets of group %s: %w", group, err)
	}
	found := offsets{}
	fetched.Each(func(offset kadm.OffsetResponse) { found.set(offset.Topic, offset.Partition, max(0, offset.At)) })
	return found, nil
}

func (o offsets) set(topic string, partition int32, offset int64) {
	if o[topic] == nil {
		o[topic] = map[int32]int64{}
	}
	o[topic][partition] = offset
}

// consuming are the options of a client that reads committed messages from given offsets, and never jumps over any.
var consuming = []kgo.Opt{
	kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
	kgo.FetchMaxBytes(8 << 20), kgo.FetchMaxPartitionBytes(2 << 20), kgo.MaxConcurrentFetches(2), kgo.FetchMaxWait(500 * time.Millisecond),
	kgo.MetadataMinAge(250 * time.Millisecond),
}

func (o offsets) toConsume() map[string]map[int32]kgo.Offset {
	starts := map[string]map[int32]kgo.Offset{}
	for topic, partitions := range o {
		starts[topic] = map[int32]kgo.Offset{}
		for partition, offset := range partitions {
			starts[topic][partition] = kgo.NoResetOffset().At(offset)
		}
	}
	return starts
}
