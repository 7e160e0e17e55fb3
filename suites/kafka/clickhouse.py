"""Runs a pipeline's DDL in ClickHouse over a file of messages, and prints the rows of each query, with a blank line after each.

The embedded ClickHouse runs no consumers, so a Null table stands where the Kafka table would be.
"""

import sys

from chdb.session import Session

directory, ddl, messages, *queries = sys.argv[1:]
session = Session(directory)
for statement in filter(str.strip, ddl.replace("$KAFKA", "ENGINE = Null").split(";")):
    session.query(statement)
session.query(f"INSERT INTO web.queue FROM INFILE '{messages}' FORMAT JSONEachRow")
for query in queries:
    print(session.query(query, "CSV").bytes().decode().replace('"', "").replace("\\N", ""))
