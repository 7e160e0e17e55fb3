import datetime
import decimal
import threading
import uuid

import psycopg
import pytest
from psycopg.types import TypeInfo
from psycopg.types.json import Json

PLACED = datetime.datetime(2030, 1, 2, 3, 4, 5, 6000, tzinfo=datetime.UTC)


@pytest.mark.parametrize("binary", [False, True])
def test_values(url: str, binary: bool) -> None:
    row = (77, PLACED, uuid.uuid4(), decimal.Decimal("1.50"), True, ["x", "y, z"], {"n": 1}, "it's")
    columns = "customer, placed, id, total, paid, tags, extra, note"
    with psycopg.connect(url) as connection, connection.cursor(binary=binary) as cursor:
        cursor.execute(
            f"INSERT INTO orders ({columns}) VALUES (%s, %s, %s, %s, %s, %s, %s, %s)", (*row[:6], Json(row[6]), row[7])
        )
        assert cursor.rowcount == 1
        # After five runs psycopg prepares a statement by name.
        for _ in range(7):
            assert cursor.execute(f"SELECT {columns} FROM orders WHERE customer = %s", [77]).fetchall() == [row]
            assert cursor.execute(f"SELECT {columns} FROM orders WHERE placed >= %s", [PLACED]).fetchall() == [row]


def test_lists_as_parameters(shop: psycopg.Connection) -> None:
    query = "SELECT count(*) FROM orders WHERE customer = ANY(%s) AND note = ANY(%s)"
    assert shop.execute(query, [[1, 2], ["note 1", "note 2", "note 3"]]).fetchone() == (2,)


def test_pipelined_writes_and_copy(shop: psycopg.Connection) -> None:
    with shop.cursor() as cursor:
        cursor.executemany("INSERT INTO line_items (k, name) VALUES (%s, %s)", [(k, f"item {k}") for k in range(100)])
        with cursor.copy("COPY line_items (k, day, data) FROM STDIN") as copy:
            copy.write_row((100, PLACED.date(), b"\x00\\"))
        with cursor.copy("COPY (SELECT count(*), max(day), max(data) FROM line_items) TO STDOUT (FORMAT BINARY)") as copy:
            copy.set_types(["int8", "date", "bytea"])
            assert list(copy.rows()) == [(101, PLACED.date(), b"\x00\\")]


def test_server_side_cursor(url: str) -> None:
    with psycopg.connect(url) as connection, connection.cursor("big") as cursor:
        cursor.execute("SELECT i FROM range(%s) AS r(i)", [10**12])
        cursor.scroll(5)
        assert cursor.fetchmany(2) == [(5,), (6,)]


def test_rollback_is_honest(url: str) -> None:
    with psycopg.connect(url) as connection:
        with pytest.raises(psycopg.errors.UndefinedTable):
            connection.execute("SELECT * FROM nothing")
        connection.rollback()
        connection.execute("DELETE FROM orders WHERE customer = %s", [1])
        with pytest.raises(psycopg.errors.FeatureNotSupported, match="cannot undo"):
            connection.rollback()
        assert connection.execute("SELECT count(*) FROM orders").fetchone() == (900,)


def test_cancel(shop: psycopg.Connection) -> None:
    done = threading.Event()

    def cancel() -> None:
        while not done.wait(0.1):
            shop.cancel_safe()

    threading.Thread(target=cancel).start()
    with pytest.raises(psycopg.errors.QueryCanceled):
        try:
            shop.execute("SELECT count(*) FROM range(1000000000000) AS r(i) WHERE i % 7 = 9")
        finally:
            done.set()


def test_type_lookup(shop: psycopg.Connection) -> None:
    found = TypeInfo.fetch(shop, "uuid")
    assert found and (found.oid, found.array_oid) == (2950, 2951)
    assert TypeInfo.fetch(shop, "hstore") is None
