import os
import time
from collections.abc import Iterator
from pathlib import Path

import psycopg
import pytest
from pyspark.sql import DataFrame, SparkSession

NODES = os.environ["MANTO"].split()
ROWS = 20_000


def ask(node: str, query: str) -> list[tuple]:
    with psycopg.connect(f"postgresql://analyst@{node}:5433/manto", autocommit=True) as connection:
        return connection.execute(query).fetchall()


def rows_served(statement: str) -> int:
    """Counts the rows that all nodes have returned for the statements that match a pattern."""
    query = f"SELECT coalesce(sum(rows), 0) FROM system_views.query_log WHERE language = 'cql' AND statement LIKE '{statement}'"
    return sum(ask(node, query)[0][0] for node in NODES)


def plan(frame: DataFrame) -> str:
    return frame._jdf.queryExecution().executedPlan().toString()


@pytest.fixture(scope="module")
def spark() -> Iterator[SparkSession]:
    while ask(NODES[0], "SELECT count(*) FROM system.peers_v2 WHERE len(tokens) > 0") != [(2,)]:
        time.sleep(0.2)
    settings = {
        "spark.jars": str(next(Path(os.environ["CONNECTOR"]).glob("spark-cassandra-connector-assembly*.jar"))),
        "spark.sql.catalog.manto": "com.datastax.spark.connector.datasource.CassandraCatalog",
        "spark.sql.extensions": "com.datastax.spark.connector.CassandraSparkExtensions",
        "spark.cassandra.connection.host": NODES[0],
        "spark.cassandra.input.consistency.level": "LOCAL_QUORUM",
        "spark.sql.shuffle.partitions": "2",
        "spark.ui.enabled": "false",
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        session.sql("CREATE DATABASE manto.city WITH DBPROPERTIES (class = 'SimpleStrategy', replication_factor = '2')")
        session.sql(
            "CREATE TABLE manto.city.trips (station INT, trip BIGINT, seconds DOUBLE, rider STRING, stops ARRAY<INT>) "
            "USING cassandra PARTITIONED BY (station) TBLPROPERTIES (clustering_key = 'trip.asc')"
        )
        session.sql(
            "INSERT INTO manto.city.trips SELECT int(id % 100) AS station, id AS trip, id / 2 AS seconds, "
            f"'rider ' || id % 7 AS rider, array(1, 2) AS stops FROM range({ROWS})"
        )
        yield session


def test_a_scan_reads_each_row_once(spark: SparkSession) -> None:
    query = "SELECT rider, count(*), sum(seconds), max(stops) FROM {}city.trips GROUP BY rider ORDER BY rider"
    assert spark.table("manto.city.trips").count() == ROWS
    assert [tuple(row) for row in spark.sql(query.format("manto.")).collect()] == ask(NODES[2], query.format(""))


def test_key_filters_are_pushed_down(spark: SparkSession) -> None:
    frame = spark.sql("SELECT trip, rider FROM manto.city.trips WHERE station = 5 AND trip < 300")
    assert '["station" = ?, 5]' in plan(frame) and '["trip" < ?, 300]' in plan(frame)
    assert [row.trip for row in frame.collect()] == [5, 105, 205]
    assert rows_served('%"station" = ?%"trip" < ?%') + rows_served('%"trip" < ?%"station" = ?%') == 3


def test_direct_join(spark: SparkSession) -> None:
    spark.conf.set("directJoinSetting", "on")
    frame = spark.sql(
        "SELECT seconds FROM (SELECT int(id) AS station FROM range(3)) AS wanted JOIN manto.city.trips USING (station)"
    )
    assert "Direct Join" in plan(frame)
    assert len(frame.collect()) == 3 * ROWS // 100


def test_results_are_written_back(spark: SparkSession) -> None:
    spark.sql(
        "CREATE TABLE manto.city.means USING cassandra PARTITIONED BY (station) AS "
        "SELECT station, avg(seconds) AS mean FROM manto.city.trips GROUP BY station"
    )
    assert ask(NODES[1], "SELECT count(*), min(mean) FROM city.means") == [(100, 4975.0)]
