package kafka_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mantodb/manto/mantotest"
)

// fixture is a node and a fake broker, with the database ks.
type fixture struct {
	*testing.T
	node   *mantotest.Node
	broker string
	kafka  *kgo.Client
	admin  *kadm.Client
}

func newFixture(t *testing.T, topics ...string) *fixture {
	f := newNode(t)
	f.startBroker(kfake.SeedTopics(2, topics...))
	f.kafka = f.client()
	f.admin = kadm.NewClient(f.kafka)
	return f
}

// newNode leaves the broker to its caller.
func newNode(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t, node: mantotest.Start(t)}
	f.sql("CREATE DATABASE ks")
	return f
}

func (f *fixture) startBroker(options ...kfake.Opt) *kfake.Cluster {
	broker, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	f.must(err)
	f.Cleanup(broker.Close)
	f.broker = broker.ListenAddrs()[0]
	return broker
}

func (f *fixture) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(f.broker), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	f.must(err)
	f.Cleanup(client.Close)
	return client
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) engine(topic, format string) string {
	return fmt.Sprintf("ENGINE = Kafka SETTINGS kafka_broker_list = '%s', kafka_topic_list = '%s', kafka_group_name = 'manto', kafka_format = '%s'",
		f.broker, topic, format)
}

func (f *fixture) produce(client *kgo.Client, topic string, partition int32, messages ...string) {
	f.Helper()
	for _, message := range messages {
		f.must(client.ProduceSync(f.Context(), &kgo.Record{Topic: topic, Partition: partition, Value: []byte(message)}).FirstErr())
	}
}

// try returns the rows of the last statement: values between commas, and rows between semicolons.
func (f *fixture) try(script string) (string, error) {
	conn, err := pgconn.Connect(f.Context(), f.node.PostgresURL())
	if err != nil {
		return "", err
	}
	defer conn.Close(f.Context())
	results, err := conn.Exec(f.Context(), script).ReadAll()
	if err != nil {
		return "", err
	}
	var rows []string
	for _, row := range results[len(results)-1].Rows {
		rows = append(rows, strings.Trim(strings.ReplaceAll(fmt.Sprintf("%q", row), `" "`, ","), `["]`))
	}
	return strings.Join(rows, "; "), nil
}

func (f *fixture) sql(script string) string {
	f.Helper()
	rows, err := f.try(script)
	f.must(err)
	return rows
}

func (f *fixture) await(query, want string) {
	f.Helper()
	f.eventually(want, func() string { return f.sql(query) })
}

func (f *fixture) eventually(want string, get func() string) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if got := get(); got == want {
			return
		} else if time.Now().After(deadline) {
			f.Fatalf("got  %s\nwant %s\nconsumers: %s", got, want, f.sql("SELECT * FROM system.kafka_consumers"))
		}
	}
}

func (f *fixture) refuses(statement, phrase string) {
	f.Helper()
	if _, err := f.try(statement); err == nil || !strings.Contains(err.Error(), phrase) {
		f.Errorf("%s\ngave %v, want %q", statement, err, phrase)
	}
}
