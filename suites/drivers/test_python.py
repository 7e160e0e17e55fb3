"""An application on the Python driver."""

import datetime
import decimal
import logging
import os
import uuid

import pytest
from cassandra import AlreadyExists, InvalidRequest
from cassandra.cluster import Cluster
from cassandra.concurrent import execute_concurrent_with_args
from cassandra.cqlengine import columns, connection, management, models
from cassandra.query import BatchStatement, SimpleStatement


@pytest.fixture(params=[4, 5])
def session(request, caplog):
    with Cluster([os.environ["MANTO_HOST"]], protocol_version=request.param) as cluster:
        opened = cluster.connect()
        opened.execute("DROP KEYSPACE IF EXISTS python")
        opened.execute("CREATE KEYSPACE python WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
        opened.set_keyspace("python")
        yield opened
    assert [r.getMessage() for r in caplog.get_records("call") if r.levelno >= logging.WARNING] == []


def test_orders(session):
    session.execute("CREATE TYPE address (city text, zip int)")
    create = """CREATE TABLE orders (customer uuid, placed timestamp, name text STATIC, total decimal, items map<text, int>,
                ship_to frozen<address>, PRIMARY KEY (customer, placed)) WITH CLUSTERING ORDER BY (placed DESC)"""
    session.execute(create)
    with pytest.raises(AlreadyExists):
        session.execute(create)
    table = session.cluster.metadata.keyspaces["python"].tables["orders"]
    assert [c.name for c in table.primary_key] == ["customer", "placed"]
    assert table.columns["name"].is_static

    customer, start = uuid.uuid4(), datetime.datetime(2024, 1, 1)
    insert = session.prepare("INSERT INTO orders (customer, placed, total, items, ship_to) VALUES (?, ?, ?, ?, ?)")
    orders = [(customer, start + datetime.timedelta(i), decimal.Decimal(i) / 4, {"tea": i}, ("Oslo", 150)) for i in range(250)]
    execute_concurrent_with_args(session, insert, orders[:240])
    batch = BatchStatement()
    for order in orders[240:]:
        batch.add(insert, order)
    session.execute(batch)

    paged = SimpleStatement("SELECT total, items, ship_to FROM orders WHERE customer = %s", fetch_size=7)
    rows = list(session.execute(paged, [customer]))
    assert [(r.total, r.items, tuple(r.ship_to)) for r in rows] == [o[2:] for o in reversed(orders)]

    claim = session.prepare("UPDATE orders SET name = ? WHERE customer = ? IF name = null")
    assert session.execute(claim, ["Ada", customer]).was_applied
    assert tuple(session.execute(claim, ["Bob", customer]).one()) == (False, "Ada")
    with pytest.raises(InvalidRequest, match="ALLOW FILTERING"):
        session.execute("SELECT * FROM orders WHERE total = 1")

    ranked = session.execute("SELECT name, avg(total) AS mean FROM orders GROUP BY name ORDER BY mean")
    assert [tuple(r) for r in ranked] == [("Ada", decimal.Decimal("31.125"))]


def test_a_prepared_star_follows_the_table(session):
    session.execute("CREATE TABLE t (k int PRIMARY KEY, z int)")
    session.execute("INSERT INTO t (k, z) VALUES (1, 2)")
    star = session.prepare("SELECT * FROM t WHERE k = ?")
    assert tuple(session.execute(star, [1]).one()) == (1, 2)
    session.execute("ALTER TABLE t ADD a text")
    assert session.execute(star, [1]).one()._asdict() == {"k": 1, "a": None, "z": 2}


def test_object_mapper(session, monkeypatch):
    class Person(models.Model):
        __keyspace__ = "python"
        id = columns.Integer(primary_key=True)
        email = columns.Text(index=True)
        tags = columns.Set(columns.Text)

    monkeypatch.setenv("CQLENG_ALLOW_SCHEMA_MANAGEMENT", "1")
    connection.register_connection("manto", session=session, default=True)
    management.sync_table(Person)
    Person.create(id=1, email="ada@example.org", tags={"a"})
    Person.objects(id=1).update(tags__add={"b"})
    assert Person.get(email="ada@example.org").tags == {"a", "b"}
    connection.unregister_connection("manto")
