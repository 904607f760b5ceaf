"""A contender whose output is wrong gets no figure."""

import struct
import sys

import msgpack
import pytest

from benches.checks import RunFailed, check_arrivals, check_commits, check_key_order, check_summary
from benches.contenders.adapter import AdapterAlone, check_reports
from benches.contenders.running import Processes
from benches.marks import Marks
from benches.measure import finish_backlog
from benches.records import CYCLE, EVENTS, SENTENCES, TEXT_100, expected

PRELUDE = """
import json
from benches.programs.logic import Tally
from benches.records import EVENTS, SENTENCES, TEXT_100
tally = Tally()
records, events = TEXT_100.cycle * 2, [json.loads(event) for event in EVENTS.cycle * 2]
words = " ".join(SENTENCES.cycle * 2).split()
"""
RECORDS = {"relay": TEXT_100, "filter": EVENTS, "count": SENTENCES}
KEEP = "[tally.purchase(e['user']['id'], e['amount']) for e in events if e['type'] == {!r}]"


def run_contender(folder, logic, *programs):
    """Runs each program in a process of its own over two cycles, under the benchmark's watch."""
    with Processes(folder) as running:
        for program in programs:
            running.start([sys.executable, "-c", PRELUDE + program]).wait(60)
        marks = Marks(folder)
        finish_backlog(running, marks, expected(logic, RECORDS[logic].cycle, 2), 2 * CYCLE)
        return marks.totals.items


@pytest.mark.parametrize(
    ("logic", "programs", "items"),
    [
        ("relay", ["[*map(tally.relay, reversed(records))]"], 2048),
        ("filter", [KEEP.format("purchase")], 206),
        ("count", [f"[tally.word(w) for w in words if len(w) % 2 == {n}]" for n in (0, 1)], 16384),
    ],
)
def test_right_output_passes_in_any_order_and_from_several_processes(
    tmp_path, logic, programs, items
):
    assert run_contender(tmp_path, logic, *programs) == items


@pytest.mark.parametrize(
    ("logic", "programs", "complaint"),
    [
        ("relay", ["[*map(tally.relay, records[1:])]"], "counted 2,047, not 2,048"),
        ("relay", ["[*map(tally.relay, records + records[:1])]"], "counted 2,049, not 2,048"),
        ("relay", ["[*map(tally.relay, [records[0][1:], *records[1:]])]"], "checksum"),
        ("relay", ["raise SystemExit('no broker')"], "(?s)exited.*no broker"),
        ("filter", [KEEP.format("view-0")], "checksum"),
        ("count", [f"[*map(tally.word, words[{n}::2])]" for n in (0, 1)], "checksum"),
    ],
    ids=["lost", "repeated", "cut short", "crashed", "wrong filter", "shuffled words"],
)
def test_wrong_output_fails(tmp_path, logic, programs, complaint):
    with pytest.raises(RunFailed, match=complaint):
        run_contender(tmp_path, logic, *programs)


def summary(spout=None, bolt=None):
    records = {"read": 10, "acked": 10, "failed": 0, "dead": 0, "skipped": 0, **(spout or {})}
    relay = {"executed": 10, "acked": 10, "emitted": 10, "restarts": 0, **(bolt or {})}
    return {"spouts": {"records": records}, "bolts": {"Relay": relay}}


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        (summary(spout={"read": 9}), "records read"),
        (summary(spout={"acked": 9}), "records acked"),
        (summary(spout={"failed": 1}), "records failed"),
        (summary(bolt={"acked": 0}), "Relay acked"),
        (summary(bolt={"emitted": 0}), "Relay emitted"),
        (summary(bolt={"restarts": 1}), "restarts"),
    ],
)
def test_a_host_whose_books_do_not_balance_fails(wrong, complaint):
    check_summary(summary(), 10, {"Relay": 10})
    with pytest.raises(RunFailed, match=complaint):
        check_summary(wrong, 10, {"Relay": 10})


@pytest.mark.parametrize("arrived", [[1, 2], [1, 2, 2], [1, 2, 3, 3]])
def test_a_paced_record_must_arrive_exactly_once(arrived):
    check_arrivals([3, 1, 2], [1, 2, 3])
    with pytest.raises(RunFailed):
        check_arrivals(arrived, [1, 2, 3])


def test_a_commit_past_an_unhandled_record_fails():
    handled = {(0, 5), (0, 6), (0, 8)}
    check_commits({0: 7, 1: 5}, 5, handled)
    with pytest.raises(RunFailed, match="offset 7 of partition 0"):
        check_commits({0: 9, 1: 5}, 5, handled)


@pytest.mark.parametrize(
    ("report", "complaint"),
    [
        ({"emits": [{"tuples": [["a"]], "anchors": [0]}]}, "acked"),
        ({"emits": [{"tuples": [["a"]]}], "acks": [[0, 1]]}, "anchored"),
        ({"fails": [{"ids": [[0, 1]], "error": "boom"}]}, "boom"),
    ],
)
def test_an_adapter_that_skips_work_fails(report, complaint):
    body = msgpack.packb(report)
    with pytest.raises(RunFailed, match=complaint):
        check_reports(struct.pack(">I", len(body)) + body, 1)


def test_the_python_adapter_passes_on_ready_made_frames(tmp_path):
    marks = Marks(tmp_path)
    with AdapterAlone("python", TEXT_100.cycle, 3, tmp_path) as adapter:
        finish_backlog(adapter, marks, expected("relay", TEXT_100.cycle, 3), 3 * CYCLE)
    assert marks.totals.items == 3072


def test_keys_may_pass_one_another_and_a_record_may_not_pass_its_own_key():
    check_key_order([("b", 1), ("a", 0), ("a", 2)])
    with pytest.raises(RunFailed, match="record 0 of the key 'a' came after 2"):
        check_key_order([("a", 2), ("b", 1), ("a", 0)])
