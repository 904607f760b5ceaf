import pytest

from tests.answers.topologies import EXACTLY_ONCE
from tests.host.conftest import given, start_endless
from tests.support.databases import sqlite_database

__all__ = ["given", "start_endless"]


@pytest.fixture(params=[{}, EXACTLY_ONCE], ids=["at least once", "exactly once"])
def guarantee(request):
    """The top-level keys of each guarantee in turn."""
    return request.param


@pytest.fixture
def database(tmp_path):
    """The table `t` has the key `k`, and `log` has no key."""
    database = sqlite_database(tmp_path / "data.db")
    database.run(
        "CREATE TABLE t (k TEXT PRIMARY KEY, n INTEGER)",
        "CREATE TABLE log (k TEXT, n INTEGER)",
    )
    return database
