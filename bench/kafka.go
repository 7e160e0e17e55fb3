package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mantodb/manto/bench/load"
	"github.com/mantodb/manto/internal/trips"
)

const (
	streamedTrips = 2_000_000
	brokerIP      = "127.0.33.1"
	broker        = brokerIP + ":9092"
)

// The same statements set up both products, but for the name of the target.
const (
	queueTable = `CREATE TABLE bench.%[1]s_queue ` + clickHouseTrip + ` ENGINE = Kafka SETTINGS kafka_broker_list = '` + broker + `',
		kafka_topic_list = 'trips', kafka_group_name = '%[2]s-%[1]s', kafka_format = 'JSONEachRow'%[3]s`
	sumsTable = `CREATE TABLE bench.sums (from_station_id Int32, trips UInt64, seconds Int64) ENGINE = SummingMergeTree ORDER BY from_station_id`
)

var kafkaTargets = []struct {
	work, table, transform, loaded string
	target                         float64
}{
	{"Kafka JSON into a table", "trips", "SELECT * FROM bench.trips_queue", "SELECT count(*) FROM bench.trips", 2},
	{
		"Kafka JSON into an aggregate", "sums",
		"SELECT from_station_id, count() AS trips, sum(tripduration) AS seconds FROM bench.sums_queue GROUP BY from_station_id",
		"SELECT coalesce(sum(trips), 0) FROM bench.sums", 4,
	},
}

func (b *bench) compareKafka() {
	useCores(bothCores, 2)
	producer := must(kgo.NewClient(kgo.SeedBrokers(broker), kgo.DefaultProduceTopic("trips"), kgo.MetadataMinAge(100*time.Millisecond)))
	defer producer.Close()
	dir := filepath.Join(b.Scratch, "kafka")
	kafka := b.launch(brokerIP, dir, bothCores, []string{"suites/peers/kafka", dir, brokerIP}, nil, func(ctx context.Context) error {
		_, err := kadm.NewClient(producer).CreateTopic(ctx, 2, 1, nil, "trips")
		return err
	})
	defer kafka.discard()
	count := b.scaled(streamedTrips)
	b.produce(producer, count)

	peer, ours := b.drainIntoClickHouse(count), b.drainIntoManto(kadm.NewClient(producer), count)
	for i, target := range kafkaTargets {
		b.table.add(comparison{work: target.work, peerName: "ClickHouse's Kafka engine", unit: "rows/s", target: target.target, moreIsBetter: true},
			float64(count)/peer[i].Seconds(), float64(count)/ours[i].Seconds())
	}
}

func (b *bench) produce(producer *kgo.Client, count uint64) {
	produced := kgo.AbortingFirstErrPromise(producer)
	for id := range count {
		producer.Produce(b.ctx, kgo.SliceRecord(trips.Generate(id).JSON()), produced.Promise())
	}
	check(produced.Err())
}

// drainIntoClickHouse repeats INSERT ... SELECT, since the embedded ClickHouse runs no consumers in the background.
func (b *bench) drainIntoClickHouse(count uint64) (times []time.Duration) {
	dir := filepath.Join(b.Scratch, "clickhouse")
	defer os.RemoveAll(dir)
	sql := b.sqlPeer("clickhouse", dir)
	defer sql.close()
	sql.run("SET stream_like_engine_allow_direct_select = 1")
	sql.run("CREATE DATABASE bench")
	sql.run("CREATE TABLE bench.trips " + clickHouseTrip + " ENGINE = ReplacingMergeTree ORDER BY trip_id")
	sql.run(sumsTable)
	for _, target := range kafkaTargets {
		sql.run(fmt.Sprintf(queueTable, target.table, "clickhouse",
			", kafka_commit_on_select = 1, kafka_max_block_size = 500000, kafka_poll_max_batch_size = 65536, kafka_flush_interval_ms = 2000"))
		var elapsed float64
		for attempt := 0; sql.run(target.loaded).Rows[0][0] != fmt.Sprint(count); attempt++ {
			if elapsed += sql.run("INSERT INTO bench." + target.table + " " + target.transform).Seconds; attempt > 1000 {
				panic("ClickHouse did not reach the count")
			}
		}
		times = append(times, time.Duration(elapsed*float64(time.Second)))
	}
	return times
}

// drainIntoManto watches the group's offsets, which are committed after the rows and cost the node nothing to ask for.
func (b *bench) drainIntoManto(admin *kadm.Client, count uint64) (times []time.Duration) {
	node := b.start(manto, "127.0.33.2", "", bothCores)
	defer node.discard()
	b.cql(node, load.Schema(1)...)
	sql := b.mantoSQL(node)
	defer sql.close()
	sql.run(sumsTable)
	for _, target := range kafkaTargets {
		sql.run(fmt.Sprintf(queueTable, target.table, "manto", ""))
		began := time.Now()
		sql.run(fmt.Sprintf("CREATE MATERIALIZED VIEW bench.%[1]s_load TO bench.%[1]s AS %s", target.table, target.transform))
		for committed := int64(0); committed < int64(count); time.Sleep(20 * time.Millisecond) {
			if committed = 0; b.ctx.Err() != nil {
				panic("Manto did not reach the count")
			}
			offsets, _ := admin.FetchOffsets(b.ctx, "manto-"+target.table) // there are none before the first commit
			offsets.Each(func(offset kadm.OffsetResponse) { committed += offset.At })
		}
		times = append(times, time.Since(began))
		if loaded := sql.run(target.loaded).Rows[0][0]; loaded != fmt.Sprint(count) {
			panic(fmt.Sprintf("%s: Manto has %s of %d", target.work, loaded, count))
		}
		sql.run("UNCACHE TABLE bench." + target.table)
		b.awaitIdle(node)
	}
	return times
}
