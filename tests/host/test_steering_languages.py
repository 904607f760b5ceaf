"""Concurrent bolts of every adapter, restarted and scaled while their handlers run."""

import itertools
import json

import pytest

from tests.host.test_concurrency import SPANS
from tests.host.topologies import await_rows, chain, rows
from tests.observe.watching import start_command

KEYS = 7
AHEAD = 200


@pytest.mark.parametrize("language", SPANS)
def test_a_key_is_in_one_handler_at_a_time_and_in_order(start_endless, language):
    bolt = SPANS[language]() | {
        "inputs": [{"from": "in", "grouping": {"fields": ["key"]}}],
        "outputs": ["key", "n", "mark"],
        "concurrency": "auto",
    }
    spout = {"format": "json", "outputs": ["value.key", "value.n"]}
    host, sent = start_endless(chain(spout, step=bolt), []), 0

    def keep_busy():
        nonlocal sent
        goal = len(rows(host)) // 2 + AHEAD
        lines = (json.dumps({"key": n % KEYS, "n": n}) + "\n" for n in range(sent, goal))
        host.process.stdin.write("".join(lines).encode())
        host.process.stdin.flush()
        sent = goal

    keep_busy()
    await_rows(host, 1)
    host.wait_until(lambda: keep_busy() or "auto` goes to 2" in host.log, "a second handler")
    for verb, *count in ["restart"], ["scale", 2]:
        with start_command(host, verb, "test", "step", *count) as steering:
            host.wait_until(lambda: keep_busy() or steering.poll() is not None, verb)
            assert steering.returncode == 0, steering.stderr.read()
    keep_busy()
    host.process.stdin.close()

    marks = rows(host.finish())
    for key in range(KEYS):
        expected = itertools.product(range(key, sent, KEYS), ["enter", "leave"])
        assert [(row["n"], row["mark"]) for row in marks if row["key"] == key] == list(expected)
    running = itertools.accumulate(1 if row["mark"] == "enter" else -1 for row in marks)
    assert max(running) > 1
