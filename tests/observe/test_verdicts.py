"""`status` names the cause that was planted, with innocent bolts on both sides of it."""

import contextlib
import os
import re
import threading

import pytest

from tests.host.topologies import chain
from tests.observe.watching import LISTEN, await_report, command, keyed_lines, planted, status


def around(suspect, spout=None):
    return chain(spout, before=planted(), suspect=suspect, after=planted())


def settle(host, condition=lambda report: True):
    def is_settled(report):
        running = report["host"]["phase"] == "running"
        return running and report["window_seconds"] > 2.5 and condition(report)

    await_report(host, is_settled, "some seconds of steady running")


def assert_verdict(host, kind, component, setting, words):
    text, report = command(host, "status", "test"), status(host)
    verdict = report["verdict"]
    assert (verdict["kind"], verdict["component"]) == (kind, component), text
    assert verdict["setting"] == setting
    assert re.search(f"Verdict: {component} .*{words}.*\n.*`{setting}`", text), text
    return report


def test_a_cpu_bound_bolt(start_host, given):
    given(keyed_lines(50_000))
    host = start_host(around(planted(spin=0.02)), *LISTEN)
    settle(host)

    report = assert_verdict(host, "cpu", "suspect", "parallelism", "CPU-bound")

    suspect, after = report["bolts"]["suspect"], report["bolts"]["after"]
    assert suspect["cpu"] > 3 * after["cpu"]
    assert suspect["memory_bytes"] > 1 << 20
    assert suspect["tasks"][0]["pid"] in [child.pid for child in host.children("planted.py")]


def test_a_waiting_bolt(start_host, given):
    given(keyed_lines(50_000))
    by_key = {"parallelism": 2, "inputs": [{"from": "before", "grouping": {"fields": ["key"]}}]}
    host = start_host(around(planted(by_key, sleep=0.1)), *LISTEN)
    settle(host)

    bolts = assert_verdict(host, "waiting", "suspect", "concurrency", "waiting")["bolts"]

    assert bolts["suspect"]["busy"] > 0.5 > bolts["after"]["busy"]
    assert bolts["suspect"]["queue_ms"] > bolts["after"]["queue_ms"]


def test_a_hot_key(start_host, given):
    given([f"{'hot' if n % 5 else n}:{n}" for n in range(50_000)])
    by_key = {"parallelism": 3, "inputs": [{"from": "before", "grouping": {"fields": ["key"]}}]}
    host = start_host(around(planted(by_key, sleep=0.04)), *LISTEN)
    settle(host)

    report = assert_verdict(host, "hot_key", "suspect", "grouping", "one hot key")

    busiest = max(report["bolts"]["suspect"]["tasks"], key=lambda task: task["rate"])
    assert f"task {busiest['task']}" in report["verdict"]["text"]


@pytest.fixture
def slow_pipe(tmp_path):
    """A wrapper that gives the host a standard output which takes 10 KB a second."""
    os.mkfifo(tmp_path / "pipe")
    pipe, done = os.open(tmp_path / "pipe", os.O_RDWR | os.O_NONBLOCK), threading.Event()

    def sip():
        while not done.wait(0.1):
            with contextlib.suppress(BlockingIOError):
                os.read(pipe, 1024)

    (reader := threading.Thread(target=sip)).start()
    yield ["sh", "-c", 'exec "$@" >pipe', "-"]
    done.set()
    reader.join()
    os.close(pipe)


def test_a_slow_sink(slow_pipe, start_host, given):
    given(keyed_lines(200_000))
    topology = around(planted(), {"max_pending": 300})
    topology["sinks"]["out"]["file"]["path"] = "-"
    host = start_host(topology, *LISTEN, wrapper=slow_pipe)
    settle(host, lambda report: report["spouts"]["in"]["acked"] > 4000)

    assert_verdict(host, "sink", "out", "max_pending", "slow sink")


def test_a_record_that_is_never_acked(start_host, kafka):
    topic = kafka.new_topic()
    kafka.produce(topic, keyed_lines(100))
    topology = around(planted({"parallelism": 2}, forget="17:17"))
    topology["spouts"]["in"] = {"kafka": {"topics": [topic], "group": topic}}
    host = start_host(topology | {"kafka": {"brokers": kafka.address}}, *LISTEN)
    settle(host, lambda report: (report["spouts"]["in"]["oldest"] or {}).get("age_seconds", 0) > 4)

    record = f"{topic} partition 0 offset 17"
    report = assert_verdict(host, "unacked", "suspect", "hold_timeout", f"not acked {record}")

    spout = report["spouts"]["in"]
    [holder] = [task["task"] for task in report["bolts"]["suspect"]["tasks"] if task["held"]]
    assert (spout["oldest"]["offset"], spout["oldest"]["task"], spout["lag"]) == (17, holder, 83)
    assert spout["oldest"]["whereabouts"] == f"held by suspect task {holder}"
    oldest = (
        rf"Oldest unfinished record of in: {record}, [\d.]+ s old, held by suspect task {holder}"
    )
    assert re.search(oldest, command(host, "status", "test"))
