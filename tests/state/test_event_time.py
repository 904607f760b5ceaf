"""The ways in which windows and joins are known to go wrong in other systems."""

import json
import shutil
from collections import Counter

import pytest

from tests.observe.watching import LISTEN, await_report, command, get, metrics
from tests.state.wiring import DAY, HOUR, MINUTE, SECOND, START, Wiring, by, process, record
from tests.support import Record, json_lines

TO_THE_END = ("--until-end", "--flush")
YEAR_2099 = 4_070_908_800_000
COUNT = {"clicks": "count"}


def click(user, after, partition=0):
    return record({"user": user, "ts": START + after}, partition)


def counting(folder, kafka, size="1m", partitions=1, topic=None, **event_time):
    """The bolt `counts` has each user's clicks by window."""
    job = Wiring(folder, kafka)
    job.spout("clicks", ["user", "ts"], partitions, event_time, topic)
    keys = {"window": {"size": size}, "aggregate": COUNT, "written": ("default", "late")}
    job.bolt("counts", by("clicks", "user"), **keys)
    return job


def counts(job):
    return sorted((user, start - START, clicks) for user, start, _, clicks in job.rows("counts"))


def await_state(host, bolt, condition, what):
    def holds(report):
        state = report["bolts"][bolt]["state"]
        return state["keys"] is not None and condition(state)

    return await_report(host, holds, what)["bolts"][bolt]["state"]


def await_watermark(host, after):
    def reached(state):
        return (state["watermark_ms"] or 0) >= START + after

    return await_state(host, "counts", reached, "the watermark")


def test_a_window_closes_though_its_key_and_its_partitions_are_quiet(kafka, start_host, tmp_path):
    job = counting(tmp_path, kafka, size="1s", partitions=2, idle="200ms")
    job.send("clicks", [click("ann", 100), click("ann", 700)])

    host = start_host(job.topology)

    assert host.wait_until(lambda: counts(job), "the window") == [("ann", 0, 2)]


def test_status_names_the_partition_that_holds_the_watermark(kafka, start_host, tmp_path):
    job = counting(tmp_path, kafka, partitions=2, idle="never")
    job.send("clicks", [click("ann", 0), click("bob", 5 * MINUTE), click("cy", SECOND, 1)])
    host = start_host(job.topology, *LISTEN)

    state = await_state(host, "counts", lambda it: it["open"] == 3, "three open windows")

    partition = f"{job.topics['clicks']} partition 1"
    assert state["held_by"] == {"spout": "clicks", "partition": partition}
    assert (state["watermark_ms"], state["keys"], counts(job)) == (START + SECOND, 3, [])
    shown = command(host, "status", job.topology["name"])
    assert all(part in shown for part in ("built in", "2025-03-28T00:00:01Z", partition)), shown
    assert "no process" in command(host, "scale", job.topology["name"], "counts", 2, code=2)
    job.send("clicks", [click("bob", 2 * MINUTE, 1)])
    host.wait_until(lambda: counts(job) == [("ann", 0, 1), ("cy", 0, 1)], "the quiet keys")


def test_a_replay_gives_the_answers_of_the_live_run(kafka, start_host, run_host, tmp_path):
    live = counting(tmp_path, kafka, partitions=2, idle="never", lag="10s")
    host = start_host(live.topology, *LISTEN)
    for minute in (1, 2, 3):
        seconds = [0, 30, -5, -50, 20]
        times = [minute * MINUTE + second * SECOND for second in seconds]
        live.send("clicks", [click("ann", time, part) for part in (0, 1) for time in times])
        await_watermark(host, minute * MINUTE + 20 * SECOND)
    host.stop()
    run_host(live.topology, *TO_THE_END)
    replay = counting(tmp_path, kafka, topic=live.topics["clicks"], idle="never", lag="10s")

    run_host(replay.topology, *TO_THE_END)

    assert counts(replay) == counts(live) == [("ann", n * MINUTE, 6) for n in (1, 2, 3)]
    assert sorted(replay.rows("counts", "late")) == sorted(live.rows("counts", "late"))
    assert len(live.rows("counts", "late")) == 12


def test_a_slowed_partition_is_not_taken_for_idle(kafka, run_host, tmp_path):
    job = counting(tmp_path, kafka, partitions=2, idle="50ms")
    job.topology["spouts"]["clicks"]["max_pending"] = 100
    slow = process("Relay", outputs=["user", "ts"], rate_limit="1000/s")
    job.bolt("slow", "clicks", written=(), **slow)
    job.topology["bolts"]["counts"]["inputs"] = [by("slow", "user")]
    job.send("clicks", [click("ann", n * SECOND, part) for part in (0, 1) for n in range(600)])

    run_host(job.topology, *TO_THE_END)

    assert counts(job) == [("ann", n * MINUTE, 120) for n in range(10)]


@pytest.mark.parametrize("wrong", [YEAR_2099 - START, 30 * DAY], ids=["2099", "a month on"])
def test_one_time_in_the_future_makes_nothing_late(kafka, run_host, tmp_path, wrong):
    job = counting(tmp_path, kafka, idle="never")
    job.send("clicks", [click("ann", 0), click("ann", SECOND), click("eve", wrong)])
    first = run_host(job.topology, "--until-end")
    assert counts(job) == []
    job.send("clicks", [click("ann", 2 * SECOND), click("ann", MINUTE)])

    second = run_host(job.topology, *TO_THE_END)

    assert counts(job) == [("ann", 0, 3), ("ann", MINUTE, 1), ("eve", wrong, 1)]
    assert sum(run.summary["spouts"]["clicks"]["skewed"] for run in (first, second)) == 1


def test_a_late_tuple_never_vanishes(kafka, start_host, tmp_path):
    job = counting(tmp_path, kafka, idle="never")
    job.topology["spouts"]["clicks"]["dead_letters"] = {"file": {"path": "dead.jsonl"}}
    keys = {"window": {"size": "1m"}, "aggregate": COUNT}
    job.bolt("lettered", by("clicks", "user"), **keys)
    job.bolt("dropping", by("clicks", "user"), late="drop", **keys)
    job.send("clicks", [click("ann", 0), click("ann", MINUTE + 19 * SECOND)])
    host = start_host(job.topology, *LISTEN)
    await_watermark(host, MINUTE)

    job.send("clicks", [click("bob", MINUTE - 1)])

    verdict = await_report(host, lambda it: it["verdict"]["kind"] == "late", "a verdict")["verdict"]
    assert (verdict["component"], verdict["setting"]) == ("counts", "event_time.lag")
    assert "`lag: 20s`" in verdict["advice"]
    assert [value for name, value in metrics(host).items() if "bolt_late" in name] == [1, 1, 1]
    assert get(host, "readyz")[0] == 200
    host.stop()
    assert job.rows("counts", "late") == [["bob", START + MINUTE - 1]]
    (letter,) = json_lines(tmp_path / "dead.jsonl")
    assert letter["component"] == "lettered"
    assert "late" in letter["error"]
    assert "dropping: late 1, dropped" in host.log


def test_a_stream_waits_for_a_table_that_loads_slowly(kafka, run_host, tmp_path):
    job = Wiring(tmp_path, kafka, batch_size=50)
    job.spout("orders", ["customer"], 2)
    job.spout("rows", ["customer", "tier"], 2, max_pending=50)
    slow = process("Relay", outputs=["customer", "tier"], rate_limit="1000/s")
    job.bolt("customers", "rows", written=(), **slow)
    inputs = by("orders", "customer"), by("customers", "customer")
    job.bolt("joined", *inputs, join={"table": "customers"})
    job.send("orders", [record({"customer": n}, n % 2) for n in range(200)])
    for tier in ("old", "new"):
        rows = [record({"customer": n, "tier": tier}, n % 2, str(n)) for n in range(200)]
        job.send("rows", rows)

    run_host(job.topology, "--until-end")

    assert sorted(job.rows("joined")) == [[n, "new"] for n in range(200)]


def test_a_row_leaves_its_table_by_a_tombstone_or_by_missing_where(kafka, run_host, tmp_path):
    job = Wiring(tmp_path, kafka)
    job.spout("orders", ["customer"])
    job.spout("customers", ["customer", "tier"], where={"value.tier": ["gold", "silver"]})
    inputs = by("orders", "customer"), by("customers", "customer")
    job.bolt("joined", *inputs, join={"table": "customers"})
    names = ["deleted", "demoted", "kept"]
    job.send("customers", [record({"customer": it, "tier": "gold"}, key=it) for it in names])
    run_host(job.topology, "--until-end")
    demotion = record({"customer": "demoted", "tier": "tin"}, key="demoted")
    job.send("customers", [Record(None, "deleted"), demotion])
    job.send("orders", [record({"customer": name}) for name in names])

    run_host(job.topology, "--until-end")

    assert sorted(job.rows("joined")) == [["deleted", None], ["demoted", None], ["kept", "gold"]]


def test_timers_and_expiry_outlast_a_restart(kafka, start_host, run_host, tmp_path):
    job = Wiring(tmp_path, kafka)
    job.spout("clicks", ["user", "ts"], event_time={"idle": "never"})
    clicks = by("clicks", "user")
    job.bolt("reminders", clicks, keyed=True, **process("Remind", outputs=["user", "at"]))
    job.bolt("totals", clicks, aggregate=COUNT, ttl="10m")
    job.bolt("fresh", clicks, dedupe={"within": "10m"})
    job.send("clicks", [click(f"user-{n}", 0) for n in range(100)])
    run_host(job.topology, "--until-end")
    assert job.rows("reminders") == []
    shutil.rmtree(job.topology["state_dir"])

    host = start_host(job.topology, *LISTEN)
    job.send("clicks", [click("ann", 20 * MINUTE), click("user-0", 20 * MINUTE)])

    for bolt in ("reminders", "totals", "fresh"):
        await_state(host, bolt, lambda state: state["keys"] == 2, f"the expiry in {bolt}")
    host.stop()
    assert sorted(job.rows("reminders")) == sorted(
        [f"user-{n}", START + MINUTE] for n in range(100)
    )
    assert [total for user, total in job.rows("totals") if user == "user-0"] == [1, 1]
    assert len(job.rows("fresh")) == 102


def test_an_input_that_runs_ahead_waits_so_that_few_windows_are_open(kafka, start_host, tmp_path):
    total, steps = 150_000, 300
    job = Wiring(tmp_path, kafka)
    job.topology["state_memory"] = "1MiB"
    job.spout("fast", ["user", "ts"], event_time={"idle": "never"})
    job.spout("rare", ["user", "ts"], event_time={"idle": "never"}, max_pending=5)
    job.bolt("slow", "rare", written=(), **process("Relay", outputs=["user", "ts"]))
    keys = {"window": {"size": "1s"}, "aggregate": COUNT, "late": "drop", "written": ()}
    job.bolt("counts", by("fast", "user"), by("slow", "user"), **keys)
    job.bolt("all", by("counts"), aggregate={"clicks": {"sum": "clicks"}})
    job.topology["bolts"]["slow"]["rate_limit"] = "100/s"
    each = total // steps
    job.send("fast", (click(n % each, n // each * SECOND) for n in range(total)))
    job.send("rare", [click("rare", n * SECOND) for n in range(steps)])
    host, seen = start_host(job.topology, *LISTEN), []

    def has_ended(state):
        seen.append(state["open"])
        return state["watermark_ms"] == START + (steps - 1) * SECOND

    await_state(host, "counts", has_ended, "the end of both inputs")

    assert max(seen) < total * 2 / 3
    host.stop()
    assert job.rows("all")[-1] == [(each + 1) * (steps - 1)]


def test_a_table_join_gets_every_order_right_with_no_setting(kafka, run_host, tmp_path):
    job = Wiring(tmp_path, kafka)
    del job.topology["exactly_once"]
    job.spout("orders", ["id", "customer"], 3)
    job.spout("customers", ["customer", "name"], 2)
    inputs = by("orders", "customer"), by("customers", "customer")
    job.bolt("joined", *inputs, join={"table": "customers"})
    orders = [[n, n * 7 % 15_000] for n in range(20_000)]
    job.send("orders", [json.dumps({"id": n, "customer": customer}) for n, customer in orders])
    names = [Record(json.dumps({"customer": n, "name": f"c{n}"}), str(n)) for n in range(15_000)]
    job.send("customers", names)

    run_host(job.topology, "--until-end")

    assert sorted(job.rows("joined")) == [[n, customer, f"c{customer}"] for n, customer in orders]


def test_a_quiet_spell_makes_no_later_click_late(kafka, start_host, tmp_path):
    job = counting(tmp_path, kafka, idle="100ms")
    job.send("clicks", [click("ann", 0)])
    host = start_host(job.topology, *LISTEN)
    assert await_watermark(host, 1)["watermark_ms"] < START + MINUTE

    job.send("clicks", [click("ann", 5 * MINUTE), click("ann", 6 * MINUTE)])

    host.wait_until(lambda: counts(job) == [("ann", 0, 1), ("ann", 5 * MINUTE, 1)], "both windows")
    assert host.stop().summary["bolts"]["counts"]["late"] == 0


def test_a_backfill_writes_its_last_sessions_at_flush(kafka, run_host, tmp_path):
    job = Wiring(tmp_path, kafka)
    job.spout("clicks", ["user", "ts"], 2)
    keys = {"window": {"gap": "30m"}, "aggregate": COUNT, "late": "drop"}
    job.bolt("sessions", by("clicks", "user"), **keys)
    times = [0, MINUTE, HOUR, HOUR + MINUTE]
    job.send("clicks", [click(user, time, user % 2) for time in times for user in range(1090)])

    first = run_host(job.topology, "--until-end")
    assert len(job.rows("sessions")) == 1090
    assert "1090" in first.log.replace(",", "")
    assert "--flush" in first.log
    run_host(job.topology, *TO_THE_END)

    sessions = Counter((start - START, clicks) for _, start, _, clicks in job.rows("sessions"))
    assert sessions == {(0, 2): 1090, (HOUR, 2): 1090}
