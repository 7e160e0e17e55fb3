CREATE DATABASE web;
CREATE TABLE web.queue (seen DateTime, user UInt64, page LowCardinality(String), ms Nullable(UInt16), ratio Float64, tags Array(String))
  $KAFKA;
CREATE TABLE web.hits (seen DateTime, day Date, user UInt64, page LowCardinality(String), ms Nullable(UInt16), ratio Float64)
  ENGINE = MergeTree PARTITION BY toYYYYMM(day) ORDER BY (page, seen);
CREATE TABLE web.latest (user UInt64, seen DateTime, page String) ENGINE = ReplacingMergeTree(seen) ORDER BY user;
CREATE TABLE web.hourly (hour DateTime, page String, hits UInt64, tags UInt64) ENGINE = SummingMergeTree ORDER BY (hour, page);
CREATE TABLE web.by_user (user UInt64, hits UInt32) ENGINE = SummingMergeTree ORDER BY user;
CREATE MATERIALIZED VIEW web.to_hits TO web.hits AS
  SELECT seen, toDate(seen) AS day, user, page, ms, ratio FROM web.queue WHERE page != '/health';
CREATE MATERIALIZED VIEW web.to_latest TO web.latest AS SELECT user, seen, page FROM web.queue;
CREATE MATERIALIZED VIEW web.to_hourly TO web.hourly AS
  SELECT toStartOfHour(seen) AS hour, page, count() AS hits, sum(length(tags)) AS tags FROM web.queue GROUP BY hour, page;
CREATE MATERIALIZED VIEW web.to_by_user TO web.by_user AS SELECT user, 1 AS hits FROM web.hits;
