"""An operator's work in cqlsh."""

import os
import subprocess


def cqlsh(script):
    done = subprocess.run(["cqlsh", os.environ["MANTO_HOST"]], input=script, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def setup_function():
    cqlsh("""
        DROP KEYSPACE IF EXISTS ops;
        CREATE KEYSPACE ops WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': 1};
        CREATE TYPE ops.point (x int, y int);
        CREATE TABLE ops.log (host text, at timestamp, level text, tags set<text>, place frozen<point>, PRIMARY KEY (host, at))
            WITH CLUSTERING ORDER BY (at DESC) AND comment = 'it''s a log' AND default_time_to_live = 86400;
        CREATE INDEX ON ops.log (level) USING 'sai';
    """)


def test_describe_recreates_the_schema():
    described = cqlsh("DESCRIBE KEYSPACE ops;")
    assert "CLUSTERING ORDER BY (at DESC)" in described
    assert cqlsh(f"DROP KEYSPACE ops;\n{described}\nDESCRIBE KEYSPACE ops;") == described


def test_copy_round_trips(tmp_path):
    lines = [f"h{i % 7},2024-01-01 00:{i // 60:02}:{i % 60:02}.000+0000,info,{{'a'}},\"{{x: {i}, y: 0}}\"" for i in range(500)]
    (tmp_path / "in.csv").write_text("\n".join(lines) + "\n")
    columns = "ops.log (host, at, level, tags, place)"
    cqlsh(f"COPY {columns} FROM '{tmp_path}/in.csv';\nCOPY {columns} TO '{tmp_path}/out.csv';")
    assert sorted((tmp_path / "out.csv").read_text().splitlines()) == sorted(lines)


def test_tracing():
    out = cqlsh("TRACING ON;\nSELECT * FROM ops.log WHERE host = 'h';")
    assert "Tracing session:" in out
    assert "Request complete" in out
