import datetime
import decimal
from collections.abc import Iterator

import pyodbc
import pytest


@pytest.fixture(params=["", "UseDeclareFetch=1;Fetch=50"])
def cursor(request: pytest.FixtureRequest, host: str) -> Iterator[pyodbc.Cursor]:
    connection = pyodbc.connect(
        f"Driver={{PostgreSQL Unicode}};Server={host};Port=5433;Database=manto;Uid=analyst;{request.param}"
    )
    yield connection.cursor()
    connection.close()


def test_catalog(cursor: pyodbc.Cursor) -> None:
    assert [(row.table_name, row.table_type) for row in cursor.tables(schema="shop")] == [
        ("line_items", "TABLE"),
        ("orders", "TABLE"),
        ("spending", "VIEW"),
    ]
    assert [(row.column_name, row.type_name) for row in cursor.columns("line_items", schema="shop")] == [
        ("k", "int4"),
        ("name", "text"),
        ("price", "float8"),
        ("day", "date"),
        ("data", "bytea"),
    ]
    assert [row.column_name for row in cursor.primaryKeys("orders", schema="shop")] == ["customer", "placed"]
    assert {(row.index_name, row.column_name) for row in cursor.statistics("orders", schema="shop")} == {
        ("orders_pkey", "customer"),
        ("orders_pkey", "placed"),
        ("by_note", "note"),
    }
    assert cursor.foreignKeys(foreignTable="orders", foreignSchema="shop").fetchall() == []


def test_reading(cursor: pyodbc.Cursor) -> None:
    rows = cursor.execute("SELECT total, placed FROM shop.orders WHERE customer <> ? ORDER BY placed", 0).fetchall()
    assert len(rows) == 900
    assert tuple(rows[0]) == (decimal.Decimal("1.25"), datetime.datetime(2024, 1, 1, 1))


def test_writing_goes_on_after_an_error(cursor: pyodbc.Cursor) -> None:
    row = (1, "ünï", 0.5, datetime.date(2024, 2, 29), b"\x00\xff")
    cursor.execute("INSERT INTO shop.line_items (k, name, price, day, data) VALUES (?, ?, ?, ?, ?)", row)
    with pytest.raises(pyodbc.ProgrammingError, match="42P01"):
        cursor.execute("SELECT * FROM shop.nothing")
    cursor.commit()
    assert tuple(cursor.execute("SELECT k, name, price, day, data FROM shop.line_items WHERE k = ?", 1).fetchone()) == row
