"""One keyspace that every client reads and writes."""

import os
from collections.abc import Iterator

import psycopg
import pytest

SCHEMA = """
DROP KEYSPACE IF EXISTS shop;
CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
CREATE TABLE shop.orders (
    customer int, placed timestamp, id uuid, total decimal, paid boolean, tags list<text>, extra map<text, int>, note text,
    PRIMARY KEY (customer, placed)
) WITH comment = 'one row an order';
CREATE INDEX by_note ON shop.orders (note);
CREATE TABLE shop.line_items (k int PRIMARY KEY, name text, price double, day date, data blob);
CREATE VIEW shop.spending AS SELECT customer, sum(total) AS spent FROM shop.orders GROUP BY customer;
INSERT INTO shop.orders (customer, placed, id, total, paid, tags, extra, note)
SELECT i % 10, TIMESTAMPTZ '2024-01-01 00:00:00+00' + i * INTERVAL '1 hour', '550e8400-e29b-41d4-a716-446655440000', i * 1.25,
    i % 2 = 0, ['a', 'b c'], MAP {'n': i}, 'note ' || i
FROM generate_series(1, 1000) AS s(i);
"""


@pytest.fixture
def host() -> str:
    return os.environ["MANTO"]


@pytest.fixture
def url(host: str) -> str:
    return f"postgresql://analyst@{host}:5433/manto"


@pytest.fixture(autouse=True)
def shop(url: str) -> Iterator[psycopg.Connection]:
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(SCHEMA)
        yield connection
