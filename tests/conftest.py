"""Fixtures for every test of the binary. pytest's workers share one broker."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.schedule import UnitScheduling, rank_of
from tests.support import Broker, Host, Kafka
from tests.support.apicurio import Apicurio
from tests.support.databases import MariaDb, MySql, Postgres

SHARED_BROKER = pytest.StashKey[dict[str, str]]()


def pytest_configure(config):
    # Linux shares the processors out by session, and each host has one. With one between them,
    # the workers and their servers would starve. They still end when the controller does.
    if hasattr(config, "workerinput"):
        os.setsid()


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: rank_of(item.nodeid))


def pytest_xdist_make_scheduler(config, log):
    return UnitScheduling(config, log) if config.getvalue("dist") == "loadfile" else None


def in_memory():
    """A folder in memory, if there is room. A thousand partitions are slow to sync and delete."""
    folder = "/dev/shm"
    return folder if os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > 4e9 else None


def shared_broker(config):
    """The addresses of a broker that runs from the first call until pytest ends."""
    if SHARED_BROKER not in config.stash:
        parts = contextlib.ExitStack()
        config.add_cleanup(parts.close)
        folder = parts.enter_context(tempfile.TemporaryDirectory(prefix="broker-", dir=in_memory()))
        running = parts.enter_context(Broker(Path(folder)))
        addresses = {"address": running.address, "sasl_address": running.sasl_address}
        config.stash[SHARED_BROKER] = addresses
    return config.stash[SHARED_BROKER]


def pytest_configure_node(node):
    node.workerinput["broker"] = shared_broker(node.config)


@pytest.fixture(scope="session")
def broker(pytestconfig):
    """The `address` and `sasl_address` of a real broker, which other tests use at the same time."""
    from_controller = getattr(pytestconfig, "workerinput", {}).get("broker")
    return SimpleNamespace(**(from_controller or shared_broker(pytestconfig)))


@pytest.fixture
def own_broker(tmp_path):
    """A broker for one test, which may stop it."""
    with Broker(tmp_path / "broker") as running:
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


@pytest.fixture(scope="session")
def apicurio(tmp_path_factory):
    """One real schema registry for all of a worker's tests. Each uses subjects of its own."""
    with Apicurio(tmp_path_factory.mktemp("apicurio")) as running:
        yield running


@pytest.fixture(scope="session")
def mysql():
    with MySql() as running:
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
