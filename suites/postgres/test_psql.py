import subprocess
from pathlib import Path

import pytest


def psql(url: str, *commands: str) -> str:
    arguments = [argument for command in commands for argument in ("-c", command)]
    done = subprocess.run(["psql", "-XA", "-v", "ON_ERROR_STOP=1", url, *arguments], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize(
    ("command", "line"),
    [
        (r"\l", "manto|analyst|UTF8|C|C|"),
        (r"\dn", "shop|analyst"),
        (r"\dt", "shop|orders|table|analyst"),
        (r"\dt+ shop.*", "one row an order"),
        (r"\d", "shop|spending|view|analyst"),
        (r"\di", "shop|by_note|index|analyst|orders"),
        (r"\dv", "shop|spending|view|analyst"),
        (r"\d orders", "placed|timestamp with time zone||not null|"),
        (r"\d shop.orders", '"orders_pkey" PRIMARY KEY, btree (customer, placed)'),
        (r"\d+ shop.orders", "tags|text[]||||extended|"),
        (r"\d+ spending", "SELECT customer, sum(total) AS spent"),
        (r"\d by_note", 'btree, for table "shop.orders"'),
        (r"\du", "analyst"),
        (r"\df", "(0 rows)"),
        (r"\dx", "(0 rows)"),
        (r"SELECT count(*), max(total) FROM orders", "1000|1250.00"),
    ],
)
def test_describing(url: str, command: str, line: str) -> None:
    assert line in psql(url, command)


def test_copy(url: str, tmp_path: Path) -> None:
    file = tmp_path / "orders.csv"
    everything = "SELECT * FROM orders ORDER BY placed"
    before = psql(url, everything)
    output = psql(url, rf"\copy orders TO '{file}' CSV HEADER", "TRUNCATE shop.orders", rf"\copy orders FROM '{file}' CSV HEADER")
    assert output == "COPY 1000\nTRUNCATE TABLE\nCOPY 1000\n"
    assert psql(url, everything) == before


def test_fetch_count(url: str) -> None:
    assert psql(url, r"\set FETCH_COUNT 100", "SELECT note FROM orders").count("note ") == 1000
