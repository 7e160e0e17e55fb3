//go:build suite

package kafka

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mantodb/manto/internal/proctest"
)

var (
	messages = flag.Int("messages", 120_000, "committed messages for the test with kills")
	kills    = flag.Int("kills", 6, "kills of nodes, SQL workers and the broker in that test")
)

// One message in badEvery is not JSON, and the output topic gets one row in sentEvery.
const badEvery, sentEvery = 1000, 10

func TestExactlyOnceThroughKills(t *testing.T) {
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			kafka := startBroker(t, 4, "in", "out")
			nodes := startNodes(t, size)
			nodes[0].Manto("shell", "-e", `CREATE DATABASE ks;
				CREATE TABLE ks.queue (id Int64, amount Int64) `+kafka.engine("in", "manto")+`;
				CREATE TABLE ks.outgoing (id Int64, amount Int64) `+kafka.engine("out", "unused")+`;
				CREATE TABLE ks.events (id Int64, amount Int64) ENGINE = MergeTree ORDER BY id;
				CREATE TABLE ks.sample (id bigint PRIMARY KEY, amount bigint);
				CREATE MATERIALIZED VIEW ks.send TO ks.outgoing AS SELECT id, amount FROM ks.sample;
				CREATE MATERIALIZED VIEW ks.load TO ks.events AS SELECT id, amount FROM ks.queue;
				CREATE MATERIALIZED VIEW ks.pick TO ks.sample AS SELECT id, amount FROM ks.queue WHERE id % `+strconv.Itoa(sentEvery)+` = 0;
				CREATE MATERIALIZED VIEW ks.sums AS SELECT id % 100 AS k, count() AS n, sum(amount) AS total FROM ks.queue GROUP BY k`)

			var all, sent tally
			perRound := *messages / *kills
			for round := range *kills {
				produceRound(t, kafka, round*perRound, perRound, &all, &sent)
				time.Sleep(rand.N(400 * time.Millisecond))
				killOne(round, kafka, nodes[rand.N(size)])
			}
			last := nodes[size-1]
			awaitQuery(t, last, "SELECT sum(n), sum(total) FROM ks.sums", all.String())
			awaitQuery(t, last, "SELECT count(*), sum(lag) FROM system.kafka_consumers WHERE state = 'running'", "12,0")
			awaitQuery(t, last, "SELECT count(*), sum(amount) FROM ks.events", all.String())
			awaitQuery(t, last, "SELECT count(*), sum(amount) FROM ks.outgoing", sent.String())
			awaitQuery(t, last, "SELECT count(*) FROM system.dead_letter_queue", strconv.Itoa(perRound**kills-all.count))
			tablets, err := query(t.Context(), last, "SELECT count(DISTINCT tablet) FROM system_views.view_backlog")
			if must(t, err); size == 1 && tablets == "1" {
				t.Error("no tablet has split")
			}
			t.Logf("count and sum: %s in the table and the view, %s in the topic; %s tablets on one node", &all, &sent, tablets)
		})
	}
}

type tally struct{ count, sum int }

func (t *tally) add(amount int) { t.count, t.sum = t.count+1, t.sum+amount }
func (t *tally) String() string { return fmt.Sprintf("%d,%d", t.count, t.sum) }

func startNodes(t *testing.T, size int) (nodes []*proctest.Node) {
	flags := []string{"--memory=2GB", fmt.Sprint("--tablet-size=", *messages*12)}
	for range size {
		nodes = append(nodes, proctest.Start(t, flags...))
		flags = append(flags[:2:2], "--join", nodes[0].Host)
	}
	return nodes
}

// produceRound commits some messages, after a transaction of others that it aborts.
func produceRound(t *testing.T, kafka *broker, first, count int, all, sent *tally) {
	writer := kafka.client(kgo.TransactionalID("writer"), kgo.DefaultProduceTopic("in"), kgo.TransactionTimeout(5*time.Minute))
	defer writer.Close()
	await(t, "", func() (string, error) { return "", writer.Ping(t.Context()) })
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		must(t, writer.BeginTransaction())
		produced := kgo.AbortingFirstErrPromise(writer)
		for id := first; id < first+count && (outcome == kgo.TryCommit || id < first+count/10); id++ {
			amount, message := id%997, "{not json"
			if id%badEvery != 1 {
				message = fmt.Sprintf(`{"id": %d, "amount": %d}`, id, amount)
			}
			if outcome == kgo.TryCommit && id%badEvery != 1 {
				if all.add(amount); id%sentEvery == 0 {
					sent.add(amount)
				}
			}
			writer.Produce(t.Context(), kgo.KeyStringRecord(strconv.Itoa(id), message), produced.Promise())
		}
		must(t, produced.Err())
		must(t, writer.EndTransaction(t.Context(), outcome))
	}
}

func killOne(round int, kafka *broker, node *proctest.Node) {
	switch {
	case round%8 == 3:
		kafka.kill()
		kafka.launch()
	case round%3 == 1 && exec.Command("pkill", "-9", "-P", strconv.Itoa(node.PID())).Run() == nil: // its SQL worker
	default:
		node.Restart()
	}
}
