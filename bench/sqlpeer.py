"""Runs a SQL peer for the benchmark: one statement on each line of input, its rows and time as JSON on each line out.

"LATER statement" is kept until "START", from which another connection runs one each second. "AWAIT" returns after the last.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

Rows = list[list[object]]


def spark(cassandra_host: str) -> Callable[[str], Rows]:
    from pyspark.sql import SparkSession

    settings = {
        "spark.jars": os.environ["SPARK_CONNECTOR"],
        "spark.sql.catalog.cassandra": "com.datastax.spark.connector.datasource.CassandraCatalog",
        "spark.cassandra.connection.host": cassandra_host,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.sql.shuffle.partitions": "2",
        "spark.ui.enabled": "false",
    }
    session = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    return lambda statement: [list(row) for row in session.sql(statement).collect()]


def clickhouse(directory: str) -> Callable[[str], Rows]:
    from chdb.session import Session

    session = Session(directory)
    return lambda statement: [json.loads(line) for line in session.query(statement, "JSONCompactEachRow").bytes().splitlines()]


def duckdb(path: str) -> Callable[[str], Rows]:
    from duckdb import connect

    connection = connect(path)
    return lambda statement: [list(row) for row in connection.execute(statement).fetchall()]


class Peer:
    def __init__(self, connect: Callable[[], Callable[[str], Rows]]) -> None:
        self.connect, self.connection = connect, connect()
        self.later: list[str] = []
        self.background: Future[None] = Future()

    def run(self, statement: str) -> Rows:
        if statement.startswith("LATER "):
            self.later.append(statement.removeprefix("LATER "))
        elif statement == "START\n":
            self.background, self.later = ThreadPoolExecutor().submit(self.pace, self.later), []
        elif statement == "AWAIT\n":
            self.background.result()
        else:
            return self.connection(statement)
        return []

    def pace(self, statements: list[str]) -> None:
        connection, began = self.connect(), time.monotonic()
        for second, statement in enumerate(statements):
            time.sleep(max(began + second - time.monotonic(), 0))
            connection(statement)


def main() -> None:
    run = Peer(lambda: {"spark": spark, "clickhouse": clickhouse, "duckdb": duckdb}[sys.argv[1]](sys.argv[2])).run
    with os.fdopen(3, "w") as answers:  # the peers print to standard output
        for statement in sys.stdin:
            began = time.perf_counter()
            rows = run(statement)
            seconds = time.perf_counter() - began
            print(json.dumps({"rows": [[str(v) for v in row] for row in rows], "seconds": seconds}), file=answers, flush=True)


if __name__ == "__main__":
    main()
