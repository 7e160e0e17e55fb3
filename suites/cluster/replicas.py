"""Compares the replicas that the Python driver computes for keys with those that hold them.

Usage: replicas.py HOST KEYSPACE...   Each keyspace has a table t whose key is one text column.
"""

import json
import sys
from http.client import HTTPConnection
from urllib.parse import urlencode

from cassandra.cluster import Cluster

KEYS = 10_000
HTTP_PORT = 8042


def true_replicas(node: HTTPConnection, keyspace: str, key: str) -> set[str]:
    node.request("GET", "/api/cluster/endpoints?" + urlencode({"keyspace": keyspace, "table": "t", "key": key}))
    return set(json.load(node.getresponse())["replicas"])


def main(host: str, keyspaces: list[str]) -> None:
    node = HTTPConnection(host, HTTP_PORT)
    with Cluster([host]) as cluster:
        cluster.connect()
        for keyspace in keyspaces:
            placements = set()
            for number in range(KEYS):
                key = f"key {number} é"
                computed = {replica.address for replica in cluster.metadata.get_replicas(keyspace, key.encode())}
                actual = true_replicas(node, keyspace, key)
                if computed != actual:
                    sys.exit(f"{keyspace}: the driver puts {key!r} on {computed}, but it is on {actual}")
                placements.add(frozenset(actual))
            print(f"{keyspace}: {KEYS} keys agree, over {len(placements)} sets of replicas")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
