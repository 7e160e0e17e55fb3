//go:build suite

package kafka

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mantodb/manto/bench/load"
	"github.com/mantodb/manto/internal/proctest"
)

var backlog = flag.Int("backlog", 50_000_000, "messages for BenchmarkBacklog")

// BenchmarkVisibility produces 20,000 messages a second for 15 s, and times how long one takes to show in a SQL query.
func BenchmarkVisibility(b *testing.B) {
	const perSecond, seconds, ticks = 20_000, 15, 100
	kafka, node := startBroker(b, 2, "in"), proctest.Start(b)
	node.Manto("shell", "-e", `CREATE DATABASE ks; CREATE TABLE ks.t (id bigint PRIMARY KEY, amount bigint);
		CREATE TABLE ks.queue (id Int64, amount Int64) `+kafka.engine("in", "manto")+`;
		CREATE MATERIALIZED VIEW ks.load TO ks.t AS SELECT * FROM ks.queue`)
	awaitQuery(b, node, "SELECT DISTINCT state FROM system.kafka_consumers", "running")
	producer, began := kafka.client(kgo.DefaultProduceTopic("in")), time.Now()
	due := func(id int) time.Time { return began.Add(time.Duration(id) * time.Second / perSecond) }
	go func() {
		for id := range perSecond * seconds {
			if id%(perSecond/ticks) == 0 {
				time.Sleep(time.Until(due(id)))
			}
			producer.Produce(b.Context(), kgo.KeyStringRecord(strconv.Itoa(id), fmt.Sprintf(`{"id": %d, "amount": 1}`, id)), nil)
		}
	}()
	// The n-th message counts as visible once a query has returned a count of n.
	var delays []time.Duration
	for len(delays) < perSecond*seconds {
		answer, err := query(b.Context(), node, "SELECT count(*) FROM ks.t")
		must(b, err)
		for visible, _ := strconv.Atoi(answer); len(delays) < visible; {
			delays = append(delays, time.Since(due(len(delays))))
		}
		time.Sleep(50 * time.Millisecond)
	}
	slices.Sort(delays)
	b.ReportMetric(float64(delays[len(delays)*99/100].Milliseconds()), "p99-ms")
}

// BenchmarkBacklog reports the node's greatest resident memory in the first fifth of a backlog, and in the rest.
func BenchmarkBacklog(b *testing.B) {
	kafka, node := startBroker(b, 2, "in"), proctest.Start(b)
	producer := kafka.client(kgo.DefaultProduceTopic("in"))
	for id := range *backlog {
		producer.Produce(b.Context(), kgo.SliceRecord(fmt.Appendf(nil, `{"k": %d}`, id%1000)), nil)
	}
	must(b, producer.Flush(b.Context()))
	node.Manto("shell", "-e", `CREATE DATABASE ks; CREATE TABLE ks.queue (k Int32) `+kafka.engine("in", "manto")+`;
		CREATE MATERIALIZED VIEW ks.counts AS SELECT k, count() AS n FROM ks.queue GROUP BY k`)
	peaks := map[bool]int{}
	await(b, strconv.Itoa(*backlog), func() (string, error) {
		answer, err := query(b.Context(), node, "SELECT sum(n) FROM ks.counts")
		consumed, _ := strconv.Atoi(answer)
		resident, _ := load.ResidentBytes(node.PID())
		peaks[consumed < *backlog/5] = max(peaks[consumed < *backlog/5], resident)
		return answer, err
	})
	b.ReportMetric(float64(peaks[true])/1e6, "early-MB")
	b.ReportMetric(float64(peaks[false])/1e6, "later-MB")
}
