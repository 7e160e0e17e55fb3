package kafka_test

import "testing"

func TestViewsOverAMergeTree(t *testing.T) {
	f := newFixture(t, "out")
	f.sql(`CREATE TABLE ks.moves (payer String NOT NULL, payee String NULL, amount Int64 CODEC(ZSTD) COMMENT 'cents', zone String,
			fee Decimal64(2), INDEX by_payee payee TYPE bloom_filter GRANULARITY 1) ENGINE = MergeTree ORDER BY payer;
		INSERT INTO ks.moves (payer, payee, amount, zone) VALUES ('a', 'b', 5, 'UTC'), ('b', 'c', 2, 'Mars/Base');
		CREATE TABLE ks.ledger (account String, amount Int64) ENGINE = MergeTree ORDER BY account;
		CREATE MATERIALIZED VIEW ks.debit TO ks.ledger AS SELECT payer AS account, -amount AS amount FROM ks.moves;
		CREATE MATERIALIZED VIEW ks.credit TO ks.ledger AS SELECT payee AS account, amount FROM ks.moves;
		CREATE TABLE ks.latest AS ks.moves ENGINE = ReplacingMergeTree ORDER BY payer;
		CREATE MATERIALIZED VIEW ks.everything TO ks.latest AS SELECT * FROM ks.moves WHERE amount > 2;
		CREATE MATERIALIZED VIEW ks.large AS SELECT payer, countIf(amount > 2) AS n, sumIf(amount, amount > 2) AS total FROM ks.moves GROUP BY payer;
		CREATE MATERIALIZED VIEW ks.zones AS SELECT payer, max(TIMESTAMP '2026-01-01' AT TIME ZONE zone) AS began FROM ks.moves GROUP BY payer`)
	f.await("SELECT account, sum(amount) FROM ks.ledger GROUP BY account ORDER BY account", "a,-5; b,3; c,2")
	f.await("SELECT payer, payee FROM ks.latest", "a,b")
	f.await("SELECT payer, n, total FROM ks.large ORDER BY payer", "a,1,5; b,0,0")
	f.await("SELECT payer FROM ks.zones", "a") // the row with no real zone holds nothing up

	f.sql(`DROP TABLE ks.everything; DROP TABLE IF EXISTS ks.latest ON CLUSTER main SYNC;
		CREATE TABLE ks.avro (payer String) ` + f.engine("out", "Avro") + `;
		CREATE TABLE ks.two (payer String) ` + f.engine("out,other", "CSV") + `;
		CREATE TABLE ks.one (payer String) ` + f.engine("out", "CSV"))
	f.refuses("SELECT * FROM ks.latest", "latest")
	f.refuses("CREATE MATERIALIZED VIEW ks.v TO ks.avro AS SELECT payer FROM ks.moves", "not as Avro")
	f.refuses("CREATE MATERIALIZED VIEW ks.v TO ks.two AS SELECT payer FROM ks.moves", "more than one topic")
	f.refuses("CREATE MATERIALIZED VIEW ks.v TO ks.one AS SELECT payer, zone AS _topic FROM ks.moves", "only _key")
}

func TestReplacingAViewThatKeepsTotals(t *testing.T) {
	f := newFixture(t, "unused")
	const view = "CREATE MATERIALIZED VIEW ks.summing TO ks.total AS SELECT 1 AS k, n FROM ks.numbers"
	f.sql(`CREATE TABLE ks.numbers (n int PRIMARY KEY); INSERT INTO ks.numbers (n) VALUES (7);
		CREATE TABLE ks.total (k Int8, n Int64) ENGINE = SummingMergeTree ORDER BY k;` + view)
	f.await("SELECT n FROM ks.total", "7")

	f.sql("DROP MATERIALIZED VIEW ks.summing")
	f.node.Restart()
	f.refuses(view, "Run TRUNCATE ks.total first")
	f.sql("TRUNCATE ks.total;" + view)
	f.await("SELECT n FROM ks.total", "7")

	// Rows that come after the base table is emptied have not been counted.
	f.sql("DROP MATERIALIZED VIEW ks.summing; TRUNCATE ks.numbers; INSERT INTO ks.numbers (n) VALUES (10);" + view)
	f.await("SELECT n FROM ks.total", "17")
}

func TestDefaults(t *testing.T) {
	f := newFixture(t, "hits")
	f.produce(f.kafka, "hits", 0, `{"ts": 1767261600, "url": "/A"}`, `{"ts": 1767261601, "url": "/A"}`)
	f.sql(`CREATE TABLE ks.queue (ts DateTime, url String) ` + f.engine("hits", "JSONEachRow") + `;
		CREATE TABLE ks.hits (page String, ts DateTime DEFAULT 86400, day Date MATERIALIZED toDate(ts) CODEC(ZSTD),
			seen DateTime DEFAULT now(), note Nullable(String) DEFAULT NULL, weight Int8 DEFAULT -1) ENGINE = MergeTree ORDER BY page;
		CREATE TABLE ks.pages (page String, n UInt64 DEFAULT 1) ENGINE = SummingMergeTree ORDER BY page;
		CREATE MATERIALIZED VIEW ks.load TO ks.hits AS SELECT lower(url) AS page, ts + INTERVAL 1 DAY AS ts FROM ks.queue;
		CREATE MATERIALIZED VIEW ks.counting TO ks.pages AS SELECT page FROM ks.hits;
		INSERT INTO ks.hits (page, day) VALUES ('/b', '2020-01-01');
		INSERT INTO ks.hits VALUES ('/c', '2021-01-01', '2021-01-01')`)
	f.await("SELECT page, ts, day, seen > '2026-01-01', weight FROM ks.hits ORDER BY page, ts",
		"/a,2026-01-02 10:00:00+00,2026-01-02,t,-1; /a,2026-01-02 10:00:01+00,2026-01-02,t,-1; "+
			"/b,1970-01-02 00:00:00+00,2020-01-01,t,-1; /c,2021-01-01 00:00:00+00,2021-01-01,t,-1")
	f.await("SELECT * FROM ks.pages ORDER BY page", "/a,2; /b,1; /c,1")
	f.refuses("INSERT INTO ks.hits (page) VALUES ('/d')", "Give day a value")
	f.refuses("CREATE TABLE ks.q AS ks.hits "+f.engine("hits", "CSV"), "takes no DEFAULT")
}
