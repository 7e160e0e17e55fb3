import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import psycopg
import pytest
from cassandra.cluster import Cluster, Session
from cassandra.concurrent import execute_concurrent_with_args

CASSANDRA, MANTO = os.environ["CASSANDRA"], os.environ["MANTO"]
KEYSPACE = os.environ.get("KEYSPACE", "library")
ROWS = 20_000
EVERY_TYPE = {
    "ascii": "'a'",
    "bigint": "-9223372036854775808",
    "blob": "0x00ff",
    "boolean": "true",
    "date": "'1900-01-01'",
    "decimal": "1.50",
    "double": "1e-300",
    "duration": "1mo2d3ns",
    "float": "1.1",
    "inet": "'::1'",
    "smallint": "-1",
    "time": "'01:02:03.000000004'",
    "timestamp": "'2020-01-02 03:04:05.678Z'",
    "timeuuid": "50554d6e-29bb-11e5-b345-feff819cdc9f",
    "tinyint": "1",
    "uuid": "550e8400-e29b-41d4-a716-446655440000",
    "varint": "123456789012345678901234567890",
    "set<text>": "{'b', 'a'}",
    "frozen<map<int, list<text>>>": "{1: ['x']}",
    "tuple<int, tuple<text, int>>": "(1, ('one', null))",
    "vector<float, 2>": "[0.5, 2]",
}


@pytest.fixture(scope="module")
def cassandra() -> Iterator[Session]:
    with Cluster([CASSANDRA]) as cluster:
        session = cluster.connect()
        session.default_timeout = 60
        session.execute(f"CREATE KEYSPACE {KEYSPACE} WITH replication = {{'class': 'SimpleStrategy', 'replication_factor': 1}}")
        session.set_keyspace(KEYSPACE)
        session.execute("CREATE TABLE words (book int, position int, word text, seen list<int>, PRIMARY KEY (book, position))")
        session.execute(
            "CREATE MATERIALIZED VIEW by_word AS SELECT book, position, word FROM words "
            "WHERE word IS NOT NULL AND book IS NOT NULL AND position IS NOT NULL PRIMARY KEY (word, book, position)"
        )
        session.execute("CREATE INDEX by_position ON words (position) USING 'sai'")
        session.execute("CREATE TABLE counts (word text PRIMARY KEY, n bigint)")
        columns = ", ".join(f"c{i} {kind}" for i, kind in enumerate(EVERY_TYPE))
        session.execute(f"CREATE TABLE kinds (k int PRIMARY KEY, {columns})")
        names = ", ".join(f"c{i}" for i in range(len(EVERY_TYPE)))
        session.execute(f"INSERT INTO kinds (k, {names}) VALUES (1, {', '.join(EVERY_TYPE.values())})")
        insert = session.prepare(
            "INSERT INTO words (book, position, word, seen) VALUES (?, ?, ?, ?) USING TIMESTAMP ? AND TTL 100000"
        )
        execute_concurrent_with_args(session, insert, [(i // 10, i % 10, f"w{i % 100}", [i], 1000 + i) for i in range(ROWS)])
        yield session
        session.execute(f"DROP KEYSPACE {KEYSPACE}")


@pytest.fixture
def sql() -> Iterator[psycopg.Connection]:
    with psycopg.connect(f"postgresql://analyst@{MANTO}:5433/manto", autocommit=True) as connection:
        yield connection


def attach(sql: psycopg.Connection, table: str) -> None:
    options = f"hosts '{CASSANDRA}', keyspace '{KEYSPACE}', table '{table}'"
    sql.execute(f"CREATE TEMPORARY VIEW far_{table} USING cassandra OPTIONS ({options})")


def test_source(cassandra: Session, sql: psycopg.Connection) -> None:
    attach(sql, "words")
    attach(sql, "counts")
    assert sql.execute("SELECT count(*), sum(seen[1]) FROM far_words").fetchone() == (ROWS, sum(range(ROWS)))
    assert sql.execute("INSERT INTO far_counts SELECT word, count(*) FROM far_words GROUP BY word").rowcount == 100
    assert cassandra.execute("SELECT n FROM counts WHERE word = 'w7'").one().n == ROWS // 100


@pytest.mark.parametrize(("condition", "rows"), [("book IN (3, 4) AND position >= 8", 4), ("position = 1", ROWS // 10)])
def test_pushdown(cassandra: Session, sql: psycopg.Connection, condition: str, rows: int) -> None:
    attach(sql, "words")
    assert len(sql.execute(f"SELECT word FROM far_words WHERE {condition}").fetchall()) == rows
    plan = "\n".join(line for (line,) in sql.execute(f"EXPLAIN ANALYZE SELECT word FROM far_words WHERE {condition}"))
    assert f"rows read: {rows}\n" in plan + "\n"


def test_interrupted_migration(cassandra: Session, sql: psycopg.Connection, tmp_path: Path) -> None:
    state = tmp_path / "state.json"
    command = ["manto", "migrate", "--from", CASSANDRA, "--keyspace", KEYSPACE, "--host", MANTO, "--state", str(state)]
    with subprocess.Popen([*command, "--table", "words"]) as first:
        while first.poll() is None and not state.exists():
            time.sleep(0.01)
        first.kill()
    assert 0 < len(json.loads(state.read_text())["done"]["words"]) < 256

    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert "ranges were done before" in output
    assert "left out" not in output
    assert not state.exists()

    with Cluster([MANTO]) as cluster:
        manto = cluster.connect(KEYSPACE)
        for query in [
            "SELECT JSON book, position, word, seen, WRITETIME(word) FROM words",
            "SELECT JSON * FROM kinds",
            "SELECT * FROM by_word",
        ]:
            assert list(manto.execute(query)) == list(cassandra.execute(query))
        assert 99_000 < manto.execute("SELECT TTL(word) FROM words WHERE book = 1 AND position = 1").one()[0] <= 100_000
    attach(sql, "kinds")
    assert sql.execute("SELECT * FROM far_kinds").fetchall() == sql.execute(f"SELECT * FROM {KEYSPACE}.kinds").fetchall()
