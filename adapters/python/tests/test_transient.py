"""Which errors are transient. The conformance cases cover the wire."""

import errno
import socket
import sqlite3
import threading
import urllib.request
from types import SimpleNamespace

import psycopg
import pymysql
import pytest
import requests

from polybolt import Aggregator, BatchingBolt, Bolt, Fatal, Reject, Retry, State
from polybolt.testing import AggregatorHarness, BoltHarness, StateHarness, feed


class Busy(Exception):
    pass


def is_transient(call):
    class Calls(Bolt):
        def process(self, tup):
            call()

    result = feed(Calls(), [1])
    assert result.failed == [[1]]
    return result.transient == [[1]]


def raising(error):
    def call():
        raise error

    return call


def named(name, *arguments, base=Exception, **attributes):
    return type(name, (base,), attributes)(*arguments)


def rpc_error(status):
    return named("RpcError", code=lambda _: SimpleNamespace(name=status))


@pytest.fixture(params=["refuses", "hangs up"])
def port(request):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if request.param == "hangs up":
            server.listen()
            threading.Thread(target=lambda: server.accept()[0].close(), daemon=True).start()
        yield server.getsockname()[1]


def get(port):
    session = requests.Session()
    session.trust_env = False
    session.get(f"http://127.0.0.1:{port}")


def open_url(port):
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}")


@pytest.mark.parametrize(
    "client",
    [
        get,
        open_url,
        lambda port: psycopg.connect(host="127.0.0.1", port=port),
        lambda port: pymysql.connect(host="127.0.0.1", port=port, user="test"),
    ],
    ids=["requests", "urllib", "psycopg", "pymysql"],
)
def test_a_real_client_whose_server_is_away(client, port):
    assert is_transient(lambda: client(port))


@pytest.mark.parametrize(
    "error",
    [
        TimeoutError(),
        socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution"),
        OSError(errno.EHOSTUNREACH, "No route to host"),
        requests.ReadTimeout(),
        psycopg.errors.AdminShutdown(),
        psycopg.OperationalError("the connection is closed"),
        pymysql.OperationalError(2006, "MySQL server has gone away"),
        pymysql.InterfaceError(0, ""),
        named("OperationalError", "08S01", "Communication link failure"),
        named("AutoReconnect", base=type("ConnectionFailure", (Exception,), {})),
        rpc_error("UNAVAILABLE"),
        ExceptionGroup("two", [ValueError(), ExceptionGroup("one", [ConnectionResetError()])]),
    ],
    ids=repr,
)
def test_an_outage_is_transient(error):
    assert is_transient(raising(error))


@pytest.mark.parametrize(
    "error",
    [
        ValueError("connection refused"),
        FileNotFoundError(errno.ENOENT, "No such file"),
        requests.HTTPError("503 Server Error"),
        sqlite3.OperationalError("no such table: connection"),
        psycopg.errors.DiskFull(),
        psycopg.errors.ProtocolViolation(),
        psycopg.errors.InvalidTextRepresentation('invalid integer: "connection lost"'),
        pymysql.OperationalError(1054, "Unknown column 'connection lost'"),
        rpc_error("INVALID_ARGUMENT"),
        named("Odd", sqlstate=property(lambda _: 1 / 0)),
    ],
    ids=repr,
)
def test_a_fault_of_the_record_or_the_program_is_not(error):
    assert not is_transient(raising(error))


def test_a_cause_counts_unless_it_is_disowned_and_a_cycle_ends():
    def wrap(disown):
        try:
            raise ConnectionResetError
        except OSError:
            if disown:
                raise KeyError from None
            raise KeyError  # noqa: B904

    assert is_transient(lambda: wrap(disown=False))
    assert not is_transient(lambda: wrap(disown=True))
    first, second = KeyError(), KeyError()
    first.__cause__, second.__cause__ = second, first
    assert not is_transient(raising(first))


def test_a_verdict_wins_over_retry_on_raised_or_by_hand():
    errors = [Reject("bad"), ExceptionGroup("two", [Busy(), Reject("bad")]), Retry(2), Busy()]

    class Raises(Bolt):
        retry_on = Exception

        def process(self, tup):
            raise errors[tup.values[0]]

    class ByHand(Raises):
        async def process(self, tup):
            self.fail(tup, errors[tup.values[0]])

    for bolt in (Raises(), ByHand()):
        result = feed(bolt, [0], [1], [2], [3])
        assert (result.rejected, result.retried) == ([[0], [1]], [([2], 2)])
        assert result.transient == result.failed == [[3]]


def test_every_kind_of_bolt_has_retry_on():
    def busy(*_):
        raise RuntimeError from Busy()

    def kind(base, hook):
        return type("Subject", (base,), {"retry_on": [Busy], hook: busy})()

    assert feed(kind(BatchingBolt, "process_batch"), [1], [2]).transient == [[1], [2]]
    for run in (
        AggregatorHarness(kind(Aggregator, "init")).complete,
        StateHarness(kind(State, "initialize")).commit,
        StateHarness(kind(State, "update")).commit,
    ):
        with pytest.raises(RuntimeError):
            run()
        assert [batch.txid for batch in run.__self__.transient] == [1]


def test_retry_on_is_checked_at_the_start():
    with pytest.raises(Fatal, match=r"Wrong\.retry_on lists exception classes, not 503"):
        BoltHarness(type("Wrong", (Bolt,), {"retry_on": [Busy, 503]})())
