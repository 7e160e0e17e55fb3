package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mantodb/manto/internal/trips"
)

const (
	topic = "rides"
	// The broker keeps every message in memory, so the stream ends after an hour.
	messagesPerSecond = 200
	streamedMessages  = 3600 * messagesPerSecond

	pipeline = `CREATE TABLE trip.rides (trip_id int, start_time timestamp, tripduration decimal,
    from_station_id int, from_station_name text, usertype text)
  ENGINE = Kafka SETTINGS kafka_broker_list = '%s', kafka_topic_list = 'rides',
    kafka_group_name = 'demo', kafka_format = 'JSONEachRow';
CREATE MATERIALIZED VIEW trip.load TO trip.trip_data AS SELECT * FROM trip.rides;
CREATE MATERIALIZED VIEW trip.by_user AS
  SELECT usertype, count(*) AS trips, max(start_time) AS latest FROM trip.trip_data GROUP BY usertype;`
	totals = `SELECT * FROM trip.by_user;`
)

// Stream is a Kafka broker inside this process, with a producer of trips.
type Stream struct {
	broker   *kfake.Cluster
	producer *kgo.Client
}

// StartStream produces trips, numbered from first, until Close.
func StartStream(first uint64) (_ *Stream, err error) {
	s := new(Stream)
	if s.broker, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, topic)); err != nil {
		return nil, err
	}
	if s.producer, err = kgo.NewClient(kgo.SeedBrokers(s.broker.ListenAddrs()...), kgo.DefaultProduceTopic(topic)); err != nil {
		s.broker.Close()
		return nil, err
	}
	go func() {
		ctx := s.producer.Context()
		for id := first; id < first+streamedMessages && ctx.Err() == nil; id++ {
			s.producer.Produce(ctx, kgo.SliceRecord(trips.Generate(id).JSON()), nil)
			time.Sleep(time.Second / messagesPerSecond)
		}
	}()
	return s, nil
}

// Close stops the producer and the broker.
func (s *Stream) Close() {
	s.producer.Close()
	s.broker.Close()
}

// Stream feeds the trips' table from the stream, and shows a view's totals growing.
func (t *Tour) Stream(ctx context.Context, stream *Stream) error {
	err := t.show(ctx, "A live Kafka topic into the table, and totals that follow it", fmt.Sprintf(pipeline, stream.broker.ListenAddrs()[0]))
	for _, caption := range []string{"The view", "A second later"} {
		if err == nil {
			time.Sleep(time.Second)
			err = t.show(ctx, caption, totals)
		}
	}
	return err
}
