"""Fixtures for every test of the binary. Each of pytest's workers has servers of its own."""

import contextlib

import pytest

from tests.support import Broker, Host, Kafka
from tests.support.databases import MariaDb, Postgres

# Workers take whole files in this order, so that no long one is left to run alone at the end.
SLOW_FOLDERS = ("chaos", "batches", "secure", "e2e", "conformance")


def pytest_collection_modifyitems(items):
    ranks = {folder: rank for rank, folder in enumerate(SLOW_FOLDERS)}
    items.sort(key=lambda item: ranks.get(item.path.parent.name, len(ranks)))


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """One real broker for all of a worker's tests. A test that stops it must start it again."""
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running


@pytest.fixture
def kafka(broker):
    return Kafka(broker.address)


@pytest.fixture(scope="session")
def postgres():
    """One real PostgreSQL for all of a worker's tests. Each asks it for a `new_database()`."""
    with Postgres() as running:
        yield running


@pytest.fixture(scope="session")
def mariadb():
    with MariaDb() as running:
        yield running


@pytest.fixture
def start_host(tmp_path):
    """start_host(topology, *arguments, **options) starts a Host in tmp_path for this test."""
    with contextlib.ExitStack() as hosts:
        yield lambda *args, **options: hosts.enter_context(Host(tmp_path, *args, **options))


@pytest.fixture
def run_host(start_host):
    """Like start_host, but waits for the exit `code` and checks that no process is left."""

    def run(*args, code=0, timeout=60, **options):
        return start_host(*args, **options).finish(code, timeout)

    return run
