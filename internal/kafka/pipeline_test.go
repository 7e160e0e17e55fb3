package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mantodb/manto/internal/cql/client"
)

func TestMessagesReachATableAndItsTotals(t *testing.T) {
	f := newFixture(t, "tweets")
	f.produce(f.kafka, "tweets", 0,
		`{"id": 1, "lang": "EN", "created": "2026-01-01 10:15:00", "body": "first", "extra": {"ignored": true}}`,
		`{"ID": 1, "Lang": "EN", "created": "2026-01-01T10:20:00Z", "body": "edited"}`,
		`{"id": 2, "lang": "no"`, `{"id": "two"}`, `{"lang": "no key"}`, `{"id": 3}`)
	f.sql(`CREATE TABLE ks.tweets (id bigint PRIMARY KEY, lang text, created timestamp, body text);
		CREATE TABLE ks.queue (id bigint, lang text, created timestamp, body text) ` + f.engine("tweets", "JSONEachRow") + `;
		CREATE MATERIALIZED VIEW ks.load TO ks.tweets AS SELECT id, lower(lang) AS lang, created, body FROM ks.queue WHERE lang IS NOT NULL;
		CREATE MATERIALIZED VIEW ks.per_hour AS
			SELECT lang, date_trunc('hour', created) AS hour, count(*) AS n FROM ks.tweets GROUP BY lang, hour`)

	writer := f.client(kgo.TransactionalID("writer"))
	for id, outcome := range map[int]kgo.TransactionEndTry{4: kgo.TryCommit, 5: kgo.TryAbort} {
		f.must(writer.BeginTransaction())
		f.produce(writer, "tweets", 1, fmt.Sprintf(`{"id": %d, "lang": "en", "created": 1767263400000}`, id))
		f.must(writer.EndTransaction(t.Context(), outcome))
	}
	f.await("SELECT partition_id, state, next_offset, lag FROM system.kafka_consumers ORDER BY 1", "0,running,6,0; 1,running,4,0")
	f.await("SELECT id, lang, coalesce(body, '-') FROM ks.tweets ORDER BY id", "1,en,edited; 4,en,-")
	f.await("SELECT * FROM ks.per_hour", "en,2026-01-01 10:00:00+00,2")
	f.await("SELECT kafka_offset, split_part(error, ':', 1)[:13], decode(raw_message)[3:4] FROM system.dead_letter_queue ORDER BY 1",
		"2,not JSON,id; 3,column id,id; 4,Invalid null ,la")
	f.eventually("6 4", func() string {
		committed, _ := f.admin.FetchOffsets(t.Context(), "manto")
		return fmt.Sprint(committed["tweets"][0].At, committed["tweets"][1].At)
	})
	f.await("SELECT count(*), count(id), count(*) FILTER (WHERE _error <> ''), max(_offset) FROM ks.queue", "7,4,2,5")
	f.refuses("DROP TABLE ks.queue", "load")
	f.refuses("UPDATE ks.queue SET body = 'x' WHERE id = 1", "holds no rows")
}

func TestEachMessageCountsOnceThroughChanges(t *testing.T) {
	f := newFixture(t, "numbers")
	const view = "CREATE MATERIALIZED VIEW ks.%s TO ks.total AS SELECT 1 AS k, n FROM ks.%s"
	f.sql(`CREATE TABLE ks.total (k Int8, n Int64) ENGINE = SummingMergeTree ORDER BY k;
		CREATE TABLE ks.first (n Int64) ` + f.engine("numbers", "CSV") + ";" + fmt.Sprintf(view, "summing", "first"))
	sum := 0
	step := func(partition int32) {
		t.Helper()
		sum = 10*sum + 1
		f.produce(f.kafka, "numbers", partition, fmt.Sprint(sum-sum/10))
	}
	check := func() {
		t.Helper()
		f.await("SELECT n FROM ks.total", fmt.Sprint(sum))
	}
	step(0)
	check()

	f.sql("DETACH TABLE ks.first")
	f.await("SELECT DISTINCT state FROM system.kafka_consumers", "detached")
	step(1)
	f.node.Restart()
	f.await("SELECT DISTINCT state FROM system.kafka_consumers", "detached")
	f.await("SELECT n FROM ks.total", "1")
	f.sql("ATTACH TABLE ks.first")
	check()

	f.sql("DROP MATERIALIZED VIEW ks.summing")
	step(0)
	f.sql(fmt.Sprintf(view, "summing", "first"))
	check()

	_, err := f.admin.CreatePartitions(t.Context(), 1, "numbers")
	f.must(err)
	f.kafka = f.client()
	step(2)
	check()

	// A second consumer of the same group.
	f.sql("CREATE TABLE ks.second (n Int64) " + f.engine("numbers", "CSV") + ";" + fmt.Sprintf(view, "add_too", "second"))
	step(0)
	step(1)
	f.await("SELECT sum(next_offset), count(*) FROM system.kafka_consumers", "12,6")
	check()
	f.sql("CREATE MATERIALIZED VIEW ks.whole AS SELECT sum(n) AS n FROM ks.second")
	f.await("SELECT n FROM ks.whole", fmt.Sprint(sum))
}

func TestLostMessagesStopThePipeline(t *testing.T) {
	f := newFixture(t, "numbers")
	f.sql("CREATE TABLE ks.queue (n int) " + f.engine("numbers", "TSV") + `;
		CREATE MATERIALIZED VIEW ks.total AS SELECT sum(n) AS n FROM ks.queue`)
	f.produce(f.kafka, "numbers", 0, "1")
	f.await("SELECT n FROM ks.total", "1")
	stoppedBy := func(phrase string) {
		t.Helper()
		f.await("SELECT DISTINCT state FROM system.kafka_consumers WHERE last_error LIKE '%"+phrase+"%ATTACH TABLE ks.queue FROM EARLIEST'", "stopped")
		f.sql("ATTACH TABLE ks.queue FROM EARLIEST")
	}

	f.sql("DETACH TABLE ks.queue")
	f.await("SELECT DISTINCT state FROM system.kafka_consumers", "detached")
	f.produce(f.kafka, "numbers", 0, "10", "100")
	expired := kadm.Offsets{}
	expired.AddOffset("numbers", 0, 2, -1)
	_, err := f.admin.DeleteRecords(t.Context(), expired)
	f.must(err)
	f.sql("ATTACH TABLE ks.queue")
	stoppedBy("deleted offsets 1 to 1")
	f.await("SELECT n FROM ks.total", "101")

	_, err = f.admin.DeleteTopic(t.Context(), "numbers")
	f.must(err)
	_, err = f.admin.CreateTopic(t.Context(), 1, 1, nil, "numbers")
	f.must(err)
	f.produce(f.client(), "numbers", 0, "1000")
	stoppedBy("created again")
	f.await("SELECT n FROM ks.total", "1101")
}

func TestErrorModes(t *testing.T) {
	f := newFixture(t, "numbers")
	f.produce(f.kafka, "numbers", 0, "1", "one", "2")
	f.sql("CREATE TABLE ks.lenient (n Int32) " + f.engine("numbers", "CSV") + `, kafka_handle_error_mode = 'stream';
		CREATE MATERIALIZED VIEW ks.bad AS SELECT _raw_message AS raw, count() AS n FROM ks.lenient WHERE length(_error) > 0 GROUP BY raw;
		CREATE TABLE ks.strict (n Int32) ` + strings.Replace(f.engine("numbers", "CSV"), "'manto'", "'other'", 1) + `, kafka_handle_error_mode = 'default';
		CREATE MATERIALIZED VIEW ks.every AS SELECT count() AS n FROM ks.strict`)
	f.await("SELECT * FROM ks.bad", "one,1")
	f.await("SELECT DISTINCT state FROM system.kafka_consumers WHERE last_error LIKE 'offset 1 of partition 0%'", "stopped")
	f.await("SELECT count(*) FROM system.dead_letter_queue", "0")
}

func TestRowsReachATopic(t *testing.T) {
	f := newFixture(t, "changes", "totals")
	f.sql(`CREATE TABLE ks.orders (id int PRIMARY KEY, item text);
		CREATE TABLE ks.changes (id int, item text) ` + f.engine("changes", "JSONEachRow") + `;
		CREATE TABLE ks.totals (item text, n bigint) ` + f.engine("totals", "TSV") + `;
		INSERT INTO ks.orders (id, item) VALUES (1, 'tea');
		CREATE MATERIALIZED VIEW ks.send TO ks.changes AS SELECT id, item FROM ks.orders;
		CREATE MATERIALIZED VIEW ks.counts AS SELECT item, count(*) AS n FROM ks.changes GROUP BY item;
		CREATE MATERIALIZED VIEW ks.send_counts TO ks.totals AS SELECT item, n FROM ks.counts;
		INSERT INTO ks.changes (id, item) VALUES (7, 'jam'), (8, 'jam')`)
	f.await("SELECT id, item, _key FROM ks.changes ORDER BY id", "1,tea,1; 7,jam,7; 8,jam,8")
	f.node.Restart()
	f.sql("UPDATE ks.orders SET item = 'jam' WHERE id = 1")
	f.await("SELECT item FROM ks.changes WHERE id = 1 ORDER BY _offset", "tea; jam")
	f.await("SELECT item, arg_max(n, _offset) FROM ks.totals GROUP BY item ORDER BY item", "jam,3; tea,1")
}

func TestClickHouseDDL(t *testing.T) {
	f := newFixture(t, "hits")
	f.sql("CREATE TABLE ks.queue (`Time` DateTime, user UInt64, page LowCardinality(String), tags Array(String), ms Nullable(UInt16))" + `
			ENGINE = Kafka('` + f.broker + `', 'hits', 'manto', 'JSONEachRow') SETTINGS kafka_num_consumers = 2;
		CREATE TABLE ks.hits (Time DateTime, user UInt64, page String) ENGINE = MergeTree PARTITION BY toYYYYMM(Time) ORDER BY (page, Time);
		CREATE TABLE ks.buffered AS ks.hits ENGINE = Buffer(ks, hits, 16, 10, 100, 10000, 1000000, 10000000, 100000000);
		CREATE TABLE ks.latest (user UInt64, Time DateTime, page String) ENGINE = ReplacingMergeTree(Time) ORDER BY user;
		CREATE TABLE ks.daily (day Date, page String, hits UInt64) ENGINE = SummingMergeTree() ORDER BY (day, page);
		CREATE TABLE ks.tags (tag String, hits UInt64) ENGINE = MergeTree ORDER BY tuple();
		CREATE MATERIALIZED VIEW ks.a TO ks.buffered AS SELECT Time, user, page FROM ks.queue;
		CREATE MATERIALIZED VIEW ks.b TO ks.latest AS SELECT user, Time, page FROM ks.queue;
		CREATE MATERIALIZED VIEW ks.c TO ks.daily AS SELECT toDate(Time) AS day, page, count() hits FROM ks.hits GROUP BY day, page;
		CREATE MATERIALIZED VIEW ks.d TO ks.tags AS SELECT tag, count() AS hits FROM ks.queue, unnest(tags) AS t(tag) GROUP BY tag`)
	const newest = `{"time": 1767261600, "user": 18446744073709551615, "page": "/new", "tags": ["a", "b"]}`
	f.produce(f.kafka, "hits", 0, newest, newest, `{"time": "2026-01-01 09:00:00", "user": 18446744073709551615, "tags": ["a"]}`, `{"user": -1}`)
	f.sql("INSERT INTO ks.buffered (time, user, page) VALUES ('2026-01-02 00:00:00', 1, '/new')")

	f.await("SELECT count(*) FROM ks.buffered", "4")
	f.await("SELECT user, page, toStartOfDay(Time) FROM ks.latest FINAL", "18446744073709551615,/new,2026-01-01 00:00:00+00")
	f.await("SELECT day, page, hits FROM ks.daily ORDER BY day, page", "2026-01-01,,1; 2026-01-01,/new,2; 2026-01-02,/new,1")
	f.await("SELECT tag, sum(hits) FROM ks.tags GROUP BY tag ORDER BY tag", "a,3; b,2")
	f.await("SELECT count(*) FROM system.dead_letter_queue WHERE error LIKE '%not a value of UInt64'", "1")

	f.refuses("CREATE TABLE ks.q (n Int8) "+f.engine("hits", "CSV")+", kafka_group_nam = 'x'", "Unknown setting kafka_group_nam. Did you mean")
	f.refuses("CREATE TABLE ks.q (n Int8) "+f.engine("hits", "Protobuf"), "the formats are")
	f.refuses("CREATE TABLE ks.q (n Int8) ENGINE = Log", "Unknown table engine Log")
	f.refuses("INSERT INTO ks.daily (day, page, hits) VALUES ('2026-01-01', '', 1)", "instead of merging")
	f.refuses("CREATE MATERIALIZED VIEW ks.e AS SELECT toStartOfMinute(now()) AS m, count() AS n FROM ks.queue GROUP BY m", "_timestamp")

	conn, err := client.Dial(t.Context(), f.node.CQLAddress(), client.Options{})
	f.must(err)
	defer conn.Close()
	describe := func() (statements []string) {
		reply, err := conn.Exec(t.Context(), "DESCRIBE KEYSPACE ks")
		f.must(err)
		for row := range reply.Rows() {
			statements = append(statements, string(row[3]))
		}
		return statements
	}
	before := describe()
	f.sql("DROP DATABASE ks")
	for _, statement := range before {
		_, err := conn.Exec(t.Context(), statement)
		f.must(err)
	}
	if after := describe(); fmt.Sprint(after) != fmt.Sprint(before) {
		t.Errorf("DESCRIBE gave\n%s\nand after running that\n%s", before, after)
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	f := newFixture(t, "numbers")
	f.sql("CREATE TABLE ks.queue (n int) " + f.engine("numbers", "AvroConfluent") + `, kafka_security_protocol = 'sasl_plaintext',
			kafka_sasl_mechanism = 'PLAIN', kafka_sasl_username = 'ada', kafka_sasl_password = 'hunter2',
			format_avro_schema_registry_url = 'http://ada:hunter2@127.0.0.1:1';
		CREATE MATERIALIZED VIEW ks.total AS SELECT sum(n) AS n FROM ks.queue`)
	f.await("SELECT state FROM system.kafka_consumers", "retrying")
	shown := f.sql("DESCRIBE KEYSPACE ks")
	for _, table := range []string{"system.kafka_consumers", "system_schema.tables", "system_views.query_log"} {
		shown += f.sql("SELECT * FROM " + table)
	}
	if strings.Contains(shown, "hunter2") || !strings.Contains(shown, "[HIDDEN]") {
		t.Error(shown)
	}
}
