import json

import pytest

from tests.sql.topologies import table_topology
from tests.support import json_lines
from tests.support.databases import sqlite_database

MYSQL = pytest.param("mysql", marks=pytest.mark.again_on_mysql)


@pytest.fixture(params=["sqlite", "postgres", "mariadb", MYSQL])
def database(request, tmp_path):
    """An empty database, of each product in turn."""
    if request.param == "sqlite":
        return sqlite_database(tmp_path / "data.db")
    return request.getfixturevalue(request.param).new_database()


@pytest.fixture(params=["postgres", "mariadb", MYSQL])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def write(run_host, tmp_path):
    """write(database, records, **keys of the sink) returns the error of each rejected line."""

    def run(database, records, *, top=None, **sql):
        fields = list(dict.fromkeys(field for record in records for field in record or ()))
        lines = "".join(json.dumps(record) + "\n" for record in records)
        (tmp_path / "in.jsonl").write_text(lines)
        (tmp_path / "dead.jsonl").unlink(missing_ok=True)
        host = run_host(table_topology(database.url, fields, **sql) | (top or {}))
        dead = {dead["offset"]: dead["error"] for dead in json_lines(tmp_path / "dead.jsonl")}
        assert host.summary["sinks"]["out"]["written"] == len(records) - len(dead)
        return dead

    return run
