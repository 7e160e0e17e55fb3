//go:build suite

package kafka

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mantodb/manto/internal/proctest"
	"github.com/mantodb/manto/internal/trips"
)

var pipelineQueries = []string{
	"SELECT substring(toString(seen), 1, 19), day, user, page, ms, ratio FROM web.hits ORDER BY seen, user, page, ms NULLS LAST, ratio",
	"SELECT user, substring(toString(seen), 1, 19), page FROM web.latest FINAL ORDER BY user",
	"SELECT substring(toString(hour), 1, 19), page, hits, tags FROM web.hourly FINAL ORDER BY hour, page",
	"SELECT user, hits FROM web.by_user FINAL ORDER BY user",
}

// Manto reads over SCRAM, through two Kafka tables of one group.
func TestAPipelineGivesClickHousesRows(t *testing.T) {
	kafka := startBroker(t, 3, "hits")
	producer, lines := kafka.client(kgo.DefaultProduceTopic("hits")), ""
	for i := range uint64(400) {
		r := trips.Scatter(i / 2) // every message comes twice
		user := fmt.Sprint(r % 20 * 900_000_000_000_000_000)
		line := fmt.Sprintf(`{"seen": %d, "user": %s, "page": %q, "tags": %s%s}`, 1767200000+r>>8%90_000, user,
			[]string{"/", "/cart", "/health"}[r>>40%3], []string{`[]`, `["a", "b"]`}[r>>44%2], []string{``, `, "ms": 65535, "ratio": 0.25`}[r>>48%2])
		must(t, producer.ProduceSync(t.Context(), kgo.KeyStringRecord(user, line)).FirstErr())
		lines += line + "\n"
	}
	file := filepath.Join(t.TempDir(), "messages.json")
	must(t, os.WriteFile(file, []byte(lines), 0o600))
	ddl, err := os.ReadFile("pipeline.sql")
	must(t, err)
	clickhouse := exec.Command("python", append([]string{"clickhouse.py", t.TempDir(), string(ddl), file}, pipelineQueries...)...)
	clickhouse.Stderr, clickhouse.Env = os.Stderr, append(os.Environ(), "TZ=UTC")
	theirs, err := clickhouse.Output()
	must(t, err)

	node := proctest.Start(t)
	engine := strings.Replace(kafka.engine("hits", "manto"), ":9092", ":9094", 1) + `, kafka_security_protocol = 'sasl_plaintext',
		kafka_sasl_mechanism = 'SCRAM-SHA-256', kafka_sasl_username = 'ada', kafka_sasl_password = 'secret'`
	node.Manto("shell", "-e", strings.Replace(string(ddl), "$KAFKA", engine, 1)+`
		CREATE TABLE web.second AS web.queue `+engine+`;
		CREATE MATERIALIZED VIEW web.also_to_hits TO web.hits AS
			SELECT seen, toDate(seen) AS day, user, page, ms, ratio FROM web.second WHERE page != '/health'`)
	awaitQuery(t, node, "SELECT sum(next_offset) FROM system.kafka_consumers", "1600")
	for i, want := range strings.Split(strings.TrimSpace(string(theirs)), "\n\n") {
		if got, err := query(t.Context(), node, pipelineQueries[i]); err != nil || got != want || len(want) < 100 {
			t.Errorf("%s\nManto: %v\n%.600s\nClickHouse:\n%.600s", pipelineQueries[i], err, got, want)
		}
	}
}
