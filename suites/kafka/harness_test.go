//go:build suite

// Package kafka tests pipelines against a real broker, with real processes.
package kafka

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mantodb/manto/internal/proctest"
)

type broker struct {
	t       testing.TB
	ip, dir string
	process *exec.Cmd
}

func startBroker(t testing.TB, partitions int32, topics ...string) *broker {
	b := &broker{t: t, ip: proctest.Address(), dir: t.TempDir()}
	b.launch()
	t.Cleanup(b.kill)
	admin := kadm.NewClient(b.client())
	for _, topic := range topics {
		await(t, "", func() (string, error) {
			_, err := admin.CreateTopic(t.Context(), partitions, 1, nil, topic)
			return "", err
		})
	}
	return b
}

func (b *broker) launch() {
	b.process = exec.Command("../peers/kafka", b.dir, b.ip)
	must(b.t, b.process.Start())
}

func (b *broker) kill() {
	_ = b.process.Process.Kill()
	_ = b.process.Wait()
}

func (b *broker) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.ip+":9092"), kgo.MetadataMinAge(250*time.Millisecond))...)
	must(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

func (b *broker) engine(topic, group string) string {
	return fmt.Sprintf("ENGINE = Kafka SETTINGS kafka_broker_list = '%s:9092', kafka_topic_list = '%s', kafka_group_name = '%s', "+
		"kafka_format = 'JSONEachRow'", b.ip, topic, group)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// query returns the rows of a statement as lines of values between commas.
func query(ctx context.Context, node *proctest.Node, sql string) (string, error) {
	conn, err := node.Postgres(ctx, func(string) {})
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return "", err
	}
	var lines []string
	for _, row := range results[0].Rows {
		lines = append(lines, strings.Trim(strings.ReplaceAll(fmt.Sprintf("%q", row), `" "`, ","), `["]`))
	}
	return strings.Join(lines, "\n"), nil
}

func awaitQuery(t testing.TB, node *proctest.Node, sql, want string) {
	t.Helper()
	await(t, want, func() (string, error) { return query(t.Context(), node, sql) })
}

// await gives up once the answer has been the same wrong one for two minutes.
func await(t testing.TB, want string, get func() (string, error)) {
	t.Helper()
	for last, since := "", time.Now(); ; time.Sleep(500 * time.Millisecond) {
		got, err := get()
		switch {
		case err == nil && got == want:
			return
		case err == nil && got != last:
			last, since = got, time.Now()
		case time.Since(since) > 2*time.Minute:
			t.Fatalf("got %q and %v, want %q", got, err, want)
		}
	}
}
